"""Gales's row-by-row update, which MLLT, HLDA and fMLLR share.

Each of them maximises, over the rows w of a matrix whose square part is A,

    log |det A| + Σ_i (w_i · k_i − ½ w_i G_i w_iᵀ),

for its own scatters G and targets k. With the other rows held still, a row has a closed form.
"""

import numpy as np

from senone.runtime.arrays import Floats
from senone.runtime.jit import jit, jit_inline
from senone.transforms.scatter import from_triangles
from senone.transforms.transform import Transform

CONVERGED = 1e-6  # a gain per frame
DAMPING = 1e-4  # well above the rounding error of sums in float32


def damped(scatters: Floats, targets: Floats, anchor: Floats) -> tuple[Floats, Floats]:
    """G and k with a slight pull towards `anchor`, which decides what the data leave open."""
    diagonals = np.einsum("ijj->ij", scatters := scatters.copy())
    pull = np.where(diagonals > 0, DAMPING * diagonals, 1)
    diagonals += pull
    return scatters, targets + pull * anchor


def update_rows(scatters: Floats, targets: Floats, start: Floats, sweeps: int) -> Transform:
    """Improve `start`, (rows, columns), for G, (rows, columns, columns), and k, both per frame."""
    matrix = np.array(start, np.float64, order="C")
    square, inverses = matrix[:, : len(matrix)], _inverses(scatters)
    log_determinant = np.linalg.slogdet(square).logabsdet
    fit = np.vdot(matrix, targets - 0.5 * _row_products(scatters, matrix))
    objectives = [float(log_determinant + fit)]
    cofactors = np.ascontiguousarray(np.linalg.inv(square).T)
    least_squares, work = _row_products(inverses, targets), np.empty(matrix.shape[1])
    for _ in range(sweeps):
        log_determinant += _sweep(matrix, cofactors, inverses, least_squares, work)
        # An updated row has w G wᵀ = w · k + 1.
        objective = float(log_determinant + 0.5 * (np.vdot(matrix, targets) - len(matrix)))
        if abs(objective - objectives[-1]) < CONVERGED:
            break
        objectives.append(objective)
    return Transform(matrix, tuple(objectives))


def _inverses(scatters: Floats) -> Floats:
    """Of positive definite matrices, which are too small for LAPACK to invert quickly."""
    rows, columns = np.tril_indices(size := scatters.shape[1])
    triangles = np.ascontiguousarray(scatters[:, rows, columns].T, np.float64)
    _invert(triangles, *np.empty((2, size, len(scatters))))
    return from_triangles(-triangles.T, size)


@jit
def _invert(triangles: Floats, pivots: Floats, scaled: Floats) -> None:
    """Turn lower triangles, (pairs, matrices), into those of the negated inverses.

    This is the sweep operator (Goodnight, 1979), with the matrices side by side in SIMD lanes.
    """
    size, count = pivots.shape
    for k in range(size):
        diagonal = triangles[k * (k + 3) // 2]
        for i in range(size):
            entry = triangles[max(i, k) * (max(i, k) + 1) // 2 + min(i, k)]
            for n in range(count):
                pivots[i, n] = entry[n]
                scaled[i, n] = (-1.0 if i == k else entry[n]) / diagonal[n]
        for i in range(size):
            for j in range(i + 1):
                entry = triangles[i * (i + 1) // 2 + j]
                if k in (i, j):
                    for n in range(count):
                        entry[n] = scaled[i + j - k, n]
                else:
                    for n in range(count):
                        entry[n] -= pivots[i, n] * scaled[j, n]


def _row_products(matrices: Floats, vectors: Floats) -> Floats:
    return (matrices @ vectors[:, :, None])[:, :, 0]


@jit
def _sweep(
    matrix: Floats, cofactors: Floats, inverses: Floats, least_squares: Floats, direction: Floats
) -> float:
    """Set each row to w = (α c + k) G⁻¹, and return the change in log |det A|.

    `cofactors` is kept equal to A⁻ᵀ: its row c is the cofactors of w, divided by det A.
    """
    size, gain = len(matrix), 0.0
    for i in range(size):
        for j in range(len(direction)):
            direction[j] = _dot(cofactors[i], inverses[i, j])
        # α solves a α² + b α = 1, and scales det A by 1 / α, so the smaller root is the better.
        a, b = _dot(cofactors[i], direction), _dot(cofactors[i], least_squares[i])
        root = np.sqrt(b * b + 4 * a)
        alpha = 2 / (b + root if b >= 0 else b - root)
        gain -= np.log(abs(alpha))
        for j in range(len(direction)):
            matrix[i, j] = alpha * direction[j] + least_squares[i, j]
        # Sherman and Morrison's update of the inverse.
        for j in range(size):
            direction[j] = alpha * cofactors[i, j]
        for other in range(size):
            overlap = _dot(cofactors[other], matrix[i]) - (other == i)
            for j in range(size):
                cofactors[other, j] -= overlap * direction[j]
    return gain


@jit_inline
def _dot(shorter: Floats, longer: Floats) -> float:
    total = 0.0
    for j in range(len(shorter)):
        total += shorter[j] * longer[j]
    return total

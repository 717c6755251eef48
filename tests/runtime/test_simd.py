import os
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose

from senone.runtime import simd
from senone.runtime.jit import jit


@jit
def lane_by_lane(a, b, out):
    for at in range(0, len(a), simd.LANES):
        simd.prefetch(a, at + simd.LANES)
        x, y = simd.load(a, at), simd.load(b, at)
        simd.store(out[0], at, (x + y) * simd.splat(2.0) - simd.load_splat(a, 1) / y)
        simd.store(out[1], at, simd.maximum(x, y))
        simd.store(out[2], at, simd.sqrt(y))
        simd.store(out[3], at, simd.exp(x))
        simd.store(out[4], at, simd.log(y))


@jit
def multiply(left, row_step, step, right, out):
    for row in range(0, len(out), 4):
        for lane in range(0, right.shape[1], simd.LANES):
            sums = simd.four_products(left, row * row_step, row_step, step, right, lane, len(right))
            simd.store_four(out, row, lane, sums)


def results(a, b):
    out = np.zeros((5, len(a)), np.float32)
    lane_by_lane(a.astype(np.float32), b.astype(np.float32), out)
    return out


def test_arithmetic_equals_numpys():
    a, b = np.random.default_rng(0).uniform(1, 9, (2, 128)).astype(np.float32)
    expected = [(a + b) * 2 - a[1] / b, np.maximum(a, b), np.sqrt(b)]
    assert_allclose(results(a, b)[:3], expected, rtol=1e-6, atol=1e-6)


def test_exp_and_log_are_accurate_over_their_range():
    a = np.linspace(-80, 88, 2**16, dtype=np.float32)
    b = np.geomspace(1e-37, 1e37, 2**16, dtype=np.float32)
    *_, exps, logs = results(a, b)
    assert_allclose(exps, np.exp(a.astype(np.float64)), rtol=1e-5)
    assert_allclose(logs, np.log(b.astype(np.float64)), rtol=2e-7, atol=1e-6)


def test_exp_of_log_zero_is_tiny_and_the_log_of_one_is_zero():
    *_, exps, logs = results(np.resize([-np.inf, -1e30, -100, 0], 32), np.ones(32))
    assert_allclose(exps, np.resize([0, 0, 0, 1], 32), atol=1e-30)
    assert not logs.any()


def test_four_products_multiply_a_matrix_or_its_transpose():
    random = np.random.default_rng(0)
    left, right = random.random((8, 13), np.float32), random.random((13, 64), np.float32)
    for stored, steps in [(left, (13, 1)), (left.T.copy(), (1, 8))]:
        multiply(stored, *steps, right, out := np.zeros((8, 64), np.float32))
        assert_allclose(out, left @ right, rtol=1e-5)


def test_aligned_zeros_start_on_a_cache_line_with_whole_vectors():
    for columns in (1, simd.LANES, simd.LANES + 1):
        matrix = simd.aligned_zeros(3, columns)
        assert matrix.ctypes.data % 64 == matrix.shape[1] % simd.LANES == 0
        assert columns <= matrix.shape[1] < columns + simd.LANES
        assert not matrix.any()


@pytest.mark.parametrize(
    ("lanes", "cpu", "features"), [(8, "generic", ""), (16, "haswell", "+avx,+avx2,+fma")]
)
def test_all_of_this_and_scoring_hold_at_each_narrower_width(lanes, cpu, features):
    if lanes >= simd.LANES:
        pytest.skip("this CPU's vectors are no wider")
    program = (
        f"import sys, pytest; from senone.runtime import simd; assert simd.LANES == {lanes};"
        "sys.exit(pytest.main([*sys.argv[1:], '-q', '-k', 'not narrower']))"
    )
    files = __file__, Path(__file__).parents[1] / "acoustic/test_scoring.py"
    target = {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features}
    subprocess.run([sys.executable, "-c", program, *files], env=os.environ | target, check=True)


def test_a_cpu_whose_features_llvm_does_not_know_gets_the_narrowest(monkeypatch):
    def unknown():
        raise RuntimeError("failed to get host cpu features.")

    monkeypatch.setattr(numba.config, "CPU_FEATURES", None)
    monkeypatch.setattr("llvmlite.binding.get_host_cpu_features", unknown)
    assert simd._register_lanes() == 4


def test_bounds_checks_reach_the_lanes():
    def copy(source, start, target, place):
        simd.store(target, place, simd.load(source, start) + simd.load_splat(source, start))

    kernel, values = numba.njit(boundscheck=True)(copy), np.ones(simd.LANES, np.float32)
    kernel(values, 0, values.copy(), 0)
    for start, place in ((-1, 0), (1, 0), (0, -1), (0, 1)):
        with pytest.raises(IndexError):
            kernel(values, start, values.copy(), place)

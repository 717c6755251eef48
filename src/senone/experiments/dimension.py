"""The intrinsic dimension of speech frames, or of any points, and its report.

Frames are drawn outside pauses and far apart, as neighbours would make any speech look like a line.
"""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from senone.corpus.reading import CorpusLike
from senone.experiments import manifolds
from senone.features import FrontEnd, choose_rate
from senone.reading import read_corpus
from senone.reports import Curve, Curves, facts, figure, row, section, table, tag, write_page
from senone.reports.markup import left_out
from senone.runtime.errors import Problem, SenoneError
from senone.runtime.files import PathLike
from senone.runtime.parallel import using_jobs
from senone.runtime.settings import check_range

_POINTS, _FEWEST, _MOST, _MOST_COLUMNS = 5000, 200, 20_000, 2000
_APART = 0.1  # seconds; closer frames are near each other only because they share their samples


@dataclass(frozen=True, eq=False)
class Dimension:
    """What each method says of the same points."""

    points: int
    columns: int
    correlation: manifolds.Correlation
    straight: manifolds.Scaling
    geodesic: manifolds.Scaling
    maps: tuple[manifolds.Map, ...]
    problems: tuple[Problem, ...] = ()

    @property
    def estimates(self) -> dict[str, float]:
        """The dimension by `correlation`, `straight` and `geodesic` scaling, and the best `map`."""
        return {
            "correlation": self.correlation.dimension,
            "straight": self.straight.dimension,
            "geodesic": self.geodesic.dimension,
            "map": len(max(self.maps, key=lambda som: som.neighbours_kept).shape),
        }

    def to_json(self) -> dict[str, Any]:
        """The estimates, and the curves behind them."""
        return {
            "points": self.points,
            "columns": self.columns,
            "estimates": self.estimates,
            "radii": self.correlation.radii.tolist(),
            "shares": self.correlation.shares.tolist(),
            "straight_residuals": self.straight.residuals.tolist(),
            "geodesic_residuals": self.geodesic.residuals.tolist(),
            "maps": [asdict(som) for som in self.maps],
            "problems": [asdict(problem) for problem in self.problems],
        }

    def in_words(self) -> dict[str, str]:
        """The estimates under their full names."""
        correlation, *whole = self.estimates.values()
        names = ["Scaling, straight", "Scaling, geodesic", "Self-organising map"]
        rest = {name: str(value) for name, value in zip(names, whole, strict=True)}
        return {"Correlation dimension": f"{correlation:.2f}", **rest}


@using_jobs(None)
def estimate_dimension(vectors: ArrayLike, *, points: int = _POINTS, seed: int = 0) -> Dimension:
    """The dimension of the rows of `vectors`, from at most `points` of them. Repeats count once."""
    check_range("points", points, _FEWEST, _MOST)
    values = np.asarray(vectors)
    if values.ndim != 2 or values.dtype.kind not in "fiu" or not values.size:
        raise SenoneError(f"expected numbers with a row for each point, not shape {values.shape}")
    check_range("the number of columns", values.shape[1], 1, _MOST_COLUMNS)
    rng = np.random.default_rng(seed)
    chosen = values[np.sort(rng.choice(len(values), min(points, len(values)), replace=False))]
    if not np.isfinite(chosen).all():
        raise SenoneError("some points hold NaN or infinity; leave them out")
    cloud = rng.permutation(np.unique(chosen.astype(float), axis=0))
    if len(cloud) < _FEWEST:
        raise SenoneError(f"{len(cloud)} distinct points are too few; give at least {_FEWEST}")
    cloud -= cloud.mean(axis=0)
    scale = np.abs(cloud).max()  # keeps any unit of measure within the range of float32
    cloud /= scale
    cloud = cloud @ np.linalg.eigh(cloud.T @ cloud)[1][:, ::-1]
    correlation = manifolds.correlation_dimension(cloud)
    return Dimension(
        len(cloud),
        cloud.shape[1],
        replace(correlation, radii=scale * correlation.radii),
        manifolds.scaling_dimension(cloud, geodesic=False),
        manifolds.scaling_dimension(cloud, geodesic=True),
        manifolds.hypercubical_maps(cloud),
    )


def speech_dimension(
    corpus: CorpusLike, front_end: FrontEnd | None = None, *, points: int = _POINTS, seed: int = 0
) -> Dimension:
    """The dimension of a front end's features, from frames of speech at least 0.1 s apart."""
    check_range("points", points, _FEWEST, _MOST)
    corpus = read_corpus(corpus, need_text=False)
    front_end = front_end or FrontEnd()
    front_end = replace(front_end, rate=front_end.rate or choose_rate(corpus.utterances))
    analysed = front_end.analyse(corpus.utterances)
    problems = corpus.problems + analysed.problems
    rows = np.flatnonzero(analysed.frames.speech)[:: max(1, round(_APART / front_end.hop))]
    if len(rows) < _FEWEST:
        need = f"{len(rows) * _APART:.0f} s of speech is too little; give {_FEWEST * _APART:.0f} s"
        raise SenoneError(
            "\n  ".join([f"{need} or more, not counting pauses", *map(str, problems)])
        )
    rows = np.sort(np.random.default_rng(seed).permutation(rows)[:points])
    vectors = front_end.sample(analysed.frames, rows)
    return replace(estimate_dimension(vectors, points=points, seed=seed), problems=problems)


def dimension_report(result: Dimension, path: PathLike, subtitle: str = "") -> None:
    """Write the page of the estimates and their curves."""
    write_page(
        path,
        "Intrinsic dimension",
        tag("p", subtitle),
        facts({"Points": result.points, "Columns": result.columns, **result.in_words()}),
        section("Correlation dimension", row(_correlation(result.correlation))),
        section("Multidimensional scaling", _scaling(result)),
        section("Self-organising maps", row(_maps(result.maps))),
        left_out(result.problems),
    )


def _correlation(fit: manifolds.Correlation) -> list[object]:
    x, y, fitted, span = np.log10(fit.radii), np.log10(fit.shares), fit.fitted, 6
    curves = [Curve("All pairs", x, y), Curve("Fitted", x[fitted], y[fitted])]
    slopes = (y[span:] - y[:-span]) / np.where(x[span:] > x[:-span], x[span:] - x[:-span], np.nan)
    local = [
        Curve("Slope", x[span // 2 : -span // 2], slopes),
        Curve("Estimate", x[[0, -span // 2]], [fit.dimension] * 2, dashed=True),
    ]
    radius = "Radius (log10)"
    return [
        figure(
            Curves(curves, radius, "Share of pairs within it (log10)"),
            "The estimate is the slope of the fitted part.",
        ),
        figure(
            Curves(local, radius, "Dimension"),
            "Points with one dimension at all scales give a level stretch.",
        ),
    ]


def _scaling(result: Dimension) -> object:
    kinds = {"Straight": result.straight.residuals, "Geodesic": result.geodesic.residuals}
    curves = [Curve(f"{name} distances", range(1, len(y) + 1), y) for name, y in kinds.items()]
    return figure(
        Curves(curves, "Dimensions", "Residual variance of distances"),
        "Each estimate is where its curve comes within 0.05 of its least. Geodesic distances go "
        "from neighbour to neighbour, and so unroll a curved sheet.",
    )


def _maps(maps: tuple[manifolds.Map, ...]) -> list[object]:
    kept = [100 * som.neighbours_kept for som in maps]
    curve = Curve("", range(1, len(maps) + 1), kept)
    rows = [
        ["×".join(map(str, som.shape)), share, 100 * som.quantisation_error]
        for som, share in zip(maps, kept, strict=True)
    ]
    header = ["Lattice", "Kept (%)", "Variance missed (%)"]
    return [
        figure(
            Curves([curve], "Dimensions of the lattice", "Neighbours kept (%)"),
            "A lattice with too few dimensions must fold, and one with too many collapse.",
        ),
        table(header, rows, decimals=1, marked=[kept.index(max(kept))]),
    ]

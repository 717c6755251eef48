"""The results of a sweep: a row of measures for each point, pooled over the folds."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from itertools import chain
from statistics import mean
from typing import Any, Self

from senone.evaluation import Score, confidence_interval, paired_test
from senone.evaluation.significance import Unit
from senone.experiments.bench import Figures, Outcome
from senone.experiments.experiment import WEIGHTS, Experiment, Label, Point, describe, text_of
from senone.experiments.measures import MEASURES
from senone.experiments.system import plain
from senone.labels.records import as_text
from senone.runtime.errors import Problem, SenoneError

_SUMMED = ("train_seconds", "decode_seconds")


@dataclass(frozen=True)
class Result:
    """What one point came to, or why it failed."""

    point: Point
    figures: Figures = field(default_factory=dict)
    """By the names of `MEASURES`."""
    score: Score | None = field(default=None, repr=False)
    texts: Mapping[str, str] = field(default_factory=dict, repr=False)
    """What was recognised in each test utterance."""
    fold_wers: tuple[float, ...] = ()
    decoded: bool = False
    """False if the words come from the lattices of a decode under other weights."""
    failure: str | None = None

    @classmethod
    def of(
        cls, point: Point, outcomes: Sequence[Outcome], speakers: Mapping[str, str], by: Unit
    ) -> Self:
        """Errors and times add up over the folds, and other figures are their means."""
        counts = dict(chain.from_iterable(outcome.counts.items() for outcome in outcomes))
        score = replace(Score.of(counts, speakers), phones=bool(point.system.recipe.phones))
        figures: Figures = {name: getattr(score, name) for name in MEASURES if hasattr(score, name)}
        figures["sentence_accuracy"] = 100 - score.ser
        if score.phones:
            figures["ler"] = None
        with suppress(SenoneError):  # One utterance has no interval.
            figures["wer_low"], figures["wer_high"] = confidence_interval(score, by)
        for name in outcomes[0].figures:
            if values := [
                x for outcome in outcomes if (x := outcome.figures.get(name)) is not None
            ]:
                pooled = sum(values) if name in _SUMMED else mean(values)
                figures[name] = round(pooled) if isinstance(values[0], int) else pooled
        texts = dict(chain.from_iterable(outcome.texts.items() for outcome in outcomes))
        wers = [Score.of(outcome.counts, speakers).wer for outcome in outcomes if len(outcomes) > 1]
        return cls(point, figures, score, texts, tuple(wers), all(o.decoded for o in outcomes))

    @property
    def name(self) -> str:
        """For its files."""
        return f"{self.point.comparison}-{self.point.number}"

    def against(self, baseline: "Result", by: Unit) -> Self:
        """With the paired test, if there can be one: phones do not pair with words."""
        if self.score and baseline.score and self.score.phones == baseline.score.phones:
            with suppress(SenoneError):
                test = paired_test(self.score, baseline.score, by)
                interval = {"difference_low": test.low, "difference_high": test.high}
                more = {"difference": test.wer, **interval, "p": test.p}
                return replace(self, figures=self.figures | more)
        return self

    def to_json(self) -> dict[str, Any]:
        """Its place, its measures and its settings, but for those at their defaults."""
        point = self.point
        return {
            "comparison": point.comparison,
            "point": point.number,
            "labels": point.labels,
            **{name: self.figures.get(name) for name in MEASURES},
            "phones": bool(point.system.recipe.phones),
            "fold_wers": self.fold_wers,
            "decoded": self.decoded,
            "failure": self.failure,
            "system": plain(point.system),
        }


@dataclass(frozen=True)
class Results:
    """The `Result` of each point, in the experiment's order."""

    experiment: Experiment
    """With the corpora that it ran on."""
    results: tuple[Result, ...]
    left_out: tuple[Problem, ...] = ()
    """The inputs that any point could not use."""

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    def of(self, comparison: str) -> list[Result]:
        """Those of one comparison."""
        return [result for result in self if result.point.comparison == comparison]

    @property
    def problems(self) -> tuple[Problem, ...]:
        """The failed points, and the inputs that were left out."""
        failed = (
            Problem(describe(result.point.comparison, result.point.labels), result.failure)
            for result in self
            if result.failure
        )
        return (*failed, *self.left_out)

    def as_json(self) -> str:
        """One object, with a list of `points`."""
        experiment = self.experiment
        names = ("title", "corpus", "test", "dev", "resample")
        whole = {name: plain(getattr(experiment, name)) for name in names} | {
            "split": None if experiment.test else asdict(experiment.split),
            "points": [result.to_json() for result in self],
            "left_out": [asdict(problem) for problem in self.left_out],
        }
        # JSON has no infinity, which a beam may be.
        strict = json.loads(json.dumps(whole), parse_constant=str)
        return json.dumps(strict, ensure_ascii=False, indent=1) + "\n"

    def as_csv(self) -> str:
        """A row for each point. An axis that is a measure too, as `lm_weight` is, is one column."""
        axes = dict.fromkeys(axis for result in self for axis in result.point.labels)
        columns = dict.fromkeys(["comparison", "point", *axes, *MEASURES, "decoded", "failure"])
        table = io.StringIO()
        writer = csv.writer(table)
        writer.writerow(map(_cell, columns))
        for result in self:
            point = result.point
            cells = {"comparison": point.comparison, "point": point.number, **result.figures}
            cells |= {"decoded": result.decoded, "failure": result.failure, **point.labels}
            writer.writerow(_cell(cells.get(name)) for name in columns)
        return table.getvalue()


def grouped(results: Iterable[Result], axes: Sequence[str]) -> list[list[Result]]:
    """By their place on `axes`."""
    groups: dict[tuple[Label, ...], list[Result]] = {}
    for result in results:
        groups.setdefault(tuple(result.point.labels[axis] for axis in axes), []).append(result)
    return list(groups.values())


def at_best_weights(results: Sequence[Result]) -> list[Result]:
    """Of the points that differ only in their weights, the one with the fewest errors."""
    groups = grouped(results, [axis for axis in results[0].point.labels if axis not in WEIGHTS])
    return [min(group, key=lambda r: r.score.wer if r.score else float("inf")) for group in groups]


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return as_text(value)
    return "" if value is None else text_of(value)

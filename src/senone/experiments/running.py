"""Running the points of an experiment over its folds, in an order that shares the most work."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, groupby, product
from operator import attrgetter
from pathlib import Path

from senone.corpus import Corpus
from senone.experiments.bench import Bench, Outcome, trained_part
from senone.experiments.experiment import (
    WEIGHTS,
    Experiment,
    Point,
    describe,
)
from senone.experiments.results import Result, Results, at_best_weights
from senone.experiments.splits import Fold
from senone.jobs.fingerprint import fingerprint
from senone.jobs.work import WorkFolder
from senone.model import Model
from senone.runtime.errors import SenoneError
from senone.runtime.parallel import map_shards, on_cluster
from senone.runtime.progress import log, progress

_news = log.getChild("sweep")
_MOST_LINES = 4  # of the reason for a failure, which must fit a cell of a table
Place = tuple[str, int]


def results_of(
    experiment: Experiment,
    points: Sequence[Point],
    folds: Sequence[Fold],
    dev: Corpus | None,
    work: WorkFolder,
) -> Results:
    """Each point is tested on each fold, unless it has failed on one."""
    outcomes: dict[Place, list[Outcome]] = defaultdict(list)
    failures: dict[Place, str] = {}
    groups = _sharing_decodes(experiment, points, dev is not None)
    with progress("Sweeping", len(folds) * len(groups)) as advance:
        far = _on_workers(folds, groups, dev, work.path) if on_cluster() else None
        for n, fold in enumerate(folds, 1):
            bench, which = Bench(fold, dev, work), f", fold {n}" * (len(folds) > 1)
            for group in groups:
                found = next(far) if far else None
                if group[0][:2] not in failures:
                    if isinstance(found := found or _tried(bench, group), str):
                        failures |= {each[:2]: found for each in group}
                        _news.info(f"{_name_of(group)}{which}: failed")
                    else:
                        for point, outcome in zip(group, found, strict=True):
                            outcomes[point[:2]].append(outcome)
                        _news.info(f"{_name_of(group)}{which}: {_in_brief(found)}")
                advance(1)

    speakers = {each.id: each.speaker for fold in folds for each in fold.test.utterances}
    results, by = [], experiment.resample
    for _, own in groupby(points, attrgetter("comparison")):
        pooled = [
            Result(point, failure=failures[point[:2]])
            if point[:2] in failures
            else Result.of(point, outcomes[point[:2]], speakers, by)
            for point in own
        ]
        baseline = at_best_weights(pooled)[0]
        results += [each if each is baseline else each.against(baseline, by) for each in pooled]
    problems = (p for own in outcomes.values() for o in own for p in o.problems)
    return Results(experiment, tuple(results), tuple(problems))


def _tried(bench: Bench, group: Sequence[Point]) -> list[Outcome] | str:
    """The outcomes, or why there are none. Of a fault in every utterance, a few cases will do."""
    try:
        return bench.outcomes([each.system for each in group])
    except Exception as error:
        lines = (str(error) if isinstance(error, SenoneError) else repr(error)).split("\n")
        if (more := len(lines) - _MOST_LINES) > 1:
            lines[_MOST_LINES:] = [f"  and {more:,} more"]
        return "\n  ".join(lines)


def _on_workers(
    folds: Sequence[Fold], groups: Sequence[list[Point]], dev: Corpus | None, work: Path | None
) -> Iterator[list[Outcome] | str] | None:
    """A model to a worker, if there are several; a single one sends its shards there instead."""

    def test(task: tuple[int, list[list[Point]]]) -> list[list[Outcome] | str]:
        with WorkFolder(work) as kept:
            bench = Bench(folds[task[0]], dev, kept)
            return [_tried(bench, group) for group in task[1]]

    by_model = groupby(groups, lambda own: fingerprint(trained_part(own[0].system, bool(dev))))
    tasks = [*product(range(len(folds)), [[*own] for _, own in by_model])]
    return chain.from_iterable(map_shards(test, tasks, far=True)) if len(tasks) > 1 else None


def _sharing_decodes(
    experiment: Experiment, points: Sequence[Point], has_dev: bool
) -> list[list[Point]]:
    """The points in groups that take one decode each. Those of one model follow each other."""
    models: dict[str, dict[object, list[Point]]] = defaultdict(lambda: defaultdict(list))
    for point in points:
        system = point.system
        on_lattices = experiment.comparisons[point.comparison].weights_on == "lattices"
        if on_lattices and not system.grammar:
            system = replace(system, lm_weight=None, word_penalty=None)
        model = fingerprint(trained_part(system, has_dev))
        models[model][point.comparison, fingerprint(system)].append(point)
    # A decode that keeps its lattices also serves a single point, so those come first.
    return [each for own in models.values() for each in sorted(own.values(), key=len, reverse=True)]


def _name_of(group: Sequence[Point]) -> str:
    comparison, _, labels, _ = group[0]
    varied = WEIGHTS if len(group) > 1 else ()
    return describe(comparison, {axis: x for axis, x in labels.items() if axis not in varied})


def _in_brief(outcomes: Sequence[Outcome]) -> str:
    errors = min(sum(each.errors for each in own.counts.values()) for own in outcomes)
    rate = 100 * errors / sum(each.words for each in outcomes[0].counts.values())
    return f"{rate:.1f}% errors" + f" at the best of {len(outcomes)} weights" * (len(outcomes) > 1)


def models_of(
    results: Results, folds: Sequence[Fold], dev: Corpus | None, work: WorkFolder
) -> Iterator[tuple[str, Model]]:
    """Each distinct model, by the name of its first point."""
    firsts: dict[str, Result] = {}
    for each in results:
        if not each.failure:
            firsts.setdefault(fingerprint(trained_part(each.point.system, dev is not None)), each)
    for n, fold in enumerate(folds, 1):
        bench = Bench(fold, dev, work)
        for each in firsts.values():
            yield each.name + f"-fold-{n}" * (len(folds) > 1), bench.model(each.point.system)


@contextmanager
def briefly() -> Iterator[None]:
    """Drop the news of each training pass, and give each warning once."""
    seen: set[str] = set()

    def is_new_warning(record: logging.LogRecord) -> bool:
        is_new = record.levelno >= logging.WARNING and record.getMessage() not in seen
        seen.add(record.getMessage())
        return is_new

    log.addFilter(is_new_warning)
    try:
        yield
    finally:
        log.removeFilter(is_new_warning)

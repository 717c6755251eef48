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
from senone.experiments.experiment import WEIGHTS, Experiment, Point, describe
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
                answer = next(far) if far else None
                if group[0][:2] not in failures:
                    if isinstance(answer := answer or _tried(bench, group), str):
                        failures |= {point[:2]: answer for point in group}
                        _news.info(f"{_name_of(group)}{which}: failed")
                    else:
                        for point, outcome in zip(group, answer, strict=True):
                            outcomes[point[:2]].append(outcome)
                        _news.info(f"{_name_of(group)}{which}: {_in_brief(answer)}")
                advance(1)

    speakers = {
        utterance.id: utterance.speaker for fold in folds for utterance in fold.test.utterances
    }
    results, by = [], experiment.resample
    for _, compared in groupby(points, attrgetter("comparison")):
        pooled = [
            Result(point, failure=failures[point[:2]])
            if point[:2] in failures
            else Result.of(point, outcomes[point[:2]], speakers, by)
            for point in compared
        ]
        baseline = at_best_weights(pooled)[0]
        results += [
            result if result is baseline else result.against(baseline, by) for result in pooled
        ]
    problems = (p for by_fold in outcomes.values() for o in by_fold for p in o.problems)
    return Results(experiment, tuple(results), tuple(problems))


def _tried(bench: Bench, group: Sequence[Point]) -> list[Outcome] | str:
    """The outcomes, or why there are none. Of a fault in every utterance, a few cases will do."""
    try:
        return bench.outcomes([point.system for point in group])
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

    by_model = groupby(groups, lambda group: fingerprint(trained_part(group[0].system, bool(dev))))
    tasks = [*product(range(len(folds)), [[*same_model] for _, same_model in by_model])]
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
    return [
        group
        for decodes in models.values()
        for group in sorted(decodes.values(), key=len, reverse=True)
    ]


def _name_of(group: Sequence[Point]) -> str:
    comparison, _, labels, _ = group[0]
    varied = WEIGHTS if len(group) > 1 else ()
    return describe(comparison, {axis: x for axis, x in labels.items() if axis not in varied})


def _in_brief(outcomes: Sequence[Outcome]) -> str:
    errors = min(sum(counts.errors for counts in outcome.counts.values()) for outcome in outcomes)
    rate = 100 * errors / sum(counts.words for counts in outcomes[0].counts.values())
    return f"{rate:.1f}% errors" + f" at the best of {len(outcomes)} weights" * (len(outcomes) > 1)


def models_of(
    results: Results, folds: Sequence[Fold], dev: Corpus | None, work: WorkFolder
) -> Iterator[tuple[str, Model]]:
    """Each distinct model, by the name of its first point."""
    firsts: dict[str, Result] = {}
    for result in results:
        if not result.failure:
            firsts.setdefault(
                fingerprint(trained_part(result.point.system, dev is not None)), result
            )
    for n, fold in enumerate(folds, 1):
        bench = Bench(fold, dev, work)
        for result in firsts.values():
            yield result.name + f"-fold-{n}" * (len(folds) > 1), bench.model(result.point.system)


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

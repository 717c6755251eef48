"""Running an experiment."""

import logging
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain, groupby, product
from operator import attrgetter
from pathlib import Path

from senone.corpus import Corpus, read_corpus
from senone.corpus.timit import sentence_of
from senone.experiments.bench import Bench, Outcome, trained_part
from senone.experiments.experiment import (
    WEIGHTS,
    Comparison,
    Experiment,
    Point,
    describe,
    load_experiment,
)
from senone.experiments.output import OutputFolder
from senone.experiments.results import Result, Results, at_best_weights
from senone.experiments.splits import Fold, Split
from senone.experiments.system import Settings, plain
from senone.lexicon import load_lexicon
from senone.model import Model
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, explained
from senone.runtime.fingerprint import fingerprint
from senone.runtime.parallel import map_shards, on_cluster, using_jobs
from senone.runtime.progress import log, progress
from senone.runtime.settings import check_choice
from senone.runtime.work import WorkFolder

_news = log.getChild("sweep")
Place = tuple[str, int]


def sweep(
    experiment: PathLike | Experiment,
    output: PathLike | None = None,
    *,
    corpus: PathLike | Corpus | None = None,
    test: PathLike | Corpus | None = None,
    dev: PathLike | Corpus | None = None,
    split: Split | None = None,
    settings: Settings | None = None,
    only: Collection[str] = (),
    work: PathLike | None = None,
    pdf: bool = False,
    models: bool = False,
    overwrite: bool = False,
) -> Results:
    """Train and test every point of an experiment, and write the results to the folder `output`.

    The corpora, the `split` and the `settings` take the place of the experiment's own, and `only`
    names the comparisons to run. Finished work is kept in the folder `work`, by default inside
    `output`, and is never done twice. A point that fails is among the result's `problems`.
    With `pdf`, plots are PDF and not SVG. With `models`, each trained model is written too.
    """
    experiment = load_experiment(experiment)
    if test and split:
        raise SenoneError("give a test corpus or a split, not both")
    sources = {
        "corpus": corpus or experiment.corpus,
        "test": None if split else test or experiment.test,
        "dev": dev or experiment.dev,
    }
    experiment = replace(
        experiment,
        comparisons=_chosen(experiment, only),
        split=Split() if test else split or experiment.split,
        **{n: plain("a corpus" if isinstance(s, Corpus) else s) for n, s in sources.items()},
    )
    points = experiment.points(settings)
    _check_inputs(experiment, points)
    folder = None if output is None else OutputFolder(output, experiment, overwrite)

    corpora = {n: s if isinstance(s, Corpus) else read_corpus(s) for n, s in sources.items() if s}
    speech, tuning = corpora.get("corpus", Corpus(())), corpora.get("dev")
    folds = [Fold(speech, corpora["test"])] if "test" in corpora else experiment.split.of(speech)
    if all(sentence_of(each.audio) for part in folds[0] for each in part.utterances):
        points = experiment.points(settings, phones="timit")
    with ExitStack() as stack:
        if work is None:
            work = folder.work if folder else stack.enter_context(tempfile.TemporaryDirectory())
        kept = stack.enter_context(WorkFolder(work))
        for context in (using_jobs(None), _briefly()):
            stack.enter_context(context)
        results = _results(experiment, points, folds, tuning, kept)
        unread = (each for corpus in corpora.values() for each in corpus.problems)
        results = replace(results, left_out=tuple(dict.fromkeys((*unread, *results.left_out))))
        if all(each.failure for each in results):
            reasons = dict.fromkeys(each.failure or "" for each in results)
            raise SenoneError("\n  ".join(["every point failed", *reasons]))
        if folder:
            trained = _models(results, folds, tuning, kept) if models else ()
            folder.write(results, trained, "pdf" if pdf else "svg")
    return results


def _chosen(experiment: Experiment, only: Collection[str]) -> dict[str, Comparison]:
    only = [only] if isinstance(only, str) else only
    for name in only:
        check_choice("comparison", name, experiment.comparisons)
    return {name: own for name, own in experiment.comparisons.items() if name in only or not only}


def _check_inputs(experiment: Experiment, points: Sequence[Point]) -> None:
    """A missing file is told now, and not after the first model is trained."""
    systems = [each.system for each in points]
    if not experiment.corpus and not (experiment.test and all(each.model for each in systems)):
        raise SenoneError(
            "name the speech to train on, by --corpus or by `corpus` in the file; "
            "or give --model and --test"
        )
    trainings: dict[tuple[str, str], str] = {}
    for comparison, _, _, system in points:
        training = system.model and fingerprint(system.recipe, system.rules, system.seed)
        if training and trainings.setdefault((comparison, str(system.model)), training) != training:
            raise SenoneError(f"{comparison} changes how to train, so it takes no given model")
    for rules in {each.rules for each in systems if each.rules}:
        load_lexicon(rules=rules)
    names = (name for s in systems for name in (s.model, s.lexicon, s.text, s.lm, s.grammar))
    for name in dict.fromkeys(name for name in names if isinstance(name, str)):
        with explained("read", name):
            Path(name).stat()


def _results(
    experiment: Experiment,
    points: Sequence[Point],
    folds: Sequence[Fold],
    dev: Corpus | None,
    work: WorkFolder,
) -> Results:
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
    """The outcomes, or why there are none."""
    try:
        return bench.outcomes([each.system for each in group])
    except Exception as error:
        return str(error) if isinstance(error, SenoneError) else repr(error)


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


def _models(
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
def _briefly() -> Iterator[None]:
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

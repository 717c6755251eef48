"""A sweep from end to end: its inputs checked and read, its points run, its results written."""

import tempfile
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from senone.corpus import Corpus
from senone.corpus.timit import sentence_of
from senone.experiments.experiment import Comparison, Experiment, Point, load_experiment
from senone.experiments.output import OutputFolder
from senone.experiments.results import Results
from senone.experiments.running import briefly, models_of, results_of
from senone.experiments.splits import Fold, Split
from senone.experiments.system import Settings, plain
from senone.jobs.claims import claimed
from senone.jobs.fingerprint import fingerprint
from senone.jobs.work import WorkFolder
from senone.lexicon import load_lexicon
from senone.reading import read_corpus
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, explained
from senone.runtime.guard import guarding_inputs
from senone.runtime.parallel import using_jobs
from senone.runtime.settings import check_choice


@guarding_inputs()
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
    **reading: Any,
) -> Results:
    """Train and test every point of an experiment, and write the results to the folder `output`.

    Parameters
    ----------
    corpus, test, dev, split, settings : optional
        These take the place of the experiment's.
    only : collection of str
        The comparisons to run; by default all.
    work : path, optional
        Keeps finished work, which is never done twice. By default it is inside `output`.
    pdf, models, overwrite : bool
        Write plots as PDF and not SVG; write each model too; replace files of another origin.
    reading
        Arguments of `read_corpus`, such as `tiers` and `channel`.

    Returns
    -------
    Results
        A point that fails is among their `problems`.

    Examples
    --------
    >>> from senone.experiments import Comparison, Experiment
    >>> grid = Comparison(grid={"lm_weight": [10, 20]}, settings={"recipe": "fast"})
    >>> len(sweep(Experiment({"weights": grid}), corpus="recordings", test="new"))
    2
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
    with ExitStack() as stack:
        folder = None
        if output is not None:
            stack.enter_context(claimed(output, is_folder=True, keep=Path(work) if work else None))
            folder = OutputFolder(output, experiment, overwrite)
        corpora = {n: read_corpus(s, **reading) for n, s in sources.items() if s}
        speech, tuning = corpora.get("corpus", Corpus(())), corpora.get("dev")
        tested = corpora.get("test")
        folds = [Fold(speech, tested)] if tested else experiment.split.of(speech)
        if all(sentence_of(utterance.audio) for part in folds[0] for utterance in part.utterances):
            points = experiment.points(settings, phones="timit")
        if work is None and folder:
            work = folder.work
        elif work is None:  # Windows cannot remove a file that is still mapped.
            work = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        kept = stack.enter_context(WorkFolder(work))
        for context in (using_jobs(None), briefly()):
            stack.enter_context(context)
        results = results_of(experiment, points, folds, tuning, kept)
        unread = (problem for corpus in corpora.values() for problem in corpus.problems)
        results = replace(results, left_out=tuple(dict.fromkeys((*unread, *results.left_out))))
        if all(result.failure for result in results):
            reasons = dict.fromkeys(result.failure or "" for result in results)
            raise SenoneError("\n  ".join(["every point failed", *reasons]))
        if folder:
            trained = models_of(results, folds, tuning, kept) if models else ()
            folder.write(results, trained, "pdf" if pdf else "svg")
    return results


def _chosen(experiment: Experiment, only: Collection[str]) -> dict[str, Comparison]:
    only = [only] if isinstance(only, str) else only
    for name in only:
        check_choice("comparison", name, experiment.comparisons)
    return {
        name: comparison
        for name, comparison in experiment.comparisons.items()
        if name in only or not only
    }


def _check_inputs(experiment: Experiment, points: Sequence[Point]) -> None:
    """A missing file is told now, and not after the first model is trained."""
    systems = [point.system for point in points]
    if not experiment.corpus and not (experiment.test and all(system.model for system in systems)):
        raise SenoneError(
            "name the speech to train on, by --corpus or by `corpus` in the file; "
            "or give --model and --test"
        )
    trainings: dict[tuple[str, str], str] = {}
    for comparison, _, _, system in points:
        training = system.model and fingerprint(system.recipe, system.rules, system.seed)
        if training and trainings.setdefault((comparison, str(system.model)), training) != training:
            raise SenoneError(f"{comparison} changes how to train, so it takes no given model")
    for system in systems:
        if not system.model:
            system.recipe.check_dependencies()
    for rules in {system.rules for system in systems if system.rules}:
        load_lexicon(rules=rules)
    names = (name for s in systems for name in (s.model, s.lexicon, s.text, s.lm, s.grammar))
    for name in dict.fromkeys(name for name in names if isinstance(name, str)):
        with explained("read", name):
            Path(name).stat()

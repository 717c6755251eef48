"""Training, decoding and scoring systems on one fold, with each result cached."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from senone import interop, lm
from senone.acoustic import parameter_count
from senone.corpus import Corpus, split_words
from senone.corpus.segments import read_segments
from senone.evaluation import Counts
from senone.experiments.counting import count_errors
from senone.experiments.likelihood import log_likelihood, sample_of, text_figures
from senone.experiments.reweighting import Joined, joined_lattices
from senone.experiments.splits import Fold
from senone.experiments.system import Lm, SystemSettings
from senone.jobs.fingerprint import fingerprint
from senone.jobs.resume import cached
from senone.jobs.work import WorkFolder
from senone.lexicon import load_lexicon
from senone.model import Model
from senone.reading import read_transcripts
from senone.recognition.vocabulary import is_of_phones
from senone.runtime.errors import Problem, SenoneError, nothing_done
from senone.runtime.parallel import map_shards
from senone.runtime.progress import log
from senone.search.weights import Weights
from senone.training import train
from senone.training.default_lm import unlike

Figures = dict[str, float | None]


class Outcome(NamedTuple):
    """Of one system on one fold."""

    texts: dict[str, str]
    counts: dict[str, Counts]
    figures: Figures
    decoded: bool
    """False if the words come from the lattices of a decode under other weights."""
    problems: tuple[Problem, ...]


class _Trained(NamedTuple):
    figures: Figures
    weights: Weights
    pause_label: str
    problems: tuple[Problem, ...]


class _Decoded(NamedTuple):
    texts: dict[str, str]
    figures: Figures
    problems: tuple[Problem, ...]


def trained_part(system: SystemSettings, has_dev: bool) -> SystemSettings:
    """Without the settings that training does not see. An LM's file serves to tune on `dev`."""
    if system.model:
        return SystemSettings(system.recipe, system.model, system.lexicon)
    given = system.lm if has_dev and isinstance(system.lm, str) else None
    has_default_lm = not (system.lm or system.grammar)
    if system.recipe.phones:
        given, has_default_lm = None, False
    text = system.text if has_default_lm else None
    return SystemSettings(
        system.recipe, None, system.lexicon, system.rules, text, system.seed, given
    )


class Bench:
    """It holds one model at a time, so test the systems of each model together."""

    def __init__(self, fold: Fold, dev: Corpus | None, work: WorkFolder) -> None:
        self._fold, self._dev, self._work = fold, dev, work
        self._key = fingerprint(fold, dev)
        self._model: tuple[str, Model] | None = None
        self._load_lm, self._load_lexicon = lru_cache(1)(lm.load_lm), lru_cache(1)(load_lexicon)

    def outcomes(self, systems: Sequence[SystemSettings]) -> list[Outcome]:
        """Of systems that differ in their weights at most, from one decode.

        That is under the model's own weights, or the nearest in the range of the systems'.
        """
        system = systems[0]
        trained = cached(self._work, lambda: self._trained(system), self._training_key(system))
        tuned = trained.weights
        grid = [
            Weights(
                tuned.lm if system.lm_weight is None else system.lm_weight,
                tuned.penalty if system.word_penalty is None else system.word_penalty,
            )
            for system in systems
        ]
        lm_weight = _within(tuned.lm, [weights.lm for weights in grid])
        penalty = _within(tuned.penalty, [weights.penalty for weights in grid])
        system = replace(system, lm_weight=lm_weight, word_penalty=penalty)
        key = fingerprint(
            self._training_key(system), replace(system, costs="kaldi"), _files(system)
        )
        inputs = key, grid, system.costs
        return cached(self._work, lambda: self._outcomes(key, system, trained, grid), inputs)

    def model(self, system: SystemSettings) -> Model:
        """Read, trained, or put together from the stages that the work folder has."""
        key = self._training_key(system)
        if not self._model or self._model[0] != key:
            self._model, part = None, trained_part(system, self._dev is not None)
            self._model = key, _opened(part.model, part) if part.model else self._train(part)
        return self._model[1]

    def _train(self, part: SystemSettings) -> Model:
        lexicon = self._load_lexicon(part.lexicon, part.rules)
        return train(
            self._fold.train,
            lexicon=lexicon,
            lm=lm.first_pass_of(self._load_lm(part.lm)) if isinstance(part.lm, str) else None,
            text=self._text(part.text, lexicon.spellings) if part.text else None,
            recipe=part.recipe,
            dev=self._dev,
            seed=part.seed,
            work=self._work.path,
        )

    def _text(self, path: str | None, known: Iterable[str] = ()) -> list[Sequence[str]]:
        """The sentences of a text for an LM, but for those that it will be tested on."""
        if not path:
            return []
        unread: list[Problem] = []
        sentences = [*lm.read_sentences(path, known, unread)]
        for problem in unread:
            log.warning(f"Not in the language model: {problem}")
        tested = (split_words(utterance.text or "") for utterance in self._fold.test.utterances)
        return unlike(sentences, [*filter(None, tested)])

    def _training_key(self, system: SystemSettings) -> str:
        part = trained_part(system, self._dev is not None)
        reads_labels = any(inputs.labels for inputs in part.recipe.inputs)
        reads_labels |= part.recipe.phones in ("labels", "timit")
        return fingerprint(self._key, part, reads_labels and self._labels, _files(part))

    @cached_property
    def _labels(self) -> str:
        corpora = filter(None, (*self._fold, self._dev))
        return fingerprint([read_segments(corpus.utterances)[0] for corpus in corpora])

    @cached_property
    def _samples(self) -> Fold:
        return Fold(*map(sample_of, self._fold))

    def _trained(self, system: SystemSettings) -> _Trained:
        model, phones = self.model(system), system.recipe.phones
        mixtures = model.acoustic.mixtures
        figures = {
            "train_likelihood": log_likelihood(model, self._samples.train, phones),
            "test_likelihood": log_likelihood(model, self._samples.test, phones),
            "dimensions": model.front_end.dimensions,
            "senones": len(mixtures.sizes),
            "gaussians": len(mixtures.weights),
            "parameters": parameter_count(model.acoustic).total,
            "train_seconds": None if system.model else model.history.seconds,
        }
        pause_label = model.acoustic.inventory.pause_label
        return _Trained(figures, model.weights, pause_label, model.history.left_out)

    def _outcomes(
        self, key: str, system: SystemSettings, trained: _Trained, grid: list[Weights]
    ) -> list[Outcome]:
        exact = [
            (weights.lm, weights.penalty) == (system.lm_weight, system.word_penalty)
            for weights in grid
        ]

        # A decode that kept its lattices also serves a single point.
        has_lattices = not all(exact) or self._work.key((key, True)) in self._work
        decoded, lattices = cached(
            self._work, partial(self._decoded, system, has_lattices), (key, has_lattices)
        )

        def texts_at(n: int) -> dict[str, str]:
            texts: dict[str, str] = dict(decoded.texts)
            for shard in () if exact[n] else lattices:
                texts |= shard.texts(grid[n], trained.pause_label)
            return texts

        texts = list(map_shards(texts_at, range(len(grid))))
        lexicon = self.model(system).lexicon if system.recipe.phones == "lexicon" else None
        counts, unscored = count_errors(self._fold.test, texts, system, lexicon)
        figures = trained.figures | decoded.figures
        problems = (*trained.problems, *decoded.problems, *unscored)
        by_point = [figures | {"lm_weight": w.lm, "word_penalty": w.penalty} for w in grid]
        return [Outcome(*row, problems) for row in zip(texts, counts, by_point, exact, strict=True)]

    def _decoded(
        self, system: SystemSettings, keep_lattices: bool
    ) -> tuple[_Decoded, list[Joined]]:
        model = self.model(system)
        language = self._language_model(system, model)
        start = time.process_time()
        results = model.recogniser(
            language,
            grammar=system.grammar,
            decoder=system.decoder,
            lm_weight=system.lm_weight,
            word_penalty=system.word_penalty,
            beam=system.beam,
            adapt=system.adapt,
            lattices=keep_lattices,
        ).transcribe_corpus(self._fold.test)
        figures: Figures = {"decode_seconds": time.process_time() - start}
        if not results:
            raise nothing_done(results.problems)
        if not system.grammar:
            figures |= text_figures(
                model, language or model.lm, self._fold.test, system.recipe.phones
            )
        texts = {result.id: result.text for result in results}
        return _Decoded(texts, figures, results.problems), joined_lattices(results.utterances)

    def _language_model(self, system: SystemSettings, model: Model) -> lm.LanguageModel | None:
        if isinstance(settings := system.lm, Lm):
            speech, inputs = self._fold.train, (self._key, settings, _files(system))
            return cached(
                self._work, lambda: settings.estimate(speech, self._text(system.text)), inputs
            )
        given = self._load_lm(settings) if settings else None
        if given and system.recipe.phones and not is_of_phones(given, model.acoustic.inventory):
            log.warning(f"{settings} is of words, so recognisers of phones use their own LM")
            return None
        return given


def _opened(path: str, system: SystemSettings) -> Model:
    model = interop.load(path, lexicon=system.lexicon)
    if (of_phones := model.acoustic.inventory.phones_are_words) != bool(system.recipe.phones):
        units = "phones; set phones = true" if of_phones else "words; set phones = false"
        raise SenoneError(f"{path} recognises {units}")
    return model


def _within(value: float, others: Sequence[float]) -> float:
    return min(max(value, min(others)), max(others))


def _files(system: SystemSettings) -> list[object]:
    """What stands for the files that a system names, in a key. A text may be a corpus."""
    language = system.lm.units if isinstance(system.lm, Lm) else system.lm
    names = [system.model, system.lexicon, system.rules, system.text, system.grammar, language]
    names += [str(name) for inputs in system.recipe.inputs for name in inputs.files]
    files: list[object] = [
        Path(name) for name in names if isinstance(name, str) and Path(name).is_file()
    ]
    if system.model and Path(system.model).is_dir():
        files += sorted(file for file in Path(system.model).iterdir() if file.is_file())
    if system.text and Path(system.text).is_dir():
        files += [utterance.text for utterance in read_transcripts(system.text).utterances]
    return files

"""For each parser: its sound files, and a use of what it reads that goes down to the kernels."""

import json
import random
import warnings
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from fuzzing import seeds
from fuzzing.mutations import mutated
from kaldi_files import write
from spoken import RATE, say, streamed

import senone
from senone import Model, SenoneError, lm
from senone.features.ark import read_kaldi_features
from senone.labels import format_alignments, read_alignments
from senone.labels.mlf import MasterLabels
from senone.model.summary import description, summary
from senone.runtime.parallel import using_jobs
from senone.search import lattice as lattices


@dataclass(frozen=True)
class Target:
    """A case is made from its number alone. The first ones are the sound files."""

    seeds: Callable
    use: Callable

    @cached_property
    def sound(self):
        return list(self.seeds())

    def case(self, number):
        own, beside = self.sound[number % len(self.sound)]
        files = {n: c.encode() if isinstance(c, str) else c for n, c in (beside | own).items()}
        chance = random.Random(number)
        for _ in range(chance.choice([1, 1, 1, 2, 2, 4]) * (number >= len(self.sound))):
            name = chance.choice(list(own))
            files[name] = mutated(chance, name, files[name])
        return files

    def passes(self, number, folder):
        """Whether the case could be used, or else was refused. Any other outcome is raised."""
        write(folder, self.case(number))
        # A warning of NumPy's is a number that no check has seen.
        with warnings.catch_warnings(action="error", category=RuntimeWarning), using_jobs(1):
            try:
                self.use(folder)
            except SenoneError:
                if number < len(self.sound):
                    raise
                return False
        return True


@cache
def _model():
    return Model.load(seeds.FORMATS / "version-1.senone")


def _second():
    return say().samples[:RATE], RATE


def _only(folder):
    return next(folder.iterdir())


def _lot(folder):
    """A number by which to choose among uses, the same whenever the case is run."""
    return zlib.crc32(_only(folder).read_bytes())


def _recognise(model, text="please move", **settings):
    """Either job may be refused, and the other must still end well."""
    with suppress(SenoneError):
        model.align(_second(), text, lexicon=settings.get("lexicon"))
    model.recogniser(**settings).transcribe(_second())


def _use_lm(folder):
    model = lm.load_lm(_only(folder))
    with suppress(SenoneError):
        lm.perplexity(model, [[*model.words[:40]], ["the", "new"]])
    decoder = "tree" if _lot(folder) % 2 else "stack"
    _model().recogniser(model, decoder=decoder, adapt=False).transcribe(_second())


def _use_dictionary(folder):
    words = senone.lexicon.read_lexicon(_only(folder))
    text = " ".join(words.spellings[:4])
    _recognise(_model(), text, lexicon=words, adapt=False)


def _use_mlf(folder):
    with suppress(SenoneError):
        for format in ("mlf", "ctm", "json", "srt"):
            format_alignments(read_alignments(folder / "all.mlf"), format)
    for recording in ("a.wav", "/data/b1.wav", "x/b1.mfc"):
        MasterLabels(folder / "all.mlf").find(recording)


def _use_slf(folder):
    lattice = lattices.whole_words(lattices.read_slf(_only(folder)))
    lattices.nbest(lattices.prune(lattice, 50), 3)
    lattices.oracle_errors(lattice, ["red", "wine"])
    lattices.minimum_risk(lattice)
    lattices.confident_words(lattices.rescore(lattice, _model().lm))
    lattices.write_slf(lattice, folder / "again.slf")


def _use_grammar(folder):
    _model().recogniser(grammar=_only(folder), adapt=False).transcribe(_second())


def _use_import(folder):
    path = folder / "model.zip" if (folder / "model.zip").exists() else folder
    model = senone.import_model(path, lexicon=folder / "dict")
    model.save(folder / "saved")
    _recognise(Model.load(folder / "saved"), " ".join(model.lexicon.spellings[:3]))


def _use_ark(folder):
    for values in read_kaldi_features(max(folder.iterdir())).values():
        assert isinstance(values, np.ndarray) and values.dtype.kind == "f"


def _use_model(folder):
    model = Model.load(_only(folder))
    json.dumps(description(summary(model)), ensure_ascii=False).encode()
    choice = _lot(folder) % 4
    _recognise(model, "please moves", decoder="tree" if choice else "stack")
    if choice == 1:
        streamed(model.stream(RATE), _second()[0], [4000])


TARGETS = {
    "arpa": Target(seeds.arpa, _use_lm),
    "binary-lm": Target(seeds.binary_lm, _use_lm),
    "dictionary": Target(seeds.dictionary, _use_dictionary),
    "mlf": Target(seeds.mlf, _use_mlf),
    "slf": Target(seeds.slf, _use_slf),
    "jsgf": Target(seeds.jsgf, _use_grammar),
    "mmf": Target(seeds.mmf, _use_import),
    "htk-setup": Target(seeds.htk_setup, _use_import),
    "kaldi": Target(seeds.kaldi, _use_import),
    "kaldi-setup": Target(seeds.kaldi_setup, _use_import),
    "mfa": Target(seeds.mfa, _use_import),
    "ark": Target(seeds.ark, _use_ark),
    "model": Target(seeds.model, _use_model),
}

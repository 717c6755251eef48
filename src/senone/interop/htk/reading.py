"""From HTK's files to a `Model`."""

from pathlib import Path
from typing import Any

from senone.features.htk import USER
from senone.interop.assembly import assembled
from senone.interop.htk.acoustic import Fillers, acoustic_model
from senone.interop.htk.config import front_end_of
from senone.interop.htk.extras import EXPORTED_LM, EXTRAS, read_extras
from senone.interop.htk.sources import Sources, definition_files
from senone.interop.htk.words import read_words
from senone.lexicon import Lexicon
from senone.lm import load_ngrams
from senone.model import Model
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike
from senone.runtime.progress import log
from senone.search.word_table import Pauses

_LEAST_PROBABILITY = 0.01


def recognises(path: Path) -> bool:
    """Whether `path` is a file of HMM definitions, or a folder with some."""
    return bool(definition_files(path))


def read(path: Path, lexicon: PathLike | Lexicon | None, *files: PathLike) -> Model:
    """Import an HTK model. `files` are further MMFs, configurations, an HMM list or trees."""
    sources = Sources(path, [*map(Path, files)])
    hmm_set = sources.hmm_set()
    config, logical = sources.config(hmm_set), sources.logical(hmm_set)
    fillers = Fillers.among(logical)
    parts: dict[str, Any] = {}
    if fillers.short_pause and (skipping := logical[fillers.short_pause].transitions[0, -1]):
        pausing = min(max(1 - float(skipping), _LEAST_PROBABILITY), 1 - _LEAST_PROBABILITY)
        parts["pauses"] = Pauses(pausing)
    front_end = None
    if file := sources.beside(EXTRAS):
        (extras := read_extras(file)).unscale(hmm_set)
        parts |= {"weights": extras.weights, "pauses": extras.pauses}
        front_end = extras.front_end if hmm_set.kind == USER else None
        if file := sources.beside(EXPORTED_LM):
            parts["lm"] = load_ngrams(file)
    front_end = front_end or front_end_of(config, hmm_set.kind)
    if front_end.dimensions != hmm_set.dimensions:
        raise SenoneError(
            f"{path} is for vectors of {hmm_set.dimensions} numbers, and the configuration gives "
            f"{hmm_set.kind} of {front_end.dimensions}; give the one that HCopy used, with --with"
        )
    cross_word = config["ALLOWXWRDEXP"].value if "ALLOWXWRDEXP" in config else None
    trees = sources.trees(hmm_set)
    try:
        acoustic = acoustic_model(hmm_set, logical, trees, cross_word)
    except SenoneError as error:
        raise SenoneError(f"{path}: {error}") from error
    lexicon = (sources.dictionary() or Lexicon()) if lexicon is None else lexicon
    words, parts["outputs"] = read_words(lexicon, acoustic.inventory, fillers)
    log.info("Read %s", ", ".join(map(str, sources.used)))
    return assembled("HTK", front_end, acoustic, words, **parts)

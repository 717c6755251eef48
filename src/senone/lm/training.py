"""Training a language model of any kind, or a mixture of several kinds, from one text.

Weights are fitted by EM on held-out sentences. The n-grams are then counted again on all the text;
the state-space model, which is slow, is trained only once.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from senone.lm.classes import Classes
from senone.lm.estimation import NgramSettings
from senone.lm.mixture import Mixture
from senone.lm.protocol import MARKERS, UNKNOWN, LanguageModel
from senone.lm.state_space.training import StateSpace
from senone.lm.text import Text
from senone.lm.topics import Topics
from senone.runtime.arrays import Bools
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, read_text
from senone.runtime.settings import from_data, parse_toml, saved_as

_HELD_OUT_ONE_IN = 20
_MOST_HELD_OUT = 2000  # sentences
_RUN = 25  # sentences in a row are held out, so that a topic can be followed


@saved_as("lm_settings")
@dataclass(frozen=True)
class LmSettings:
    """The kinds of language model to train. Several are interpolated."""

    ngrams: NgramSettings | None = field(default_factory=NgramSettings)
    """The back-off n-grams."""
    topics: Topics | None = None
    """Makes the n-grams follow the topic."""
    classes: Classes | None = None
    """Adds a class n-gram."""
    state_space: StateSpace | None = None
    """Adds a state-space model."""

    def __post_init__(self) -> None:
        if not self.ngrams and (self.topics or not (self.classes or self.state_space)):
            raise SenoneError("only classes and a state-space model can do without word n-grams")

    @property
    def is_mixture(self) -> bool:
        return sum(map(bool, (self.ngrams, self.classes, self.state_space))) > 1

    @property
    def is_ngram(self) -> bool:
        """Whether the model will be plain n-grams."""
        return not (self.topics or self.classes or self.state_space)


def read_lm_settings(path: PathLike) -> LmSettings:
    """The settings in a TOML file, which has a table for each kind of model."""
    text = read_text(path)
    try:
        return from_data(LmSettings, parse_toml(text))
    except SenoneError as error:
        raise SenoneError(f"{path}: {error}") from error


def train(
    sentences: Iterable[Sequence[str]],
    settings: LmSettings | None = None,
    vocabulary: Iterable[str] = (),
    held_out: Iterable[Sequence[str]] | None = None,
) -> LanguageModel:
    """Train a language model of one kind, or an interpolation of several.

    The weights of a mixture are fitted on `held_out`, or else on a twentieth of the text. The
    models that count are then estimated again from all of it; the slow state-space model is not.

    Parameters
    ----------
    sentences
        Each is a sequence of words. An empty one ends a document.
    settings
        By default, Kneser-Ney trigrams.
    vocabulary
        Words to include even if the text lacks them.

    Examples
    --------
    >>> print(train([["a", "b"], ["b", "a"]], LmSettings(ngrams=None, classes=Classes(2))))
    3-grams of 2 classes
    """
    settings, text = settings or LmSettings(), Text.of(sentences, vocabulary)
    if not len(text.lengths):
        raise SenoneError("there are no words to estimate a language model from")
    if not settings.is_mixture:
        return _models(text, settings)[0]
    if held_out is not None:
        return Mixture.of(_models(text, settings)).fitted(held_out)
    aside = _held_out_sentences(len(text.lengths))
    kept, held = text.part(~aside), text.part(aside)
    seen = np.isin(held.symbols, kept.symbols)
    held = replace(held, symbols=np.where(seen, held.symbols, MARKERS.index(UNKNOWN)))
    trial = Mixture.of(_models(kept, settings)).fitted(held.sentences())
    counted = _models(text, replace(settings, state_space=None))
    return replace(trial, models=(*counted, *trial.models[len(counted) :]))


def _models(text: Text, settings: LmSettings) -> list[LanguageModel]:
    models: list[LanguageModel] = []
    if ngrams := settings.ngrams:
        topics = settings.topics
        models.append(topics.estimate(text, ngrams) if topics else ngrams.estimate(text))
    return models + [s.estimate(text) for s in (settings.classes, settings.state_space) if s]


def _held_out_sentences(count: int) -> Bools:
    if count < _HELD_OUT_ONE_IN:
        raise SenoneError(
            f"fitting the weights of a mixture takes {_HELD_OUT_ONE_IN} sentences or more, and "
            f"the text has {count}; give more text, or held-out text"
        )
    period = max(_HELD_OUT_ONE_IN, count // _MOST_HELD_OUT)
    run = int(np.clip(count // (10 * period), 1, _RUN))
    return np.arange(count) // run % period == period - 1

"""The interface of language models, and the look-up of words in their vocabularies."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from senone.corpus.text import Vocabulary
from senone.runtime.arrays import Floats, Ints
from senone.runtime.errors import SenoneError

UNKNOWN, BEGIN, END = MARKERS = ("<unk>", "<s>", "</s>")
NO_SYMBOL = -1
_MEMBERS = ("words", "start", "end", "unknown", "score")


class LanguageModel(Protocol):
    """Probabilities of symbols after histories. A history is an int32 of the model's choice.

    Paths that reach one state are merged, so equal states must mean equal futures. A model may
    also have these members, each of which is read through one function:

    - `fresh()`, if it numbers its states as it meets them: see `fresh`.
    - `first_pass`, an `NgramModel` that is close to it: see `first_pass_of`. Only its words can
      then be recognised.
    - `focused(sentences)`, if it can follow a topic: see `focused`.
    """

    @property
    def words(self) -> Sequence[str]:
        """The spelling of each symbol."""

    @property
    def start(self) -> int:
        """The state at the start of a sentence."""

    @property
    def end(self) -> int:
        """The symbol that ends a sentence."""

    @property
    def unknown(self) -> int | None:
        """The symbol for out-of-vocabulary (OOV) words, <unk>, if there is one."""

    def score(self, states: Ints, symbols: Ints) -> tuple[Floats, Ints]:
        """The natural log probability of each symbol in its state, and the state after it.

        All four arrays have shape (batch,). `NO_SYMBOL` scores log zero and clears the history.
        Minus infinity forbids a word, and NaN is refused.
        """


def fresh(model: LanguageModel) -> LanguageModel:
    """The model with an empty state cache, for one utterance or lattice on one thread.

    A model that keeps a table of states answers with a copy that shares its parameters and has
    an empty table. States mean nothing outside that copy, and their memory goes with it.
    """
    return model.fresh() if hasattr(model, "fresh") else model


def focused(model: LanguageModel, sentences: Sequence[Sequence[str]]) -> LanguageModel:
    """The model adapted to the topic of `sentences`: all of a document so far, oldest first."""
    return model.focused(sentences) if hasattr(model, "focused") else model


def can_focus(model: LanguageModel) -> bool:
    """Whether the model adapts to topics. A model that wraps others tells by its `focuses`."""
    return getattr(model, "focuses", hasattr(model, "focused"))


def find_marker(words: Sequence[str], marker: str) -> int | None:
    """The symbol of one of the `MARKERS`, which files write in lower or in upper case."""
    return next((words.index(form) for form in (marker, marker.upper()) if form in words), None)


def match_words(model: LanguageModel, words: Sequence[str]) -> Ints:
    """The symbol of each word, matched as written and then by its key, or `NO_SYMBOL`."""
    symbols = {word: symbol for symbol, word in enumerate(model.words)}
    if unmatched := set(words) - symbols.keys():
        vocabulary = Vocabulary(model.words)
        for word in unmatched:
            index = vocabulary.find(word)
            symbols[word] = NO_SYMBOL if index is None else index
    return np.fromiter(map(symbols.__getitem__, words), np.int32, len(words))


def check_model(lm: LanguageModel) -> None:
    """Refuse an object, perhaps of the user's own class, that is no `LanguageModel`."""
    if lacking := [name for name in _MEMBERS if not hasattr(lm, name)]:
        raise SenoneError(
            f"{type(lm).__name__} is no language model: it lacks {', '.join(lacking)}"
        )
    if not 0 <= lm.end < len(lm.words):
        raise SenoneError("`end` of the language model must be an index into its `words`")


def checked_score(lm: LanguageModel, states: Ints, symbols: Ints) -> tuple[Floats, Ints]:
    """Call `lm.score` and validate its answer. `NO_SYMBOL` always scores log zero."""
    answer = lm.score(states, symbols)
    log_probs, after = np.asarray(answer[0], np.float64), np.asarray(answer[1])
    if not (
        log_probs.shape == after.shape == states.shape
        and (log_probs < np.inf).all()
        and np.array_equal(after, narrow := after.astype(np.int32))
    ):
        raise SenoneError(
            f"{type(lm).__name__}.score must give a log probability that is no NaN, "
            "and a state that fits 32 bits, for each symbol that it is asked about"
        )
    return np.where(symbols == NO_SYMBOL, -np.inf, log_probs), narrow

"""Lattice rescoring with a language model that may follow each speaker's topic."""

from collections import defaultdict, deque

from senone.lm import LanguageModel, focused
from senone.runtime.progress import log
from senone.search.lattice import Lattice, best_labels, rescore
from senone.search.lattice.lattice import NoPathError
from senone.search.lattice.rescoring import MOST_HISTORIES

_TOPIC_UTTERANCES = 100


class Topics:
    """What each speaker has said lately."""

    def __init__(self) -> None:
        self._said: dict[int, deque[list[str]]] = defaultdict(
            lambda: deque(maxlen=_TOPIC_UTTERANCES)
        )

    def adapted(self, lm: LanguageModel, speaker: int) -> LanguageModel:
        """`lm` for what `speaker` says next, if it is a model of topics."""
        return focused(lm, list(sentences)) if (sentences := self._said[speaker]) else lm

    def note(self, speaker: int, lattice: Lattice) -> Lattice:
        """Remember the best words of `lattice`, and hand it on."""
        self._said[speaker].append([lattice.words[label] for label in best_labels(lattice)])
        return lattice


class Rescorer:
    """Applies `lm`, if there is one, to one lattice after another."""

    def __init__(self, lm: LanguageModel | None) -> None:
        self._lm, self._topics = lm, Topics()

    def rescored(self, lattice: Lattice, speaker: int = 0) -> Lattice:
        if self._lm is None:
            return lattice
        try:
            lattice = rescore(lattice, self._topics.adapted(self._lm, speaker), MOST_HISTORIES)
        except NoPathError:
            log.warning(
                "The language model forbids all that the first pass found, whose words are kept. "
                "The stack decoder suits such a model better."
            )
        return self._topics.note(speaker, lattice)

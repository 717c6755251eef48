"""Dividing one corpus into speech to train on and speech to test on."""

from collections import Counter
from dataclasses import dataclass
from operator import attrgetter
from typing import Annotated, NamedTuple

import numpy as np

from senone.corpus import Corpus
from senone.evaluation.significance import Unit
from senone.runtime.errors import SenoneError
from senone.runtime.settings import Between, Checked, saved_as


class Fold(NamedTuple):
    """What one model is trained on, and what it is tested on."""

    train: Corpus
    test: Corpus


@saved_as("split")
@dataclass(frozen=True)
class Split(Checked):
    """Where no test corpus is given, which of the speech is held out."""

    folds: Annotated[int | None, Between(2, 1000)] = None
    """Cross-validation: each of this many parts is tested on a model of the others."""
    share: Annotated[float, Between(0.001, 0.999)] = 0.2
    """Without `folds`, about this share is held out once."""
    by: Unit = "speaker"
    """By utterance, each speaker is spread evenly over the parts."""
    seed: Annotated[int, Between(0, 2**63)] = 0
    """Of the random choice."""

    def of(self, corpus: Corpus) -> list[Fold]:
        """The same for any order of the utterances."""
        unit = attrgetter("speaker" if self.by == "speaker" else "id")
        sizes = Counter(map(unit, corpus.utterances))
        if len(sizes) < (needed := self.folds or 2):
            other = ', or set split.by = "utterance"' * (self.by == "speaker")
            raise SenoneError(
                f"the split needs {needed} {self.by}s, and the corpus has {len(sizes)}; "
                f"give a test corpus{other}"
            )
        names = sorted(sizes)
        np.random.default_rng(self.seed).shuffle(names)
        if self.by == "utterance":
            speakers = {utterance.id: utterance.speaker for utterance in corpus.utterances}
            names.sort(key=speakers.__getitem__)
        if self.folds:
            parts = _even_parts(sorted(names, key=lambda name: -sizes[name]), sizes, self.folds)
        else:
            count = min(max(round(self.share * len(names)), 1), len(names) - 1)
            parts = [{names[n * len(names) // count] for n in range(count)}]
        return [
            Fold(
                Corpus(
                    tuple(
                        utterance for utterance in corpus.utterances if unit(utterance) not in part
                    )
                ),
                Corpus(
                    tuple(utterance for utterance in corpus.utterances if unit(utterance) in part)
                ),
            )
            for part in parts
        ]


def _even_parts(names: list[str], sizes: Counter[str], count: int) -> list[set[str]]:
    """Each name in turn joins the part that has the fewest utterances."""
    parts, totals = [set[str]() for _ in range(count)], np.zeros(count, int)
    for name in names:
        parts[least := int(totals.argmin())].add(name)
        totals[least] += sizes[name]
    return parts

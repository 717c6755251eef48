"""Word, sentence and letter error rates."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from itertools import starmap
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Self

from senone.evaluation.edits import COSTS, Costs
from senone.evaluation.matches import Matches, Pair
from senone.evaluation.networks import NetworkBuilder
from senone.evaluation.pairing import Transcripts, pair_utterances
from senone.evaluation.phone_errors import holds_timit_phones, in_phones, phone_forms
from senone.evaluation.words import WordKeys, spoken
from senone.runtime.collector import without_collections
from senone.runtime.errors import Problem, SenoneError
from senone.runtime.files import PathLike

if TYPE_CHECKING:
    from senone.lexicon import Lexicon

_AFTER_SPEAKER = re.compile("[-_/]")


@dataclass(frozen=True)
class Counts:
    """The sizes of references and the errors made on them. Rates are in percent."""

    utterances: int
    wrong_utterances: int
    words: int
    substitutions: int
    deletions: int
    insertions: int
    letters: int
    letter_errors: int

    @property
    def errors(self) -> int:
        """Substitutions, deletions and insertions."""
        return self.substitutions + self.deletions + self.insertions

    @property
    def wer(self) -> float:
        """The word error rate."""
        return _percent(self.errors, self.words)

    @property
    def ser(self) -> float:
        """The share of utterances with any error."""
        return _percent(self.wrong_utterances, self.utterances)

    @property
    def ler(self) -> float:
        """The letter error rate. The space between two words counts as a letter."""
        return _percent(self.letter_errors, self.letters)

    @property
    def correct(self) -> float:
        """The share of reference words that were recognised; blind to insertions."""
        return 100 - _percent(self.substitutions + self.deletions, self.words)

    @property
    def accuracy(self) -> float:
        """`correct`, less the insertions."""
        return 100 - self.wer

    def to_json(self) -> dict[str, Any]:
        """The rates and the counts."""
        names = ("wer", "ser", "ler", "correct", "accuracy", *_COUNTED)
        return {name: getattr(self, name) for name in names}


_COUNTED = [count.name for count in fields(Counts)]


@dataclass(frozen=True)
class Score(Counts):
    """The counts over all utterances, and the details behind them."""

    nce: float | None = None
    """The normalised cross entropy of the words' confidences, if they have any."""
    speakers: Mapping[str, Counts] = field(default_factory=dict, repr=False)
    pairs: Mapping[str, tuple[Pair, ...]] = field(default_factory=dict, repr=False)
    """The aligned words of each utterance."""
    problems: tuple[Problem, ...] = ()
    phones: bool = False
    """Whether what is counted as words is phones."""
    by_utterance: Mapping[str, Counts] = field(default_factory=dict, repr=False)
    speaker_of: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Of each utterance."""
    subsets: Mapping[str, Counts] = field(default_factory=dict, repr=False)
    """By the labels of an STM reference."""
    costs: str | Costs = "kaldi"
    with_choices: frozenset[str] = field(default=frozenset(), repr=False)
    """The utterances with alternations or optional words, whose length the hypothesis decides."""

    @classmethod
    def of(cls, by_utterance: Mapping[str, Counts], speaker_of: Mapping[str, str]) -> Self:
        """The counts of some utterances, added up in all and by speaker."""
        grouped: dict[str, list[Counts]] = {}
        for id, counts in by_utterance.items():
            grouped.setdefault(speaker_of[id], []).append(counts)
        speakers = {name: Counts(**_sum(grouped[name])) for name in sorted(grouped)}
        total = _sum(speakers.values())
        return cls(**total, speakers=speakers, by_utterance=by_utterance, speaker_of=speaker_of)

    def to_json(self) -> dict[str, Any]:
        """The rates and the counts, in all and by speaker."""
        speakers = {name: counts.to_json() for name, counts in self.speakers.items()}
        subsets = {name: counts.to_json() for name, counts in self.subsets.items()}
        details = {"nce": self.nce, "phones": self.phones, "speakers": speakers}
        return super().to_json() | details | ({"subsets": subsets} if subsets else {})


@without_collections()
def score(
    reference: Transcripts,
    hypothesis: Transcripts,
    costs: str | Costs | None = None,
    *,
    phones: bool | None = None,
    lexicon: "PathLike | Lexicon | None" = None,
) -> Score:
    """Compute the word, sentence and letter error rates of a hypothesis against a reference.

    Parameters
    ----------
    reference, hypothesis
        Each is a path, a corpus, results, or a mapping from id to text. An utterance without a
        hypothesis counts as deleted, and is among the `problems`.
    costs
        Those of "kaldi", which give the fewest errors, of "sclite" or of "hresults". The default
        is sclite's for a reference in trn, STM or CTM, and Kaldi's for any other.
    phones, lexicon
        With `phones`, the hypothesis is phones, and the reference's come from `lexicon` or from
        its label files. That is the default if there is a `lexicon`, or if the phones are TIMIT's.

    Examples
    --------
    >>> senone.score({"a": "Good morning, all."}, {"a": "good evening all"}).errors
    1
    """
    if isinstance(costs, str) and costs not in COSTS:
        raise SenoneError(f"no costs are called {costs}; choose from {', '.join(COSTS)}")
    utterances, problems, is_nist = pair_utterances(reference, hypothesis)
    costs = costs or ("sclite" if is_nist else "kaldi")
    if phones is None:
        phones = lexicon is not None or holds_timit_phones(utterances)
    if phones:
        utterances, unknown = in_phones(utterances, reference, lexicon)
        problems += unknown
        build = NetworkBuilder(phone_forms, choices=False)
    else:
        keys = WordKeys(utterance.words for utterance, _ in utterances)
        build = NetworkBuilder(keys.nist_forms if is_nist else keys.forms)
    ref = build({utterance.id: spoken(utterance.words) for utterance, _ in utterances})
    hyp = build({utterance.id: spoken(words) for utterance, words in utterances})
    matches = Matches(ref, hyp, COSTS[costs] if isinstance(costs, str) else costs)
    counts = dict(zip(matches, starmap(Counts, matches.counts()), strict=True))
    total = Score.of(
        counts, {u.id: u.speaker or _AFTER_SPEAKER.split(u.id, 1)[0] for u, _ in utterances}
    )
    if not total.words:
        cause = f" ({problems[0]})" if problems else ""
        raise SenoneError(f"the reference has no words to score{cause}")
    subsets: dict[str, list[Counts]] = {}
    for utterance, _ in utterances:
        for name in dict.fromkeys(utterance.subsets):
            subsets.setdefault(name, []).append(counts[utterance.id])
    return replace(
        total,
        nce=matches.cross_entropy(),
        pairs=matches,
        problems=tuple(problems),
        phones=phones,
        subsets={name: Counts(**_sum(parts)) for name, parts in sorted(subsets.items())},
        costs=costs,
        with_choices=matches.with_choices,
    )


def _sum(parts: Collection[Counts]) -> dict[str, Any]:
    return {name: sum(map(attrgetter(name), parts)) for name in _COUNTED}


def _percent(count: int, total: int) -> float:
    return 100 * count / max(total, 1)

"""Word, sentence and letter error rates."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple, Self

from rapidfuzz.distance import Levenshtein

from senone.evaluation.confidence import normalised_cross_entropy
from senone.evaluation.edits import COSTS, GAP, Costs, match_labels
from senone.evaluation.pairing import Transcripts, pair_utterances
from senone.evaluation.words import Keyed, WordKeys, check_length
from senone.labels import Interval
from senone.labels.intervals import has_confidences
from senone.lexicon import Lexicon
from senone.runtime.errors import Problem, SenoneError
from senone.runtime.files import PathLike


class Pair(NamedTuple):
    """Two aligned words, as their files spell them. None stands opposite an unpaired word."""

    reference: str | None
    hypothesis: str | None
    edit: str
    """C for correct, S for a substitution, D for a deletion, I for an insertion."""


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

    @classmethod
    def of(cls, by_utterance: Mapping[str, Counts], speaker_of: Mapping[str, str]) -> Self:
        """The counts of some utterances, added up in all and by speaker."""
        own: dict[str, list[Counts]] = {}
        for id, counts in by_utterance.items():
            own.setdefault(speaker_of[id], []).append(counts)
        speakers = {name: Counts(**_sum(own[name])) for name in sorted(own)}
        total = _sum(speakers.values())
        return cls(**total, speakers=speakers, by_utterance=by_utterance, speaker_of=speaker_of)

    def to_json(self) -> dict[str, Any]:
        """The rates and the counts, in all and by speaker."""
        speakers = {name: counts.to_json() for name, counts in self.speakers.items()}
        return super().to_json() | {"nce": self.nce, "phones": self.phones, "speakers": speakers}


def score(
    reference: Transcripts,
    hypothesis: Transcripts,
    costs: str | Costs = "kaldi",
    *,
    phones: bool | None = None,
    lexicon: PathLike | Lexicon | None = None,
) -> Score:
    """Compare recognised words with the reference. Each is a path, corpus, results or id -> text.

    `costs` are those of "kaldi", which give the fewest errors, of "sclite" or of "hresults".
    An utterance without a hypothesis counts as deleted, and is among the `problems`.

    With `phones`, the hypothesis is phones, and the reference's come from `lexicon` or from its
    label files. That is taken for granted if there is a `lexicon`, or if the phones are TIMIT's.
    """
    from senone.evaluation.phone_errors import holds_timit_phones, in_phones, phone_keys

    if isinstance(costs, str):
        if costs not in COSTS:
            raise SenoneError(f"no costs are called {costs}; choose from {', '.join(COSTS)}")
        costs = COSTS[costs]
    utterances, problems = pair_utterances(reference, hypothesis)
    if phones is None:
        phones = lexicon is not None or holds_timit_phones(utterances)
    if phones:
        utterances, unknown = in_phones(utterances, reference, lexicon)
        problems += unknown
    keyed = phone_keys if phones else WordKeys(w for each, _ in utterances for w in each.words)
    pairs, counts, speaker_of = {}, {}, {}
    recognised: list[Interval] = []
    for utterance, words in utterances:
        said, heard = keyed(utterance.words), keyed(words)
        check_length(utterance.id, said, heard)
        pairs[utterance.id], counts[utterance.id] = _compare(said, heard, costs)
        speaker_of[utterance.id] = utterance.speaker or re.split("[-_/]", utterance.id)[0]
        recognised += (word.interval for word in heard)
    total = Score.of(counts, speaker_of)
    if not total.words:
        cause = f" ({problems[0]})" if problems else ""
        raise SenoneError(f"the reference has no words to score{cause}")
    nce = None
    if has_confidences(recognised):
        right = [p.edit == "C" for aligned in pairs.values() for p in aligned if p.edit != "D"]
        nce = normalised_cross_entropy([word.score or 0.0 for word in recognised], right)
    return replace(total, nce=nce, pairs=pairs, problems=tuple(problems), phones=phones)


def _compare(
    said: Sequence[Keyed], heard: Sequence[Keyed], costs: Costs
) -> tuple[tuple[Pair, ...], Counts]:
    said_keys, heard_keys = [word.key for word in said], [word.key for word in heard]

    def pair(i: int, j: int) -> Pair:
        if i == GAP:
            return Pair(None, heard[j].spelling, "I")
        if j == GAP:
            return Pair(said[i].spelling, None, "D")
        return Pair(said[i].spelling, heard[j].spelling, "CS"[said_keys[i] != heard_keys[j]])

    pairs = tuple(pair(i, j) for i, j in match_labels(said_keys, heard_keys, costs))
    edits = [pair.edit for pair in pairs]
    letters = " ".join(said_keys)
    return pairs, Counts(
        utterances=1,
        wrong_utterances=int(said_keys != heard_keys),
        words=len(said),
        substitutions=edits.count("S"),
        deletions=edits.count("D"),
        insertions=edits.count("I"),
        letters=len(letters),
        letter_errors=Levenshtein.distance(letters, " ".join(heard_keys)),
    )


def _sum(parts: Collection[Counts]) -> dict[str, Any]:
    return {name: sum(getattr(part, name) for part in parts) for name in _COUNTED}


def _percent(count: int, total: int) -> float:
    return 100 * count / max(total, 1)

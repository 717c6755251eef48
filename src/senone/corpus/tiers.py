"""Which tiers of an ELAN file or a TextGrid are transcripts, and whose.

Structure rules some out. Where several remain, those that cover the same speech are rivals, and
the sound decides between them; failing that their names, and then their places in the file.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import combinations
from pathlib import Path

import numpy as np

from senone.corpus.microphones import activity, are_apart, channel_count, own_channels
from senone.corpus.names import composed
from senone.corpus.utterance import Fit, Job, SoundJudge, Utterance
from senone.labels.textgrid import read_annotations
from senone.labels.timeline import PLACEHOLDER, Span, Tier, is_eaf, unused
from senone.runtime.arrays import Floats, Seconds
from senone.runtime.errors import Problem
from senone.runtime.guard import peeking

_OUTPUT = r"(?is)(.* - )?(words|phones|states|syllables|doubts{})( \d+)?"
_REMARKS = re.compile(r"notes?|comments?|translations?|gloss(es)?")
# Words in the names of tiers and types, mostly Toolbox's markers and FLEx's.
_TRANSCRIPT = re.compile(
    r"te?xt|tx|transcript(ion)?s?|utterances?|sentences?|phrases?|words?|speech|ort(ho?(graphy)?)?"
)
_OTHER = re.compile(
    r"ft[a-z]?|g[aelnr]|gls|lit|mb|morph\w*|nt|po?s|ref|segnum|title|tradu\w+|gest\w*|ipa|phon\w*"
)
# Who speaks, as in `tx@Ann` and `MB_tx`; and FLEx's code of the language, as in `txt-gn`.
_NOT_OF_CONTENT = re.compile(r"@.*|(?<![^\W_])(?!FT|TX)[A-Z]{2}(?![^\W_])|(?<=-txt)-.*")
_IGNORED = "%ignore%"  # SayMore's mark of a segment that is not to be transcribed
_ASK = "name the transcripts with `--tier`"
_SAMPLE: Seconds = 90.0  # of each tier, to listen to
_FIRST_SAMPLE: Seconds = 20.0
_SURE = 2.0  # log odds
_CERTAIN = 12.0  # which no wrong text came near on a first sample, in five languages
_VOUCHED = 5.0  # and those for a tier that is named as a transcript, or for its participant
_NEAR_BEST = 0.6  # of a rival's gain, which a translation into a related language stays below
_SAME_TIME: Seconds = 0.05


@dataclass(eq=False)
class Candidate:
    """A tier that may be a transcript."""

    whole: Utterance
    """Its recording, with its file as the `transcript`."""
    number: int
    lineage: list[Tier]
    """The tier, its parent, and so on."""
    channel: int | None = None
    competitors: list["Candidate"] = field(default_factory=list)
    """The tiers of its file that it `rivals`."""
    evidence: float = 0.0
    gain: float = 0.0
    """These two are as in `Fit`."""

    @property
    def name(self) -> str:
        return self.lineage[0].name

    @property
    def channel_count(self) -> int:
        """Of its recording; 0 if there is none to hear."""
        return 0 if self.whole.audio == self.whole.transcript else channel_count(self.whole.audio)

    @cached_property
    def participant(self) -> str:
        """As the file gives it, or as in Toolbox's `tx@NAME`."""
        given = [tier.participant for tier in self.lineage]
        given += [tier.name.partition("@")[2].strip() for tier in self.lineage]
        return next(filter(None, given), "")

    @property
    def speaker(self) -> str:
        """A tier that is named for what it holds says nothing of who speaks."""
        root = self.lineage[-1].name
        is_plain = _TRANSCRIPT.fullmatch(root.lower()) or _OTHER.fullmatch(root)
        names_nobody = is_plain or root in ("default", "")
        return composed(self.participant or (self.whole.speaker if names_nobody else root))

    @property
    def name_words(self) -> list[str]:
        """Less the name of its participant or its recording, after which `segment` names tiers."""
        names = "|".join(map(re.escape, filter(None, (self.participant, self.whole.recording))))
        name = self.name.partition("@")[0]
        return _words(re.sub(rf"(?<![^\W_])({names})(?![^\W_])", "", name))

    @cached_property
    def hint(self) -> int:
        """1 if it is named as a transcript, -1 as something else or if it holds ids, or else 0."""
        ids = sum(bool(re.fullmatch(r"\S*\d\d\w?|\d+(\.\d+)?", text)) for *_, text in self.written)
        for words in (self.name_words, _words(self.lineage[0].kind)):
            if 2 * ids > len(self.written) or any(map(_OTHER.fullmatch, words)):
                return -1
            if any(map(_REMARKS.fullmatch, words)):
                return -1
            if any(map(_TRANSCRIPT.fullmatch, words)):
                return 1
        return 0

    @cached_property
    def written(self) -> list[Span]:
        """The annotations that have text."""
        return [span for span in self.annotations if span[2].strip() not in ("", PLACEHOLDER)]

    @cached_property
    def annotations(self) -> list[Span]:
        """In a TextGrid, an interval with no label is a pause until the sound says otherwise."""
        has_pauses = not is_eaf(self.whole.transcript)
        spans = (span for span in self.lineage[0].spans if span[2].strip() != _IGNORED)
        return [span for span in spans if span[2].strip() or not has_pauses]

    def utterance(self, span: Span) -> Utterance:
        """With the id of its recording, and no text if it is empty."""
        text = " ".join(span[2].split())
        return replace(
            self.whole,
            speaker=self.speaker,
            text=None if text in ("", PLACEHOLDER) else text,
            start=max(span[0], 0.0),
            end=span[1] if math.isfinite(span[1]) else None,
            channel=self.channel,
            tier=self.number,
        )

    def repeats(self, other: "Candidate") -> bool:
        """Whether most annotations of one start and end as one of the other's does."""
        few, many = sorted(self._times_beside(other), key=len)
        places = many[:, 0].searchsorted(few[:, 0] - _SAME_TIME).clip(max=len(many) - 1)
        same = np.isclose(few, many[places], rtol=0, atol=_SAME_TIME).all(1)
        return bool(2 * same.sum() > len(few))

    def rivals(self, other: "Candidate") -> bool:
        """Whether the two are about the same speech."""
        if None not in (self.channel, other.channel) and self.channel != other.channel:
            return False
        if self.participant and other.participant and self.participant != other.participant:
            return min(len(self.annotations), len(other.annotations)) > 2 and self.repeats(other)
        one, two = activity(self._times_beside(other))
        less, more = sorted(int(row.sum()) for row in (one, two))
        is_related = self.lineage[-1] is other.lineage[-1]
        # Words cover much of their utterances, and a listener's "mm" little of another's speech.
        least = less / 2 if is_related else max(0.8 * less, 0.3 * more)
        return bool((one & two).sum() > least) or self.repeats(other)

    def _times_beside(self, other: "Candidate") -> list[Floats]:
        """(annotations, 2) of each; only the written ones, if both have some."""
        return [tier._times[bool(self.written and other.written)] for tier in (self, other)]

    @cached_property
    def _times(self) -> list[Floats]:
        rows = self.annotations, self.written
        return [np.array([span[:2] for span in row]).reshape(-1, 2) for row in rows]


def _words(name: str) -> list[str]:
    """Those that may say what a tier or a type holds."""
    return re.findall(r"[^\W\d_]+", _NOT_OF_CONTENT.sub("", name).lower())


@peeking()
def candidates_of(
    whole: Utterance, patterns: Sequence[str] = ()
) -> tuple[list[Candidate], list[str]]:
    """The tiers of its `transcript` that match a pattern, or else may be speech; and all names."""
    audio = whole.audio if isinstance(whole.audio, Path) else None
    tiers, named = read_annotations(Path(whole.transcript or ""), audio), dict[str, Tier]()
    numbers = [n for n, tier in enumerate(tiers) if not tier.has_points]
    for n in numbers:
        name = unused(tiers[n].name.strip(), named)
        named[name] = tiers[n]._replace(name=name, parent=tiers[n].parent.strip())
    outputs, candidates = _outputs(tiers), []
    for n, tier in zip(numbers, named.values(), strict=True):
        lineage = [tier]
        while lineage[-1].parent and len(lineage) <= len(tiers):
            lineage.append(named[lineage[-1].parent])
        candidate = Candidate(whole, n, lineage, whole.channel)
        is_remark = tier.has_vocabulary or any(map(_REMARKS.fullmatch, candidate.name_words))
        if _matches(tier.name, patterns) if patterns else not (is_remark or n in outputs):
            candidates += [candidate] * bool(tier.spans)
    return candidates, [*named]


def _matches(name: str, patterns: Sequence[str]) -> bool:
    name = composed(name)
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in map(composed, patterns))


def _outputs(tiers: Sequence[Tier]) -> list[int]:
    """The numbers of those that are named as an alignment's are."""
    has_phones = any("phones" in tier.name for tier in tiers)
    pattern = _OUTPUT.format("|sentences" * has_phones)
    return [
        n
        for n, tier in enumerate(tiers)
        if re.fullmatch(pattern, tier.name)
        and not tier.has_points
        and tier.name != tier.participant
    ]


@peeking()
def has_annotations(path: Path, transcript: Path | None = None) -> bool:
    """Whether a file has more tiers than the alignment of a `transcript` with tiers would write."""
    tiers = read_annotations(path)
    aligned = [tiers[n].name for n in _outputs(tiers)]
    if not any("phones" in name for name in aligned):
        return True
    if transcript:
        source = read_annotations(transcript)
        return len(tiers) - len(aligned) > len(source) - len(_outputs(source))
    parents = {tier.parent for tier in tiers if tier.name in aligned}
    return any(tier.name not in (*aligned, *parents) for tier in tiers)


def choose(
    files: Sequence[list[Candidate]], job: Job
) -> Iterator[tuple[list[Candidate], list[Problem]]]:
    """The transcripts among each file's candidates, with their channels; and what is unclear."""
    for candidates in files:
        _set_channels(candidates, job)
    if not job.tiers:
        for one, other in (pair for file in files for pair in combinations(file, 2)):
            if one.rivals(other):
                one.competitors.append(other)
                other.competitors.append(one)
        if job.judge:
            _listen(files, job.judge)
    # Where no tier fits, it may be the model that fails, on these letters or on this noise.
    can_judge = any(candidate.evidence > _SURE for file in files for candidate in file)
    for candidates in files:
        chosen, problems = (candidates, []) if job.tiers else _transcripts(candidates, can_judge)
        speakers = [candidate for candidate in chosen if candidate.annotations] or chosen
        if job.microphones == "speaker":
            for n, candidate in enumerate(chosen):
                candidate.channel = n
        elif len({candidate.channel for candidate in speakers} - {None}) < 2:
            for candidate in chosen:
                candidate.channel = job.channel
        yield chosen, problems


def _set_channels(candidates: list[Candidate], job: Job) -> None:
    """By their levels; or by their fit, for speakers who are never heard alone."""
    tiers = [candidate for candidate in candidates if candidate.annotations]
    if job.channel is not None or job.microphones == "mix" or len(tiers) < 2:
        return
    audio = tiers[0].whole.audio
    if (channels := tiers[0].channel_count) < 2:
        return
    roots = [tier for tier in candidates if len(tier.lineage) == 1 and tier.hint >= 0]
    if job.microphones == "speaker" and 1 < len(roots) <= channels:
        for n, tier in enumerate(roots):
            tier.channel = n
        return
    active = activity([tier.annotations for tier in tiers])
    others = np.array([[not tier.repeats(other) for other in tiers] for tier in tiers])
    for tier, channel in zip(tiers, own_channels(audio, active, others), strict=True):
        tier.channel = channel
    roots = [tier for tier in roots if tier.written]
    is_open = len(roots) > 1 and all(tier.channel is None for tier in tiers)
    if job.judge and is_open and are_apart(audio, active):
        for tier in roots:
            sample = _sample([tier])
            fits = [
                job.judge.fit_of([replace(u, channel=n) for u in sample]) for n in range(channels)
            ]
            tier.channel = fits.index(max(fits)) if max(fits).evidence > 0 else None


def _listen(files: Sequence[list[Candidate]], judge: SoundJudge) -> None:
    """Judge the tiers of one name together, so that a short file profits from the others.

    A file's only tier needs no judging, nor does one that a better named rival has beaten. One
    that is better named than all its rivals is compared with none, so a sequential test will do.
    """
    namesakes: dict[str, list[Candidate]] = defaultdict(list)
    for tier in (tier for file in files for tier in file if tier.written and tier.channel_count):
        namesakes[tier.name].append(tier)
    alone = {file[0] for file in files if len(file) == 1 and file[0].hint >= 0}

    def is_settled(tier: Candidate) -> bool:
        better = (other for other in tier.competitors if other.hint > tier.hint)
        return tier in alone or any(other.evidence > _SURE for other in better)

    for tiers in sorted(namesakes.values(), key=lambda tiers: -tiers[0].hint):
        if all(map(is_settled, tiers)):
            continue
        first, whole = _sample(tiers, _FIRST_SAMPLE), _sample(tiers)
        is_best_named = all(other.hint < tier.hint for tier in tiers for other in tier.competitors)
        fit = judge.fit_of(first) if is_best_named and 2 * len(first) < len(whole) else Fit()
        fit = fit if fit.evidence > _CERTAIN else judge.fit_of(whole)
        for tier in tiers:
            tier.evidence, tier.gain = fit


def _sample(tiers: Sequence[Candidate], seconds: Seconds = _SAMPLE) -> list[Utterance]:
    spans = [(tier, span) for tier in tiers for span in tier.written if span[1] - span[0] < _SAMPLE]
    step = max(sum(end - start for _, (start, end, _) in spans) / seconds, 1)
    return [
        spans[int(n)][0].utterance(spans[int(n)][1]) for n in np.arange(0, len(spans) - 0.5, step)
    ]


def _transcripts(
    candidates: list[Candidate], can_judge: bool
) -> tuple[list[Candidate], list[Problem]]:
    """The best of each set of rivals, but for those that are not speech."""

    def verdict(tier: Candidate) -> int:
        is_vouched = tier.hint > 0 or (tier.participant and not tier.competitors and tier.hint == 0)
        is_misfit = can_judge and tier.evidence + _VOUCHED * bool(is_vouched) < -_SURE
        return 1 if tier.evidence > _SURE else -(is_misfit or tier.hint < 0)

    def rank(tier: Candidate) -> tuple[int, ...]:
        better = (other for other in tier.competitors if other.evidence > tier.evidence + _SURE)
        is_outdone = can_judge and any(tier.gain < _NEAR_BEST * other.gain for other in better)
        depth = sum(1 + ancestor.is_subdivision for ancestor in tier.lineage)
        return verdict(tier), tier.hint, not is_outdone, bool(tier.written), -depth

    def length(tier: Candidate) -> Seconds:
        return float(np.median([end - start for start, end, _ in tier.annotations] or 0))

    chosen, problems = list[Candidate](), []
    for tier in sorted(candidates, key=lambda tier: (rank(tier), length(tier)), reverse=True):
        path = str(tier.whole.transcript)
        winners = [other for other in chosen if other in tier.competitors]
        if verdict(tier) < 0:
            if tier.hint >= 0 and not winners:
                reason = f"its tier `{tier.name}` does not fit the sound; if it is speech, {_ASK}"
                problems.append(Problem(path, reason))
            continue
        for other in winners if tier.written else chosen:
            is_tie = (
                other in winners and rank(other) == rank(tier) and length(other) < 2 * length(tier)
            )
            if is_tie or (other.evidence < -_SURE and other.hint == tier.hint == 0):
                return [], [Problem(path, _question(other, tier))]
        chosen += [tier] * (not winners)
    return sorted(chosen, key=lambda tier: tier.number), problems


def _question(*tiers: Candidate) -> str:
    texts = (f'"{tier.written[0][2][:40]}"' if tier.written else "empty" for tier in tiers)
    shown = " or ".join(f"`{tier.name}` ({text})" for tier, text in zip(tiers, texts, strict=True))
    return f"it is unclear whether {shown} is what is said; {_ASK}"

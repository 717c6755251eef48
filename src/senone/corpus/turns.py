"""The utterances that ELAN's files and TextGrids make of their recordings, empty ones too."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from senone.corpus.microphones import STEP, activity
from senone.corpus.tiers import Candidate, candidates_of, choose
from senone.corpus.utterance import Corpus, Job, Utterance
from senone.labels.timeline import PLACEHOLDER, Span, is_eaf
from senone.runtime.arrays import Seconds
from senone.runtime.errors import Problem, SenoneError, examples
from senone.runtime.progress import log

_LEAST_SPEECH: Seconds = 0.3  # in an empty interval; less may be the edge of its neighbour's
_LONGEST_TURN: Seconds = 60.0


def divided(wholes: Sequence[Utterance], job: Job) -> Iterator[Corpus]:
    """For each recording, the utterances of its `transcript`. It logs which tiers are used."""
    files: list[list[Candidate]] = []
    names: list[list[str] | SenoneError] = []
    for whole in wholes:
        try:
            candidates, tiers = candidates_of(whole, job.tiers)
            files.append(candidates)
            names.append(tiers)
        except SenoneError as error:
            files.append([])
            names.append(error)
    choices = [*choose(files, job)]
    _tell(
        [tier for chosen, _ in choices for tier in chosen],
        [n for n in names if isinstance(n, list)],
    )
    for whole, others, (chosen, problems) in zip(wholes, names, choices, strict=True):
        utterances = _numbered(chosen)
        if job.need_text:
            utterances = [u for u in utterances if u.text is not None]
        elif _may_fill_gaps(chosen, job):
            gaps = _spoken_gaps(chosen)
            utterances = sorted([*utterances, *gaps.utterances], key=lambda u: u.start)
            problems += gaps.problems
        if not (utterances or problems):
            reason = str(others) if isinstance(others, SenoneError) else _lack(whole, others, job)
            problems = [Problem(str(whole.audio), reason)]
        yield Corpus(tuple(utterances), tuple(problems))


def _lack(whole: Utterance, names: list[str], job: Job) -> str:
    wanted = f"named {' or '.join(job.tiers)}" if job.tiers else "taken for speech"
    return (
        f"no transcript: {Path(whole.transcript or '').name} has no "
        f"{'text' if job.need_text else 'annotation'} in any tier that is {wanted}; "
        f"`--tier` chooses among its tiers: {examples(names) or 'it has none'}"
    )


def _tell(chosen: list[Candidate], names: list[list[str]]) -> None:
    def described(tier: Candidate) -> str:
        return tier.name + ("" if tier.channel is None else f" on channel {tier.channel + 1}")

    if used := [*dict.fromkeys(map(described, chosen))]:
        taken = {tier.name for tier in chosen}
        others = [*dict.fromkeys(name for file in names for name in file if name not in taken)]
        rest = f". Not used: {examples(others)}; `--tier` chooses" * bool(others)
        log.info("Tiers taken for transcripts: %s%s", examples(used), rest)


def _numbered(tiers: list[Candidate]) -> list[Utterance]:
    """In order of time. Empty annotations count, so that filling them changes no id."""
    # Tiers under one parent all have its spans, and a span that one of them writes is done.
    done = {(tier.lineage[-1].name, *span[:2]) for tier in tiers for span in tier.written}
    turns = [
        (span[:2], tier.number, utterance)
        for tier in tiers
        for span in tier.annotations
        if (utterance := tier.utterance(span)).text
        or (tier.lineage[-1].name, *span[:2]) not in done
    ]
    turns.sort(key=lambda turn: turn[:2])
    return [replace(u, id=f"{u.id}-{n:04d}") for n, (*_, u) in enumerate(turns, 1)]


def _may_fill_gaps(tiers: list[Candidate], job: Job) -> bool:
    """Whether a TextGrid is unfinished: two empty intervals meet, or no interval has a label."""
    spans = [tier.lineage[0].spans for tier in tiers]
    labels = [[label.strip() for *_, label in row] for row in spans]
    if not tiers or is_eaf(tiers[0].whole.transcript) or any(PLACEHOLDER in row for row in labels):
        return False
    meet = any(not (a or b) for row in labels for a, b in pairwise(row))
    return job.to_fill or meet or not any(map(any, labels))


def _spoken_gaps(tiers: list[Candidate]) -> Corpus:
    """The empty intervals that hold speech which no other annotation accounts for.

    The pause of one speaker holds the turn of another and is longer, so the shortest go first.
    """
    from senone.universal.listening import speech_in

    speech = speech_in(tiers[0].whole, STEP)
    written = [span for tier in tiers for span in tier.written]
    unclaimed = speech & ~activity([written], len(speech))[0]
    gaps = [(t, span) for t in tiers for span in t.lineage[0].spans if not span[2].strip()]
    edges = {(tier.number, time) for tier in tiers for span in tier.written for time in span[:2]}

    def order(gap: tuple[Candidate, Span]) -> tuple[float, bool, int, bool]:
        """Where two are of one length, that beside its own tier's text is the pause."""
        tier, (start, end, _) = gap
        touches = ((tier.number, start) in edges) + ((tier.number, end) in edges)
        return round(end - start, 3), tier.hint < 1, touches, not tier.written

    utterances, problems = [], []
    for tier, (start, end, _) in sorted(gaps, key=order):
        part = slice(max(round(start / STEP), 0), max(round(end / STEP), 0))
        if unclaimed[part].sum() < max(_LEAST_SPEECH / STEP, speech[part].sum() / 2):
            continue
        unclaimed[part] = False
        if end - start > _LONGEST_TURN and len(tiers) > 1:
            reason = f"from {start:.0f} to {end:.0f} s the speech is not divided into turns"
            problems.append(Problem(str(tier.whole.transcript), reason))
        else:
            utterance = tier.utterance((start, end, ""))
            utterances.append(replace(utterance, id=f"{utterance.id}@{utterance.start:.2f}"))
    return Corpus(tuple(utterances), tuple(problems))


def unwritten(corpus: Corpus, *, strictly: bool = False) -> Corpus:
    """Less the annotations with text. A file with no others keeps them, unless `strictly`."""
    files = {
        u.transcript for u in corpus.utterances if u.tier is not None and (strictly or not u.text)
    }
    kept = (u for u in corpus.utterances if u.text is None or u.transcript not in files)
    return Corpus(tuple(kept), corpus.problems)

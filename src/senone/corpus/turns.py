"""The utterances that ELAN's files and TextGrids make of their recordings, empty ones too."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from senone.corpus.microphones import STEP, activity
from senone.corpus.tiers import Candidate, candidates_of, choose
from senone.corpus.utterance import Corpus, Job, SoundJudge, Utterance
from senone.labels.textgrid import read_annotations
from senone.labels.timeline import PLACEHOLDER, is_eaf
from senone.runtime.arrays import Bools, Seconds
from senone.runtime.errors import Problem, SenoneError, examples
from senone.runtime.progress import log

_LEAST_SPEECH: Seconds = 0.2  # in an empty interval
_TAIL: Seconds = 0.25  # by which detected speech may outlast its annotation
_LONGEST_TURN: Seconds = 60.0


def divided(wholes: Sequence[Utterance], job: Job) -> list[Corpus]:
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
    corpora, empty = [], 0
    for whole, others, (chosen, problems) in zip(wholes, names, choices, strict=True):
        utterances = _numbered(chosen)
        if job.need_text:
            empty += sum(u.text is None for u in utterances)
            utterances = [u for u in utterances if u.text is not None]
        elif job.judge and _may_fill_gaps(chosen, job):
            gaps = _spoken_gaps(chosen, job.judge)
            utterances = sorted([*utterances, *gaps.utterances], key=lambda u: u.start)
            problems += gaps.problems
        if not (utterances or job.need_text or job.tiers) and _is_blank(whole, others):
            utterances = [whole]
        if not (utterances or problems):
            reason = str(others) if isinstance(others, SenoneError) else _lack(whole, others, job)
            problems = [Problem(str(whole.audio), reason)]
        corpora.append(Corpus(tuple(utterances), tuple(problems)))
    if empty:
        log.info("Empty annotations, which are passed over: %d", empty)
    return corpora


def _is_blank(whole: Utterance, names: list[str] | SenoneError) -> bool:
    """Whether its file is as ELAN makes it, with no annotation yet. Then it divides nothing."""
    if isinstance(names, SenoneError) or not whole.transcript:
        return False
    return not any(tier.spans for tier in read_annotations(whole.transcript))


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


def _spoken_gaps(tiers: list[Candidate], judge: SoundJudge) -> Corpus:
    """The empty intervals that hold speech which no other annotation accounts for.

    The pause of one speaker holds the turn of another and is longer, so the shortest go first.
    """
    speech = judge.speech_in(tiers[0].whole, STEP)
    written = [span for tier in tiers for span in tier.written]
    unclaimed = speech & ~activity([written], len(speech))[0]
    holders: dict[tuple[float, float], list[Candidate]] = {}
    for tier in sorted(tiers, key=lambda tier: (-tier.hint, not tier.written)):
        for start, end, label in tier.lineage[0].spans:
            holders.setdefault((start, end), []).extend([tier] * (not label.strip()))
    turns = []
    for start, end in sorted(filter(holders.get, holders), key=lambda span: span[1] - span[0]):
        part = _steps(start, end)
        own = unclaimed[part].sum()
        if own >= max(_LEAST_SPEECH / STEP + _tails(speech, part), speech[part].sum() / 2):
            unclaimed[part] = False
            turns.append((start, end))
    starts, ends = ({span[n] for span in (*written, *turns)} for n in (0, 1))
    if 4 * len(starts & ends) < len(ends):
        # Where turns seldom meet, what lies right between two is a pause with some noise in it.
        turns = [
            (start, end)
            for start, end in turns
            if start not in ends or end not in starts or speech[_steps(start, end)].mean() > 0.75
        ]
    edges = {(tier, time) for tier in tiers for span in tier.written for time in span[:2]}
    utterances, problems = [], []
    for start, end in sorted(turns):
        # Where tiers have the same interval, it is a pause in the one whose own turn it touches.
        tier = min(holders[start, end], key=lambda t: len({(t, start), (t, end)} & edges))
        edges.add((tier, end))
        if end - start > _LONGEST_TURN and len(tiers) > 1:
            reason = f"from {start:.0f} to {end:.0f} s the speech is not divided into turns"
            problems.append(Problem(str(tier.whole.transcript), reason))
        else:
            utterance = tier.utterance((start, end, ""))
            utterances.append(replace(utterance, id=f"{utterance.id}@{utterance.start:.2f}"))
    return Corpus(tuple(utterances), tuple(problems))


def _steps(start: Seconds, end: Seconds) -> slice:
    return slice(max(round(start / STEP), 0), max(round(end / STEP), 0))


def _tails(speech: Bools, part: slice) -> int:
    """The steps of `part` that only prolong the speech on either side of it."""
    reach, inside = round(_TAIL / STEP), speech[part]
    sides = (speech[: part.start][::-1], inside), (speech[part.stop :], inside[::-1])
    return sum(
        int(edge[:reach].cumprod().sum()) for beyond, edge in sides if beyond[:reach].sum() == reach
    )


def unwritten(corpus: Corpus, *, strictly: bool = False) -> Corpus:
    """Less the annotations with text. A file with no others keeps them, unless `strictly`."""
    files = {
        u.transcript for u in corpus.utterances if u.tier is not None and (strictly or not u.text)
    }
    kept = (u for u in corpus.utterances if u.text is None or u.transcript not in files)
    return Corpus(tuple(kept), corpus.problems)

"""Writing results into ELAN's files and TextGrids, with all that the recording's own file holds."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from senone.corpus.audio import recording_duration
from senone.corpus.reading import CorpusLike, declare_corpus, read_corpus
from senone.corpus.tiers import has_annotations
from senone.corpus.utterance import Corpus, SoundJudge, Utterance
from senone.labels.elan import Eaf
from senone.labels.intervals import Alignment
from senone.labels.textgrid import SPEAKER_MARK, format_tiers, level_tiers, read_annotations
from senone.labels.timeline import PLACEHOLDER, Tier, is_eaf, is_tiered, lanes
from senone.runtime.arrays import Seconds
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, write_text
from senone.runtime.guard import guarding_inputs, peeking

_EXTENSIONS = {"eaf": ".eaf", "textgrid": ".TextGrid"}
_PARENTS = {"phones": "words", "syllables": "words", "states": "phones"}


def check_annotations(path: PathLike, corpus: Corpus) -> None:
    """Refuse, before the work, a file `path` that cannot hold `corpus`, or that is the user's."""
    _check_fit(path, corpus)
    _spare_annotations(Path(path), corpus.utterances)


def _check_fit(path: PathLike, corpus: Corpus) -> None:
    if not is_tiered(path):
        raise SenoneError(f"{path} must be named .eaf or .TextGrid")
    if (count := len({utterance.recording for utterance in corpus.utterances})) != 1:
        raise SenoneError(f"{path} is for one recording, and there are {count}; give one at a time")


def annotation_files(path: Path, corpus: Corpus, format: str | None = None) -> dict[Path, Corpus]:
    """The file of each recording, checked: `path`, or given a `format`, one in that folder."""
    groups: dict[Path, list[Utterance]] = defaultdict(list)
    for u in corpus.utterances:
        groups[path / (u.name + _EXTENSIONS[format]) if format else path].append(u)
    files = {file: Corpus(tuple(utterances)) for file, utterances in groups.items()}
    for file, part in files.items():
        check_annotations(file, part)
    return files


def write_annotation_files(files: Mapping[Path, Corpus], alignments: Iterable[Alignment]) -> None:
    """Those of `annotation_files`, each with the alignments of its recording and channels."""
    by_channel = defaultdict(list)
    for alignment in alignments:
        by_channel[alignment.recording, alignment.channel].append(alignment)
    for path, corpus in files.items():
        channels = dict.fromkeys((u.recording, u.channel_name) for u in corpus.utterances)
        write_annotations(path, [a for channel in channels for a in by_channel[channel]], corpus)


@peeking()
def _spare_annotations(
    path: Path, utterances: Sequence[Utterance], speakers: Iterable[str] = (), words: bool = False
) -> None:
    """Refuse to replace a file with text that no earlier run on these `utterances` wrote."""
    if not path.is_file():
        return
    first, source = utterances[0], _source(utterances[0])
    try:
        if words and not has_annotations(path, source):
            return
        tiers = [tier.name for tier in read_annotations(path) if any(t for *_, t in tier.spans)]
    except SenoneError:
        return
    names = [tier.name for tier in read_annotations(source)] if source else []
    names += [first.recording, *speakers, *{utterance.speaker for utterance in utterances}]
    levels = rf"({SPEAKER_MARK}\w+( \d+)?)?" * words
    rewritten = re.compile(rf"({'|'.join(map(re.escape, names))})([- ]\d+)*{levels}")
    is_edited = tiers and is_eaf(path) and not source and not Eaf(path).is_draft
    if is_edited or not all(map(rewritten.fullmatch, tiers)):
        raise SenoneError(f"{path} has annotations of your own; choose another name")


def _source(utterance: Utterance) -> Path | None:
    return utterance.transcript if is_tiered(utterance.transcript) else None


@guarding_inputs()
def write_annotations(
    path: PathLike,
    alignments: Iterable[Alignment],
    corpus: CorpusLike,
    *,
    words: bool = False,
    judge: SoundJudge | None = None,
) -> None:
    """Write the utterances of one recording as an ELAN file or a TextGrid, atomically.

    If the recording came with such a file, this is a copy in which the empty annotations are
    filled. Otherwise each speaker gets a tier, and an utterance with no words is left to be filled.

    Parameters
    ----------
    path
        Named .eaf or .TextGrid. A file with annotations that this one would lack is not replaced.
    alignments
        What transcribing, aligning or segmenting gave for `corpus`.
    words
        Whether tiers of words and phones go under the utterances.
    judge
        As for `read_corpus`.

    Examples
    --------
    >>> write_annotations("draft.eaf", model.transcribe_corpus("talk.wav"), "talk.wav")
    >>> [utterance.id for utterance in read_corpus("draft.eaf").utterances]
    ['talk-0001']
    """
    path, corpus = Path(path), read_corpus(corpus, need_text=False, to_fill=True, judge=judge)
    _check_fit(path, corpus)
    declare_corpus(corpus)
    first, utterances = corpus.utterances[0], {u.id: u for u in corpus.utterances}
    audio = first.audio if isinstance(first.audio, Path) else None
    source, duration = _source(first), recording_duration(first)
    tiers = read_annotations(source, audio) if source else []
    groups: dict[int | str, list[Alignment]] = defaultdict(list)
    # A long recording's transcript has the turns that were found in it.
    alignments = [turn for whole in alignments for turn in getattr(whole, "turns", ()) or [whole]]
    for alignment in sorted(alignments, key=lambda alignment: alignment.start):
        n = utterances[alignment.id].tier if alignment.id in utterances else None
        for turn in alignment.by_named_speaker() if n is None else [alignment]:
            groups[turn.speaker or first.recording if n is None else n].append(turn)
    added = [(n, groups.pop(n)) for n in range(len(tiers)) if n in groups]
    _spare_annotations(path, corpus.utterances, map(str, groups), words)
    drafts = {
        n: {a.start: a.text for a in group if utterances[a.id].text is None} for n, group in added
    }
    tiers = [_filled(tier, drafts.get(n, {}), duration) for n, tier in enumerate(tiers)]
    for speaker, group in groups.items():
        for lane in lanes(group, by_words=False):
            texts = [
                " ".join(" ".join(s.label for s in a.sentences).split()) or a.text for a in lane
            ]
            spans = [(a.start, a.end, t or PLACEHOLDER) for a, t in zip(lane, texts, strict=True)]
            added.append((len(tiers), list(lane)))
            tiers.append(Tier(str(speaker), spans, participant=str(speaker)))
    if not is_eaf(path):
        levels = [tier for _, group in added if words for _, tier in _levels(group)]
        write_text(path, format_tiers([*tiers, *levels], duration))
        return
    document = Eaf(source if source and is_eaf(source) else None, audio)
    names = [tier.name for tier in document.tiers()]
    for n, name in enumerate(names):
        document.fill(name, drafts.get(n, {}))
    for tier in tiers[len(names) :]:
        spans = [(*span[:2], span[2].replace(PLACEHOLDER, "")) for span in tier.spans if span[2]]
        names.append(document.add(tier._replace(spans=spans)))
    for n, group in added:
        parents: dict[str, str] = {}
        for level, tier in _levels(group) if words else ():
            parent = parents.get(_PARENTS.get(level, ""), names[n])
            parents[level] = document.add(tier._replace(parent=parent))
    write_text(path, document.text(path))


def _filled(tier: Tier, texts: Mapping[Seconds, str], duration: Seconds) -> Tier:
    """ELAN's annotations may have no end."""
    spans = [
        (start, end if math.isfinite(end) else duration, texts.get(max(start, 0)) or text)
        for start, end, text in tier.spans
    ]
    return tier._replace(spans=spans)


def _levels(utterances: Sequence[Alignment]) -> Iterator[tuple[str, Tier]]:
    """The tiers of one speaker's words, phones and so on, each with its level."""
    speaker = utterances[0].speaker
    for tier in level_tiers(utterances):
        yield tier.name, tier._replace(name=speaker + SPEAKER_MARK + tier.name, participant=speaker)

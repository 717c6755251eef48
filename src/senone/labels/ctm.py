"""NIST's time-marked words: `RECORDING CHANNEL START DURATION WORD [CONFIDENCE]`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import isfinite
from operator import attrgetter

from senone.labels.fields import LineError, one_field
from senone.labels.intervals import Alignment, Interval, has_confidences
from senone.labels.transcripts import without_tags
from senone.runtime.files import numbered_lines

# A comment, so that a recording in which nothing was heard differs from one that was skipped.
_NO_WORDS = ";; no words in "
# An alternation is read as one label, written as in trn: `{ um / uh }`.
_BRACES = {"<ALT_BEGIN>": "{", "<ALT>": "/", "<ALT_END>": "}"}
_MARKS = {brace: mark for mark, brace in _BRACES.items()}
_FORM = "expected RECORDING CHANNEL START DURATION WORD [CONFIDENCE]"


def format_ctm(alignments: Sequence[Alignment], level: str = "words") -> str:
    """The words or phones, sorted by recording, channel and time as sclite needs them."""
    tracks: dict[tuple[str, str], list[Interval]] = {}
    for a in alignments:
        track = one_field(a.recording or a.id), a.channel or "1"
        tracks.setdefault(track, []).extend(getattr(a, level))
    confident = has_confidences(label for labels in tracks.values() for label in labels)
    lines = []
    for (name, channel), labels in sorted(tracks.items()):
        if not labels:
            lines.append(f"{_NO_WORDS}{name} {channel}".removesuffix(" 1"))
        for label in sorted(labels, key=attrgetter("start")):
            start, end = round(label.start, 3), round(label.end, 3)
            score = f" {label.score:.4f}" if confident else ""
            branches = label.label.startswith("{ ") and label.label.endswith(" }")
            for word in label.label.split() if branches else [one_field(label.label)]:
                timed = f"{start:.3f} {end - start:.3f} {word}{score}".replace(";", r"\;")
                is_mark = branches and word in _MARKS
                lines.append(f"{name} {channel} {f'* * {_MARKS[word]}' if is_mark else timed}")
    return "".join(line + "\n" for line in lines)


def parse_ctm(text: str) -> Iterator[tuple[int, Alignment]]:
    """The words of each recording. One with several channels gives `RECORDING-CHANNEL` for each."""
    tracks: dict[tuple[str, str], tuple[int, list[Interval]]] = {}
    track, words = ("", ""), list[Interval]()
    open_braces: list[tuple[int, int]] = []  # The line of each, and its place in `words`.
    for number, line in numbered_lines(text):
        if line[0] == ";" and line.startswith(";;"):
            if line.startswith(_NO_WORDS):
                name, channel, *_ = *line.removeprefix(_NO_WORDS).split(), "1"
                tracks.setdefault((name, channel), (number, []))
            continue
        try:
            name, channel, begin, duration, label, *rest = line.split()
            if (name, channel) != track:
                _check_closed(open_braces)
                words = tracks.setdefault(track := (name, channel), (number, []))[1]
            if label[0] == "<" and (brace := _BRACES.get(label.upper())):
                _add_brace(brace, number, words, open_braces)
                continue
            start = float(begin)
            end = start + float(duration)
            score = float(rest[0]) if rest and rest[0] != "NA" else None
        except LineError:
            raise
        except ValueError as error:
            raise LineError(number, _FORM) from error
        if not isfinite(end + (score or 0)):
            raise LineError(number, _FORM)
        if label := without_tags(label):
            words.append(Interval(label, start, end, score))
    _check_closed(open_braces)
    channel_counts = Counter(name for name, _ in tracks)
    for (name, channel), (number, words) in tracks.items():
        id = name if channel_counts[name] == 1 else f"{name}-{channel}"
        words.sort(key=attrgetter("start"))
        end = max(map(attrgetter("end"), words), default=0.0)
        yield number, Alignment(id, tuple(words), 0.0, end, name, channel=channel)


def _add_brace(
    brace: str, number: int, words: list[Interval], open_braces: list[tuple[int, int]]
) -> None:
    """A closing brace makes one label of its alternation, with the words' span and mean score."""
    if brace == "{":
        open_braces.append((number, len(words)))
    elif not open_braces:
        raise LineError(number, f"{_MARKS[brace]} has no <ALT_BEGIN> before it")
    time = words[-1].end if words else 0.0
    words.append(Interval(brace, time, time))
    if brace == "}" and len(open_braces) == 1:
        first = open_braces[0][1]
        timed = [word for word in words[first:] if word.label not in _MARKS] or words[-1:]
        mean = sum(w.score or 0 for w in timed) / len(timed) if has_confidences(timed) else None
        span = min(word.start for word in timed), max(word.end for word in timed)
        words[first:] = [Interval(" ".join(word.label for word in words[first:]), *span, mean)]
    if brace == "}":
        open_braces.pop()


def _check_closed(open_braces: list[tuple[int, int]]) -> None:
    if open_braces:
        raise LineError(open_braces[-1][0], "<ALT_BEGIN> has no <ALT_END> after it")

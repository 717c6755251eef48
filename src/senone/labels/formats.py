"""Choosing the format: a file of many utterances by its extension, a recording's by name."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from senone.labels import ctm, mlf, records, rttm, stm, subtitles, transcripts
from senone.labels.durations import format_durations
from senone.labels.intervals import Alignment
from senone.labels.textgrid import format_textgrid
from senone.runtime.arrays import Seconds
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, read_text, write_text

RECORDING_EXTENSIONS = {
    "textgrid": ".TextGrid",
    "ctm": ".ctm",
    "phone-ctm": ".phones.ctm",
    "json": ".json",
    "csv": ".csv",
    "srt": ".srt",
    "vtt": ".vtt",
    "word-vtt": ".words.vtt",
    "durations": ".dur",
}
"""The formats of `write_recording`."""

_FORMATTERS: dict[str, Callable[[Sequence[Alignment]], str]] = {
    "text": transcripts.format_text,
    "trn": transcripts.format_trn,
    "stm": stm.format_stm,
    "rttm": rttm.format_rttm,
    "mlf": mlf.format_mlf,
    "ctm": ctm.format_ctm,
    "phone-ctm": partial(ctm.format_ctm, level="phones"),
    "json": records.format_json,
    "csv": records.format_csv,
    "srt": partial(subtitles.format_subtitles, format="srt"),
    "vtt": partial(subtitles.format_subtitles, format="vtt"),
    "word-vtt": partial(subtitles.format_subtitles, format="vtt", time_words=True),
}
_PARSERS: dict[str, Callable[[str], Iterator[tuple[int, Alignment]]]] = {
    "text": transcripts.parse_text,
    "trn": transcripts.parse_trn,
    "stm": stm.parse_stm,
    "mlf": mlf.parse_mlf,
    "ctm": ctm.parse_ctm,
    "json": records.parse_json,
    "csv": records.parse_csv,
    "srt": partial(subtitles.parse_subtitles, format="srt"),
    **dict.fromkeys(("vtt", "word-vtt"), partial(subtitles.parse_subtitles, format="vtt")),
}


def format_of(path: PathLike) -> str:
    """The format that the extension of `path` names; Kaldi's `text` if it names none."""
    if Path(path).name.lower().endswith(RECORDING_EXTENSIONS["word-vtt"]):
        return "word-vtt"
    extension = Path(path).suffix.lower().removeprefix(".")
    return extension if extension in (*_PARSERS, "rttm") else "text"


def check_format(format: str, recordings: Iterable[str]) -> None:
    """Refuse a format that cannot hold utterances of these recordings. Call it before the work."""
    if format not in _FORMATTERS:
        raise SenoneError(f"no format is called {format}; choose from {', '.join(_FORMATTERS)}")
    if format in ("srt", "vtt", "word-vtt") and (count := len(set(recordings))) > 1:
        raise SenoneError(
            f"subtitles are for one recording, and there are {count}; "
            "give one at a time, or choose another format"
        )


def format_alignments(alignments: Iterable[Alignment], format: str = "text") -> str:
    """The content of a file in a format of `write_alignments`, or in `phone-ctm` or `word-vtt`."""
    alignments = list(alignments)
    check_format(format, (alignment.recording for alignment in alignments))
    return _FORMATTERS[format](alignments)


def write_alignments(path: PathLike, alignments: Iterable[Alignment]) -> None:
    """Write utterances to one file, atomically.

    Parameters
    ----------
    path
        Its extension names the format: .ctm, .json, .csv, .srt, .vtt, .words.vtt, .trn, .stm,
        .rttm or .mlf. Any other gives Kaldi's `text`.

    Examples
    --------
    >>> write_alignments("talk.ctm", [model.align("talk.wav")])
    >>> [alignment.id for alignment in read_alignments("talk.ctm")]
    ['talk']
    """
    write_text(path, format_alignments(alignments, format_of(path)))


def write_recording(
    path: PathLike,
    alignments: Iterable[Alignment],
    duration: Seconds,
    format: str,
    *,
    hop: Seconds | None = None,
    source: PathLike | None = None,
    by_speaker: bool = False,
) -> None:
    """Write all utterances of one recording, atomically.

    Parameters
    ----------
    duration
        Of the recording.
    format
        One of `RECORDING_EXTENSIONS`.
    hop
        The frame step of the format "durations".
    source, by_speaker
        For a TextGrid: another whose tiers are kept, and whether even a single speaker is named.

    Examples
    --------
    >>> alignment = model.align("talk.wav")
    >>> write_recording("talk.dur", [alignment], alignment.end, "durations", hop=256 / 22050)
    """
    alignments = sorted(alignments, key=lambda alignment: alignment.start)
    if format == "textgrid":
        turns = [turn for alignment in alignments for turn in alignment.by_named_speaker()]
        text = format_textgrid(turns, duration, source, by_speaker)
    elif format == "json":
        text = records.format_json(alignments, duration)
    elif format == "durations":
        try:
            text = format_durations(alignments, duration, hop)
        except ValueError as error:
            raise SenoneError(f"cannot write {path}: {error}") from error
    else:
        text = format_alignments(alignments, format)
    write_text(path, text)


def read_alignments(path: PathLike) -> list[Alignment]:
    """Read the utterances of a file in any format of `write_alignments`.

    Returns
    -------
    list of Alignment
        Words have times of 0 where the format has none. CTM and subtitles know only recordings, so
        each recording comes as one utterance; that of subtitles has an empty id.

    Examples
    --------
    >>> _ = Path("hyp.trn").write_text("good morning (a)")
    >>> read_alignments("hyp.trn")[0].text
    'good morning'
    """
    return read_with_format(path)[0]


def read_with_format(path: PathLike) -> tuple[list[Alignment], str]:
    """What `read_alignments` gives, and the format, which for trn the name need not tell."""
    text, format = read_text(path), format_of(path)
    if format == "rttm":
        raise SenoneError(f"{path} has speakers and times, but no words; give a transcript")
    if format == "text" and transcripts.is_trn(text):
        format = "trn"
    alignments: dict[str, Alignment] = {}
    try:
        for line, alignment in _PARSERS[format](text):
            if alignments.setdefault(alignment.id, alignment) is not alignment:
                place = f"line {line}: " if line else ""
                raise ValueError(f"{place}the id {alignment.id} comes twice; keep one of them")
    except ValueError as error:
        raise SenoneError(f"{path}, {error}") from error
    return list(alignments.values()), format


def read_hypotheses(path: PathLike) -> dict[str, str]:
    """The text of each utterance of `read_alignments`, by id. Subtitles take their file's name."""
    return {a.id or Path(path).stem: a.text for a in read_alignments(path)}

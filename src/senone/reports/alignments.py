"""The page of alignments: each with its spectrogram, tiers and sound, the doubtful ones first."""

import json
from collections.abc import Iterable, Sequence
from hashlib import sha256
from os import fsencode
from pathlib import Path
from statistics import fmean
from typing import Any
from urllib.parse import quote

from senone.corpus.exclusions import exclusion_lines
from senone.corpus.reading import CorpusLike
from senone.labels import Alignment
from senone.reports.clip_files import remove_stale, store_clips
from senone.reports.clips import clips_of
from senone.reports.markup import (
    Html,
    data,
    facts,
    left_out,
    searchable,
    section,
    table,
    tag,
    write_page,
)
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike

_MOST_UNKNOWN = 500


def alignment_report(
    alignments: Iterable[Alignment], corpus: CorpusLike, path: PathLike, subtitle: str = ""
) -> None:
    """Write an HTML page of alignments, with their sound and spectrograms.

    Sound beyond ten minutes goes into a folder beside the page: `NAME_files` for `NAME.html`.

    Parameters
    ----------
    alignments
        What `Model.align_corpus` gave for `corpus`.

    Examples
    --------
    >>> alignment_report(model.align_corpus("new"), "new", "aligned.html")
    """
    from senone.model import doubtful
    from senone.reading import read_corpus

    path, whole = Path(path), list(alignments)
    utterances = {u.id: u for u in read_corpus(corpus, need_text=False).utterances}
    if any(alignment.id not in utterances for alignment in whole):  # TextGrids divide recordings.
        utterances = {u.id: u for u in read_corpus(corpus, need_text=True).utterances}
    if strays := [alignment.id for alignment in whole if alignment.id not in utterances]:
        raise SenoneError(f"the corpus has no utterance {strays[0]}; give the one that was aligned")
    parts = [(alignment, [*clips_of(alignment)]) for alignment in whole]
    clips = [clip for _, group in parts for clip in group]
    lines = [line for a, group in parts for line in exclusion_lines(utterances[a.id], a, group)]
    is_doubtful = [bool(doubtful([clip])) for clip in clips]
    order = sorted(
        range(len(clips)), key=lambda n: (clips[n].probability or 0, clips[n].score or 0)
    )
    folder, replaces = path.with_name(f"{path.stem}_files"), path.exists()
    held, files = store_clips(clips, order, utterances, folder)
    index = [
        {
            "number": n,
            "doubtful": is_doubtful[n],
            "file": files.get(n),
            **_entry(clips[n], lines[n]),
        }
        for n in order
    ]
    seconds = sum(alignment.end - alignment.start for alignment in whole)
    to_check = {alignment.id for alignment in doubtful(whole)}
    headline = {
        "Utterances": len(whole),
        "Audio": f"{seconds / 3600:.1f} h" if seconds > 3600 else f"{seconds / 60:.1f} min",
        "Words": sum(len(alignment.words) for alignment in whole),
        "To check by ear": len(to_check),
    }
    unknown = sorted(getattr(alignments, "unknown_words", {}).items(), key=lambda item: -item[1])
    names: dict[str, object] = {
        "folder": quote(fsencode(folder.name)),
        "listName": f"{path.stem}-marks.txt",
    }
    write_page(
        path,
        "Alignments",
        tag("p", subtitle),
        facts(headline),
        _viewer(),
        searchable("Find an id, a speaker or a word", ["Doubtful first", "In order"]),
        section("Speakers", _speakers(whole, to_check)),
        _unknown_words(unknown) if unknown else None,
        left_out(getattr(alignments, "problems", ())),
        data("index", names | {"clips": index}),
        (data(f"clip-{n}", clip) for n, clip in held.items()),
        script="clips.js alignments.js marks.js",
    )
    if replaces:
        remove_stale(folder, {*files.values()})


def _entry(clip: Alignment, line: str) -> dict[str, Any]:
    identity = json.dumps([line, clip.start, clip.end, clip.text])
    return {
        "line": line,
        "key": sha256(identity.encode()).hexdigest()[:16],
        "id": clip.id,
        "speaker": clip.speaker,
        "start": round(clip.start, 3),
        "end": round(clip.end, 3),
        "probability": clip.probability,
        "doubts": "; ".join(doubt.label[:80] for doubt in clip.doubts),
        "text": clip.text,
    }


def _viewer() -> Html:
    controls = (
        tag("button", "Previous", id="previous"),
        tag("button", "Next", id="next"),
        tag("audio", controls=True),
        tag(
            "label",
            "Zoom ",
            tag("input", type="range", id="zoom", min=4, max=11, step=0.1, value=8.5),
        ),
    )
    keys = {"r": "Right", "w": "Wrong", "u": "Unmark", "s": "Save the marks"}
    marks = [tag("button", name, tag("kbd", key), data_key=key) for key, name in keys.items()]
    help = (
        "Click a word or a phone to hear it, or the spectrogram (0 to 8 kHz) to play from there. "
        "Below it is the pitch, with lines at 100, 200 and 400 Hz. "
        "Words that are probably wrong are shaded, and so are phones that fit by less than 0. "
        "Space plays and pauses; j and k play the next and the previous, and a mark the next. "
        "The saved list is for --exclude."
    )
    return tag(
        "div",
        tag("h3", id="chosen"),
        tag("div", tag("div", id="strip"), id="window"),
        tag("div", controls, class_="controls"),
        tag(
            "div", marks, tag("span", id="marked", class_="note", role="status"), class_="controls"
        ),
        tag("p", help, class_="note"),
        id="viewer",
    )


def _speakers(alignments: Sequence[Alignment], doubtful: set[str]) -> Html:
    groups: dict[str, list[Alignment]] = {}
    for alignment in alignments:
        groups.setdefault(alignment.speaker, []).append(alignment)
    rows: list[list[Any]] = [
        [
            speaker,
            len(group),
            sum(alignment.end - alignment.start for alignment in group) / 60,
            sum(alignment.id in doubtful for alignment in group),
            fmean(alignment.score or 0 for alignment in group),
            100 * fmean(alignment.probability or 0 for alignment in group),
        ]
        for speaker, group in groups.items()
    ]
    header = ["Speaker", "Utterances", "Minutes", "To check", "Mean fit", "Mean probability, %"]
    return table(header, sorted(rows, key=lambda cells: cells[-1]), decimals=1)


def _unknown_words(counts: Sequence[tuple[str, int]]) -> Html:
    about = "The lexicon lacks them, so they were guessed, or aligned as spn."
    about += f" These are the {_MOST_UNKNOWN} most frequent." * (len(counts) > _MOST_UNKNOWN)
    rows = (
        [word, tag("a", count, href="#find", data_find=f" {word} ")]
        for word, count in counts[:_MOST_UNKNOWN]
    )
    title = f"Unknown words ({len(counts):,})"
    return section(title, tag("p", about, class_="note"), table(["Word", "Times"], rows))

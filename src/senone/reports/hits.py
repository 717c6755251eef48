"""The page of a keyword search, which plays each hit."""

from collections import Counter
from os import fsencode
from pathlib import Path
from urllib.parse import quote

from senone.corpus import audio_info
from senone.keywords import Hit, Hits
from senone.labels import Alignment
from senone.reports.clip_files import remove_stale, store_clips
from senone.reports.markup import (
    data,
    facts,
    left_out,
    searchable,
    section,
    table,
    tag,
    write_page,
)
from senone.runtime.arrays import Seconds
from senone.runtime.files import PathLike

_CONTEXT: Seconds = 0.7


def hit_report(hits: Hits, path: PathLike) -> None:
    """Write an HTML page of hits, with their sound.

    Sound beyond ten minutes goes into a folder beside the page: `NAME_files` for `NAME.html`.

    Examples
    --------
    >>> hit_report(model.search("new", ["window"]), "hits.html")
    """
    path, clips = Path(path), [*map(_clip, hits)]
    folder, replaces = path.with_name(f"{path.stem}_files"), path.exists()
    utterances = {hit.utterance.id: hit.utterance for hit in hits}
    held, files = (
        store_clips(clips, [*range(len(clips))], utterances, folder) if clips else ({}, {})
    )
    names = "term", "recording", "speaker", "start", "end", "score"
    index = [
        {"number": n, "file": files.get(n), **{name: getattr(hit, name) for name in names}}
        for n, hit in enumerate(hits)
    ]
    counts = Counter(hit.term for hit in hits)
    rows = ([t, tag("a", counts[t], href="#find", data_find=f" {t} ")] for t in hits.terms)
    write_page(
        path,
        "Hits",
        facts({"Terms": len(hits.terms), "With hits": len(counts), "Hits": len(hits)}),
        tag("div", tag("audio", controls=True), class_="controls"),
        tag("p", "Click a hit to hear it.", id="chosen", class_="note"),
        searchable("Find a term, a recording or a speaker", ["By term", "Likeliest first"]),
        section("Terms", table(["Term", "Hits"], rows)),
        left_out(hits.problems),
        data("index", {"folder": quote(fsencode(folder.name)), "hits": index}),
        (data(f"clip-{n}", clip) for n, clip in held.items()),
        script="clips.js hits.js",
    )
    if replaces:
        remove_stale(folder, {*files.values()})


def _clip(hit: Hit) -> Alignment:
    first = hit.utterance.start
    last = first + audio_info(hit.utterance).duration
    span = max(hit.start - _CONTEXT, first), min(hit.end + _CONTEXT, last)
    return Alignment(hit.utterance.id, (), *span)

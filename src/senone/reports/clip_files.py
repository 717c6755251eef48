"""Where a page keeps its clips.

The page holds the first clips. The rest are scripts in a folder beside it, fetched when they are
chosen: a script is the only kind of file that a browser lets a page read from the disk.
"""

import json
import re
from collections.abc import Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from senone.corpus import Utterance
from senone.labels import Alignment
from senone.reports.clips import packed
from senone.runtime.arrays import Seconds, offsets_of
from senone.runtime.files import explained, write_text
from senone.runtime.parallel import map_shards, split_evenly
from senone.runtime.progress import progress

_IN_PAGE: Seconds = 600.0
_IN_FILE: Seconds = 60.0
_CLIPS_FILE = re.compile(r"clips-[0-9a-f]{16}\.js")


def store_clips(
    clips: Sequence[Alignment], order: list[int], utterances: Mapping[str, Utterance], folder: Path
) -> tuple[dict[int, Any], dict[int, str]]:
    """The clips that the page holds, and the file of each other one; both by number."""
    seconds = np.array([clip.end - clip.start for clip in clips])
    in_page = {*np.array(order)[offsets_of(seconds[order])[:-1] < _IN_PAGE].tolist()}

    def pack(numbers: range) -> tuple[range, dict[int, Any], str]:
        in_file = {n: packed(clips[n], utterances[clips[n].id]) for n in numbers}
        kept = {n: in_file.pop(n) for n in numbers if n in in_page}
        script = f"receive({json.dumps(in_file, separators=(',', ':'))});\n"
        # Named by its content, a file replaces none that an earlier page still needs.
        name = f"clips-{sha256(script.encode()).hexdigest()[:16]}.js"
        if in_file:
            write_text(folder / name, script)
        return numbers, kept, name

    held: dict[int, Any] = {}
    files: dict[int, str] = {}
    with progress("Writing the report", len(clips)) as advance:
        for numbers, kept, name in map_shards(pack, split_evenly(seconds, _IN_FILE)):
            held |= kept
            files |= {n: name for n in numbers if n not in kept}
            advance(len(numbers))
    return held, files


def remove_stale(folder: Path, needed: set[str]) -> None:
    """Remove the clips of an earlier page of the same name."""
    with explained("write", folder):
        for file in folder.glob("clips-*"):
            if _CLIPS_FILE.fullmatch(file.name) and file.name not in needed:
                file.unlink()

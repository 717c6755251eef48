"""Ids and file names that are safe to write and do not clash, and the names of splits."""

import hashlib
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal
from urllib.parse import quote

Split = Literal["train", "dev", "core", "test"]
"""Of TIMIT."""
_LONGEST_NAME_BYTES = 200
_RESERVED = r'/\\:*?"<>|'  # on Windows
_NOT_IN_IDS = re.compile(r"[\s\ud800-\udfff]")
_NOT_IN_FILE_NAMES = re.compile(rf"^\.|[\x00-\x1f{_RESERVED}]")
_DEVICE = re.compile(r"^(?:con|prn|aux|nul|com\d|lpt\d)(?=\.|$)", re.I)
LIST_EXTENSION = re.compile(
    r"\.(?:(fileids|transcription|trans\.txt|scp)|([ct]sv|jsonl?)(?:\.gz)?)$", re.I
)


def composed(name: str) -> str:
    """`name` in NFC. Some file systems keep names decomposed."""
    return unicodedata.normalize("NFC", name)


def folded(name: str) -> str:
    """What the names have in common that macOS or Windows takes for one file."""
    return composed(name).casefold()


def list_extension(name: str) -> str:
    """That of a file which may be a list of recordings, in lower case; empty for other files."""
    match = LIST_EXTENSION.search(name)
    return (match[1] or match[2]).lower() if match else ""


def as_id(text: str) -> str:
    """`text` without white space, or the bytes of a file name that are no characters."""
    return _NOT_IN_IDS.sub("_", text)


def as_file_name(text: str) -> str:
    """`text` as the name of a visible file that stays in its folder, on any system."""
    safe = _NOT_IN_FILE_NAMES.sub("_", text)
    safe = _DEVICE.sub(r"\g<0>_", safe) if os.name == "nt" else safe
    return safe.encode()[:_LONGEST_NAME_BYTES].decode(errors="ignore")


def escaped_file_name(id: str) -> str:
    """An id as a file name that gives it back: what this system forbids is percent-encoded."""
    forbidden = _RESERVED if os.name == "nt" else r"/\\:"
    return re.sub(rf"[%\0{forbidden}]", lambda match: quote(match[0], safe=""), id)


def hashed_file_name(id: str, used: set[str]) -> str:
    """`as_file_name`, with a hash of the id if it is changed or folds to a name that is `used`."""
    name = as_file_name(as_id(id))
    if name != id or not name or folded(name) in used:
        name += "~" + hashlib.sha256(id.encode(errors="surrogatepass")).hexdigest()[:12]
    used.add(folded(name))
    return name


def distinct(*choices: Sequence[str], key: Callable[[str], str] = str) -> list[str]:
    """A different name for each item.

    Items that share their name in the first of `choices` take that in the next, and so on. Names
    that are still shared get numbers.
    """
    names = list(choices[0])
    if len(set(map(key, names))) == len(names):
        return names
    for longer in choices[1:]:
        uses = Counter(map(key, names))
        names = [new if uses[key(old)] > 1 else old for old, new in zip(names, longer, strict=True)]
    taken = set(map(key, names))
    numbers: dict[str, int] = {}
    for index, name in enumerate(names):
        shared = key(name)
        if shared not in numbers:
            numbers[shared] = 1
            continue
        while key(names[index]) in taken:
            numbers[shared] += 1
            names[index] = f"{name}-{numbers[shared]}"
        taken.add(key(names[index]))
    return names


def with_split(path: Path) -> tuple[Path, str | None]:
    """The folder or list, and the split, in `FOLDER:core`. A path that exists is itself."""
    folder, _, split = str(path).rpartition(":")
    has_splits = os.path.isdir(folder) or list_extension(Path(folder).name)  # noqa: PTH112
    if split and folder and has_splits and not os.path.lexists(path):
        return Path(folder), split
    return path, None

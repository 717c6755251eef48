"""Reading text, and writing files that appear whole or not at all."""

import glob
import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from senone.runtime.errors import SenoneError

PathLike = str | os.PathLike[str]
PARTIAL = f".{'[0-9a-f]' * 32}.partial"  # the pattern of the end of a temporary name


@contextmanager
def explained(action: str, path: PathLike) -> Iterator[None]:
    """Turn the system's refusal to `action` a file into a message that names the file."""
    try:
        yield
    except OSError as error:
        raise SenoneError(f"cannot {action} {path}: {error.strerror or error}") from error


def decode_text(content: bytes, path: PathLike) -> str:
    """The bytes of the file `path` as text, without a byte-order mark."""
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise SenoneError(f"{path}, line {line}: not UTF-8 text; save it as UTF-8") from error


def read_text(path: PathLike) -> str:
    """The content of a UTF-8 file."""
    with explained("read", path):
        return decode_text(Path(path).read_bytes(), path)


def check_output(path: PathLike, *, overwrite: bool) -> None:
    """Refuse, before any work is done, an output file that cannot or must not be written."""
    path = Path(path)
    with explained("write", path):
        if path.is_dir():
            raise SenoneError(f"{path} is a folder; name a file to write")
        if path.exists() and not overwrite:
            raise SenoneError(f"{path} exists; choose another name, or pass --overwrite")
        tempfile.TemporaryFile(dir=next(p for p in path.absolute().parents if p.exists())).close()


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """A temporary name to write to, which becomes `path` if the block ends well."""
    target = Path(path).resolve()
    partial = target.with_name(f".{target.name[:40]}.{uuid.uuid4().hex}.partial")
    with explained("write", path):
        if target.exists() and not target.is_file():
            raise SenoneError(f"cannot write {path}: it is not a plain file")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


def partial_files(path: Path) -> list[Path]:
    """What `atomic_path` left behind in a killed run: for the file `path`, or in that folder."""
    if path.is_dir():
        return [*path.rglob(f".*{PARTIAL}")]
    return [*path.parent.glob(f".{glob.escape(path.name[:40])}{PARTIAL}")]


def write_text(path: PathLike, text: str) -> None:
    """Write a UTF-8 file atomically."""
    with atomic_path(path) as partial:
        partial.write_text(text, "utf-8", newline="\n")

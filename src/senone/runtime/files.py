"""Reading text, and writing files that appear whole or not at all."""

import glob
import io
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from json import detect_encoding
from pathlib import Path
from typing import BinaryIO

from senone.runtime.errors import SenoneError
from senone.runtime.guard import declare_inputs, declare_output

PathLike = str | os.PathLike[str]
RANDOM_NAME = "[0-9a-f]" * 32
PARTIAL = f".{RANDOM_NAME}.partial"  # the pattern of the end of a temporary name
MAX_BYTES = 4 << 30
LONGEST_LINE = 128 << 20  # bytes; some collections of text, and JSON files, are one line
_BLOCK = 1 << 20
_LINE_ENDS = (b"\n", b"\r")
_witness: ContextVar[Callable[[Path, Path], None] | None] = ContextVar("witness", default=None)


@contextmanager
def explained(action: str, path: PathLike) -> Iterator[None]:
    """Turn the system's refusal to `action` a file into a message that names the file.

    A file to "read" is declared as an input.
    """
    if action == "read":
        declare_inputs(path)
    try:
        yield
    except OSError as error:
        raise SenoneError(f"cannot {action} {path}: {error.strerror or error}") from error


def check_size(path: PathLike, size: int | None = None) -> None:
    """Refuse a file that is too large to be read whole. By default, `size` is that on disk."""
    if (os.path.getsize(path) if size is None else size) > MAX_BYTES:  # noqa: PTH202
        raise SenoneError(f"{path} holds over {MAX_BYTES >> 30} GiB; use a smaller file")


def read_blocks(file: BinaryIO, path: PathLike, *, text: bool = True) -> Iterator[bytes]:
    """All that is in the open file `path`, which may be a pipe, unless it passes a limit."""
    check_size(path)
    size = line = 0
    while block := file.read(_BLOCK):
        check_size(path, size := size + len(block))
        first = min((at for at in map(block.find, _LINE_ENDS) if at >= 0), default=len(block))
        if text and line + first > LONGEST_LINE:
            raise SenoneError(
                f"{path} has a line of over {LONGEST_LINE >> 20} MiB; if it is text, divide that"
            )
        last = max(map(block.rfind, _LINE_ENDS))
        line = len(block) - 1 - last if last >= 0 else line + len(block)
        yield block


def read_bytes(path: PathLike, *, text: bool = False) -> bytes:
    """The content of a file. That of a `text` file must have lines."""
    with explained("read", path), open(path, "rb") as file:  # noqa: PTH123
        if 0 < (size := os.fstat(file.fileno()).st_size) < _BLOCK:  # A corpus has thousands.
            check_size(path, size)
            return file.read()
        return b"".join(read_blocks(file, path, text=text))


def decode_text(content: bytes, path: PathLike) -> str:
    """The UTF-8 or UTF-16 content of the file `path` as text, without byte-order marks."""
    try:
        return content.decode(detect_encoding(content)).replace("\n\ufeff", "\n")  # joined files
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise SenoneError(f"{path}, line {line}: not UTF-8 text; save it as UTF-8") from error


def decode_head(content: bytes) -> str:
    """The first bytes of a file as text, to tell its kind by. They may end within a character."""
    return content.decode(detect_encoding(content), "replace")


def read_text(path: PathLike) -> str:
    """The content of a UTF-8 or UTF-16 file."""
    return decode_text(read_bytes(path, text=True), path)


def numbered_lines(text: str, comment: str | None = None) -> Iterator[tuple[int, str]]:
    """The stripped lines that are neither blank nor comments, counted from 1."""
    # `splitlines` would also break a line at a word processor's soft breaks.
    for number, line in enumerate(map(str.strip, io.StringIO(text, newline=None)), 1):
        if line and not (comment and line.startswith(comment)):
            yield number, line


def check_output(path: PathLike, *, overwrite: bool) -> None:
    """Refuse, before any work is done, an output file that cannot or must not be written."""
    path = Path(path)
    declare_output(path)
    with explained("write", path):
        if _is_replaced(path) and not overwrite:
            raise SenoneError(f"{path} exists; choose another name, or pass --overwrite")
        # On Windows, `tempfile` tries names without end in a folder that refuses them.
        trial = _partial(next(p for p in path.absolute().parents if p.exists()), path.name)
        trial.touch(exist_ok=False)
        trial.unlink(missing_ok=True)


def _is_replaced(path: PathLike) -> bool:
    """Whether an output exists. It is refused if it is no plain file, or a loop of links."""
    try:
        mode = Path(path).stat().st_mode
    except FileNotFoundError:
        return False
    if stat.S_ISDIR(mode):
        raise SenoneError(f"{path} is a folder; name a file to write")
    if not stat.S_ISREG(mode):
        raise SenoneError(f"{path} is a pipe or a device; name a plain file to write")
    return True


def _partial(folder: Path, name: str) -> Path:
    return folder / f".{name[:40]}.{os.urandom(16).hex()}.partial"


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """A temporary name to write to, which becomes `path` if the block ends well."""
    target = Path(os.path.realpath(path) if os.path.islink(path) else path)  # noqa: PTH114
    partial = _partial(folder := target.parent, target.name)
    with explained("write", path):
        if not (is_replaced := _is_replaced(target)) and not folder.is_dir():
            Path(os.path.realpath(folder)).mkdir(parents=True, exist_ok=True)
        try:
            if is_replaced:  # The old file may be private.
                partial.touch(0o600)
            yield partial
            if witness := _witness.get():
                witness(target, partial)
            replace_file(partial, target)
        except BaseException:
            partial.unlink(missing_ok=True)
            raise


def replace_file(new: Path, target: Path) -> None:
    """Rename `new` to `target`, unless that is an input. The old file's mode and group stay."""
    if os.access(target, os.F_OK):
        declare_output(target, now=True)
        with suppress(OSError, AttributeError):  # Windows has no groups.
            os.chown(new, -1, target.stat().st_gid)
        with suppress(OSError):  # The file system may have no modes.
            shutil.copymode(target, new)
    new.replace(target)


@contextmanager
def witnessed(witness: Callable[[Path, Path], None]) -> Iterator[None]:
    """In the block, `atomic_path` calls `witness(target, finished)` before it renames a file."""
    token = _witness.set(witness)
    try:
        yield
    finally:
        _witness.reset(token)


def stamp(path: Path) -> tuple[int, int]:
    """The size of a file and the time of its last write, which renaming it does not change."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def partial_files(path: Path) -> list[Path]:
    """What `atomic_path` left behind in a killed run: for the file `path`, or in that folder."""
    if path.is_dir():
        return [*path.rglob(f".*{PARTIAL}")]
    return [*path.parent.glob(f".{glob.escape(path.name[:40])}{PARTIAL}")]


def remove_files(*paths: Path) -> None:
    """Those that are there, if the system lets us: Windows does not while a file is mapped."""
    for path in paths:
        with suppress(OSError):
            path.unlink()


def write_text(path: PathLike, text: str) -> None:
    """Write a UTF-8 file atomically."""
    with atomic_path(path) as partial:
        partial.write_bytes(text.encode())


def with_offset(name: PathLike) -> tuple[str, int | None]:
    """The file and the byte in Kaldi's `wav.ark:12`. A file that exists stands for itself."""
    file, _, offset = str(name).rpartition(":")
    if file and offset.isdecimal() and len(offset) < 19 and not os.path.lexists(name):
        return file, int(offset)
    return str(name), None


@contextmanager
def as_path(file: PathLike | BinaryIO, *, to_write: bool = False) -> Iterator[PathLike]:
    """A path as it is. An open binary file gets a temporary copy, for code that needs a name."""
    if isinstance(file, str | os.PathLike):
        yield file
        return
    if isinstance(file, io.TextIOBase) or not hasattr(file, "write" if to_write else "read"):
        raise SenoneError(f"give a path or a file opened in binary mode, not {type(file).__name__}")
    from tempfile import TemporaryDirectory

    with TemporaryDirectory() as folder:
        copy = Path(folder, Path(str(getattr(file, "name", ""))).name or "file")
        if not to_write:
            with copy.open("wb") as target:
                target.writelines(read_blocks(file, copy, text=False))
        yield copy
        if to_write:
            file.write(copy.read_bytes())

"""One run at a time for each output, and the work folder that goes with it."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import IO

from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, check_output, explained, partial_files

_INSIDE = ".senone-work"
_WRITING = 10.0  # seconds that one output may take


def locked(path: Path, *, for_sure: bool = False) -> IO[bytes] | None:
    """The file, made if need be, and ours until it is closed or we die; None if it is another's.

    Some network file systems have no locks. There it counts as ours, unless we ask `for_sure`.
    """
    file = path.open("ab")
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if for_sure or isinstance(error, BlockingIOError | PermissionError):
            file.close()
            return None
    return file


def note_writing(work: Path) -> None:
    """Call this before each of many outputs, so that a run after a crash may write them again."""
    with explained("write in", work):
        if not (work / "since").exists():
            (work / "since").touch()
        (work / "until").touch()


def is_left_over(work: Path, output: Path) -> bool:
    """Whether a run that was cut short wrote `output`, and nobody has changed it since."""
    try:
        since, written, until = (
            p.stat().st_mtime for p in (work / "since", output, work / "until")
        )
    except OSError:
        return False
    return since <= written <= until + _WRITING


def work_folder(output: PathLike, *, is_folder: bool = False) -> Path:
    """`OUTPUT.senone-work`, or `.senone-work` inside an output folder."""
    target = Path(output).resolve()
    return target / _INSIDE if is_folder else target.with_name(target.name[-55:] + _INSIDE)


@contextmanager
def claimed(output: PathLike, *, is_folder: bool = False, overwrite: bool = True) -> Iterator[Path]:
    """Keep other runs from `output`, and give its work folder, which outlasts a failure."""
    target, work = Path(output).resolve(), work_folder(output, is_folder=is_folder)
    made = [folder for folder in work.parents if not folder.exists()]
    is_rerun = work.exists()
    with explained("write", output):
        work.mkdir(parents=True, exist_ok=True)
        lock = locked(work / "lock")
    if lock is None:
        raise SenoneError(
            f"another senone is writing {output}; wait for it, or choose another name"
        )
    is_done = False
    try:
        with lock:
            if not overwrite:  # Another run may have finished since the caller looked.
                check_output(output, overwrite=False)
            if is_rerun:
                for left_over in partial_files(target):
                    left_over.unlink()
            yield work
            if target.is_file():  # It must outlast a power cut before the checkpoints go.
                with suppress(OSError), target.open("ab") as file:
                    os.fsync(file.fileno())
            is_done = True
    finally:
        if is_done or not any(chain(work.glob("*.saved"), work.glob("since"))):
            shutil.rmtree(work, ignore_errors=True)
            with suppress(OSError):
                for folder in made:
                    folder.rmdir()

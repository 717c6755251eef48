"""One run at a time for each output, and the work folder that goes with it."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, explained, partial_files

_INSIDE = ".senone-work"


def locked(path: Path) -> IO[bytes] | None:
    """The file, made if need be, and ours until it is closed or we die; None if it is another's."""
    file = path.open("ab")
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        file.close()
        return None
    except OSError:
        pass  # Some network file systems have no locks.
    return file


@contextmanager
def claimed(output: PathLike, *, is_folder: bool = False) -> Iterator[Path]:
    """Keep other runs from `output`, and give a work folder, which stays if the job is cut short.

    It is `OUTPUT.senone-work`, or `.senone-work` inside an output folder.
    """
    target = Path(output).resolve()
    work = target / _INSIDE if is_folder else target.with_name(target.name[:60] + _INSIDE)
    made = [folder for folder in work.parents if not folder.exists()]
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
            if (work / "origin").exists():
                for left_over in partial_files(target):
                    left_over.unlink()
            yield work
            if target.is_file():  # It must outlast a power cut before the checkpoints go.
                with suppress(OSError), target.open("ab") as file:
                    os.fsync(file.fileno())
            is_done = True
    finally:
        if is_done or not any(work.glob("*.saved")):
            shutil.rmtree(work, ignore_errors=True)
            with suppress(OSError):
                for folder in made:
                    folder.rmdir()

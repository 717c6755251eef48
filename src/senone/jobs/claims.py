"""Locking an output against a second run, and the work folder that goes with it.

Any folder may also hold files of the user's, so ours are removed one by one, by their names.
"""

import errno
import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from senone.runtime.errors import SenoneError
from senone.runtime.files import (
    PARTIAL,
    RANDOM_NAME,
    PathLike,
    check_output,
    explained,
    partial_files,
    remove_files,
    stamp,
    witnessed,
)

SAVED, SCRATCH = f"{RANDOM_NAME}.saved", f"{RANDOM_NAME}.scratch"  # patterns of names
ORIGIN, _LOCK, _OUTPUTS = "senone-origin", "senone-lock", "senone-outputs"
_SUFFIX = ".senone-work"
_LONGEST_NAME = 55  # letters, of up to four bytes each


def locked(path: Path, *, for_sure: bool = False) -> ExitStack | None:
    """A lock on the file, held until it is closed or the process dies; None if it is another's.

    Some network file systems have no locks. There it counts as ours, unless we ask `for_sure`.
    """
    from filelock import FileLock, Timeout

    held = ExitStack()
    try:
        held.enter_context(FileLock(path, blocking=False, thread_local=False))
    except Timeout:
        return None
    except (OSError, NotImplementedError) as error:
        if isinstance(error, OSError) and error.errno not in (errno.ENOLCK, errno.ENOTSUP):
            raise
        return None if for_sure else held
    return held


def work_folder(output: PathLike, *, is_folder: bool = False) -> Path:
    """`OUTPUT.senone-work`, or `.senone-work` inside an output folder."""
    name = (target := Path(os.path.realpath(output))).name
    if len(name) > _LONGEST_NAME:
        name = name[: _LONGEST_NAME - 9] + "~" + hashlib.sha256(os.fsencode(name)).hexdigest()[:8]
    return target / _SUFFIX if is_folder else target.parent / (name + _SUFFIX)


@contextmanager
def claimed(
    output: PathLike, *, is_folder: bool = False, overwrite: bool = True, keep: Path | None = None
) -> Iterator[Path]:
    """Keep other runs from `output`, and give its work folder, which outlasts a failure.

    If that is the folder to `keep`, it outlasts a success too.
    """
    target, work = Path(os.path.realpath(output)), work_folder(output, is_folder=is_folder)
    with explained("write", output):
        made, is_rerun = [parent for parent in work.parents if not parent.exists()], work.exists()
        if os.path.lexists(work) and not work.is_dir():
            raise SenoneError(f"{work} is in the way of a work folder; rename it")
        work.mkdir(parents=True, exist_ok=True)
        lock = locked(work / _LOCK)
    if lock is None:
        raise SenoneError(
            f"another senone is writing {output}; wait for it, or choose another name"
        )
    is_done = False
    try:
        if not overwrite:  # Another run may have finished since the caller looked.
            check_output(output, overwrite=False)
        if is_rerun:
            remove_files(*partial_files(target))
        yield work
        if target.is_file():  # It must outlast a power cut before the checkpoints go.
            with suppress(OSError), target.open("ab") as file:
                os.fsync(file.fileno())
        is_done = True
    finally:
        with lock:
            is_kept = keep is not None and os.path.realpath(keep) == os.path.realpath(work)
            if not is_kept and (is_done or not any(work.glob(SAVED))):
                for folder in work.glob(SCRATCH):
                    shutil.rmtree(folder, ignore_errors=True)
                remove_files(*work.glob(SAVED), *work.glob(f".*{PARTIAL}"), work / ORIGIN)
            if is_done:
                remove_files(work / _OUTPUTS)
        remove_files(work / _LOCK)
        with suppress(OSError):
            for folder in (work, *made):
                folder.rmdir()


@contextmanager
def noting_outputs(work: Path) -> Iterator[None]:
    """Note each file that the block writes, just before it appears, for `left_overs`."""

    def note(target: Path, finished: Path) -> None:
        notes().write(b"\n" + json.dumps([str(target.absolute()), *stamp(finished)]).encode())

    with ExitStack() as opened, witnessed(note):
        notes = cache(lambda: opened.enter_context((work / _OUTPUTS).open("ab", buffering=0)))
        yield


def left_overs(work: Path) -> set[Path]:
    """The real paths of the outputs of runs that were cut short, if nobody has changed them."""
    unchanged = set()
    with suppress(OSError):
        for line in (work / _OUTPUTS).read_bytes().splitlines():
            # A kill may cut a line short.
            with suppress(OSError, ValueError, TypeError, RecursionError):
                name, *written = json.loads(line)
                if stamp(Path(name)) == tuple(written):
                    unchanged.add(Path(os.path.realpath(name)))
    return unchanged

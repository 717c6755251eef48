"""The process that runs one command."""

import atexit
import ctypes
import gc
import os
import sys
import threading
from contextlib import suppress

from senone.cli import main
from senone.cli.display import prepare_streams
from senone.runtime.ahead import compiling_ahead

_M_ARENA_MAX = -8  # as in glibc's malloc.h


def run() -> None:
    # Libraries and models are many objects that live to the end. Searching them for cycles, as they
    # are made and again on the way out, takes a tenth of a short command's time.
    gc.set_threshold(500_000)
    # Once loaded, each of OpenBLAS's idle threads would spin on a core for a tenth of a second.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    # glibc keeps freed memory for reuse up to twice the largest block that it has unmapped. Else
    # each utterance's arrays would be paged in anew. This block is never touched.
    bytes(30_000_000)
    # It also has a heap for each thread, and what is freed in one cannot serve the others.
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_ARENA_MAX, 1)
    prepare_streams()
    jobs = ["train", "transcribe", "align"] if sys.argv[1:2] == ["demo"] else sys.argv[1:2]
    try:
        with compiling_ahead(jobs):
            main(prog_name="senone")
    except SystemExit as ending:
        if isinstance(ending.code, int) and threading.active_count() == 1:
            atexit.register(_leave, ending.code)
        raise
    finally:
        gc.freeze()


def _leave(status: int) -> None:
    """End without the slow taking apart of modules and LLVM. A failed flush ends as usual."""
    atexit.unregister(_leave)
    atexit._run_exitfuncs()
    with suppress(OSError, ValueError):
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)


if __name__ == "__main__":
    run()

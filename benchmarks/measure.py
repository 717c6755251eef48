"""Running a whole command, and printing figures as a table."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

# Some machines pin OpenBLAS to an old CPU through these, which slows both sides unequally.
BLAS_PINS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
SENONE = [sys.executable, "-m", "senone"]


class Run(NamedTuple):
    seconds: float
    megabytes: float
    """The peak of the largest process."""
    output: str


def run(*command: object, pinned: bool = False) -> Run:
    """Run a command, with OpenBLAS's pins unset unless `pinned`. Stop if it fails."""
    environment = {k: v for k, v in os.environ.items() if pinned or k not in BLAS_PINS}
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as messages:
        start = time.perf_counter()
        words = [str(word) for word in command]
        child = subprocess.Popen(words, stdout=output, stderr=messages, env=environment)
        _, status, usage = os.wait4(child.pid, 0)
        seconds, child.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        output.seek(0), messages.seek(0)
        if child.returncode not in (0, 3):
            sys.exit(f"{' '.join(words)} failed:\n{messages.read()}")
        return Run(seconds, usage.ru_maxrss / 1024, output.read())


def median_run(*command: object, times: int = 3, pinned: bool = False) -> Run:
    """The run of middling length, which also leaves out one that had to compile."""
    return sorted(run(*command, pinned=pinned) for _ in range(times))[times // 2]


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, each row as soon as it is known."""
    print("|", " | ".join(header), "|\n" + "|---" * len(header) + "|")
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)

"""Timing a call or a whole command, and printing figures as a table."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

# Some machines pin OpenBLAS to an old CPU through these, which slows both sides unequally.
BLAS_PINS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
SENONE = [sys.executable, "-m", "senone"]
# A child starts with its parent's peak memory, so commands are run from a small process.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:])
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print("", time.perf_counter() - start, peak, file=sys.stderr)
sys.exit(status)
"""


class Run(NamedTuple):
    seconds: float
    megabytes: float
    """The peak of the largest process."""
    output: str


def run(*command: object, pinned: bool = False) -> Run:
    """Run a command, with OpenBLAS's pins unset unless `pinned`. Stop if it fails."""
    environment = {k: v for k, v in os.environ.items() if pinned or k not in BLAS_PINS}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    words = [str(word) for word in command]
    launch = [sys.executable, "-c", _LAUNCHER, *words]
    done = subprocess.run(launch, capture_output=True, text=True, env=environment, check=False)
    if done.returncode not in (0, 3):
        sys.exit(f"{' '.join(words)} failed:\n{done.stderr}")
    seconds, kilobytes = map(float, done.stderr.split()[-2:])
    return Run(seconds, kilobytes / 1024, done.stdout)


def cpu_seconds(*command: object) -> float:
    """The user and system time of a command and its children."""
    before = sum(os.times()[2:4])
    run(*command)
    return sum(os.times()[2:4]) - before


def median_run(*command: object, times: int = 3, pinned: bool = False) -> Run:
    """The run of middling length, which also leaves out one that had to compile."""
    return sorted(run(*command, pinned=pinned) for _ in range(times))[times // 2]


def kept(file, measure):
    """What `measure` gives, through a JSON file, so that a long benchmark can go on later."""
    if not file.exists():
        file.write_text(json.dumps(measure()))
    return json.loads(file.read_text())


def timed(function, *arguments):
    """The result, and the CPU seconds of this process."""
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, each row as soon as it is known."""
    print("|", " | ".join(header), "|\n" + "|---" * len(header) + "|")
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)

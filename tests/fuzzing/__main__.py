"""The long run: each target in child processes, under caps on memory and on CPU time.

A run goes on from the tallies in its folder, until each target has had its seconds. It keeps the
files of each case that fails, with what went wrong. It needs a POSIX system.
`PYTHONPATH=tests python -m fuzzing TARGET --case NUMBER` runs one case again.

Kernels check no bounds, so whatever still loads is also used. Any exception but `SenoneError` is a
failure, and so is a numerical warning.
"""

import json
import logging
import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter, defaultdict
from itertools import count
from pathlib import Path

os.environ["NUMBA_BOUNDSCHECK"] = "1"

import click
from fuzzing.targets import TARGETS
from kaldi_files import write

MEMORY = 4 << 30
CASE_SECONDS = 10
TURN_SECONDS = 60


def attempt(name, number):
    with tempfile.TemporaryDirectory() as folder:
        # HTK's importer also looks into the folder above.
        return TARGETS[name].passes(number, Path(folder, "case"))


def keep(folder, name, number, reason):
    files = {f"files/{file}": content for file, content in TARGETS[name].case(number).items()}
    write(
        folder / "failures" / f"{name}-{number}",
        files | {"reason.txt": reason.encode("utf-8", "replace")},
    )


def child(folder, name, first, seconds):
    """Print the outcome and the CPU seconds of each case. One that takes too long is killed."""
    from numba.core import event

    class Compiling(event.Listener):
        def on_start(self, _):
            signal.setitimer(signal.ITIMER_PROF, 0)

        def on_end(self, _):
            signal.setitimer(signal.ITIMER_PROF, CASE_SECONDS)

    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    for number in range(len(TARGETS[name].sound)):
        attempt(name, number)
    event.register("numba:compiler_lock", Compiling())
    print("ready", flush=True)
    for number in count(first):
        before = time.process_time()
        signal.setitimer(signal.ITIMER_PROF, CASE_SECONDS)
        try:
            outcome = "used" if attempt(name, number) else "refused"
        except Exception:
            keep(folder, name, number, traceback.format_exc())
            outcome = "failed"
        signal.setitimer(signal.ITIMER_PROF, 0)
        print(outcome, spent := time.process_time() - before, flush=True)
        if (seconds := seconds - spent) < 0:
            return


def turn(folder, name, first, seconds):
    """What a child makes of the cases from `first` on."""
    command = [sys.executable, "-X", "faulthandler", "-m", "fuzzing", name, "--folder", folder]
    command += ["--seconds", str(seconds), "--child", str(first)]
    done = subprocess.run(command, input="", capture_output=True, text=True, errors="replace")
    if not done.stdout.startswith("ready"):
        raise click.ClickException(f"{name} fails on its sound files:\n{done.stderr}")
    tally = Counter()
    for outcome, spent in map(str.split, done.stdout.splitlines()[1:]):
        tally.update({outcome: 1, "cases": 1, "seconds": float(spent)})
    if done.returncode:
        hung = done.returncode == -signal.SIGPROF
        reason = f"over {CASE_SECONDS} s" if hung else f"exit status {done.returncode}"
        keep(folder, name, first + tally["cases"], f"{done.stderr[-5000:]}{reason}\n")
        tally.update(failed=1, cases=1)
    return tally


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(TARGETS)))
@click.option("--seconds", default=600.0, help="Of CPU time, for each target.")
@click.option("--folder", default="build/fuzz", type=click.Path(path_type=Path))
@click.option("--case", type=int, help="Run this case alone, here and with no caps.")
@click.option("--child", "first", type=int, hidden=True)
def main(names, seconds, folder, case, first):
    names = names or list(TARGETS)
    logging.disable()
    if case is not None:
        return print(*("used" if attempt(name, case) else "refused" for name in names))
    if first is not None:
        return child(folder, *names, first, seconds)
    folder.mkdir(parents=True, exist_ok=True)
    (record := folder / "tallies.jsonl").touch()
    totals = defaultdict(Counter)
    for name, tally in map(json.loads, record.read_text().splitlines()):
        totals[name].update(tally)
    while name := min(
        (name for name in names if totals[name]["seconds"] < seconds),
        key=lambda name: totals[name]["seconds"],
        default=None,
    ):
        total = totals[name]
        left = min(seconds - total["seconds"], TURN_SECONDS)
        total.update(tally := turn(folder, name, total["cases"], left))
        with record.open("a") as file:
            print(json.dumps([name, tally]), file=file)
    columns = ("seconds", "cases", "used", "refused", "failed")
    print(" " * 12, *(f"{column:>9}" for column in columns))
    for name in names:
        print(f"{name:12}", *(f"{totals[name][column]:9,.0f}" for column in columns))
    if any(totals[name]["failed"] for name in names):
        raise click.ClickException(f"the cases that failed are in {folder / 'failures'}")
    return None


main()

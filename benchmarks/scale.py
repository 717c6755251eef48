"""Large corpora, threads, workers and crashes, as whole commands.

    python benchmarks/scale.py CORPUS WORK [size] [threads] [cluster] [resume] [kills] [interrupts]

CORPUS holds the Kaldi data directories `train` and `dev`, `lexicon.txt` and `lm.arpa`. Every part
compares with one undisturbed training on two threads. `kills` trains about 20 times, and
`interrupts` about 5; `size` needs 25 times the time, and disk for 10 times the corpus.
"""

import argparse
import logging
import os
import random
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from measure import BLAS_PINS, SENONE, median_run, print_table, run

COPIES, KILLS, INTERRUPTS = 10, 20, 10


class Trials:
    def __init__(self, corpus, work, times):
        self.corpus, self.work, self.times, self.random = corpus, work, times, random.Random(0)
        self.usual = median_run(*self.training("usual"), times=times)
        self.model = (work / "usual").read_bytes()

    def training(self, name, *options, data=None, jobs=2):
        """The command, whose output and work folder are not there."""
        (self.work / name).unlink(missing_ok=True)
        shutil.rmtree(self.work / f"{name}.senone-work", ignore_errors=True)
        inputs = data or self.corpus / "train", "--lexicon", self.corpus / "lexicon.txt"
        words = "train", *inputs, "-o", self.work / name, "-j", jobs, "--overwrite", *options
        return [*SENONE, *map(str, words)]

    def is_usual(self, name):
        return (self.work / name).read_bytes() == self.model

    def size(self):
        (data := self.work / "copies").mkdir(exist_ok=True)
        for name in "wav.scp", "text", "utt2spk":
            lines = (self.corpus / "train" / name).read_text().splitlines()
            copies = (
                f"c{n}-" + (line.replace(" ", f" c{n}-") if name == "utt2spk" else line)
                for n in range(COPIES)
                for line in lines
            )
            (data / name).write_text("\n".join(copies) + "\n")
        large, usual = run(*self.training("large", data=data)), self.usual
        yield "Training", f"{usual.seconds:.1f} s, {usual.megabytes:,.0f} MB"
        yield f"On {COPIES} copies", f"{large.seconds:.1f} s, {large.megabytes:,.0f} MB"
        yield "Ratio of the times", f"{large.seconds / usual.seconds:.1f}"
        one = run(*self.training("large", data=data, jobs=1))
        yield f"On {COPIES} copies, one thread to two", ratio(one, large)

    def threads(self):
        one = median_run(*self.training("one", jobs=1), times=self.times)
        yield "Training, one thread to two", ratio(one, self.usual)
        yield "The same model", self.is_usual("one")
        inputs = self.corpus / "dev", "-m", self.work / "usual", "--lm", self.corpus / "lm.arpa"
        one, two = (
            median_run(*SENONE, "transcribe", *inputs, "-j", jobs, times=self.times)
            for jobs in (1, 2)
        )
        yield "Transcribing, one thread to two", ratio(one, two)
        yield "The same words", one.output == two.output

    def cluster(self):
        from distributed import Client, LocalCluster

        local = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
        options = {"dashboard_address": None, "scheduler_kwargs": local, "host": "127.0.0.1"}
        options |= {"n_workers": 2, "threads_per_worker": 1, "silence_logs": logging.CRITICAL}
        with LocalCluster(**options) as cluster, Client(cluster) as client:
            victims, start = [min(client.run(os.getpid).values())], time.perf_counter()
            command = self.training("far", "--scheduler", cluster.scheduler_address)
            with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as child:
                for line in child.stderr:
                    if victims and line.startswith("sat:"):
                        time.sleep(0.1)
                        os.kill(victims.pop(), signal.SIGKILL)
        yield "Two workers, one killed", f"{time.perf_counter() - start:.1f} s"
        yield "The same model", not victims and self.is_usual("far")

    def resume(self):
        shares = []
        for _ in range(self.times):
            stop(command := self.training("resumed"), 0.8 * self.usual.seconds, signal.SIGKILL)
            shares.append(f"{run(*command).seconds / self.usual.seconds:.0%}")
        yield f"Killed at 80% of {self.usual.seconds:.1f} s, the rerun takes", ", ".join(shares)
        yield "The same model", self.is_usual("resumed")

    def kills(self):
        same = 0
        for _ in range(KILLS):
            stop(command := self.training("killed"), self.moment(), signal.SIGKILL)
            run(*command)
            same += self.is_usual("killed") and not [*self.work.glob("*killed.*")]
        yield "The same model after a kill at random, and no file left", f"{same} of {KILLS}"

    def interrupts(self):
        waits = [
            stop(self.training("cut"), self.moment(), signal.SIGINT) for _ in range(INTERRUPTS)
        ]
        yield f"The longest of {INTERRUPTS} waits after Ctrl-C", f"{max(waits):.2f} s"

    def moment(self):
        return self.random.uniform(0, self.usual.seconds)


def stop(command, seconds, how):
    """Send a signal after so many seconds, and give the time from then to the command's end."""
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as child:
        with suppress(subprocess.TimeoutExpired):
            child.wait(seconds)
        start = time.perf_counter()
        child.send_signal(how)
    return time.perf_counter() - start


def ratio(one, two):
    return f"{one.seconds:.1f} s / {two.seconds:.1f} s = {one.seconds / two.seconds:.2f}"


def main():
    parts = ["size", "threads", "cluster", "resume", "kills", "interrupts"]
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--times", type=int, default=3, help="runs of which the median counts")
    arguments = parser.parse_args()
    for name in BLAS_PINS:
        os.environ.pop(name, None)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # or a child may inherit "ignore"
    arguments.work.mkdir(parents=True, exist_ok=True)
    trials = Trials(arguments.corpus, arguments.work, arguments.times)
    rows = (row for part in arguments.parts for row in getattr(trials, part)())
    print_table(["Measure", "Value"], rows)


if __name__ == "__main__":
    main()

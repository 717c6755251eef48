"""Error rates of the recipes, as means over seeds, from whole commands.

    python benchmarks/recipes.py DATA WORK [--text FILE] [--only RECIPE...]

DATA holds libri, an4, mboshi and malayalam, each with `train` and `dev`. A corpus's `lexicon.txt`
and `lm.arpa` are used if it has them. FILE is more Malayalam text. Each run is kept in WORK, where
compare.py finds it too, so give a new WORK after a change to the code.
"""

import argparse
import json
import os
import shutil
import tempfile
from pathlib import Path
from statistics import mean, median, stdev
from typing import NamedTuple

from measure import SENONE, kept, print_table, run

SEEDS = 5
HEADER = ["Corpus", "Recipe", "Seeds", "WER", "Letter errors", "Training", "Transcribing"]


class System(NamedTuple):
    corpus: Path
    work: Path
    recipe: str = "standard"
    text: Path | None = None

    def model(self, seed):
        name = [self.corpus.name, self.recipe, *["text"] * bool(self.text), str(seed)]
        return self.work / f"{'-'.join(name)}.senone"

    def _option(self, name, file):
        return [name, self.corpus / file] * (self.corpus / file).exists()

    def training(self, seed, model):
        options = self._option("--lexicon", "lexicon.txt") + ["--text", self.text] * bool(self.text)
        options += ["--recipe", self.recipe, "--seed", seed, "-o", model, "--overwrite"]
        return *SENONE, "train", self.corpus / "train", *options

    def transcribing(self, seed):
        model, options = self.model(seed), self._option("--lm", "lm.arpa")
        options += ["-m", model, "-o", model.with_suffix(".txt"), "--overwrite"]
        return *SENONE, "transcribe", self.corpus / "dev", *options

    def aligning(self, seed):
        """After removing the last results, as replacing thousands of files waits for the disk."""
        shutil.rmtree(folder := self.work / "aligned", ignore_errors=True)
        options = "-m", self.model(seed), "-o", folder
        return *SENONE, "align", self.corpus / "train", *options

    def trial(self, seed):
        """The seconds and megabytes of `train` and `transcribe`, and the error rates."""

        def measure():
            with tempfile.TemporaryDirectory(dir=self.work) as cache:
                os.environ["SENONE_CACHE"] = cache  # Or `pretrained` finds its speech encoded.
                jobs = run(*self.training(seed, model)), run(*self.transcribing(seed))
                del os.environ["SENONE_CACHE"]
            words = model.with_suffix(".txt")
            score = json.loads(run(*SENONE, "score", self.corpus / "dev", words, "--json").output)
            rates = {name: score[name] for name in ("wer", "ler")}
            return {"train": jobs[0][:2], "transcribe": jobs[1][:2], **rates}

        self.work.mkdir(parents=True, exist_ok=True)
        return kept((model := self.model(seed)).with_suffix(".json"), measure)


def with_spread(rates):
    return f"{mean(rates):.1f}" + (f" ± {stdev(rates):.1f}" if len(rates) > 1 else "")


def row(system, seeds):
    """Times are multiples of those of `standard`, whose own stand beside Kaldi's."""
    trials = [*map(system.trial, range(seeds))]
    usual = [*map(System(system.corpus, system.work).trial, range(SEEDS))]

    def times(job):
        seconds = [median(trial[job][0] for trial in side) for side in (trials, usual)]
        return f"{seconds[0] / seconds[1]:.1f}×"

    rates = (with_spread([trial[name] for trial in trials]) for name in ("wer", "ler"))
    recipe = f"`{system.recipe}`" + ", `--text`" * bool(system.text)
    return f"`{system.corpus.name}`", recipe, seeds, *rates, times("train"), times("transcribe")


def rows(options):
    for corpus, recipe, has_text, seeds in (
        ("mboshi", "standard", False, SEEDS),
        ("mboshi", "pretrained", False, 1),
        ("malayalam", "standard", False, SEEDS),
        ("malayalam", "standard", True, 1),
        ("malayalam", "pretrained", True, 1),
        ("libri", "fast", False, 3),
        ("libri", "standard", False, SEEDS),
        ("libri", "best", False, 1),
        ("an4", "standard", False, SEEDS),
    ):
        if recipe in (options.only or [recipe]) and (options.text or not has_text):
            text = options.text if has_text else None
            yield row(System(options.data / corpus, options.work, recipe, text), seeds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    for name in ("data", "work", "--text"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--only", nargs="+", metavar="RECIPE")
    print_table(HEADER, rows(parser.parse_args()))

"""`senone lattice`: words from saved lattices, under another language model or other weights."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import click

from senone.cli.common import PATH, finish, overwrite_option, words_file
from senone.cli.display import counted
from senone.runtime.errors import Problem, SenoneError
from senone.runtime.files import check_output
from senone.runtime.progress import log, progress

if TYPE_CHECKING:
    from senone.labels import Alignment
    from senone.lm import LanguageModel
    from senone.search.lattice import Lattice

_NOT_NEGATIVE = click.FloatRange(min=0)


@click.command("lattice")
@click.argument("source", metavar="INPUT", type=PATH)
@click.option(
    "-o",
    "--output",
    metavar="HYP",
    type=PATH,
    required=True,
    callback=words_file,
    help="The words. Its extension chooses the format; .ctm and .json have confidences.",
)
@click.option("--lm", metavar="ARPA", type=PATH, help="Rescore with this language model.")
@click.option(
    "--lm-weight", metavar="W", type=_NOT_NEGATIVE, help="[default: that of each lattice]"
)
@click.option(
    "--word-penalty", metavar="P", type=float, help="Negative for fewer words.  [default: likewise]"
)
@click.option(
    "--beam",
    metavar="B",
    type=_NOT_NEGATIVE,
    help="First drop what scores this far below the best.",
)
@click.option(
    "--nbest",
    metavar="N",
    type=click.IntRange(1, 100_000),
    help="Write the N best word sequences, as ID-1, ID-2 and so on.",
)
@click.option("--best-path", is_flag=True, help="The best path, not the words of minimum risk.")
@click.option("--lattices", metavar="DIR", type=PATH, help="Write the resulting lattices here.")
@click.option("--oracle", metavar="REF", type=PATH, help="Print the least WER that paths allow.")
@overwrite_option
def command(
    source: Path,
    output: Path,
    lm: Path | None,
    lm_weight: float | None,
    word_penalty: float | None,
    beam: float | None,
    nbest: int | None,
    best_path: bool,
    lattices: Path | None,
    oracle: Path | None,
    overwrite: bool,
) -> None:
    """Prune, rescore and decode lattices.

    INPUT is a file in HTK's SLF, or a folder of .slf or .lat files, which may be compressed.
    """
    if nbest and best_path:
        raise click.UsageError("give --nbest or --best-path, not both")

    from senone.corpus.names import as_id
    from senone.labels import check_format, format_of, write_alignments
    from senone.lm import load_lm
    from senone.search import lattice as api
    from senone.search.weights import Weights

    Weights(lm_weight or 0.0, word_penalty or 0.0)  # refuses infinity and NaN before the work
    files = api.lattice_files(source) if source.is_dir() else [source]
    if not files:
        raise SenoneError(f"{source} has no .slf or .lat files; `transcribe --lattices` makes them")
    check_output(output, overwrite=overwrite)
    check_format(format_of(output), map(str, range(max(len(files), nbest or 1))))
    if lattices:
        api.check_lattice_folder(lattices, overwrite=overwrite)
    tally = _Oracle(_read_references(oracle)) if oracle else None
    model = load_lm(lm) if lm else None

    results: dict[str, list[Alignment]] = {}
    problems, used = [], set[str]()
    with progress("Decoding lattices", len(files)) as advance:
        for file in files:
            advance(1)
            try:
                name, lattice = api.read_named_slf(file)
                if (id := as_id(name)) in results:
                    raise SenoneError(f"another file has the id {id}; change its UTTERANCE=")
                lattice = _revised(lattice, lm_weight, word_penalty, beam, model)
                words = api.whole_words(lattice)
                results[id] = list(_decoded(id, words, nbest, best_path))
            except SenoneError as error:
                reason = str(error).removeprefix(str(file)).lstrip(",: ")
                problems.append(Problem(str(file), reason))
                continue
            if lattices:
                api.write_slf(lattice, api.lattice_path(lattices, name, used), name)
            if tally and not tally.add(id, words):
                problems.append(Problem(id, f"not in {oracle}, so not in the oracle WER"))
    if not results:
        raise SenoneError("\n  ".join(map(str, problems)))
    write_alignments(output, [each for id in sorted(results) for each in results[id]])
    log.info("Wrote the words of %s to %s", counted(len(results), "lattice"), output)
    if tally and tally.words:
        rate = 100 * tally.errors / tally.words
        click.echo(f"Oracle WER {rate:.2f}%  ({tally.errors} of {tally.words} words)")
    finish(problems)


def _revised(
    lattice: "Lattice",
    lm_weight: float | None,
    penalty: float | None,
    beam: float | None,
    model: "LanguageModel | None",
) -> "Lattice":
    from senone.lm import NgramModel
    from senone.search.lattice import prune, rescore
    from senone.search.lattice.rescoring import MOST_HISTORIES
    from senone.search.weights import Weights

    lm_weight = lattice.weights.lm if lm_weight is None else lm_weight
    penalty = lattice.weights.penalty if penalty is None else penalty
    lattice = lattice.with_weights(Weights(lm_weight, penalty))
    if beam is not None:
        lattice = prune(lattice, beam)
    if model is None:
        return lattice
    return rescore(lattice, model, None if isinstance(model, NgramModel) else MOST_HISTORIES)


def _decoded(id: str, lattice: "Lattice", n: int | None, best: bool) -> Iterator["Alignment"]:
    from senone.labels import Alignment
    from senone.search.lattice import (
        best_path,
        calibrated,
        confident_words,
        nbest,
        with_confidences,
    )

    if n:
        found = {f"{id}-{rank}": each for rank, each in enumerate(nbest(lattice, n), 1)}
    elif best:
        found = {id: calibrated(with_confidences(lattice, best_path(lattice)))}
    else:
        found = {id: confident_words(lattice)}
    start, end = lattice.times[[0, -1]].tolist()
    for name, hypothesis in found.items():
        yield Alignment(name, hypothesis.words, start, end, name, score=hypothesis.score)


def _read_references(path: Path) -> dict[str, str]:
    from senone.corpus import is_corpus, read_transcripts
    from senone.labels import read_hypotheses

    if is_corpus(path):
        return {u.id: u.text or "" for u in read_transcripts(path).utterances}
    return read_hypotheses(path)


@dataclass
class _Oracle:
    """The running totals of the oracle WER."""

    references: dict[str, str]
    errors: int = 0
    words: int = 0

    def add(self, id: str, lattice: "Lattice") -> bool:
        """Count an utterance, if it has a reference."""
        from senone.corpus import normalise, split_words
        from senone.search.lattice import oracle_errors

        if id in self.references:
            known = set(map(normalise, lattice.used_words().values()))
            words = split_words(self.references[id], known)
            self.errors += oracle_errors(lattice, words)
            self.words += len(words)
        return id in self.references

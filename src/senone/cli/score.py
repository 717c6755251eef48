"""`senone score`: error rates of a transcription, or boundary errors of an alignment."""

import json
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from senone.cli.common import (
    PATH,
    Reading,
    finish,
    overwrite_option,
    report_option,
    transcript_options,
    transcripts_of,
)
from senone.runtime.files import check_output
from senone.runtime.progress import log

if TYPE_CHECKING:
    from senone.evaluation import BoundaryScore, Counts, Pair, Score
    from senone.evaluation.significance import Unit

_PAIRS_IN_ROW = 12


@click.command("score")
@click.argument("reference", metavar="REF", type=PATH)
@click.argument("hypothesis", metavar="HYP", type=PATH)
@click.option(
    "--measure",
    type=click.Choice(["errors", "phones", "boundaries"]),
    help="What to score.  [default: boundaries if REF and HYP are both alignments]",
)
@click.option("--lexicon", type=PATH, help="Score phones, with REF pronounced by this dictionary.")
@click.option(
    "--costs",
    type=click.Choice(["kaldi", "sclite", "hresults"], case_sensitive=False),
    help="Whose edit costs align the words.  [default: sclite for trn, STM or CTM; else kaldi]",
)
@click.option("--by-speaker", is_flag=True, help="Add a row for each speaker and STM label.")
@click.option("--pairs", is_flag=True, help="Show the aligned words of each utterance.")
@click.option("--interval", is_flag=True, help="Add the 95% bootstrap interval of the error rate.")
@click.option("--against", metavar="HYP2", type=PATH, help="Add a paired test against this output.")
@click.option(
    "--resample",
    type=click.Choice(["utterance", "speaker"]),
    help="What --interval and --against take as independent.  [default: utterance]",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@transcript_options
@report_option
@overwrite_option
def command(
    reference: Path,
    hypothesis: Path,
    measure: str | None,
    lexicon: Path | None,
    costs: str | None,
    by_speaker: bool,
    pairs: bool,
    interval: bool,
    against: Path | None,
    resample: "Unit | None",
    as_json: bool,
    reading: Reading,
    report: Path | None,
    overwrite: bool,
) -> None:
    """Score recognised words, or aligned times, against a reference.

    For error rates, REF is a corpus or a transcript file and HYP is the output of transcribe.
    Recognised phones are scored against REF's label files, or its words in a --lexicon.
    For boundaries, both are files or folders of TextGrid, JSON, or TIMIT's .wrd and .phn.
    """
    if report:
        check_output(report, overwrite=overwrite)

    from senone.evaluation import are_alignments, score, score_boundaries

    interval = interval or bool(against or resample)
    of_errors = by_speaker or pairs or interval
    if not (measure or of_errors or lexicon or reading) and are_alignments(hypothesis, reference):
        measure = "boundaries"
    if lexicon and measure not in (None, "phones"):
        raise click.UsageError("--lexicon goes with --measure phones")
    result: Score | BoundaryScore
    details: dict[str, Any] = {}
    if measure == "boundaries":
        if of_errors:
            raise click.UsageError(
                "--by-speaker, --pairs, --interval and --against go with --measure errors"
            )
        if reading:
            raise click.UsageError("boundaries are those of the tiers `words` and `phones`")
        result = score_boundaries(reference, hypothesis)
        lines = _boundary_report(result)
    else:
        has_labels = measure == "phones" and not reading  # These are read from the folder.
        truth = reference if has_labels else transcripts_of(reference, reading)
        result = score(
            truth,
            hypothesis if hypothesis.is_dir() else transcripts_of(hypothesis, {}),
            costs,
            phones=measure == "phones" if measure else None,
            lexicon=lexicon,
        )
        lines = _error_report(result, by_speaker, pairs)
        details = {"costs": result.costs} | ({"pairs": dict(result.pairs)} if pairs else {})
        if interval:
            phones = result.phones
            other = (
                score(truth, against, result.costs, phones=phones, lexicon=lexicon)
                if against
                else None
            )
            result, statistics = _with_statistics(result, other, resample or "utterance")
            lines, details = chain(lines, _statistics_report(**statistics)), details | statistics
    if report:
        from senone.reports import score_report

        score_report(result, report, f"{hypothesis} against {reference}")
        log.info("The report is in %s", report)
    if as_json:
        details["problems"] = [asdict(problem) for problem in result.problems]
        click.echo(json.dumps(result.to_json() | details, ensure_ascii=False))
    else:
        click.echo("\n".join(lines))
    finish(result.problems)


def _error_report(score: "Score", by_speaker: bool, pairs: bool) -> Iterator[str]:
    for id, aligned in score.pairs.items() if pairs else ():
        yield from (id, *_pair_rows(aligned), "")
    units, rate = ("phones", "PER") if score.phones else ("words", "WER")
    if by_speaker:
        header = ["Speaker", "Utterances", units.title(), "Sub", "Del", "Ins", rate, "SER", "LER"]
        groups = [*score.speakers.items(), *((f"<{n}>", c) for n, c in score.subsets.items())]
        rows = [header, *([name, *_figures(counts)] for name, counts in groups)]
        yield from (*table([row[:-1] if score.phones else row for row in rows]), "")
    yield (
        f"{rate} {score.wer:.2f}%  ({score.errors} of {score.words} {units}: {score.substitutions} "
        f"substituted, {score.deletions} deleted, {score.insertions} inserted)"
    )
    yield f"SER {score.ser:.2f}%  ({score.wrong_utterances} of {score.utterances} utterances)"
    if not score.phones:
        yield f"LER {score.ler:.2f}%  ({score.letter_errors} of {score.letters} letters)"
    yield f"Correct {score.correct:.2f}%, accuracy {score.accuracy:.2f}%"
    if score.nce is not None:
        yield f"Normalised cross entropy of confidences {score.nce:.3f}"


def _with_statistics(
    score: "Score", other: "Score | None", by: "Unit"
) -> tuple["Score", dict[str, Any]]:
    from senone.evaluation import confidence_interval, paired_test

    statistics: dict[str, Any] = {"resample": by, "interval": confidence_interval(score, by)}
    if other:
        statistics["difference"] = asdict(paired_test(score, other, by))
        new = [problem for problem in other.problems if problem not in score.problems]
        more = (replace(problem, subject=f"{problem.subject} in HYP2") for problem in new)
        score = replace(score, problems=(*score.problems, *more))
    return score, statistics


def _statistics_report(
    resample: str, interval: tuple[float, float], difference: dict[str, float] | None = None
) -> Iterator[str]:
    yield f"95% interval {interval[0]:.2f}% to {interval[1]:.2f}%, over {resample}s"
    if difference:
        line = "HYP less HYP2 {wer:+.2f} points (95% interval {low:+.2f} to {high:+.2f}), p {p:.2g}"
        better = "HYP" if difference["wer"] < 0 else "HYP2, after --against,"
        verdict = f"{better} is better" if difference["p"] < 0.05 else "that may be chance"
        yield f"{line.format_map(difference)}: {verdict}"


def _figures(counts: "Counts") -> list[str]:
    sizes = (counts.utterances, counts.words)
    edits = (counts.substitutions, counts.deletions, counts.insertions)
    return [*map(str, sizes + edits), *(f"{r:.2f}" for r in (counts.wer, counts.ser, counts.ler))]


def _pair_rows(pairs: Sequence["Pair"]) -> Iterator[str]:
    for first in range(0, len(pairs), _PAIRS_IN_ROW):
        part = pairs[first : first + _PAIRS_IN_ROW]
        rows = [
            ["  REF", *(pair.reference or "***" for pair in part)],
            ["  HYP", *(pair.hypothesis or "***" for pair in part)],
            ["", *(pair.edit.replace("C", "") for pair in part)],
        ]
        yield from filter(None, table(rows, figures=False))


def _boundary_report(score: "BoundaryScore") -> Iterator[str]:
    rows = []
    for level, errors in (("Words", score.words), ("Phones", score.phones)):
        if errors:
            header = ["", "Labels", "Found", *(f"{ms} ms" for ms in errors.within), "Mean error"]
            shares = (f"{share:.1f}%" for share in errors.within.values())
            mean = "-" if errors.mean_error is None else f"{errors.mean_error:.1f} ms"
            rows.append([level, str(errors.labels), str(errors.found), *shares, mean])
    yield from table([header, *rows])


def table(rows: Sequence[Sequence[str]], figures: bool = True) -> Iterator[str]:
    """Rows in columns. Figures, which follow the first column, are set to the right."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = []
        for column, (cell, width) in enumerate(zip(row, widths, strict=True)):
            padding = " " * (width - _width(cell))
            cells.append(padding + cell if figures and column else cell + padding)
        yield "  ".join(cells).rstrip()


def _width(text: str) -> int:
    """In a terminal's columns: none for a combining mark, two for a wide letter."""
    visible = [c for c in text if unicodedata.category(c) not in ("Mn", "Cf")]
    return len(visible) + sum(unicodedata.east_asian_width(c) in "WF" for c in visible)

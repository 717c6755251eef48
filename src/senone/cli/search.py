"""`senone search`"""

import textwrap
from pathlib import Path

import click

from senone.cli.common import (
    OUTPUT,
    PATH,
    Reading,
    corpus_options,
    finish,
    jobs_option,
    overwrite_option,
    report_option,
    scheduler_option,
)
from senone.cli.display import counted
from senone.runtime.files import check_output
from senone.runtime.progress import log


@click.command("search")
@click.argument("source", metavar="INPUT", type=PATH)
@click.option("-m", "--model", type=PATH, required=True, help="From `senone train` or `import`.")
@click.option("--words", type=PATH, required=True, help="A word or a phrase on each line.")
@click.option(
    "-o",
    "--output",
    metavar="HITS.csv",
    type=OUTPUT,
    help="The table of hits.  [default: standard output]",
)
@click.option(
    "--threshold",
    metavar="P",
    type=click.FloatRange(0, 1),
    default=0.5,
    help="The least probability of a hit.  [default: 0.5]",
)
@click.option("--lm", type=PATH, help="ARPA, or from `senone lm`.  [default: the model's own]")
@click.option("--lexicon", type=PATH, help="Pronunciations to add to the model's.")
@click.option(
    "--work", metavar="DIR", type=OUTPUT, help="Keep the index here.  [default: in your cache]"
)
@report_option
@corpus_options
@jobs_option
@scheduler_option
@overwrite_option
def command(
    source: Path,
    model: Path,
    words: Path,
    output: Path | None,
    threshold: float,
    lm: Path | None,
    lexicon: Path | None,
    work: Path | None,
    report: Path | None,
    reading: Reading,
    overwrite: bool,
) -> None:
    """Find words and phrases in recordings, also those that the model does not know.

    INPUT is a corpus, a folder of audio or one audio file. It is decoded only once: later searches
    use its index.
    """
    if output and report and output.resolve() == report.resolve():
        raise click.UsageError("give -o and --report different names")
    for path in filter(None, (output, report)):
        check_output(path, overwrite=overwrite)

    from senone.interop import load
    from senone.reading import read_corpus

    corpus = read_corpus(source, need_text=False, **reading)
    hits = load(model, lexicon=lexicon).search(corpus, words, threshold=threshold, lm=lm, work=work)
    if output:
        hits.write(output)
        log.info(f"Wrote {counted(len(hits), 'hit')} to {output}")
    else:
        click.echo(hits.as_csv(), nl=False)
    found = {hit.term for hit in hits}
    if unfound := [term for term in hits.terms if term not in found]:
        log.info(
            "No hit for %s: %s",
            counted(len(unfound), "term"),
            textwrap.shorten(", ".join(unfound), 200),
        )
    if report:
        from senone.reports import hit_report

        hit_report(hits, report)
    finish(hits.problems)

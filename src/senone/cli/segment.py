"""`senone segment`"""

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
)
from senone.cli.display import counted
from senone.runtime.files import check_output
from senone.runtime.progress import log


@click.command("segment")
@click.argument("source", metavar="INPUT", type=PATH)
@click.option(
    "-o",
    "--output",
    metavar="OUT",
    type=OUTPUT,
    help="Named .rttm, or for one recording .eaf or .TextGrid.  [default: RTTM on standard output]",
)
@click.option(
    "--speakers",
    metavar="N",
    type=click.IntRange(min=1),
    help="How many speak in each recording.  [default: found out]",
)
@corpus_options
@jobs_option
@overwrite_option
def command(
    source: Path, output: Path | None, speakers: int | None, reading: Reading, overwrite: bool
) -> None:
    """Find the utterances in recordings, and who speaks each.

    INPUT is one audio file, a folder of audio or a corpus. No model is needed. An .eaf or a
    .TextGrid gets a tier for each speaker, with empty annotations that `senone transcribe` fills.
    """
    if output and output.suffix.lower() not in (".rttm", ".eaf", ".textgrid"):
        raise click.UsageError(f"name the output .rttm, .eaf or .TextGrid, not {output.name}")
    if output:
        check_output(output, overwrite=overwrite)

    from senone.corpus.annotating import check_annotations, write_annotations
    from senone.labels import Alignment, format_alignments, write_alignments
    from senone.reading import read_corpus
    from senone.segmentation import segment

    corpus = read_corpus(source, need_text=False, **reading)
    if tiered := output if output and output.suffix.lower() != ".rttm" else None:
        check_annotations(tiered, corpus)
    segments = segment(corpus, speakers)
    channels = {u.name: u.channel_name for u in corpus.utterances}
    turns = [
        Alignment(u.id, (), u.start, u.end or 0, u.recording, u.speaker, channel=channels[u.name])
        for u in segments.utterances
    ]
    if tiered:
        write_annotations(tiered, turns, corpus)
    elif output:
        write_alignments(output, turns)
    else:
        click.echo(format_alignments(turns, "rttm"), nl=False)
    voices = counted(len({turn.speaker for turn in turns}), "speaker")
    log.info("Found %s of %s", counted(len(turns), "utterance"), voices)
    finish(segments.problems)

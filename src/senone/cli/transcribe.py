"""`senone transcribe`"""

from contextlib import nullcontext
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
    scheduler_option,
    work_option,
)
from senone.cli.display import counted
from senone.jobs.claims import claimed, left_overs, noting_outputs, work_folder
from senone.runtime.files import check_output
from senone.runtime.progress import log

_LONGEST_TURN = 10.0  # seconds of a whole recording, in the formats that are all about turns


@click.command("transcribe")
@click.argument("source", metavar="INPUT", type=PATH)
@click.option(
    "-m",
    "--model",
    type=PATH,
    required=True,
    help="From `senone train` or `import`, or an MFA archive.",
)
@click.option(
    "-o",
    "--output",
    metavar="HYP",
    type=OUTPUT,
    help="Lines of `ID WORD ...`, or by extension .eaf, .TextGrid, .ctm, .json, .csv, .srt, .vtt, "
    ".trn, .stm, .rttm or .mlf. X.words.vtt times each word.  [default: standard output]",
)
@click.option(
    "--format",
    type=click.Choice(["eaf", "textgrid"], case_sensitive=False),
    help="Make HYP a folder, with such a file for each recording.",
)
@click.option("--all-annotations", is_flag=True, help="Also those that have text, as for scoring.")
@click.option("--whole", is_flag=True, help="Give a long recording one line, not one a turn.")
@click.option("--lm", type=PATH, help="ARPA, or from `senone lm`.  [default: the model's own]")
@click.option(
    "--grammar", type=PATH, help="In place of an LM: JSGF, or a list of words or phrases."
)
@click.option("--no-reject", is_flag=True, help="Force all speech into the grammar's sentences.")
@click.option(
    "--decoder",
    type=click.Choice(["tree", "stack"]),
    default="tree",
    help="The stack decoder is slower, and asks any kind of LM during the search.  [default: tree]",
)
@click.option("--lexicon", type=PATH, help="Pronunciations to add to the model's.")
@click.option(
    "--lm-weight",
    metavar="W",
    type=click.FloatRange(0, 1000),
    help="How much the LM counts.  [default: the model's own]",
)
@click.option(
    "--word-penalty",
    metavar="P",
    type=click.FloatRange(-10_000, 10_000),
    help="Negative for fewer words.",
)
@click.option(
    "--beam",
    metavar="B",
    type=click.FloatRange(min=1),
    help="Wider is slower and more exact.  [default: about 170]",
)
@click.option("--no-adapt", is_flag=True, help="Do not adapt to each speaker.")
@click.option("--lattices", metavar="DIR", type=OUTPUT, help="Also write lattices, in HTK's SLF.")
@click.option(
    "--rate",
    type=int,
    metavar="HZ",
    help="The sampling rate of raw 16-bit audio on standard input.",
)
@click.option(
    "--pause",
    metavar="SECONDS",
    type=float,
    help="Ends an utterance on standard input.  [default: 0.6]",
)
@work_option
@corpus_options
@jobs_option
@scheduler_option
@overwrite_option
def command(
    source: Path,
    model: Path,
    output: Path | None,
    format: str | None,
    all_annotations: bool,
    whole: bool,
    lm: Path | None,
    grammar: Path | None,
    no_reject: bool,
    decoder: str,
    lexicon: Path | None,
    lm_weight: float | None,
    word_penalty: float | None,
    beam: float | None,
    no_adapt: bool,
    lattices: Path | None,
    rate: int | None,
    pause: float | None,
    work: Path | None,
    reading: Reading,
    overwrite: bool,
) -> None:
    """Recognise the words in recordings.

    INPUT is a corpus, a folder of audio or one audio file, of any length. Of an ELAN file or a
    TextGrid, the empty annotations are done; a HYP of its kind is a copy with these filled. With
    `-`, WAV or raw samples are read from standard input, and each utterance is printed as it ends.
    """
    if not (live := source == Path("-")) and (rate, pause) != (None, None):
        raise click.UsageError("--rate and --pause are for standard input; give - as INPUT")
    if lm and grammar:
        raise click.UsageError("give --lm or --grammar, not both")
    extension = output.suffix[1:].lower() if output else ""
    format = None if format == extension else format  # `-o X.eaf --format eaf` is no folder.
    to_fill = bool(format or extension in ("eaf", "textgrid"))
    if to_fill and (live or all_annotations):
        given = "standard input" if live else "--all-annotations"
        raise click.UsageError(
            f"{given} gives no .eaf or .TextGrid; for times name a .ctm or .json"
        )
    if format and not output:
        raise click.UsageError("--format needs a folder to write to; give -o")
    if output and not format:
        check_output(output, overwrite=overwrite)
    if live:
        from senone.cli.live import standard_input, transcribe_input

        audio = click.get_current_context().with_resource(standard_input())

    from senone.corpus import Corpus
    from senone.corpus.annotating import annotation_files, write_annotation_files
    from senone.corpus.turns import unwritten
    from senone.interop import load
    from senone.labels import check_format, format_alignments, format_of, write_alignments
    from senone.reading import read_corpus
    from senone.runtime.errors import nothing_done
    from senone.search.lattice import LatticeFolder
    from senone.segmentation import Segmenter

    ours = left_overs(work_folder(output, is_folder=bool(format))) if output else set()
    folder = LatticeFolder(lattices, overwrite=overwrite, left_overs=ours) if lattices else None
    corpus = Corpus(())
    if not live:
        corpus = read_corpus(source, need_text=False, to_fill=to_fill, **reading)
    files = annotation_files(output, corpus, format) if output and to_fill else {}
    for path in files if format else ():
        check_output(path, overwrite=overwrite or path.resolve() in ours)
    corpus = corpus if all_annotations else unwritten(corpus, strictly=to_fill)
    check_format(format_of(output or ""), (u.recording for u in corpus.utterances))
    recogniser = load(model, lexicon=lexicon).recogniser(
        lm,
        grammar=grammar,
        reject=not no_reject,
        decoder=decoder,
        lm_weight=lm_weight,
        word_penalty=word_penalty,
        beam=beam,
        adapt=not no_adapt,
        lattices=lattices is not None,
    )
    claim = output and claimed(
        output, is_folder=bool(format), overwrite=overwrite or bool(format), keep=work
    )
    with claim or nullcontext() as default_work:
        if live:
            transcribe_input(audio, recogniser, rate, pause, reading.get("channel"), output, folder)
            return
        is_of_turns = to_fill or format_of(output or "") == "rttm"
        longest = _LONGEST_TURN if is_of_turns else Segmenter.longest
        results = recogniser.transcribe_corpus(corpus, work=work or default_work, longest=longest)
        if corpus.utterances and not results:
            raise nothing_done(results.problems)
        results = results if whole else results.in_turns()
        with noting_outputs(default_work) if default_work else nullcontext():
            for result in results:
                if folder and result.lattice:
                    folder.write(result.id, result.lattice)
            write_annotation_files(files, results)
        if output:
            if not files:
                write_alignments(output, results)
            log.info("Wrote the words of %s to %s", counted(len(results), "utterance"), output)
        else:
            click.echo(format_alignments(results), nl=False)
    finish(results.problems)

"""`senone align`"""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from senone.cli.common import (
    OUTPUT,
    PATH,
    Reading,
    corpus_options,
    encoder_option,
    finish,
    jobs_option,
    lexicon_options,
    overwrite_option,
    report_option,
    scheduler_option,
    work_option,
)
from senone.cli.display import counted
from senone.jobs.claims import claimed, left_overs, noting_outputs, work_folder
from senone.runtime.files import check_output
from senone.runtime.progress import log

if TYPE_CHECKING:
    from senone.labels import Alignment
    from senone.recognition import Results

_FORMATS = ["textgrid", "eaf", "ctm", "phone-ctm", "json", "csv", "durations", "mlf"]
_FORMATS += ["srt", "vtt", "word-vtt", "ass", "clips", "ljspeech"]
_MOST_SHOWN = 10


@click.command("align")
@click.argument("source", metavar="INPUT", type=PATH)
@click.option(
    "-o",
    "--output",
    metavar="DIR",
    type=OUTPUT,
    required=True,
    help="Gets a file for each recording.",
)
@click.option(
    "-m", "--model", type=PATH, help="A trained model.  [default: a built-in one, for any language]"
)
@lexicon_options
@click.option("--language", metavar="CODE", help="Take eSpeak NG's pronunciations, such as `fi`.")
@click.option(
    "--recipe",
    type=click.Choice(["pretrained"]),
    help="Learn from the hidden states of a speech encoder too, for hard recordings.",
)
@encoder_option
@click.option("--train", is_flag=True, help="Not needed: with no model, it trains where that pays.")
@click.option("--save-model", metavar="FILE", type=OUTPUT, help="Keep what is learnt, for -m.")
@click.option(
    "--format",
    "formats",
    type=click.Choice(_FORMATS, case_sensitive=False),
    multiple=True,
    default=["textgrid"],
    show_default=True,
    help="May be given several times. `mlf` is one file for all, aligned.mlf.",
)
@click.option(
    "--hop",
    metavar="SECONDS|SAMPLES/RATE",
    help="The frame step of `--format durations`, such as 0.0125 or 256/22050.",
)
@click.option("--lines", is_flag=True, help="Take each line of a transcript for a sentence.")
@click.option(
    "--clip-length",
    metavar="LEAST MOST",
    type=click.FloatRange(0, 600),
    nargs=2,
    help="In seconds, for `--format clips` or `ljspeech`.  [default: 1 15]",
)
@click.option("--no-adapt", is_flag=True, help="With -m: one pass, without speaker adaptation.")
@click.option("--syllables", is_flag=True, help="Also give the syllables of each word.")
@click.option("--ipa", is_flag=True, help="Write English phones in IPA, not in ARPAbet.")
@click.option("--states", is_flag=True, help="Also give the HMM states of each phone.")
@click.option(
    "--keep-words", is_flag=True, help="Give an interval even to words that seem unspoken."
)
@work_option
@report_option
@corpus_options
@jobs_option
@scheduler_option
@overwrite_option
def command(
    source: Path,
    output: Path,
    model: Path | None,
    language: str | None,
    recipe: Literal["pretrained"] | None,
    encoder: str | None,
    train: bool,
    save_model: Path | None,
    lexicon: Path | None,
    rules: str | None,
    formats: tuple[str, ...],
    hop: str | None,
    lines: bool,
    clip_length: tuple[float, float] | None,
    no_adapt: bool,
    syllables: bool,
    ipa: bool,
    states: bool,
    keep_words: bool,
    work: Path | None,
    report: Path | None,
    reading: Reading,
    overwrite: bool,
) -> None:
    """Find the times of the words and phones of transcripts.

    INPUT is a corpus, a folder or one audio file, in any language and of any length. X.lab, X.txt,
    X.eaf or X.TextGrid is the transcript of X.wav; of tiers, those that hold what is said are
    aligned. So are X.srt, X.vtt and X.ass, which come back with new times for their cues.
    """
    built_in = {"train": train, "rules": rules, "language": language, "save-model": save_model}
    built_in |= {"recipe": recipe, "encoder": encoder}
    if model and (given := [name for name, value in built_in.items() if value]):
        raise click.UsageError(f"give --model or --{given[0]}, not both")
    if no_adapt and not model:
        raise click.UsageError("--no-adapt is for a --model; the built-in ones need to adapt")
    if rules and language:
        raise click.UsageError("give --rules or --language, not both")
    if ("durations" in formats) != (hop is not None):
        raise click.UsageError("--format durations and --hop go together")
    if clip_length and not {"clips", "ljspeech"} & set(formats):
        raise click.UsageError("--clip-length is for --format clips or ljspeech")
    step = None if hop is None else _seconds(hop)
    ours = left_overs(work_folder(output, is_folder=True))
    for path in filter(None, (report, save_model)):
        check_output(path, overwrite=overwrite or Path(os.path.realpath(path)) in ours)

    from senone.alignment.clips import LENGTHS
    from senone.alignment.outputs import AlignmentFolder
    from senone.jobs.work import Disposable
    from senone.labels import in_ipa, with_syllables
    from senone.reading import read_corpus
    from senone.runtime.errors import nothing_done

    with claimed(output, is_folder=True, keep=work) as default_work:
        corpus = read_corpus(source, all_splits=True, **reading)
        folder = AlignmentFolder(
            corpus,
            output,
            formats,
            hop=step,
            lines=lines,
            clip_lengths=clip_length or LENGTHS,
            overwrite=overwrite,
            left_overs=ours,
        )
        if save_model and (save_model in folder or save_model == report):
            raise click.UsageError(f"{save_model} is a result; give --save-model another name")
        kept = work or Disposable(default_work)
        relabellings = [with_syllables] * syllables + [in_ipa] * ipa

        def write_ahead(alignments: list["Alignment"]) -> None:
            with noting_outputs(default_work):
                folder.write_ahead(alignments)

        on_batch = None if relabellings else write_ahead
        if model:
            from senone.interop import load

            results = load(model, lexicon=lexicon).align_corpus(
                corpus,
                states=states,
                keep_words=keep_words,
                adapt=not no_adapt,
                work=kept,
                on_batch=on_batch,
            )
        else:
            from senone.default_alignment import align_corpus

            results = align_corpus(
                corpus,
                lexicon=lexicon,
                rules=rules,
                language=language,
                recipe=recipe,
                encoder=encoder,
                save_model=save_model,
                states=states,
                keep_words=keep_words,
                work=kept,
                on_batch=on_batch,
            )
        if not results:
            raise nothing_done(results.problems)
        for relabel in relabellings:
            results = replace(results, utterances=tuple(map(relabel, results)))
        with noting_outputs(default_work):
            problems = folder.write(results)
            if report:
                from senone.reports import alignment_report

                alignment_report(results, corpus, report, str(source))
    log.info("Aligned %s; the results are in %s", counted(len(results), "utterance"), output)
    _summarise(results, folder.doubts)
    if report:
        log.info("The report is in %s", report)
    finish([*results.problems, *problems])


def _seconds(hop: str) -> float:
    from fractions import Fraction

    try:
        if 0.0001 <= (seconds := float(Fraction(hop[:40]))) <= 1:
            return seconds
    except (ValueError, ZeroDivisionError, OverflowError):
        pass
    raise click.BadParameter(
        "give seconds, like 0.0125, or samples/rate, like 256/22050", param_hint="--hop"
    )


def _summarise(results: "Results[Alignment]", doubts: Path) -> None:
    from senone.model import doubtful

    if results.notes:
        log.info("Taken for notes, and given no time: %s", ", ".join(results.notes))
    if results.unknown_words:
        words = ", ".join(f"{word} ({count})" for word, count in results.unknown_words.items())
        log.info("Words whose sounds are guessed, or else aligned as `spn` (times): %s", words)
    if lacking := sum(bool(alignment.unspoken) for alignment in results):
        log.warning(
            "In %d of the utterances, words of the transcript were not heard, and have no times "
            "without --keep-words.",
            lacking,
        )
    if worst := doubtful(results):
        count = counted(len(worst), "utterance")
        log.info("Check %s by ear. All are in %s; the worst first:", count, doubts)
    for alignment in worst[:_MOST_SHOWN]:
        spans = [f"{doubt.start:.2f} s {doubt.label[:60]}" for doubt in alignment.doubts[:3]]
        spans = spans or ["it fits poorly as a whole"]
        more = [f"and {len(alignment.doubts) - 3} more"] * (len(alignment.doubts) > 3)
        chance = f"probability {alignment.probability:.2f}"
        log.info("  %s: %s", alignment.id, "; ".join([chance, *spans, *more]))
    if len(worst) > _MOST_SHOWN:
        log.info("  and %d more", len(worst) - _MOST_SHOWN)

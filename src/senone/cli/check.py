"""`senone check`"""

from pathlib import Path

import click

from senone.cli.common import PATH, Reading, corpus_options, finish, jobs_option, lexicon_options


@click.command("check")
@click.argument("corpus", type=PATH)
@click.option("-m", "--model", type=PATH, help="Check the words against this trained model.")
@lexicon_options
@corpus_options
@jobs_option
def command(
    corpus: Path,
    model: Path | None,
    lexicon: Path | None,
    rules: str | None,
    reading: Reading,
) -> None:
    """Tell what is in CORPUS, and what is wrong with it."""
    from senone.lexicon import check_corpus, load_lexicon
    from senone.reading import read_corpus

    if model is None:
        pronunciations = load_lexicon(lexicon, rules)
    else:
        from senone.interop import load

        pronunciations = load_lexicon(load(model, lexicon=lexicon).lexicon, rules)
    utterances = read_corpus(corpus, allow_empty=True, all_splits=True, **reading)
    report = check_corpus(utterances, pronunciations, training=model is None)
    unknown = sum(report.unknown.values())
    share = unknown / max(report.words, 1)
    rows = {
        "Hours": f"{report.duration / 3600:.2f} ({report.duration:.0f} s)",
        "Speakers": report.speakers,
        "Utterances": report.utterances,
        "Rates": ", ".join(f"{rate} Hz ({count})" for rate, count in report.rates.items()),
        "Problems": len(report.problems),
        "Words": f"{report.words} ({report.distinct_words} different)",
        "Unknown words": f"{unknown} ({len(report.unknown)} different, {share:.1%} of the text)",
    }
    lines = [f"{name:<15}{value}" for name, value in rows.items()]
    lines += [f"{count:>7}  {word}" for word, count in report.unknown.items()]
    if report.letters:
        lines.append(f"{'Marks as letters':<17}{' '.join(report.letters)}")
    if report.approximated:
        lines.append(f"{'Unseen letters':<15}in {len(report.approximated)} words")
        lines += [f"{'':>7}  {word}: {how}" for word, how in report.approximated.items()]
    if report.unspoken:
        lines.append(f"{'Not spoken':<15}{sum(report.unspoken.values())} notes and symbols")
        lines += [f"{count:>7}  {note}" for note, count in report.unspoken.items()]
    click.echo("\n".join(lines))
    finish(report.problems)

"""`senone check`"""

from pathlib import Path

import click

from senone.cli.common import PATH, Channel, corpus_options, finish, jobs_option, lexicon_options


@click.command("check")
@click.argument("corpus", type=PATH)
@lexicon_options
@corpus_options
@jobs_option
def command(
    corpus: Path, lexicon: Path | None, rules: str | None, channel: Channel, run_commands: bool
) -> None:
    """Tell what is in CORPUS, and what is wrong with it."""
    from senone.corpus import read_corpus
    from senone.lexicon import check_corpus, load_lexicon

    pronunciations = load_lexicon(lexicon, rules)
    found = read_corpus(
        corpus, channel=channel, run_commands=run_commands, allow_empty=True, all_splits=True
    )
    report = check_corpus(found, pronunciations)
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
    click.echo("\n".join(lines))
    finish(report.problems)

"""The page of a score: errors by speaker, confusions and aligned sentences."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from senone.corpus import Vocabulary
from senone.evaluation import BoundaryScore, Score
from senone.reports.markup import (
    Html,
    data,
    facts,
    left_out,
    row,
    searchable,
    section,
    table,
    tag,
    write_page,
)
from senone.reports.plots import Bars, Curve, Curves, HeatMap, figure
from senone.runtime.files import PathLike

_MOST_BARS, _MOST_LISTED, _MOST_IN_MATRIX = 30, 50, 64
_NOTHING = "∅"

Sentences = dict[str, list[str | tuple[str | None, str | None] | None]]
"""By id: each correct word, and the two sides of each error."""
Confusions = Counter[tuple[str | None, str | None]]


def score_report(score: Score | BoundaryScore, path: PathLike, subtitle: str = "") -> None:
    """Write an HTML page of what `senone.score` or `senone.score_boundaries` gave.

    Examples
    --------
    >>> score_report(senone.score("new", model.transcribe_corpus("new")), "errors.html")
    """
    about, problems = tag("p", subtitle), left_out(score.problems)
    if isinstance(score, BoundaryScore):
        write_page(path, "Boundary errors", about, _boundaries(score), problems)
        return
    unit, rate = ("Phone", "PER") if score.phones else ("Word", "WER")
    headline = {
        rate: f"{score.wer:.2f}%",
        "Correct": f"{score.correct:.2f}%",
        "Sentence errors": f"{score.ser:.1f}%",
        **({} if score.phones else {"Letter errors": f"{score.ler:.2f}%"}),
        f"{unit}s": score.words,
        "Substituted": score.substitutions,
        "Deleted": score.deletions,
        "Inserted": score.insertions,
    }
    sentences: Sentences = {
        id: [(pair[0] or pair[1]) if pair.edit == "C" else pair[:2] for pair in pairs]
        for id, pairs in score.pairs.items()
    }
    write_page(
        path,
        f"{unit} errors",
        about,
        facts(headline),
        section("Speakers", _speakers(score, unit, rate)),
        section("Confusions", _confusions(_count(sentences, score.phones)))
        if score.errors
        else None,
        section(
            "Sentences",
            tag("p", "The reference is above, and what was recognised below.", class_="note"),
            searchable("Find an id or a word", ["Most errors first", "In order"]),
        ),
        problems,
        data("sentences", [*sentences.items()]),
        script="scores.js",
    )


def _speakers(score: Score, unit: str, rate: str) -> Html:
    worst = sorted(score.speakers.items(), key=lambda item: -item[1].wer)
    rows = [
        [name, c.utterances, c.words, c.substitutions, c.deletions, c.insertions, c.wer, c.ser]
        for name, c in worst
    ]
    counts = np.array([cells[2:6] for cells in rows[:_MOST_BARS]])
    shares = 100 * counts[:, 1:] / np.maximum(counts[:, :1], 1)
    bars = Bars(
        [name for name, _ in worst[:_MOST_BARS]],
        dict(zip(["Substituted", "Deleted", "Inserted"], shares.T, strict=True)),
        f"{rate} (%)",
    )
    caption = f"The worst {_MOST_BARS} of {len(rows):,}." if len(rows) > _MOST_BARS else None
    header = ["Speaker", "Utterances", f"{unit}s", "Sub", "Del", "Ins", rate, "SER"]
    return row(figure(bars, caption), table(header, rows, decimals=1))


def _count(sentences: Sentences, phones: bool) -> Confusions:
    """How often each word became each other. Spellings that scoring takes for one word are one."""
    spelled: Confusions = Counter()
    for item, count in Counter(chain.from_iterable(sentences.values())).items():
        spelled[item if isinstance(item, tuple) else (item, item)] += count
    if phones:
        return spelled
    references, hypotheses = zip(*(pair for pair, _ in spelled.most_common()), strict=True)
    key = Vocabulary(sorted({*filter(None, references)})).key
    usual = {key(word): word for word in reversed(references + hypotheses) if word}
    counts: Confusions = Counter()
    for (reference, hypothesis), count in spelled.items():
        counts[reference and usual[key(reference)], hypothesis and usual[key(hypothesis)]] += count
    return counts


def _confusions(counts: Confusions) -> Iterator[Html]:
    def link(reference: str | None, hypothesis: str | None, count: int) -> Html:
        pair = f" {reference or _NOTHING}→{hypothesis or _NOTHING} "
        return tag("a", count, href="#find", data_find=pair)

    def rows_of(has_reference: bool, has_hypothesis: bool) -> list[list[object]]:
        pairs = (p for p in errors if (bool(p[0]), bool(p[1])) == (has_reference, has_hypothesis))
        return [[*filter(None, p), link(*p, counts[p])] for p in islice(pairs, _MOST_LISTED)]

    errors = [pair for pair, _ in counts.most_common() if pair[0] != pair[1]]
    lists = {
        "Substitutions": (["Said", "Recognised"], rows_of(True, True)),
        "Deletions": (["Said"], rows_of(True, False)),
        "Insertions": (["Recognised"], rows_of(False, True)),
    }
    yield tag("p", "The most frequent. A count leads to its sentences.", class_="note")
    yield row(
        table([*header, "Times"], rows, title) for title, (header, rows) in lists.items() if rows
    )
    labels = sorted({label for pair in counts for label in pair if label})
    if len(labels) <= _MOST_IN_MATRIX:
        sides = [*labels, None]
        times = [[(a != b and counts[a, b]) or np.nan for b in sides] for a in sides]
        names = [*labels, _NOTHING]
        matrix = HeatMap(times, names, names, "Recognised", "Said", "Times", decimals=0)
        caption = f"Errors alone. The column {_NOTHING} has deletions, and the row insertions."
        yield figure(matrix, caption)


def _boundaries(score: BoundaryScore) -> Iterator[Html]:
    levels = {name: e for name, e in (("Words", score.words), ("Phones", score.phones)) if e}
    within = {
        f"{name} within 25 ms": f"{errors.within[25]:.1f}%" for name, errors in levels.items()
    }
    yield facts({"Recordings": score.recordings, **within})
    curves = [
        Curve(name, [*errors.within], [*errors.within.values()]) for name, errors in levels.items()
    ]
    yield figure(Curves(curves, "Tolerance (ms)", "Boundaries within it (%)"))
    yield table(
        ["", "Labels", "Found", *(f"{ms} ms (%)" for ms in curves[0].x), "Mean error (ms)"],
        [[name, e.labels, e.found, *e.within.values(), e.mean_error] for name, e in levels.items()],
        decimals=1,
    )

"""Scoring many outputs for one test corpus."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from senone.corpus import Corpus
from senone.evaluation import Counts, score
from senone.experiments.system import SystemSettings
from senone.lexicon import Lexicon
from senone.runtime.errors import Problem


def count_errors(
    corpus: Corpus,
    texts: Sequence[Mapping[str, str]],
    system: SystemSettings,
    lexicon: Lexicon | None,
) -> tuple[list[dict[str, Counts]], list[Problem]]:
    """The counts by utterance of each of `texts`, and the utterances that cannot be scored.

    Neighbouring weights mostly agree, so each distinct hypothesis is scored once.
    """
    test = {utterance.id: utterance for utterance in corpus.utterances}
    numbers: dict[tuple[str, str], str] = {}
    rows = [
        {id: numbers.setdefault((id, hypotheses.get(id, "")), str(len(numbers))) for id in test}
        for hypotheses in texts
    ]
    scored = score(
        Corpus(tuple(replace(test[id], id=n) for (id, _), n in numbers.items())),
        {n: text for (_, text), n in numbers.items()},
        system.costs,
        phones=bool(system.recipe.phones),
        lexicon=lexicon,
    )
    counts, ids = scored.by_utterance, {n: id for (id, _), n in numbers.items()}
    problems = [replace(problem, subject=ids[problem.subject]) for problem in scored.problems]
    return [{id: counts[n] for id, n in row.items() if n in counts} for row in rows], problems

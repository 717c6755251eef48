"""Fit the constants behind word confidences, grammar rejection and keyword search, and print them.

    python models/word_confidence.py DATA ENGLISH_TEXT

DATA holds the corpora libri, malayalam, learners and an4, of which only `train` is read.
ENGLISH_TEXT is the .xz text behind libri's LM. Each recogniser of held_out.py hears ten minutes
of clean speech and ten of spoiled speech under each of its LMs, and five of each under grammars.
"""

import sys
from collections import Counter
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

import held_out
import numpy as np

from senone import SenoneError, using_jobs
from senone.corpus import Utterance, normalise, split_words
from senone.keywords.index import KeywordIndex, queries_of
from senone.keywords.indexing import Entry
from senone.keywords.postings import postings_of, units_of
from senone.keywords.scoring import match_evidence
from senone.recognition.grammar_search import GrammarSearch
from senone.recognition.rejection import Verifier, phrases_of
from senone.search.lattice import Hypothesis, best_path, confident_words
from senone.search.lattice.calibration import fit_logistic
from senone.training.calibration import labelled_evidence

INSIDE_ODDS = 4.0  # Half of the trials' speech is outside the grammar; less of a user's is.


def recognised(recogniser, utterances):
    """The reference and the lattice of each utterance that has one."""
    texts = {u.id: split_words(u.text) for u in utterances}
    return [(texts[t.id], t.lattice) for t in recogniser.transcribe_corpus(utterances) if t.lattice]


def lm_trials(setups):
    """The model, all its held-out speech, and the results of each."""
    random = np.random.default_rng(0)
    for _, model, lms, speech in setups:
        for lm in lms.values():
            recogniser = model.recogniser(lm, lattices=True)
            for spoiled in False, True:
                sample = held_out.sample(speech, random, spoiled=spoiled).utterances
                yield model, speech, recognised(recogniser, sample)


def grammar_trials(setups):
    """The reference and verifier of each utterance, and whether it is in its grammar."""
    random = np.random.default_rng(0)
    for name, model, _, speech in setups:
        phrases = held_out.phrases(model, speech[:120] if "libri" in name else speech, random)
        for spoiled in False, True:
            sample = held_out.sample(phrases, random, spoiled=spoiled, seconds=300).utterances
            for grammar, task in held_out.grammar_tasks(sample, random):
                try:
                    recogniser = model.recogniser(grammar=grammar)
                except SenoneError:  # A word cannot be pronounced.
                    continue
                verifiers = verifiers_of(recogniser, task, model.front_end.hop)
                for utterance in (u for u in task if u.id in verifiers):
                    reference = split_words(utterance.text)
                    yield reference, verifiers[utterance.id], grammar.allows(reference)


def verifiers_of(recogniser, utterances, hop):
    """What the search judges each utterance by. Its score carries that out of the recogniser."""
    verifiers = []

    def note(_, lattice, speech):
        verifiers.append(Verifier(lattice, speech, hop))
        return Hypothesis((), len(verifiers) - 1)

    with patch.object(GrammarSearch, "_best", note), using_jobs(1):
        return {t.id: verifiers[int(t.score)] for t in recogniser.transcribe_corpus(utterances)}


def word_coefficients(under_lms):
    references, lattices = zip(*(row for *_, results in under_lms for row in results), strict=True)
    return fit_logistic(*labelled_evidence(lattices, references, normalise))


def rejection_coefficients(under_grammars):
    """Commands that were taken for other commands are left out."""
    rows, answers = [], []
    for reference, verifier, is_inside in under_grammars:
        best = best_path(verifier.lattice)
        if best.words and (not is_inside or normalise(best.text) == normalise(" ".join(reference))):
            rows.append(verifier.evidence(best.words, phrases_of(best.words)))
            answers += [is_inside] * len(rows[-1])
    coefficients = fit_logistic(np.concatenate(rows), answers)
    coefficients[0] += np.log(INSIDE_ODDS)
    return coefficients


def search_examples(model, results, others, random):
    """The evidence for each match and whether it is right, in all, a 4th and a 16th of a trial.

    The terms are the rarer words of that part or of all, some pairs of words, and some of `others`,
    which are not spoken. A term's best matches in an utterance are right, as many as it has.
    """
    system = model.system()
    units = units_of(system, sorted({word for _, lattice in results for word in lattice.words}))
    entries, spoken = [], Counter()
    for n, (reference, lattice) in enumerate(results):
        parts = postings_of(lattice, confident_words(lattice).words, units, system)
        entries.append((Utterance(str(n), "", None, ""), Entry([("", p) for p in parts], [])))
        keys = [*map(system.lexicon.key, reference)]
        spoken.update((term, n) for term in (*keys, *map(" ".join, pairwise(keys))))
    others = {*map(system.lexicon.key, others)}
    whole, tasks = range(len(results)), []
    for step in 1, 4, 16:
        parts = [whole[n::step] for n in range(step)]
        tasks += [(part, part) for part in parts] + [(part, whole) for part in parts[1:7]]
    for numbers, scope in tasks:
        left = Counter({key: count for key, count in spoken.items() if key[1] in numbers})
        counts = Counter(term for term, n in spoken.elements() if n in scope)
        words = [term for term, n in counts.items() if " " not in term and n <= 20]
        pairs = random.permutation([term for term in counts if " " in term])[: len(words) // 6]
        absent = random.permutation(sorted(others - counts.keys()))[: len(words) // 3]
        index = KeywordIndex(system, [entries[n] for n in numbers], ())
        queries = queries_of([*words, *pairs.tolist(), *absent.tolist()], system)[0]
        if queries and index.size:
            matches, terms = index.matches([*queries.values()]), [*queries]
            slots = index.size * len(scope) // len(numbers)
            is_right = np.zeros(len(matches), bool)
            for n in np.argsort(-matches["probability"]).tolist():
                key = terms[matches["term"][n]], int(index.owners[matches["part"][n]][0].id)
                is_right[n] = left[key] > 0
                left[key] -= 1
            yield match_evidence(matches, index.size, slots), is_right


def search_coefficients(under_lms):
    random, examples = np.random.default_rng(0), []
    for model, speech, results in under_lms:
        others = {word for u in speech for word in split_words(u.text)}
        examples += search_examples(model, results, others, random)
    return fit_logistic(*map(np.concatenate, zip(*examples, strict=True)))


def main(data, text):
    setups = list(held_out.setups(Path(data), text))
    under_lms, under_grammars = list(lm_trials(setups)), grammar_trials(setups)
    print("search/lattice/calibration.py:", word_coefficients(under_lms).round(3).tolist())
    print("recognition/rejection.py:", rejection_coefficients(under_grammars).round(3).tolist())
    print("keywords/scoring.py:", search_coefficients(under_lms).round(3).tolist())


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])

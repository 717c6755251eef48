"""Slow textbook versions of back-off and Kneser-Ney, over dictionaries of tuples."""

import math
import random
from collections import Counter
from functools import cache
from itertools import combinations

import numpy as np

LN_10 = math.log(10)


def arpa_text(table, order):
    """`table` maps n-grams to (log10 probability, log10 back-off or None)."""
    levels = [[gram for gram in table if len(gram) == n] for n in range(1, order + 1)]
    lines = ["\\data\\", *(f"ngram {n}={len(level)}" for n, level in enumerate(levels, 1))]
    for n, level in enumerate(levels, 1):
        lines += ["", f"\\{n}-grams:"]
        for gram in level:
            prob, backoff = table[gram]
            lines.append(f"{prob}\t{' '.join(gram)}" + ("" if backoff is None else f"\t{backoff}"))
    return "\n".join([*lines, "", "\\end\\", ""])


def random_table(seed, order, closed):
    """Unsorted n-grams with arbitrary weights. Unless `closed`, their parts may be missing."""
    rng = random.Random(seed)
    grams = {(word,) for word in ["<s>", "</s>", "<unk>", *"abc"]}
    for _ in range(rng.randrange(40) if order > 1 else 0):
        gram = rng.choices("abc", k=rng.randint(2, order))
        gram[0], gram[-1] = rng.choice([gram[0], "<s>"]), rng.choice([*"abc", "</s>"])
        ends = combinations(range(len(gram) + 1), 2) if closed else [(0, len(gram))]
        grams |= {tuple(gram[first:last]) for first, last in ends}
    table = {}
    for gram in rng.sample(sorted(grams), len(grams)):
        backoff = round(rng.uniform(-1, 0.3), 4) if len(gram) < order else None
        table[gram] = round(rng.uniform(-3, -1), 4), rng.choice([backoff, backoff, None])
    return table


def backed_off(table, history, word):
    """Natural log probability."""
    if (*history, word) in table:
        return table[*history, word][0] * LN_10
    return (table.get(history, (0, 0))[1] or 0) * LN_10 + backed_off(table, history[1:], word)


def walk(score, start, symbols):
    """The log probability of each symbol in turn, and the last state."""
    log_probs, states = [], np.array([start])
    for symbol in symbols:
        log_prob, states = score(states, np.array([symbol]))
        log_probs.append(float(log_prob[0]))
    return log_probs, int(states[0])


def word_scores(model, words):
    return walk(model.score, model.start, map(model.words.index, words))[0]


def zipf_sentences(seed, count, size=300):
    rng = random.Random(seed)
    weights = [1 / rank**1.3 for rank in range(1, size + 1)]
    words = [f"w{rank}" for rank in range(size)]
    return [rng.choices(words, weights, k=rng.randint(1, 9)) for _ in range(count)]


def kneser_ney(sentences, order, vocabulary_size):
    """P(word | history) as Chen and Goodman define it."""
    raw = Counter()
    for sentence in sentences:
        padded = ("<s>", *sentence, "</s>")
        for n in range(1, order + 1):
            raw.update(padded[i : i + n] for i in range(len(padded) - n + 1))
    counts = Counter(gram[1:] for gram in raw if len(gram) > 1)
    counts.update({g: c for g, c in raw.items() if len(g) == order or g[0] == "<s>"})
    del counts["<s>",]

    @cache
    def discount(n, count):
        t = Counter(c for gram, c in counts.items() if len(gram) == n)
        k = min(count, 3)
        return k and k - (k + 1) * t[1] / (t[1] + 2 * t[2]) * t[k + 1] / t[k]

    def probability(history, word):
        n = len(history) + 1
        lower = probability(history[1:], word) if history else 1 / vocabulary_size
        seen = [c for gram, c in counts.items() if gram[:-1] == history]
        count = counts[*history, word]
        reserved = sum(discount(n, c) for c in seen)
        return (count - discount(n, count) + reserved * lower) / sum(seen) if seen else lower

    return probability


def table_of(model):
    """The n-grams of a model, as `arpa_text` takes them."""
    ngrams, table = model.ngrams, {}
    for order, span in enumerate(ngrams.spans(), 1):
        indices = np.arange(span.start, span.stop)
        for at, row in zip(indices, ngrams.spelled_out(indices, order), strict=True):
            weights = float(ngrams.log_probs[at]) / LN_10, float(ngrams.backoffs[at]) / LN_10
            table[tuple(model.words[symbol] for symbol in row)] = weights
    return table


def assert_sums_to_one(model, sentences):
    """After every start of every sentence."""
    everything = np.arange(len(model.words), dtype=np.int32)
    for sentence in sentences:
        state = model.start
        for word in [*sentence, "</s>"]:
            log_probs, after = model.score(np.full_like(everything, state), everything)
            assert abs(np.exp(log_probs, dtype=float).sum() - 1) < 1e-4
            state = after[model.words.index(word) if word in model.words else model.unknown]


def topical_documents(seed, count):
    """Sentences, with an empty one after each document. Topic A has the words A0, A1 and so on."""
    rng, sentences = random.Random(seed), []
    for document in range(count):
        kinds = ["w", "ABCD"[document % 4]]
        for _ in range(20):
            sentences.append([f"{rng.choice(kinds)}{rng.randrange(30)}" for _ in range(6)])
        sentences.append([])
    return sentences

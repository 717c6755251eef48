import itertools
import json
import lzma
import random

import numpy as np
import pytest
from safetensors.numpy import load, save

from senone.lexicon import GARBAGE
from senone.lexicon.g2p import G2P
from senone.lexicon.g2p_search import best_paths
from senone.lm import estimate_from_symbols
from senone.runtime.errors import SenoneError
from senone.runtime.parallel import using_jobs

ONSETS = {"b": "B", "l": "L", "t": "T", "s": "S", "sh": "SH", "x": "K S", "kn": "N", "c": "K"}
VOWELS = {"a": "AA1", "e": "EH0", "i": "IY2", "o": "OW1", "oo": "UW1"}


def invented_words(seed, count):
    """A language with digraphs, silent letters, a letter of two phones and a soft c."""
    rng = random.Random(seed)
    words = {}
    while len(words) < count:
        syllables = [
            (rng.choice([*ONSETS]), rng.choice([*VOWELS])) for _ in range(rng.randint(2, 4))
        ]
        sounds = [
            f"{'CH' if onset + vowel in ('ce', 'ci') else ONSETS[onset]} {VOWELS[vowel]}"
            for onset, vowel in syllables
        ]
        words["".join(map("".join, syllables))] = tuple(" ".join(sounds).split())
    return list(words.items())


@pytest.fixture(scope="module")
def g2p():
    return G2P.train(invented_words(0, 1000)[:800])


def best(g2p, *words):
    return [guesses[0].phones if guesses else None for guesses in g2p.spell(words)]


def test_the_rules_of_a_language_carry_over_to_new_words(g2p):
    words, phones = zip(*invented_words(0, 1000)[800:], strict=True)
    assert best(g2p, *words) == list(phones)


def test_case_and_unseen_accents_and_punctuation_do_not_matter(g2p):
    assert best(g2p, "BOLA", "bólà", "bøła", "bo-la") == 4 * [("B", "OW1", "L", "AA1")]


@pytest.mark.parametrize(
    "word",
    ["", "ba2", "63", "дом", "домa", "--", "<bo>", "ba" * 51, "ba" * 10**5],
    ids=lambda word: word[:9],
)
def test_some_words_stay_unknown(g2p, word):
    assert best(g2p, word, "ba") == [None, ("B", "AA1")]


def test_an_accent_that_was_seen_counts():
    entries = [(a + b, (a.upper(), {"e": "@", "é": "E"}[b])) for a in "bdfg" for b in "eé"]
    assert best(G2P.train(entries), "bédé", "bede") == [("B", "E", "D", "E"), ("B", "@", "D", "@")]


def test_a_script_whose_letters_are_syllables():
    sounds = {
        "山": ("sh", "a", "n"),
        "水": ("sh", "w", "ei"),
        "马": ("m", "a"),
        "人": ("r", "e", "n"),
    }
    entries = [(a + b, sounds[a] + sounds[b]) for a, b in itertools.permutations(sounds, 2)]
    assert best(G2P.train(entries), "马山水") == [sounds["马"] + sounds["山"] + sounds["水"]]


def test_hangul_syllables_that_were_never_seen_are_read_by_their_letters():
    sounds = {"가": "k a", "나": "n a", "노": "n o", "모": "m o", "미": "m i", "기": "k i"}
    g2p = G2P.train((syllable, phones.split()) for syllable, phones in sounds.items())
    assert best(g2p, "고마") == [("k", "o", "m", "a")]


def test_runners_up_come_only_where_the_dictionary_is_in_doubt():
    entries = [(c + "a", (c, vowel)) for c in "bdfg" for vowel in ("a", "ei")]
    entries += [(c + "o", (c, "o")) for c in "bdfgk"]
    doubtful, plain = G2P.train(entries).spell(["ka", "ko"])
    assert {guess.phones for guess in doubtful} == {("k", "a"), ("k", "ei")}
    assert [guess.probability for guess in doubtful] == pytest.approx([1, 1])
    assert [guess.phones for guess in plain] == [("k", "o")]


def test_tiny_dictionaries():
    digits = (
        "zero Z IH R OW,one W AH N,two T UW,three TH R IY,four F AO R,five F AY V,"
        "six S IH K S,seven S EH V AH N,eight EY T,nine N AY N"
    )
    entries = [(word, tuple(phones)) for word, *phones in map(str.split, digits.split(","))]
    words, phones = zip(*entries, strict=True)
    assert best(G2P.train(entries), *words) == list(phones)
    assert best(G2P.train(entries), "ten") != [None]
    assert best(G2P.train([("a", ["AH"])]), "aa") == [("AH", "AH")]
    for useless in [
        [],
        [("a", [])],
        [("a", [GARBAGE])],
        [("1", ["W", "AH", "N"])],
        [("a", ["A"] * 1000)],
    ]:
        empty = G2P.train(useless)
        assert G2P.from_parts(empty.to_json(), empty.to_arrays()).spell(["a"]) == [()]


@pytest.mark.parametrize("seed", range(5))
def test_the_search_finds_the_best_of_all_paths(seed):
    rng = np.random.default_rng(seed)
    model = estimate_from_symbols(
        [*"abcdef", "<s>", "</s>"], rng.integers(6, size=200), [5] * 40, 4
    )
    letters = rng.integers(3, size=4, dtype=np.int32)
    paths = np.array(list(itertools.product(*([2 * c, 2 * c + 1] for c in letters), [model.end])))
    totals, states = 0, np.full(len(paths), model.start)
    for symbols in paths.T:
        log_probs, states = model.score(states, symbols)
        totals += log_probs
    word = letters, np.array([0, 4]), np.ones((1, 2), bool)
    scores, found = best_paths(model.automaton, np.array([0, 2, 4, 6]), *word)
    assert scores[0, :3] == pytest.approx(np.sort(totals)[::-1][:3], abs=1e-4)
    assert found[0].tolist() == paths[totals.argmax(), :-1].tolist()


def test_neither_threads_nor_the_order_of_entries_change_the_result():
    entries = invented_words(1, 9000)
    with using_jobs(1):
        first = G2P.train(entries)
    with using_jobs(3):
        second = G2P.train(entries[::-1])
    assert first.to_json() == second.to_json()
    np.testing.assert_array_equal(first.symbols, second.symbols)


def test_saving_and_loading(g2p):
    loaded = G2P.from_parts(json.loads(json.dumps(g2p.to_json())), load(save(g2p.to_arrays())))
    words = [word for word, _ in invented_words(2, 300)]
    assert loaded.spell(words) == g2p.spell(words)


def test_damaged_parts_are_refused(g2p):
    graphones, arrays = g2p.to_json()["graphones"], g2p.to_arrays()
    for damaged in [None, 3, graphones[:-1], graphones[::-1], [[], *graphones], [["a", 1]]]:
        with pytest.raises(SenoneError, match="damaged"):
            G2P.from_parts({"graphones": damaged}, arrays)
    for name, array in [
        ("symbols", arrays["symbols"][1:]),
        ("symbols", arrays["symbols"] + 100),
        ("symbols", -arrays["symbols"].astype(np.int32)),
        ("lengths", arrays["lengths"][None]),
    ]:
        with pytest.raises(SenoneError, match="damaged"):
            G2P.from_parts(g2p.to_json(), arrays | {name: array})
    with pytest.raises(SenoneError, match="damaged"):
        G2P.from_parts({}, {})


def test_english_words_held_out_of_cmudict(shared):
    variants = {}
    for line in lzma.decompress((shared / "corpora/text/cmudict.txt.xz").read_bytes()).splitlines():
        word, *phones = line.translate(None, b"012").decode().split()
        variants.setdefault(word, []).append(tuple(phones))
    held_out = list(variants)[::20]
    training = variants.keys() - held_out
    g2p = G2P.train((word, phones) for word in training for phones in variants[word])
    guesses = zip(held_out, best(g2p, *held_out), strict=True)
    assert np.mean([phones not in variants[word] for word, phones in guesses]) <= 0.27


def test_a_huge_dictionary_is_sampled(monkeypatch):
    monkeypatch.setattr("senone.lexicon.g2p.MOST_TRAINING_LETTERS", 1000)
    words = [f"{n:012b}".replace("0", "a").replace("1", "b") for n in range(1001)]
    g2p = G2P.train((word, word.upper()) for word in words)
    assert 900 < len(g2p.symbols) <= 1000
    assert g2p.spell(["abba"])[0][0].phones == tuple("ABBA")

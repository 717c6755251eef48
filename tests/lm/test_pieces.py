import json
import math
import random
import unicodedata
from itertools import product

import kenlm
import morfessor
import pytest

from senone import lm
from senone.lexicon import Lexicon
from senone.lexicon.letters import Letters as Spelling
from senone.lexicon.pieces import look_up_pieces
from senone.lm.pieces import Letters, Morphs, Segmentation, Syllables, in_pieces, read_segmentation
from senone.lm.pieces.morphs import learn_morphs
from senone.lm.pieces.scoring import cut_for
from senone.lm.subword_marks import grouped, has_subwords, marked
from senone.runtime.errors import SenoneError

STEMS = "talo auto kirja koulu katu laiva juna kala puisto kissa lintu sauna".split()  # noqa: SIM905
ENDINGS = [
    a + b for a in ("", "ssa", "lla", "sta", "lle", "ksi") for b in ("", "kin", "mme", "han")
]
WORDS = [stem + ending for stem in STEMS for ending in ENDINGS]


def joined(labels):
    return ["".join(bodies) for bodies in grouped(labels)]


def sentences(count, seed=0):
    rng = random.Random(seed)
    return [rng.choices(WORDS, k=rng.randint(1, 5)) for _ in range(count)]


def text_file(path, lines):
    path.write_text("".join(" ".join(line) + "\n" for line in lines), "utf-8")
    return path


def test_marks():
    assert marked(["un", "break", "able"]) == ["un+", "+break+", "+able"]
    assert joined(["un+", "+break+", "+able", "c++", "+", "it"]) == [
        "unbreakable",
        "c++",
        "+",
        "it",
    ]
    assert has_subwords(["a+", "+b", "c"])
    assert not has_subwords(["A+", "+1", *WORDS])


@pytest.mark.parametrize(
    ("language", "words"),
    [
        ("finnish", "ka-la kart-ta kors-si tie-to kas-vi-en lau-an-tai kor-ke-uu-den maa-il-ma"),
        ("finnish", "hy-gi-e-ni-a yö stres-si ai-ot-tu vaa'-an"),
        ("turkish", "a-ra-ba türk-çe sa-at kork-mak ilk öğ-ret-men"),
        ("indic", "മ-ല-യാ-ളം അ-വൻ കാ-ക്ക-യ്ക്ക് സർ-ക്കാർ हि-न्दी ज-गत् வ-ணக்-கம்"),
    ],
)
def test_syllables(language, words):
    cut = Syllables(language).cut(words.replace("-", "").split())
    assert " ".join(map("-".join, cut)) == words


def test_the_language_is_told_from_the_letters_or_asked_for():
    assert Syllables().cut(["päivää"]) == [["päi", "vää"]]
    assert Syllables().cut(["şair"]) == [["şa", "ir"]]
    with pytest.raises(SenoneError, match="--syllables"):
        Syllables().cut(["nothing", "but", "english"])


@pytest.mark.parametrize(
    "units", [Letters(), Morphs(), *map(Syllables, ("finnish", "turkish", "indic"))]
)
def test_pieces_spell_the_word_and_keep_marks_with_their_letters(units):
    rng = random.Random(0)
    words = {"a" + "".join(rng.choices("akıɛ\u0303\u0301കി്ംൻत्", k=n % 90)) for n in range(400)}
    for word, pieces in zip(words, units.cut([*words]), strict=True):
        assert "".join(pieces) == word
        assert not any(unicodedata.category(piece[0])[0] == "M" for piece in pieces)


@pytest.mark.parametrize("weight", [0.5, 1.0, 2.0])
def test_morphs_cost_what_morfessor_says_and_no_more_than_its_own(weight):
    words = random.Random(0).sample(WORDS, 200)
    morphs, cost = learn_morphs(words, Morphs(weight))
    judge = morfessor.BaselineModel(corpusweight=weight)
    judge.load_data([(1, word) for word in words])
    for word, pieces in zip(words, morphs, strict=True):
        judge._set_compound_analysis(word, pieces, ptype="flat")
    assert cost == pytest.approx(judge.get_cost(), abs=0.2)

    random.seed(0)
    morfessor.utils.show_progress_bar = False
    peer = morfessor.BaselineModel(corpusweight=weight)
    peer.load_data([(1, word) for word in words])
    assert cost < 1.02 * peer.train_batch()[1]


def test_morphs_are_the_true_ones():
    cut = dict(zip(WORDS, Morphs().cut(WORDS), strict=True))
    assert cut["talossakin"] == ["talo", "ssa", "kin"] and cut["kirjamme"] == ["kirja", "mme"]


def test_case_tags_and_plus_signs():
    text = in_pieces([["Işık", "[noise]", "ışık"], ["aß", "a+"]], Letters())
    assert [joined(each) for each in text.sentences] == [["ışık", "[noise]", "ışık"], ["aß", "a＋"]]


@pytest.mark.parametrize(
    "content",
    [
        "talo ssa\nauto\n",
        "\ufeffTALO+ +SSA\r\n\r\nauto",
        "talossa\ttalo ssa\nauto\tauto\n",
        "talossa talo ssa\n",
        "talo\tssa\n",
        "# Output from Morfessor\n3 talo + ssa\n1 auto\n",
    ],
)
def test_the_users_segmentation(content, tmp_path):
    (tmp_path / "cuts").write_text(content, "utf-8", newline="")
    cut = read_segmentation(tmp_path / "cuts").cut(["talossa", "auto", "muu"])
    assert cut == [["talo", "ssa"], ["auto"], ["muu"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a b\nക ി\n", "line 2: .*combining"),
        ("flies\tfly s\n", "line 1: .*spell"),
        ("", "no words"),
    ],
)
def test_bad_segmentations(content, message, tmp_path):
    (tmp_path / "cuts").write_text(content, "utf-8")
    with pytest.raises(SenoneError, match=message):
        read_segmentation(tmp_path / "cuts")


def cuts(word):
    for marks in product(["", " "], repeat=len(word) - 1):
        yield marked("".join(map(str.__add__, word, [*marks, ""])).split())


def test_a_words_probability_is_the_sum_over_its_cuts(cli, tmp_path):
    cli(
        "lm", "train", text_file(tmp_path / "a", sentences(300)), "--units", "morph", "-o", "m.arpa"
    )
    peer, model = kenlm.Model("m.arpa"), lm.read_arpa("m.arpa")
    test, total = [["talossa", "Kala"], ["uusi"], ["juna", "zzz", "autokin"]], 0
    for sentence in test:
        ways = [[c for c in cuts(w.lower()) if all(p in peer for p in c)] for w in sentence]
        texts = product(*([*map(" ".join, each)] or ["<unk>"] for each in ways))
        total += math.log(sum(10 ** peer.score(" ".join(text)) for text in texts))
    result = lm.perplexity(model, test)
    assert (result.words, result.unknown_words) == (6, 1)
    assert result.perplexity == pytest.approx(math.exp(-total / 9), rel=1e-4)

    cut = ["talo+ +ssa kala", "u+ +u+ +s+ +i"]
    text_file(tmp_path / "b", map(str.split, cut))
    printed = json.loads(cli("lm", "perplexity", "m.arpa", "b", "--json").stdout)
    assert (printed["words"], printed["pieces"]) == (3, 7)
    assert printed["perplexity_a_piece"] == pytest.approx(10 ** (-sum(map(peer.score, cut)) / 9))
    assert "2.33 a word" in cli("lm", "perplexity", "m.arpa", "b").stdout


def test_a_text_is_cut_to_suit_a_model():
    text = in_pieces([*sentences(300), [], ["talo"]], Morphs())
    assert text.sentences[-2:] == [[], ["talo"]]
    model = lm.estimate(text.sentences, 2, text.vocabulary)
    assert cut_for(model, [["Talossakin", "zzz"], []]) == [["talo+", "+ssa+", "+kin", "zzz"], []]


def test_a_model_that_follows_the_topic_is_told_the_pieces_so_far():
    text, told = in_pieces(sentences(300), Morphs()), []
    model = lm.estimate(text.sentences, 2, text.vocabulary)

    class Listener:
        words, start, end, unknown = model.words, model.start, model.end, model.unknown
        score = model.score

        def focused(self, sentences):
            told.append(sentences)
            return model

    test = [["talossa"], ["kala"], [], ["juna"]]
    found, plain = lm.perplexity(Listener(), test), lm.perplexity(model, test)
    assert found.perplexity == pytest.approx(plain.perplexity)
    assert told == [[], [["talo+", "+ssa"]], []]


def test_a_mixture_of_pieces_is_fitted_on_plain_words():
    texts = [[word] for word in WORDS[:144]], [[word] for word in WORDS[144:]]
    cut = [in_pieces(text, Letters()) for text in texts]
    mixture = lm.Mixture.of([lm.estimate(each.sentences, 4, each.vocabulary) for each in cut])
    assert mixture.fitted(texts[1]).weights[1] > 0.9


def test_the_unit_options(cli, tmp_path):
    text_file(tmp_path / "a", sentences(50))
    (tmp_path / "cuts").write_text("\n".join(f"{w[:3]} {w[3:]}" for w in WORDS))
    for piece, *options in [
        ("+t+", "letter"),
        ("kou+", "syllable", "--syllables", "finnish"),
        ("kir+", "cuts"),
        ("talo+", "morph", "--morph-weight", "0.8"),
    ]:
        cli("lm", "train", "a", "-o", "m.arpa", "--overwrite", "--units", *options)
        assert piece in lm.read_arpa("m.arpa").words
    assert "'morph'?" in cli("lm", "train", "a", "-o", "x", "--units", "morphs", status=1).stderr
    cli("lm", "train", "a", "-o", "x", "--morph-weight", "2", status=2)
    cli("lm", "train", "a", "-o", "x", "--units", "morph", "--morph-weight", "nan", status=1)


@pytest.mark.parametrize("units", [Letters(), Morphs(), Syllables("turkish")])
def test_every_piece_of_a_word_with_punctuation_can_be_said(units):
    words = [f"{stem}{sign}{end}" for stem in STEMS for sign in "'-:." for end in ("da", "nin")]
    words += [*WORDS, "'ali", "boys'", "a.-b"]
    pieces = in_pieces([words], units).sentences[0]
    assert joined(pieces) == words
    assert all(word.pronunciations for word in look_up_pieces(Lexicon(speller=Spelling()), pieces))


def test_a_model_is_one_of_pieces_however_few_words_were_cut():
    words = ["".join(letters) for letters in product("abcdef", repeat=4)]
    text = in_pieces([words], Segmentation([["ab", "cd"]]))
    model = lm.estimate(text.sentences, 2, text.vocabulary)
    assert has_subwords(model.words) and not lm.perplexity(model, [["abcd", "fed"]]).unknown_words


def test_a_users_model_of_pieces_may_answer_with_lists():
    text = in_pieces(sentences(50), Letters())
    model = lm.estimate(text.sentences, 2, text.vocabulary)

    class Plain:
        words, start, end, unknown = model.words, model.start, model.end, model.unknown

        def score(self, states, symbols):
            return [each.tolist() for each in model.score(states, symbols)]

    assert cut_for(Plain(), [["talo"]]) == cut_for(model, [["talo"]])
    found, expected = (lm.perplexity(each, [["talo"]]).perplexity for each in (Plain(), model))
    assert found == pytest.approx(expected)

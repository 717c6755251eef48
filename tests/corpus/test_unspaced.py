import random
from itertools import pairwise, product

import pytest

import senone
from senone.corpus import Vocabulary, split_words
from senone.corpus.unspaced import is_segmented, rival_arcs, segment
from senone.lexicon import Lexicon, Pronunciation
from senone.lm.text import read_sentences


def lexicon_of(words):
    return Lexicon({word: [Pronunciation(("a",))] for word in words.split()})


@pytest.mark.parametrize(
    ("words", "text", "cut"),
    [
        ("研究 研究生 生命 命 起源", "研究生命起源。", "研究 生命 起源"),
        ("我 买 了 台", "“我买了2台iPhone，3.5%！”", "我 买 了 2 台 iPhone 3.5%"),
        ("卡拉ok 唱", "唱卡拉OK[笑]魑魅", "唱 卡拉OK [笑] 魑 魅"),
        ("私 は です だ って", "「私はジョンです」、だって。", "私 は ジョン です だ って"),
        ("がっこう", "か\u3099っこう", "か\u3099っこう"),
        ("ฉัน กิน ข้าว ตา ตาก", "ฉันกินข้าว ตากลม", "ฉัน กิน ข้าว ตาก ลม"),
        ("ຂ້ອຍ ກິນ ເຂົ້າ", "ຂ້ອຍກິນເຂົ້າ", "ຂ້ອຍ ກິນ ເຂົ້າ"),
        ("ខ្ញុំ ញ៉ាំ បាយ", "ខ្ញុំញ៉ាំបាយ។", "ខ្ញុំ ញ៉ាំ បាយ"),
        ("ထမင်း စား တယ်", "ထမင်းစားတယ်။", "ထမင်း စား တယ်"),
    ],
)
def test_text_is_cut_into_the_lexicons_words(words, text, cut):
    assert split_words(text, lexicon_of(words)) == cut.split()


@pytest.mark.parametrize(
    "cut", ["你 好 世 界", "きょ う は コー ヒー", "ไป เที่ ย ว", "ខ្ញុំ បា យ", "မြန် မာ"]
)
def test_with_no_lexicon_it_is_cut_into_characters(cut):
    assert split_words(cut.replace(" ", "")) == cut.split()


def test_spaces_between_words_are_kept_and_those_between_clauses_are_not():
    assert is_segmented("我们 是 学生\n他 喜欢 音乐") and is_segmented("ฉัน กิน ข้าว แล้ว")
    assert not any(
        map(is_segmented, ["你好\n谢谢", "我们都是学生 他很喜欢音乐", "ฉันกินข้าวแล้ว วันนี้อากาศดี"])
    )
    assert split_words("我们 是 中国人", lexicon_of("中国 人")) == ["我们", "是", "中国人"]
    assert lexicon_of("中国 人").pronounce("中国人")[0].phones == ("a", "a")


@pytest.mark.parametrize("seed", range(20))
def test_cuts_agree_with_brute_force(seed):
    rng = random.Random(seed)
    words = {"一", "二", *("".join(rng.choices("一二", k=rng.randint(2, 4))) for _ in range(6))}
    text, prefixes = "".join(rng.choices("一二", k=9)), Vocabulary(words).prefixes
    edges = ([0, *(n for n in range(1, 9) if on[n - 1]), 9] for on in product((0, 1), repeat=8))
    cuts = [[*pairwise(e)] for e in edges if all(text[a:b] in words for a, b in pairwise(e))]
    fewest = min(map(len, cuts))
    best = segment(text, prefixes)
    assert "".join(best) == text and {*best} <= words and len(best) == fewest
    near = {span for cut in cuts if len(cut) <= fewest + 1 for span in cut}
    assert {arc[:2] for arc in rival_arcs(text, prefixes)} == near


def test_errors_are_counted_in_characters_unless_the_reference_has_words():
    result = senone.score({"a": "今日はコーヒー。"}, {"a": "今日 は コーラ"})
    assert (result.words, result.errors) == (7, 2)
    result = senone.score({"a": "我们 是 学生"}, {"a": "我们 是 先生"})
    assert (result.words, result.errors) == (3, 1)


def test_a_language_models_text_is_cut_too(tmp_path):
    (tmp_path / "text").write_text("我们是学生，他不是。\n", "utf-8")
    assert [*read_sentences(tmp_path / "text")] == [[*"我们是学生他不是"]]
    assert [*read_sentences(tmp_path / "text", ["我们", "学生"])] == [
        ["我们", "是", "学生", *"他不是"]
    ]


def test_lm_train_takes_a_lexicons_words(cli, tmp_path):
    (tmp_path / "text").write_text("我们是学生。\n", "utf-8")
    (tmp_path / "words").write_text("我们 w o m e n\n学生 x e s e\n", "utf-8")
    cli("lm", "train", "text", "--lexicon", "words", "-o", "lm.arpa")
    assert {"我们", "是", "学生"} <= {*senone.lm.load_lm("lm.arpa").words}


def test_a_repeated_character_makes_no_endless_stretch():
    assert {word.label for word in lexicon_of("哈 哈哈").words_of("哈" * 2000)} == {"哈哈"}

import io
import lzma

import pytest

from senone.lexicon import GARBAGE, PAUSE, read_lexicon, unit_of
from senone.runtime.errors import SenoneError


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "dict").write_bytes(text.encode())
        return read_lexicon(tmp_path / "dict")

    return read


def listed(lexicon):
    return {key: [" ".join(way.phones) for way in ways] for key, ways in lexicon.items()}


@pytest.mark.parametrize(
    "text",
    [
        "a AH0\na EY1\n'em AH0 M\ncafé K AE F EY1\n",
        "\ufeff\r\na\tAH0\r\n\r\n  'em  AH0\tM \r\ncafe\u0301 K AE F EY1\r\na EY1\r\na AH0",
        ";;; a note\nA  AH0\nA(2)  EY1\n'EM  AH0 M\nCAFÉ  K AE F EY1\n",
        "# my words\na AH0\na(2) EY1 # the letter\n’em AH0 M\ncafé K AE F EY1 #french\n",
        "a 1.0 AH0\na 0.5 EY1\n'em 1 AH0 M\ncafé 1e-2 K AE F EY1\n",
        "word,phones\r\na,AH0\r\na,EY1\r\n'em,AH0 M\r\ncafé,K AE F EY1\r\n",
        'My words;;\n"a";"AH0";\na;EY1;"so; rare"\n\'em;AH0 M;\ncafé; K AE F EY1;French\n',
        "a\tAH0\tthe article\na\tEY1\tletter name\n'em\tAH0 M\tshort pronoun\ncafé\tK AE F EY1\n",
        "word\tphone1\tphone2\na\tAH0\na\tEY1\n'em\tAH0\tM\ncafé\tK\tAE\tF\tEY1\n",
        "id,Word,Phones\n1,a,AH0\n2,a,EY1\n3,'em,AH0 M\n4,café,K AE F EY1\n",
        "note\tIPA\tword\nweak\tAH0\ta\n\tEY1\ta\nshort\tAH0 M\t'em\nFrench\tK AE F EY1\tcafé\n",
        "a|AH0\na|EY1\n'em|AH0 M\ncafé|K AE F EY1\n",
        "a AH0,,\na EY1,,\n'em AH0 M,,\ncafé K AE F EY1,,\n",
        "a,AH0,,,\na,EY1,,,\n'em,AH0,M,,\ncafé,K,AE,F,EY1\n",
        "a 1 AH0\na 1 EY1\n'em 1 AH0 M\ncafé 1 K AE F EY1\n",
        "a\t0.99\t0.1\t1.3\t1.0\tAH0\na\t1\t0.0\t0.0\t0.0\tEY1\n"
        "'em\tAH0 M\ncafé\t0.5\tK AE F EY1\n",
        "a [A] AH0 sp\na [] 0.5 EY1 sp\n\\'em [THEM ALL] AH0 M sp\ncaf\\303\\251 K AE F EY1 sp\n",
        "a AH0 sp\na AH0 sil\n'a' EY1 sp\n\"'em\" AH0 M sp\ncafé K AE F EY1 sp\n",
    ],
)
def test_formats_give_the_same_lexicon(read, text):
    assert listed(read(text)) == {"a": ["AH0", "EY1"], "'em": ["AH0 M"], "café": ["K AE F EY1"]}


def test_probabilities(read):
    lexicon = read("a 1.0 AH\na\t0.25\t0.1\t1.3\t1.0\tEY\na 0.0 AA\n")
    assert [way.probability for way in lexicon.pronounce("a")] == [1.0, 0.25, 1e-6]


def test_any_symbol_is_a_word_or_a_phone(read):
    entries = {
        "err": ["3:"],
        "y": ["1 t"],
        "œuf": ["9 f"],
        "ty": ["t 1"],
        "#": ["t 1 f"],
        '"quote': ['k w "oU t'],
        ";semi": ["t # f"],
        "(2)": ["t u"],
        "jɛ̃": ["j ɛ̃"],
    }
    assert listed(read("".join(f"{word} {ways[0]}\n" for word, ways in entries.items()))) == entries


def test_phones_are_composed_and_phrases_joined(read):
    lexicon = read("pão\tp a\u0303 o\nsão paulo\ts ã o\no\to u\n")
    assert lexicon.phones == ("o", "p", "s", "u", "ã")
    assert lexicon.spellings == ("pão", "são_paulo", "o")


def test_silence_and_noise_are_no_speech_phones(read):
    text = "!SIL sil\n<s> SIL\n<unk> spn\n[laughter] lau\n++UM++ +UM+\nxyzzy spn\n<ah> a\nha h a\n"
    lexicon = read(text)
    units = [ways[0] for ways in listed(lexicon).values()]
    assert units == [PAUSE, PAUSE, GARBAGE, GARBAGE, GARBAGE, GARBAGE, "a", "h a"]
    assert lexicon.phones == ("a", "h")


def test_real_phones_with_those_names_survive(read):
    entries = {"wasp": ["w o sp"], "spin": ["sp i n"], "sp": ["sp"], "sil": ["s i l"]}
    entries |= {"basil": ["ba sil"], "noise": ["noise"]}
    assert listed(read("".join(f"{word} {ways[0]}\n" for word, ways in entries.items()))) == entries


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (";;; nothing\n", "no entries"),
        ("a AH\n\nb\n", "line 3: b has no phones"),
        ("a 1.0 AH\nb 0.5\n", "line 2: b has a probability but no phones"),
        ("a 1.0 AH\nb 2.5 B\n", "line 2: 2.5 is no probability"),
        ("a 0,5 AH\n", "line 1: 0,5 is no probability"),
        ('at,AE T\nbe,"B" IY\n', "line 2: .* save it with tabs"),
        ("caf\\351 K AE F\n", "line 1: .* not UTF-8"),
        pytest.param("".join(f"w{n} /p{n}/\n" for n in range(3000)), "put spaces", id="unparted"),
    ],
)
def test_faults_name_the_line(read, text, message):
    with pytest.raises(SenoneError, match=message):
        read(text)


def test_only_arpabet_vowels_lose_their_digit():
    phones = ["AH0", "ey1", "ER2", "AH", "a1", "ai2", "T1", "3", "AA3"]
    assert list(map(unit_of, phones)) == ["AH", "ey", "ER", *phones[3:]]


def test_other_toolkits_dictionaries(shared, read):
    htk = read_lexicon(shared / "formats/htk-voxforge/dict")
    monophones = (shared / "formats/htk-voxforge/monophones1").read_text().split()
    assert set(htk.phones) == set(monophones) - {"sil", "sp"}
    assert listed(htk)["sent-end"] == [PAUSE]

    sphinx = read_lexicon(shared / "formats/sphinx-an4/an4.dic")
    assert listed(sphinx)["and"] == ["AE N D", "AH N D"]
    assert read_lexicon(shared / "formats/sphinx-an4/an4.filler").phones == ()

    text = lzma.decompress((shared / "corpora/text/cmudict.txt.xz").read_bytes()).decode()
    cmudict = read(text)
    assert len(set(map(unit_of, cmudict.phones))) == 39
    assert sum(len(ways) for _, ways in cmudict.items()) == len(set(text.splitlines()))


@pytest.mark.parametrize(
    "text",
    [
        '"she"\t"S i"\r\n"see"\t"s i"\r\n"is"\t"""i s"\r\n"i"\t"i"\r\n',
        'she\tS i\tcheck with Ann\nsee\ts i\t\nis\t"i s\tverb\ni\ti\t"two\nlines"\n',
        'she\ther\tS i\t12\nsee\tto look\ts i\t3\nis\tto be\t"i s\t7\ni\tme too\ti\t1\n',
        'My words\t\t\n\nWord\tPhones\tNotes\nshe\tS i\t\nsee\ts i\t\nis\t"i s\t\ni\ti\t\n\t\t\n',
        'word\tipa\nshe\tS i\nsee\ts i\nis\t"i s\ni\ti\n',
        'she\tS\ti\nsee\ts\ti\nis\t"i\ts\ni\ti\n',
    ],
)
def test_tables_as_spreadsheets_save_them(read, text):
    assert listed(read(text)) == {"she": ["S i"], "see": ["s i"], "is": ['"i s'], "i": ["i"]}


def test_misplaced_columns_of_phones_are_refused(read):
    with pytest.raises(SenoneError, match="phones in its first column"):
        read("S i\tshe\ns i\tsee\n")
    with pytest.raises(SenoneError, match="line 2: two columns hold phones"):
        read("she\tS i\nsee\ts i\tS i\n")


def test_a_plain_list_of_words(read):
    assert read('\ufeffOne\r\n\r\n"two"\t\r\nOne\r\n').word_list == ("One", "two")


def test_a_dictionary_may_be_compressed_or_open(tmp_path):
    (path := tmp_path / "words.dict.xz").write_bytes(lzma.compress(b"at AE T\n"))
    with path.open("rb") as file:
        for source in (path, file, io.BytesIO(b"at AE T\n")):
            assert listed(read_lexicon(source)) == {"at": ["AE T"]}

import pytest

from senone.acoustic import ContextTree, Inventory, Topology
from senone.acoustic.inventory import GENDER, LEFT, POSITION, RIGHT, STATE, UNIT, word_specific_unit
from senone.acoustic.phonetics import phonetic_classes
from senone.acoustic.question_files import read_questions
from senone.acoustic.questions import Questions, listed_questions
from senone.acoustic.tying import Tying
from senone.runtime.errors import SenoneError

ARPABET = (
    "AA AE AH AO AW AY B CH D DH EH ER EY F G HH IH IY JH K L M N NG OW OY P R S SH T TH UH UW V W "
    "Y Z ZH"
)


def inventory_of(phones):
    return Inventory.of_phones(phones.split(), Topology.left_to_right(3))


def spelled(inventory, units):
    return " ".join(inventory.units[unit] if unit else "pause" for unit in sorted(units))


def classes_of(phones, **side):
    inventory = inventory_of(phones)
    classes = phonetic_classes(inventory.units, **side)
    return {name: spelled(inventory, units) for name, units in classes.items()}


def questions_in(path, phones=ARPABET):
    inventory = inventory_of(phones)
    questions, _ = listed_questions(str(path), inventory)
    return [(column, name, spelled(inventory, units)) for column, units, name in questions]


@pytest.mark.parametrize("case", [str.upper, str.lower])
def test_arpabet_has_the_textbook_classes(case):
    classes = classes_of(case(ARPABET))
    expected = {
        "Vowel": "AA AE AH AO AW AY EH ER EY IH IY OW OY UH UW",
        "Nasal": "M N NG",
        "Affricate": "CH JH",
        "Voiceless Fricative": "F HH S SH TH",
        "Glide": "W Y",
        "Velar": "G K NG",
        "Labial": "B F M P V W",
        "High Front": "IH IY",
        "Diphthong": "AW AY EY OW OY",
    }
    assert {name: classes[name].upper() for name in expected} == expected


def test_a_left_neighbour_counts_by_how_it_ends():
    classes = classes_of(ARPABET, at_end=True)
    assert (classes["High Front"], classes["Postalveolar"]) == ("AY EY IH IY OY", "CH JH SH ZH")


def test_ipa_is_read_with_its_diacritics():
    classes = classes_of("a aː ã y j r t̪ t̪ʰ t͡ʃ ʤ ʈ ɳ ç ˈi sil 7")
    expected = {
        "Vowel": "a aː y ã ˈi",
        "Long": "aː",
        "Nasalised": "ã",
        "Dental": "t̪ t̪ʰ",
        "Aspirated": "t̪ʰ",
        "Affricate": "t͡ʃ ʤ",
        "Retroflex": "ɳ ʈ",
        "Fricative": "ç",
        "Silence": "pause sil",
    }
    assert {name: classes[name] for name in expected} == expected
    assert not any("7" in members for members in classes.values())


def test_a_class_is_asked_of_each_unit_of_a_context(tmp_path):
    path = tmp_path / "classes.txt"
    path.write_bytes(b"\xef\xbb\xbf# Mine\r\n\r\nV: aa1, iy\r\nNo sound :\tsil zz \r\n")
    assert questions_in(path) == [
        (column, *each) for each in [("V", "AA IY"), ("No sound", "pause")] for column in range(3)
    ]


def test_case_matters_where_it_tells_phones_apart(tmp_path):
    (tmp_path / "sampa").write_text("Close: I i: ?")
    assert questions_in(tmp_path / "sampa", "i I i: e ?")[0][2] == "? I i:"


def test_the_own_phones_of_a_word_are_in_the_classes_of_their_phones(tmp_path):
    (tmp_path / "classes").write_text("Nasal: n")
    shapes = dict.fromkeys(["IH", "N", word_specific_unit("N", "in")], Topology.left_to_right(3))
    for source in ("phonetic", str(tmp_path / "classes")):
        assert (LEFT, {3, 4}, "Nasal") in listed_questions(source, Inventory.of(shapes))[0]


def test_htk_patterns_name_their_side(tmp_path):
    (tmp_path / "tree.hed").write_text(
        'RO 100 stats\nQS "L_Nasal" { m-*,n-*,\n "ng-*" }\nQS \'R_A\' {*+a?}\n'
        'QS C_b { *-b+*,b+*,*-b }\nQS "R_Any" { *+* }\nTB 350 "ST_b_2_" {("b","*-b+*").state[2]}\n'
    )
    assert questions_in(tmp_path / "tree.hed") == [
        (LEFT, "L_Nasal", "M N NG"),
        (RIGHT, "R_A", "AA AE AH AO AW AY"),
        (UNIT, "C_b", "B"),
        (RIGHT, "R_Any", ARPABET),
    ]


def test_a_real_hhed_script_is_read_whole(shared):
    path = shared / "formats" / "htk-voxforge" / "tree.hed"
    assert len(read_questions(path)) == path.read_text().count("\nQS")
    assert {(RIGHT, "R_Nasal", "M N NG"), (LEFT, "L_Silence", "pause")} < set(questions_in(path))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Nasal: m n\nStop p t", "line 2: expected a name"),
        ("Nasal:", "line 1"),
        ('\nQS "a" { m-*\nQS "b" { n-* }', "line 2: expected QS"),
        ('QS "a" { m-*,*+n }', "line 1: .* same side"),
        ('QS "a" { m-a+n }', "line 1: m-a.n must name one phone"),
        ("# nothing", "from 1 to"),
        ("Click: ǀ ǃ", "name none of the phones"),
    ],
)
def test_a_faulty_file_is_refused_by_name(tmp_path, text, message):
    (tmp_path / "mine.txt").write_text(text, "utf-8")
    with pytest.raises(SenoneError, match=f"mine.txt.*{message}"):
        questions_in(tmp_path / "mine.txt")


def test_phones_of_no_known_alphabet_need_a_file(tmp_path, caplog):
    inventory = inventory_of("അ ഇ ക")
    for settings in [{"questions": "phonetic"}, {"roots": "vowels"}]:
        with pytest.raises(SenoneError, match="file"):
            Tying(**settings).check_units(inventory)
    (tmp_path / "classes").write_text("Vowel: അ ഇ", "utf-8")
    Tying(roots="vowels", questions=tmp_path / "classes").check_units(inventory)
    assert "questions has: ക" in caplog.text


def test_a_tree_names_its_questions():
    inventory = inventory_of("a m n")
    named = {
        "left is Nasal": (LEFT, [3, 4], "Nasal"),
        "right in {pause a}": (RIGHT, [0, 2], ""),
        "position in {first alone}": (POSITION, [1, 3], ""),
        "state is 3": (STATE, [2], ""),
        "gender is male": (GENDER, [1], ""),
    }
    plain = ContextTree.monophones(inventory)
    questions = Questions.of([*named.values()], inventory)
    tree = ContextTree(plain.roots, plain.questions, plain.children, *questions)
    assert [tree.question_name(n, inventory) for n in range(len(named))] == [*named]

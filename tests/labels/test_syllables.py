import json
import pickle
from pathlib import Path

import pytest
from praatio.textgrid import openTextgrid
from spoken import joined, quiet, say, write

from senone.labels import Alignment, Interval, in_ipa, read_alignments, with_syllables


def aligned(phones):
    parts = tuple(Interval(p, n, n + 1, is_phone=True) for n, p in enumerate(phones.split()))
    return Alignment("a", (Interval("w", 0, len(parts), parts=parts),), 0, len(parts))


@pytest.mark.parametrize(
    ("phones", "syllables"),
    [
        ("EH1 K S T R AH0", "ˈɛk.stɹə"),
        ("AE1 T L AH0 S", "ˈæt.ləs"),
        ("S IH1 NG ER0", "ˈsɪŋ.ɚ"),
        ("K AH0 M P Y UW1 T ER0", "kəm.ˈpju.tɚ"),
        ("AH2 N D ER0 S T AE1 N D", "ˌʌn.dɚ.ˈstænd"),
        ("K R IY0 EY1 T", "kɹi.ˈeɪt"),
        ("S T R EH1 NG K TH S", "ˈstɹɛŋkθs"),
        ("B ER1 D HH AW2 S", "ˈbɝd.ˌhaʊs"),
        ("w ih n d ow", "wɪn.doʊ"),
        ("SH", "ʃ"),
        ("spn", "spn"),
        ("n o m b r e", "nom.bre"),
        ("k a r t a", "kar.ta"),
        ("b ʌ t n̩", "bʌ.tn̩"),
        ("м о с к в а", "моск.ва"),
        ("r y", "ry"),
        ("y éé", "yéé"),
        ("m o y ε", "mo.yε"),
        ("b a y", "bay"),
        ("s y n t y", "syn.ty"),
        ("м о й", "мой"),
        ("м ы л о", "мы.ло"),
        ("യ ി ൽ", "യിൽ"),
        ("പ റ ഞ്ഞ ി", "പ.റ.ഞ്ഞി"),
        ("മ ി ല്ല", "മി.ല്ല"),
        ("ก ิ น", "กิน"),
        ("ค น", "คน"),
        ("क म ल", "क.मल"),
        ("न", "न"),
        ("भ ा ई", "भा.ई"),
        ("ሰ ላ ም", "ሰ.ላም"),
        ("അ വ ൻ", "അ.വൻ"),
        ("न म स् त े", "न.मस्.ते"),
    ],
)
def test_syllables_in_ipa(phones, syllables):
    alignment = in_ipa(with_syllables(aligned(phones)))
    assert ".".join(syllable.label for syllable in alignment.syllables) == syllables
    assert tuple(phone for s in alignment.syllables for phone in s.parts) == alignment.phones
    assert pickle.loads(pickle.dumps(alignment)).syllables == alignment.syllables


def test_every_format_takes_syllables_ipa_and_pauses_inside_words(cli):
    speech = joined(say("thank you six"), quiet(0.3), say("eight garden"))
    write("in/a.wav", speech, "{TH AE1 NG K} you 6-8 garden")
    formats = ["textgrid", "json", "csv", "eaf", "ctm", "phone-ctm", "mlf", "srt"]
    cli("align", "in", "-o", "out", "--ipa", "--syllables", *(f"--format={f}" for f in formats))
    grid = openTextgrid("out/a.TextGrid", includeEmptyIntervals=False)
    phones, syllables = (
        [e.label for e in grid.getTier(n).entries] for n in ("phones", "syllables")
    )
    assert phones[:4] == ["θ", "æ", "ŋ", "k"]
    assert syllables == ["ˈθæŋk", "ˈju", "ˈsɪks", "ˈeɪt", "ˈɡɑɹ", "dən"]
    record = json.loads(Path("out/a.json").read_text("utf-8"))["utterances"][0]
    assert record["words"][2]["reading"] == "six eight"
    assert [s.label for s in read_alignments("out/a.json")[0].syllables] == syllables
    assert Path("out/a.csv").read_text("utf-8").count(",syllables,") == len(syllables)
    assert ">ˈsɪks<" in Path("out/a.eaf").read_text("utf-8")
    assert len(read_alignments("out/a.ctm")[0].words) == 4
    assert [
        p.label for p in read_alignments("out/aligned.mlf")[0].words if p.label not in ("sil", "sp")
    ] == phones


def test_a_transcript_may_be_phones_alone(cli):
    write("in/a.wav", say("green"), "{G R IY1 N}")
    cli("align", "in", "-o", "out", "--format", "json")
    assert [p.label for p in read_alignments("out/a.json")[0].phones] == ["G", "R", "IY1", "N"]

import random
import shutil
import subprocess
from dataclasses import replace
from itertools import pairwise

import pytest
from praatio import textgrid

from senone.labels import Alignment, Interval, read_textgrid, write_recording
from senone.runtime.errors import SenoneError

SHORT = '''File type = "ooTextFile"
Object class = "TextGrid"

0
2
<exists>
2
"TextTier"
"tones"
0
2
1
0.5
"H""*"
"IntervalTier"
"words"
0
2
2
0
1
""
1
2
"jɛ̃ ""x"""'''


def utterance(speaker, *spans):
    words = tuple(Interval(w, a, b, parts=(Interval(w.upper(), a, b),)) for w, a, b in spans)
    return Alignment("u", words, words[0].start, words[-1].end, "talk", speaker)


def written(path, alignments, duration, **options):
    """The labels by tier, once praatio has found that each tier covers the recording."""
    write_recording(path, alignments, duration, "textgrid", **options)
    grid = textgrid.openTextgrid(str(path), includeEmptyIntervals=True, reportingMode="error")
    for tier in (tier for tier in grid.tiers if tier.tierType == "IntervalTier"):
        assert (tier.entries[0].start, tier.entries[-1].end) == (0, duration)
        assert all(a.end == b.start for a, b in pairwise(tier.entries))
    return {tier.name: [entry.label for entry in tier.entries] for tier in grid.tiers}


def test_pauses_are_empty_and_labels_stay_text(tmp_path):
    one = utterance("ann", ('"', 0.1, 0.2), ("<b>", 0.2, 0.3), ("=1+1", 0.5, 0.7))
    tiers = written(tmp_path / "a", [one], 22051 / 22050)
    assert list(tiers) == ["words", "phones"]
    assert tiers["words"] == ["", '"', "<b>", "", "=1+1", ""]
    assert read_textgrid(tmp_path / "a")["words"][2] == Interval("=1+1", 0.5, 0.7)


def test_tiers_for_speakers_states_and_doubts(tmp_path):
    phone = Interval("A", 0, 1, parts=(Interval("A.1", 0, 0.5), Interval("A.2", 0.5, 1)))
    doubts = (Interval("noise", 0, 1), Interval("too long", 0.2, 0.4))
    ann = replace(utterance("ann", ("a", 0, 1)), doubts=doubts)
    bob = replace(utterance("bob", ("a", 0, 1)), words=(Interval("a", 0, 1, parts=(phone,)),))
    assert written(tmp_path / "a", [ann, bob], 1.0) == {
        "ann - words": ["a"],
        "ann - phones": ["A"],
        "ann - doubts": ["noise; too long"],
        "bob - words": ["a"],
        "bob - phones": ["A"],
        "bob - states": ["A.1", "A.2"],
    }
    assert "bob - words" in written(tmp_path / "a", [bob], 1.0, by_speaker=True)


def test_overlapping_segments_keep_their_times(tmp_path):
    tiers = written(tmp_path / "a", [utterance("s", ("a", 0, 2)), utterance("s", ("b", 1, 3))], 3.0)
    assert list(tiers) == ["words", "phones", "words 2", "phones 2"]
    assert read_textgrid(tmp_path / "a")["words 2"] == (Interval("b", 1, 3),)


@pytest.mark.parametrize("seed", range(30))
def test_any_times_give_a_valid_grid_with_every_word(tmp_path, seed):
    rng = random.Random(seed)
    alignments = []
    for _ in range(rng.randint(1, 4)):
        times = sorted(rng.randint(-1, 12) / 10 + rng.choice([0, 1e-9, 1e-6]) for _ in range(12))
        alignments.append(utterance("s", *(("w", *times[i : i + 2]) for i in range(0, 12, 2))))
    tiers = written(tmp_path / "a", alignments, 1.0)
    assert sum(labels.count("w") for labels in tiers.values()) == 6 * len(alignments)


def test_source_tiers_are_kept(tmp_path):
    (tmp_path / "source").write_text(SHORT, "utf-16")
    tiers = written(tmp_path / "a", [utterance("s", ("a", 0, 1))], 1.99, source=tmp_path / "source")
    assert list(tiers) == ["words", "phones", "tones", "words (source)"]
    assert tiers["words (source)"] == ["", 'jɛ̃ "x"']
    write_recording(tmp_path / "b", [], 1.99, "textgrid", source=tmp_path / "a")
    assert 'mark = "H""*"' in (tmp_path / "b").read_text("utf-8")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_reading_as_saved(tmp_path, encoding):
    (tmp_path / "a").write_text(SHORT, encoding, newline="\r\n")
    assert read_textgrid(tmp_path / "a") == {"words": (Interval('jɛ̃ "x"', 1, 2),)}


@pytest.mark.parametrize("content", ["", "hello", "{}", SHORT[:-14]])
def test_a_broken_grid_is_refused(tmp_path, content):
    (tmp_path / "a").write_text(content, "utf-8")
    with pytest.raises(SenoneError, match="not a whole TextGrid"):
        read_textgrid(tmp_path / "a")


def test_other_tools_grids(shared, tmp_path):
    grids = {f.stem: read_textgrid(f) for f in (shared / "formats/textgrid").glob("*.TextGrid")}
    assert list(grids["all_tiers_have_the_same_name"]) == ["Mary", "Mary 2", "Mary 3"]
    assert grids["mary"] == grids["mary_with_negative_zero"]
    assert [phone.label for phone in grids["mary_longfile"]["phone"][:4]] == ["m", "ə", "r", "i"]
    assert grids["bobby_words_with_newlines"]['"word"'][1].label == "RIPPED\nVerb"
    for name, tiers in grids.items():
        source = shared / f"formats/textgrid/{name}.TextGrid"
        write_recording(tmp_path / name, [], 2.0, "textgrid", source=source)
        for tier, kept in read_textgrid(tmp_path / name).items():
            assert [i.label for i in kept] == [i.label for i in tiers.pop(tier, ())]
        assert not tiers


@pytest.mark.skipif(not shutil.which("praat"), reason="needs Praat")
def test_praat_opens_ours_and_we_read_its_copy(tmp_path):
    (tmp_path / "source").write_text(SHORT, "utf-8")
    one = utterance("ann", ('"', 0.1, 0.1), ("മല", 0.1, 0.3), ("<b>", 1.5, 2.5))
    write_recording(tmp_path / "a.TextGrid", [one], 2.0, "textgrid", source=tmp_path / "source")
    script = tmp_path / "copy.praat"
    script.write_text('Read from file: "a.TextGrid"\nSave as text file: "b.TextGrid"\n')
    subprocess.run(["praat", "--no-pref-files", "--run", script], check=True, timeout=60)
    assert read_textgrid(tmp_path / "b.TextGrid") == read_textgrid(tmp_path / "a.TextGrid")


ODD = """File type = "ooTextFile"
Object class = "TextGrid"
xmin = -0.5 xmax = 3e0 ! 7 "comments"
tiers? <exists> size = 3
item [1]: class = "TextTier" name = "item [2]" xmin = -0.5 xmax = 3 points: size = 1
  points [1]: time = 1.5 mark = "H*"
item [2]: class = "IntervalTier" name = "bo" xmin = -0.5 xmax = 3 intervals: size = 3
  intervals [1]: xmin = -0.5 xmax = 6.25e-05 text = "item [3]: ""xmin = 1"" ! no"
  intervals [2]: xmin = 6.25E-05 xmax = +3/2 text = " "
  intervals [3]: xmin = 1.5 xmax = 3 text = "jɛ̃
intervals [4]: 𐐷"
item [3]: class = "IntervalTier" name = "ann" xmin = 0 xmax = 3 intervals: size = 1
  intervals [1]: xmin = 0 xmax = 3 text = "<é>"
"""
ODD_TIERS = {
    "bo": (
        Interval('item [3]: "xmin = 1" ! no', -0.5, 6.25e-05),
        Interval("jɛ̃\nintervals [4]: 𐐷", 1.5, 3),
    ),
    "ann": (Interval("<é>", 0, 3),),
}


def test_only_free_standing_values_count(tmp_path):
    (tmp_path / "a").write_text(ODD, "utf-8")
    assert read_textgrid(tmp_path / "a") == ODD_TIERS


@pytest.mark.skipif(not shutil.which("praat"), reason="needs Praat")
@pytest.mark.parametrize("form", ["text", "short text", "chronological text", "binary"])
def test_each_form_that_praat_saves(tmp_path, form):
    (tmp_path / "a").write_text(ODD, "utf-8")
    (script := tmp_path / "copy.praat").write_text(
        f'Read from file: "a"\nSave as {form} file: "b"\n'
    )
    subprocess.run(["praat", "--no-pref-files", "--run", script], check=True, timeout=60)
    assert read_textgrid(tmp_path / "b") == ODD_TIERS


def test_speakers_keep_the_order_of_their_tiers(tmp_path):
    (tmp_path / "source").write_text(ODD, "utf-8")
    alignments = [utterance("ann", ("a", 0, 1)), utterance("bo", ("b", 1.5, 2))]
    write_recording(tmp_path / "a", alignments, 3.0, "textgrid", source=tmp_path / "source")
    ours = ["bo - words", "bo - phones", "ann - words", "ann - phones"]
    assert list(read_textgrid(tmp_path / "a")) == [*ours, "bo", "ann"]

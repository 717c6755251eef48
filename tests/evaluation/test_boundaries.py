import numpy as np
import pytest
import soundfile

from senone.evaluation import score_boundaries
from senone.evaluation.phones import fold_timit
from senone.labels import Alignment, Interval, write_recording
from senone.labels.sets import read_alignment_set
from senone.runtime.errors import SenoneError


def aligned(*spans, speaker="", recording="a"):
    words = tuple(Interval(w, a, b, parts=(Interval(w[0] + "1", a, b),)) for w, a, b in spans)
    return Alignment(recording + speaker, words, 0, 9, recording, speaker)


def test_a_case_worked_by_hand():
    true = aligned(("One,", 0.1, 0.5), ("two", 0.5, 1), ("three", 1, 2), ("four", 2, 3))
    placed = aligned(("one", 0.11, 0.52), ("free", 1, 2), ("FOUR", 2.025, 3.1))
    result = score_boundaries([true], [placed])
    assert (result.words.labels, result.words.found) == (4, 2)
    assert result.words.within == {10: 12.5, 20: 25, 25: 37.5, 50: 37.5}
    assert result.words.mean_error == pytest.approx((10 + 20 + 25 + 100) / 4)
    assert (result.phones.labels, result.phones.found) == (4, 3)


def test_speakers_who_overlap_are_compared_apart():
    true = [aligned(("x", 1, 2), speaker="ann"), aligned(("y", 1.001, 2), speaker="bob")]
    placed = [aligned(("x", 1.002, 2), speaker="ann"), aligned(("y", 1, 2), speaker="bob")]
    assert score_boundaries(true, placed).words.within[10] == 100


def test_folders_pair_by_relative_path(tmp_path):
    for folder, name, start in [("r", "s1/a", 1), ("r", "s2/a", 2), ("r", "s3/a", 3)]:
        path = tmp_path / folder / f"{name}.TextGrid"
        write_recording(path, [aligned(("x", start, 5))], 9, "textgrid")
    for name, start in [("s1/a", 1), ("s2/a", 2.04), ("s4/a", 3)]:
        write_recording(tmp_path / "h" / f"{name}.json", [aligned(("x", start, 5))], 9, "json")
    (tmp_path / "h/bad.TextGrid").write_text("?")
    result = score_boundaries(tmp_path / "r", tmp_path / "h")
    assert (result.words.labels, result.words.found, result.words.within[25]) == (3, 2, 50)
    assert {problem.subject for problem in result.problems} == {"s3/a", "s4/a", "bad"}
    with pytest.raises(SenoneError, match="no recording is on both sides"):
        score_boundaries(tmp_path / "r", [aligned(("x", 0, 1), recording="other")])


def test_timit_files_count_in_samples_of_their_audio(tmp_path):
    soundfile.write(tmp_path / "A.WAV", np.zeros(8), 8000)
    (tmp_path / "A.WRD").write_text("800 4000 to\n")
    (tmp_path / "A.PHN").write_text("0 800 h#\n800 1000 tcl\n1000 1600 t\n1600 4000 ux\n")
    word = Interval("TO", 0.1, 0.5, parts=(Interval("T", 0.1, 0.2), Interval("UW1", 0.2, 0.5)))
    result = score_boundaries(tmp_path, [Alignment("a", (word,), 0, 1)])
    assert result.words.mean_error == result.phones.mean_error == 0
    assert result.phones.labels == result.phones.found == 2


def test_folding_timit():
    labels = "q ae dcl jh kcl s tcl t ix q epi dx en"
    folded = fold_timit([Interval(label, t, t + 1) for t, label in enumerate(labels.split())])
    assert " ".join(f"{p.label}:{p.start}-{p.end}" for p in folded) == (
        "ae:0-2 jh:2-4 k:4-5 s:5-6 t:6-8 ih:8-9 t:9-10 epi:10-11 t:11-12 n:12-13"
    )


def test_the_timit_sample_folds_to_39_phones(shared):
    recordings, problems = read_alignment_set(shared / "corpora/timit-sample")
    assert len(recordings) == 80 and not problems
    phones = {p.label for tiers in recordings.values() for p in fold_timit(tiers["phones"][""])}
    assert len(phones - {"h#", "pau", "epi"}) == 39

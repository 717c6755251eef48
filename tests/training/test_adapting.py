from dataclasses import replace

import numpy as np
import pytest
from spoken import audio, new_sentences, say, small_corpus, write

import senone
from senone.lm import estimate, perplexity
from senone.lm.pieces import Letters, in_pieces
from senone.lm.subword_marks import has_subwords
from senone.training.adaptation import _interpolated

NEW = ["the green ladder", "take the ladder", "move the ladder behind the window"]


def test_new_words_of_several_corpora_are_recognised_and_old_ones_still_are(cli, model_file):
    for n, text in enumerate([*NEW, *new_sentences(6)]):
        write(f"{'ab'[n % 2]}/ken/{n}.wav", say(text))
    cli("adapt", "a", "b", "-m", model_file, "-o", "new.senone")
    cli("adapt", "a", "b", "-m", model_file, "-o", "kept.senone", "--keep-lm")
    old, new, kept = map(senone.load, (model_file, "new.senone", "kept.senone"))
    assert "ladder" not in old.lm.words and kept.lm.words == old.lm.words
    for text in "please move the green ladder", new_sentences(9)[-1]:
        assert new.transcribe(audio(say(text))).text.lower() == text.lower()


@pytest.mark.parametrize("in_letters", [False, True])
@pytest.mark.parametrize("count", [1, 2, 3])
def test_the_lm_keeps_its_units_sums_to_one_and_favours_the_new_text(in_letters, count):
    old_text = [text.lower().split() for text in new_sentences(200)]
    new_text = [text.split() for text in NEW[:count]]
    letters = in_pieces(old_text, Letters())
    old = estimate(letters.sentences, 5, letters.vocabulary) if in_letters else estimate(old_text)
    new = _interpolated(old, new_text)
    assert has_subwords(new.words) == in_letters and set(old.words) <= set(new.words)
    assert ("ladder" in new.words) != in_letters
    symbols = np.arange(len(new.words), dtype=np.int32)
    total = np.exp(new.score(np.full_like(symbols, new.start), symbols)[0]).sum()
    assert total == pytest.approx(1, abs=1e-3)
    assert perplexity(new, new_text).perplexity < perplexity(old, new_text).perplexity / 2


def test_corpora_that_overlap_count_once_and_like_names_stay_apart(synthetic, tmp_path):
    first = small_corpus(synthetic, tmp_path / "first", ["ben", "dan"])
    second = small_corpus(synthetic, tmp_path / "second", ["ben"])
    alone = senone.read_corpus(first).utterances
    assert senone.read_corpus([first, first / "ben", first]).utterances == alone
    both = senone.read_corpus([first, second]).utterances
    assert len({u.id for u in both}) == len(both) > len(alone)
    assert {u.speaker for u in both} == {"ben", "dan", "ben-2"}


def test_a_participant_of_several_elan_files_is_one_speaker(tmp_path):
    for name in "ab":
        path = write(tmp_path / f"{name}.wav", say())
        path.with_suffix(".lab").unlink()
        turn = senone.Alignment(name, say().words, 0.1, 2.0, name, "ann")
        senone.write_annotations(path.with_suffix(".eaf"), [replace(turn, id="turn")], path)
    corpus = senone.read_corpus([tmp_path / "a.eaf", tmp_path / "b.eaf"])
    assert [u.speaker for u in corpus.utterances] == ["ann", "ann"]

from itertools import pairwise

import numpy as np
import pytest
from spoken import audio, joined, new_sentences, quiet, say

from senone import Alignment, Corpus, Interval, SenoneError
from senone.corpus import utterance_from_samples
from senone.segmentation import Segmenter


@pytest.mark.parametrize("seed", range(20))
def test_each_cut_is_the_best_that_leaves_a_segment_of_the_right_length(seed):
    random = np.random.default_rng(seed)
    times = np.cumsum(random.uniform(0.1, 2.5, 200))
    quality, end = random.random(200), times[-1] + 1
    cuts = Segmenter(shortest=3, longest=10).cuts(times, quality, 0, end)
    edges = [0, *times[cuts], end]
    assert np.diff(edges).min() >= 3 and np.diff(edges).max() <= 10
    for before, cut in zip(edges, cuts, strict=False):
        allowed = (times >= before + 3) & (times < min(before + 10, end - 3))
        assert quality[cut] == quality[allowed].max()


def test_without_a_candidate_in_reach_the_next_is_taken():
    cuts = Segmenter(3, 10).cuts(np.array([1.0, 30.0, 31.0, 59.0]), np.arange(4.0), 0, 60)
    assert cuts.tolist() == [1]


def test_a_corpus_is_cut_in_its_pauses_and_nothing_is_lost():
    speech = joined(*(part for text in new_sentences(8) for part in (say(text), quiet(0.8))))
    whole, short = (
        utterance_from_samples(*audio(speech), name="a"),
        utterance_from_samples(*audio(say()), "kept", name="b"),
    )
    *parts, last = Segmenter(shortest=2, longest=8)(Corpus((whole, short))).utterances
    assert last == short and len({part.id for part in parts}) == len(parts) > 2
    assert parts[0].start == 0 and parts[-1].end == pytest.approx(len(speech.samples) / speech.rate)
    for before, after in pairwise(parts):
        assert before.end == after.start
        assert not any(word.start < after.start < word.end for word in speech.words)


def test_segments_between_words_keep_each_word_and_leave_out_faults():
    words = tuple(
        Interval(f"w{n}", n + 0.2 * (n % 7 > 0), n + 0.9 - 0.5 * (n % 7 == 6)) for n in range(40)
    )
    segments = [*Segmenter(4, 10).between_words(Alignment("a", words, 0, 41), avoid=[20.0])]
    assert " ".join(segment.text for segment in segments) == " ".join(w.label for w in words)
    assert all(segment.end - segment.start < 10.7 for segment in segments)
    assert not any(segment.start < 20.0 < segment.end for segment in segments)


@pytest.mark.parametrize("settings", [(0, 1), (5, 4), (float("nan"), 1)])
def test_wrong_times_are_refused(settings):
    with pytest.raises(SenoneError, match="shortest"):
        Segmenter(*settings)

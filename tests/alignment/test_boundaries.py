"""The last pass of alignment."""

from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np
import pytest

import senone
from senone.acoustic.inventory import GARBAGE_UNIT, PAUSE_UNIT
from senone.alignment.boundaries import exact_boundaries
from senone.alignment.stretches import stretches_of, turns_of
from senone.corpus import Corpus, utterance_from_samples
from senone.demo import TEST_VOICES, TRAIN_VOICES, sentences, speak
from senone.runtime.errors import SenoneError
from senone.search.chains import Edges, expected_edges
from senone.training import Boundaries, Monophones, Recipe

TEXT = "please move the green box behind the window"


@pytest.fixture(scope="module")
def speech():
    return speak(TEXT, TEST_VOICES["ken"])


def edges_of(words):
    return np.array([(word.start, word.end) for word in words])


def true_phones(model, speech):
    """The utterance, its units with a pause in each gap, and their boundaries."""
    units, times = [], [0.0]
    for phone in (phone for word in speech.words for phone in word.parts):
        if phone.start > times[-1] + 1e-9:
            units.append(PAUSE_UNIT)
            times.append(phone.start)
        units.append(model.acoustic.inventory.number(phone.label) or GARBAGE_UNIT)
        times.append(phone.end)
    utterance = utterance_from_samples(speech.samples, speech.rate)
    end = len(speech.samples) / speech.rate
    return utterance, np.array([*units, PAUSE_UNIT]), np.array([*times, end])


@pytest.mark.parametrize("seed", range(5))
def test_expected_edges_agree_with_all_paths_counted_one_by_one(seed):
    random = np.random.default_rng(seed)
    frames, means = (random.normal(size=(n, 3)).astype(np.float32) for n in (11, 4))
    rewards, centres = random.normal(size=12), np.array([0, 3.2, 5.0, 7.7, 11])
    firsts, lasts = np.array([0, 1, 3, 7, 11]), np.array([0, 5, 6, 10, 11])
    precisions = np.array([1, 0.3, 0, 0.1, 1])
    paths = np.array([(0, *inner, 11) for inner in combinations(range(1, 11), 3)])
    paths = paths[((paths >= firsts) & (paths <= lasts)).all(1)]
    scores = (rewards[paths] * (precisions > 0) - precisions * (paths - centres) ** 2 / 2).sum(1)
    scores -= [((frames - means.repeat(np.diff(path), 0)) ** 2).sum() / 2 for path in paths]
    edges = Edges(firsts, lasts, centres, precisions)
    found = expected_edges(2 * frames, 2 * means, np.full(3, 4.0), np.exp(rewards), edges)
    assert found == pytest.approx(np.average(paths, 0, np.exp(scores)), abs=1e-4)


def test_edges_are_found_among_long_states_that_fit_badly_or_may_all_take_a_frame():
    lengths = np.array([3000, *[2] * 70, 5000])
    edges, means = np.append(0, lengths.cumsum()), np.zeros((72, 2), np.float32)
    means[::2, 0] = 8
    frames = means.repeat(lengths, 0) + np.float32([0, 7])
    firsts, lasts = np.arange(73), np.arange(73) + edges[-1] - 72
    firsts[1:-1], firsts[-1], lasts[0] = firsts[1:-1] + 2900, edges[-1], 0
    known = Edges(firsts, lasts, np.zeros(73), np.zeros(73))
    found = expected_edges(frames, means, np.ones(2), np.ones(len(frames)), known)
    assert found == pytest.approx(edges, abs=0.01)


def test_words_come_nearer_to_their_true_times(trained):
    rough, errors = replace(trained, boundaries=None), []
    for text, voice in zip(sentences(1), [*TEST_VOICES.values()] * 8, strict=False):
        said = speak(text, voice)
        found = [model.align((said.samples, said.rate), text).words for model in (rough, trained)]
        if len(found[0]) == len(said.words):
            errors.append([np.abs(edges_of(each) - edges_of(said.words)).sum() for each in found])
    before, after = np.sum(errors, axis=0)
    assert after < before


@pytest.mark.parametrize(("gain", "offset", "zeros"), [(0.02, 0, 0), (1, 0.2, 0), (1, 0, 3)])
def test_gain_offset_and_digital_silence_move_nothing(trained, speech, gain, offset, zeros):
    changed = np.pad(gain * speech.samples + offset, zeros * speech.rate)
    plain, found = (trained.align((x, speech.rate), TEXT).words for x in (speech.samples, changed))
    assert edges_of(found) - zeros == pytest.approx(edges_of(plain), abs=0.005 if zeros else 1e-4)


def test_pauses_that_were_overlooked_at_the_ends_are_found(trained):
    speech = speak("move the green shed", TEST_VOICES["ken"], margin=0.08)
    utterance, units, times = true_phones(trained, speech)
    swallowed = np.delete(times, [1, -2])
    (found,) = exact_boundaries(trained.boundaries, [(utterance, units[1:-1], swallowed)])
    assert found[0] == pytest.approx(times[1], abs=0.025)


def test_no_pause_is_made_up_where_the_audio_is_cut_tightly(trained):
    speech = speak("move the green window", TEST_VOICES["ken"])
    utterance, units, times = true_phones(trained, speech)
    cut, times = replace(utterance, start=times[2], end=times[-3]), times[2:-2] - times[2]
    (found,) = exact_boundaries(trained.boundaries, [(cut, units[2:-2], times)])
    assert (found[0], found[-1]) == (0, times[-1])


def test_garbage_keeps_its_edges_while_others_move(trained, speech):
    utterance, units, times = true_phones(trained, speech)
    units[8] = GARBAGE_UNIT
    (found,) = exact_boundaries(trained.boundaries, [(utterance, units, times)])
    assert (found[8:10] == times[8:10]).all() and (found[2:8] != times[2:8]).all()


@pytest.mark.parametrize("seed", range(30))
def test_boundaries_rise_strictly_whatever_the_phones(trained, seed):
    random = np.random.default_rng(seed)
    lengths = random.choice([0.005, 0.01, 0.03, 0.1, 0.3, 3], random.integers(1, 4 + 2 * seed))
    units, times = random.integers(0, 5, len(lengths)), np.append(0, lengths.cumsum())
    noise = random.normal(size=round(times[-1] * 16000))
    aligned = (utterance_from_samples(noise, 16000), units, times)
    (found,) = exact_boundaries(trained.boundaries, [aligned])
    assert (np.diff(found) > 0).all() and found[0] >= 0 and found[-1] <= times[-1]


def test_a_long_utterance_is_cut_in_pauses_and_each_boundary_has_one_owner():
    units, times = np.tile([5, 6, 7, PAUSE_UNIT], 200)[:-1], np.arange(800) * 0.25
    stretches = list(stretches_of(utterance_from_samples([0], 16000), units, times))
    assert np.array_equal(np.concatenate([each.inner for each in stretches]), times)
    assert all(one.times[-1] <= other.times[0] for one, other in pairwise(stretches))
    assert max(np.ptp(each.times) for each in stretches) < 20 and len(turns_of(stretches)) == 4


@pytest.mark.parametrize("rate", [4000, 8000, 22050])
def test_one_utterance_is_enough_to_train_on(tmp_path, rate):
    speech = speak("move the box", TRAIN_VOICES["ben"], rate=rate)
    (tmp_path / "lexicon").write_text("move m u v\nthe dh a\nbox b o k s\nunsaid zh\n")
    corpus = Corpus((utterance_from_samples(speech.samples, rate, "move the box"),))
    recipe = Recipe((Monophones(), Boundaries()))
    model = senone.train(corpus, lexicon=tmp_path / "lexicon", recipe=recipe)
    words = model.align((speech.samples, rate), "move the box").words
    assert model.boundaries.front_end.rate == min(rate, 16000)
    assert words[0].start == pytest.approx(speech.words[0].start, abs=0.05)


def test_a_boundary_model_that_does_not_fit_is_refused(trained):
    model = trained.boundaries
    for change in {"means": model.means[1:]}, {"variances": 0 * model.variances}:
        with pytest.raises(SenoneError, match="boundary model"):
            replace(trained, boundaries=replace(model, **change)).check()

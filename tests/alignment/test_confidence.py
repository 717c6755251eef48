"""Spoken words stay in bad sound, unspoken ones are marked, and probabilities mean something."""

import csv
import json
import sys
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from spoken import RATE, TEXT, assert_on_time, audio, joined, new_sentences, real_speech, say, write

import senone
from senone.acoustic.inventory import PAUSE_UNIT
from senone.alignment import repair
from senone.alignment.evidence import pooled_monophones
from senone.alignment.labelling import with_lengths
from senone.corpus import Corpus, read_audio, utterance_from_samples
from senone.labels import Interval, read_alignments
from senone.model import doubtful

UNSPOKEN = "nobody ever reads these old pages aloud"
HALVES = "move the green box", "then drop my heavy stone"
PADDED = f" {UNSPOKEN} ".join(HALVES)


@pytest.fixture(scope="module")
def english():
    return senone.Model.english()


@pytest.fixture(scope="module")
def book(shared):
    """Twelve utterances of one reader, and other readers' babble."""
    utterances = real_speech(shared / "corpora" / "libri", "dev").utterances
    others = [u for u in utterances if u.speaker != utterances[0].speaker][::12]
    voices = [np.resize(read_audio(u, RATE), 20 * RATE) for u in others[:6]]
    return utterances[:12], sum(voice / voice.std() for voice in voices)


def with_samples(utterance, samples):
    copy = utterance_from_samples(samples.astype(np.float32), RATE, utterance.text, utterance.id)
    return replace(copy, speaker=utterance.speaker)


def mixed(samples, sound, decibels):
    sound = np.resize(sound, len(samples))
    return samples + sound * samples.std() / sound.std() / 10 ** (decibels / 20)


def tune(seconds):
    """Plucked chords."""
    random, times = np.random.default_rng(0), np.arange(RATE // 4) / RATE
    chords = 220 * 2 ** ((random.integers(12, size=(4 * seconds, 1)) + np.array([0, 4, 7])) / 12)
    partials = (chords[..., None] * np.arange(1, 6)).reshape(len(chords), -1, 1)
    return (np.sin(2 * np.pi * partials * times).sum(1) * np.exp(-6 * times)).ravel()


def share_on_time(results, clean, delay=0):
    found, true = ([(w.start, w.end) for a in side for w in a.words] for side in (results, clean))
    return np.mean(np.abs(np.array(found) - delay - true) <= 0.1)


def test_babble_beside_a_speakers_clean_files_loses_no_word(english, book):
    utterances, babble = book
    clean, noisy = list(english.align_corpus(Corpus(utterances))), list(utterances)
    noisy[::4] = [with_samples(u, mixed(read_audio(u, RATE), babble, 5)) for u in noisy[::4]]
    results = list(english.align_corpus(Corpus(tuple(noisy))))
    assert [a.text for a in results] == [a.text for a in clean] == [u.text for u in utterances]
    assert share_on_time(results[::4], clean[::4]) > 0.6
    noisy_mean, clean_mean = (
        np.mean([word.probability for a in side[::4] for word in a.words])
        for side in (results, clean)
    )
    assert noisy_mean < 0.95 < clean_mean


def test_no_word_is_spread_over_a_jingle_or_lost_under_music(english, book):
    def with_music(utterance):
        samples = read_audio(utterance, RATE)
        jingle = tune(5) * samples.std() / tune(5).std()
        return with_samples(utterance, np.r_[jingle, mixed(samples, tune(20), 10)])

    utterances = book[0][:4]
    clean = english.align_corpus(Corpus(utterances))
    results = english.align_corpus(Corpus(tuple(map(with_music, utterances))))
    assert [a.text for a in results] == [u.text for u in utterances]
    assert min(a.words[0].start for a in results) > 4.8 and share_on_time(results, clean, 5) > 0.9


def test_wrong_transcripts_are_doubted_by_a_model_that_was_trained_on_them(shared):
    utterances = list(real_speech(shared / "corpora" / "malayalam", "dev").utterances[:100])
    texts = [u.text for u in utterances]
    for n in range(0, 100, 10):
        utterances[n] = replace(utterances[n], text=texts[(n + 37) % 100])
    corpus, wrong = Corpus(tuple(utterances)), {u.id for u in utterances[::10]}
    results = senone.train(corpus, recipe="align").align_corpus(corpus)
    flagged = {a.id for a in doubtful(results)} | {problem.id for problem in results.problems}
    assert len(flagged & wrong) >= 8 and len(flagged - wrong) <= 15


@pytest.mark.parametrize("place", [0, 4, 9])
@pytest.mark.parametrize("extra", ["nobody reads", UNSPOKEN])
def test_the_shortcuts_of_the_lenient_search_change_no_result(english, monkeypatch, place, extra):
    words = " ".join(HALVES).split()
    sound, text = (say(" ".join(words)).samples, RATE), [*words[:place], extra, *words[place:]]
    quick = english.align(sound, " ".join(text))
    monkeypatch.setattr(repair, "_REACH", 99)
    monkeypatch.setattr(repair, "GARBAGE_UNIT", PAUSE_UNIT)  # Every filler is then tried.
    assert english.align(sound, " ".join(text)) == quick and quick.unspoken


def test_an_unspoken_passage_stays_in_json_and_csv_marked(cli, model_file):
    speech = joined(*map(say, HALVES))
    write("a.wav", speech, PADDED)
    cli("align", "a.wav", "-m", model_file, "-o", "out", "--format", "json", "--format", "csv")
    [record] = json.loads(Path("out/a.json").read_text())["utterances"]
    rows = list(csv.DictReader(Path("out/a.csv").read_text().splitlines()))
    expected = [(word, word not in UNSPOKEN.split()) for word in PADDED.split()]
    assert [(word["label"], word["spoken"]) for word in record["words"]] == expected
    assert [(r["label"], r["spoken"] == "true") for r in rows if r["tier"] == "words"] == expected
    assert record["probability"] == float(rows[0]["probability"]) < 0.5
    assert all(word["spoken"] == (word["probability"] > 0.5) for word in record["words"])
    for name in "out/a.csv", "out/a.json":
        [alignment] = read_alignments(name)
        assert_on_time(alignment.words, speech.words)
    assert [word.label for word in alignment.all_words] == PADDED.split()


@pytest.mark.parametrize("text", [PADDED, f"{UNSPOKEN} {' '.join(HALVES)} {UNSPOKEN * 40}"])
def test_keep_words_gives_every_word_an_interval(trained, text):
    speech = joined(*map(say, HALVES))
    result = trained.align(audio(speech), text, keep_words=True)
    assert result.text == text and not result.unspoken and doubtful([result])
    assert_on_time([word for word in result.words if word.spoken], speech.words)
    for labels in result.words, result.phones:
        assert all(a.start < a.end <= b.start < b.end for a, b in pairwise(labels))
    assert all(word.phones for word in result.words)


def test_unspoken_words_borrow_time_where_there_is_no_gap():
    def word(label, start, end):
        return Interval(label, start, end, parts=(Interval("p", start, end),), spoken=end > start)

    spans = [(0, 0), (0, 1), (1, 1), (1, 1), (1, 2), (2, 2)]
    words = with_lengths([word("w", *span) for span in spans], [["p", "q"]] * 6, 0, 2)
    edges = [0, *(word.end for word in words)]
    assert edges == pytest.approx([0, 0.01, 0.98, 1, 1.02, 1.99, 2])
    assert [word.start for word in words] == edges[:-1]
    assert all((w.phones[0].start, w.phones[-1].end) == (w.start, w.end) for w in words)


def test_the_terminal_has_the_worst_ten_and_a_file_has_all(cli, model_file):
    for n, text in enumerate(new_sentences(12)):
        write(f"in/wrong{n}.wav", say(text), UNSPOKEN)
    write("in/good.wav", say())
    write("later.wav", say(), UNSPOKEN)

    def listed():
        lines = Path("out/doubts.tsv").read_text().splitlines()
        return {row["utterance"] for row in csv.DictReader(lines, delimiter="\t")}

    messages = cli("align", "in", "-m", model_file, "-o", "out", "--keep-words").stderr
    assert "12 utterances by ear" in messages and messages.count(": probability") == 10
    assert listed() == {f"wrong{n}" for n in range(12)}
    cli("align", "later.wav", "-m", model_file, "-o", "out")
    assert len(listed()) == 13
    write("later.wav", say(), TEXT)
    cli("align", "later.wav", "-m", model_file, "-o", "out", "--overwrite")
    assert len(listed()) == 12


@pytest.mark.parametrize("name", ["two  spaces", "=1+1", '"=1+1"', 'say "when'])
def test_any_name_is_text_among_the_doubts_and_leaves_them_when_mended(cli, model_file, name):
    if '"' in name and sys.platform == "win32":
        pytest.skip("no such file name")

    def listed(text):
        write(f"in/{name}.wav", say(), text)
        cli("align", "in", "-m", model_file, "-o", "out", "--overwrite")
        lines = Path("out/doubts.tsv").read_text().splitlines()
        return {row["file"] for row in csv.DictReader(lines, delimiter="\t")}

    assert listed(UNSPOKEN) == {"'" * name.startswith("=") + name}
    assert listed(TEXT) == set()


@pytest.mark.parametrize("target", ["out/a.TextGrid", "out/../out/doubts.tsv"])
def test_a_saved_model_is_not_lost_under_a_result(cli, target):
    write("a.wav", say())
    assert "result" in cli("align", "a.wav", "-o", "out", "--save-model", target, status=2).stderr


def test_another_file_called_doubts_is_not_replaced(cli, model_file):
    write("out/a.wav", say(), UNSPOKEN)
    Path("out/doubts.tsv").write_text("my notes")
    cli("align", "out/a.wav", "-m", model_file, "-o", "out", status=1)
    assert Path("out/doubts.tsv").read_text() == "my notes"


def test_pooling_takes_the_mean_of_a_states_senones(trained):
    model, pooled = trained.acoustic, pooled_monophones(trained.acoustic)
    units, states, senones = model.tree.uses(model.inventory)
    mixtures, chosen = model.mixtures, senones[(units == 5) & (states == 1)]
    means = [
        np.average(m.means, 0, m.weights) for m in (mixtures.select(n) for n in chosen[:, None])
    ]
    expected = np.average(means, 0, mixtures.sizes[chosen])
    assert pooled.means[pooled.offsets[5] + 1] == pytest.approx(expected, abs=1e-4)

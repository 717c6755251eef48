import shutil
import subprocess
from collections import Counter
from functools import cache
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pytest
import soundfile
from spoken import (
    RATE,
    audio,
    jingle,
    joined,
    new_sentences,
    quiet,
    real_speech,
    say,
    text_of,
    write,
)

import senone
from senone import Corpus, SenoneError, Utterance
from senone.alignment.cutting import cut_corpus
from senone.corpus import read_audio, utterance_from_samples
from senone.demo import TEST_VOICES, speak
from senone.labels import read_alignments
from senone.segmentation import main_speakers
from senone.segmentation.clustering import best_path, cluster
from senone.segmentation.embedding import BLOCK, Blocks
from senone.training.long_recordings import cut_by_model


@cache
def dialogue(names=("jo", "ken"), pause=0.3, count=20):
    """The speech, and each sentence's voice, start and end."""
    voices = [names[n] for n in np.random.default_rng(1).integers(len(names), size=count)]
    texts = new_sentences(count)
    parts = [speak(text, TEST_VOICES[v], rate=RATE) for text, v in zip(texts, voices, strict=True)]
    speech = joined(*(piece for part in parts for piece in (part, quiet(pause))))
    edges = pairwise(np.cumsum([0, *(len(part.words) for part in parts)]))
    spans = [(speech.words[first].start, speech.words[last - 1].end) for first, last in edges]
    return speech, [(voice, *span) for voice, span in zip(voices, spans, strict=True)]


def pairs_of(true_turns, utterances):
    """Each true speaker, with the one who is found to speak most of a turn of theirs."""

    def finder(start, end):
        return max(utterances, key=lambda u: min(u.end, end) - max(u.start, start)).speaker

    return [(name, finder(start, end)) for name, start, end in true_turns]


def assert_same_speakers(true_turns, utterances):
    pairs = set(pairs_of(true_turns, utterances))
    assert len(pairs) == len({name for name, _ in pairs}) == len({u.speaker for u in utterances})


@pytest.mark.parametrize("seed", range(20))
def test_the_best_path_is_that_of_brute_force(seed):
    random = np.random.default_rng(seed)
    scores, costs = random.normal(size=(6, 3)), random.uniform(0, 2, 6)

    def total(path):
        return scores[range(6), path].sum() - costs[1:] @ (np.diff(path) != 0)

    assert tuple(best_path(scores, costs)) == max(product(range(3), repeat=6), key=total)


@pytest.mark.parametrize(("count", "turns"), [(1, 40), (2, 40), (5, 60), (12, 1600)])
def test_clusters_are_the_speakers_that_made_the_blocks_at_any_length(count, turns):
    random = np.random.default_rng(count)
    true = random.integers(count, size=turns).repeat(random.integers(8, 30, turns))
    sums = random.normal(size=(count, 64))[true] + random.normal(0, 2, (len(true), 64))
    blocks = Blocks(np.arange(len(true)), np.float32(BLOCK * sums), np.full(len(true), BLOCK))
    with senone.using_jobs(1):
        labels, three = cluster(blocks), cluster(blocks, 3)
    order = [*dict.fromkeys(true.tolist())]
    assert labels.max() + 1 == count and np.mean(np.take(order, labels) == true) > 0.98
    assert three.max() == 2


@pytest.mark.parametrize("pause", [0, 1])
def test_turns_hold_every_word_and_one_speaker_each(pause):
    speech, turns = dialogue(pause=pause)
    utterances = senone.segment(audio(speech)).utterances
    assert_same_speakers(turns, utterances)
    assert utterances[0].speaker == "audio-1"
    assert all(before.end <= after.start for before, after in pairwise(utterances))
    assert all(u.end - u.start <= 20.05 and u.text is None for u in utterances)
    middles = [(word.start + word.end) / 2 for word in speech.words]
    assert all(any(u.start < middle < u.end for u in utterances) for middle in middles)
    assert not pause or len(utterances) == len(turns)


def test_one_speaker_stays_one_at_any_gain_and_music_is_nobody():
    speech = dialogue(("ken",))[0]
    samples = np.r_[speech.samples, jingle(8).samples, speech.samples / 8]
    utterances = senone.segment(utterance_from_samples(samples, RATE, name="ken")).utterances
    middle = len(samples) / RATE / 2
    assert {u.speaker for u in utterances} == {"ken"}
    assert not any(u.start < middle + 3 and u.end > middle - 3 for u in utterances)


@pytest.mark.parametrize(("name", "count"), [("mboshi", 1), ("mboshi", 2), ("libri", 4)])
def test_real_speakers_are_counted_and_told_apart(shared, name, count):
    clips = real_speech(shared / "corpora" / name, "dev", 3 if name == "mboshi" else 6).utterances
    names = sorted({clip.speaker for clip in clips})[:count]
    clips = np.random.default_rng(0).permutation([u for u in clips if u.speaker in names])
    parts = [read_audio(clip, RATE) for clip in clips]
    edges = pairwise(np.cumsum([0, *map(len, parts)]) / RATE)
    turns = [(clip.speaker, *span) for clip, span in zip(clips, edges, strict=True)]
    utterances = senone.segment((np.concatenate(parts), RATE)).utterances
    pairs = pairs_of(turns, utterances)
    commonest = sorted(map(pairs.count, set(pairs)))[-count:]
    assert len({u.speaker for u in utterances}) == count and sum(commonest) >= 0.95 * len(pairs)


def test_speakers_of_different_recordings_never_share_a_name():
    talk = utterance_from_samples(*audio(dialogue()[0]), name="talk")
    other = utterance_from_samples(*audio(say()), name="talk-1")
    utterances = senone.segment(Corpus((talk, other))).utterances
    assert len({(u.recording, u.speaker) for u in utterances}) == 3
    assert len({u.speaker for u in utterances}) == 3


@pytest.mark.parametrize("seconds", [0.01, 0.1, 0.3, 50])
def test_a_recording_with_no_speech_is_a_problem_and_the_rest_is_done(seconds):
    silent = utterance_from_samples(np.zeros(round(seconds * RATE)), RATE, name="silent")
    corpus = senone.segment([silent, audio(say("yes"))])
    assert [p.subject for p in corpus.problems] == ["silent"] and len(corpus.utterances) == 1
    with pytest.raises(SenoneError, match=r"no speech|under one window"):
        senone.segment(silent)


def test_the_command_writes_rttm_and_takes_the_number_of_speakers(cli):
    write("my talk.wav", dialogue()[0])
    cli("segment", "my talk.wav", "-o", "talk.rttm")
    text = Path("talk.rttm").read_text()
    assert cli("segment", "my talk.wav").stdout == text
    rows = [line.split() for line in text.splitlines()]
    assert {(*row[:3], *row[5:]) for row in rows} == {
        ("SPEAKER", "my_talk", "1", "<NA>", "<NA>", f"my_talk-{n}", "<NA>", "<NA>") for n in (1, 2)
    }
    for count in 1, 3:
        lines = cli("segment", "my talk.wav", "--speakers", count).stdout.splitlines()
        assert len({line.split()[7] for line in lines}) == count
    assert "--overwrite" in cli("segment", "my talk.wav", "-o", "talk.rttm", status=1).stderr
    assert ".rttm" in cli("segment", "my talk.wav", "-o", "talk.txt", status=2).stderr
    assert "no words" in cli("score", "my talk.lab", "talk.rttm", status=1).stderr


@pytest.mark.skipif(not shutil.which("sctk"), reason="needs NIST's sctk")
def test_nists_scorer_reads_the_rttm_and_finds_few_errors(cli):
    speech, turns = dialogue(pause=1)
    cli("segment", write("talk.wav", speech), "-o", "found.rttm")
    lines = (f"SPEAKER talk 1 {a:.3f} {b - a:.3f} <NA> <NA> {v} <NA>\n" for v, a, b in turns)
    Path("true.rttm").write_text("".join(lines))
    command = ["sctk", "md-eval", "-c", "0.25", "-r", "true.rttm", "-s", "found.rttm"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert float(report.partition("OVERALL SPEAKER DIARIZATION ERROR =")[2].split()[0]) < 3


@pytest.mark.parametrize("extension", ["eaf", "TextGrid"])
def test_segments_are_filled_in_as_raw_audio_is_transcribed(cli, model_file, extension):
    speech, turns = dialogue()
    cli("segment", write("talk.wav", speech), "-o", f"talk.{extension}")
    Path("talk.lab").unlink()
    cli("transcribe", f"talk.{extension}", "-m", model_file, "-o", f"filled.{extension}")
    Path(f"filled.{extension}").replace(f"talk.{extension}")
    filled = senone.read_corpus(f"talk.{extension}").utterances
    assert_same_speakers(turns, filled)
    assert senone.score({"a": text_of(speech)}, {"a": " ".join(u.text for u in filled)}).wer < 10


def test_a_long_recording_is_one_transcript_with_turns(trained):
    speech, turns = dialogue()
    whole = utterance_from_samples(*audio(speech), name="talk")
    short = utterance_from_samples(*audio(say()), name="short")
    results = trained.recogniser(lattices=True).transcribe_corpus(Corpus((whole, short)))
    talk, last = results
    assert (talk.id, talk.start, talk.end) == ("talk", 0, len(speech.samples) / RATE)
    assert senone.score({"talk": text_of(speech)}, [talk]).wer < 10
    assert_same_speakers(turns, talk.turns)
    assert talk.words == tuple(word for turn in talk.turns for word in turn.words)
    assert talk.lattice.arcs == sum(turn.lattice.arcs for turn in talk.turns)
    assert results.in_turns().utterances == (*talk.turns, last) and not last.turns


def test_times_that_the_user_gave_are_kept(trained):
    given = Utterance(
        "u", "ann", utterance_from_samples(*audio(dialogue()[0])).audio, "r", end=45.0
    )
    (transcript,) = trained.transcribe_corpus(Corpus((given,))).in_turns()
    assert (transcript.id, transcript.speaker, transcript.end) == ("u", "ann", 45.0)


def test_turns_are_written_in_any_format_and_score_as_the_whole_does(cli, model_file):
    speech, turns = dialogue()
    write("in/talk.wav", speech)
    cli("transcribe", "in", "-m", model_file, "--whole", "-o", "whole.txt")
    assert [a.id for a in read_alignments("whole.txt")] == ["talk"]
    errors = senone.score("in", "whole.txt").errors
    for name in "hyp.txt", "hyp.json", "hyp.stm":
        cli("transcribe", "in", "-m", model_file, "-o", name)
        result = senone.score("in", name)
        assert len(read_alignments(name)) > 5 and (result.errors, result.problems) == (errors, ())
    assert_same_speakers(turns, read_alignments("hyp.stm"))
    assert senone.score("hyp.txt", "hyp.txt").utterances == len(read_alignments("hyp.txt"))


def test_speakers_with_a_microphone_each_get_their_channels(tmp_path):
    speech, turns = dialogue()
    stereo = np.column_stack([speech.samples] * 2)
    for voice, start, end in turns:
        stereo[round(start * RATE) : round(end * RATE), int(voice == "jo")] *= 0.1
    soundfile.write(tmp_path / "talk.wav", stereo, RATE)
    utterances = senone.segment(tmp_path / "talk.wav").utterances
    channels = {u.speaker: u.channel for u in utterances}
    assert {(v, channels[s]) for v, s in pairs_of(turns, utterances)} == {("jo", 0), ("ken", 1)}


@pytest.mark.parametrize("seed", range(5))
def test_the_main_speaker_of_a_span_has_most_of_it(seed):
    random = np.random.default_rng(seed)
    times, spans = (
        random.random(60).cumsum().reshape(-1, 2),
        np.sort(random.uniform(0, 25, (20, 2))),
    )
    turns = [Utterance("", random.choice([*"abc"]), Path(), "", None, *span) for span in times]
    for (start, end), name in zip(spans, main_speakers(turns, *spans.T), strict=True):
        seconds = Counter()
        for turn in turns:
            seconds[turn.speaker] += max(0, min(end, turn.end) - max(start, turn.start))
        assert seconds[name] == pytest.approx(max(seconds.values()))


def test_a_long_transcribed_dialogue_is_trained_on_by_speaker(trained):
    speech, turns = dialogue()
    whole = utterance_from_samples(*audio(speech), text_of(speech))
    pieces = cut_by_model(trained, [whole], trained.lexicon).utterances
    assert " ".join(piece.text for piece in pieces) == text_of(speech)
    assert_same_speakers(turns, pieces)
    assert len({u.speaker for u in cut_corpus(trained.system(), Corpus((whole,))).utterances}) == 2

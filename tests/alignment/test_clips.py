"""Clips for speech synthesis: where they are cut, which are set apart, and their folders."""

import json
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from spoken import contents, joined, new_sentences, quiet, say, text_of, write

import senone
from senone.alignment.clips import clips_of
from senone.alignment.sentences import with_sentences
from senone.corpus import split_words
from senone.corpus.text import word_spans
from senone.labels import Alignment, Doubt, DoubtKind, Interval


def timed(marked, **changes):
    """A word takes 0.4 s, and each `/` is a pause of 0.3 s. `changes` are to some words."""
    text, words, time, done = marked.replace("/", " "), [], 0.5, 0
    for label, span in zip(labels := split_words(text), word_spans(text, labels), strict=True):
        word = replace(Interval(label, 0, 0, span=span, probability=1.0), **changes.get(label, {}))
        start, done = time + 0.3 * marked.count("/", done, span[0]), span[1]
        words.append(replace(word, start=start, end=(time := start + 0.4 * word.spoken)))
    spoken, unspoken = (tuple(w for w in words if w.spoken is kind) for kind in (True, False))
    alignment = Alignment("a", spoken, 0, time + 0.5, "a", "x", unspoken=unspoken, transcript=text)
    return with_sentences(alignment)


@pytest.mark.parametrize(
    ("marked", "texts"),
    [
        ('One two three./"Four five six."', ["One two three.", '"Four five six."']),
        ("One two three.//Oh./Four five.", ["One two three.", "Oh. Four five."]),
        ("One two three. Four five six.", ["One two three. Four five six."]),
        ("A b c/d e f,/g h i/j k l.", ["A b c d e f,", "g h i j k l."]),
        ("A b c d, e f g/h i j k l.", ["A b c d, e f g", "h i j k l."]),
    ],
)
def test_cuts(marked, texts):
    clips = clips_of(timed(marked), (1, 4))
    assert [(clip.text, clip.reasons) for clip in clips] == [(text, ()) for text in texts]


def test_speakers_headings_and_readings():
    text = "Q: Was it [he coughs] 1984, then?/\n\nTWO\n\nA: Yes it was./Q: Oh."
    clips = clips_of(timed(text, TWO={"spoken": False}, **{"1984": {"reading": "nineteen a"}}))
    assert [clip[2:] for clip in clips] == [
        ("Was it [he coughs] 1984, then?", "Was it nineteen a, then?", "Q", ()),
        ("Yes it was.", "Yes it was.", "A", ()),
        ("Oh.", "Oh.", "Q", ("too short",)),
    ]


def test_reasons():
    def reasons(alignment):
        return [clip.reasons for clip in clips_of(alignment, (0.5, 3))]

    text, unknown = "A b b c!/D e f.", (Interval("spn", 0, 1),)
    assert reasons(timed(text, A={"spoken": False})) == [("not spoken: A",), ()]
    assert reasons(timed(text, e={"probability": 0.6})) == [(), ("poor fit: e",)]
    assert reasons(timed(text, A={"parts": unknown})) == [("no pronunciation: A",), ()]
    assert reasons(timed("A b c d e f g h i j.")) == [
        ("ends in no pause",),
        ("starts in no pause",),
    ]
    assert reasons(timed("A b c////////d!/E f."))[0] == ("a long pause after: c",)
    doubts = (Doubt.of(DoubtKind.NOT_IN_TEXT, 3.7, 4.0),)
    assert reasons(replace(timed(text), doubts=doubts)) == [(), ("not in the text",)]
    assert reasons(timed("A b c!/" * 20 + text, e={"score": -9}))[-2:] == [(), ("poor fit: e",)]


def test_every_word_is_in_one_clip_of_a_fitting_length():
    rng = random.Random(0)
    for _ in range(100):
        gaps = rng.choices([" ", "/", ",/", "./", ". ", "/" * 9], [9, 2, 2, 2, 1, 0.3], k=40)
        alignment = timed("".join(f"Word{gap}" for gap in gaps))
        clips = clips_of(alignment, lengths := (rng.uniform(0, 2), rng.uniform(3, 9)))
        assert " ".join(clip.text for clip in clips).split() == alignment.transcript.split()
        for clip in clips:
            inside = [
                w
                for w in alignment.words
                if w.end > clip.start + 1e-9 and w.start < clip.end - 1e-9
            ]
            assert len(inside) == len(clip.text.split())
            assert clip.reasons or lengths[0] <= clip.end - clip.start <= lengths[1]


def manifest(folder):
    return [*map(json.loads, Path(folder, "metadata.jsonl").read_text("utf-8").splitlines())]


def book(count):
    parts = [say(text) for text in new_sentences(count)]
    speech = joined(*(joined(quiet(0.5), part) for part in parts), quiet(0.5))
    return speech, [f'"{text_of(part).capitalize()}."' for part in parts]


@pytest.mark.parametrize(("rate", "subtype"), [(22050, "PCM_16"), (48000, "PCM_24")])
def test_clips_are_the_sources_samples_and_a_corpus(cli, model_file, rate, subtype):
    speech, texts = book(4)
    texts[1] = texts[1].replace(" ", " purple elephant umbrella ", 1)
    speech = replace(speech, samples=soxr.resample(speech.samples, speech.rate, rate), rate=rate)
    write("in/ken/a b.wav", speech, " ".join(texts), subtype=subtype)
    cli("align", "in", "-m", model_file, "-o", "out", "--format=clips", "--format=ljspeech")
    good, (doubtful,) = manifest("out/clips"), manifest("out/doubtful")
    assert doubtful["text"] == texts.pop(1) and "elephant" in doubtful["reason"]
    source = soundfile.read("in/ken/a b.wav", dtype="int32")[0].tobytes()
    for row in good:
        info = soundfile.info(path := Path("out/clips", row["file_name"]))
        assert (info.samplerate, info.subtype, row["speaker"]) == (rate, subtype, "ken")
        assert row["duration"] == pytest.approx(info.duration, abs=0.001)
        place = source.index(soundfile.read(path, dtype="int32")[0].tobytes()) / 4 / rate
        assert place == pytest.approx(row["source_start"], abs=0.001)
    for folder in ("out/clips", "out/ljspeech"):
        corpus = senone.read_corpus(folder)
        assert not corpus.problems
        assert [u.text.strip('"') for u in corpus.utterances] == [t.strip('"') for t in texts]


@pytest.mark.parametrize(("options", "kept"), [([], [0, 1]), (["--channel=2"], [1])])
def test_clips_keep_the_sources_channels(cli, model_file, options, kept):
    speech, texts = book(1)
    write("a.wav", replace(speech, samples=speech.samples[:, None] * [1, 0.5]), texts[0])
    formats = "--format=clips", "--format=ljspeech"
    cli("align", "a.wav", "-m", model_file, "-o", "out", *formats, *options)
    clip = soundfile.read("out/clips/wavs/a-0001.wav", always_2d=True)[0]
    assert clip.shape[1] == len(kept)
    assert clip.tobytes() in soundfile.read("a.wav")[0][:, kept].tobytes()
    assert soundfile.info("out/ljspeech/wavs/a-0001.wav").channels == 1


def test_a_second_run_replaces_only_its_own_clips(cli, model_file):
    speech, texts = book(3)
    options = ["-m", model_file, "-o", "out", "--format=clips"]
    for name in ("a", "a-0001"):
        cli("align", write(f"{name}.wav", speech, " ".join(texts)), *options)
    Path("out/clips/wavs/mine.wav").write_bytes(b"mine")
    before = contents("out")
    assert "--overwrite" in cli("align", "a.wav", *options, status=1).stderr
    assert contents("out") == before
    cli("align", "a.wav", *options, "--overwrite", "--clip-length", 6, 60)
    ids = [row["id"] for row in manifest("out/clips")]
    assert ids == ["a-0001", "a-0001-0001", "a-0001-0002", "a-0001-0003"]
    assert sorted(path.stem for path in Path("out/clips/wavs").iterdir()) == [*ids, "mine"]


def test_the_users_own_manifest_is_spared(cli, model_file):
    Path("out/ljspeech").mkdir(parents=True)
    Path("out/ljspeech/metadata.csv").write_text("LJ001-0001|Hello|Hello\n")
    path = write("a.wav", say())
    cli("align", path, "-m", model_file, "-o", "out", "--format=ljspeech", status=1)
    assert [*contents("out").values()] == [b"LJ001-0001|Hello|Hello\n"]


def test_overlapping_speech_is_set_apart(trained, tmp_path):
    from senone.alignment.outputs import AlignmentFolder

    (whole,) = senone.read_corpus(write(tmp_path / "a.wav", say())).utterances
    corpus = senone.corpus.Corpus((whole, replace(whole, id="b", speaker="b")))
    AlignmentFolder(corpus, tmp_path, ["clips"]).write(trained.align_corpus(corpus))
    assert np.all([r["reason"] == "overlaps other speech" for r in manifest(tmp_path / "doubtful")])
    assert len(manifest(tmp_path / "doubtful")) == 2


def test_numbers_are_spoken_as_the_sound_has_them(trained):
    speech = say("give susan seven yellow chairs")
    (clip,) = clips_of(trained.align((speech.samples, speech.rate), "Give Susan 7 yellow chairs."))
    assert clip.text == "Give Susan 7 yellow chairs."
    assert clip.spoken == "Give Susan seven yellow chairs."

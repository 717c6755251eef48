"""The README, the guides and the pages about users' files run as written, and do what they say."""

import csv
import json
import logging
import shutil
from contextlib import chdir
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pympi
import pytest
from elan_files import dialogue, french, save, spans_of, write_eaf
from encoders import random_model
from kaldi_files import files_of
from kaldi_files import write as write_files
from manual import blocks, run_page
from media import muxed
from mfa_files import FEATURES, packed
from spoken import RATE, TEXT, joined, new_sentences, quiet, say, small_corpus, write

import senone
from senone.corpus import read_audio
from senone.demo import sentences
from senone.features import Deltas, FrontEnd, Mfcc, Normalise
from senone.labels import read_textgrid
from senone.training import Head, Lda, Monophones, Sat, Triphones, load_recipe

GUIDES = "align-recordings subtitles-and-clips new-language elan from-other-toolkits"
LOOK_UP = "index corpora text formats training transcribing limits"
PAGES = [
    "README.md",
    *(f"docs/guides/{name}.md" for name in GUIDES.split()),
    *(f"docs/{name}.md" for name in LOOK_UP.split()),
]


@pytest.fixture(scope="module")
def workspace(synthetic, model_file, trained, tmp_path_factory):
    """The files that the pages take for granted."""
    with chdir(folder := tmp_path_factory.mktemp("guides")):
        small_corpus(synthetic, "recordings", ["ben", "dan"])
        shutil.copy(write("new/ken/talk.wav", say()), "talk.wav")
        Path("talk.txt").write_text(TEXT)
        Path("text.txt").write_text("\n".join(islice(sentences(2), 300)))
        Path("terms.txt").write_text("window\n")
        shutil.copy(synthetic / "lexicon.txt", folder)
        shutil.copy(model_file, "my.senone")
        senone.lm.write_arpa(trained.lm, "lm.arpa")
    return folder


@pytest.fixture
def run(cli, workspace):
    shutil.copytree(workspace, ".", dirs_exist_ok=True)
    return lambda name: run_page(name if name in PAGES else f"docs/{name}.md", cli)


def words_of(grid):
    return " ".join(word.label for word in read_textgrid(grid)["words"])


def rows_of(table):
    return [*csv.DictReader(Path(table).read_text("utf-8").splitlines())]


def test_pages_without_examples_have_none():
    assert not any(blocks(f"docs/{name}.md", "sh", "python") for name in ("index", "limits"))


def test_readme(run):
    Path("my.senone").unlink()
    run("README.md")
    assert words_of("aligned/talk.TextGrid") == TEXT
    assert senone.score("new", "words.txt").wer < 50


def test_align_recordings(run):
    run("guides/align-recordings")
    assert words_of("by-espeak/talk.TextGrid") == words_of("later/ken/talk.TextGrid") == TEXT
    assert "syllables" in {row["tier"] for row in rows_of(min(Path("tables").rglob("*.csv")))}


def test_subtitles_and_clips(run):
    texts = new_sentences(3)
    speech = joined(*(part for text in texts for part in (say(text), quiet(0.5))))
    written = [f"{text.capitalize()}." for text in texts]
    Path("book.mp3").write_bytes(muxed("mp3", (0, speech.samples)))
    Path("book.txt").write_text(" ".join(written))
    Path("film.mp4").write_bytes(muxed("mp4", (0, say().samples)))
    Path("film.srt").write_text(f"1\n00:00:03,000 --> 00:00:05,000\n<i>{TEXT}</i>\n")
    run("guides/subtitles-and-clips")

    assert Path("timed/book.srt").read_text().count("-->") >= len(texts)
    assert "\n00:00:00," in (retimed := Path("retimed/film.srt").read_text()) and "<i>" in retimed
    clips = [*map(json.loads, Path("speech/clips/metadata.jsonl").read_text().splitlines())]
    assert " ".join(clip["text"] for clip in clips) == " ".join(written)
    assert len([*Path("durations").rglob("*.dur")]) == len(clips)


def test_new_language(run, synthetic, monkeypatch):
    def with_a_small_network(name):
        recipe, small = load_recipe(name), {"hidden": 48, "dimensions": 24, "speeds": ()}
        stages = (replace(s, **small) if isinstance(s, Head) else s for s in recipe.stages)
        return replace(recipe, stages=tuple(stages))

    pytest.importorskip("onnxruntime")
    monkeypatch.setattr("senone.training.trainer.load_recipe", with_a_small_network)
    # A folder comes before the download of that name.
    encoder = random_model("whisper", 0.02)
    encoder.model.encoder.embed_positions.weight.data *= 0
    encoder.save_pretrained("openai/whisper-small")
    shutil.copytree(synthetic / "test/jo", "test/jo")
    run("guides/new-language")
    assert senone.score("test", "second.txt").wer < 50
    assert any(row["tier"] == "words" for row in rows_of("words.csv"))


def write_session(folder):
    """A speaker's clips as one recording, with transcripts and translations."""
    clips = senone.read_corpus(folder).utterances
    sounds = [read_audio(clip, RATE) for clip in clips]
    times = (np.cumsum([0, *map(len, sounds)]) / RATE).tolist()
    turns = [(who := folder.name, *times[n : n + 2], clip.text) for n, clip in enumerate(clips)]
    save(f"field/{who}.wav", np.concatenate(sounds))
    tiers = {f"tx@{who}": (who, None, spans_of(turns, who))}
    tiers[f"ft@{who}"] = who, f"tx@{who}", spans_of(turns, who, french)
    write_eaf(f"field/{who}.eaf", tiers)


def test_elan(cli, synthetic):
    for speaker in ("ada", "ben", "dan", "hal"):
        write_session(synthetic / "train" / speaker)
    samples, turns = dialogue(16)
    save("talk.wav", samples)
    words = " ".join(turn[3] for turn in turns).split()
    Path("terms.txt").write_text(term := max(words, key=len))
    Path("aligned-marks.txt").write_text("talk-0002\n")
    run_page("docs/guides/elan.md", cli)

    assert "ada - words" in pympi.Eaf("timed/ada.eaf").tiers
    assert "fenêtre" not in senone.load("field.senone").lm.words
    for name in ("draft.eaf", "draft2.eaf"):
        draft = senone.read_corpus(name).utterances
        assert len({utterance.speaker for utterance in draft}) == 2
        assert senone.score({"a": " ".join(words)}, {"a": " ".join(u.text for u in draft)}).wer < 30
    assert {"talk-1 - words", "talk-2 - phones"} <= set(pympi.Eaf("out/talk.eaf").tiers)
    hits = [float(row["start"]) for row in rows_of("hits.csv")]
    spans = [(start, end) for _, start, end, text in turns if term in text]
    assert hits and all(any(start - 0.1 < hit < end for start, end in spans) for hit in hits)


def write_kaldi_and_mfa():
    """One small model of ours, in the files of both toolkits."""
    front_end = FrontEnd(Mfcc(noise_floor=None, dither=1), (Normalise(pauses=True), Deltas()), RATE)
    recipe = senone.Recipe((Monophones(), Triphones(), Lda(), Sat()), front_end)
    files = files_of(senone.train("recordings", lexicon="lexicon.txt", recipe=recipe))
    write_files(Path("exp/tri3"), files | {"mfcc.conf": "--use-energy=false"})
    lists = {"wav.scp": "talk talk.wav\n", "text": f"talk {TEXT}\n"}
    write_files(Path("data/test"), lists)

    features = FEATURES | {"snip_edges": True, "high_frequency": 8000, "dither": 1}
    files["meta.json"] = json.dumps({"version": "3.3.9", "phones": [], "features": features})
    files["lda.mat"] = files.pop("final.mat")
    Path("english_us_arpa.zip").write_bytes(packed(files))
    shutil.copy("lexicon.txt", "english_us_arpa.dict")


def write_htk():
    [recipe] = blocks("docs/guides/from-other-toolkits.md", "toml")
    Path("htk.toml").write_text(recipe)
    model = senone.train("recordings", lexicon="lexicon.txt", recipe="htk.toml")
    senone.export_model(model, "hmm15")
    Path("hmm15/senone.json").unlink()
    Path("train.scp").write_text("talk.wav\n")
    Path("words.mlf").write_text("\n".join(["#!MLF!#", '"*/talk.lab"', *TEXT.split(), ".\n"]))


def test_from_other_toolkits(run):
    write_kaldi_and_mfa()
    write_htk()
    run("guides/from-other-toolkits")
    grid = min(Path("aligned").rglob("*.TextGrid"))
    transcript = Path("recordings", grid.parent.name, f"{grid.stem}.lab").read_text()
    assert words_of(grid) == transcript.replace(",", "").strip()
    assert senone.score("data/test", "hyp.txt").wer < 50
    assert "window" in Path("out/aligned.mlf").read_text()
    assert "MFCC_0_D_A_Z" in Path("hmm15/config").read_text()


def test_corpora(run):
    write_files(Path(), {"wavs/ann_01.wav": Path("talk.wav").read_bytes()})
    write_files(Path(), {"texts/ann_01.words": TEXT})
    with Path("recordings.csv").open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["audio", "text", "split"])
        for n, clip in enumerate(sorted(Path("recordings").rglob("*.wav"))):
            text = clip.with_suffix(".lab").read_text().strip()
            rows.writerow([clip, text, "train" if n % 8 else "dev"])
    assert len(run("corpora")["samples"]) > RATE and Path("split.senone").exists()


def test_text(run):
    assert run("text")["g2p"].spell(["windows"])[0]
    rules = senone.lexicon.load_lexicon(rules="my.rules")
    said = {word: " ".join(rules.pronounce(word)[0].phones) for word in ("ace", "cha", "cae")}
    assert said == {"ace": "ʔ a s", "cha": "tʃ a", "cae": "k a e"}


def test_formats(run, cli):
    cli("align", "talk.wav", "-o", ".")
    run("formats")
    assert [line.split()[4] for line in Path("words.ctm").read_text().splitlines()] == TEXT.split()


def test_training(run):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, scheduler_kwargs=quiet, **local
    ) as cluster:
        Path("scheduler.json").write_text(json.dumps({"address": cluster.scheduler_address}))
        run("training")
    for name in ("mine", "plp", "adapted", "large"):
        assert senone.load(f"{name}.senone").transcribe("talk.wav").text


def test_transcribing(run, cli):
    write("call.wav", say("please call two three"))
    run("transcribing")
    nearest = "--grammar", "phone.jsgf", "--no-reject"
    words = cli("transcribe", "call.wav", "-m", "my.senone", *nearest).stdout.split()
    assert words[1:3] == ["please", "call"] and words[-2:] == ["two", "three"]
    assert "window" in Path("live.srt").read_text()
    assert [row["term"] for row in rows_of("hits.csv")] == ["window"]

"""The manual's loop from a raw recording to an ELAN file and back runs as it is written."""

import csv
import re
import shlex
from pathlib import Path

import numpy as np
import pympi
from elan_files import dialogue, french, save, spans_of, write_eaf
from spoken import RATE, small_corpus

import senone
from senone.corpus import read_audio

PAGE = (Path(__file__).parents[1] / "docs/fieldwork.md").read_text("utf-8")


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


def test_the_loop_runs_as_written(cli, synthetic):
    small_corpus(synthetic, "more", ["ben"])
    for speaker in ("ada", "dan", "hal"):
        write_session(synthetic / "train" / speaker)
    samples, turns = dialogue(16)
    save("talk.wav", samples)
    words = " ".join(turn[3] for turn in turns).split()
    Path("terms.txt").write_text(term := max(words, key=len))
    Path("aligned-marks.txt").write_text("talk-0002\n")
    for language, block in re.findall(r"(?s)```(\w*)\n(.*?)```", PAGE):
        exec(block, {}) if language else cli(*shlex.split(block)[1:])

    assert "fenêtre" not in senone.load("m.senone").lm.words
    for name in ("draft.eaf", "draft2.eaf"):
        draft = senone.read_corpus(name).utterances
        assert len({utterance.speaker for utterance in draft}) == 2
        assert senone.score({"a": " ".join(words)}, {"a": " ".join(u.text for u in draft)}).wer < 30
    assert {"talk-1 - words", "talk-2 - phones"} <= set(pympi.Eaf("out/talk.eaf").tiers)
    hits = [
        float(row["start"]) for row in csv.DictReader(Path("hits.csv").read_text().splitlines())
    ]
    spans = [(start, end) for _, start, end, text in turns if term in text]
    assert hits and all(any(start - 0.1 < hit < end for start, end in spans) for hit in hits)

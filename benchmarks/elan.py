"""ELAN files and TextGrids of a joined dialogue: filling in, telling tiers, and microphones.

python benchmarks/elan.py fill CORPUS/dev MODEL
python benchmarks/elan.py microphones CORPUS/dev MODEL [DECIBELS]
python benchmarks/elan.py tiers CORPUS/dev...
"""

import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

import numpy as np
import pympi
import soundfile
from dialogues import RATE, in_random_turns, join
from measure import SENONE, print_table, run
from praatio import textgrid

import senone

FRENCH = """le la les un une des il elle nous ils a est sont dans sur avec pour sans très pas
enfant femme homme village rivière forêt maison poisson chemin feu eau pirogue marché chef
mange porte cherche regarde traverse arrive tombe prépare grand petit vieux hier demain""".split()  # noqa: SIM905


def translation(text, random):
    """French words, as long as the text, so that length tells nothing."""
    words = []
    while len(" ".join(words)) < len(text):
        words.append(random.choice(FRENCH))
    return " ".join(words)


def tiers_of(turns, texts, names=("tx", "ft")):
    """By name: the speaker and the spans. Each speaker has `texts` and then a translation."""
    random, tiers = np.random.default_rng(0), {}
    for turn, text in zip(turns, texts, strict=True):
        for name, label in zip(names, (text, translation(turn.text, random)), strict=True):
            spans = tiers.setdefault(f"{name}@{turn.speaker}", (turn.speaker, []))[1]
            spans.append((round(turn.start, 3), round(turn.end, 3), label))
    return tiers


def write(path, tiers):
    """With other libraries. In an ELAN file, every second tier depends on the one before."""
    if path.suffix == ".TextGrid":
        grid, end = textgrid.Textgrid(), soundfile.info(path.with_suffix(".wav")).duration + 0.001
        for name, (_, spans) in tiers.items():
            grid.addTier(textgrid.IntervalTier(name, spans, 0, end))
        return grid.save(str(path), "long_textgrid", includeBlankSpaces=True)
    document, names = pympi.Eaf(), [*tiers]
    document.add_linked_file(str(path.with_suffix(".wav")), f"./{path.stem}.wav")
    document.add_linguistic_type("below", "Symbolic_Association", timealignable=False)
    for n, (name, (speaker, spans)) in enumerate(tiers.items()):
        parent = names[n - 1] if n % 2 else None
        document.add_tier(name, "below" if parent else "default-lt", parent, part=speaker)
        for start, end, text in spans:
            if parent:
                document.add_ref_annotation(name, parent, round(500 * (start + end)), text)
            else:
                document.add_annotation(name, round(1000 * start), round(1000 * end), text)
    return document.to_file(path)


def items(path):
    """All that a file holds, as (what it is, its text)."""
    if path.suffix == ".eaf":
        return [((e.tag, e.attrib), (e.text or "").strip()) for e in ElementTree.parse(path).iter()]
    tiers = textgrid.openTextgrid(str(path), includeEmptyIntervals=True).tiers
    return [((tier.name, *entry[:2]), entry.label) for tier in tiers for entry in tier.entries]


def wer(turns, texts):
    truth = {turn.id: turn.text for turn in turns}
    return f"{senone.score(truth, dict(zip(truth, texts, strict=True))).wer:.1f}"


def fill(folder, corpus, model):
    clips = in_random_turns(senone.read_corpus(corpus).utterances)
    turns = join(clips, folder / "talk.wav")
    is_empty = np.random.default_rng(0).permutation(len(turns)) < len(turns) / 2
    texts = [turn.text * (not empty) for turn, empty in zip(turns, is_empty.tolist(), strict=True)]
    wanted = np.flatnonzero(is_empty)
    as_files = senone.load(model).transcribe_corpus(senone.Corpus([clips[n] for n in wanted]))
    empties = [turns[n] for n in wanted]
    rows = [["clips as files", wer(empties, [result.text for result in as_files]), len(wanted), ""]]
    for extension in (".eaf", ".TextGrid"):
        source, draft = folder / f"talk{extension}", folder / f"draft{extension}"
        write(source, tiers_of(turns, texts))
        run(*SENONE, "transcribe", source, "-m", model, "-o", draft)
        filled = senone.corpus.read_transcripts(draft, tiers=["tx@*"]).utterances
        by_start = {(u.speaker, u.start): u.text for u in filled}
        results = [by_start.get((turn.speaker, round(turn.start, 3)), "") for turn in empties]
        changes = sum(old != new for old, new in zip(items(source), items(draft), strict=True))
        count = sum(map(bool, results))
        rows.append([extension, wer(empties, results), count, changes - count])
    print_table(["Input", "WER", "Filled", "Other changes"], rows)


def microphones(folder, corpus, model, decibels=24):
    """Each turn starts halfway through the other's, and is `decibels` down on that channel."""
    clips = in_random_turns(senone.read_corpus(corpus).utterances)[:100]
    names, ends, turns, parts = sorted({clip.speaker for clip in clips}), [0, 0], [], []
    bleed = 10 ** (-float(decibels) / 20)
    for clip in clips:
        own, samples = names.index(clip.speaker), senone.corpus.read_audio(clip, RATE)
        first = max(ends[own] + RATE // 10, ends[1 - own] - len(samples) // 2)
        ends[own] = first + len(samples)
        turns.append(replace(clip, start=first / RATE, end=ends[own] / RATE))
        parts.append((first, np.outer(samples, [1, bleed] if own else [bleed, 1])))
    stereo = np.zeros((max(ends) + RATE, 2))
    for first, part in parts:
        stereo[first : first + len(part)] += part
    soundfile.write(folder / "talk.wav", stereo / 2, RATE)
    turns.sort(key=lambda turn: turn.start)
    write(folder / "talk.eaf", tiers_of(turns, [""] * len(turns)))
    model, rows = senone.load(model), []
    for channel in ("mix", None):
        corpus = senone.read_corpus(folder / "talk.eaf", need_text=False, channel=channel)
        rows.append(
            [channel or "default", wer(turns, [r.text for r in model.transcribe_corpus(corpus)])]
        )
    print_table(["Channel", "WER"], rows)


def tiers(folder, *corpora):
    """Names and order give no clue. The noise is white, 5 dB under the speech."""

    def outcomes(utterances, count, noise, trials=5):
        counts, random = [0, 0, 0], np.random.default_rng(0)
        for trial in range(trials):
            first = int(random.integers(len(utterances) - count))
            turns = join(utterances[first : first + count], folder / "talk.wav")
            samples = soundfile.read(folder / "talk.wav")[0]
            samples += random.normal(0, noise * samples.std(), len(samples))
            soundfile.write(folder / "talk.wav", samples, RATE, "FLOAT")
            turns = [replace(turn, speaker="a") for turn in turns]
            named = tiers_of(turns, [turn.text for turn in turns], ("one", "two"))
            write(folder / "talk.TextGrid", dict([*named.items()][:: 1 - trial % 2 * 2]))
            used = senone.read_corpus(folder, allow_empty=True).utterances
            counts[1 if not used else 2 * ({u.tier for u in used} != {trial % 2})] += 1
        return " / ".join(map(str, counts))

    cases = [(1, 0), (3, 0), (10, 0), (10, 10**-0.25)]
    speech = {Path(path).parent.name: senone.read_corpus(path).utterances for path in corpora}
    rows = ([name, *(outcomes(own, *case) for case in cases)] for name, own in speech.items())
    print_table(["Right / asked / wrong", "1 utterance", "3", "10", "10 in noise"], rows)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        {"fill": fill, "microphones": microphones, "tiers": tiers}[sys.argv[1]](
            Path(scratch), *sys.argv[2:]
        )

"""Measure the voice activity detector on speech, music and noise that it was not trained on.

    python benchmarks/vad.py CORPORA DEBIAN

CORPORA holds libri/dev, learners/dev, mboshi/dev and griko/dev. DEBIAN is a folder in which
`dpkg -x` has unpacked fillets-ng-data, fillets-ng-data-cs, asterisk-moh-opsound-g722 and
lincity-ng-data. The frames of speech are those inside the words of a forced alignment.
"""

import sys
from pathlib import Path

import numpy as np
from measure import print_table, timed

import senone
from senone.corpus import read_audio
from senone.features import FrontEnd
from senone.features.vad import near_speech, speech_level
from senone.features.vad_network import speech_probability

sys.path.append(str(Path(__file__).parents[1] / "models"))
import debian_speech
import vad_sounds
from spoiling import RATE, Condition, noise, room

FRONT_END = FrontEnd(rate=RATE)
ANALYSER, HOP = FRONT_END.analyser, FRONT_END.hop


def is_transcribed(frames):
    """For each frame: whether `transcribe` would keep a word there."""
    return near_speech(frames.vad, np.arange(len(frames.vad)), HOP)


def percent(parts):
    return f"{100 * np.hstack(parts).mean():.1f}"


def speech_row(name, clips, condition, random):
    analysed = [ANALYSER.analyse(condition().apply(clip.samples, random)) for clip in clips]
    times = [FRONT_END.boundary_times(np.arange(len(frames.vad)) + 0.5) for frames in analysed]
    pairs = [
        (frames, clip.labels(at)) for frames, clip, at in zip(analysed, clips, times, strict=True)
    ]
    return [
        name,
        percent([frames.vad[labels] < 0.5 for frames, labels in pairs]),
        percent([frames.vad[~labels] > 0.5 for frames, labels in pairs]),
        percent([~is_transcribed(frames)[labels] for frames, labels in pairs]),
        f"{sum(not frames.speech.any() for frames in analysed)} of {len(clips)}",
    ]


def other_row(name, sounds):
    parts = [part for each in sounds for part in np.array_split(each, -(-len(each) // (5 * RATE)))]
    analysed = [ANALYSER.analyse(part) for part in parts]
    return [
        f"{name}, {len(parts)} clips",
        percent([frames.vad > 0.5 for frames in analysed]),
        percent([is_transcribed(frames).any() for frames in analysed]),
        percent([frames.speech.any() for frames in analysed]),
    ]


def cost(utterances):
    """The CPU time of the VAD, and of all the analysis of samples, in ms an hour."""
    audio = [read_audio(utterance, RATE) for utterance in utterances]
    outputs, hours = list(map(ANALYSER.filter, audio)), sum(map(len, audio)) / RATE / 3600

    def detect(part):
        speech_level(ANALYSER.powers(part), speech_probability(ANALYSER.bands(part), HOP), HOP)

    runs = (lambda: list(map(detect, outputs)), lambda: list(map(ANALYSER.analyse, audio)))
    with senone.using_jobs(1):
        return [f"{1000 * min(timed(run)[1] for _ in range(5)) / hours:.0f}" for run in runs]


def main(corpora, debian):
    def dev(name):
        return senone.read_corpus(corpora / name / "dev").utterances

    random, english, games = (
        np.random.default_rng(0),
        senone.Model.english(),
        debian / "usr/share/games",
    )
    music = [debian_speech.music(debian, [name]) for name in debian_speech.TEST_MUSIC]
    music += vad_sounds.recordings(games, ["fillets-ng/music/*.ogg"])
    background = np.concatenate(music)
    libri = vad_sounds.aligned(dev("libri"), english)
    czech = vad_sounds.aligned(list(debian_speech.fillets(debian))[::2])[::3]
    rows = [
        ("libri", libri, Condition),
        ("libri, noise at 0 dB", libri, lambda: Condition(background=noise(random), decibels=0)),
        ("libri, music at 5 dB", libri, lambda: Condition(background=background, decibels=5)),
        ("libri, echo, 40% clipped", libri, lambda: Condition(room=room(random), clipped=0.4)),
        ("learners", vad_sounds.aligned(dev("learners"), english), Condition),
        ("mboshi", vad_sounds.aligned(dev("mboshi")), Condition),
        ("acted Czech", czech, Condition),
    ]
    header = ["Speech", "Missed, %", "Pauses taken, %", "Barred from words, %", "Refused"]
    print_table(header, (speech_row(*row, random) for row in rows))
    sounds = {"music": music, "effects": vad_sounds.recordings(games, ["lincity-ng/sounds/*.wav"])}
    for make in vad_sounds.jingle, vad_sounds.tone, vad_sounds.machine:
        sounds[make.__name__] = [make(random, 5) for _ in range(100)]
    header = ["No speech", "Frames taken, %", "Clips open to words, %", "Clips not refused, %"]
    print_table(header, (other_row(*pair) for pair in sounds.items()))
    griko = [ANALYSER.analyse(read_audio(utterance, RATE)) for utterance in dev("griko")]
    refused = sum(not frames.speech.any() for frames in griko)
    wordless = sum(not is_transcribed(frames).any() for frames in griko)
    print_table(["Griko clips", "Refused", "Barred from words"], [[len(griko), refused, wordless]])
    print_table(["VAD, ms an hour", "MFCC and VAD, ms an hour"], [cost(dev("libri"))])


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))

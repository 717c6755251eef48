"""Time senone beside PocketSphinx, viter, hmmlearn, kaldi-native-fbank and sclite, on their jobs.

    python benchmarks/peers.py LIBRI TIMIT DIGITS TEXT [--only PEER...]

LIBRI is `libri` as in recipes.py, at 16 kHz, TIMIT that of alignment.py, DIGITS that of
hmmlearn_digits.py and TEXT that of sclite.py. `--model` is a model trained on LIBRI; without it,
one is trained first. To finish in about three minutes on two cores, the slow jobs take subsets,
which favours the peers, as senone is the slower to start. The aligners get one utterance, TIMIT,
and every second test utterance of LIBRI.

PocketSphinx  Whole commands, with a process a core for it (sphinx.py). Each side aligns with its
              built-in model, the utterances whose words PocketSphinx knows. It transcribes every
              sixth test utterance with LIBRI's lexicon and LM, which it gets in its binary format;
              senone reads the ARPA file, and takes the first of `BEAMS` that makes no more errors.
viter         Whole commands on all cores, with its quickest schedule that has SAT. Both train on
              every 40th training utterance, and align with that model. viter's boundaries need
              more speech than senone's do, so its quality here is well under its best.
hmmlearn      CPU time on one thread, on every tenth recording; see hmmlearn_digits.py.
kaldi-native-fbank  CPU time on one thread, for the MFCCs of the test set from samples in memory.
              Making its lists of samples and fetching its frames are left out of its time.
sclite        Whole commands, which use one core on both sides; see sclite.py.
"""

import argparse
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import kaldi_native_fbank as knf
import numpy as np
import pocketsphinx
import sclite
import soundfile
from hmmlearn_digits import both_trainings
from measure import SENONE, median_run, print_table, run, timed

import senone
from senone.corpus import utterance_from_samples
from senone.features import FrontEnd, Mfcc
from senone.runtime.compression import read_unpacked

RATE = 16_000
BEAMS = (95, 110, 120, 130, 145, 170, 210)
SPHINX = [sys.executable, Path(__file__).with_name("sphinx.py")]
VITER = [Path(sys.executable).with_name("viter")]
HEADER = ["Peer", "Job", "senone, s", "Peer, s", "Ratio", "Quality", "senone's", "Peer's"]


class Side(NamedTuple):
    seconds: float
    quality: float | None = None


class Row(NamedTuple):
    job: str
    measure: str
    ours: Side
    theirs: Side


class Speech(NamedTuple):
    """A folder of recordings with .lab files, and one with their true times if there is any."""

    name: str
    folder: Path
    truth: Path | None = None


def gathered(name, utterances, folder):
    """(speaker, audio, text) triples as a folder. Any TIMIT labels go to a second one."""
    truth, seconds = folder.with_name(f"{folder.name}-truth"), 0.0
    for speaker, audio, text in utterances:
        target = folder / speaker / audio.name
        target.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(target, samples := soundfile.read(audio, dtype="int16")[0], RATE)
        target.with_suffix(".lab").write_text(text, "utf-8")
        seconds += len(samples) / RATE
        if (labels := audio.with_suffix(".wrd")).exists():
            (truth / speaker).mkdir(parents=True, exist_ok=True)
            shutil.copy(labels, truth / speaker)
    return Speech(f"{name}, {seconds:,.0f} s", folder, truth if truth.exists() else None)


def of_corpus(path):
    return [(each.speaker, each.audio, each.text) for each in senone.read_corpus(path).utterances]


def of_timit(folder):
    return [
        (words.parent.name, words.with_suffix(".wav"), " ".join(words.read_text().split()[2::3]))
        for words in sorted(folder.glob("*/*.wrd"))
    ]


def to_align(arguments, work, keep=lambda text: True):
    timit, test = (
        [each for each in utterances if keep(each[2])]
        for utterances in (of_timit(arguments.timit), of_corpus(arguments.libri / "dev")[::2])
    )
    sets = {"one utterance": timit[:1], "TIMIT's sample": timit, "LibriSpeech": test}
    return [gathered(*each, work / f"speech{n}") for n, each in enumerate(sets.items())]


def aligning(speech, ours, theirs):
    """Each command takes a new folder for its TextGrids as its last argument."""
    job, sides, recordings = f"Align {speech.name}", [], len([*speech.folder.rglob("*.wav")])
    for who, command, times in (
        ("senone", ours, 3),
        ("the peer", theirs, 3 if speech.truth else 1),
    ):
        outputs = [Path(tempfile.mkdtemp(dir=speech.folder.parent)) for _ in range(times)]
        seconds, share = np.median([run(*command, output).seconds for output in outputs]), None
        if missing := recordings - len([*outputs[0].rglob("*.TextGrid")]):
            job += f"; {who} leaves out {missing} of {recordings}"
        if speech.truth and recordings > 1:
            share = senone.score_boundaries(speech.truth, outputs[0]).words.within[25]
        sides.append(Side(seconds, share))
    return Row(job, "% of word boundaries within 25 ms", *sides)


def sphinx_aligning(arguments, work):
    decoder = pocketsphinx.Decoder(lm=None)

    def is_known(text):
        return all(map(decoder.lookup_word, text.lower().split()))

    for speech in to_align(arguments, work, is_known):
        ours = (*SENONE, "align", speech.folder, "-o")
        yield aligning(speech, ours, (*SPHINX, "align", speech.folder))


def sphinx_files(libri, work):
    """The lexicon with its variants numbered, and the LM in binary."""
    seen, lines = Counter(), []
    for line in (libri / "lexicon.txt").read_text("utf-8").splitlines():
        word, phones = line.split(maxsplit=1)
        seen[word] += 1
        lines.append(f"{word}{f'({seen[word]})' * (seen[word] > 1)} {phones}\n")
    (work / "words.dict").write_text("".join(lines), "utf-8")
    lm = pocketsphinx.NGramModel.readfile(str(libri / "lm.arpa"))
    lm.write(str(work / "lm.bin"), lm.str_to_type("bin"))
    return work / "words.dict", work / "lm.bin"


def sphinx_transcribing(arguments, work):
    libri, words, model = arguments.libri, work / "hyp.txt", arguments.model
    speech = gathered("LibriSpeech", of_corpus(libri / "dev")[::6], work / "test")
    if not model:
        model = work / "libri.senone"
        run(*SENONE, "train", libri / "train", "--lexicon", libri / "lexicon.txt", "-o", model)

    def side(*command, times=1):
        seconds = median_run(*command, times=times).seconds
        return Side(seconds, senone.score(speech.folder, words).wer)

    theirs = side(*SPHINX, "transcribe", speech.folder, words, *sphinx_files(libri, work))
    options = ("-m", model, "--lm", libri / "lm.arpa", "-o", words, "--overwrite")
    command = (*SENONE, "transcribe", speech.folder, *options, "--beam")
    beam = next((n for n in BEAMS if side(*command, n).quality <= theirs.quality), None)
    how = f"at beam {beam}" if beam else "with more errors at every beam"
    ours = side(*command, beam or BEAMS[-1], times=3)
    yield Row(f"Transcribe {speech.name}, {how}", "WER", ours, theirs)


def viter(arguments, work):
    speech = gathered("LibriSpeech", of_corpus(arguments.libri / "train")[::40], work / "train")
    lexicon, own, other = arguments.libri / "lexicon.txt", work / "a.senone", work / "b.viter"
    options = ("--cpu", "--sat-rounds", 1, "--no-pron-probs")
    theirs = run(*VITER, "train", speech.folder, "--dict", lexicon, *options, "-o", other)
    options = ("--lexicon", lexicon, "-o", own, "--overwrite")
    ours = median_run(*SENONE, "train", speech.folder, *options)
    yield Row(f"Train on {speech.name}", "", Side(ours.seconds), Side(theirs.seconds))
    for speech in to_align(arguments, work):
        ours = (*SENONE, "align", speech.folder, "-m", own, "-o")
        theirs = (*VITER, "align", speech.folder, other, "--dict", lexicon, "--cpu", "-o")
        yield aligning(speech, ours, theirs)


def hmmlearn(arguments, work):
    with senone.using_jobs(1):
        sides = [Side(*each) for each in both_trainings(arguments.digits, every=10)]
    yield Row("Train ten digits by Baum-Welch", "% correct", *sides)


def fbank(arguments, work):
    recordings = [
        soundfile.read(each[1], dtype="int16")[0] for each in of_corpus(arguments.libri / "dev")
    ]
    utterances = [utterance_from_samples(x, RATE, name=str(n)) for n, x in enumerate(recordings)]
    front_end = FrontEnd(Mfcc(noise_floor=None), (), RATE)
    with senone.using_jobs(1):
        front_end.analyse(utterances[:1])  # Loads the kernels.
        analysed, ours = timed(front_end.analyse, utterances)
    options, theirs, gap = knf.MfccOptions(), 0.0, 0.0
    options.use_energy, options.frame_opts.dither = False, 0
    for n, samples in enumerate(recordings):
        computer = knf.OnlineMfcc(options)
        theirs += timed(computer.accept_waveform, RATE, samples.astype(float).tolist())[1]
        frames = [computer.get_frame(t) for t in range(computer.num_frames_ready)]
        gap = max(gap, np.abs(analysed.frames[n] - frames).max())
    job = f"MFCCs of {sum(map(len, recordings)) / RATE:,.0f} s, which differ by {gap:.0e} at most"
    yield Row(job, "", Side(ours), Side(theirs))


def scoring(arguments, work):
    text = read_unpacked(arguments.text).decode()
    for utterances, times in ((300, 5), (3000, 3), (30_000, 1)):
        sclite.write_files(work, text, utterances)
        runs = sclite.both_runs(work / "r.trn", work / "h.trn", times)
        sides = (Side(done.seconds, 100 * sum(edits) / words) for done, (words, *edits) in runs)
        yield Row(f"Score {runs[1][1][0]:,} words", "WER", *sides)


JOBS = {
    "PocketSphinx": (sphinx_aligning, sphinx_transcribing),
    "viter": (viter,),
    "hmmlearn": (hmmlearn,),
    "kaldi-native-fbank": (fbank,),
    "sclite": (scoring,),
}


def cells(row):
    sides = row.ours, row.theirs
    times = *(f"{each.seconds:.2f}" for each in sides), f"{sides[1].seconds / sides[0].seconds:.1f}"
    if row.ours.quality is None:
        return row.job, *times, "", "", ""
    return row.job, *times, row.measure, *(f"{each.quality:.1f}" for each in sides)


def rows(arguments):
    for peer in arguments.only:
        for job in JOBS[peer]:
            with tempfile.TemporaryDirectory() as work:
                yield from ((peer, *cells(row)) for row in job(arguments, Path(work)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    for name in ("libri", "timit", "digits", "text", "--model"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--only", nargs="+", choices=JOBS, default=JOBS, metavar="PEER")
    print_table(HEADER, rows(parser.parse_args()))

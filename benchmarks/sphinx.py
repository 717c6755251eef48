"""PocketSphinx as a command, with its own English model, its default settings and a process a core.

    python benchmarks/sphinx.py align FOLDER OUT
    python benchmarks/sphinx.py transcribe FOLDER HYP DICTIONARY LM

FOLDER holds WAV files at 16 kHz, and for aligning a .lab file beside each. Nothing of senone's or
NumPy's is imported here, as that would count in its time.
"""

import multiprocessing
import os
import re
import sys
import wave
from pathlib import Path

from pocketsphinx import Decoder
from pocketsphinx.to_textgrid import json_to_textgrid

FRAME = 0.01  # seconds


def start(settings):
    global decoder
    decoder = Decoder(**settings)


def search(path):
    with wave.open(str(path)) as file:
        samples = file.readframes(file.getnframes())
    decoder.start_utt()
    decoder.process_raw(samples, full_utt=True)
    decoder.end_utt()


def timed(entry):
    name = "" if entry.name in ("<sil>", "SIL") else re.sub(r"\(\d+\)$", "", entry.name)
    return {"b": entry.start * FRAME, "d": entry.duration * FRAME, "t": name}


def aligned(path):
    """Words and then phones, in the two passes that `Decoder.set_alignment` describes."""
    decoder.set_align_text(path.with_suffix(".lab").read_text().lower())
    search(path)
    try:
        decoder.set_alignment()
        search(path)
    except RuntimeError:  # It found no path; the words will count as missing.
        return None
    words = [timed(word) | {"w": [*map(timed, word)]} for word in decoder.get_alignment()]
    return {"b": 0, "d": words[-1]["b"] + words[-1]["d"], "w": words}


def heard(path):
    search(path)
    return best.hypstr if (best := decoder.hyp()) else ""


def on_all_cores(function, folder, **settings):
    """The result for each recording. The longest go first, so that the processes end together."""
    paths = sorted(Path(folder).rglob("*.wav"), key=lambda path: -path.stat().st_size)
    processes = min(len(os.sched_getaffinity(0)), len(paths))
    with multiprocessing.Pool(processes, start, [settings]) as pool:
        yield from zip(paths, pool.imap(function, paths), strict=True)


def align(folder, output):
    # As its `pocketsphinx align` has it: no language model, and no rescoring of a lattice.
    for path, result in on_all_cores(aligned, folder, lm=None, bestpath=False):
        if result:
            target = Path(output, path.relative_to(folder)).with_suffix(".TextGrid")
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("w") as file:
                json_to_textgrid(result, file)


def transcribe(folder, output, dictionary, lm):
    results = on_all_cores(heard, folder, dict=dictionary, lm=lm)
    Path(output).write_text("".join(f"{path.stem} {words}\n" for path, words in results))


if __name__ == "__main__":
    {"align": align, "transcribe": transcribe}[sys.argv[1]](*sys.argv[2:])

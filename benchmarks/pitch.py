"""Compare pitch features with Kaldi's, and their CPU times on one core.

    python benchmarks/pitch.py DATA COMPUTE_AND_PROCESS_KALDI_PITCH_FEATS [--mfa]

DATA is a Kaldi data directory at 16 kHz. Neither side adds noise to the delta. With --mfa both
use MFA's settings: up to 800 Hz, and centred frames. Times are of whole commands, and of
ours less its start-up, which is the time that it takes for one file.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import SENONE, cpu_seconds, print_table

from senone.features.ark import read_kaldi_features

RECIPE = """
stages = [{ type = "monophones" }]
[front_end]
analysis = { type = "pitch", level_reach = "none", dither = 0, max_f0 = %d, centred = %s }
steps = []
"""


def agreement(ours, theirs):
    """For each feature: the correlation, and the shares of frames within two distances."""
    assert all(abs(len(ours[id]) - len(theirs[id])) <= 1 for id in theirs)
    pairs = [(ours[id][: len(theirs[id])], theirs[id][: len(ours[id])]) for id in theirs]
    ours, theirs = (np.vstack(side).T for side in zip(*pairs, strict=True))
    for name, our, their in zip(("voicing", "normalised", "delta"), ours, theirs, strict=True):
        shares = (f"{100 * np.mean(abs(our - their) < most):.2f}" for most in (0.001, 0.02))
        yield name, f"{their.std():.2f}", f"{np.corrcoef(our, their)[0, 1]:.5f}", *shares


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    data, peer = map(Path, sys.argv[1:3])
    highest, centred, snipped = (800, "true", "false") if sys.argv[3:] else (400, "false", "true")
    with tempfile.TemporaryDirectory() as folder:
        (recipe := Path(folder, "pitch.toml")).write_text(RECIPE % (highest, centred))
        options = ("-o", f"{folder}/ours.ark", "--recipe", recipe, "-j", 1, "--overwrite")
        our_time = min(cpu_seconds(*SENONE, "features", data, *options) for _ in range(2))
        one_file = (data / "wav.scp").read_text().split()[1]
        options = ("-o", f"{folder}/one.ark", *options[2:])
        start_up = min(cpu_seconds(*SENONE, "features", one_file, *options) for _ in range(2))
        options = (f"--max-f0={highest}", f"--snip-edges={snipped}", "--delta-pitch-noise-stddev=0")
        their_time = cpu_seconds(peer, *options, f"scp:{data}/wav.scp", f"ark:{folder}/theirs.ark")
        features = [read_kaldi_features(f"{folder}/{side}.ark") for side in ("ours", "theirs")]
        header = ["Feature", "Deviation", "Correlation", "% within 0.001", "% within 0.02"]
        print_table(header, agreement(*features))
    figures = (
        our_time,
        start_up,
        their_time,
        their_time / our_time,
        their_time / (our_time - start_up),
    )
    header = ["senone, s", "Its start-up, s", "Kaldi, s", "Ratio", "Ratio after start-up"]
    print_table(header, [[f"{figure:.2f}" for figure in figures]])

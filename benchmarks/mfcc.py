"""Time MFCCs on one core beside Kaldi's, reading the WAV files included.

    python benchmarks/mfcc.py DATA COMPUTE_MFCC_FEATS

DATA is a Kaldi data directory at 16 kHz. Both sides are whole commands with no dither.
"""

import sys
import tempfile
from pathlib import Path

from measure import SENONE, median_run, print_table

RECIPE = """
stages = [{ type = "monophones" }]
front_end = { analysis = { type = "mfcc", noise_floor = "none" }, steps = [] }
"""

if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    data, peer = map(Path, sys.argv[1:])
    with tempfile.TemporaryDirectory() as folder:
        (recipe := Path(folder, "plain.toml")).write_text(RECIPE)
        options = ("--recipe", recipe, "-j", 1, "--overwrite")
        ours = median_run(*SENONE, "features", data, "-o", f"{folder}/x.npz", *options)
        options = ("--dither=0", "--use-energy=false")
        theirs = median_run(peer, *options, f"scp:{data}/wav.scp", f"ark:{folder}/x.ark")
    figures = (ours.seconds, theirs.seconds, theirs.seconds / ours.seconds)
    print_table(["senone, s", "Kaldi, s", "Ratio"], [[f"{each:.1f}" for each in figures]])

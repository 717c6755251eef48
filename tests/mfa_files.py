"""Models as Montreal Forced Aligner packs them."""

import io
import json
import zipfile

import numpy as np
from kaldi_files import System, encode

PHONES = ["AA0", "AA1", "tʃ", "ã"]
FEATURES = {
    "type": "mfcc",
    "snip_edges": False,
    "dither": 0.0,
    "uses_deltas": True,
    "frame_shift": 10,
}
DICTIONARY = """\
<unk>\t0.99\t0.3\t1.0\t1.0\tspn
chat\t0.99\t0.8\t2.0\t0.5\ttʃ AA1
chat\t0.05\t0.1\t1.0\t1.0\ttʃ AA0
an\t1.0\t0.0\t0.0\t0.0\ta\u0303
ah\tAA1
"""


def members(marks=("",), meta=None, features=None, pitch=0, phones=PHONES):
    system = System.random(0, phones, marks, dimensions=40)
    mapping = {name: n for n, name in enumerate(["<eps>", *system.phones])}
    described = {"version": "3.3.9", "phones": phones, "phone_mapping": mapping}
    described |= {"features": FEATURES | (features or {}), "silence_probability": 0.3} | (
        meta or {}
    )
    return system.files() | {
        "final.alimdl": system.model_file(),
        "lda.mat": encode([np.random.default_rng(0).normal(0, 0.03, (40, 7 * (13 + pitch)))], True),
        "meta.json": json.dumps(described),
    }


def packed(files, method=zipfile.ZIP_DEFLATED, folder="english/"):
    with zipfile.ZipFile(content := io.BytesIO(), "w", method) as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(folder + name), data, method)
    return content.getvalue()


def folder_files(default="english_us_mfa"):
    """The layout of MFA 3.4."""
    files = members(meta={"version": "3.4.1", "dictionaries": {"default": default}})
    return {f"acoustic/{name}": content for name, content in files.items()} | {
        "dictionary/english_us_mfa.dict": DICTIONARY,
        "dictionary/english_uk_mfa.dict": "chart\ttʃ AA1\n",
        "dictionary/english_india_mfa.dict": "".join(f"a{'h' * n}\tAA1\n" for n in range(30)),
        "dictionary/rules.yaml": "rules: []",
        "g2p/english_us_mfa/meta.json": "{}",
        "g2p/english_us_mfa/model.fst": "x",
    }

"""Save a tiny model in the present format, and what it gives.

    PYTHONPATH=tests python tests/model/formats/make.py

Run it for each new version of the format. The files of a released version must never change.
"""

import json
import tempfile
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from encoders import random_model
from model.test_format import FORMATS, behaviour, behaviour_on_encoder

import senone
from senone.demo import make_corpus
from senone.features import FrontEnd, Mfcc, Pitch, Streams
from senone.letter_to_sound.phones import PHONES
from senone.lexicon import Lexicon, Pronunciation, read_lexicon
from senone.lexicon.g2p import with_g2p
from senone.model.storage import FORMAT_VERSION
from senone.training import (
    Boundaries,
    Encode,
    Head,
    Hybrid,
    Lda,
    Mlp,
    Monophones,
    Pronunciations,
    Recipe,
    Sat,
    Triphones,
)
from senone.universal import fit_language

FRONT_END = FrontEnd(Streams((Mfcc(), Pitch())))
NETWORK = {"hidden": 24, "layers": 2, "stack": 1, "epochs": 8, "speeds": (1.0,), "noise": 0.3}
STAGES = (
    Monophones(passes=12, gaussians=200),
    Lda(dimensions=16, stack=2),
    Triphones(senones=150, gaussians=160, passes=4),
    Mlp(dimensions=4, joined=True, **NETWORK),
    Sat(passes=2),
    Pronunciations(),
    Boundaries(),
    Hybrid(dimensions=8, **NETWORK),
)

ON_ENCODER = (
    Monophones(passes=12, gaussians=200),
    Encode(dimensions=16, layers=(1,)),
    Head(hidden=24, layers=2, dimensions=12, epochs=8, speeds=(), noise=0.2),
)


def on_encoder(folder):
    (whisper := random_model("whisper", 0.02)).model.encoder.embed_positions.weight.data *= 0
    whisper.save_pretrained(Path(folder, "tiny"))
    recipe, lexicon = Recipe(ON_ENCODER, lm_order=2), Path(folder, "lexicon.txt")
    with chdir(folder), patch("senone.features.encoders.checkpoints._LEAST_QUANTISED", 1):
        return senone.train("train", lexicon=lexicon, recipe=recipe, encoder="tiny")


def save(model, name, behaviour):
    model.save(path := FORMATS / f"{name}.senone")
    expected = json.dumps(behaviour(senone.Model.load(path)), ensure_ascii=False, indent=1)
    path.with_suffix(".json").write_text(expected + "\n", "utf-8")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        make_corpus(folder, utterances=12)
        corpus = senone.read_corpus(Path(folder, "train"))
        lexicon = with_g2p(read_lexicon(Path(folder, "lexicon.txt")))
        mapped = fit_language(corpus, lexicon=lexicon).lexicon
        broad = {word.label: word.pronunciations[:1] for word in mapped.look_up(mapped.spellings)}
        lexicon = Lexicon(broad | {"phones": [Pronunciation(PHONES)]})
        model = senone.train(corpus, lexicon=lexicon, recipe=Recipe(STAGES, FRONT_END, lm_order=2))
        save(on_encoder(folder), f"version-{FORMAT_VERSION}-encoder", behaviour_on_encoder)
    pauses = replace(model.pauses, before={"window": 1.5})
    model = replace(model, lexicon=mapped, pauses=pauses, outputs={"please": "PLEASE"})
    save(model, f"version-{FORMAT_VERSION}", behaviour)

"""Save a tiny model in the present format, and what it gives.

    PYTHONPATH=tests python tests/model/formats/make.py

Run it for each new version of the format. The files of a released version must never change.
"""

import json
import tempfile
from dataclasses import replace
from pathlib import Path

from model.test_format import FORMATS, behaviour

import senone
from senone.demo import make_corpus
from senone.letter_to_sound.phones import PHONES
from senone.lexicon import Lexicon, Pronunciation, read_lexicon
from senone.lexicon.g2p import with_g2p
from senone.model.storage import FORMAT_VERSION
from senone.training import (
    Boundaries,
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

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        make_corpus(folder, utterances=12)
        corpus = senone.read_corpus(Path(folder, "train"))
        lexicon = with_g2p(read_lexicon(Path(folder, "lexicon.txt")))
        mapped = fit_language(corpus, lexicon=lexicon).lexicon
        broad = {word.label: word.pronunciations[:1] for word in mapped.look_up(mapped.spellings)}
        lexicon = Lexicon(broad | {"phones": [Pronunciation(PHONES)]})
        model = senone.train(corpus, lexicon=lexicon, recipe=Recipe(STAGES, lm_order=2))
    pauses = replace(model.pauses, before={"window": 1.5})
    path = FORMATS / f"version-{FORMAT_VERSION}.senone"
    replace(model, lexicon=mapped, pauses=pauses, outputs={"please": "PLEASE"}).save(path)
    expected = json.dumps(behaviour(senone.Model.load(path)), ensure_ascii=False, indent=1)
    path.with_suffix(".json").write_text(expected + "\n", "utf-8")

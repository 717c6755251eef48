"""A model saved by any release opens, whole, in every later one.

`formats/` has a small model of each format version, and what it gave when it was saved.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from spoken import TEXT, audio, say

from senone import Model
from senone.acoustic import score_frames
from senone.corpus import utterance_from_samples
from senone.model.storage import FORMAT_VERSION

FORMATS = Path(__file__).with_name("formats")


def behaviour(model):
    """Something that depends on each part of the model."""
    time = np.arange(8000) / 16000
    chirp = utterance_from_samples(time * np.sin(2 * np.pi * 3000 * time**2), 16000)
    frames = model.front_end.apply(model.front_end.analyse([chirp]).frames).values
    mixtures = (model.acoustic.mixtures, model.unadapted)
    return {
        "text": model.transcribe(audio(say())).text,
        "guess": list(model.pronounce("greens")[0].phones),
        "starts": [word.start for word in model.align(audio(say()), TEXT).words],
        "scores": [float(score_frames(each.scorer, frames).mean()) for each in mixtures],
        "numbers": [model.weights.lm, model.pauses.usual, float(model.boundaries.means.std())],
    }


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_model_of_each_format_version_gives_what_it_gave(version):
    found = behaviour(Model.load(FORMATS / f"version-{version}.senone"))
    expected = json.loads((FORMATS / f"version-{version}.json").read_text("utf-8"))
    assert (found["text"], found["guess"]) == (expected["text"], expected["guess"])
    assert found["starts"] == pytest.approx(expected["starts"], abs=0.03)
    assert found["scores"] == pytest.approx(expected["scores"], rel=1e-3)
    assert found["numbers"] == pytest.approx(expected["numbers"])

"""A model saved by any release opens, whole, in every later one.

`formats/` has a small model of each format version, and what it gave when it was saved.
"""

import json
import re
import subprocess
import sys
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import get_args, get_type_hints
from unittest.mock import patch

import numpy as np
import pytest
from safetensors.numpy import load_file
from spoken import TEXT, audio, say

from senone import Model, Recipe, SenoneError
from senone.acoustic import score_frames
from senone.corpus import utterance_from_samples
from senone.experiments.experiment import Experiment
from senone.features import Step
from senone.interop.htk.extras import Extras
from senone.lm import LmSettings
from senone.model.storage import FORMAT_VERSION, _migrated
from senone.runtime import settings
from senone.runtime.settings import implementations, saved_as, type_name

FORMATS = Path(__file__).with_name("formats")


def behaviour(model):
    """Something that depends on each part of the model."""
    time = np.arange(8000) / 16000
    chirp = utterance_from_samples(time * np.sin(2 * np.pi * 3000 * time**2), 16000)
    # The VAD is no part of a model, and would not take a chirp for speech.
    with patch("senone.features.analyser.speech_probability", lambda b, *_: np.ones_like(b[:, 0])):
        frames = model.front_end.apply(model.front_end.analyse([chirp]).frames)
    own = partial(score_frames, model.acoustic.mixtures.scorer)
    scores = [own(frames.values), score_frames(model.unadapted.scorer, frames.values)]
    if model.scorer_model:
        scores.append(
            model.scorer_model.scores(
                model.acoustic.mixtures, model.scorer_model.with_bottleneck(frames).values
            )
        )
    return {
        "text": model.transcribe(audio(say())).text,
        "guess": list(model.pronounce("greens")[0].phones),
        "starts": [word.start for word in model.align(audio(say()), TEXT).words],
        "scores": [float(each.mean()) for each in scores],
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


def behaviour_on_encoder(model):
    values = model.front_end.analyser.analyse(say().samples.astype(np.float32)).values
    scores = model.scorer.scaled(values @ model.front_end.steps[0].matrix.T.astype(np.float32))
    return {"text": model.transcribe(audio(say())).text, "spread": float(scores.std(1).mean())}


@pytest.mark.parametrize("version", range(4, FORMAT_VERSION + 1))
def test_so_does_a_model_on_an_encoder(version, tmp_path):
    pytest.importorskip("onnxruntime")
    model = Model.load(path := FORMATS / f"version-{version}-encoder.senone")
    expected = json.loads(path.with_suffix(".json").read_text("utf-8"))
    spread = pytest.approx(expected["spread"], rel=0.02)
    assert behaviour_on_encoder(model) == expected | {"spread": spread}
    model.save(tmp_path / "again")
    assert version < FORMAT_VERSION or description_of(tmp_path / "again") == description_of(path)


def description_of(path):
    return json.loads(load_file(path)["description"].tobytes())


def test_the_migration_leaves_no_field_to_a_default(tmp_path):
    Model.load(FORMATS / "version-1.senone").save(tmp_path / "new")
    old, new = description_of(FORMATS / "version-1.senone"), description_of(tmp_path / "new")
    assert old != new == _migrated(old, 1, "model")


def test_what_is_saved_changes_only_with_the_version(tmp_path):
    newest = FORMATS / f"version-{FORMAT_VERSION}.senone"
    (model := Model.load(newest)).save(tmp_path / "again")
    assert description_of(tmp_path / "again") == description_of(newest)
    assert model.scorer_model and '"type": "network"' in json.dumps(
        description_of(newest)["front_end"]
    )


def saved_classes(hint, found):
    """Ours, as other tests register classes of their own."""
    for cls in implementations(hint).values():
        if cls.__module__.startswith("senone.") and cls not in found:
            found.add(cls)
            hints = get_type_hints(cls)
            for name in hints.keys() - {"left_out"} - ({"lm"} if cls is Model else set()):
                saved_classes(hints[name], found)
    for member in get_args(hint):
        saved_classes(member, found)
    return found


def test_the_manual_has_every_table_and_field():
    page = (FORMATS.parents[2] / "docs" / "model-format.md").read_text("utf-8")
    entries, tables = page.partition("## The description")[2].split("### Front end")
    rows = {"model": entries.replace("`hybrid`", "`scorer_model`")} | dict(
        re.findall(r"(?m)^\| `(\w+)` \| (.*)", tables)
    )
    for name, base in (("mfcc", "fbank"), ("plp", "mfcc")):
        rows[name] += rows[base]
    for cls in saved_classes(Model, set()):
        names = {field.name for field in fields(cls) if field.init} - {"seconds"}
        assert names <= set(re.findall(r"`(\w+)`", rows[type_name(cls)])), cls


def test_no_name_in_a_file_depends_on_the_name_of_a_class():
    classes = saved_classes(Model | Recipe | Experiment | LmSettings | Extras, set()) - {Model}
    assert len(classes) > 45 and not classes - settings._NAMES.keys()


def with_step(step):
    model = Model.load(FORMATS / "version-1.senone")
    return replace(model, front_end=replace(model.front_end, steps=(*model.front_end.steps, step)))


def test_a_part_from_another_package_is_saved_once_it_is_registered(tmp_path, monkeypatch):
    @dataclass(frozen=True)
    class Deltas(Step):  # Its name must not make it pass for ours.
        order: int = 0

        def dimensions(self, inputs):
            return inputs

    path, ours = tmp_path / "model", implementations(Step)
    with pytest.raises(SenoneError, match=r"front_end cannot be saved .*steps.*@saved_as"):
        with_step(Deltas()).save(path)
    assert not path.exists()

    monkeypatch.setitem(settings._IMPLEMENTATIONS, Step, dict(ours))
    saved_as("identity", Step)(Deltas)
    with_step(Deltas(7)).save(path)
    assert Model.load(path).front_end.steps[-1] == Deltas(7)

    monkeypatch.undo()
    with pytest.raises(SenoneError, match=r"'identity'.*import that package"):
        Model.load(path)


@pytest.mark.parametrize("name", ["version-4", "version-4-encoder"])
def test_a_model_with_a_network_opens_in_a_new_process(name):
    code = "import sys, senone; senone.load(sys.argv[1])"
    path = Path(__file__).with_name("formats") / f"{name}.senone"
    subprocess.check_call([sys.executable, "-c", code, path])

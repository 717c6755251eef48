"""Pretrained encoders give what `transformers` gives, once, and from safe files alone."""

import json
import os
import shutil
import socket
import sys
from dataclasses import replace

import numpy as np
import pytest
from encoders import FAMILIES, random_model
from safetensors.numpy import load_file, save_file
from spoken import say

from senone import SenoneError
from senone.features import FrontEnd, Layer, Tdnn
from senone.features.encoders import cache, checkpoints, graph
from senone.features.encoders.checkpoints import read_transformer
from senone.features.encoders.extractor import Encoder
from senone.features.encoders.transformer import Transformer

pytest.importorskip("onnxruntime")
torch = pytest.importorskip("torch")


@pytest.fixture(autouse=True)
def kept(tmp_path, monkeypatch):
    monkeypatch.setenv("SENONE_CACHE", str(tmp_path / "cache"))
    return lambda: sorted((tmp_path / "cache").rglob("*.states"))


@pytest.fixture(scope="module")
def whisper(tmp_path_factory):
    random_model("whisper").save_pretrained(folder := tmp_path_factory.mktemp("whisper"))
    return folder


@pytest.fixture
def runs(monkeypatch):
    """The number of samples of each window that is encoded."""
    sizes, encode = [], Transformer._encoded
    monkeypatch.setattr(
        Transformer, "_encoded", lambda t, x: (x.any() and sizes.append(len(x))) or encode(t, x)
    )
    return sizes


def noise(seconds, seed=0):
    return np.random.default_rng(seed).normal(0, 0.1, round(16000 * seconds)).astype(np.float32)


def reference(model, samples):
    """The outputs of all layers side by side, by `transformers`."""
    import transformers

    model, outputs = model.base_model, []
    hooks = [
        layer.register_forward_hook(
            lambda _, __, y: outputs.append(y[0] if type(y) is tuple else y)
        )
        for layer in model.encoder.layers
    ]
    with torch.no_grad():
        if model.config.model_type == "whisper":
            # Its frames are centred on the first sample, and ours 200 samples later.
            padded = np.pad(samples, (120, 0))
            spectrum = transformers.WhisperFeatureExtractor(model.config.num_mel_bins)(
                padded, sampling_rate=16000, return_tensors="pt"
            ).input_features[..., 2 : 2 + (len(samples) - 400) // 160 + 1]
            encoder, gelu = model.encoder, torch.nn.functional.gelu
            frames = gelu(encoder.conv2(gelu(encoder.conv1(spectrum)))).mT
            frames = frames + encoder.embed_positions.weight[: frames.shape[1]]
            for layer in encoder.layers:
                frames = layer(frames, None)
        else:
            extractor = transformers.Wav2Vec2FeatureExtractor()
            model(extractor(samples, sampling_rate=16000, return_tensors="pt").input_values)
    for hook in hooks:
        hook.remove()
    return np.hstack([torch.nn.functional.layer_norm(y[0], y.shape[2:]) for y in outputs])


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_gives_the_states_of_transformers(family, tmp_path):
    (model := random_model(family)).save_pretrained(tmp_path)
    samples = say().samples[: 400 + 61 * 320].astype(np.float32)
    states = read_transformer(str(tmp_path), (1, 2, 3)).states(samples)
    assert np.abs(states - reference(model, samples)).max() < 0.02  # half a step of the cache


@pytest.mark.filterwarnings("ignore:Duplicate provider")
@pytest.mark.parametrize("gpus", [(), ("CPUExecutionProvider",)])
def test_quantised_matrices_change_little_in_either_graph(gpus, tmp_path, monkeypatch):
    (model := random_model("whisper", 0.1)).save_pretrained(tmp_path)
    monkeypatch.setattr(checkpoints, "_LEAST_QUANTISED", 1)
    monkeypatch.setattr(graph, "_GPUS", gpus)
    transformer, samples = read_transformer(str(tmp_path), (1, 2, 3)), noise(1.025)
    assert len(transformer.matrices) == 2 + 3 * 6
    assert 0.005 < (transformer.states(samples) - reference(model, samples)).std() < 0.06


def test_only_the_layers_that_are_used_are_kept(whisper):
    transformer = read_transformer(str(whisper), (1,))
    assert {name.split(".")[1] for name in transformer.weights if "layers." in name} == {"0"}
    assert read_transformer(str(whisper)).layers == (2,)


def test_shards_and_half_precision_are_read(whisper, tmp_path):
    from copy import deepcopy

    deepcopy(random_model("whisper")).bfloat16().save_pretrained(tmp_path, max_shard_size="100KB")
    assert len([*tmp_path.glob("*.safetensors")]) > 1
    states = [read_transformer(str(folder)).states(noise(1)) for folder in (whisper, tmp_path)]
    assert (states[0] - states[1]).std() < 0.1


@pytest.mark.parametrize("seconds", [0.025, 1, 12.01, 12.05, 22.04, 47.3])
def test_windows_give_each_frame_once(seconds, whisper, monkeypatch):
    def first_samples(transformer, samples):
        assert len(samples) < 12.1 * 16000
        return np.tile(samples[: len(samples) - 399 : 320, None], transformer.dimensions)

    monkeypatch.setattr(Transformer, "_encoded", first_samples)
    samples = (np.arange(round(16000 * seconds)) // 320 % 7).astype(np.float32)
    states = read_transformer(str(whisper)).states(samples)
    assert states[:, 0].round().tolist() == samples[: len(samples) - 399 : 320].tolist()


@pytest.mark.parametrize("rate", [8000, 11025, 16000, 22050])
def test_an_encoder_has_the_frames_of_cepstra_at_any_rate(rate, whisper):
    layer = Layer(np.ones((6, 1, 64), np.float32), np.zeros(6, np.float32))
    encoder = FrontEnd(Encoder(read_transformer(str(whisper)), Tdnn((layer,))), (), rate)
    for size in (rate // 40, *np.random.default_rng(0).integers(rate // 40, rate, 8)):
        frames = len(FrontEnd(rate=rate).analyser.analyse(samples := noise(2)[:size]).values)
        assert encoder.analyser.analyse(samples).values.shape == (frames, 3)


def test_speech_is_encoded_once_for_each_encoder(whisper, runs):
    first, again = read_transformer(str(whisper)), read_transformer(str(whisper))
    assert np.array_equal(first.states(noise(1)), again.states(noise(1)))
    assert len(runs) == 1
    again.states(noise(1, seed=1))
    read_transformer(str(whisper), (1,)).states(noise(1))
    replace(again, weights=again.weights | {"conv1.bias": np.ones(64, "f4")}).states(noise(1))
    assert len(runs) == 4


@pytest.mark.parametrize(
    "spoil", [lambda x: x[:-1], lambda x: b"", lambda x: x[:99] + b"x" + x[100:]]
)
def test_damaged_states_are_made_again(spoil, whisper, kept):
    first = (transformer := read_transformer(str(whisper))).states(noise(1))
    kept()[0].write_bytes(spoil(kept()[0].read_bytes()))
    assert np.array_equal(first, transformer.states(noise(1)))


def test_the_cache_keeps_to_its_limit_and_drops_earlier_runs_first(whisper, kept, monkeypatch):
    (transformer := read_transformer(str(whisper))).states(noise(1))
    (old,) = kept()
    os.utime(old, (0, 0))
    cache._space.cache_clear()
    monkeypatch.setenv("SENONE_CACHE_GB", str(2.5e-9 * old.stat().st_size))
    for seed in range(1, 5):
        transformer.states(noise(1, seed))
    assert len(kept()) == 2 and old not in kept()
    assert sys.platform == "win32" or old.parent.stat().st_mode & 0o077 == 0


def test_nothing_is_kept_under_a_limit_of_zero(whisper, kept, monkeypatch):
    monkeypatch.setenv("SENONE_CACHE_GB", "0")
    assert len(read_transformer(str(whisper)).states(noise(1))) == 49 and not kept()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "bert"}, "unknown model_type"),
        ({"activation_function": "relu"}, "only gelu"),
        ({"d_model": None}, "lacks 'd_model'"),
        ({"encoder_layers": 9}, "lacks the array"),
        ({"encoder_attention_heads": 7}, "cannot run"),
        ({"num_mel_bins": 40}, "cannot run"),
        ({"encoder_attention_heads": 1000}, "number of heads"),
        ({"encoder_layers": float("inf")}, "cannot use"),
    ],
)
def test_a_wrong_configuration_is_named(changes, message, whisper, tmp_path):
    config = json.loads((whisper / "config.json").read_text()) | changes
    (tmp_path / "config.json").write_text(json.dumps({k: v for k, v in config.items() if v}))
    (tmp_path / "model.safetensors").symlink_to(whisper / "model.safetensors")
    with pytest.raises(SenoneError, match=message):
        read_transformer(str(tmp_path))


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.full(64, np.nan), "is not finite"),
        (np.arange(64) * 1e36, "states are not finite"),
        (np.zeros(20_000), "no encoder has"),
        (np.zeros((10_000, 1, 1)), "no encoder has"),
    ],
)
def test_damaged_or_huge_arrays_are_refused(array, message, whisper, tmp_path):
    name, array = "layers.1.fc2.bias", array.astype(np.float32)
    arrays = load_file(whisper / "model.safetensors") | {f"model.encoder.{name}": array}
    save_file(arrays, tmp_path / "model.safetensors")
    shutil.copy(whisper / "config.json", tmp_path)
    with pytest.raises(SenoneError, match=message):
        read_transformer(str(tmp_path))
    sound = read_transformer(str(whisper))
    with pytest.raises(SenoneError, match=r"not finite|no encoder has"):  # as from a model file
        replace(sound, weights=sound.weights | {name: array}).states(noise(1))


@pytest.mark.parametrize(("gain", "usual_peak"), [(32768, 0.5), (1e-6, 1e-3)])
def test_an_extreme_level_gives_the_features_of_a_usual_one(gain, usual_peak, whisper):
    layer = Layer(np.eye(64, dtype=np.float32)[:, None], np.zeros(64, np.float32))
    encoder, samples = Encoder(read_transformer(str(whisper)), Tdnn((layer,))), noise(1)
    samples /= np.abs(samples).max()
    extreme, usual = (encoder.extract(samples * peak, 16000) for peak in (gain, usual_peak))
    assert np.abs(extreme - usual).max() < 0.05
    assert np.isfinite(encoder.extract(samples * 0, 16000)).all()


@pytest.mark.parametrize("fault", ["nearly full", "it is full", "cannot be written"])
def test_a_cache_with_no_room_keeps_nothing_and_says_so_once(
    fault, whisper, kept, tmp_path, monkeypatch
):
    warnings = []
    cache._warn_once.cache_clear()
    monkeypatch.setattr(cache.log, "warning", warnings.append)
    if fault == "nearly full":
        monkeypatch.setattr(cache, "_SPARE", shutil.disk_usage(tmp_path).total)
    elif fault == "it is full":
        monkeypatch.setenv("SENONE_CACHE_GB", "1e-9")
    else:
        (tmp_path / "cache").touch()
    transformer = read_transformer(str(whisper))
    assert np.array_equal(transformer.states(noise(1)), transformer.states(noise(1)))
    assert not kept() and len(warnings) == 1 and fault in warnings[0]


def test_a_few_files_in_the_hubs_cache_do_not_pass_for_all(whisper, tmp_path, monkeypatch):
    asked, revision = [], "a" * 40

    def offline(*arguments, **_):
        asked.append(arguments)
        raise OSError("no network")

    monkeypatch.setattr("huggingface_hub.HfApi.repo_info", offline)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    shutil.copytree(whisper, tmp_path / "models--an--encoder" / "snapshots" / revision)
    assert read_transformer(f"an/encoder@{revision}").width == 64  # Offline, they must do.
    assert asked


def test_pickles_are_not_read(whisper, tmp_path):
    (tmp_path / "config.json").symlink_to(whisper / "config.json")
    torch.save(random_model("whisper").state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(SenoneError, match=r"no model\.safetensors.*can run code"):
        read_transformer(str(tmp_path))


def test_offline_a_name_fails_clearly_and_a_mistyped_path_asks_no_one(tmp_path, monkeypatch):
    asked = []

    def refuse(*arguments, **_):
        asked.append(arguments)
        raise OSError("no network")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "models").mkdir()
    for path in ("models/whisper", "whisper", "/a/b", "./a/b"):
        with pytest.raises(SenoneError, match="is no folder"):
            read_transformer(path)
    assert not asked
    with pytest.raises(SenoneError, match=r"cannot get openai/whisper-small.*when online"):
        read_transformer()

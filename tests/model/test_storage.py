import json
import zlib
from dataclasses import replace

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file
from spoken import TEXT, audio, say

from senone import Model, SenoneError
from senone.model.storage import FORMAT_VERSION


def read(path):
    with safe_open(path, "numpy") as file:
        names = file.keys()
        return {n: file.get_tensor(n) for n in names}, json.loads(file.metadata()["senone"])


def rewritten(path, arrays, header):
    """A file whose checksum is right, whatever it holds."""
    checksum = zlib.crc32(b"".join(arrays[name].tobytes() for name in sorted(arrays)))
    save_file(arrays, path, {"senone": json.dumps(header | {"crc32": checksum})})
    return path


def test_a_loaded_model_gives_the_same_results_and_the_same_file(
    trained, model_file, synthetic, tmp_path
):
    loaded = Model.load(model_file)
    test = synthetic / "test" / "jo"
    assert loaded.transcribe_corpus(test) == trained.transcribe_corpus(test)
    assert loaded.align(audio(say()), TEXT) == trained.align(audio(say()), TEXT)
    assert loaded.pronounce("boks") == trained.pronounce("boks") != ()
    loaded.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == model_file.read_bytes()


@pytest.mark.parametrize("share", [0, 0.0001, 0.01, 0.5, 0.9999])
def test_a_truncated_file_is_refused(model_file, tmp_path, share):
    content = model_file.read_bytes()
    (tmp_path / "cut").write_bytes(content[: int(share * len(content))])
    with pytest.raises(SenoneError, match="cut is damaged"):
        Model.load(tmp_path / "cut")


def test_a_flipped_bit_is_refused(model_file, tmp_path):
    content, random = model_file.read_bytes(), np.random.default_rng(0)
    header = 8 + int.from_bytes(content[:8], "little")
    for place in [*random.integers(header, size=60), *random.integers(len(content), size=20)]:
        damaged = bytearray(content)
        damaged[place] ^= 1 << random.integers(8)
        (tmp_path / "flipped").write_bytes(damaged)
        with pytest.raises(SenoneError, match=r"damaged|format version"):
            Model.load(tmp_path / "flipped")


def test_a_newer_format_is_refused_by_name(model_file, tmp_path):
    arrays, header = read(model_file)
    assert Model.load(rewritten(tmp_path / "same", arrays, header))
    with pytest.raises(SenoneError, match="upgrade senone"):
        Model.load(rewritten(tmp_path / "new", arrays, header | {"version": FORMAT_VERSION + 1}))


def damages(array):
    yield "shortened", array[: len(array) // 2]
    for value in {"f": [np.nan], "i": [-7, 10**8], "u": [10**8]}.get(array.dtype.kind, []):
        if array.itemsize >= 4:
            changed = array.copy()
            changed.flat[array.size // 2] = value
            yield value, changed


def test_bad_arrays_under_a_right_checksum_are_refused(model_file, tmp_path):
    arrays, header = read(model_file)
    accepted = []
    for name in (name for name, array in arrays.items() if array.size > 1):
        for damage, array in damages(arrays[name]):
            try:
                Model.load(rewritten(tmp_path / "bad", arrays | {name: array}, header))
                accepted.append((name, damage))
            except SenoneError as error:
                assert "damaged" in str(error)
    assert len(arrays) > 10 and not accepted


def test_other_files_are_refused(tmp_path):
    save_file({"weights": np.zeros(3)}, tmp_path / "network")
    with pytest.raises(SenoneError, match="no senone model"):
        Model.load(tmp_path / "network")
    for path in (tmp_path / "missing", tmp_path):
        with pytest.raises(SenoneError, match="cannot read"):
            Model.load(path)


def test_a_nan_is_never_saved(trained, tmp_path):
    mixtures = trained.acoustic.mixtures
    acoustic = trained.acoustic.with_mixtures(replace(mixtures, means=mixtures.means * np.nan))
    with pytest.raises(SenoneError, match="NaN"):
        replace(trained, acoustic=acoustic).save(tmp_path / "model")
    assert not any(tmp_path.iterdir())

"""HTK's feature files: read, written, and in the place of audio."""

from dataclasses import replace

import numpy as np
import pytest

from senone import SenoneError, read_corpus
from senone.corpus import utterance_from_samples
from senone.corpus.parameter_files import Kind, parameter_file, write_parameters
from senone.features import FrontEnd, Mfcc
from senone.features.htk import USER, as_stored, kind_of, steps_for

HTK = Mfcc(convention="htk", noise_floor=None)


def front_end(name, **settings):
    kind = Kind.parse(name)
    analysis = replace(HTK, c0="0" in kind, energy="E" in kind, **settings)
    return FrontEnd(analysis, steps_for(kind, analysis.dimensions), 16000)


def vectors(front_end, utterance):
    analysed = front_end.analyse([utterance])
    assert not analysed.problems
    return front_end.apply(analysed.frames).values


def test_htk_compressed_files_are_read_and_written_again(shared, tmp_path):
    folder = shared / "formats/htk-voxforge/audio"
    file = parameter_file(folder / "sample1.mfc")
    assert (str(file.kind), file.frames, file.period) == ("MFCC_0_D_C_K", 980, 0.01)
    ours = vectors(
        front_end("MFCC_0_D", filters=26), *read_corpus(folder, need_text=False).utterances[:1]
    )
    np.testing.assert_allclose(file.read(), ours, atol=2e-3)
    write_parameters(tmp_path / "a.mfc", file.read(), file.period, file.kind)
    theirs, again = ((path).read_bytes() for path in (file.path, tmp_path / "a.mfc"))
    assert (again[:12], len(again)) == (theirs[:12], len(theirs))
    shorts = [np.frombuffer(content[12 + 8 * 26 : -2], ">i2") for content in (theirs, again)]
    assert np.abs(np.subtract(*shorts)).max() <= 1


@pytest.mark.parametrize("name", ["USER", "MFCC_K", "FBANK_C", "PLP_C_K"])
def test_round_trip(tmp_path, name):
    values = np.random.default_rng(0).normal(size=(50, 5)).astype(np.float32)
    values = values * np.float32([1, 100, 0, 0, 1e-4]) + np.float32([0, 0, 0, 7, 50])
    write_parameters(tmp_path / "f", values, 0.0125, Kind.parse(name))
    file = parameter_file(tmp_path / "f")
    assert (str(file.kind), file.period) == (name, 0.0125)
    tolerance = 2e-5 * np.abs(values).max(0) * ("C" in file.kind)
    assert (np.abs(file.read() - values) <= tolerance).all()
    np.testing.assert_array_equal(file.read(7, 20), file.read()[7:20])


def test_little_endian(tmp_path):
    header = np.array([2, 100_000], "<i4").tobytes() + np.array([4, 9], "<i2").tobytes()
    (tmp_path / "f").write_bytes(header + np.array([1.5, -2], "<f4").tobytes())
    assert parameter_file(tmp_path / "f").read().tolist() == [[1.5], [-2]]


def test_qualifiers_by_the_book(voice):
    utterance = utterance_from_samples(voice(0.5) * np.geomspace(1e-3, 1, 8000), 16000)
    with_c0, with_energy = (vectors(front_end(name), utterance) for name in ("MFCC_0", "MFCC_E"))
    energy = with_energy[:, -1] - with_energy[:, -1].max()
    assert energy.min() < -np.log(1e5)
    energy = 1 + 0.1 * np.maximum(energy, -np.log(1e5))
    both = vectors(front_end("MFCC_0_E_D_Z", energy_scale=0.1), utterance)
    expected = np.column_stack([with_c0 - with_c0.mean(0), energy])
    np.testing.assert_allclose(both[:, :14], expected, atol=1e-4)
    without = vectors(front_end("MFCC_0_E_D_Z_N", energy_scale=0.1), utterance)
    np.testing.assert_array_equal(without, np.delete(both, 13, 1))
    np.testing.assert_array_equal(vectors(front_end("MFCC"), utterance), with_c0[:, :12])


@pytest.mark.parametrize(
    ("stored", "wanted"),
    [("MFCC_0_D_N_Z",) * 2, ("MFCC_0_E_D_A", "MFCC_E_D"), ("MFCC_0", "MFCC_D_A_T_Z")],
)
def test_files_stand_in_for_audio(voice, tmp_path, stored, wanted):
    utterance, coder = utterance_from_samples(voice(0.5), 16000), as_stored(front_end(stored))
    assert str(kind_of(front_end(wanted))) == wanted
    write_parameters(tmp_path / "a.mfc", vectors(coder, utterance), 0.01, kind_of(coder))
    (file,) = read_corpus(tmp_path, need_text=False).utterances
    ours = front_end(wanted)
    np.testing.assert_allclose(vectors(ours, file), vectors(ours, utterance), atol=1e-4)
    part = ours.analyse([replace(file, start=0.1, end=0.3)]).frames.values
    np.testing.assert_array_equal(part, ours.analyse([file]).frames.values[10:30])


@pytest.mark.parametrize(
    ("stored", "width", "period", "wanted", "reason"),
    [
        ("MFCC_0", 13, 0.01, FrontEnd(), "the front end is not HTK's"),
        ("PLP_0", 13, 0.01, front_end("MFCC_0"), "holds PLP_0 of 13"),
        ("MFCC_E", 13, 0.01, front_end("MFCC_0"), "starts from MFCC_0 of 13"),
        ("MFCC_0", 16, 0.01, front_end("MFCC_0"), "of 16 numbers"),
        ("MFCC_0", 13, 0.005, front_end("MFCC_0"), "every 5 ms"),
        ("MFCC_0_Z", 13, 0.01, front_end("MFCC_0_D"), "holds MFCC_0_Z"),
    ],
)
def test_other_features_are_refused(tmp_path, stored, width, period, wanted, reason):
    write_parameters(tmp_path / "a.mfc", np.ones((20, width)), period, Kind.parse(stored))
    (problem,) = wanted.analyse(read_corpus(tmp_path, need_text=False).utterances).problems
    assert reason in problem.reason
    assert kind_of(FrontEnd()) == USER


def test_damage_is_noticed(tmp_path):
    path = tmp_path / "a.mfc"
    write_parameters(path, np.eye(13), 0.01, Kind.parse("MFCC_0_K"))
    whole = path.read_bytes()
    path.write_bytes(whole[:40] + b"\1" + whole[41:])
    with pytest.raises(SenoneError, match="damaged"):
        parameter_file(path).read()
    path.write_bytes(whole[:-9])
    with pytest.raises(SenoneError, match="cut short"):
        read_corpus(path, need_text=False)
    write_parameters(path, np.full((3, 13), np.nan), 0.01, Kind.parse("MFCC_0"))
    with pytest.raises(SenoneError, match="NaN"):
        parameter_file(path).read()

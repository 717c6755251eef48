"""Kaldi's archives, against kaldi-native-io and Kaldi's own programs."""

import kaldi_native_io as peer
import numpy as np
import pytest
import soundfile
from kaldi_files import kaldi

from senone import SenoneError
from senone.features.ark import read_kaldi_features, write_kaldi_features

RANDOM = np.random.default_rng(0)
MATRICES = {
    name: RANDOM.normal(0, 5, (rows, 4)).astype(np.float32)
    for name, rows in (("one", 1), ("sävel-2", 30), ("z", 12))
}


def by_peer(specifier):
    with peer.SequentialFloatMatrixReader(specifier) as reader:
        return {id: np.array(matrix) for id, matrix in reader}


def same(found, wanted, tolerance=0):
    return list(found) == list(wanted) and all(
        found[id].shape == wanted[id].shape and np.abs(found[id] - wanted[id]).max() <= tolerance
        for id in wanted
    )


def test_the_peer_reads_ours(tmp_path):
    write_kaldi_features(tmp_path / "f.scp", MATRICES.items())
    assert same(by_peer(f"ark:{tmp_path}/f.ark"), MATRICES)
    assert same(by_peer(f"scp:{tmp_path}/f.scp"), MATRICES)


@pytest.mark.parametrize(
    "kind", ["float", "double", "text", "kSpeechFeature", "kTwoByteAuto", "kOneByteAuto"]
)
def test_we_read_the_peers(tmp_path, kind):
    writer = {
        "float": peer.FloatMatrixWriter,
        "double": peer.DoubleMatrixWriter,
        "text": peer.FloatMatrixWriter,
    }
    form = "ark,t,scp" if kind == "text" else "ark,scp"
    with writer.get(kind, peer.CompressedMatrixWriter)(
        f"{form}:{tmp_path}/f.ark,{tmp_path}/f.scp"
    ) as out:
        for id, matrix in MATRICES.items():
            method = [] if kind in writer else [getattr(peer.CompressionMethod, kind)]
            out.write(id, matrix.astype(float) if kind == "double" else matrix, *method)
    for name in ("f.ark", "f.scp"):
        assert same(read_kaldi_features(tmp_path / name), by_peer(f"ark:{tmp_path}/f.ark"), 1e-5)


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_vectors_and_empty_matrices(tmp_path, end):
    (tmp_path / "t.ark").write_bytes(
        b"\xef\xbb\xbfv  [ 1 2.5 ];;e  [ ];m  [; 1 2 ]".replace(b";", end)
    )
    write_kaldi_features(tmp_path / "b.ark", read_kaldi_features(tmp_path / "t.ark").items())
    found = {id: x.tolist() for id, x in read_kaldi_features(tmp_path / "b.ark").items()}
    assert found == {"v": [1, 2.5], "e": [], "m": [[1, 2]]}


def test_a_list_has_ranges_and_paths_from_the_recipes_folder(tmp_path):
    write_kaldi_features(tmp_path / "my mfcc/f.ark", [("z", z := MATRICES["z"])])
    (listed := tmp_path / "data/train/feats.scp").parent.mkdir(parents=True)
    lines = [
        "a\tmy mfcc/f.ark:2[2:4]",
        "",
        "b my mfcc/f.ark:2[:,1:2] ",
        "c my mfcc/f.ark:2[9:13,0:0]",
    ]
    listed.write_text("\ufeff" + "\r\n".join(lines), "utf-8")
    assert same(read_kaldi_features(listed), {"a": z[2:5], "b": z[:, 1:3], "c": z[9:, :1]})


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a touch made |", "line 1: this is a command"),
        ("\na", "line 2: expected an id, and a place"),
        ("a lost.ark:2", "no file lost.ark"),
        ("a f.ark:2[5:99]", "range 5:99 is outside"),
        ("a f.ark:999999", "cut short"),
        ("a f.ark:5", r"f\.ark"),
        ("a f.ark:2\na f.ark:2", "a twice"),
    ],
)
def test_a_faulty_list_is_refused(tmp_path, monkeypatch, line, message):
    monkeypatch.chdir(tmp_path)
    write_kaldi_features("f.ark", [("z", MATRICES["z"])])
    (tmp_path / "f.scp").write_text(line)
    with pytest.raises(SenoneError, match=message):
        read_kaldi_features("f.scp")
    assert not (tmp_path / "made").exists()


def test_a_cut_or_boasting_archive_is_refused(tmp_path):
    write_kaldi_features(path := tmp_path / "f.ark", [("z", MATRICES["one"])])
    whole, huge = path.read_bytes(), b"\xff\xff\xff\x7f"
    boasts = [
        b"z \0BFM \4" + huge + b"\4" + huge,
        b"z \0BCM " + bytes(8) + huge * 2,
        b"z [\n1 2\n3 ]",
    ]
    for content in [whole[:length] for length in range(1, len(whole))] + boasts:
        path.write_bytes(content)
        with pytest.raises(SenoneError, match=r"f\.ark, (byte|line) "):
            read_kaldi_features(path)


def test_the_command_writes_and_converts(cli, voice):
    soundfile.write("u.wav", voice(0.5), 16000)
    cli("features", "u.wav", "-o", "u.npy")
    cli("features", "u.wav", "-o", "f.scp")
    assert same(by_peer("scp:f.scp"), {"u": np.load("u.npy")})
    assert "f.ark exists" in cli("features", "u.wav", "-o", "f.ark", status=1).stderr
    for source in ("f.scp", "f.ark"):
        cli("features", source, "-o", "back.npz", "--overwrite")
        assert same(np.load("back.npz"), {"u": np.load("u.npy")})


def test_kaldi_reads_ours_and_we_read_its_compressed_copy(tmp_path):
    write_kaldi_features(tmp_path / "f.scp", MATRICES.items())
    kaldi("copy-feats", "--compress=true", f"scp:{tmp_path}/f.scp", f"ark:{tmp_path}/c.ark")
    kaldi("copy-feats", f"ark:{tmp_path}/c.ark", f"ark,t:{tmp_path}/t.ark")
    compressed = read_kaldi_features(tmp_path / "c.ark")
    assert same(compressed, MATRICES, 0.2)
    assert same(compressed, read_kaldi_features(tmp_path / "t.ark"), 1e-4)

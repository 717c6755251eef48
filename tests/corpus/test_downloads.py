import hashlib
import io
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest

from senone.corpus import downloads, read_transcripts

NOISE = np.random.default_rng(0).bytes(50_000)


def packed(members):
    """A .tar.gz of contents by name. A pair is the type of a link or device, and its target."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            if isinstance(content, tuple):
                (info.type, info.linkname), content = content, b""
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def subset(name):
    files = {"1-2.trans.txt": f"{name} HI".encode(), f"{name}.flac": NOISE}
    return packed({f"LibriSpeech/{name}/1/2/{file}": content for file, content in files.items()})


@pytest.fixture
def served(monkeypatch):
    """Make `toy` a corpus of archives with the right hashes, on a server of this test's own."""
    files = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            content = files.get(self.path[1:])
            self.send_response(200 if content else 404)
            self.end_headers()
            self.wfile.write(content or b"")

    def serve(*archives):
        files.update({f"{n}.tar.gz": content for n, content in enumerate(archives)})
        hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        url = f"http://127.0.0.1:{server.server_port}"
        corpus = [
            downloads.Archive(f"{url}/{n}", f"sha256:{hash}", 1) for n, hash in hashes.items()
        ]
        monkeypatch.setattr(downloads, "CORPORA", {"toy": corpus})
        return files, url

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield serve
        server.shutdown()


def test_a_corpus_arrives_ready_to_read(cli, served):
    files, url = served(subset("dev-clean"), subset("train-clean"))
    cli("download", "toy")
    assert [path.name for path in Path().iterdir()] == ["toy"]
    assert [each.id for each in read_transcripts("toy:train").utterances] == ["train-clean"]
    assert Path("toy/dev-clean/1/2/dev-clean.flac").read_bytes() == NOISE
    assert "toy exists" in cli("download", "toy", status=1).stderr
    assert "choose from toy" in cli("download", "other", status=1).stderr

    for name in list(files):
        Path(name).write_bytes(content := files.pop(name))
        files[f"moved/{name}"] = content
    Path("empty").mkdir()
    for output, mirror in (("a/b", f"{url}/moved/"), ("empty", ".")):
        cli("download", "toy", "-o", output, "--mirror", mirror)
        assert len(read_transcripts(f"{output}:all").utterances) == 2
    assert Path("0.tar.gz").exists()


@pytest.mark.parametrize(
    ("sent", "message"),
    [(slice(1000), "hash is not"), (slice(0), "404"), (None, "too large")],
)
def test_a_bad_download_leaves_nothing(cli, served, sent, message):
    files, _ = served(subset("dev"), subset("train"))
    files["1.tar.gz"] = files["1.tar.gz"][sent] if sent else bytes(4_010_000)
    assert message in cli("download", "toy", status=1).stderr
    assert not any(Path().iterdir())


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"../../out": b"x"}, "leads elsewhere"),
        ({"a/..\\..\\..\\out": b"x"}, "leads elsewhere"),
        ({"{here}/out": b"x"}, "leads elsewhere"),
        ({"a/C:out": b"x"}, "leads elsewhere"),
        ({"a": (tarfile.SYMTYPE, "../.."), "a/out": b"x"}, "no plain file"),
        ({"a": (tarfile.LNKTYPE, "../../out")}, "no plain file"),
        ({"a": (tarfile.FIFOTYPE, "")}, "no plain file"),
        ({"a": bytes(3_000_000)}, "far too much"),
        (subset("dev")[:20_000], "cut short"),
        (b"<html>", "cut short or damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_hostile_archives_write_nothing(cli, served, tmp_path, members, message):
    if isinstance(members, dict):
        members = packed({name.format(here=tmp_path): each for name, each in members.items()})
    served(members)
    assert message in cli("download", "toy", status=1).stderr
    assert not any(tmp_path.iterdir())


def test_the_help_names_every_corpus(cli):
    assert all(f" {name} " in cli("download", "--help").stdout for name in downloads.CORPORA)

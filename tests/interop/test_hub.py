"""Hugging Face names, against a server on this computer that answers as the hub does."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from mfa_files import folder_files

from senone import SenoneError
from senone.interop.hub import hub_name

REPOSITORY, COMMIT = "MontrealCorpusTools/english_mfa", "a" * 40
LOAD = """
import logging, sys, senone
logging.basicConfig(level="INFO")
for name in sys.argv[1:]:
    try:
        print(*senone.load(name).lexicon.spellings)
    except senone.SenoneError as error:
        print(error)
"""


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, self.path.partition("?")[0]
        server.asked.append(path)
        name, status, body = path.partition(f"/resolve/{COMMIT}/")[2], 200, b"{}"
        if "/someone/encoder/tree/" in path:
            body = json.dumps(
                [{"type": "file", "path": "model.pkl", "size": 1, "oid": "0"}]
            ).encode()
        elif REPOSITORY not in path and "/someone/encoder" not in path:
            status = 404
        elif "/tree/" in path:
            files = server.files.items()
            rows = [{"type": "file", "path": n, "size": len(c), "oid": _tag(c)} for n, c in files]
            body = json.dumps(rows).encode()
        elif not name:
            body = json.dumps({"id": REPOSITORY, "sha": COMMIT}).encode()
        elif name in server.withheld:
            status = 403
        else:
            body = server.files[name]
        self.send_response(status)
        headers = {"Content-Length": len(body), "ETag": f'"{_tag(body)}"', "X-Repo-Commit": COMMIT}
        for key, value in (headers | {"X-Error-Code": "RepoNotFound" * (status == 404)}).items():
            self.send_header(key, str(value))
        self.end_headers()
        self.wfile.write(body * (self.command == "GET"))

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


def _tag(content):
    return hashlib.sha1(content).hexdigest()


@pytest.fixture
def hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files = {
            n: c if isinstance(c, bytes) else c.encode() for n, c in folder_files().items()
        }
        server.asked, server.withheld = [], set()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_model_is_downloaded_once_and_whole_and_only_what_is_read(hub, tmp_path):
    def load(*names, **more):
        # The library reads its settings when it is imported.
        kept = {k: v for k, v in os.environ.items() if "PROXY" not in k.upper() and k[:3] != "HF_"}
        ours = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path)}
        environment = kept | ours | {"HF_HUB_DISABLE_TELEMETRY": "1"} | more
        command = [sys.executable, "-c", LOAD, *names]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
        return done.stdout.splitlines(), done.stderr

    hub.withheld = {"acoustic/final.alimdl"}
    (cut, missing, other), _ = load("english_mfa", "klingon_mfa", "hf://someone/encoder")
    assert "cannot get" in cut and "no such model" in missing and "no acoustic/final.mdl" in other
    [offline], _ = load("english_mfa", HF_HUB_OFFLINE="1")
    assert "not in the cache" in offline and "when online" in offline

    hub.withheld = set()
    [words], messages = load(REPOSITORY)
    assert words == "<unk> chat an ah"
    assert f"Downloading {REPOSITORY}" in messages and "acoustic/final.mdl" in messages
    assert not any("g2p" in path or ".pkl" in path or "rules" in path for path in hub.asked)
    hub.asked.clear()
    assert load("english_mfa", f"hf://{REPOSITORY}@{COMMIT}")[0] == [words] * 2 and not hub.asked


def test_only_what_is_plainly_a_name_goes_to_the_hub(cli, tmp_path):
    (tmp_path / "thai_mfa").mkdir()
    for path in (
        "thai_mfa",
        "thai_mfa/old_mfa",
        "exp/tri3",
        "model",
        "english_mfa.zip",
        "/a/b_mfa",
        "modles/english_mfa",
    ):
        assert hub_name(Path(path)) is None
    assert hub_name(Path("english_us_arpa@v3")) == ("MontrealCorpusTools/english_us_arpa", "v3")
    assert hub_name(Path("hf://me/mine")) == ("me/mine", None)
    for file in ("mine_cv.senone", "english_us_arpa.zip"):
        (tmp_path / file).touch()
        with pytest.raises(SenoneError, match=f"write {file}, or hf://"):
            hub_name(Path(Path(file).stem))
    assert hub_name(Path("hf://mine_cv")) == ("MontrealCorpusTools/mine_cv", None)
    assert "hf://me/mine" in cli("inspect", "me/mine", status=1).stderr

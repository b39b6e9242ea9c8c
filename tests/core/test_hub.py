"""The real hub client, against a small hub on this machine."""

import hashlib
import json
import logging
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from huggingface_hub import constants

from ernie_vil.core import hub
from ernie_vil.core.errors import InputError

OLD, NEW = "a" * 40, "b" * 40
COMMITS = {
    OLD: {"config.json": b"old", "weights.bin": b"w" * 2500},
    NEW: {"config.json": b"new", "weights.bin": b"x" * 2500, "big.onnx": b"unwanted"},
}


@pytest.fixture
def server(tmp_path, monkeypatch):
    state = SimpleNamespace(refs={"main": NEW, "v1": OLD}, requests=[], awake=threading.Event())
    state.awake.set()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests.append(self.path)
            if not state.awake.wait(1):
                return
            parts = self.path.partition("?")[0].split("/")
            revision = parts[-1] if parts[1] == "api" else parts[-2]
            commit = state.refs.get(revision, revision)
            if "/some/model/" not in self.path or commit not in COMMITS:
                self.send_error(404)
                return
            names = [{"rfilename": name} for name in COMMITS[commit]]
            listing = json.dumps({"id": "some/model", "sha": commit, "siblings": names}).encode()
            body = listing if parts[1] == "api" else COMMITS[commit][parts[-1]]
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("ETag", hashlib.sha256(body).hexdigest())
            self.send_header("X-Repo-Commit", commit)
            self.end_headers()
            self.wfile.write(body * (self.command == "GET"))

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{http.server_port}"
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setenv("ERNIE_VIL_CACHE", str(tmp_path / "ours"))
        monkeypatch.setattr(logging.getLogger("ernie_vil"), "propagate", True)
        yield state
        http.shutdown()


def config(name):
    return (hub.fetch(name, ["config.json", "absent.txt"]) / "config.json").read_text()


def test_downloads_once_and_says_what(server, caplog):
    folder = hub.fetch("some/model", ["*.json", "weights.*", "absent.txt"])
    assert sorted(path.name for path in folder.iterdir()) == ["config.json", "weights.bin"]
    assert "Downloading some/model (2.5 kB: config.json, weights.bin)" in caplog.text
    server.requests.clear()
    assert config("some/model") == "new"
    assert not server.requests


def test_a_huge_timeout_does_not_overflow(server, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    assert config("some/model") == "new"


def test_revisions_and_pins(server, monkeypatch):
    assert config("some/model@v1") == config(f"some/model@{OLD}") == "old"
    monkeypatch.setitem(hub.PINNED, "some/model", OLD)
    assert (config("some/model"), config("some/model@main")) == ("old", "new")


def test_later_files_come_from_the_same_commit(server):
    config("some/model")
    server.refs["main"] = OLD
    assert (hub.fetch("some/model", ["weights.bin"]) / "weights.bin").read_bytes()[:1] == b"x"


def test_a_silent_hub_times_out_unless_the_files_are_there(server, monkeypatch, tmp_path):
    config("some/model")
    server.awake.clear()
    monkeypatch.setattr(hub, "TIMEOUT", 0.1)
    with pytest.raises(InputError, match=r"(?s)did not answer.*hf download"):
        hub.fetch("some/model", ["weights.bin"])
    monkeypatch.setenv("ERNIE_VIL_CACHE", str(tmp_path / "empty"))
    assert config("some/model") == "new"


@pytest.mark.parametrize("name", ["some/other", "some/model@v2"])
def test_an_unknown_name(server, name):
    with pytest.raises(InputError, match="status 404"):
        config(name)


@pytest.mark.parametrize("name", ["./some/model", "a/b/c", "some/model@../x"])
def test_a_path_never_reaches_the_hub(server, name):
    with pytest.raises(InputError, match="no such model folder"):
        config(name)
    assert not server.requests

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from memsync_pipeline.errors import ModelUnavailable
from memsync_pipeline.text.reader import base_model, has_base_model, load_reader

FILES = {"tokenizer.json": b"{}", "model.safetensors": b"weights" * 1000}


@pytest.fixture
def hub(home, monkeypatch):
    """A model hub on loopback, whose small files are the pinned ones."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests += 1
            body = server.files.get(self.path.rpartition("/")[2])
            self.send_response(200 if body else 404)
            self.end_headers()
            self.wfile.write(body or b"")

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests = dict(FILES), 0
        monkeypatch.setattr(base_model, "DIGESTS", {name: hashlib.sha256(FILES[name]).hexdigest() for name in FILES})
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_the_model_is_fetched_once_and_again_only_where_damaged(hub, memsync, tmp_path):
    folder = tmp_path / "models"

    first = memsync("models", "pull", "--to", folder, "--json")
    assert json.loads(first.stdout)["folder"] == str(folder) and "model.safetensors" in first.stderr
    assert has_base_model(folder)
    assert memsync("models", "pull", "--to", folder).returncode == 0 and hub.requests == 2

    (folder / "model.safetensors").write_bytes(b"cut short")
    memsync("models", "pull", "--to", folder)
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == FILES and hub.requests == 3


@pytest.mark.parametrize(("served", "cause"), [(b"something else", "SHA-256"), (None, "404")])
def test_a_wrong_or_missing_file_is_an_error_and_is_not_kept(hub, memsync, tmp_path, served, cause):
    hub.files["model.safetensors"] = served

    result = memsync("models", "pull", "--to", tmp_path / "models")

    assert result.returncode == 1 and cause in result.stderr
    assert [file.name for file in (tmp_path / "models").iterdir()] == ["tokenizer.json"]
    assert not has_base_model(tmp_path / "models")


def test_offline_mode_asks_the_hub_nothing_and_says_what_to_do(hub, memsync, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")

    result = memsync("models", "pull", "--to", tmp_path / "models")

    assert result.returncode == 1 and "model_folder" in result.stderr and hub.requests == 0


def test_loading_never_fetches_and_refuses_another_model(hub, tmp_path):
    for name in FILES:
        (tmp_path / name).write_bytes(b"another model")

    with pytest.raises(ModelUnavailable, match="memsync models pull"):
        load_reader(tmp_path)
    assert hub.requests == 0

"""The real hub client, against a small hub on this computer."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from aaitk.errors import AaitkError
from aaitk.nn.encoders import source

constants = pytest.importorskip("huggingface_hub.constants")
COMMIT = "c0ffee" + "0" * 34
INDEX = json.dumps({"weight_map": {"a": "1.safetensors", "b": "2.safetensors"}})


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests += 1
        text = self.server.files.get(self.path.rpartition("/")[2])
        body = (text or "").encode()
        self.send_response(404 if text is None else 200)
        if text is None:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha256(self.path.encode()).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, server.requests = {"config.json": "{}", "tokenizer.json": "{}"}, 0
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    "wanted",
    [
        {"model.safetensors": "w", "preprocessor_config.json": "{}"},
        {"model.safetensors.index.json": INDEX, "1.safetensors": "w", "2.safetensors": "w"},
        {"pytorch_model.bin": "w"},
    ],
)
def test_one_set_of_weights_is_downloaded_once(hub, wanted):
    hub.files |= {"pytorch_model.bin": "w"} | wanted
    with pytest.raises(AaitkError, match="run stage 0"):
        source.locate("lab/model")
    assert hub.requests == 0
    folder = source.fetch("lab/model")
    assert {path.name for path in folder.iterdir()} == {"config.json", *wanted}
    hub.requests = 0
    assert source.fetch("lab/model") == source.locate("lab/model") == folder
    assert source.identity("lab/model") == COMMIT
    assert hub.requests == 0


def test_an_interrupted_download_is_resumed(hub):
    hub.files |= {"model.safetensors.index.json": INDEX, "1.safetensors": "w"}
    with pytest.raises(AaitkError, match="could not download"):
        source.fetch("lab/model")
    with pytest.raises(AaitkError, match="run stage 0"):
        source.locate("lab/model")
    hub.files["2.safetensors"] = "w"
    assert (source.fetch("lab/model") / "2.safetensors").read_text() == "w"


def test_a_model_without_weights_is_refused(hub):
    with pytest.raises(AaitkError, match=r"has no model\.safetensors"):
        source.fetch("lab/model")


def test_offline_the_message_offers_a_folder(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(AaitkError, match=r"lab/model: could not download .* give its folder"):
        source.fetch("lab/model")


def test_a_folder_is_used_in_place_and_known_by_its_files(hub, tmp_path):
    folder = tmp_path / "my model"
    with pytest.raises(AaitkError, match="no such folder"):
        source.fetch(str(folder))
    folder.mkdir()
    (folder / "config.json").write_text("{}")
    with pytest.raises(AaitkError, match="or the weights"):
        source.fetch(str(folder))
    (folder / "model.safetensors").write_text("w")
    assert source.fetch(str(folder)) == folder
    before = source.identity(str(folder))
    assert source.identity(str(folder)) == before
    (folder / "model.safetensors").write_text("other")
    assert source.identity(str(folder)) != before
    assert hub.requests == 0

"""A small Hugging Face hub on this computer, with the requests that huggingface_hub makes to download and to commit."""

import base64
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

TOKEN = "hf_test"


@dataclass
class Repository:
    private: bool = False
    commits: dict = field(default_factory=dict)  # each commit's files by name, oldest first

    def commit(self, files):
        commit = hashlib.sha1(f"{len(self.commits)}".encode()).hexdigest()
        self.commits[commit] = self.files | {k: v.encode() if isinstance(v, str) else v for k, v in files.items()}
        return commit

    @property
    def head(self):
        return next(reversed(self.commits), None)

    @property
    def files(self):
        return self.commits.get(self.head, {})


class Handler(BaseHTTPRequestHandler):
    def handle_any(self):
        self.server.requests += 1
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.is_logged_in = self.headers.get("Authorization") == f"Bearer {TOKEN}"
        routes = {
            r"/api/repos/create": self.create,
            r"/api/validate-yaml": self.validate,
            r"/api/models/([^/]+/[^/]+)": self.info,
            r"/api/models/([^/]+/[^/]+)/preupload/main": self.preupload,
            r"/api/models/([^/]+/[^/]+)/commit/main": self.commit,
            r"/[^/]+/[^/]+\.git/info/lfs/objects/batch": self.batch,
            r"/lfs/(\w+)": self.store,
            r"/([^/]+/[^/]+)/resolve/([^/]+)/(.+)": self.resolve,
        }
        if self.command == "POST" and not self.is_logged_in:
            return self.answer(401, {"error": "Invalid username or password."})
        for pattern, route in routes.items():
            if match := re.fullmatch(pattern, self.path.partition("?")[0]):
                return route(*match.groups())
        return self.answer(404, {})

    do_GET = do_HEAD = do_POST = do_PUT = handle_any

    def answer(self, status, body, **headers):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def create(self):
        asked = json.loads(self.body)
        name = f"{asked['organization']}/{asked['name']}"
        if name in self.server.repositories:
            return self.answer(
                409, {"error": "You already created this model repo", "url": f"{self.server.address}/{name}"}
            )
        self.server.repositories[name] = Repository(asked.get("visibility") == "private" or bool(asked.get("private")))
        return self.answer(200, {"url": f"{self.server.address}/{name}"})

    def validate(self):
        if "license: unheard-of" in json.loads(self.body)["content"]:
            return self.answer(400, {"errors": [{"message": '"license" must be one of those listed'}]})
        return self.answer(200, {})

    def info(self, name):
        if not (repository := self.server.repositories.get(name)):
            return self.answer(404, {}, X_Error_Code="RepoNotFound")
        siblings = [{"rfilename": file} for file in repository.files]
        facts = {"id": name, "sha": repository.head, "private": repository.private, "siblings": siblings}
        return self.answer(200, facts)

    def preupload(self, _name):
        paths = [file["path"] for file in json.loads(self.body)["files"]]
        modes = {path: "lfs" if path.endswith(".safetensors") else "regular" for path in paths}
        self.answer(200, {"files": [{"path": p, "uploadMode": m, "shouldIgnore": False} for p, m in modes.items()]})

    def batch(self):
        objects = json.loads(self.body)["objects"]
        for each in objects:
            each["actions"] = {"upload": {"href": f"{self.server.address}/lfs/{each['oid']}"}}
        self.answer(200, {"objects": objects})

    def store(self, oid):
        self.server.large_files[oid] = self.body
        self.answer(200, {})

    def commit(self, name):
        _header, *lines = (json.loads(line)["value"] for line in self.body.splitlines())
        files = {
            each["path"]: self.server.large_files[each["oid"]] if "oid" in each else base64.b64decode(each["content"])
            for each in lines
        }
        commit = self.server.repositories[name].commit(files)
        self.answer(200, {"commitOid": commit, "commitUrl": f"{self.server.address}/{name}/commit/{commit}"})

    def resolve(self, name, revision, file):
        repository = self.server.repositories.get(name)
        if not repository or (repository.private and not self.is_logged_in):
            return self.answer(404, {}, X_Error_Code="RepoNotFound")
        commit = repository.head if revision == "main" else revision
        if commit not in repository.commits:
            return self.answer(404, {}, X_Error_Code="RevisionNotFound")
        if (content := repository.commits[commit].get(file)) is None:
            return self.answer(404, {}, X_Error_Code="EntryNotFound", X_Repo_Commit=commit)
        return self.answer(200, content, X_Repo_Commit=commit, ETag=hashlib.sha256(content).hexdigest())

    def log_message(self, *_):
        pass


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.repositories, self.large_files, self.requests = {}, {}, 0
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()

    def put(self, name, files):
        return self.repositories.setdefault(name, Repository()).commit(files)

    def stop(self):
        self.shutdown()
        self.server_close()


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """The client of this process, and of any that it starts, knows only this hub and has an empty cache."""
    from huggingface_hub import constants

    server = Hub()
    variables = {"HF_HUB_CACHE": str(tmp_path / "cache"), "HF_HUB_DISABLE_XET": True, "HF_HUB_DISABLE_TELEMETRY": True}
    for name, value in (variables | {"HF_HUB_OFFLINE": False, "HF_HUB_DISABLE_IMPLICIT_TOKEN": False}).items():
        monkeypatch.setattr(constants, name, value)
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr(constants, "ENDPOINT", server.address)
    template = server.address + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setenv("HF_ENDPOINT", server.address)
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    yield server
    server.stop()

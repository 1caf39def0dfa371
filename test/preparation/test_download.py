"""Downloads, from a server of the test's own on the loopback address."""

import io
import json
import re
import socket
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import miniatures
import numpy as np
import pytest

from aaitk.corpora import mocha_timit, sait_ema, usc_timit
from aaitk.errors import AaitkError
from aaitk.preparation.download import download

USC_ZIP = "/api/records/19422914/files/USC-TIMIT.zip/content"
FSEW0 = "/mocha/fsew0_v1.1.tar.gz"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        if self.path not in server.files:
            self.send_error(404)
            return
        content = server.files[self.path]
        size = len(content)
        if wanted := server.ranges and re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers.get("Range", "")):
            first, last = wanted.groups()
            start, end = (int(first), int(last or size - 1) + 1) if first else (max(0, size - int(last)), size)
            content = content[start:end]
            self.send_response(206)
            self.send_header("Content-Range", f"bytes {start}-{start + len(content) - 1}/{size}")
        else:
            self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        content = content[: max(0, server.allowance - server.sent)]
        server.sent += len(content)
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def site(monkeypatch):
    """Serves `files`, and breaks off once it has `sent` its `allowance` of bytes."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.sent, server.allowance, server.ranges = {}, 0, 10**9, True
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(members):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz", compresslevel=1) as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


@pytest.fixture(scope="module")
def mocha_files(tmp_path_factory):
    folder = miniatures.mocha_timit(tmp_path_factory.mktemp("mocha"))
    files = {f"/mocha/{name}_v1.1.tar.gz": tarred(contents(folder / name)) for name in ("fsew0", "msak0")}
    return files | {"/mocha/LICENCE.txt": b"The licence's own words", "/mocha/mocha-timit.txt": b"039. A text.\n"}


@pytest.fixture(scope="module")
def usc_members(tmp_path_factory):
    return contents(miniatures.usc_timit(tmp_path_factory.mktemp("usc"), files=[("F5", 66), ("M1", 6)]))


@pytest.mark.parametrize("ranges", [True, False])
def test_mocha_shows_its_terms_and_resumes(site, mocha_files, tmp_path, caplog, ranges):
    caplog.set_level("INFO", "aaitk")
    site.files, site.ranges, site.allowance = mocha_files, ranges, len(mocha_files[FSEW0]) - 100
    with pytest.raises(AaitkError, match="run again to go on"):
        download("mocha_timit", tmp_path, site.url)
    assert "non-commercial" in caplog.text and "The licence's own words" in caplog.text
    site.sent, site.allowance = 0, 10**9
    download("mocha_timit", tmp_path, site.url)
    archives = sum(len(content) for name, content in mocha_files.items() if name.endswith(".gz"))
    assert (site.sent < archives) == ranges
    assert [utterance.text for utterance in mocha_timit.read(tmp_path)].count("A text.") == 2
    site.sent = 0
    download("mocha_timit", tmp_path, site.url)
    assert site.sent == 0


def test_only_the_ema_members_are_fetched_and_not_twice(site, usc_members, tmp_path):
    film = {"USC-TIMIT/MRI/Data/M1/mat/film.mat": np.random.default_rng(0).bytes(5_000_000)}
    site.files = {USC_ZIP: zipped(usc_members | film)}
    needed = sum(map(len, usc_members.values()))
    site.allowance = needed * 9 // 10
    with pytest.raises(AaitkError, match="run again to go on"):
        download("usc_timit", tmp_path, site.url)
    with pytest.raises(AaitkError, match="no file like"):  # half a corpus does not pass for one
        list(usc_timit.read(tmp_path))
    site.sent, site.allowance = 0, 10**9
    download("usc_timit", tmp_path, site.url)
    assert site.sent < 0.7 * needed
    assert contents(tmp_path / "usc_timit") == usc_members


def test_sait_takes_the_items_from_every_zip_of_the_record(site, tmp_path):
    source = miniatures.sait_ema(tmp_path / "source", items=[1])
    archives = {f"{folder.name}.zip": zipped(contents(folder)) for folder in source.iterdir()}
    site.files = {f"/api/records/17506802/files/{name}/content": content for name, content in archives.items()}
    site.files["/api/records/17506802"] = json.dumps({"files": [{"key": k} for k in [*archives, "a.pdf"]]}).encode()
    download("sait_ema", tmp_path / "got", site.url)
    wanted = {name: content for name, content in contents(source).items() if not re.search("rawpos|0963", name)}
    assert contents(tmp_path / "got" / "sait_ema") == wanted
    assert [utterance.text for utterance in sait_ema.read(tmp_path / "got")] == ["ma1", "ma1"]


def test_when_the_site_fails_it_says_what_to_put_where_and_that_works(site, usc_members, tmp_path):
    with pytest.raises(AaitkError, match=f"404.*put USC-TIMIT.zip from https://zenodo.org/.* in {tmp_path}$"):
        download("usc_timit", tmp_path, site.url)
    (tmp_path / "USC-TIMIT.zip").write_bytes(zipped(usc_members))
    download("usc_timit", tmp_path, site.url)
    assert contents(tmp_path / "usc_timit") == usc_members


def test_with_no_connection_the_archives_alone_are_enough(site, mocha_files, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))  # ours, and not listening
        nowhere = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(AaitkError, match=r"\(Connection refused\).* put fsew0_v1.1.tar.gz, "):
            download("mocha_timit", tmp_path, nowhere)
        for name in ("fsew0_v1.1.tar.gz", "msak0_v1.1.tar.gz"):
            (tmp_path / name).write_bytes(mocha_files[f"/mocha/{name}"])
        download("mocha_timit", tmp_path, nowhere)
    assert len(list(mocha_timit.read(tmp_path))) == 9


def flipped(content, place):
    return content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]


def test_one_wrong_bit_is_caught(site, mocha_files, usc_members, tmp_path):
    site.files = mocha_files | {FSEW0: flipped(mocha_files[FSEW0], -6), USC_ZIP: flipped(zipped(usc_members), 9000)}
    for name in ("mocha_timit", "usc_timit"):
        with pytest.raises(AaitkError, match="damaged"):
            download(name, tmp_path, site.url)
        assert not (tmp_path / name).exists()


def test_nothing_is_unpacked_outside_the_folder(site, mocha_files, tmp_path):
    site.files = mocha_files | {
        FSEW0: tarred({f"{tmp_path}/fsew0_001.ema": b"x"}),
        USC_ZIP: zipped({"../../../EMA/mat/a.mat": b"x"}),
    }
    for name in ("mocha_timit", "usc_timit"):
        with pytest.raises(AaitkError, match="outside its folder"):
            download(name, tmp_path / "corpus", site.url)
    assert [path.name for path in tmp_path.iterdir()] == ["corpus"]


def test_a_corpus_that_is_not_open_says_where_to_ask(site, tmp_path):
    with pytest.raises(AaitkError, match="Haskins.*--corpus-dir"):
        download("ieee_ema", tmp_path, site.url)


def test_files_in_the_corpus_place_are_never_lost(site, mocha_files, tmp_path):
    site.files = mocha_files
    (tmp_path / "mocha_timit").mkdir()
    (tmp_path / "mocha_timit" / "notes.txt").write_text("mine")
    with pytest.raises(AaitkError, match="--overwrite"):
        download("mocha_timit", tmp_path, site.url)
    assert site.sent == 0
    download("mocha_timit", tmp_path, site.url, overwrite=True)
    assert (tmp_path / ".backup" / "1" / "mocha_timit" / "notes.txt").read_text() == "mine"

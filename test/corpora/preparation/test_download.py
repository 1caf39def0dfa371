"""Downloads, from a server of the test's own on the loopback address."""

import io
import json
import re
import socket
import sys
import tarfile
import zipfile

import corpus_site
import miniatures
import numpy as np
import pytest

from aaitk.__main__ import main
from aaitk.corpora import mocha_timit, sait_ema, spire_ema, stem_e2va, usc_timit
from aaitk.corpora.preparation.download import HEADERS, content_of, download
from aaitk.errors import AaitkError

USC_ZIP = "/api/records/19422914/files/USC-TIMIT.zip/content"
SAIT_RECORD = "/api/records/17506802"
STEM_ZIP = "/zziqian/STEM-E2VA/archive/a71b72090501ed2793a8d0ade77b1e97aa4dcf85.zip"
STEM_TOP = "STEM-E2VA-a71b72090501ed2793a8d0ade77b1e97aa4dcf85"
FSEW0 = "/mocha/fsew0_v1.1.tar.gz"


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with corpus_site.serving() as site:
        for module in ("aaitk.corpora.preparation.download", "urllib3.util.retry"):
            monkeypatch.setattr(f"{module}.time", site.clock)
        yield site


@pytest.fixture
def scaled_down(monkeypatch):
    """Small members stand for recordings."""
    monkeypatch.setattr("aaitk.corpora.preparation.download.PIECE", 50_000)


def unreliable(number):
    return {1: "hang up", 3: 500, 5: "cut short", 6: "cut short", 9: 503}.get(number % 11)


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


def test_only_the_ema_members_are_fetched_and_not_twice(site, scaled_down, usc_members, tmp_path):
    film = {"USC-TIMIT/MRI/Data/M1/mat/film.mat": np.random.default_rng(0).bytes(9_000_000)}
    site.files = {USC_ZIP: zipped(film | usc_members)}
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


def sait_record(archives):
    listing = {"files": [{"key": f"{name}.zip"} for name in archives] + [{"key": "a.pdf"}]}
    files = {f"{SAIT_RECORD}/files/{name}.zip/content": content for name, content in archives.items()}
    return files | {SAIT_RECORD: json.dumps(listing).encode()}


def test_sait_takes_the_items_from_every_zip_of_the_record(site, tmp_path):
    source = miniatures.sait_ema(tmp_path / "source", items=[1])
    site.files = sait_record({folder.name: zipped(contents(folder)) for folder in source.iterdir()})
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
        "/mocha/msak0_v1.1.tar.gz": tarred({"../../../../msak0_001.ema": b"x"}),
        FSEW0: tarred({f"{tmp_path}/fsew0_001.ema": b"x"}),
        USC_ZIP: zipped({"../../../EMA/mat/a.mat": b"x"}),
    }
    for name in ("mocha_timit", "usc_timit"):
        with pytest.raises(AaitkError, match="hold none of"):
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


def test_as_many_members_as_usc_timit_has_arrive_from_an_unreliable_site(site, scaled_down, tmp_path):
    """The worst order: something unwanted lies between every two members."""
    members = {}
    for speaker in ("F1", "F5", "M1", "M3"):
        for first in range(1, 461, 5):
            for kind in ("mat", "trans"):
                name = f"Data/{speaker}/{kind}/usctimit_ema_{speaker.lower()}_{first:03}_{first + 4:03}.{kind}"
                members |= {f"USC-TIMIT/EMA/{name}": name.encode() * 20, f"USC-TIMIT/MRI/{name}": bytes(first)}
    site.files, site.trouble = {USC_ZIP: zipped(members)}, unreliable
    download("usc_timit", tmp_path, site.url)
    assert contents(tmp_path / "usc_timit") == {name: each for name, each in members.items() if "/EMA/" in name}
    assert len(site.requests) < 100 and not site.too_many


@pytest.mark.parametrize(("a_minute", "requests", "refused"), [(133, 140, 0), (4, 9, 2)])
def test_it_keeps_to_zenodos_limit_or_waits_as_long_as_it_is_told(site, a_minute, requests, refused):
    site.files, site.limits, site.clock.now = {"/a": b"a"}, {60: a_minute}, 0
    assert [content_of(f"{site.url}/a") for _ in range(requests)] == [b"a"] * requests
    assert site.too_many == refused and site.clock.now < 61 * (requests // a_minute + 1)


def test_a_403_is_asked_once_and_not_answered_with_run_again(site, tmp_path, monkeypatch):
    monkeypatch.setitem(HEADERS, "User-Agent", "python-requests/2")
    with pytest.raises(AaitkError, match="403.*put USC-TIMIT.zip from") as failure:
        download("usc_timit", tmp_path, site.url)
    assert "again" not in str(failure.value).replace(str(tmp_path), "") and len(site.requests) == 1


def test_a_site_that_stays_down_is_given_up(site, tmp_path):
    site.trouble = lambda _: 502
    with pytest.raises(AaitkError, match="502.*run again"):
        download("usc_timit", tmp_path, site.url)
    assert len(site.requests) < 10 and 60 < site.clock.now - site.requests[0] < 600


def test_a_page_in_place_of_the_list_or_the_zip_is_named_and_not_kept(site, usc_members, tmp_path):
    site.files = dict.fromkeys([SAIT_RECORD, USC_ZIP], b"<html>Log in to this network</html>")
    for name, cause in (("sait_ema", "no list of files"), ("usc_timit", "arrived damaged")):
        with pytest.raises(AaitkError, match=cause):
            download(name, tmp_path, site.url)
    site.files[USC_ZIP] = zipped(usc_members)
    download("usc_timit", tmp_path, site.url)
    assert contents(tmp_path / "usc_timit") == usc_members


def test_spire_ema_comes_from_its_pinned_revision(site, scaled_down, tmp_path):
    source = contents(miniatures.spire_ema(tmp_path / "source", speakers=[1, 10], sentences=[1]))
    for part in ("audios", "processed"):
        address = f"/datasets/SpireLab/SPIRE_EMA_CORPUS/resolve/55f21628de95514e3ff22eaccc75e1547d181297/{part}.zip"
        members = {name: content for name, content in source.items() if name.startswith(part)}
        site.files |= {address: f"/store/{part}", f"/store/{part}": zipped(members)}
    download("spire_ema", tmp_path / "got", site.url)
    assert [utterance.speaker for utterance in spire_ema.read(tmp_path / "got")] == ["spk1", "spk10"]


def as_on_github(sample, stray):
    """With the two further texts, other recordings of the same names, and some wavs outside their folder."""
    members = {name.removeprefix("wavfiles/") if stray in name else name: each for name, each in sample.items()}
    members |= {name.replace("01.", f"{text}."): b"" for name in members if "01." in name for text in ("06", "14")}
    members |= {name.replace("wavfiles", "glottalwave"): b"" for name in sample if "wavfiles" in name}
    return {STEM_ZIP: "/made", "/made": zipped({f"{STEM_TOP}/{name}": each for name, each in members.items()})}


def described(folder):
    return [
        (each.name, each.text_set, each.text, hash(each.audio.read_bytes()), hash(each.ema.values.tobytes()))
        for each in stem_e2va.read(folder)
    ]


@pytest.mark.parametrize(
    ("typed", "options", "agreed"),
    [(None, [], False), ("\n", [], False), ("no\n", [], False), (" Yes\n", [], True), (None, ["--accept-terms"], True)],
)
def test_stem_e2va_is_fetched_only_on_agreement(site, tmp_path, monkeypatch, capsys, caplog, typed, options, agreed):
    source = miniatures.stem_e2va(tmp_path / "source", texts=[1, 4])
    site.files, site.ranges = as_on_github(contents(source), stray="CXYFNE04"), False
    site.trouble = lambda number: "cut short" if number == 4 else None
    monkeypatch.setattr(sys, "stdin", io.StringIO(typed or "yes\n"))
    monkeypatch.setattr(sys.stdin, "isatty", lambda: typed is not None)
    status = main(["download", "stem_e2va", str(tmp_path / "got"), "--mirror", site.url, *options])
    said = capsys.readouterr().err
    assert "no licence yet" in caplog.text
    if agreed:
        assert status == 0 and described(tmp_path / "got") == described(source)
        assert len(contents(tmp_path / "got" / "stem_e2va")) == 8
    else:
        assert status == 1 and "add --accept-terms" in said
        assert not site.requests and not (tmp_path / "got").exists()


def test_the_fetched_stem_e2va_is_the_sample_of_the_results(site, real_data, tmp_path):
    sample = {name: each for name, each in contents(real_data / "stem_e2va").items() if "files/" in name}
    site.files, site.ranges = as_on_github(sample, stray="CXYFIA"), False
    download("stem_e2va", tmp_path, site.url, accept_terms=True)
    assert described(tmp_path) == [each for each in described(real_data / "stem_e2va") if each[1] != "test2"]

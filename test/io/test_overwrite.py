import logging
import os
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from aaitk.errors import AaitkError
from aaitk.io.atomic import write_text
from aaitk.io.overwrite import RECORD, Record, _connect, guarded

OUT, ONE, TWO = Path("out/a.csv"), Path("one.wav"), Path("two.wav")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch, caplog):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    caplog.set_level(logging.INFO, "aaitk")
    for path in (ONE, TWO):
        path.write_text(path.stem)


def make(text, *sources, out=OUT, command="make", **options):
    with guarded(command, [out], sources, **options):
        write_text(out, text)


def assert_refused_at_once(cause, *sources, out=OUT, command="make", **options):
    before = out.read_bytes()
    with pytest.raises(AaitkError, match=cause), guarded(command, [out], sources, **options):
        pytest.fail("the work began")
    assert out.read_bytes() == before


def test_a_second_run_replaces_its_own_file_and_says_so(caplog):
    make("first", ONE)
    assert not caplog.text
    make("second", ONE.absolute())
    make("third", ONE, TWO)
    assert OUT.read_text() == "third"
    assert caplog.messages == [f"Replaced {OUT}"] * 2


def test_anything_else_needs_overwrite():
    make("first", ONE, TWO)
    assert_refused_at_once("another input.*overwrite=True", ONE)
    assert_refused_at_once("another command", ONE, TWO, command="other")
    times = OUT.stat()
    OUT.write_text("fixed")
    os.utime(OUT, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert_refused_at_once("changed since", ONE, TWO)
    assert_refused_at_once("no record", ONE, out=shutil.copyfile(OUT, OUT.with_name("mine.csv")))
    make("second", TWO, overwrite=True)
    make("third", TWO)
    OUT.chmod(0o444)
    assert_refused_at_once("read-only", TWO)


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_an_input_is_never_replaced_under_any_name(link):
    link(alias := Path("alias"), ONE.absolute())
    for out, source in ((ONE, alias), (alias, ONE), (ONE, Path("../project/one.wav"))):
        assert_refused_at_once("is also an input", source, out=out, overwrite=True)
        assert_refused_at_once("is also an input", TWO, out=out, reads=[source], overwrite=True)
    with pytest.raises(AaitkError, match="is also an input"):
        make("text", ONE, out=Path("new/../one.wav"), overwrite=True)


def test_what_came_from_an_unknown_input_is_replaced_only_by_the_same_bytes():
    os.mkfifo(pipe := Path("pipe"))
    make("first", pipe)
    make("first", pipe)
    with pytest.raises(AaitkError, match="may have been made from another input"):
        make("second", pipe)
    assert OUT.read_text() == "first"


def test_the_record_is_one_hidden_file_with_no_path_and_moves_with_the_project(tmp_path, monkeypatch):
    for run in range(40):
        make(f"run {run}", ONE.absolute())
    assert sorted(path.name for path in OUT.parent.iterdir()) == [RECORD, "a.csv"]
    record = OUT.with_name(RECORD).read_bytes()
    assert b"project" not in record and b"one.wav" not in record and len(record) <= 2048
    monkeypatch.chdir(shutil.copytree(tmp_path / "project", tmp_path / os.fsdecode(b"a copy?#%20\xc3\xa9")))
    make("moved", ONE)
    assert OUT.read_text() == "moved"


def test_a_damaged_record_vouches_for_nothing_and_is_begun_again():
    make("first", ONE)
    OUT.with_name(RECORD).write_text("not a database" * 100)
    assert_refused_at_once("no record", ONE)
    make("second", ONE, overwrite=True)
    make("third", ONE)


def test_a_file_system_without_locks_or_a_record_that_cannot_be_opened_stops_nothing(monkeypatch, caplog):
    def lockless(uri):
        return _connect(uri) if uri.endswith("nolock=1") else sqlite3.connect("/no/such/folder/file")

    with monkeypatch.context() as patched:
        patched.setattr("aaitk.io.overwrite._connect", lockless)
        make("first", ONE)
        make("second", ONE)
    OUT.with_name(RECORD).unlink()
    OUT.with_name(RECORD).mkdir()
    make("third", ONE, overwrite=True)
    assert OUT.read_text() == "third"
    assert "a second run cannot replace its files" in caplog.text


def test_a_run_that_dies_just_before_the_rename_can_be_run_again(monkeypatch):
    make("first", ONE)
    with monkeypatch.context() as patched, pytest.raises(ZeroDivisionError):
        patched.setattr(os, "replace", lambda *_: 1 / 0)
        make("second", ONE)
    make("third", ONE)


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_file_that_appears_during_the_work_is_kept(overwrite):
    with pytest.raises(AaitkError, match="appeared while"), guarded("make", [OUT], [ONE], overwrite=overwrite):
        OUT.parent.mkdir()
        OUT.write_text("by hand")
        write_text(OUT, "late")
    assert OUT.read_text() == "by hand"


def test_a_file_that_another_job_adds_to_just_as_it_is_checked_is_still_aaitks_own(monkeypatch):
    make("a", ("a", ONE), adding=True)
    versions = Record.versions

    def overtaken(record, name):
        known = versions(record, name)
        monkeypatch.setattr(Record, "versions", versions)
        make("a b", ("b", TWO), adding=True)
        return known

    monkeypatch.setattr(Record, "versions", overtaken)
    with guarded("make", [OUT], [("c", ONE)], adding=True) as guard:
        assert guard.came_from(OUT, ("b", TWO))
        write_text(OUT, "a b c")


def test_outputs_that_cannot_be_written_are_refused_at_once():
    for outputs, cause in (([OUT, OUT.absolute()], "two outputs"), ([Path()], "a folder"), ([ONE / "a"], "is a file")):
        with pytest.raises(AaitkError, match=cause), guarded("make", outputs, [TWO]):
            pytest.fail("the work began")


JOB = """
import sys
from pathlib import Path
from aaitk.errors import AaitkError
from aaitk.io.atomic import write_text
from aaitk.io.overwrite import guarded
sys.stdin.read()
for path in (Path("out", str(number)) for number in range(100)):
    try:
        with guarded("make", [path], [sys.argv[1]]):
            write_text(path, sys.argv[1])
        print(path.name)
    except AaitkError as error:
        assert "another input" in str(error), error
"""


def test_of_jobs_that_race_for_the_same_names_exactly_one_gets_each():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    jobs = {name: subprocess.Popen([sys.executable, "-c", JOB, name], **pipes) for name in "abc"}
    for job in jobs.values():
        job.stdin.close()
    won = []
    for name, job in jobs.items():
        with job:
            won += [(file, name) for file in job.stdout.read().split()]
        assert job.returncode == 0
    assert sorted(won) == sorted((str(number), Path("out", str(number)).read_text()) for number in range(100))


def test_standard_output_is_written_even_where_it_leads_to_a_file():
    with Path("redirected").open("w") as file:
        make("rows", ONE, out=Path(f"/dev/fd/{file.fileno()}"))
    assert Path("redirected").read_text() == "rows"

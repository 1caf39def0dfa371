import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from aaitk.errors import AaitkError
from aaitk.io.atomic import whole_file
from aaitk.io.derived import build_once, has_stamp, is_built, locked, stamped

KILLED_WHILE_WRITING = """
import os, pathlib, signal, sys
from aaitk.io.atomic import whole_file
from aaitk.io.derived import build_once

def build(folder):
    with whole_file(folder / "inner" / "feats.ark") as scratch:
        scratch.write_text("half")
        os.kill(os.getpid(), signal.SIGKILL)

build_once(pathlib.Path(sys.argv[1]), build)
"""


def test_of_racing_builders_one_builds_and_all_wait_for_it(tmp_path):
    builds = []

    def build(folder):
        time.sleep(0.1)
        builds.append(folder)

    def builds_seen(_):
        build_once(tmp_path, build)
        return len(builds)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(builds_seen, range(4))) == [1] * 4


def test_a_killed_builder_leaves_no_lock_and_its_scratch_is_cleared(tmp_path):
    subprocess.run([sys.executable, "-c", KILLED_WHILE_WRITING, tmp_path], check=False)
    assert not is_built(tmp_path)
    assert len(list((tmp_path / "inner").iterdir())) == 1
    with locked(tmp_path / "part"), whole_file(tmp_path / "part" / "in use") as scratch:
        scratch.touch()
        build_once(tmp_path, lambda folder: None)
        assert scratch.exists()
    assert is_built(tmp_path)
    assert not list((tmp_path / "inner").iterdir())


def test_after_a_clean_run_the_lock_leaves_other_writers_alone(tmp_path):
    with locked(tmp_path):
        pass
    with whole_file(tmp_path / "inverted.csv") as scratch:
        scratch.touch()
        with locked(tmp_path):
            assert scratch.exists()


def test_a_second_holder_that_will_not_wait_is_told(tmp_path):
    with locked(tmp_path), pytest.raises(AaitkError, match="another run is using"), locked(tmp_path, wait=False):
        pass


def test_a_file_half_remade_has_neither_stamp(tmp_path):
    path = tmp_path / "scores.json"
    with stamped(path, "old"):
        path.touch()
    assert has_stamp(path, "old") and not has_stamp(path, "new")
    with pytest.raises(ZeroDivisionError), stamped(path, "new"):
        raise ZeroDivisionError
    assert not has_stamp(path, "old") and not has_stamp(path, "new")

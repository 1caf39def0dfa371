"""Ways to run the demo recipe in tests: through run.sh, or stage by stage in this process, which is far quicker."""

import logging
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, redirect_stdout
from functools import cache
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from aaitk.__main__ import main
from aaitk.pipeline import evaluation, experiment, stages

REPOSITORY = Path(__file__).resolve().parents[1]
DEMO = REPOSITORY / "egs" / "demo"
TINY = REPOSITORY / "test" / "recipes" / "tiny.yaml"
QUICK = ("--conf", TINY, "--threads", 1, "--nj", 2)

# Makes every Python process note its use of the network.
NETWORK_WATCH = """
import sys

def note(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        with open(__file__ + ".log", "a") as log:
            print(event, arguments, file=log)

sys.addaudithook(note)
with open(__file__ + ".watched", "a") as log:
    print(*sys.orig_argv, file=log)
"""


def start(*options, recipe=DEMO, cwd=None, env=None, prefix=()):
    """run.sh in a process group of its own, with all its output in `stdout`."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return subprocess.Popen(
        [*prefix, recipe / "run.sh", *map(str, options)],
        cwd=cwd,
        env=os.environ | {"PATH": path} | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        process_group=0,
    )


def finish(recipe, code=0):
    said = recipe.communicate(timeout=600)[0]
    assert recipe.returncode == code, said
    assert "Traceback" not in said, said
    return said


def run_sh(*options, code=0, **how):
    return finish(start(*options, **how), code)


def files_in(folder):
    """Each file's time of change."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path.relative_to(folder): path.stat().st_mtime_ns for path in files}


class FinishedDemo(NamedTuple):
    root: Path  # holds `checkout`, `elsewhere` (the current directory), `watch` and the work directory
    work_dir: Path
    said: str
    checkout_before: dict


def finished_demo(tmp_path_factory):
    """One whole run for all tests. They may add experiments to it, but leave exp/tiny as it is."""
    return _run_demo(tmp_path_factory.getbasetemp() / "finished demo")


@cache
def _run_demo(root):
    checkout, elsewhere, watch = root / "checkout", root / "elsewhere", root / "watch"
    for part in ("egs/TEMPLATE", "egs/demo", "utils"):
        results = shutil.ignore_patterns("data", "dump", "exp", "downloads")
        shutil.copytree(REPOSITORY / part, checkout / part, ignore=results)
    subprocess.run(["chmod", "-R", "a-w", checkout], check=True)
    elsewhere.mkdir()
    watch.mkdir()
    (watch / "sitecustomize.py").write_text(NETWORK_WATCH)
    before = files_in(checkout)
    modules = os.pathsep.join([str(watch), str(REPOSITORY)])
    how = {"recipe": checkout / "egs" / "demo", "cwd": elsewhere, "env": {"PYTHONPATH": modules}}
    said = run_sh(*QUICK, "--work-dir", "../my work", **how)
    return FinishedDemo(root, root / "my work", said, before)


@cache
def _prepared_demo(data_dir):
    with redirect_stdout(None):
        assert main(["prepare", "demo", str(DEMO / "corpus"), str(data_dir)]) == 0
    return data_dir


class InProcess:
    """A work directory with the data of the demo or of `corpus`, whose jobs are called instead of launched."""

    def __init__(self, tmp_path_factory, capsys, corpus=None):
        self.work_dir, self.capsys = tmp_path_factory.mktemp("work"), capsys
        self.exp = self.work_dir / "exp"
        if corpus:
            assert main(["prepare", "demo", str(corpus), str(self.work_dir / "data")]) == 0
            return
        prepared = _prepared_demo(tmp_path_factory.getbasetemp() / "prepared demo")
        # With the corpus as it was read, so that another split of it costs nothing.
        shutil.copytree(prepared, self.work_dir / "data", ignore=shutil.ignore_patterns("files", "quality"))

    def stage(self, number, *options, code=0):
        """Returns the kind and number of each task that was started. `error` holds what went to standard error."""
        tasks, logger = [], logging.getLogger("aaitk")

        def submit(_cmd, _log, argv, **how):
            kind, listing = argv[-3:-1]
            for task in how["jobs"]:
                tasks.append((kind, task))
                with mock.patch.object(logger, "handlers", []):
                    stages.do_job(kind, Path(listing), task)
                    for handler in logger.handlers:
                        handler.close()

        experiment._load_set.cache_clear()  # as in a new process
        experiment._set_key.cache_clear()
        sets = "--train-set", "train", "--valid-set", "valid", "--test-sets", "test"
        argv = "stage", number, "--recipe-dir", DEMO, "--work-dir", self.work_dir, *sets, *QUICK, *options
        with ExitStack() as patches:
            patches.enter_context(mock.patch.object(stages, "submit", submit))
            patches.enter_context(mock.patch.object(evaluation, "draw_experiment", return_value=[]))
            ended = main(list(map(str, argv)))
        self.error = self.capsys.readouterr().err
        assert ended == code, self.error
        return tasks

    def failure(self, number, *options):
        self.stage(number, *options, code=1)
        return self.error.splitlines()[-1]

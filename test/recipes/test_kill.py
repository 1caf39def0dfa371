import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from launching import eventually
from recipe_runs import QUICK, REPOSITORY, finish, finished_demo, start

from aaitk.io.bundle import load_bundle


def test_reruns_after_sigkill_end_with_the_unbroken_model():
    shorter = "--set", "train.max_epochs=2", "--set", "classifier.warm_start=false"
    argv = [sys.executable, REPOSITORY / "tools" / "kill_check.py", "2", "--seed", "1", "--", *shorter]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(argv, capture_output=True, text=True, env=os.environ | {"PATH": path})
    assert done.returncode == 0, done.stdout + done.stderr
    assert "killed in stage" in done.stdout


def processes_of(exp):
    """Every process that `endless_training` has started for the experiment."""
    found = []
    for command in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            found += [int(command.parent.name)] * (os.fsencode(exp) in command.read_bytes())
    return found


@contextmanager
def endless_training(tmp_path_factory, tag, *options):
    """The recipe and its experiment's folder, once one more epoch is in the log."""
    work_dir = finished_demo(tmp_path_factory).work_dir
    exp = work_dir / "exp" / f"tiny_{tag}"

    def epochs():
        return (exp / "train.log").read_text().count("train_loss") if (exp / "train.log").exists() else 0

    before = epochs()
    endless = "--set", "train.max_epochs=10000", "--set", "train.patience=10000", "--checkpoint-seconds", 10000
    recipe = start(
        *QUICK, "--work-dir", work_dir, "--stage", 5, "--tag", tag, *endless, *options, env={"MARK": str(exp)}
    )
    try:
        eventually(lambda: epochs() > before or recipe.poll() is not None, 300)
        assert recipe.poll() is None, recipe.communicate()[0]
        yield recipe, exp
    finally:
        with suppress(ProcessLookupError):
            os.killpg(recipe.pid, signal.SIGKILL)
        recipe.communicate()


def test_with_two_processes_repeated_sigterm_checkpoints_and_sigkill_leaves_no_process(tmp_path_factory):
    with endless_training(tmp_path_factory, "spread", "--processes", 2) as (recipe, exp):
        running = processes_of(exp)
        assert len(running) >= 3  # the job and its two
        recipe.terminate()
        for _ in range(5):  # a queue signals every process, and each launcher passes the signal on
            for pid in set(running) & set(processes_of(exp)):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGTERM)
            time.sleep(0.02)
        said = finish(recipe, code=128 + signal.SIGTERM)
        assert not processes_of(exp)
        assert "stopped by SIGTERM; run the same command to resume" in said
        (checkpoint,) = exp.glob("checkpoint-*")
        load_bundle(checkpoint, "checkpoint", "")

    with endless_training(tmp_path_factory, "spread", "--processes", 2) as (recipe, exp):
        assert "Resuming at epoch" in (exp / "train.log").read_text()
        os.killpg(recipe.pid, signal.SIGKILL)
        eventually(lambda: not processes_of(exp))


def test_a_second_run_is_refused_and_ctrl_c_returns_only_after_the_checkpoint(tmp_path_factory):
    with endless_training(tmp_path_factory, "busy") as (recipe, exp):
        second = start(*QUICK, "--work-dir", exp.parents[1], "--stage", 5, "--tag", "busy")
        assert f"another run is using {exp}" in finish(second, code=1).splitlines()[-1]
        os.killpg(recipe.pid, signal.SIGINT)
        assert recipe.wait(120) == 128 + signal.SIGINT
        assert list(exp.glob("checkpoint-*")) and not processes_of(exp)
        assert "Stage 6" not in finish(recipe, code=128 + signal.SIGINT)

"""`aaitk run` as a user types it, on each back end."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path
from shlex import split

import pytest
from launching import AAITK_RUN, CHECKPOINTING_JOB, eventually, is_running, output_lines, pid_in


@pytest.fixture(autouse=True)
def in_a_fresh_folder(tmp_path, monkeypatch):
    folder = tmp_path / "my 100%a work"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.delenv("AAITK_SLURM_CONF", raising=False)


@pytest.fixture
def on_slurm(slurm):
    return [*AAITK_RUN, "--backend", "slurm"]


@pytest.fixture(params=["local", "slurm"])
def launcher(request):
    return request.getfixturevalue("on_slurm") if request.param == "slurm" else AAITK_RUN


def run(launcher, *words):
    return subprocess.run([*launcher, *words], capture_output=True, text=True, timeout=90)


def queue(columns):
    return subprocess.check_output(["squeue", "--noheader", f"--format={columns}"], text=True).split()


def test_an_array_runs_in_bash_with_its_threads_and_writes_kaldis_log_lines(launcher):
    command = ["echo", "part JOB:  $OMP_NUM_THREADS $MKL_NUM_THREADS", "|", "tr", "a-z", "A-Z"]
    done = run(launcher, "--mem", "100M", "JOB=3:4", "--num-threads", "2", "new/x.JOB.log", *command)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert sorted(path.name for path in Path("new").iterdir()) == ["x.3.log", "x.4.log"]
    assert re.fullmatch(
        r'# echo "part 4:  .*" \| tr a-z A-Z\n(# Running on .*\n)?# Started at .*\n#\nPART 4:  2 2\n'
        r"# Accounting: time=\d+ threads=2\n# Ended \(code 0\) at .*, elapsed time \d+ seconds\n",
        Path("new/x.4.log").read_text(),
    )


def test_a_failure_early_in_a_pipe_fails_the_job(launcher):
    done = run(launcher, "pipe.log", "false", "|", "cat")
    assert done.returncode == 1
    assert "pipe.log" in done.stderr
    assert "# Ended (code 1)" in Path("pipe.log").read_text()


def test_a_task_killed_by_sigkill_is_named_with_its_log_while_the_others_finish(launcher):
    done = run(launcher, "JOB=1:3", "x.JOB.log", *split("[ JOB != 2 ] || kill -KILL $$ ; touch made.JOB"))
    assert done.returncode == 1
    assert re.fullmatch(r"aaitk run: error: task 2 failed: killed by SIGKILL.*x\.2\.log\)\n", done.stderr)
    assert sorted(path.name for path in Path().glob("made.*")) == ["made.1", "made.3"]


def test_max_jobs_run_keeps_tasks_apart(launcher):
    done = run(launcher, "--max-jobs-run", "1", "JOB=1:2", "x.JOB.log", *split("mkdir busy && sleep 0.3 && rmdir busy"))
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("stop, code", [(signal.SIGINT, 130), (signal.SIGTERM, -signal.SIGTERM)])
def test_a_stopped_launcher_lets_its_job_checkpoint_and_starts_no_other(launcher, stop, code):
    Path("job.sh").write_text(CHECKPOINTING_JOB)
    words = ["--max-jobs-run", "1", "JOB=1:2", "x.JOB.log", *split("touch began.JOB ; bash job.sh ; touch after")]
    process = subprocess.Popen([*launcher, *words])
    job = pid_in(Path("pid"))
    process.send_signal(stop)
    assert process.wait(60) == code
    assert Path("checkpoint").read_text() == "saved\n"
    assert not is_running(job)
    assert not any(Path(name).exists() for name in ("next_step", "after", "began.2"))


def test_jobs_do_not_outlive_a_killed_launcher(launcher):
    process = subprocess.Popen([*launcher, "x.log", *split("sleep 60 & echo $! >pid ; wait")])
    job = pid_in(Path("pid"))
    process.kill()
    process.wait()
    eventually(lambda: not is_running(job), seconds=10)


def test_a_second_ctrl_c_kills_a_job_that_ignores_the_first():
    process = subprocess.Popen(
        [*AAITK_RUN, "x.log", *split("trap 'touch asked' TERM ; echo $$ >pid ; until sleep 60 ; do : ; done")]
    )
    job = pid_in(Path("pid"))
    process.send_signal(signal.SIGINT)
    eventually(Path("asked").exists)
    process.send_signal(signal.SIGINT)
    assert process.wait(10) != 0
    assert not is_running(job)


def test_local_tasks_share_the_cores_by_their_threads():
    cores = len(os.sched_getaffinity(0))
    alone = split("mkdir busy && sleep 0.2 && rmdir busy")
    assert run(AAITK_RUN, "--num-threads", str(cores), "JOB=1:2", "x.JOB.log", *alone).returncode == 0
    assert run(AAITK_RUN, "--gpu", "1", "JOB=1:2", "x.JOB.log", *alone).returncode == 0
    together = split(f"touch here.JOB ; until [ $(ls here.*|wc -l) = {cores} ] ; do sleep 0.05 ; done")
    assert run(AAITK_RUN, f"JOB=1:{cores}", "x.JOB.log", *together).returncode == 0


def test_output_still_being_written_by_a_process_substitution_is_awaited():
    assert run(AAITK_RUN, "x.log", *split("echo whole > >(sleep 0.3; cat >out)")).returncode == 0
    assert Path("out").read_text() == "whole\n"


def test_a_job_cancelled_while_pending_fails_although_an_earlier_run_succeeded(on_slurm):
    assert run(on_slurm, "JOB=1:2", "x.JOB.log", "true").returncode == 0
    Path("held.conf").write_text("command sbatch --hold\n")
    words = ["--config", "held.conf", "JOB=1:2", "x.JOB.log", "true"]
    process = subprocess.Popen([*on_slurm, *words], stderr=subprocess.PIPE, text=True)
    eventually(lambda: "PENDING" in queue("%T"))
    subprocess.run(["scancel", "--state=PENDING", "--partition=main"], check=True)
    message = process.communicate(timeout=60)[1]
    assert process.returncode == 1
    assert re.search(r"2 / 2 tasks failed .* task 1 failed: it never started.*x\.1\.log", message)


def test_a_cancelled_job_that_exits_cleanly_has_not_succeeded(on_slurm):
    # Slurm signals a job's processes one by one, so this one must outlast that.
    Path("job.sh").write_text("trap 'sleep 1; exit 0' TERM; echo $SLURM_JOB_ID >id; while :; do sleep 0.1; done")
    process = subprocess.Popen([*on_slurm, "x.log", "exec", "bash", "job.sh"], stderr=subprocess.PIPE, text=True)
    subprocess.run(["scancel", str(pid_in(Path("id")))], check=True)
    assert "CANCELLED" in process.communicate(timeout=60)[1]
    assert process.returncode == 1


def test_slurm_is_asked_for_the_resources(on_slurm):
    options = split("--mem 300M --time 0:07:00 --num-threads 2 --partition main --gpu 0")
    assert run(on_slurm, *options, "x.log", "scontrol", "show", "job", "$SLURM_JOB_ID").returncode == 0
    asked = {"MinMemoryNode=300M", "TimeLimit=00:07:00", "CPUs/Task=2", "Partition=main"}
    assert asked <= set(Path("x.log").read_text().split())


def test_num_nodes_runs_the_whole_command_through_srun(on_slurm):
    command = ["echo", "step $SLURM_STEP_ID node $SLURM_NODEID at $MASTER_ADDR", "|", "cat"]
    assert run(on_slurm, "--num-nodes", "1", "x.log", *command).returncode == 0
    assert output_lines(Path("x.log")) == [f"step 0 node 0 at {os.uname().nodename}"]


@pytest.mark.parametrize("option, reason", [("--gpu=1", "generic resource"), ("--partition=absent", "absent")])
def test_slurms_reason_for_refusing_a_job_is_shown(on_slurm, option, reason):
    done = run(on_slurm, option, "x.log", "true")
    assert done.returncode == 1
    assert reason in done.stderr and done.stderr.count("\n") == 1


@pytest.mark.parametrize(
    "words, message",
    [
        ("--backend sge x.log true", "local or slurm"),
        ("--num-nodes 2 x.log true", "--backend slurm"),
        ("--backend slurm --config absent.conf x.log true", "absent.conf"),
        ("/dev/null/x.log true", "cannot write the log"),
        ("x.log no-such-program", "command not found"),
    ],
)
def test_mistakes_get_one_line(words, message):
    done = run(AAITK_RUN, *words.split())
    assert done.returncode == 1
    assert message in done.stderr and done.stderr.count("\n") == 1


def test_a_mistyped_option_is_pointed_out_and_help_is_left_to_the_command():
    done = run(AAITK_RUN, "--bakend", "slurm", "x.log", "printf", "%s,", "--help", "--", "-h")
    assert (done.returncode, done.stderr) == (0, "aaitk run: the local back end ignores --bakend\n")
    assert output_lines(Path("x.log")) == ["--help,--,-h,"]
    assert "--max-jobs-run" in run(AAITK_RUN, "--help").stdout


def test_the_shims_choose_their_back_ends(repository, slurm, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    for name in ("run.pl", "slurm.pl"):
        assert run([repository / "utils" / name], "x.log", "true").returncode == 0
        assert ("Slurm job" in Path("x.log").read_text()) == (name == "slurm.pl")


def test_the_launcher_imports_no_numerical_library():
    done = run([sys.executable, "-X", "importtime", *AAITK_RUN[1:]], "x.log", "true")
    assert "aaitk.launch.launcher" in done.stderr
    assert not re.search("numpy|torch|pydantic|yaml", done.stderr)

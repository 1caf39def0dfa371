import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from launching import CHECKPOINTING_JOB, eventually, is_running, output_lines, pid_in

from aaitk.errors import AaitkError
from aaitk.launch.submit import submit

# A lab's launcher with the rough edges of Kaldi's: its rule for quotes, the variable replaced everywhere, the log's
# path unquoted, and (as in queue.pl) the command echoed through a here-document, where bash expands it once more.
LAB_LAUNCHER = r"""#!/usr/bin/env perl
splice @ARGV, 0, 2 while $ARGV[0] =~ /^-/;
my ($name, $from, $to) = $ARGV[0] =~ /^\w+=\d+:\d+$/ ? split /[=:]/, shift : ("", 1, 1);
my $pattern = shift;
my $words = join " ", map { /^\S+$/ ? $_ : /"/ ? "'$_'" : qq("$_") } @ARGV;
my $failures = 0;
for my $task ($from .. $to) {
    my ($log, $line) = map { $name ? s/$name/$task/gr : $_ } $pattern, $words;
    $failures++ if system "bash", "-c", "cat >$log <<END\n# $line\nEND\n( $line ) &>>$log; status=\$?\n"
        . "echo '#' Finished at noon with status \$status >>$log; exit \$status";
}
exit($failures > 0);
"""
AWKWARD = [
    "a  b",
    "it's",
    '"x" y',
    "$(touch ran)",
    "`touch ran`",
    "$HOME",
    "|",
    ";",
    "*",
    "~",
    "",
    "\\",
    "a\nb",
    "舌 头",
]
SAVE_ARGUMENTS = ["sh", "-c", 'out=$1; shift; printf "%s\\0" "$@" >"arguments.$out"', "sh"]


@pytest.fixture(autouse=True)
def in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("AAITK_SLURM_CONF", raising=False)


@pytest.fixture
def lab_launcher():
    if not shutil.which("perl"):
        pytest.skip("Perl is not installed")
    Path("queue.pl").write_text(LAB_LAUNCHER)
    Path("queue.pl").chmod(0o755)
    return "./queue.pl -q all.q"


@pytest.fixture(params=["local", "slurm", "lab"])
def cmd(request):
    if request.param == "lab":
        return request.getfixturevalue("lab_launcher")
    if request.param == "slurm":
        request.getfixturevalue("slurm")
    return f"aaitk run --backend {request.param}"


def saved_arguments(name):
    return Path(f"arguments.{name}").read_bytes().decode().split("\0")[:-1]


@pytest.mark.parametrize("folder, jobs", [("JOBS", [2, 3]), ("my JOB's $(touch ran)", [2, 5, 6])])
def test_arguments_stay_literal_and_only_the_chosen_tasks_run(cmd, folder, jobs):
    Path(folder).mkdir()
    Path(folder, "x.4.log").write_text("an earlier task's log")
    words = [*AWKWARD, "/JOB/JOBX.1"]
    submit(cmd, Path(folder, "x.JOB.log"), [*SAVE_ARGUMENTS, "JOB", *words], jobs=jobs)
    assert sorted(path.name for path in Path().glob("arguments.*")) == [f"arguments.{number}" for number in jobs]
    assert all(saved_arguments(number) == words for number in jobs)
    assert {path.name for path in Path(folder).iterdir()} == {f"x.{number}.log" for number in [4, *jobs]}
    assert Path(folder, "x.4.log").read_text() == "an earlier task's log"
    assert not Path("ran").exists()


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0")), max_size=8))
def test_any_text_is_one_argument(lab_launcher, words):
    submit(lab_launcher, Path("a b.log"), [*SAVE_ARGUMENTS, "any", "JOB", *words])
    assert saved_arguments("any") == ["JOB", *words]


def test_a_failure_gives_the_tasks_own_number_log_and_error(cmd):
    script = 'echo task $0; [ $0 != 5 ] || { echo "prog: error: no disk" >&2; echo bye; exit 3; }'
    with pytest.raises(AaitkError, match=r"^task 5 failed: prog: error: no disk \(log: x\.5\.log\)$"):
        submit(cmd, Path("x.JOB.log"), ["sh", "-c", script, "JOB"], jobs=[2, 5])
    assert output_lines(Path("x.2.log")) == ["task 2"]


def test_threads_of_the_call_or_else_of_cmd_reach_the_job():
    for threads, expected in [(1, "2"), (3, "3")]:
        submit("aaitk run --num-threads 2", Path("x.log"), ["printenv", "OMP_NUM_THREADS"], threads=threads)
        assert output_lines(Path("x.log")) == [expected]


def test_no_tasks_need_no_launcher():
    submit("absent.pl", Path("x.JOB.log"), ["true"], jobs=[])
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    "launcher, options, message",
    [
        ("absent.pl", {}, "absent.pl is not an executable"),
        ("", {}, "not a launcher's command line"),
        ("aaitk run", {"nodes": 2}, "launcher `aaitk run` failed: .*--num-nodes above 1 needs a queue"),
        ("aaitk run", {"jobs": [1, 2]}, "put JOB in the log's name"),
    ],
)
def test_a_launchers_own_trouble_is_not_blamed_on_an_old_log(launcher, options, message):
    Path("x.log").write_text("error: yesterday's\n# Ended (code 1) at noon\n")
    with pytest.raises(AaitkError, match=message):
        submit(launcher, Path("x.log"), ["true"], **options)


def start_submitting(script, **popen_options):
    Path("job.sh").write_text(script)
    call = "submit('aaitk run', Path('x.log'), ['bash', 'job.sh'], follow=True)"
    program = f"from pathlib import Path; from aaitk.launch.submit import submit; {call}"
    return subprocess.Popen([sys.executable, "-c", program], **popen_options)


def test_a_followed_log_shows_while_the_job_runs():
    script = r"echo 1/2 >&2; until [ -e seen ]; do sleep 0.05; done; printf 2/2"
    with Path("screen").open("wb") as screen:
        process = start_submitting(script, stderr=screen)
    try:
        eventually(lambda: Path("screen").read_bytes() == b"1/2\n")
    finally:
        Path("seen").touch()
    assert process.wait(30) == 0
    assert Path("screen").read_bytes() == b"1/2\n2/2\n"


def test_sigterm_to_the_recipes_group_lets_the_job_checkpoint():
    process = start_submitting(CHECKPOINTING_JOB, start_new_session=True)
    pid_in(Path("pid"))
    os.killpg(process.pid, signal.SIGTERM)
    assert process.wait(30) == -signal.SIGTERM
    assert Path("checkpoint").read_text() == "saved\n"


@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_sigkill_to_the_caller_or_its_group_ends_the_job(kill):
    process = start_submitting("trap '' TERM HUP; sleep 60 & echo $! >pid; wait", start_new_session=True)
    job = pid_in(Path("pid"))
    kill(process.pid, signal.SIGKILL)
    process.wait()
    eventually(lambda: not is_running(job), seconds=3)

"""Running one task with Kaldi's `#` lines around its output, and reading any launcher's log back."""

import os
import re
import signal
import sys
import time
from pathlib import Path

from aaitk.errors import AaitkError
from aaitk.launch.process import Stop, supervise
from aaitk.launch.request import Task

THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
TAIL_BYTES = 1 << 16
DATE = "%a %b %e %H:%M:%S %Z %Y"
CANNOT_WRITE = "cannot write the log"  # on a full disk, the logs themselves explain nothing
# The closing lines of run.pl and of queue.pl or slurm.pl.
ENDING = re.compile(r"^# (?:Ended \(code |Finished at .* with status )(\d+)", re.MULTILINE)
# Wrappers such as srun add errors of their own after the one that explains the failure.
OWN_ERROR = re.compile(r"aaitk [\w-]+: error: ")
ANY_ERROR = re.compile(r"(?!srun: ).*(?:\bERROR\b|[Ee]rror:|Exception:)")


def in_bash(command: str) -> list[str]:
    # With a trap, bash waits for the running program to deal with SIGTERM, and then starts no other.
    return ["bash", "-o", "pipefail", "-c", f"trap 'exit 143' TERM; {command}"]


def run_task(task: Task, threads: int, stop: Stop, *notes: str) -> bool:
    """Whether it succeeded. `notes` go at the head of its log."""
    if stop.signal:
        return False
    head, started = [*task.command.split("\n"), *notes, f"Started at {time.strftime(DATE)}"], time.monotonic()
    write_log(task.log, "".join(f"# {line}\n" for line in head) + "#\n")
    limits = " ".join(f"{name}={threads}" for name in THREAD_VARIABLES)
    with task.log.open("ab") as output:
        code = supervise(in_bash(f"export {limits}; {task.command}"), output, stop, lambda: False)
    seconds, line_end = round(time.monotonic() - started), "\n" * (tail(task.log)[-1:] not in "\n")
    ending = f"# Ended (code {code}) at {time.strftime(DATE)}, elapsed time {seconds} seconds"
    write_log(task.log, f"{line_end}# Accounting: time={seconds} threads={threads}\n{ending}\n", "ab")
    return code == 0 and not stop.signal


def write_log(log: Path, text: str = "", mode: str = "wb") -> None:
    """With no text it is emptied, so that nothing in it can be taken for news of a task that has yet to start."""
    try:
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open(mode) as file:
            file.write(os.fsencode(text))
    except OSError as error:
        raise AaitkError(f"{CANNOT_WRITE} {log}: {error.strerror}") from error


def tail(log: Path) -> str:
    """Empty if the task has not started."""
    if not log.is_file():
        return ""
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - TAIL_BYTES))
        return file.read().decode(errors="replace")


def exit_code(log: Path) -> int | None:
    """The code that the launcher recorded; None if the task never got that far."""
    codes = ENDING.findall(tail(log))
    return int(codes[-1]) if codes else None


def describe_failure(failed: dict[int, Path], total: int) -> str:
    """One line on the failed tasks (number -> log), with the first one's last error."""
    number, log = next(iter(failed.items()))
    numbers = ", ".join(map(str, list(failed)[:10])) + ", ..." * (len(failed) > 10)
    several = f"{len(failed)} / {total} tasks failed ({numbers}); " * (len(failed) > 1)
    return f"{several}task {number} failed: {_cause(log)} (log: {log})"


def _cause(log: Path) -> str:
    if not (text := tail(log)):
        return "it never started; was it cancelled?"
    lines = [line.strip() for line in text.splitlines() if line.strip() and not line.startswith("#")]
    errors = list(filter(OWN_ERROR.search, lines)) or list(filter(ANY_ERROR.match, lines))
    if (code := exit_code(log)) == 128 + signal.SIGKILL:
        return "killed by SIGKILL; did it run out of memory?"
    if code is None and not errors:
        return "it ended without recording success; was it killed?"
    return (errors or lines or [f"exit code {code}"])[-1]


class Follower:
    """Each call copies a log's new whole lines to standard error, bar those that start with `#`."""

    def __init__(self, log: Path) -> None:
        self.log, self.shown = log, 0  # bytes

    def __call__(self) -> None:
        with self.log.open("rb") as file:
            start = file.seek(self.shown if self.log.stat().st_size >= self.shown else 0)  # a requeued task starts anew
            news = b"".join(file.read().rpartition(b"\n")[:2])
        print(re.sub(r"(?m)^#.*\n", "", news.decode(errors="replace")), end="", file=sys.stderr, flush=True)
        self.shown = start + len(news)

"""Task logs: writing Kaldi's `#` lines around a job's output, and reading any launcher's log back."""

import os
import re
import signal
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from aaitk.errors import AaitkError
from aaitk.io.atomic import is_stream
from aaitk.io.streams import named_files

TAIL_BYTES = 1 << 16
CANNOT_WRITE = "cannot write the log"  # on a full disk, the logs themselves explain nothing
# How every launcher's log begins, and what Slurm writes for a task that it stops before that.
BEGINNING = re.compile(rb"^# Started at .*\d\d:\d\d:\d\d|\A.*(slurmstepd|\*\*\* JOB \d+ ON)", re.MULTILINE)
# The closing lines of run.pl and of queue.pl or slurm.pl.
ENDING = re.compile(r"^# (?:Ended \(code |Finished at .* with status )(\d+)", re.MULTILINE)
# Wrappers such as torchrun and srun add errors of their own after the one that explains the failure.
OWN_ERROR = re.compile(r"aaitk [\w-]+: error: ")
ANY_ERROR = re.compile(r"(?!srun: ).*(?:\bERROR\b|[Ee]rror:|Exception:)")


def _write(log: Path, mode: str, lines: Sequence[str]) -> None:
    try:
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open(mode) as file:
            file.write(os.fsencode("".join(f"{line}\n" for line in lines)))
    except OSError as error:
        raise AaitkError(f"{CANNOT_WRITE} {log}: {error.strerror}") from error


def _date() -> str:
    return time.strftime("%a %b %e %H:%M:%S %Z %Y")


def check_replaceable(log: Path, command: str, overwrite: bool) -> None:
    """Where the log's name was forgotten, a script or a recording stands in its place."""
    if is_stream(log) or not has_started(log) or exit_code(log) is not None:
        return
    with log.open("rb") as file:
        if BEGINNING.search(file.read(TAIL_BYTES)):
            return
    if any(log.samefile(file) for file in named_files(f"{command} |")):
        raise AaitkError(f"{log} is also an input, and is never replaced; put a log's name before the command")
    if not overwrite:
        raise AaitkError(f"{log} exists and is not a log; put a log's name before the command, or add --overwrite")


def clear_log(log: Path) -> None:
    """Empty the log, so that nothing in it can be taken for news of a task that has yet to start."""
    _write(log, "wb", [])


def start_log(log: Path, command: str, notes: Sequence[str]) -> None:
    _write(log, "wb", [*(f"# {line}" for line in [*command.split("\n"), *notes, f"Started at {_date()}"]), "#"])


def end_log(log: Path, code: int, seconds: int, threads: int) -> None:
    unfinished_line = [""] if _tail(log)[-1:] not in "\n" else []
    accounting = f"# Accounting: time={seconds} threads={threads}"
    ending = f"# Ended (code {code}) at {_date()}, elapsed time {seconds} seconds"
    _write(log, "ab", [*unfinished_line, accounting, ending])


def _tail(log: Path) -> str:
    if not log.is_file():
        return ""
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - TAIL_BYTES))
        return file.read().decode(errors="replace")


def exit_code(log: Path) -> int | None:
    """The code that the launcher recorded; None if the task never got that far."""
    codes = ENDING.findall(_tail(log))
    return int(codes[-1]) if codes else None


def has_started(log: Path) -> bool:
    return bool(_tail(log))


def _cause(log: Path) -> str:
    if not has_started(log):
        return "it never started; was it cancelled?"
    code = exit_code(log)
    lines = [line.strip() for line in _tail(log).splitlines() if line.strip() and not line.startswith("#")]
    errors = list(filter(OWN_ERROR.search, lines)) or list(filter(ANY_ERROR.match, lines))
    if code == 128 + signal.SIGKILL:
        return "killed by SIGKILL; did it run out of memory?"
    if code is None and not errors:
        return "it ended without recording success; was it killed?"
    return (errors or lines or [f"exit code {code}"])[-1]


def describe_failure(failed: dict[int, Path], total: int) -> str:
    """One line on the failed tasks (number -> log), with the first one's last error."""
    number, log = next(iter(failed.items()))
    first = f"task {number} failed: {_cause(log)} (log: {log})"
    if len(failed) == 1:
        return first
    numbers = ", ".join(map(str, list(failed)[:10])) + (", ..." if len(failed) > 10 else "")
    return f"{len(failed)} / {total} tasks failed ({numbers}); {first}"


def show_news(log: Path, shown: int) -> int:
    """Copies the whole lines after so many bytes to standard error, bar those that start with `#`. Gives their end."""
    with log.open("rb") as file:
        start = file.seek(shown if log.stat().st_size >= shown else 0)  # a requeued task starts its log again
        news = file.read()
    news = news[: news.rfind(b"\n") + 1]
    print(re.sub(r"(?m)^#.*\n", "", news.decode(errors="replace")), end="", file=sys.stderr, flush=True)
    return start + len(news)

"""Helpers for tests that start launchers and watch their jobs."""

import sys
import time
from pathlib import Path

AAITK_RUN = [sys.executable, "-m", "aaitk", "run"]

# A job under a script's shell that, like a trainer, needs a moment after SIGTERM to save its work.
CHECKPOINTING_JOB = """
(trap 'trap "" TERM; sleep 0.3; echo saved >checkpoint; exit 0' TERM; echo $BASHPID >pid; sleep 60 & wait)
echo carried on >next_step
"""


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return result


def pid_in(path):
    return int(eventually(lambda: path.exists() and path.read_text()))


def is_running(pid):
    try:
        return "(zombie)" not in Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


def output_lines(log):
    return [line for line in log.read_text().splitlines() if not line.startswith("#")]

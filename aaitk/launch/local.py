"""The local back end: tasks run on this machine, a few at a time."""

import logging
import os
import time
from collections import deque
from collections.abc import Sequence

from aaitk.errors import AaitkError
from aaitk.launch.logs import end_log, start_log
from aaitk.launch.process import Child, Stop, finished
from aaitk.launch.request import LEAST_COUNTS, Request, Task, option_flag
from aaitk.lazy import usable_cores

THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
KNOWN_OPTIONS = {*LEAST_COUNTS, "backend", "config", "mem", "time", "partition"}


def run_locally(request: Request, stop: Stop) -> set[int]:
    """Run the request's tasks, and return the numbers of those that succeeded."""
    if request.count("num_nodes") > 1:
        raise AaitkError("--num-nodes above 1 needs a queue; add --backend slurm")
    for name in sorted(request.options.keys() - KNOWN_OPTIONS):
        logging.getLogger(__name__).warning("aaitk run: the local back end ignores %s", option_flag(name))
    return run_tasks(request.tasks(), request.count("num_threads"), _tasks_at_once(request), stop)


def _tasks_at_once(request: Request) -> int:
    if "max_jobs_run" in request.options:
        return request.count("max_jobs_run")
    if request.count("gpu"):
        return 1  # they would all pick the same device
    return max(1, usable_cores() // request.count("num_threads"))


def bash_argv(command: str) -> list[str]:
    # With a trap, bash waits for the running program to deal with SIGTERM, and then starts no other.
    return ["bash", "-o", "pipefail", "-c", f"trap 'exit 143' TERM; {command}"]


def run_tasks(tasks: Sequence[Task], threads: int, at_once: int, stop: Stop, notes: Sequence[str] = ()) -> set[int]:
    """Return the numbers of the tasks that succeeded. `notes` go at the head of each log."""
    environment = os.environ | dict.fromkeys(THREAD_VARIABLES, str(threads))
    waiting = deque(tasks)
    running: dict[Child, tuple[Task, float]] = {}
    succeeded = set()
    try:
        while running or (waiting and not stop.signal):
            while waiting and len(running) < at_once and not stop.signal:
                task = waiting.popleft()
                start_log(task.log, task.command, notes)
                with task.log.open("ab") as output:
                    running[Child(bash_argv(task.command), output, environment)] = task, time.monotonic()
            for child in finished(running, stop):
                task, started = running.pop(child)
                code = child.close()
                end_log(task.log, code, round(time.monotonic() - started), threads)
                if code == 0 and not stop.signal:
                    succeeded.add(task.number)
    finally:
        for child in running:
            child.close()
    return succeeded

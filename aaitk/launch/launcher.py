"""`aaitk run`: the tasks of a command line, on this machine a few at a time, or on Slurm."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from aaitk.errors import AaitkError, logger
from aaitk.io.atomic import is_stream
from aaitk.io.streams import named_files
from aaitk.launch.process import Stop, deferred_stop
from aaitk.launch.request import LEAST_COUNTS, Request, Task, flag_of, parse_request
from aaitk.launch.slurm import run_on_slurm
from aaitk.launch.tasks import TAIL_BYTES, describe_failure, exit_code, run_task, tail
from aaitk.lazy import usable_cores

KNOWN_OPTIONS = {*LEAST_COUNTS, "config", "mem", "time", "partition"}
# How every launcher's log begins, and what Slurm writes for a task that it stops before that.
BEGINNING = re.compile(rb"^# Started at .*\d\d:\d\d:\d\d|\A.*(slurmstepd|\*\*\* JOB \d+ ON)", re.MULTILINE)


def launch(words: Sequence[str]) -> None:
    request = parse_request(words)
    if (backend := request.options.pop("backend", "local")) not in ("local", "slurm"):
        raise AaitkError(f"there is no back end {backend!r}; choose local or slurm")
    tasks, overwrite = request.tasks(), bool(request.options.pop("overwrite", ""))
    for task in tasks:
        _require_replaceable(task, overwrite)
    with deferred_stop() as stop:
        succeeded = run_on_slurm(request, stop) if backend == "slurm" else _run_here(request, stop)
    if failed := {task.number: task.log for task in tasks if task.number not in succeeded}:
        raise AaitkError(describe_failure(failed, len(tasks)))


def _require_replaceable(task: Task, overwrite: bool) -> None:
    """Where the log's name was forgotten, a script or a recording stands in its place."""
    if is_stream(log := task.log) or not tail(log) or exit_code(log) is not None:
        return
    with log.open("rb") as file:
        if BEGINNING.search(file.read(TAIL_BYTES)):
            return
    if any(log.samefile(file) for file in named_files(f"{task.command} |")):
        raise AaitkError(f"{log} is also an input, and is never replaced; put a log's name before the command")
    if not overwrite:
        raise AaitkError(f"{log} exists and is not a log; put a log's name before the command, or add --overwrite")


def _run_here(request: Request, stop: Stop) -> set[int]:
    """Gives the numbers of the tasks that succeeded."""
    if request.count("num_nodes") > 1:
        raise AaitkError("--num-nodes above 1 needs a queue; add --backend slurm")
    for name in sorted(request.options.keys() - KNOWN_OPTIONS):
        logger.warning("aaitk run: the local back end ignores %s", flag_of(name))
    tasks, threads = request.tasks(), request.count("num_threads")
    usual = 1 if request.count("gpu") else max(1, usable_cores() // threads)  # tasks would all pick the same GPU
    with ThreadPoolExecutor(int(request.options.get("max_jobs_run", usual))) as pool:
        outcomes = pool.map(lambda task: run_task(task, threads, stop), tasks)
        return {task.number for task, has_succeeded in zip(tasks, outcomes, strict=True) if has_succeeded}

"""The Slurm back end: one `sbatch --wait` job array, whose tasks each record their own success."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from aaitk.errors import AaitkError
from aaitk.launch.logs import clear_log
from aaitk.launch.option_map import find_option_map
from aaitk.launch.process import Child, Guard, Stop, finished, scratch_folder
from aaitk.launch.request import Request, with_defaults

QUEUE_POLL_S = 0.5


def run_on_slurm(request: Request, stop: Stop) -> set[int]:
    """Run the request's tasks, and return the numbers of those that recorded success."""
    option_map = find_option_map(request.options.get("config"))
    request = with_defaults(request, option_map.defaults)
    sbatch = option_map.translate(request.options) + request.queue_flags
    if not shutil.which(sbatch[0]):
        raise AaitkError(f"{sbatch[0]} is not on the PATH; run this on a Slurm cluster, or leave out --backend slurm")
    if "\\" in str(Path(request.log).absolute()):
        raise AaitkError(f"Slurm cannot write to {request.log}; choose a path without a backslash")
    tasks = request.tasks()
    for task in tasks:
        clear_log(task.log)
    # The folder is new for each submission, so no earlier run's record can count.
    with scratch_folder(".slurm-", tasks[0].log.parent) as records:
        name = tasks[0].log.stem.replace(",", "") + records.name  # to squeue, a comma separates names
        _submit_and_wait(sbatch + _array_options(request, name, records), name, records, len(tasks), stop)
        return _recorded(records, "done")


def _array_options(request: Request, name: str, records: Path) -> list[str]:
    limit = f"%{request.count('max_jobs_run')}" if "max_jobs_run" in request.options else ""
    # Slurm's own remarks, on a time limit for instance, join the task's log.
    output = str(Path(str(Path.cwd()).replace("%", "%%"), request.fill(request.log.replace("%", "%%"), "%a")))
    on_node = [sys.executable, "-m", "aaitk.launch.slurm_task", json.dumps(request), str(records)]
    return [
        "--wait",
        "--parsable",
        f"--job-name={name}",
        f"--array={request.first}-{request.last}{limit}",
        f"--output={output}",
        "--open-mode=append",
        f"--wrap=exec {shlex.join(on_node)}",
    ]


def _recorded(records: Path, outcome: str) -> set[int]:
    os.utime(records)  # makes an NFS client drop its cached listing
    return {int(path.stem) for path in records.glob(f"*.{outcome}")}


def _submit_and_wait(argv: list[str], name: str, records: Path, task_count: int, stop: Stop) -> None:
    # By name, because the launcher may die before it learns the job's id.
    ours = [f"--name={name}", f"--user={os.getuid()}"]
    cancel = Guard(shlex.join(["scancel", *ours]))
    with tempfile.TemporaryFile() as output:
        sbatch = Child(argv, output)
        complete = False
        try:
            # sbatch looks at the queue only every few seconds, so the records are the first to tell of the end.
            submitted = next_look = time.monotonic()
            while not complete and not finished([sbatch], stop):
                if (now := time.monotonic()) > next_look:
                    complete = len(_recorded(records, "*")) == task_count
                    next_look = now + (now - submitted) / 20  # long jobs leave the file server in peace
        finally:
            sbatch.close()
            if complete:
                cancel.disarm()
            else:
                cancel.fire()
        output.seek(0)
        said = output.read().decode(errors="replace").splitlines()
    if stop.signal:
        # A rerun must not meet tasks that are still writing their checkpoints.
        while not stop.overdue and subprocess.run(["squeue", "--noheader", *ours], capture_output=True).stdout:
            time.sleep(QUEUE_POLL_S)
    elif not complete and not any(line.partition(";")[0].isdecimal() for line in said):
        raise AaitkError(f"Slurm did not take the job; check the options and the option map: {'; '.join(said)}")

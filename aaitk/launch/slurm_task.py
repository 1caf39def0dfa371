"""What Slurm starts on a compute node: one task of an array, run as the local back end would run it."""

import json
import os
import shlex
import signal
import sys
from pathlib import Path

from aaitk.launch.local import bash_argv, run_tasks
from aaitk.launch.logs import exit_code
from aaitk.launch.process import deferred_stop
from aaitk.launch.request import Request


def _on_every_node(command: str, nodes: int) -> str:
    # Where torchrun's processes meet. The port follows the job's id, as jobs may share a node.
    port = 20000 + int(os.environ["SLURM_JOB_ID"]) % 10000
    meeting = [f"MASTER_ADDR={os.uname().nodename}", f"MASTER_PORT={port}"]
    srun = ["srun", f"--nodes={nodes}", f"--ntasks={nodes}", "--ntasks-per-node=1", "--kill-on-bad-exit=1"]
    # Some versions of srun do not inherit the number of CPUs from sbatch.
    srun += ["--export=ALL", f"--cpus-per-task={os.environ.get('SLURM_CPUS_PER_TASK', 1)}"]
    return shlex.join([*meeting, *srun, *bash_argv(command)])


def main(request: Request, records: Path) -> int:
    task = request.task(int(os.environ["SLURM_ARRAY_TASK_ID"]))
    if "num_nodes" in request.options:
        task = task._replace(command=_on_every_node(task.command, request.count("num_nodes")))
    place = f"Running on {os.uname().nodename} as Slurm job {os.environ['SLURM_ARRAY_JOB_ID']}_{task.number}"
    with deferred_stop() as stop:
        succeeded = run_tasks([task], request.count("num_threads"), 1, stop, [place])
    if exit_code(task.log) != 128 + signal.SIGTERM:  # a pre-empted task has no outcome yet: Slurm may requeue it
        (records / f"{task.number}.{'done' if succeeded else 'failed'}").touch()
    return 0 if succeeded else 1


if __name__ == "__main__":
    sys.exit(main(Request(*json.loads(sys.argv[1])), Path(sys.argv[2])))

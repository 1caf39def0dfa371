"""The Slurm back end: one `sbatch --wait` job array. Each task runs this file on its node, and records its outcome."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from aaitk.config import recipes_folder
from aaitk.errors import AaitkError
from aaitk.io.text import read_text
from aaitk.launch.process import Stop, afterwards, deferred_stop, said_by, scratch_folder
from aaitk.launch.request import Request, flag_of, set_option
from aaitk.launch.tasks import exit_code, in_bash, run_task, write_log

QUEUE_POLL_S = 0.5
USUAL_MAP = Path("conf/slurm.conf")  # Kaldi's option map, which turns `--mem 4G` and the like into sbatch's options


def run_on_slurm(request: Request, stop: Stop) -> set[int]:
    """Run the request's tasks, and return the numbers of those that recorded success."""
    sbatch, tasks = translated(request) + request.queue_flags, request.tasks()
    if not shutil.which(sbatch[0]):
        raise AaitkError(f"{sbatch[0]} is not on the PATH; run this on a Slurm cluster, or leave out --backend slurm")
    if "\\" in str(Path(request.log).absolute()):
        raise AaitkError(f"Slurm cannot write to {request.log}; choose a path without a backslash")
    for task in tasks:
        write_log(task.log)
    # The folder is new for each submission, so no earlier run's record can count.
    with scratch_folder(".slurm-", tasks[0].log.parent) as records:
        name = tasks[0].log.stem.replace(",", "") + records.name  # to squeue, a comma separates names
        limit = f"%{request.count('max_jobs_run')}" if "max_jobs_run" in request.options else ""
        # Slurm's own remarks, on a time limit for instance, join the task's log.
        output = Path(str(Path.cwd()).replace("%", "%%"), request.fill(request.log.replace("%", "%%"), "%a"))
        on_node = shlex.join([sys.executable, "-m", __name__, json.dumps(request), str(records)])
        sbatch += ["--wait", "--parsable", f"--job-name={name}", f"--array={request.first}-{request.last}{limit}"]
        sbatch += [f"--output={output}", "--open-mode=append", f"--wrap=exec {on_node}"]
        _submit_and_wait(sbatch, name, records, len(tasks), stop)
        return _recorded(records, "done")


def translated(request: Request) -> list[str]:
    """The command that submits `request`, which gains the map's defaults. A later line overrides an earlier."""
    nearest = USUAL_MAP if USUAL_MAP.exists() else os.environ.get("AAITK_SLURM_CONF")
    path = Path(request.options.pop("config", "") or nearest or recipes_folder() / "TEMPLATE" / USUAL_MAP)
    command, rules, defaults = _read_map(path)
    for name in defaults.keys() - request.options.keys():
        set_option(request.options, name, defaults[name])
    chosen = {}
    for name, value in request.options.items():
        rule = (name, value) if (name, value) in rules else (name, "*")
        if rule not in rules and name != "max_jobs_run":
            raise AaitkError(f"{path} has no rule for {flag_of(name)} {value}; add a line `option {name}=* ...`")
        chosen[rule] = value
    return command + [word.replace("$0", chosen[rule]) for rule in rules if rule in chosen for word in rules[rule]]


def _read_map(path: Path) -> tuple[list[str], dict[tuple[str, str], list[str]], dict[str, str]]:
    """The command; sbatch's words for each option and its value, or `*`; and the options' defaults."""
    command, rules, defaults = list[str](), {}, {}
    for number, line in enumerate(read_text(path).splitlines(), 1):
        line_name = f"{path}, line {number}"
        try:
            kind, *words = shlex.split(line, comments=True) or [""]
        except ValueError as error:
            raise AaitkError(f"{line_name}: {str(error).lower()}; mend the quoting") from error
        setting = words and re.fullmatch(r"([\w-]+)=(.+)", words[0])
        if kind == "command":
            command = words
        elif kind == "option" and setting:
            rules[setting[1].replace("-", "_"), setting[2]] = words[1:]
        elif kind == "default" and setting and len(words) == 1:
            defaults[setting[1].replace("-", "_")] = setting[2]
        elif kind:
            raise AaitkError(f"{line_name}: expected `command ...`, `option NAME=VALUE ...` or `default NAME=VALUE`")
    if not command:
        raise AaitkError(f"{path} does not say how to submit a job; add the line `command sbatch`")
    return command, rules, defaults


def _recorded(records: Path, outcome: str) -> set[int]:
    os.utime(records)  # makes an NFS client drop its cached listing
    return {int(path.stem) for path in records.glob(f"*.{outcome}")}


def _submit_and_wait(sbatch: list[str], name: str, records: Path, task_count: int, stop: Stop) -> None:
    submitted = next_look = time.monotonic()
    complete = False

    def all_have_ended() -> bool:
        """sbatch looks at the queue only every few seconds, so the records are the first to tell of the end."""
        nonlocal complete, next_look
        if (now := time.monotonic()) > next_look:
            complete = len(_recorded(records, "*")) == task_count
            next_look = now + (now - submitted) / 20  # long jobs leave the file server in peace
        return complete

    ours = [f"--name={name}", f"--user={os.getuid()}"]  # the launcher may die before it learns the job's id
    with afterwards("scancel", *ours) as cancelling:
        said = said_by(sbatch, stop, all_have_ended)[1].splitlines()
        cancelling.communicate(b"\n" * complete)
    if stop.signal:
        # A rerun must not meet tasks that are still writing their checkpoints.
        while not stop.overdue and subprocess.run(["squeue", "--noheader", *ours], capture_output=True).stdout:
            time.sleep(QUEUE_POLL_S)
    elif not complete and not any(line.partition(";")[0].isdecimal() for line in said):
        raise AaitkError(f"Slurm did not take the job; check the options and the option map: {'; '.join(said)}")


def _on_every_node(command: str, nodes: int) -> str:
    # Where the processes of a training meet. The port follows the job's id, as jobs may share a node.
    port = 20000 + int(os.environ["SLURM_JOB_ID"]) % 10000
    meeting = [f"MASTER_ADDR={os.uname().nodename}", f"MASTER_PORT={port}"]
    srun = ["srun", f"--nodes={nodes}", f"--ntasks={nodes}", "--ntasks-per-node=1", "--kill-on-bad-exit=1"]
    # Some versions of srun do not inherit the number of CPUs from sbatch.
    srun += ["--export=ALL", f"--cpus-per-task={os.environ.get('SLURM_CPUS_PER_TASK', 1)}"]
    return shlex.join([*meeting, *srun, *in_bash(command)])


def run_on_node(request: Request, records: Path) -> int:
    task = request.task(int(os.environ["SLURM_ARRAY_TASK_ID"]))
    if "num_nodes" in request.options:
        task = task._replace(command=_on_every_node(task.command, request.count("num_nodes")))
    place = f"Running on {os.uname().nodename} as Slurm job {os.environ['SLURM_ARRAY_JOB_ID']}_{task.number}"
    with deferred_stop() as stop:
        succeeded = run_task(task, request.count("num_threads"), stop, place)
    if exit_code(task.log) != 128 + signal.SIGTERM:  # a pre-empted task has no outcome yet: Slurm may requeue it
        (records / f"{task.number}.{'done' if succeeded else 'failed'}").touch()
    return 0 if succeeded else 1


if __name__ == "__main__":
    sys.exit(run_on_node(Request(*json.loads(sys.argv[1])), Path(sys.argv[2])))

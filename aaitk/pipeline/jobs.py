"""Heavy work goes through the launcher as numbered tasks, each of which runs `aaitk job FILE N`."""

import pkgutil
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt, TypeAdapter

from aaitk.config.base import Settings
from aaitk.errors import logger
from aaitk.io.atomic import write_text
from aaitk.io.derived import fingerprint
from aaitk.io.overwrite import keeping_edits
from aaitk.io.text import read_text
from aaitk.launch.submit import aaitk_command, submit
from aaitk.pipeline.experiment import Experiment

# The function behind each kind of job, imported by the task alone.
WORK = {
    "front_end": "dump:fit_front_end",
    "dump": "dump:dump_part",
    "align": "labels:label_all_sets",
    "classifier": "networks:train_classifier",
    "train": "networks:train_inversion",
    "gvp": "networks:fit_gvp",
    "predict": "predictions:predict_sets",
    "score": "evaluation:evaluate",
}


class Resources(Settings):
    """How the work is run, as against what it computes."""

    cmd: str = "aaitk run"
    nj: PositiveInt = 1  # parts that a set's features are split into
    threads: PositiveInt = 1  # of each process that runs a network
    ngpu: NonNegativeInt = 0  # on each node
    processes: PositiveInt = 1  # training processes on each node
    nodes: PositiveInt = 1
    checkpoint_seconds: NonNegativeFloat = 60.0

    @property
    def device(self) -> str:
        """Of a task that runs a network without training it."""
        return "cuda" if self.ngpu else "cpu"


class Job(Settings):
    experiment: Experiment
    resources: Resources
    part: int = 0  # of stage 2's features


def run_jobs(kind: str, jobs: Sequence[Job], finished: Sequence[bool], log_folder: Path) -> None:
    """Run the jobs that are not finished, as one array."""
    numbers = [number for number, done in enumerate(finished, 1) if not done]
    if not numbers:
        return
    listing = TypeAdapter(Sequence[Job]).dump_json(jobs).decode()
    # Named by content: a task that waits in a queue must not find another run's list.
    path = log_folder / f".{kind}-{fingerprint(listing)}.json"
    write_text(path, listing)
    resources, trains = jobs[0].resources, kind in ("classifier", "train")
    has_encoder = any(job.experiment.system.encoder for job in jobs)
    encodes = kind == "dump" and has_encoder
    threads = resources.threads if trains or kind in ("gvp", "predict") else 1
    log = log_folder / f"{kind}.JOB.log"
    logger.info("%s: %d of %d tasks to run; logs in %s", kind, len(numbers), len(jobs), log.parent)
    submit(
        resources.cmd,
        log,
        [*aaitk_command(has_encoder), "job", kind, str(path), "JOB"],
        jobs=numbers,
        threads=threads * (resources.processes if trains else 1),
        gpus=resources.ngpu if trains else min(resources.ngpu, int(encodes or kind == "predict")),
        nodes=resources.nodes if trains else 1,
        follow=trains or kind == "align",
    )


def do_job(kind: str, listing: Path, number: int) -> None:
    job = TypeAdapter(list[Job]).validate_json(read_text(listing))[number - 1]
    # The other kinds write only in folders that are named by a hash.
    with keeping_edits() if kind in ("predict", "score") else nullcontext():
        pkgutil.resolve_name(f"aaitk.pipeline.{WORK[kind]}")(job)

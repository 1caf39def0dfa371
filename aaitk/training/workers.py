"""The device that this process trains on, and its share of the work when there are several."""

import logging
import os
import signal
import sys
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import torch
from torch import distributed, multiprocessing

from aaitk.errors import AaitkError, logger, option

# The others wait while the leader waits for a network that another experiment is training. torch allows only minutes.
LONGEST_WAIT = timedelta(days=7)


def require_gpus(count: int) -> None:
    with warnings.catch_warnings(action="ignore"):  # torch counts a GPU whose driver is too old to start, and warns
        found = torch.cuda.device_count() if count and torch.cuda.is_available() else 0
    if found < count:
        otherwise = "check that NVIDIA's driver is new enough" if torch.version.cuda else "install torch for CUDA"
        raise AaitkError(
            f"{option('ngpu', count)}, but torch {torch.__version__} finds {found} CUDA devices; "
            f"use {option('ngpu', found)}" + ("" if found else f", or {otherwise}")
        )


@dataclass(frozen=True)
class Worker:
    device: torch.device = torch.device("cpu")
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """Only the leading process writes."""
        return self.rank == 0

    def share(self, batch: np.ndarray) -> np.ndarray:
        """This process's utterances. One with none repeats the first, to keep in step, and counts it for nothing."""
        return batch[self.rank :: self.size] if self.has_share(batch) else batch[:1]

    def has_share(self, batch: np.ndarray) -> bool:
        return self.rank < len(batch)

    def summed(self, values: torch.Tensor) -> torch.Tensor:
        if self.size > 1:
            distributed.all_reduce(values)
        return values

    def any(self, flag: bool) -> bool:
        """Agreed on the CPU, so that no GPU has to finish its work first."""
        return flag if self.size == 1 else bool(self.summed(torch.tensor(int(flag))))


def in_each_process(work: Callable[[Worker], None], processes: int = 1, nodes: int = 1, gpus: int = 0) -> None:
    """Calls `work` in so many processes. Slurm calls this on each of the nodes, and says where they meet."""
    require_gpus(gpus)
    if processes * nodes == 1:
        return work(Worker(torch.device("cuda:0" if gpus else "cpu")))
    if nodes > 1 and not os.environ.keys() >= {"SLURM_NODEID", "MASTER_ADDR"}:
        raise AaitkError('--nodes needs Slurm; use --cmd "aaitk run --backend slurm"')
    signal.signal(signal.SIGTERM, lambda *_: None)  # the launcher signals every process, and this one waits for them
    with tempfile.TemporaryDirectory() as folder:
        meeting, node = ("env://", int(os.environ["SLURM_NODEID"])) if nodes > 1 else (f"file://{folder}/meeting", 0)
        try:
            multiprocessing.spawn(_join, (work, meeting, node * processes, processes * nodes, gpus), processes)
        except multiprocessing.ProcessExitedException as ended:  # the process has said why
            sys.exit(ended.exit_code if ended.exit_code > 0 else 128 - ended.exit_code)


def _join(number: int, work: Callable[[Worker], None], meeting: str, first_rank: int, size: int, gpus: int) -> None:
    worker = Worker(torch.device(f"cuda:{number}" if gpus else "cpu"), first_rank + number, size)
    logging.basicConfig(format="%(message)s")
    logger.setLevel(logging.INFO if worker.leads else logging.WARNING)
    if gpus:
        torch.cuda.set_device(worker.device)
    distributed.init_process_group("cpu:gloo,cuda:nccl" if gpus else "gloo", meeting, LONGEST_WAIT, size, worker.rank)
    try:
        work(worker)
    except (AaitkError, OSError) as error:
        sys.exit(f"aaitk job: error: {error}")
    distributed.destroy_process_group()

"""The device that this process trains on, and its share of the work when torchrun starts several."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import torch
from torch import distributed

from aaitk.errors import AaitkError, option

TORCHRUN_PID = "AAITK_TORCHRUN_PID"  # the environment variable by which its processes know their parent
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


def _stop_without(parent: int) -> None:
    """torchrun gives each process a session of its own, so they would train on after it had been killed."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os.kill(os.getpid(), signal.SIGTERM)


@contextmanager
def join_workers(gpus: int) -> Iterator[Worker]:
    require_gpus(gpus)
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0))) if gpus else torch.device("cpu")
    if gpus:
        torch.cuda.set_device(device)
    if TORCHRUN_PID not in os.environ:
        yield Worker(device)
        return
    threading.Thread(target=_stop_without, args=[int(os.environ[TORCHRUN_PID])], daemon=True).start()
    distributed.init_process_group("cpu:gloo,cuda:nccl" if gpus else "gloo", timeout=LONGEST_WAIT)
    try:
        yield Worker(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()

"""The device that this process trains on, and its share of the work when torchrun starts several."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import distributed

from aaitk.errors import AaitkError


def require_gpus(count: int) -> None:
    found = torch.cuda.device_count()
    if found < count:
        raise AaitkError(
            f"--ngpu {count}, but torch {torch.__version__} finds {found} CUDA devices; use --ngpu {found}"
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
        return flag if self.size == 1 else bool(self.summed(torch.tensor(int(flag), device=self.device)))


@contextmanager
def join_workers(gpus: int) -> Iterator[Worker]:
    require_gpus(gpus)
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0))) if gpus else torch.device("cpu")
    if gpus:
        torch.cuda.set_device(device)
    if not distributed.is_available() or not distributed.is_torchelastic_launched():
        yield Worker(device)
        return
    distributed.init_process_group("nccl" if gpus else "gloo")
    try:
        yield Worker(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()

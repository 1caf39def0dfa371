"""The processes that train: each one's device and share of the work, and the settings that make it quick on a CPU."""

import ctypes
import logging
import os
import platform
import signal
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import torch
from torch import distributed, multiprocessing, nn

from aaitk.errors import AaitkError, logger, option
from aaitk.nn.inverter import Inverter
from aaitk.training.batches import Example

# The others wait while the leader waits for a network that another experiment is training. torch allows only minutes.
LONGEST_WAIT = timedelta(days=7)
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from glibc's malloc.h
# Each thread costs a hand-over at every operator. With less work than this, it saves too little to be worth a core.
LEAST_WORK_A_THREAD = 4e7  # weights x frames of a batch
LEAST_SHARED_RECURRENCE = 3e6  # gates x cells x utterances: a recurrent layer's threads meet at every frame
MEASURED_UTTERANCES = 16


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


@contextmanager
def tuned_for_training() -> Iterator[None]:
    """Flushes denormal numbers to zero inside the block, and has glibc keep freed memory, so it is for commands.

    Weight decay drives unused weights to denormals, which many processors multiply very slowly. And by default glibc
    hands large blocks back to the kernel after each step, only to fault them in again page by page.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, -1)
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@contextmanager
def threads_suited_to(network: Inverter, examples: Sequence[Example], batch_size: int) -> Iterator[None]:
    """Uses only as many of torch's threads as there is work for. The load has no say, so a run can be repeated."""
    most, sample = torch.get_num_threads(), range(0, len(examples), -(-len(examples) // MEASURED_UTTERANCES))
    utterances = min(batch_size, len(examples))
    frames = utterances * sum(len(examples[number]["features"]) for number in sample) / len(sample) / network.stride
    threads = max(1, min(most, int(network.parameter_count() * frames / LEAST_WORK_A_THREAD)))
    with ExitStack() as stack:
        stack.callback(torch.set_num_threads, most)
        torch.set_num_threads(threads)
        for core in network.modules() if threads > 1 else ():
            cells = max((each.hidden_size for each in core.children() if isinstance(each, nn.LSTM)), default=0)
            if 0 < 4 * cells**2 * utterances < LEAST_SHARED_RECURRENCE:
                for register, count in (
                    (core.register_forward_pre_hook, 1),
                    (core.register_forward_hook, threads),
                    (core.register_full_backward_pre_hook, 1),
                    (core.register_full_backward_hook, threads),
                ):
                    stack.enter_context(register(lambda *_, count=count: torch.set_num_threads(count)))
        yield

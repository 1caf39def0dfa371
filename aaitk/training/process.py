"""Settings of the whole process that speed up training on a CPU. They are for commands, as one cannot be undone."""

import ctypes
import platform
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import torch
from torch import nn

from aaitk.nn.inverter import Inverter
from aaitk.training.batches import Example

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from glibc's malloc.h
# Each thread costs a hand-over at every operator. With less work than this, it saves too little to be worth a core.
LEAST_WORK_A_THREAD = 4e7  # weights x frames of a batch
LEAST_SHARED_RECURRENCE = 3e6  # gates x cells x utterances: a recurrent layer's threads meet at every frame
MEASURED_UTTERANCES = 16


@contextmanager
def tuned_for_training() -> Iterator[None]:
    """Flushes denormal numbers to zero inside the block, and has glibc keep freed memory from then on.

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

"""Settings of the whole process that speed up training on a CPU. They are for commands, as one cannot be undone."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from glibc's malloc.h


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

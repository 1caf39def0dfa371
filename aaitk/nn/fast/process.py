"""Settings of the process and its threads that speed up training on a CPU."""

import ctypes
import platform
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import torch

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from glibc's malloc.h
Result = TypeVar("Result")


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


@cache
def _second_thread() -> ThreadPoolExecutor:
    """It lives on, since oneDNN and OpenMP keep buffers and workers for each thread."""
    return ThreadPoolExecutor(1, initializer=torch.set_flush_denormal, initargs=(True,))


def side_by_side(first: Callable[[], Result], second: Callable[[], Result]) -> tuple[Result, Result]:
    """Both results, outside autograd, each from half of the threads. Small operators gain little from more."""
    threads = torch.get_num_threads()
    if threads % 2:
        return first(), second()

    @torch.no_grad()
    def on_half(work: Callable[[], Result]) -> Result:
        torch.set_num_threads(threads // 2)  # for the calling thread
        return work()

    other = _second_thread().submit(on_half, second)
    try:
        return on_half(first), other.result()
    finally:
        torch.set_num_threads(threads)

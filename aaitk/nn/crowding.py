"""Keeping torch's threads quick beside other programs, on Linux, without changing a bit of what they compute.

Between operators, OpenMP's threads wait by spinning. That is quickest while each has a core. Once one has none, every
operator lasts until the system next switches tasks, and work takes up to a hundred times as long. Fewer threads would
add numbers up in another order. So their number stays, and only how they wait, and where, follows the machine's load.
"""

import ctypes
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import Enum
from pathlib import Path

import torch

LOOK_SECONDS = 0.2  # the system counts idle time in hundredths
_threads = 1  # torch's own count cannot be read from another thread


class Waiting(Enum):
    SPINNING = "there is a core for every thread"
    SLEEPING = "there are some spare cores"
    ON_ONE_CORE = "there are none, and waking a thread on another core would mean waiting for its turn there"


def use_threads(count: int) -> None:
    global _threads
    _threads = count
    torch.set_num_threads(count)


def best_waiting(threads: int, own: float, idle: float) -> Waiting:
    """`own` and `idle` are in cores: what this process has lately used, and what nothing has."""
    if threads == 1 or own + idle >= threads - 0.25:
        return Waiting.SPINNING
    return Waiting.SLEEPING if idle >= 0.6 or torch.cuda.is_initialized() else Waiting.ON_ONE_CORE


class Team:
    """The OpenMP threads of this process. It must be made, changed and dropped by one thread that runs no network."""

    def __init__(self, cores: set[int], openmp: ctypes.CDLL) -> None:
        self.cores, self.openmp, self.waiting = cores, openmp, Waiting.SPINNING

    def wait_by(self, waiting: Waiting) -> None:
        if (waiting is Waiting.SPINNING) != (self.waiting is Waiting.SPINNING):
            # GNU OpenMP hardly spins while it has more threads than cores (see GOMP_SPINCOUNT in its manual).
            # The threads of a team that has nothing to do count too, until their leader dismisses them.
            if waiting is Waiting.SPINNING:
                self.openmp.omp_pause_resource_all(1)
            else:
                self.openmp.GOMP_parallel(self.openmp.omp_get_level, None, len(self.cores) + 1, 0)
        if (waiting is Waiting.ON_ONE_CORE) != (self.waiting is Waiting.ON_ONE_CORE):
            cores = {_present_core()} if waiting is Waiting.ON_ONE_CORE else self.cores
            for thread in Path("/proc/self/task").iterdir():
                with suppress(OSError):  # it has just ended
                    os.sched_setaffinity(int(thread.name), cores)
        self.waiting = waiting

    def follow_load(self, done: threading.Event) -> None:
        try:
            self.wait_by(Waiting.SLEEPING)  # until the load is known
            before = self._clocks()
            while not done.wait(LOOK_SECONDS):
                now = self._clocks()
                elapsed, own, idle = (late - early for early, late in zip(before, now, strict=True))
                self.wait_by(best_waiting(_threads, own / elapsed, idle / elapsed))
                before = now
        finally:
            self.wait_by(Waiting.SPINNING)

    def _clocks(self) -> tuple[float, float, float]:
        """Seconds: by the wall clock, of this process's work, and of its cores' idling."""
        names = {f"cpu{core}" for core in self.cores}
        rows = (line.split(maxsplit=6) for line in Path("/proc/stat").read_text().splitlines())
        ticks = sum(int(row[4]) + int(row[5]) for row in rows if row[0] in names)
        return time.monotonic(), time.process_time(), ticks / os.sysconf("SC_CLK_TCK")


def _present_core() -> int:
    return int(Path("/proc/self/stat").read_text().rpartition(")")[2].split()[36])


def gnu_openmp() -> ctypes.CDLL | None:
    """The one that torch has loaded, if it has. Intel's and LLVM's have its functions, but wait by other rules."""
    if sys.platform != "linux":
        return None
    library = ctypes.CDLL(torch._C.__file__)
    return library if hasattr(library, "omp_pause_resource_all") and not hasattr(library, "kmp_set_blocktime") else None


@contextmanager
def sharing_cores() -> Iterator[None]:
    """For commands, since it moves all the threads of the process."""
    use_threads(torch.get_num_threads())
    if _threads == 1 or not (openmp := gnu_openmp()):
        yield
        return
    torch.ones(2, 2) @ torch.ones(2, 2)  # MKL counts the cores at its first call, and must find them all
    done = threading.Event()
    watcher = threading.Thread(target=Team(os.sched_getaffinity(0), openmp).follow_load, args=[done], daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()

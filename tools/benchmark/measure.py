"""Measuring one piece of work, and setting aaitk's measurement beside a baseline's."""

import multiprocessing
import os
import resource
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from aaitk.errors import AaitkError

AAITK = (sys.executable, "-m", "aaitk")
MEGABYTES_PER_RSS_UNIT = 1e-6 if sys.platform == "darwin" else 1024e-6


class Unavailable(Exception):
    """A benchmark cannot run here; the message says what it lacks."""


@dataclass(frozen=True)
class Options:
    corpus_dir: Path | None  # None: the bundled demo corpus
    threads: int
    repeats: int
    scratch: Path  # an empty folder, removed afterwards
    conf: str = ""  # the system of `scale`; by default a tiny TCN
    hours: float = 30.0  # the audio of `scale`


@dataclass(frozen=True)
class Measurement:
    seconds: float  # by the wall clock
    cpu_seconds: float
    peak_mb: float  # resident memory of the largest process


@dataclass(frozen=True)
class Comparison:
    work: str
    baseline_name: str
    baseline: Measurement
    aaitk: Measurement

    @property
    def speed_up(self) -> float:
        return self.baseline.seconds / self.aaitk.seconds


def measure_command(command: Sequence[str | Path]) -> Measurement:
    """Time a whole process and its children, start-up included."""
    return _in_fresh_process(_time_command, [str(word) for word in command], dict(os.environ))


def _time_command(argv: list[str], environment: dict[str, str]) -> Measurement:
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = subprocess.Popen(argv, stdout=log, stderr=log, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            raise AaitkError(f"{shlex.join(argv)} failed:\n{log.read()[-2000:].decode(errors='replace')}")
    return Measurement(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * MEGABYTES_PER_RSS_UNIT)


def measure_call(prepare: Callable[..., Callable[[], object]], *arguments: object) -> Measurement:
    """Time the function that `prepare(*arguments)` returns, in a fresh process so that the peak memory is its own.

    `prepare` is not timed, and must be a module's top-level function.
    """
    return _in_fresh_process(_time_call, prepare, *arguments)


def _time_call(prepare: Callable[..., Callable[[], object]], *arguments: object) -> Measurement:
    work = prepare(*arguments)
    start, cpu_start = time.perf_counter(), time.process_time()
    work()
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return Measurement(seconds, cpu_seconds, peak * MEGABYTES_PER_RSS_UNIT)


def _in_fresh_process(timer: Callable[..., Measurement], *arguments: object) -> Measurement:
    # A child's peak memory starts at its parent's size. The fork server is a parent that stays small.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(timer, *arguments).result()


def compare(
    work: str, baseline_name: str, baseline: Callable[[], Measurement], aaitk: Callable[[], Measurement], repeats: int
) -> Comparison:
    """Run the two in turn, so that a busy spell hits both, and keep each one's fastest time and highest peak."""
    baseline_runs, aaitk_runs = zip(*[(baseline(), aaitk()) for _ in range(repeats)], strict=True)
    return Comparison(work, baseline_name, best_of(baseline_runs), best_of(aaitk_runs))


def best_of(runs: Sequence[Measurement]) -> Measurement:
    return replace(min(runs, key=lambda run: run.seconds), peak_mb=max(run.peak_mb for run in runs))


def markdown_table(comparisons: Sequence[Comparison]) -> str:
    """Each pair of figures gives the baseline's, then aaitk's."""
    rows = [("work", "baseline", "speed-up", "seconds", "CPU seconds", "peak MB"), ("---",) * 6]
    rows += [
        (
            each.work,
            each.baseline_name,
            f"**{each.speed_up:.2f}x**",
            f"{each.baseline.seconds:.2f} → {each.aaitk.seconds:.2f}",
            f"{each.baseline.cpu_seconds:.2f} → {each.aaitk.cpu_seconds:.2f}".replace("nan → nan", ""),
            f"{each.baseline.peak_mb:.0f} → {each.aaitk.peak_mb:.0f}",
        )
        for each in comparisons
    ]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows)

"""Child processes that get time to checkpoint when asked to stop, and never outlive their parent."""

import os
import select
import shlex
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from aaitk.errors import require_unix

GRACE_S = 60.0  # from SIGTERM to SIGKILL
LINGER_S = 2.0  # for what a finished command leaves running, such as `>(gzip >file)`
POLL_S = 0.1


class Stop:
    """Whether SIGINT or SIGTERM has arrived, and whether the time to wind up has run out."""

    def __init__(self) -> None:
        self.signal = 0
        self._deadline = float("inf")

    def note(self, number: int, _frame: object) -> None:
        if not self.signal:
            self.signal, self._deadline = number, time.monotonic() + GRACE_S
        elif number == signal.SIGINT:  # Ctrl-C again; a second SIGTERM is no sign of haste, as queues send several
            self._deadline = 0.0

    @property
    def overdue(self) -> bool:
        return time.monotonic() > self._deadline


@contextmanager
def deferred_stop() -> Iterator[Stop]:
    """Hold SIGINT and SIGTERM back until the block has wound up its children."""
    require_unix("launching jobs")
    stop = Stop()
    handled = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, stop.note) for number in handled}
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        if stop.signal:
            signal.raise_signal(stop.signal)


class Guard:
    """A shell, leading a new process group, that runs `action` once this process lets go of it or dies.

    It waits on a pipe, which the kernel closes even after SIGKILL.
    """

    def __init__(self, action: str) -> None:
        self._shell = subprocess.Popen(
            ["sh", "-c", f"trap '' HUP INT TERM; read -r disarmed || {action}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        self.group = self._shell.pid

    def fire(self) -> None:
        self._shell.communicate()

    def disarm(self) -> None:
        self._shell.communicate(b"\n")


@contextmanager
def scratch_folder(prefix: str, parent: Path | None) -> Iterator[Path]:
    """A temporary folder that goes even if this process is killed."""
    folder = Path(tempfile.mkdtemp(prefix=prefix, dir=parent)).absolute()
    removal = Guard(shlex.join(["rm", "-rf", str(folder)]))
    try:
        yield folder
    finally:
        removal.fire()


class Child:
    """A program and its descendants, in a guarded process group."""

    def __init__(self, argv: Sequence[str], output: IO[bytes], environment: Mapping[str, str] | None = None) -> None:
        self._guard = Guard("kill -s KILL 0")
        # Descendants inherit the writing end, so the pipe ends when the last does: a script's shell dies of
        # SIGTERM long before the trainer under it has saved its checkpoint.
        self._presence, inherited = os.pipe()
        try:
            self._program = subprocess.Popen(
                argv,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=environment,
                pass_fds=[inherited],
                process_group=self._guard.group,
            )
        except OSError:
            self._guard.fire()
            os.close(self._presence)
            raise
        finally:
            os.close(inherited)
        self._all_gone = False
        self._asked_to_stop = False
        self._linger_until = float("inf")

    def close(self) -> int:
        """Kill whatever is left, and return the program's exit code as a shell would give it."""
        self._signal(signal.SIGKILL)
        self._guard.fire()
        os.close(self._presence)
        code = self._program.wait()
        return code if code >= 0 else 128 - code

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._guard.group, number)

    def _has_finished(self, stop: Stop) -> bool:
        if stop.signal and not self._asked_to_stop:
            self._asked_to_stop = True
            self._signal(signal.SIGTERM)
        if self._program.poll() is None:
            return stop.overdue
        self._linger_until = min(self._linger_until, time.monotonic() + LINGER_S)
        return self._all_gone or (stop.overdue if stop.signal else time.monotonic() > self._linger_until)


def finished(children: Collection[Child], stop: Stop) -> list[Child]:
    """Wait for at most POLL_S, pass on any request to stop, and return the children that are ready to close."""
    present = {child._presence: child for child in children if not child._all_gone}
    pipes = select.poll()
    for pipe in present:
        pipes.register(pipe, select.POLLIN)
    for pipe, _event in pipes.poll(POLL_S * 1000):
        present[pipe]._all_gone = True
        with suppress(subprocess.TimeoutExpired):  # files close a moment before the exit code can be had
            present[pipe]._program.wait(POLL_S)
    return [child for child in children if child._has_finished(stop)]

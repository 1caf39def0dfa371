"""Child processes that get time to checkpoint when asked to stop, and never outlive their parent."""

import math
import os
import select
import shlex
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from aaitk.errors import require_unix

GRACE_S = 60.0  # from SIGTERM to SIGKILL
LINGER_S = 2.0  # for what a finished command leaves running, such as `>(gzip >file)`
POLL_S = 0.1


@dataclass
class Stop:
    """Whether SIGINT or SIGTERM has arrived, and whether the time to wind up has run out."""

    signal: int = 0
    deadline: float = math.inf

    def note(self, number: int, _frame: object) -> None:
        if not self.signal:
            self.signal, self.deadline = number, time.monotonic() + GRACE_S
        elif number == signal.SIGINT:  # Ctrl-C again; a second SIGTERM is no sign of haste, as queues send several
            self.deadline = 0.0

    @property
    def overdue(self) -> bool:
        return time.monotonic() > self.deadline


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


def afterwards(*action: str) -> subprocess.Popen[bytes]:
    """A shell, leading a new process group, that runs `action` when its `with` block ends or this process dies.

    It waits on a pipe, which the kernel closes even after SIGKILL. A line on that pipe calls the action off.
    """
    script, nowhere = f"trap '' HUP INT TERM; read -r called_off || {shlex.join(action)}", subprocess.DEVNULL
    return subprocess.Popen(script, shell=True, stdin=subprocess.PIPE, stdout=nowhere, stderr=nowhere, process_group=0)


@contextmanager
def scratch_folder(prefix: str, parent: Path | None) -> Iterator[Path]:
    """A temporary folder that goes even if this process is killed."""
    folder = Path(tempfile.mkdtemp(prefix=prefix, dir=parent)).absolute()
    with afterwards("rm", "-rf", str(folder)):
        yield folder


def supervise(argv: Sequence[str], output: IO[bytes], stop: Stop, is_done: Callable[[], object]) -> int:
    """Runs a program until it ends or `is_done()`, kills all that is left of it, and gives a shell's exit code."""
    # Descendants inherit the writing end, so the pipe ends when the last does: a script's shell dies of SIGTERM long
    # before the trainer under it has saved its checkpoint.
    presence, inherited = map(open, os.pipe(), ("rb", "wb"))
    with presence, inherited, afterwards("kill", "-s", "KILL", "0") as leader:
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        program = subprocess.Popen(argv, pass_fds=[inherited.fileno()], process_group=leader.pid, **streams)
        inherited.close()
        (pipe := select.poll()).register(presence, select.POLLIN)
        is_asked, linger_until = False, math.inf
        while not (is_done() or stop.overdue or time.monotonic() > linger_until):
            if stop.signal and not is_asked:
                is_asked, linger_until = True, math.inf
                os.killpg(leader.pid, signal.SIGTERM)
            all_gone = pipe.poll(1000 * POLL_S)
            with suppress(subprocess.TimeoutExpired):
                program.wait(POLL_S if all_gone else 0)
                if all_gone:
                    break
                if not is_asked:
                    linger_until = min(linger_until, time.monotonic() + LINGER_S)
    code = program.wait()
    return code if code >= 0 else 128 - code


def said_by(argv: Sequence[str], stop: Stop, is_done: Callable[[], object]) -> tuple[int, str]:
    """As `supervise`, but also gives what the program printed."""
    with tempfile.TemporaryFile() as output:
        code = supervise(argv, output, stop, is_done)
        output.seek(0)
        return code, output.read().decode(errors="replace")

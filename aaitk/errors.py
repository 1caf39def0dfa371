"""The one kind of exception that users are meant to see, the wording of messages, and what an install refuses."""

import logging
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.util import find_spec

logger = logging.getLogger("aaitk")  # for all that the package says

NAMED_FAILURES = 3  # in one message, at most
in_command: ContextVar[bool] = ContextVar("in_command", default=False)
# The modules that each extra of setup.py adds.
EXTRAS = {
    "kaldi": ("kaldiio",),
    "tables": ("pyarrow",),
    "train": ("torch", "kaldiio", "onnxscript", "requests", "sentencepiece", "tensorboardX"),
}


class AaitkError(Exception):
    """A problem that you can mend, such as a file that cannot be read.

    Every function here raises it for bad input. Its message is one line: the file, the cause and the remedy.
    """


class SomeFailed(AaitkError):
    """The AaitkError of `invert_many`, raised after the good recordings have been finished.

    Attributes:
        results: an entry for every recording, in order: its Trajectories, or its own AaitkError.
    """

    def __init__(self, results: Sequence[object]) -> None:
        super().__init__(results)
        self.results = results

    def __str__(self) -> str:
        errors = [str(each) for each in self.results if isinstance(each, AaitkError)]
        shown = " | ".join(errors[:NAMED_FAILURES])
        return f"{len(errors)} of {len(self.results)} recordings failed (this error's `results` has all): {shown}"


def option(name: str, value: object = None) -> str:
    """An argument as the user would type it: `--bite-plate x` to a command, and `bite_plate='x'` in Python."""
    if in_command.get():
        return f"--{name.replace('_', '-')}" + ("" if value is None or value is True else f" {value}")
    return f"{name}={'' if value is None else repr(value)}"


def naming(subject: object, error: AaitkError) -> AaitkError:
    """The error, begun with the file that it concerns unless it names that already."""
    return error if str(subject) in str(error) else AaitkError(f"{subject}: {error}")


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Begin any AaitkError from the block with the file or utterance that it concerns."""
    try:
        yield
    except AaitkError as error:
        raise AaitkError(f"{subject}: {error}") from error


def unreadable(path: object, error: OSError) -> AaitkError:
    remedies = {
        FileNotFoundError: "; check the name, and which folder you are in",
        IsADirectoryError: "; name a file in it",
    }
    return AaitkError(f"cannot read {path}: {error.strerror}{remedies.get(type(error), '')}")


def require_unix(work: str) -> None:
    """Refuse, on Windows, work that needs bash, process groups or flock."""
    try:
        import fcntl  # noqa: F401
    except ImportError:
        raise AaitkError(f"{work} needs Linux or macOS; on Windows, run it under WSL") from None


def require_extra(extra: str, work: str) -> None:
    """Refuse work that a plain install cannot do, importing nothing. pip knows the extra from the installed aaitk."""
    if missing := next((module for module in EXTRAS[extra] if not find_spec(module)), None):
        command = f'{sys.executable} -m pip install "aaitk[{extra}]"'
        raise AaitkError(f"{work} needs {missing}, which a plain install leaves out; run: {command}")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def examples(names: Collection[object]) -> str:
    """A few of them, and how many more there are."""
    return ", ".join(sorted(map(str, names))[:3]) + f" and {len(names) - 3} more" * (len(names) > 3)

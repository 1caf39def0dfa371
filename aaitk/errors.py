"""The one exception that users are meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager


class AaitkError(Exception):
    """A problem the user can mend. The message is one line: the file, the cause and the remedy."""


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Begin any AaitkError from the block with the file or utterance that it concerns."""
    try:
        yield
    except AaitkError as error:
        raise AaitkError(f"{subject}: {error}") from error


def require_unix(work: str) -> None:
    """Refuse, on Windows, work that needs bash, process groups or flock."""
    try:
        import fcntl  # noqa: F401
    except ImportError:
        raise AaitkError(f"{work} needs Linux or macOS; on Windows, run it under WSL") from None

"""Kaldi's extended file names (`path:offset`, `-`, `command |`, `| command`) and its specifiers (`ark,scp:A,B`)."""

import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

from aaitk.errors import AaitkError, require_unix, unreadable
from aaitk.io.atomic import whole_file

_LOCATION = re.compile(r"(.*?)(?::(\d{1,18}))?(?:\[((?:\d+:\d+|:)(?:,(?:\d+:\d+|:))?)\])?", re.DOTALL)

# Promises about order and hints about speed change nothing when a table is read from start to end.
_READ_OPTIONS = {"p", "np", "b", "t", "o", "no", "s", "ns", "cs", "ncs", "bg"}
_WRITE_OPTIONS = {"t", "b", "f", "nf", "p"}


class Location(NamedTuple):
    name: str  # a path or `command |`
    offset: int  # bytes
    ranges: tuple[slice, ...]  # of rows, then columns


def parse_location(text: str) -> Location:
    """Take apart an scp value such as `feats.ark:12[0:9,3:5]`, whose ranges include their ends."""
    match = _LOCATION.fullmatch(text)
    assert match, "every part of the pattern is optional"
    name, offset, ranges = match.groups()
    ends = [part.split(":") for part in ranges.split(",")] if ranges else []
    slices = tuple(slice(int(first), int(last) + 1) if first else slice(None) for first, last in ends)
    return Location(name, int(offset or 0), slices)


def is_command(name: str) -> bool:
    return name.endswith("|")


def named_files(location: str) -> list[Path]:
    """The file of an scp value; for a command, those of its words that are files."""
    name = parse_location(location).name
    if not is_command(name):
        return [Path(name)]
    try:
        words = shlex.split(name[:-1])
    except ValueError:  # quoting that only bash understands
        words = name[:-1].split()
    return [Path(word) for word in words if os.path.isfile(word)]  # noqa: PTH113  Path's fails on a very long word


def sources_behind(name: str) -> list[Path | str]:
    """What `open_input` would read: a file, standard input, or the files of a command, or else the command itself."""
    return [Path("/dev/stdin")] if name == "-" else [*named_files(name)] or [name]


def files_behind(name: str | Path | None) -> list[Path]:
    """The file that `open_output` would write, if any."""
    is_file = isinstance(name, Path) or not (name is None or name == "-" or name.startswith("|") or is_command(name))
    return [Path(name)] if name and is_file else []


def open_file(path: Path | str) -> IO[bytes]:
    try:
        return open(path, "rb")  # noqa: PTH123, SIM115  (making a Path costs more than opening the file)
    except OSError as error:
        raise unreadable(path, error) from error


def open_input(name: str) -> AbstractContextManager[IO[bytes]]:
    if name == "-":
        return nullcontext(sys.stdin.buffer)
    return _command(name[:-1].strip(), is_read=True) if is_command(name) else open_file(name)


def open_output(name: str | Path) -> AbstractContextManager[IO[bytes]]:
    if isinstance(name, Path):
        return create_file(name)
    if name == "-":
        return nullcontext(sys.stdout.buffer)
    if is_command(name):
        raise AaitkError(f"cannot write to {name!r}; to write to a command, put the | before it")
    return _command(name[1:].strip(), is_read=False) if name.startswith("|") else create_file(Path(name))


@contextmanager
def create_file(path: Path) -> Iterator[IO[bytes]]:
    with whole_file(path) as scratch, scratch.open("wb") as stream:
        yield stream


@contextmanager
def _command(command: str, is_read: bool) -> Iterator[IO[bytes]]:
    """Its standard output to read, or its standard input to write."""
    require_unix(f"the command `{command}`")
    with tempfile.TemporaryFile() as messages:
        ends: Any = {"stdout" if is_read else "stdin": subprocess.PIPE, "stderr": messages}
        process = subprocess.Popen(["bash", "-o", "pipefail", "-c", command], **ends)
        pipe, early = process.stdout or process.stdin, None
        assert pipe
        try:
            yield pipe
            pipe.close()
        except BaseException as error:
            if is_read and isinstance(error, AaitkError) and not pipe.read(1):
                early = error  # the output ended too soon, and the command may know why
            elif not is_read and isinstance(error, BrokenPipeError):
                early = AaitkError(f"the command `{command}` ended before it had read everything")
            else:
                process.kill()  # or it would take the end of its input for the end of the data
                raise
        finally:
            with suppress(BrokenPipeError):
                pipe.close()
            status = process.wait()
        # SIGPIPE only says that a later part of the pipeline, or our caller, had read all that it wanted.
        if status and not (is_read and status in (-signal.SIGPIPE, 128 + signal.SIGPIPE)):
            messages.seek(0)
            lines = messages.read().decode(errors="replace").strip().splitlines() or ["it gave no message"]
            said = next((line for line in lines if line.startswith("ERROR")), lines[-1])  # Kaldi adds a stack trace
            raise AaitkError(f"the command `{command}` failed with status {status}: {said}")
        if early:
            raise early


class Source(NamedTuple):
    name: str
    is_script: bool
    permissive: bool  # pass over what cannot be read


class Target(NamedTuple):
    ark: str | Path  # a Path is only ever a file's name
    scp: str | Path | None
    as_text: bool
    flush: bool  # after each entry


def parse_rspecifier(rspecifier: str) -> Source:
    options, name = _split(rspecifier)
    kinds = [option for option in options if option not in _READ_OPTIONS]
    if not name or kinds not in (["ark"], ["scp"]):
        raise AaitkError(f"cannot read from {rspecifier!r}; write ark:FILE, scp:FILE, ark:- or 'ark:COMMAND |'")
    return Source(name, kinds == ["scp"], "p" in options)


def parse_wspecifier(wspecifier: str) -> Target:
    options, name = _split(wspecifier)
    kinds = [option for option in options if option not in _WRITE_OPTIONS]
    if name and kinds == ["ark"]:
        return Target(name, None, "t" in options, "f" in options)
    ark, _, scp = name.partition(",")
    if kinds != ["ark", "scp"] or not ark or not scp:
        raise AaitkError(f"cannot write to {wspecifier!r}; write ark:FILE, ark,t:FILE, ark:- or ark,scp:ARK,SCP")
    if ark in ("-", scp) or ark.startswith("|"):
        raise AaitkError(f"cannot write to {wspecifier!r}: an scp can point only into a file of its own; name one")
    return Target(ark, scp, "t" in options, "f" in options)


def sources_of(rspecifier: str) -> list[Path | str]:
    return sources_behind(parse_rspecifier(rspecifier).name)


def files_of(wspecifier: str) -> list[Path]:
    target = parse_wspecifier(wspecifier)
    return files_behind(target.ark) + files_behind(target.scp)


def _split(specifier: str) -> tuple[list[str], str]:
    options, _, name = specifier.partition(":")
    return options.split(","), name.strip()

"""A command replaces only what it wrote itself, from the same input, and never an input.

    with guarded("convert", [out], [ema_file], reads=[rest], overwrite=args.overwrite):
        ...

Entering the block refuses, before any work. Inside it, `whole_file` looks again as each file is put in place, since a
parallel job may have come first, and notes the file in its folder's record.
"""

import hashlib
import itertools
import os
import sqlite3
import stat
from collections.abc import Container, Iterable, Iterator, Sequence, Set
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Self

from aaitk.errors import AaitkError, counted, examples, logger, option
from aaitk.io.atomic import MAKE_ROOM, NoRoom, is_special, is_stream, placement
from aaitk.io.derived import file_sha256

if TYPE_CHECKING:
    import numpy as np

# A file or folder, known by its place; or a text that stands for some other input, such as a command. In a file
# that is added to, each entry has a source of its own, which is paired with its key.
Source = Path | str | tuple[str, Path | str]
BACKUP = ".backup"
_State = tuple[int, int, int] | None  # inode, size and time of whatever has a name
_UNKNOWN_INPUT = "may have been made from another input"
RECORD = ".aaitk-outputs"
LOCK_SECONDS = 20  # a job holds the lock for one rename
_NO_ROOM = ("SQLITE_FULL", "SQLITE_IOERR_WRITE")
_DAMAGED = ("SQLITE_NOTADB", "SQLITE_CORRUPT")


class Overtaken(AaitkError):
    """Another job has replaced a file that was being added to."""


def guarded(
    command: str,
    outputs: Iterable[Path | tuple[Path, Sequence[Source]]],
    sources: Sequence[Source] = (),
    *,
    reads: Iterable[Source | None] = (),
    overwrite: bool = False,
    adding: bool = False,
    may_keep: Container[Path] = (),
) -> "Guard":
    """Protects the files that the block may write or remove, and says which of them it replaced.

    `sources` are what the outputs are made from, unless one comes paired with its own. A later run may have more
    of them, but no fewer. With none, as for a pipe, a file is replaced only by the same bytes. `reads` are the other
    inputs, such as a model, which may differ between runs. Outputs that an enclosing block guards are left to it.
    A protected file that is among `may_keep` does not refuse the block, and is listed in the guard's `kept`.

    With `adding`, the block copies what the files hold and adds to it. They then keep their earlier sources too, and
    `Overtaken` is raised if another job gets in between.
    """
    guard = Guard(command, overwrite, adding)
    guard.admit((each if isinstance(each, tuple) else (each, sources) for each in outputs), reads, may_keep)
    return guard


def refusal(cause: str) -> AaitkError:
    return AaitkError(f"{cause}; write somewhere else, or add {option('overwrite', True)}")


def samples_source(samples: "np.ndarray") -> str:
    """Audio in memory has no path, and is known by its content."""
    return hashlib.sha256(samples.ravel().data).hexdigest()


def channel_sources(channel: int | None) -> list[str]:
    """An audio channel that the user chose is an input of its own: it may hold another talker."""
    return [] if channel is None else [f"channel {channel}"]


def spare(inputs: Iterable[Source | None]) -> None:
    """Refuses to go on if an input that has only now come to light, as in an scp, is an output of the running block."""
    if isinstance(guard := placement.get(), Guard):
        guard.spare(inputs)


class Guard:
    def __init__(self, command: str, overwrite: bool, adding: bool) -> None:
        self._command, self._overwrite, self._adding = f"aaitk {command}", overwrite, adding
        self._outer = placement.get()
        self.kept: dict[Path, str] = {}  # each with what speaks against replacing it
        self._folders: dict[Path, Path] = {}  # the real place of each
        self._record = cache(Record)  # of a real folder
        # All by a file's real place.
        self._sources: dict[Path, Sequence[Source]] = {}
        self._found: dict[Path, tuple[Path, _State]] = {}  # files that were there at the start, with the user's name
        self._allowed: dict[Path, tuple[_State, str | None]] = {}  # those that may go, with their hash if it is known
        self._inherited: dict[Path, set[str]] = {}  # when adding, the marks of each file that is aaitk's own

    def __enter__(self) -> Self:
        self._token = placement.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        placement.reset(self._token)
        replaced = [path for place, (path, state) in self._found.items() if _state(place) != state]
        if replaced and not self._adding:
            logger.info("Replaced %s", examples(replaced))

    def admit(
        self,
        outputs: Iterable[tuple[Path, Sequence[Source]]],
        reads: Iterable[Source | None],
        may_keep: Container[Path],
    ) -> None:
        for path, sources in outputs:
            if is_stream(path) or (isinstance(self._outer, Guard) and self._outer.covers(path)):
                continue
            place = self._place(path)
            if place in self._sources:
                raise AaitkError(f"{path} is named for two outputs; give each a name of its own")
            self._sources[place] = sources
            if state := _state(place):
                if place.is_dir():
                    raise AaitkError(f"cannot write {path}: it is a folder; give the name of a file")
                self._found[place] = path, state
        for given, folder in self._folders.items():
            nearest = next(each for each in (folder, *folder.parents) if each.exists())
            if not nearest.is_dir() or not os.access(nearest, os.W_OK):
                cause = "Permission denied" if nearest.is_dir() else f"{nearest.name} is a file"
                raise AaitkError(f"cannot write in {given}: {cause}; write somewhere else")
        distinct = {id(sources): sources for sources in self._sources.values()}
        self.spare(itertools.chain(reads, *distinct.values()))
        refused: dict[Path, str] = {}
        for place, (path, state) in self._found.items():
            objection, content = (None, None) if self._overwrite and not self._adding else self._judge(place)
            while self._adding and _state(place) != state:  # another job was adding to it just then
                state = _state(place)
                objection, content = self._judge(place)
            if not objection or self._overwrite:
                self._allowed[place] = state, content
            elif objection != _UNKNOWN_INPUT or len(self._marks(place)) > 1:  # or else the bytes will tell
                (self.kept if path in may_keep else refused)[path] = objection
        if refused:
            path, objection = next(iter(refused.items()))
            others = f" ({counted(len(refused) - 1, 'more file')} would be lost too)" * (len(refused) > 1)
            raise refusal(f"{path} {objection}{others}")

    def spare(self, inputs: Iterable[Source | None]) -> None:
        outputs = {_identity(place): path for place, (path, _) in self._found.items()}
        for each in dict.fromkeys(inputs) if outputs else ():
            if isinstance(each, Path) and (path := outputs.get(_identity(each))):
                alias = f" ({each})" * (each != path)
                raise AaitkError(f"{path} is also an input{alias}, and is never replaced; write somewhere else")

    def covers(self, path: Path) -> bool:
        return self._place(path) in self._sources

    def is_own(self, path: Path) -> bool:
        """When adding: whether the file is as this command left it."""
        return self._place(path) in self._inherited

    def came_from(self, path: Path, source: Source) -> bool:
        """When adding: whether the file was made from this source, among others."""
        place = self._place(path)
        return _mark(source, place.parent) in self._inherited.get(place, ())

    def __call__(self, scratch: Path, path: Path) -> None:
        """Puts a finished file in place."""
        if not self.covers(path):
            self._outer(scratch, path)
            return
        place, content = self._place(path), _hash(scratch)
        with (record := self._record(place.parent)).locked():
            record.note(place.name, content, *self._make_way(path, place, content))
            os.replace(scratch, path)

    def _make_way(self, path: Path, place: Path, content: str) -> tuple[set[str], str | None]:
        """Sees that what is in the file's place may go. Gives the new file's marks, and the hash of what goes."""
        allowed, present = self._allowed.get(place, (None, None))
        if _state(place) not in (None, allowed):
            if self._adding:
                raise Overtaken(f"{path} was changed by another job meanwhile; run this one again")
            objection, present = self._judge(place)
            if objection and present != content:
                meanwhile = "" if place in self._found else " appeared while this command ran. It"
                raise refusal(f"{path}{meanwhile} {objection}")
        marks = (*self._inherited.get(place, ()), *self._marks(place))
        return set({mark.partition(":")[0]: mark for mark in marks}.values()), present  # an entry's latest source

    def _judge(self, place: Path) -> tuple[str | None, str | None]:
        """What speaks against replacing the file; and its hash, if aaitk wrote it."""
        versions = self._record(place.parent).versions(place.name)
        if not versions or place.is_symlink():
            return "exists, and aaitk has no record of writing it", None
        if (content := _hash(place)) not in versions:
            return "has been changed since aaitk wrote it", None
        if not place.stat().st_mode & stat.S_IWUSR:
            return "is read-only", content
        if self._adding and _mark(self._command, place.parent) in versions[content]:
            self._inherited[place] = versions[content]
            return None, content
        if not versions[content] <= self._marks(place):
            return "was made from another input, or by another command", content
        return _UNKNOWN_INPUT if len(versions[content]) == 1 else None, content

    def _marks(self, place: Path) -> set[str]:
        """Hashes of the command and of each source. A pipe's name tells nothing of what comes through it."""
        sources = self._sources[place]
        known = () if any(isinstance(each, Path) and is_special(each) for each in sources) else sources
        return {_mark(each, place.parent) for each in (self._command, *known)}

    def _place(self, path: Path) -> Path:
        if path.parent not in self._folders:
            self._folders[path.parent] = Path(os.path.realpath(path.parent))
        return self._folders[path.parent] / path.name


class _Keeper(Guard):
    """Refuses nothing, and loses nothing."""

    def covers(self, path: Path) -> bool:
        return not path.name.startswith(".")

    def _make_way(self, path: Path, place: Path, content: str) -> tuple[set[str], str | None]:
        present = _hash(place) if place.is_file() else None
        if present not in (None, content, *self._record(place.parent).versions(place.name)):
            set_aside(path)
        return {_mark(self._command, place.parent)}, present


def keeping_edits() -> Guard:
    """For a recipe, which goes on without asking: what the block would replace is set aside, unless it is aaitk's."""
    return _Keeper("stage", overwrite=False, adding=False)


def discard(path: Path) -> None:
    """Removes a recipe's outdated file, or sets it aside if it is not as aaitk wrote it."""
    if path.is_file() and _hash(path) in Record(path.parent.resolve()).versions(path.name):
        path.unlink()
    else:
        set_aside(path)


def set_aside(path: Path) -> None:
    places = (path.parent / BACKUP / str(number) / path.name for number in itertools.count(1))
    backup = next(place for place in places if not _state(place))
    backup.parent.mkdir(parents=True, exist_ok=True)
    path.rename(backup)
    logger.warning("%s was edited, or aaitk has no record of writing it; it is kept as %s", path, backup)


class Record:
    """The one hidden file in which a folder of outputs notes what aaitk wrote there, and from which inputs.

    It is an SQLite database: jobs take turns through its lock on every system, and a look-up does not slow down as the
    folder grows. It holds names and hashes, and no path. One that is lost, damaged or cannot be kept vouches for no
    file, and does no other harm.
    """

    def __init__(self, folder: Path) -> None:
        self._path = folder / RECORD
        # Some network file systems have no locks, and in a shared folder the record may be another user's.
        self._ways = [str(self._path), f"{self._path.as_uri()}?nolock=1", ":memory:"]
        self._held: sqlite3.Connection | None = None

    def versions(self, name: str) -> dict[str, set[str]]:
        """For each content that was written under `name`, by its hash, the hashes of its inputs."""
        if not self._held and not self._path.exists():
            return {}
        with self.locked() as database:
            rows = database.execute("SELECT content, inputs FROM files WHERE name = ?", [os.fsencode(name)])
            return {content: set(inputs.split()) for content, inputs in rows}

    def note(self, name: str, content: str, inputs: Set[str], present: str | None) -> None:
        """Comes before the file is put in place, so the `present` content stays known in case that never happens."""
        with self.locked() as database:
            key = os.fsencode(name)
            database.execute("DELETE FROM files WHERE name = ? AND content IS NOT ?", [key, present])
            database.execute("REPLACE INTO files VALUES (?, ?, ?)", [key, content, " ".join(sorted(inputs))])
            database.commit()

    @contextmanager
    def locked(self) -> Iterator[sqlite3.Connection]:
        """Keeps other jobs from the record, and so from putting files in the folder."""
        if self._held:
            yield self._held
            return
        try:
            with closing(self._open()) as self._held:
                yield self._held
        except sqlite3.Error as error:
            if error.sqlite_errorname in _NO_ROOM:
                raise NoRoom(f"cannot write in {self._path.parent}: the disk is full; {MAKE_ROOM}") from error
            raise AaitkError(f"{self._path} cannot be used ({error}); delete it") from error
        finally:
            self._held = None

    def _open(self) -> sqlite3.Connection:
        if not self._path.exists():
            with suppress(OSError):
                self._path.touch()  # SQLite would let no one else write it, even in a folder that a group shares
        try:
            return _connect(self._ways[0])
        except sqlite3.Error as error:
            if error.sqlite_errorname in _NO_ROOM:
                raise
            if error.sqlite_errorname in _DAMAGED:
                with suppress(OSError, sqlite3.Error):
                    self._path.unlink()
                    return _connect(self._ways[0])
            del self._ways[0]
            if len(self._ways) == 1:
                logger.warning("Cannot use %s (%s), so a second run cannot replace its files", self._path, error)
            return self._open()


def remove_if_empty(folder: Path) -> None:
    """A record alone does not keep a folder."""
    if all(path.name == RECORD for path in folder.iterdir()):
        (folder / RECORD).unlink(missing_ok=True)
        folder.rmdir()


def _connect(name: str) -> sqlite3.Connection:
    database = sqlite3.connect(name, timeout=LOCK_SECONDS, uri=True)
    try:
        database.executescript(
            """
            PRAGMA page_size = 1024;
            PRAGMA synchronous = OFF;
            BEGIN EXCLUSIVE;
            PRAGMA locking_mode = EXCLUSIVE;  -- the lock outlasts a commit
            CREATE TABLE IF NOT EXISTS files (name, content, inputs, PRIMARY KEY (name, content)) WITHOUT ROWID;
            PRAGMA user_version = 1;  -- a write, which fails here if the record is read-only
            """
        )
    except sqlite3.Error:
        database.close()
        raise
    return database


def _state(place: Path) -> _State:
    try:
        status = place.lstat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def _identity(path: Path) -> object:
    """The same for every link to a file, and for every way to spell its name."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return path
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path).casefold()


def _mark(source: Source, folder: Path) -> str:
    """Paths are taken relative to the outputs' folder, so that a project can be moved or copied whole."""
    key, origin = source if isinstance(source, tuple) else (None, source)
    if isinstance(origin, Path):
        real = os.path.realpath(origin)
        origin = Path(os.path.relpath(real, folder)).as_posix() if Path(real).drive == folder.drive else real
    return ":".join(hashlib.sha256(os.fsencode(text)).hexdigest()[:16] for text in (key, origin) if text is not None)


def _hash(path: Path) -> str:
    return file_sha256(path)[:32]

"""The one hidden file in which a folder of outputs notes what aaitk wrote there, and from which inputs.

It is an SQLite database: jobs take turns through its lock on every system, and a look-up does not slow down as the
folder grows. It holds names and hashes, and no path.
"""

import os
import sqlite3
from collections.abc import Iterator, Set
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from aaitk.errors import AaitkError, logger
from aaitk.io.atomic import MAKE_ROOM, NoRoom

RECORD = ".aaitk-outputs"
LOCK_SECONDS = 20  # a job holds the lock for one rename
_NO_ROOM = ("SQLITE_FULL", "SQLITE_IOERR_WRITE")
_DAMAGED = ("SQLITE_NOTADB", "SQLITE_CORRUPT")


class Record:
    """A record that is lost, damaged or cannot be kept vouches for no file, and does no other harm."""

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

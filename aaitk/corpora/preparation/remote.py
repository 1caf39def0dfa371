"""Files on a publisher's site, fetched as a guest should: by name, within its limits, and going on after a break."""

import io
import time
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path
from typing import IO, Any

import requests
from requests.adapters import HTTPAdapter, Retry
from tqdm import tqdm

from aaitk import __version__
from aaitk.io.atomic import writing

# Zenodo has refused the default agent, and a range must count the file's own bytes.
HEADERS = {"User-Agent": f"aaitk/{__version__} (corpus download)", "Accept-Encoding": "identity"}
SPACING = 0.5  # seconds between requests; Zenodo allows 133 a minute, and 8,000 an hour
BUSY = (408, 429, 500, 502, 503, 504)
RETRIES = Retry(8, connect=3, status_forcelist=BUSY, backoff_factor=1, backoff_max=60, raise_on_status=False)
BREAKS = 20  # in one transfer, after which it is given up
TIMEOUT = 60  # seconds of silence from the server
BLOCK, PIECE = 1 << 16, 1 << 25  # bytes: written at once, and asked for at once


class TransferFailed(Exception):
    """Its message is only a cause. It is no OSError, which would pass for a damaged archive or a failure to write."""


class Refused(TransferFailed):
    """The site's answer will be the same next time."""


def fetch(url: str, path: Path) -> Path:
    """Unless `path` is there. It appears when it is whole; until then the bytes collect in a hidden file."""
    if not path.exists():
        part = path.with_name(f".{path.name}.part")
        with writing(path), part.open("ab") as file, progress_bar(path.name, None, file.tell()) as bar:
            _complete(url, file, bar)
        part.replace(path)
    return path


def content_of(url: str, first: int = 0, last: int | None = None) -> bytes:
    _complete(url, content := io.BytesIO(), tqdm(disable=True), first, last)
    return content.getvalue()


def open_remote(url: str) -> IO[bytes] | None:
    """A file that is fetched in pieces as it is read. None if the site gives out only the whole."""
    with _reply(url, "0-0") as reply:
        size = reply.headers.get("Content-Range", "").rpartition("/")[2]
    return io.BufferedReader(_Ranges(url, int(size)), PIECE) if size.isdecimal() else None


def progress_bar(name: str, total: int | None, done: int = 0) -> tqdm:
    return tqdm(desc=name, total=total, initial=done, unit="B", unit_scale=True, mininterval=1, disable=None)


class _Ranges(io.RawIOBase):
    def __init__(self, url: str, size: int) -> None:
        self.url, self.size, self.position = url, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self.position = max(0, offset + (0, self.position, self.size)[whence])
        return self.position

    def readinto(self, buffer: Any) -> int:
        end = min(self.position + len(buffer), self.size)
        content = content_of(self.url, self.position, end - 1) if self.position < end else b""
        buffer[: len(content)] = content
        self.position += len(content)
        return len(content)


def _complete(url: str, file: IO[bytes], bar: tqdm, first: int = 0, last: int | None = None) -> None:
    """Adds to `file` what it lacks of the bytes from `first` to `last`."""
    for _ in range(BREAKS):
        with _reply(url, f"{first + file.tell()}-{'' if last is None else last}") as reply:
            if reply.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                return  # it lacks nothing
            if reply.status_code != HTTPStatus.PARTIAL_CONTENT:
                if last is not None:
                    raise TransferFailed("it has stopped giving out parts of the file")
                file.truncate(file.seek(0))
            bar.n, bar.total = file.tell(), file.tell() + int(reply.headers.get("Content-Length", 0))
            with suppress(requests.RequestException):  # fewer bytes came than were promised
                for block in reply.iter_content(BLOCK):
                    file.write(block)
                    bar.update(len(block))
                return
    raise TransferFailed("the connection keeps breaking")


def _reply(url: str, span: str) -> requests.Response:
    time.sleep(SPACING)
    with requests.Session() as session:
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=RETRIES))
        try:
            reply = session.get(url, headers=HEADERS | {"Range": f"bytes={span}"}, stream=True, timeout=TIMEOUT)
        except requests.RequestException as error:
            raise (Refused if isinstance(error, ValueError) else TransferFailed)(_cause(error)) from error
    if not reply.ok and reply.status_code != HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
        reply.close()
        raise (TransferFailed if reply.status_code in BUSY else Refused)(f"HTTP {reply.status_code}")
    return reply


def _cause(error: BaseException) -> str:
    """The first failure of a chain says it best, without the libraries' wrappings."""
    while earlier := error.__cause__ or error.__context__:
        error = earlier
    return getattr(error, "strerror", None) or str(error)

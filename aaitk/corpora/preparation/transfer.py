"""Fetching over HTTP as a guest should: by name, within the site's limits, and going on after a break."""

import logging
import time
from collections import deque
from collections.abc import Generator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from pathlib import Path
from typing import Self

import requests
from tqdm import tqdm
from urllib3.exceptions import MaxRetryError

from aaitk import __version__
from aaitk.io.atomic import writing

logger = logging.getLogger(__name__)

USER_AGENT = f"aaitk/{__version__} (corpus download)"  # Zenodo has refused the default one
REQUESTS_A_MINUTE = 120  # Zenodo allows 133 a minute, and 8,000 an hour
TIMEOUT = 60  # seconds of silence from the server
PAUSES = (1, 2, 4, 8, 16, 32, 60, 60)  # seconds before each new try, while no new byte comes
LONGEST_WAIT = 3700  # seconds; an hourly limit is waited out
BLOCK = 1 << 16  # bytes

Blocks = Generator[bytes, None, None]


class TransferFailed(Exception):
    """Its message is only a cause. It is no OSError, which would pass for a damaged archive or a failure to write."""


class Refused(TransferFailed):
    """The site's answer will be the same next time."""


class Client:
    def __init__(self) -> None:
        self._session = requests.Session()
        # A range must count the file's own bytes.
        self._session.headers.update({"User-Agent": USER_AGENT, "Accept-Encoding": "identity"})
        self._recent: deque[float] = deque(maxlen=REQUESTS_A_MINUTE)  # when the last requests were made
        self._not_before = 0.0  # the site's wish; like `_recent`, on the monotonic clock
        self._was_answered = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._session.close()

    def size_if_ranged(self, url: str) -> int | None:
        """The file's length, if the site gives out parts of it."""
        pauses = list(PAUSES)
        while True:
            try:
                with self._get(url, "0-0") as reply:
                    return _size(reply) if reply.status_code == HTTPStatus.PARTIAL_CONTENT else None
            except requests.RequestException as error:
                self._pause(error, pauses)

    def blocks(self, url: str, start: int = 0, end: int | None = None, bar: tqdm | None = None) -> Blocks:
        """The bytes from `start` up to `end`, over as many connections as that takes. `bar` is told the file's size."""
        pauses = list(PAUSES)
        while start != end:
            try:
                with self._get(url, f"{start}-{end - 1 if end else ''}" if start or end else None) as reply:
                    if reply.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                        return  # there is nothing after `start`
                    if bar is not None:
                        bar.total = _size(reply)
                    place = start if reply.status_code == HTTPStatus.PARTIAL_CONTENT else 0  # or it starts again
                    for block in reply.iter_content(BLOCK):  # raises if fewer bytes come than were promised
                        new = block[start - place : end and end - place]
                        place += len(block)
                        if new:
                            start, pauses = start + len(new), list(PAUSES)
                            yield new
                        if start == end:
                            break
                return
            except requests.RequestException as error:
                self._pause(error, pauses)

    def fetch(self, url: str, path: Path) -> None:
        """Unless `path` is there. It appears when it is whole; until then the bytes collect in a hidden file."""
        if path.exists():
            return
        part = path.with_name(f".{path.name.lstrip('.')}.part")
        with writing(path):
            with part.open("ab") as file, progress_bar(path.name.lstrip("."), None, file.tell()) as bar:
                for block in self.blocks(url, file.tell(), bar=bar):
                    bar.update(file.write(block))
            part.replace(path)

    def _get(self, url: str, span: str | None) -> requests.Response:
        full_until = self._recent[0] + 60 if len(self._recent) == REQUESTS_A_MINUTE else 0
        if (wait := max(full_until, self._not_before) - time.monotonic()) > LONGEST_WAIT:
            raise TransferFailed(f"it asks for a pause of {wait / 60:.0f} minutes")
        if wait > 0:
            logger.info("Waiting %.0f s, to keep within the site's limit on requests", wait)
            time.sleep(wait)
        self._recent.append(time.monotonic())
        headers = {"Range": f"bytes={span}"} if span else {}
        reply = self._session.get(url, headers=headers, stream=True, timeout=TIMEOUT)
        self._was_answered, wait = True, _wait_asked_for(reply)
        self._not_before = time.monotonic() + wait
        if reply.ok or (span and reply.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE):
            return reply
        reply.close()
        may_pass = wait > 0 or _is_passing(reply.status_code)  # GitHub may say 403 when a limit is reached
        raise (requests.HTTPError if may_pass else Refused)(f"HTTP {reply.status_code}")

    def _pause(self, error: requests.RequestException, pauses: list[int]) -> None:
        """Before another try. Gives up at once on a wrong address, or where there has never been a connection."""
        never_connected = not self._was_answered and any(isinstance(each, MaxRetryError) for each in error.args)
        if isinstance(error, ValueError):
            raise Refused(_cause(error)) from error
        if never_connected or not pauses:
            raise TransferFailed(_cause(error)) from error
        logger.info("The transfer broke off (%s); trying again", _cause(error))
        time.sleep(pauses.pop(0))


def progress_bar(name: str, total: int | None, done: int = 0) -> tqdm:
    return tqdm(desc=name, total=total, initial=done, unit="B", unit_scale=True, mininterval=1, disable=None)


def _is_passing(status: int) -> bool:
    busy = status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
    return busy or status >= HTTPStatus.INTERNAL_SERVER_ERROR


def _size(reply: requests.Response) -> int | None:
    size = reply.headers.get("Content-Range", reply.headers.get("Content-Length", "")).rpartition("/")[2]
    return int(size) if size.isdecimal() else None


def _wait_asked_for(reply: requests.Response) -> float:
    """Seconds. A moment is counted from the reply's own date, since this computer's clock may be wrong."""
    headers, now, waits = reply.headers, time.time(), [0.0]
    with suppress(KeyError, ValueError):
        now = parsedate_to_datetime(headers["Date"]).timestamp()
    with suppress(KeyError, ValueError):
        if int(headers["X-RateLimit-Remaining"]) == 0:
            waits.append(int(headers["X-RateLimit-Reset"]) + 1 - now)  # in whole seconds since 1970
    with suppress(KeyError, ValueError):
        if _is_passing(reply.status_code):  # a limiter may add it to every reply
            after = headers["Retry-After"]
            waits.append(int(after) if after.isdecimal() else parsedate_to_datetime(after).timestamp() - now)
    return max(waits)


def _cause(error: BaseException) -> str:
    """The first failure of a chain says it best, without the libraries' wrappings."""
    while earlier := error.__cause__ or error.__context__:
        error = earlier
    return getattr(error, "strerror", None) or str(error)

"""Fetching over HTTP, so that a broken transfer can go on where it stopped."""

from http import HTTPStatus
from pathlib import Path

import requests
from requests.adapters import HTTPAdapter, Retry
from tqdm import tqdm

TIMEOUT = 30  # seconds of silence from the server
BLOCK = 1 << 16  # bytes


def open_session() -> requests.Session:
    """Waits when the server asks it to, as Zenodo does, but gives up at once when there is no network."""
    retry = Retry(total=8, connect=0, read=0, other=0, backoff_factor=2, status_forcelist=[429, 502, 503, 504])
    session = requests.Session()
    session.headers["Accept-Encoding"] = "identity"  # a range must count the file's own bytes
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(max_retries=retry))
    return session


def fetch(session: requests.Session, url: str, path: Path) -> None:
    """`path` appears when it is whole. Until then the bytes collect in a hidden file beside it."""
    part = path.with_name(f".{path.name}.part")
    have = part.stat().st_size if part.exists() else 0
    with session.get(url, headers={"Range": f"bytes={have}-"} if have else {}, stream=True, timeout=TIMEOUT) as reply:
        if not (have and reply.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE):
            reply.raise_for_status()
            if reply.status_code != HTTPStatus.PARTIAL_CONTENT:
                have = 0  # this server can only start again
            length = reply.headers.get("Content-Length")
            with (
                part.open("ab" if have else "wb") as file,
                progress_bar(path.name, have + int(length) if length else None, have) as bar,
            ):
                for block in reply.iter_content(BLOCK):  # raises if fewer bytes come than were promised
                    bar.update(file.write(block))
    part.replace(path)


def progress_bar(name: str, total: int | None, done: int = 0) -> tqdm:
    return tqdm(desc=name, total=total, initial=done, unit="B", unit_scale=True, mininterval=1)

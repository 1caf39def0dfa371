"""Stage 0: fetching and unpacking a corpus, or saying how to get it.

Files are fetched as a guest should: by name, within the site's limits, and going on after a break.
"""

import gzip
import io
import json
import re
import sys
import tarfile
import time
import zipfile
import zlib
from contextlib import suppress
from dataclasses import replace
from http import HTTPStatus
from pathlib import Path
from typing import IO, Any

import requests
from requests.adapters import HTTPAdapter, Retry
from tqdm import tqdm

from aaitk import __version__
from aaitk.corpora.catalogue import Download, corpus_module
from aaitk.corpora.files import matching
from aaitk.errors import AaitkError, logger
from aaitk.io.atomic import require_room, writing
from aaitk.io.derived import locked
from aaitk.io.overwrite import set_aside

# Zenodo has refused the default agent, and a range must count the file's own bytes.
HEADERS = {"User-Agent": f"aaitk/{__version__} (corpus download)", "Accept-Encoding": "identity"}
SPACING = 0.5  # seconds between requests; Zenodo allows 133 a minute, and 8,000 an hour
BUSY = (408, 429, 500, 502, 503, 504)
RETRIES = Retry(8, connect=3, status_forcelist=BUSY, backoff_factor=1, backoff_max=60, raise_on_status=False)
BREAKS = 20  # in one transfer, after which it is given up
TIMEOUT = 60  # seconds of silence from the server
BLOCK, PIECE = 1 << 16, 1 << 25  # bytes: written at once, and asked for at once
# What the libraries raise for a cut archive or a wrong checksum.
DAMAGE = (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError)
NEVER_UNPACKED = re.compile(r"^/|\.\./|(^|/)\.[^/]*$")  # a path that may lead out of the folder, or a hidden file
MAX_MEMBER = 2**30  # bytes; a corpus's members are single recordings


class TransferFailed(Exception):
    """Its message is only a cause. It is no OSError, which would pass for a damaged archive or a failure to write."""


class Refused(TransferFailed):
    """The site's answer will be the same next time."""


def download(
    corpus: str, folder: Path, mirror: str | None = None, overwrite: bool = False, accept_terms: bool = False
) -> None:
    """Unless it is there, put the corpus in `folder`/`corpus`, which appears when it is whole."""
    module, place = corpus_module(corpus), folder / corpus
    if not hasattr(module, "DOWNLOAD"):
        raise AaitkError(f"{corpus} has no download; name its folder with --corpus-dir")
    if not _is_there(folder, module.RECORDINGS):
        if isinstance(offer := module.DOWNLOAD, str):
            raise AaitkError(f"{folder} does not hold {corpus}. {offer}, and name its folder with --corpus-dir")
        logger.info("%s", offer.terms)
        if offer.needs_agreement and not (accept_terms or _agrees()):
            raise AaitkError(
                f"{folder} does not hold {corpus}, which is fetched only if you accept its terms; "
                "add --accept-terms (to run.sh, --accept-terms yes), or name your own copy with --corpus-dir"
            )
        with locked(folder / ".download"):
            if not _is_there(folder, module.RECORDINGS):  # the run that held the lock may have fetched it
                _get_corpus(offer, module.RECORDINGS, place, mirror, overwrite)
    logger.info("%s is in %s", corpus, folder)


def _is_there(folder: Path, recordings: str) -> bool:
    return folder.is_dir() and bool(matching(folder, recordings))


def _agrees() -> bool:
    if not (sys.stdin and sys.stdin.isatty()):
        return False
    print("Do you accept these terms? [yes/no] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _get_corpus(offer: Download, recordings: str, place: Path, mirror: str | None, overwrite: bool) -> None:
    if place.is_file() or any(place.glob("*")):
        if not overwrite:
            raise AaitkError(f"{place} exists and is not the corpus; choose another folder, or add --overwrite")
        set_aside(place)
    publisher, folder = "/".join(offer.url.split("/")[:3]), place.parent
    site, unpacked = (mirror or publisher).rstrip("/"), folder / ".download" / place.name
    offer = replace(offer, url=site + offer.url.removeprefix(publisher))
    by_hand = f"put {', '.join((*offer.archives, *offer.documents)) or 'the .zip files'} from {offer.page} in {folder}"
    try:
        archives = [folder / name for name in offer.archives or _zips_of_record(offer, folder)]
        for name in filter(None, () if all(map(Path.exists, archives)) else (offer.licence, *offer.documents)):
            fetch(offer.url_of(name), folder / name)
            if name == offer.licence:
                logger.info("%s", (folder / name).read_text(encoding="latin-1"))
        for number, path in enumerate(archives, 1):
            logger.info("%s (%d of %d)", path.name, number, len(archives))
            # A folder each, since a speaker's archive need not name the speaker inside.
            own = "" if len(offer.archives) == 1 else re.sub(r"\.(zip|tar\.gz)$", "", path.name)
            _unpack(offer, path, unpacked / own)
    except Refused as error:
        raise AaitkError(f"{site} does not give out {place.name} ({error}); with a browser, {by_hand}") from error
    except TransferFailed as error:
        raise AaitkError(f"cannot download from {site} ({error}); run again to go on, or {by_hand}") from error
    if not _is_there(unpacked, recordings):
        raise AaitkError(f"the archives hold none of {place.name}'s recordings; {by_hand}")
    unpacked.rename(place)


def _zips_of_record(offer: Download, folder: Path) -> list[str]:
    """Those that the user has put in `folder`, or else all that Zenodo lists."""
    if by_hand := sorted(path.name for path in folder.glob("*.zip")):
        return by_hand
    with suppress(ValueError, LookupError, TypeError):
        record = json.loads(content_of(offer.url.partition("/files/")[0]))
        return sorted(Path(file["key"]).name for file in record["files"] if file["key"].endswith(".zip"))
    raise TransferFailed("its answer is no list of files")


def _unpack(offer: Download, path: Path, destination: Path) -> None:
    """Of a zip that is not at `path`, only what is wanted is fetched, if the site allows it. No copy is kept."""
    url, copy = offer.url_of(path.name), path.parent / ".download" / path.name
    try:
        if path.suffix != ".zip":
            _unpack_tar_gz(fetch(url, path), offer.members, destination)
        else:
            file = path if path.exists() else open_remote(url) or fetch(url, copy)
            _unpack_zip(file, path.name, offer.members, destination)
    except DAMAGE as error:
        if path.exists():
            raise AaitkError(f"{path} is damaged ({error}); delete it and run again") from error
        raise TransferFailed(f"{path.name} arrived damaged: {error}") from error
    finally:
        copy.unlink(missing_ok=True)


def _unpack_zip(file: Path | IO[bytes], name: str, wanted: str, folder: Path) -> None:
    """Skips what an earlier call finished. zipfile checks each member's CRC before it is written."""
    with zipfile.ZipFile(file) as archive:
        members = [each for each in archive.infolist() if _is_wanted(each.filename, wanted)]
        sizes = {path: path.stat().st_size for each in members if (path := folder / each.filename).exists()}
        members = [each for each in members if sizes.get(folder / each.filename) != each.file_size]
        needed = sum(member.file_size for member in members)
        require_room(name, needed, folder, "choose another --corpus-dir")
        with progress_bar(name, needed) as bar:
            for member in sorted(members, key=lambda member: member.header_offset):
                _write(folder / member.filename, archive.open(member))
                bar.update(member.file_size)


def _unpack_tar_gz(path: Path, wanted: str, folder: Path) -> None:
    """Takes plain files only: no link can lead a later member out of the folder."""
    with gzip.open(path) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
        for member in archive:
            if member.isfile() and _is_wanted(member.name, wanted) and (content := archive.extractfile(member)):
                _write(folder / member.name, content)
        while stream.read(BLOCK):
            pass  # gzip checks its CRC at the end, which tarfile does not reach


def _is_wanted(member: str, wanted: str) -> bool:
    return bool(re.search(f"/(?:{wanted})$", f"/{member}", re.IGNORECASE)) and not NEVER_UNPACKED.search(member)


def _write(place: Path, member: IO[bytes]) -> None:
    """In place: the folder stays hidden until it is whole, and a file that was cut short is known by its size."""
    if len(content := member.read(MAX_MEMBER)) == MAX_MEMBER:
        raise AaitkError(f"the archive's {place.name} is over 1 GiB; get the archive from its publisher")
    with writing(place):
        place.parent.mkdir(parents=True, exist_ok=True)
        place.write_bytes(content)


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

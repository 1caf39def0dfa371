"""Stage 0: fetching and unpacking a corpus, or saying how to get it. A broken transfer goes on where it stopped."""

import gzip
import logging
import re
import shutil
import tarfile
import zipfile
import zlib
from dataclasses import replace
from http import HTTPStatus
from pathlib import Path, PurePosixPath
from typing import IO

import remotezip
import requests
import urllib3
from requests.adapters import HTTPAdapter, Retry
from tqdm import tqdm

from aaitk.corpora.catalogue import Download, corpus_module
from aaitk.corpora.files import matching
from aaitk.errors import AaitkError
from aaitk.storage.atomic import whole_file
from aaitk.storage.derived import locked
from aaitk.storage.overwrite import set_aside

logger = logging.getLogger(__name__)

NETWORK_FAILURES = (requests.RequestException, urllib3.exceptions.HTTPError, remotezip.RemoteZipError)

TIMEOUT = 30  # seconds of silence from the server
BLOCK = 1 << 16  # bytes

# What the libraries raise for a cut archive or a wrong checksum.
DAMAGE = (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError)
MAX_MEMBER = 2**30  # bytes; a corpus's members are single recordings


def download(name: str, folder: Path, mirror: str | None = None, overwrite: bool = False) -> None:
    """Unless it is there, put the corpus in `folder`/`name`, which appears when it is whole."""
    corpus = corpus_module(name)
    if not hasattr(corpus, "DOWNLOAD"):
        raise AaitkError(f"{name} has no download; name its folder with --corpus-dir")
    if not _is_there(folder, corpus.RECORDINGS):
        if isinstance(corpus.DOWNLOAD, str):
            raise AaitkError(f"{folder} does not hold {name}. {corpus.DOWNLOAD}, and name its folder with --corpus-dir")
        with locked(folder / ".download"):
            if not _is_there(folder, corpus.RECORDINGS):  # the run that held the lock may have fetched it
                _clear_the_way(folder / name, overwrite)
                _get_corpus(name, corpus.DOWNLOAD, corpus.RECORDINGS, folder, mirror)
    logger.info("%s is in %s", name, folder)


def _clear_the_way(place: Path, overwrite: bool) -> None:
    if place.is_file() or any(place.glob("*")):
        if not overwrite:
            raise AaitkError(f"{place} exists and is not the corpus; choose another folder, or add --overwrite")
        set_aside(place)


def _get_corpus(name: str, offer: Download, recordings: str, folder: Path, mirror: str | None) -> None:
    logger.info("%s", offer.terms)
    publisher = "/".join(offer.url.split("/")[:3])
    site = (mirror or publisher).rstrip("/")
    offer = replace(offer, url=site + offer.url.removeprefix(publisher))
    files = ", ".join((*offer.archives, *offer.documents)) or "the .zip files"
    remedy = f"run again to go on, or put {files} from {offer.page} in {folder}"
    unpacked = folder / ".download" / name
    try:
        with open_session() as session:
            archives = [folder / archive for archive in offer.archives or _zips_of_record(session, offer, folder)]
            if not all(path.exists() for path in archives):
                _get_documents(session, offer, folder)
            for path in archives:
                # A folder each, since a speaker's archive need not name the speaker inside.
                own = "" if len(offer.archives) == 1 else re.sub(r"\.(zip|tar\.gz)$", "", path.name)
                _get_members(session, offer, path, unpacked / own)
    except NETWORK_FAILURES as error:
        raise AaitkError(f"cannot download from {site} ({_cause(error)}); {remedy}") from error
    if not _is_there(unpacked, recordings):
        raise AaitkError(f"the archives hold none of {name}'s recordings; {remedy}")
    unpacked.rename(folder / name)


def _zips_of_record(session: requests.Session, offer: Download, folder: Path) -> list[str]:
    """Those that the user has put in `folder`, or else all that Zenodo lists."""
    if by_hand := sorted(path.name for path in folder.glob("*.zip")):
        return by_hand
    reply = session.get(offer.url.partition("/files/")[0], timeout=TIMEOUT)
    reply.raise_for_status()
    return sorted(Path(file["key"]).name for file in reply.json().get("files", []) if file["key"].endswith(".zip"))


def _get_documents(session: requests.Session, offer: Download, folder: Path) -> None:
    for name in filter(None, (offer.licence, *offer.documents)):
        if not (folder / name).exists():
            fetch(session, offer.url_of(name), folder / name)
        if name == offer.licence:
            logger.info("%s", (folder / name).read_text(encoding="latin-1"))


def _get_members(session: requests.Session, offer: Download, path: Path, destination: Path) -> None:
    """Unpack the archive at `path`. Failing that, a zip is read where it is published, and a tar is fetched whole."""
    url = offer.url_of(path.name)
    try:
        if path.suffix == ".zip":
            with (
                zipfile.ZipFile(path) if path.exists() else remotezip.RemoteZip(url, session=session, timeout=TIMEOUT)
            ) as archive:
                unpack_zip(archive, path.name, offer.members, destination)
        else:
            if not path.exists():
                fetch(session, url, path)
            unpack_tar_gz(path, offer.members, destination)
    except DAMAGE as error:
        if isinstance(error.__context__, NETWORK_FAILURES):
            raise error.__context__ from None
        if path.exists():
            raise AaitkError(f"{path} is damaged ({error}); delete it and run again") from error
        raise AaitkError(f"{url} arrived damaged ({error}); run again to go on from there") from error


def _is_there(folder: Path, recordings: str) -> bool:
    return folder.is_dir() and bool(matching(folder, recordings))


def _cause(error: BaseException) -> str:
    """The first failure of a chain says it best, without the libraries' wrappings."""
    while earlier := error.__cause__ or error.__context__:
        error = earlier
    return getattr(error, "strerror", None) or str(error)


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


def unpack_zip(archive: zipfile.ZipFile, name: str, wanted: str, folder: Path) -> None:
    """Skips the members that an earlier call finished. zipfile checks each one's CRC."""
    members = [member for member in archive.infolist() if _is_wanted(member.filename, wanted)]
    places = [_place(name, member.filename, member.file_size, folder) for member in members]
    missing = [(member, place) for member, place in zip(members, places, strict=True) if not place.exists()]
    total, needed = sum(member.file_size for member in members), sum(member.file_size for member, _ in missing)
    folder.mkdir(parents=True, exist_ok=True)
    if needed > shutil.disk_usage(folder).free:
        raise AaitkError(f"{name} needs {needed / 1e9:.1f} GB in {folder}; make room, or choose another --corpus-dir")
    with progress_bar(name, total, total - needed) as bar:
        for member, place in missing:
            with archive.open(member) as content:
                _copy(content, place)
            bar.update(member.file_size)


def unpack_tar_gz(path: Path, wanted: str, folder: Path) -> None:
    """Takes plain files only: no link can lead a later member out of the folder."""
    with gzip.open(path) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
        for member in archive:
            if member.isfile() and _is_wanted(member.name, wanted) and (content := archive.extractfile(member)):
                _copy(content, _place(path.name, member.name, member.size, folder))
        while stream.read(BLOCK):
            pass  # gzip checks its CRC at the end, which tarfile does not reach


def _is_wanted(member: str, wanted: str) -> bool:
    hidden = PurePosixPath(member).name.startswith(".")
    return not hidden and re.search(f"/(?:{wanted})$", f"/{member}", re.IGNORECASE) is not None


def _place(archive: str, member: str, size: int, folder: Path) -> Path:
    path = PurePosixPath(member)
    if path.is_absolute() or ".." in path.parts:
        raise AaitkError(f"{archive} would put {member!r} outside its folder; get the archive from its publisher")
    if size > MAX_MEMBER:
        raise AaitkError(f"{archive} claims over 1 GiB for {member!r}; get the archive from its publisher")
    return folder / path


def _copy(content: IO[bytes], place: Path) -> None:
    # Read first: a transfer that breaks is an OSError too, and must not pass for a failure to write.
    data = content.read()
    with whole_file(place) as scratch:
        scratch.write_bytes(data)

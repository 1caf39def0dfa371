"""Stage 0: getting a corpus, or saying how to."""

import logging
import re
import zipfile
from dataclasses import replace
from pathlib import Path

import remotezip
import requests
import urllib3

from aaitk.corpora.catalogue import Download, corpus_module
from aaitk.corpora.fetch import TIMEOUT, fetch, open_session
from aaitk.corpora.files import matching
from aaitk.corpora.unpack import DAMAGE, unpack_tar_gz, unpack_zip
from aaitk.errors import AaitkError
from aaitk.io.derived import locked
from aaitk.io.overwrite import set_aside

logger = logging.getLogger(__name__)

NETWORK_FAILURES = (requests.RequestException, urllib3.exceptions.HTTPError, remotezip.RemoteZipError)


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

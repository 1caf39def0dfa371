"""Stage 0: fetching and unpacking a corpus, or saying how to get it. A broken transfer goes on where it stopped."""

import json
import logging
import re
import sys
import zipfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from aaitk.corpora.catalogue import Download, corpus_module
from aaitk.corpora.files import matching
from aaitk.corpora.preparation.archives import DAMAGE, unpack_tar_gz, unpack_zip
from aaitk.corpora.preparation.remote_zip import RemoteFile, RemoteZip
from aaitk.corpora.preparation.transfer import Client, Refused, TransferFailed
from aaitk.errors import AaitkError
from aaitk.io.derived import locked
from aaitk.io.overwrite import set_aside

logger = logging.getLogger(__name__)

SMALL_ZIP = 1 << 24  # bytes; up to this size a zip is fetched whole


def download(
    name: str, folder: Path, mirror: str | None = None, overwrite: bool = False, accept_terms: bool = False
) -> None:
    """Unless it is there, put the corpus in `folder`/`name`, which appears when it is whole."""
    corpus = corpus_module(name)
    if not hasattr(corpus, "DOWNLOAD"):
        raise AaitkError(f"{name} has no download; name its folder with --corpus-dir")
    if not _is_there(folder, corpus.RECORDINGS):
        if isinstance(offer := corpus.DOWNLOAD, str):
            raise AaitkError(f"{folder} does not hold {name}. {offer}, and name its folder with --corpus-dir")
        logger.info("%s", offer.terms)
        if offer.needs_agreement and not accept_terms:
            _ask_for_agreement(name, folder)
        with locked(folder / ".download"):
            if not _is_there(folder, corpus.RECORDINGS):  # the run that held the lock may have fetched it
                _clear_the_way(folder / name, overwrite)
                _get_corpus(name, offer, corpus.RECORDINGS, folder, mirror)
    logger.info("%s is in %s", name, folder)


def _ask_for_agreement(name: str, folder: Path) -> None:
    if sys.stdin and sys.stdin.isatty():
        print("Do you accept these terms? [yes/no] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() in ("y", "yes"):
            return
    raise AaitkError(
        f"{folder} does not hold {name}, which is fetched only if you accept its terms; "
        "add --accept-terms (to run.sh, --accept-terms yes), or name your own copy with --corpus-dir"
    )


def _clear_the_way(place: Path, overwrite: bool) -> None:
    if place.is_file() or any(place.glob("*")):
        if not overwrite:
            raise AaitkError(f"{place} exists and is not the corpus; choose another folder, or add --overwrite")
        set_aside(place)


def _get_corpus(name: str, offer: Download, recordings: str, folder: Path, mirror: str | None) -> None:
    publisher = "/".join(offer.url.split("/")[:3])
    site = (mirror or publisher).rstrip("/")
    offer = replace(offer, url=site + offer.url.removeprefix(publisher))
    files = ", ".join((*offer.archives, *offer.documents)) or "the .zip files"
    by_hand = f"put {files} from {offer.page} in {folder}"
    unpacked = folder / ".download" / name
    unpacked.mkdir(exist_ok=True)
    try:
        with Client() as client:
            archives = [folder / archive for archive in offer.archives or _zips_of_record(client, offer, folder)]
            if not all(path.exists() for path in archives):
                _get_documents(client, offer, folder)
            for number, path in enumerate(archives, 1):
                logger.info("%s (%d of %d)", path.name, number, len(archives))
                # A folder each, since a speaker's archive need not name the speaker inside.
                own = "" if len(offer.archives) == 1 else re.sub(r"\.(zip|tar\.gz)$", "", path.name)
                if path.suffix == ".zip" and not path.exists():
                    _unpack_published_zip(client, offer, path.name, unpacked / own)
                else:
                    client.fetch(offer.url_of(path.name), path)
                    _unpack(path, offer.members, unpacked / own)
    except Refused as error:
        raise AaitkError(f"{site} does not give out {name} ({error}); with a browser, {by_hand}") from error
    except TransferFailed as error:
        raise AaitkError(f"cannot download from {site} ({error}); run again to go on, or {by_hand}") from error
    if not _is_there(unpacked, recordings):
        raise AaitkError(f"the archives hold none of {name}'s recordings; {by_hand}")
    for mark in (*unpacked.glob(".*.done"), *unpacked.glob("*/.*.done")):
        mark.unlink()
    unpacked.rename(folder / name)


def _zips_of_record(client: Client, offer: Download, folder: Path) -> list[str]:
    """Those that the user has put in `folder`, or else all that Zenodo lists."""
    if by_hand := sorted(path.name for path in folder.glob("*.zip")):
        return by_hand
    with suppress(ValueError, LookupError, TypeError):
        record = json.loads(b"".join(client.blocks(offer.url.partition("/files/")[0])))
        return sorted(Path(file["key"]).name for file in record["files"] if file["key"].endswith(".zip"))
    raise TransferFailed("its answer is no list of files")


def _get_documents(client: Client, offer: Download, folder: Path) -> None:
    for name in filter(None, (offer.licence, *offer.documents)):
        client.fetch(offer.url_of(name), folder / name)
        if name == offer.licence:
            logger.info("%s", (folder / name).read_text(encoding="latin-1"))


def _unpack(path: Path, wanted: str, destination: Path) -> None:
    try:
        if path.suffix == ".zip":
            with zipfile.ZipFile(path) as archive:
                unpack_zip(archive, path.name, wanted, destination)
        else:
            unpack_tar_gz(path, wanted, destination)
    except DAMAGE as error:
        raise AaitkError(f"{path} is damaged ({error}); delete it and run again") from error


def _unpack_published_zip(client: Client, offer: Download, name: str, destination: Path) -> None:
    """A large zip is read in parts, if the site allows it. No copy of the zip is kept."""
    url, copy, mark = offer.url_of(name), destination / f".{name}", destination / f".{name}.done"
    if mark.exists():
        return
    destination.mkdir(exist_ok=True)
    try:
        if (size := client.size_if_ranged(url)) and size > SMALL_ZIP:
            with RemoteFile(client, url, size) as file, RemoteZip(file) as archive:
                unpack_zip(archive, name, offer.members, destination)
        else:
            client.fetch(url, copy)
            with zipfile.ZipFile(copy) as whole:
                unpack_zip(whole, name, offer.members, destination)
    except DAMAGE as error:
        copy.unlink(missing_ok=True)
        raise TransferFailed(f"{name} arrived damaged: {error}") from error
    mark.touch()
    copy.unlink(missing_ok=True)


def _is_there(folder: Path, recordings: str) -> bool:
    return folder.is_dir() and bool(matching(folder, recordings))

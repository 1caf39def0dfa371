"""Stage 0: getting a corpus, or saying how to."""

import logging
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import remotezip
import requests
import urllib3

from aaitk.corpora import ieee_ema, mocha_timit, sait_ema, stem_e2va, usc_timit
from aaitk.corpora.fetch import TIMEOUT, fetch, open_session
from aaitk.corpora.files import matching
from aaitk.corpora.unpack import DAMAGE, unpack_tar_gz, unpack_zip
from aaitk.errors import AaitkError
from aaitk.io.derived import locked

logger = logging.getLogger(__name__)

NETWORK_FAILURES = (requests.RequestException, urllib3.exceptions.HTTPError, remotezip.RemoteZipError)


@dataclass(frozen=True)
class OpenCorpus:
    recordings: str  # a regular expression that tells whether the corpus is there
    terms: str
    site: str
    path: str  # on the site
    by_hand: str  # what to fetch from the site's page, with no network here
    page: str
    get: Callable[[requests.Session, str, Path, Path], None]  # (session, address, folder of archives, destination)


def _get_mocha(session: requests.Session, address: str, folder: Path, destination: Path) -> None:
    archives = [folder / f"{speaker}_v1.1.tar.gz" for speaker in ("fsew0", "msak0")]
    if not all(path.exists() for path in archives):
        for path in (folder / "LICENCE.txt", folder / "mocha-timit.txt", *archives):
            if not path.exists():
                fetch(session, f"{address}/{path.name}", path)
            if path.name == "LICENCE.txt":
                logger.info("%s", path.read_text(encoding="latin-1"))
    for path in archives:
        try:
            unpack_tar_gz(path, r"\w+\.(?:ema|wav|lab)", destination / path.name.partition("_")[0])
        except DAMAGE as error:
            raise AaitkError(f"{path} is damaged ({error}); delete it and run again") from error


def _get_usc_timit(session: requests.Session, address: str, folder: Path, destination: Path) -> None:
    wanted = r"EMA/(?:[^/]+/)*(?:mat/[^/]+\.mat|trans/[^/]+\.trans)"
    _take_members(session, address, folder / "USC-TIMIT.zip", wanted, destination)


def _get_sait_ema(session: requests.Session, address: str, folder: Path, destination: Path) -> None:
    names = [path.name for path in folder.glob("*.zip")]
    if not names:
        reply = session.get(address, timeout=TIMEOUT)
        reply.raise_for_status()
        names = [Path(file["key"]).name for file in reply.json().get("files", []) if file["key"].endswith(".zip")]
    item = sait_ema.ITEM
    for name in sorted(names):
        # A folder each, since a speaker's archive need not name the speaker inside.
        wanted = rf"pos/{item}\.pos|wav/{item}\.wav|{item}\.TextGrid"
        _take_members(session, address, folder / name, wanted, destination / Path(name).stem)


def _take_members(session: requests.Session, record: str, path: Path, wanted: str, destination: Path) -> None:
    """Unpack from the zip at `path`, or else straight from the Zenodo record's file of that name."""
    url = f"{record}/files/{quote(path.name)}/content"
    try:
        with (
            zipfile.ZipFile(path) if path.exists() else remotezip.RemoteZip(url, session=session, timeout=TIMEOUT)
        ) as archive:
            unpack_zip(archive, path.name, wanted, destination)
    except DAMAGE as error:
        if isinstance(error.__context__, NETWORK_FAILURES):
            raise error.__context__ from None
        if path.exists():
            raise AaitkError(f"{path} is damaged ({error}); delete it and run again") from error
        raise AaitkError(f"{url} arrived damaged ({error}); run again to go on from there") from error


OPEN = {
    "mocha_timit": OpenCorpus(
        recordings=mocha_timit.RECORDINGS,
        terms="MOCHA-TIMIT (Queen Margaret University College) is for non-commercial use only.",
        site="https://data.cstr.ed.ac.uk",
        path="/mocha",
        by_hand="fsew0_v1.1.tar.gz, msak0_v1.1.tar.gz and mocha-timit.txt",
        page="https://data.cstr.ed.ac.uk/mocha/",
        get=_get_mocha,
    ),
    "usc_timit": OpenCorpus(
        recordings=usc_timit.RECORDINGS,
        terms="USC-TIMIT is licensed CC BY 4.0: credit its authors, as https://zenodo.org/records/19422914 names them.",
        site="https://zenodo.org",
        path="/api/records/19422914",
        by_hand="USC-TIMIT.zip",
        page="https://zenodo.org/records/19422914",
        get=_get_usc_timit,
    ),
    "sait_ema": OpenCorpus(
        recordings=sait_ema.RECORDINGS,
        terms="SAIT-EMA is licensed CC BY 4.0: credit its authors, as https://zenodo.org/records/17506802 names them.",
        site="https://zenodo.org",
        path="/api/records/17506802",
        by_hand="the .zip files",
        page="https://zenodo.org/records/17506802",
        get=_get_sait_ema,
    ),
}
CLOSED = {
    "ieee_ema": (ieee_ema.RECORDINGS, "it has no public address: ask Haskins Laboratories for it (HPRC)"),
    "stem_e2va": (
        stem_e2va.RECORDINGS,
        "it has no licence yet: read the terms at https://github.com/zziqian/STEM-E2VA, take matfiles and wavfiles",
    ),
}


def download(name: str, folder: Path, mirror: str | None = None) -> None:
    """Unless it is there, put the corpus in `folder`/`name`, which appears when it is whole."""
    if _is_there(folder, OPEN[name].recordings if name in OPEN else CLOSED[name][0]):
        logger.info("%s is in %s", name, folder)
        return
    if name in CLOSED:
        raise AaitkError(f"{folder} does not hold {name}, and {CLOSED[name][1]}, and name its folder with --corpus-dir")
    corpus = OPEN[name]
    site = (mirror or corpus.site).rstrip("/")
    with locked(folder / ".download"):
        if _is_there(folder, corpus.recordings):
            return  # the run that held the lock fetched it
        logger.info("%s", corpus.terms)
        unpacked = folder / ".download" / name
        remedy = f"run again to go on, or put {corpus.by_hand} from {corpus.page} in {folder}"
        try:
            with open_session() as session:
                corpus.get(session, site + corpus.path, folder, unpacked)
        except NETWORK_FAILURES as error:
            raise AaitkError(f"cannot download from {site} ({_cause(error)}); {remedy}") from error
        if not _is_there(unpacked, corpus.recordings):
            raise AaitkError(f"the archives hold none of {name}'s recordings; {remedy}")
        unpacked.rename(folder / name)
    logger.info("%s is in %s", name, folder)


def _is_there(folder: Path, recordings: str) -> bool:
    return folder.is_dir() and bool(matching(folder, recordings))


def _cause(error: BaseException) -> str:
    """The first failure of a chain says it best, without the libraries' wrappings."""
    while earlier := error.__cause__ or error.__context__:
        error = earlier
    return getattr(error, "strerror", None) or str(error)

"""Taking the wanted members out of an archive, into a folder and nowhere else."""

import gzip
import re
import tarfile
import zipfile
import zlib
from pathlib import Path

from aaitk.corpora.preparation.remote_zip import RemoteZip
from aaitk.corpora.preparation.transfer import BLOCK, progress_bar
from aaitk.errors import AaitkError
from aaitk.io.atomic import writing
from aaitk.io.room import require_room

# What the libraries raise for a cut archive or a wrong checksum.
DAMAGE = (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError)
MAX_MEMBER = 2**30  # bytes; a corpus's members are single recordings


def unpack_zip(archive: zipfile.ZipFile, name: str, wanted: str, folder: Path) -> None:
    """Skips the members that an earlier call finished. zipfile checks each one's CRC before it is written."""
    members = [member for member in archive.infolist() if _is_wanted(member.filename, wanted)]
    members.sort(key=lambda member: member.header_offset)
    places = {member: _place(name, member.filename, member.file_size, folder) for member in members}
    missing = [each for each, place in places.items() if not place.exists() or place.stat().st_size != each.file_size]
    total, needed = (sum(member.file_size for member in some) for some in (members, missing))
    folder.mkdir(parents=True, exist_ok=True)
    require_room(name, needed, folder, "choose another --corpus-dir")
    if isinstance(archive, RemoteZip):
        archive.expect(missing)
    with progress_bar(name, total, total - needed) as bar:
        for member in missing:
            _write(places[member], archive.read(member))
            bar.update(member.file_size)


def unpack_tar_gz(path: Path, wanted: str, folder: Path) -> None:
    """Takes plain files only: no link can lead a later member out of the folder."""
    with gzip.open(path) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
        for member in archive:
            if member.isfile() and _is_wanted(member.name, wanted) and (content := archive.extractfile(member)):
                _write(_place(path.name, member.name, member.size, folder), content.read())
        while stream.read(BLOCK):
            pass  # gzip checks its CRC at the end, which tarfile does not reach


def _is_wanted(member: str, wanted: str) -> bool:
    hidden = member.rpartition("/")[2].startswith(".")
    return not hidden and re.search(f"/(?:{wanted})$", f"/{member}", re.IGNORECASE) is not None


def _place(archive: str, member: str, size: int, folder: Path) -> Path:
    if member.startswith("/") or ".." in member.split("/"):
        raise AaitkError(f"{archive} would put {member!r} outside its folder; get the archive from its publisher")
    if size > MAX_MEMBER:
        raise AaitkError(f"{archive} claims over 1 GiB for {member!r}; get the archive from its publisher")
    return folder / member


def _write(place: Path, content: bytes) -> None:
    """In place: the folder stays hidden until it is whole, and a file that was cut short is known by its size."""
    with writing(place):
        if not place.parent.is_dir():
            place.parent.mkdir(parents=True)
        place.write_bytes(content)

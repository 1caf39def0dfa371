"""Taking the wanted members out of archives, into one folder and nowhere else."""

import gzip
import re
import shutil
import tarfile
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from typing import IO

from aaitk.corpora.fetch import BLOCK, progress_bar
from aaitk.errors import AaitkError
from aaitk.io.atomic import whole_file

# What the libraries raise for a cut archive or a wrong checksum.
DAMAGE = (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError)
MAX_MEMBER = 2**30  # bytes; a corpus's members are single recordings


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

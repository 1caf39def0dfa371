"""Reading text files, and comparing the names in them."""

import unicodedata
from pathlib import Path

import webencodings

from aaitk.errors import AaitkError, unreadable


def read_text(path: Path, remedy: str = "save it as UTF-8") -> str:
    try:
        return decode(path.read_bytes(), path, remedy)
    except OSError as error:
        raise unreadable(path, error) from error


def decode(data: bytes, source: object, remedy: str) -> str:
    """UTF-8, or UTF-16 with its byte-order mark. The result has no mark, and `\\n` line ends."""
    try:
        text, _ = webencodings.decode(data, "utf-8", errors="strict")
    except UnicodeDecodeError as error:
        raise AaitkError(f"{source} is not UTF-8 text; {remedy}") from error
    return text.replace("\r\n", "\n").replace("\r", "\n")


def composed(name: str) -> str:
    """With each accent joined to its letter (NFC). macOS often stores the two apart, and both look the same."""
    return unicodedata.normalize("NFC", name)


def fold(text: str) -> str:
    """The spelling by which words are looked up."""
    return unicodedata.normalize("NFKC", text).casefold().replace("’", "'")

"""Reading text files."""

from pathlib import Path

from aaitk.errors import AaitkError


def read_text(path: Path) -> str:
    """The text of a UTF-8 file, without any byte-order mark and with `\\n` line ends."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise AaitkError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except OSError as error:
        raise AaitkError(f"cannot read {path}: {error.strerror}") from error

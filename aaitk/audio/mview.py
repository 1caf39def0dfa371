"""The audio inside MVIEW's MATLAB files, which hold it beside their EMA."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from aaitk.errors import AaitkError
from aaitk.io.mview import read_mview


def audio_of(path: Path) -> tuple[np.ndarray, int]:
    """(samples,) or (samples, channels), and their rate in Hz."""
    file = read_mview(path)
    if file.audio is None or file.audio.size < 2 or not file.audio_rate:
        raise AaitkError(f"{path} has no AUDIO signal; give the recording's audio file")
    return file.audio, file.audio_rate


def with_audio(files: Iterable[Path]) -> Iterator[Path]:
    """Those that are MVIEW files and hold audio."""
    for file in files:
        try:
            if file.suffix.lower() == ".mat" and audio_of(file):
                yield file
        except (AaitkError, OSError):
            continue

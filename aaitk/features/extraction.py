"""Plain MFCCs for every entry of a `wav.scp` or `segments` table."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from aaitk.dsp.deltas import add_deltas
from aaitk.errors import AaitkError, about
from aaitk.features.mfcc import mfcc_of_blocks
from aaitk.io.ahead import started_ahead
from aaitk.io.audio import read_blocks, read_command
from aaitk.io.streams import is_command

logger = logging.getLogger(__name__)

Audio = tuple[str, Iterable[np.ndarray]]  # a key, and 16 kHz blocks that may be read lazily and in any thread


def whole_recordings(wav_scp: Mapping[str, str]) -> Iterator[Audio]:
    def blocks(key: str, source: str) -> Iterator[np.ndarray]:
        with about(key):
            if not source:
                raise AaitkError("wav.scp names no audio; write `<recording> <path, or command |>`")
            yield from [read_command(source)] if is_command(source) else read_blocks(source)

    return ((key, blocks(key, source)) for key, source in wav_scp.items())


def cut_segments(wav_scp: Mapping[str, str], segments: Mapping[str, str]) -> Iterator[Audio]:
    from aaitk.data.directory import DataDir  # off the start-up path of the usual case

    data = DataDir({"wav.scp": wav_scp, "segments": segments, "utt2spk": {key: key for key in segments}})
    return ((key, [data.audio(key)]) for key in segments)


def extract(audio: Iterable[Audio], warp: float, deltas: bool, threads: int) -> Iterator[tuple[str, np.ndarray]]:
    """Each key with its (frames, 13 or 39) features, in order."""

    def compute(recording: Audio) -> tuple[str, np.ndarray]:
        key, blocks = recording
        statics = mfcc_of_blocks(blocks, warp)
        if not len(statics):
            logger.warning("%s is shorter than one 25 ms frame, so its matrix is empty", key)
        return key, add_deltas(statics) if deltas else statics

    return (future.result() for future in started_ahead(ThreadPoolExecutor(threads), compute, audio, 2 * threads))

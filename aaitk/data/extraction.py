"""Plain MFCCs for every entry of a `wav.scp` or `segments` table."""

import logging
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from aaitk.audio.reading import WavEntry, read_blocks
from aaitk.data.directory import DataDir
from aaitk.dsp.dynamics import add_deltas
from aaitk.errors import about
from aaitk.features.mfcc import mfcc_of_blocks
from aaitk.lazy import started_ahead

logger = logging.getLogger(__name__)

Audio = tuple[str, Iterable[np.ndarray]]  # a key, and 16 kHz blocks that may be read lazily and in any thread


def listed_audio(data: DataDir) -> Iterator[Audio]:
    """In the order of `segments`, or without it of `wav.scp`."""

    def blocks(key: str) -> Iterator[np.ndarray]:
        source, channel = WavEntry(data.tables["wav.scp"][key]), data.audio_channel(key)
        with about(key):
            yield from read_blocks(source, channel)

    return ((key, [data.audio(key)] if "segments" in data.tables else blocks(key)) for key in data.utt2spk)


def extract(audio: Iterable[Audio], warp: float, deltas: bool, threads: int) -> Iterator[tuple[str, np.ndarray]]:
    """Each key with its (frames, 13 or 39) features, in order."""

    def compute(recording: Audio) -> tuple[str, np.ndarray]:
        key, blocks = recording
        statics = mfcc_of_blocks(blocks, warp)
        if not len(statics):
            logger.warning("%s is shorter than one 25 ms frame, so its matrix is empty", key)
        return key, add_deltas(statics) if deltas else statics

    return (future.result() for future in started_ahead(ThreadPoolExecutor(threads), compute, audio, 2 * threads))

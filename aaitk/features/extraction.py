"""Plain MFCCs for every entry of a `wav.scp` or `segments` table."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from aaitk.dsp.deltas import add_deltas
from aaitk.errors import AaitkError
from aaitk.features.mfcc import mfcc_of_blocks
from aaitk.io.audio import read_blocks, read_command
from aaitk.io.streams import is_command

logger = logging.getLogger(__name__)

Audio = tuple[str, Iterable[np.ndarray]]  # a key, and 16 kHz blocks that may be read lazily and in any thread


def whole_recordings(wav_scp: Mapping[str, str]) -> Iterator[Audio]:
    def blocks(key: str, source: str) -> Iterator[np.ndarray]:
        try:
            if not source:
                raise AaitkError("wav.scp names no audio; write `<recording> <path, or command |>`")
            yield from [read_command(source)] if is_command(source) else read_blocks(source)
        except AaitkError as error:
            raise AaitkError(f"{key}: {error}") from error

    return ((key, blocks(key, source)) for key, source in wav_scp.items())


def cut_segments(wav_scp: Mapping[str, str], segments: Mapping[str, str]) -> Iterator[Audio]:
    from aaitk.data.directory import DataDir  # off the start-up path of the usual case

    data = DataDir({"wav.scp": wav_scp, "segments": segments, "utt2spk": {key: key for key in segments}})
    return ((key, [data.audio(key)]) for key in segments)


def extract(audio: Iterable[Audio], warp: float, deltas: bool, threads: int) -> Iterator[tuple[str, np.ndarray]]:
    """Each key with its (frames, 13 or 39) features, in order."""

    def compute(key: str, blocks: Iterable[np.ndarray]) -> tuple[str, np.ndarray]:
        statics = mfcc_of_blocks(blocks, warp)
        if not len(statics):
            logger.warning("%s is shorter than one 25 ms frame, so its matrix is empty", key)
        return key, add_deltas(statics) if deltas else statics

    # Executor.map would take in the whole corpus at once.
    pending: deque[Future[tuple[str, np.ndarray]]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for key, blocks in audio:
            pending.append(pool.submit(compute, key, blocks))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)

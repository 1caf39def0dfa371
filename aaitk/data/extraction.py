"""Plain MFCCs for every entry of a `wav.scp` or `segments` table."""

import logging
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from aaitk.audio.reading import WavEntry, read_blocks
from aaitk.data.directory import DataDir
from aaitk.dsp.dynamics import add_deltas
from aaitk.errors import AaitkError, about, option
from aaitk.features.mfcc import mfcc_of_blocks
from aaitk.io.ark import MatrixWriter
from aaitk.io.overwrite import spare
from aaitk.io.streams import named_files, parse_rspecifier
from aaitk.io.table import read_table
from aaitk.lazy import started_ahead

logger = logging.getLogger(__name__)

Audio = tuple[str, Iterable[np.ndarray]]  # a key, and 16 kHz blocks that may be read lazily and in any thread


def write_mfccs(
    rspecifier: str, wspecifier: str, segments: Path | None, warp: float, deltas: bool, threads: int
) -> int:
    """Returns how many utterances there were."""
    if not 0.5 <= warp <= 2:
        raise AaitkError(f"{option('vtln_warp')} is {warp:g}; give a factor from 0.5 to 2, usually 0.8 to 1.2")
    if threads < 1:
        raise AaitkError(f"{option('num_threads')} is {threads}; give 1 or more")
    source = parse_rspecifier(rspecifier)
    if not source.is_script or source.permissive:
        raise AaitkError(f"cannot read audio from {rspecifier!r}; write scp:FILE, listing only readable recordings")
    wav_scp = read_table(Path("/dev/stdin" if source.name == "-" else source.name))
    spare(file for location in wav_scp.values() for file in named_files(location))
    folder = None if source.name == "-" else Path(source.name).parent
    data = DataDir.of_audio(wav_scp, read_table(segments) if segments else None, folder)
    if not data.utterances:
        raise AaitkError(f"{segments or source.name} is empty; check the step that made it")
    with MatrixWriter(wspecifier) as writer:
        for key, features in extract(listed_audio(data), warp, deltas, threads):
            writer.write(key, features)
    return len(data.utterances)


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

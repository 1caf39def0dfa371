"""Plain MFCCs for every entry of a `wav.scp` or `segments` table."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from aaitk.audio.reading import Reader, WavEntry
from aaitk.data.directory import DataDir
from aaitk.dsp.dynamics import add_deltas
from aaitk.errors import AaitkError, about, logger, option
from aaitk.features.mfcc import mfcc_of_blocks
from aaitk.io.ark import MatrixWriter
from aaitk.io.overwrite import spare
from aaitk.io.streams import named_files, parse_rspecifier
from aaitk.io.table import read_table
from aaitk.lazy import end_with_parent, started_ahead

KEYS_A_TASK = 16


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
        for key, statics in _extracted(data, warp, threads):
            if not len(statics):
                logger.warning("%s is shorter than one 25 ms frame, so its matrix is empty", key)
            writer.write(key, add_deltas(statics) if deltas else statics)
    return len(data.utterances)


def _extracted(data: DataDir, warp: float, workers: int) -> Iterator[tuple[str, np.ndarray]]:
    """(frames, 13) for each key, in the order of `segments`, or without it of `wav.scp`."""
    keys = list(data.utt2spk)
    shares = [keys[first : first + KEYS_A_TASK] for first in range(0, len(keys), KEYS_A_TASK)]
    parts, work = ((data.subset(share), share) for share in shares), partial(_of_part, warp)
    if min(workers, len(shares)) == 1 or "segments" in data.tables:  # segments share their decoded recording
        return chain.from_iterable(map(work, parts))
    from concurrent.futures import ProcessPoolExecutor  # threads would spend their time waiting for the GIL

    tasks = started_ahead(ProcessPoolExecutor(workers, initializer=end_with_parent), work, parts, 2 * workers)
    return chain.from_iterable(task.result() for task in tasks)


def _of_part(warp: float, part: tuple[DataDir, list[str]]) -> list[tuple[str, np.ndarray]]:
    return [(key, mfcc_of_blocks(_blocks(part[0], key), warp)) for key in part[1]]


def _blocks(data: DataDir, key: str) -> Iterator[np.ndarray]:
    if "segments" in data.tables:
        yield data.audio(key)
        return
    with about(key):
        yield from Reader(WavEntry(data.tables["wav.scp"][key]), data.audio_channel(key)).blocks()

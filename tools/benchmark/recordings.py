"""Audio and data directories for the benchmarks."""

import itertools
from pathlib import Path

import numpy as np
import soundfile
from measure import Options

from aaitk.audio.reading import read_audio
from aaitk.config import recipes_folder
from aaitk.data.directory import DataDir, scope
from aaitk.dsp.clock import SAMPLE_RATE, frame_count
from aaitk.errors import AaitkError

SHORT_SECONDS = 3


def _recordings(options: Options) -> list[Path]:
    corpus = options.corpus_dir or recipes_folder() / "demo" / "corpus"
    if not (paths := sorted(path for path in corpus.rglob("*") if path.suffix.lower() in (".wav", ".flac"))):
        raise AaitkError(f"{corpus} holds no .wav or .flac files; check --corpus-dir")
    return paths


def frame_counts(options: Options, count: int) -> list[int]:
    """Of so many recordings, evenly spread over the corpus."""
    paths = _recordings(options)
    return [frame_count(len(read_audio(paths[number * len(paths) // count]))) for number in range(count)]


def write_wavs(options: Options, seconds: float) -> list[Path]:
    """Repeat the corpus's recordings as 16-bit wavs, in a folder of their own, until they last long enough."""
    sources, folder = _recordings(options), options.scratch / "wavs"
    folder.mkdir()
    paths: list[Path] = []
    waveforms = itertools.cycle(map(read_audio, sources))
    while seconds > 0:
        paths.append(folder / f"{len(paths):05}.wav")
        soundfile.write(paths[-1], waveform := next(waveforms), SAMPLE_RATE, "PCM_16")
        seconds -= len(waveform) / SAMPLE_RATE
    return paths


def write_short_wav(options: Options, wavs: list[Path]) -> Path:
    path, speech = options.scratch / "short.wav", np.concatenate(list(map(read_audio, wavs[:9])))
    soundfile.write(path, speech[: SHORT_SECONDS * SAMPLE_RATE], SAMPLE_RATE)
    return path


def repeated(data: DataDir, copies: int) -> DataDir:
    """A directory without `segments`, with each utterance so many times."""
    tables = dict(data.tables)
    for name, table in data.tables.items():
        if scope(name) in ("utterance", "recording"):
            tables[name] = {f"{key}-{copy:04}": value for key, value in table.items() for copy in range(copies)}
    return DataDir(tables)

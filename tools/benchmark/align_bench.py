"""MLPG and forced alignment, each at two lengths to show that time and memory grow in proportion.

Both use made-up input of a set length, whatever the corpus: random Gaussians, and the demo recordings joined.
"""

import itertools
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from measure import Comparison, Options, compare, measure_call
from scipy import sparse
from scipy.sparse.linalg import spsolve

from aaitk.align.aligner import Aligner, Transcribed
from aaitk.align.hmm import WINDOW, best_paths
from aaitk.align.lexicon import Lexicon
from aaitk.audio.reading import read_audio
from aaitk.config.system import AlignSettings
from aaitk.dsp.clock import FRAME_RATE, SAMPLE_RATE
from aaitk.dsp.dynamics import WINDOWS, mlpg
from aaitk.errors import AaitkError
from aaitk.io.table import read_table
from aaitk.io.text import read_text

DEMO_CORPUS = Path(__file__).resolve().parents[2] / "egs" / "demo" / "corpus"
CHANNELS = 12
MLPG_MINUTES = (4, 16)
ALIGNMENT_MINUTES = (1, 4)
WHOLE_CHAIN = sys.maxsize


def sparse_mlpg(means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    frames = len(means)
    columns = np.clip(np.arange(frames)[:, None] + [-1, 0, 1], 0, frames - 1).ravel()
    rows = np.repeat(np.arange(frames), 3)
    windows = sparse.vstack([sparse.csr_array((np.tile(window, frames), (rows, columns))) for window in WINDOWS])
    trajectories = []
    for channel in range(CHANNELS):
        weighted = windows.T @ sparse.diags_array(1 / variances[:, channel::CHANNELS].T.ravel())
        trajectories.append(spsolve(weighted @ windows, weighted @ means[:, channel::CHANNELS].T.ravel()))
    return np.stack(trajectories, axis=1)


def prepare_mlpg(solve: Callable[[np.ndarray, np.ndarray], np.ndarray], frames: int) -> Callable[[], np.ndarray]:
    random, shape = np.random.default_rng(0), (frames, 3 * CHANNELS)
    return partial(solve, random.normal(size=shape), random.uniform(0.1, 1, shape))


def demo_utterances() -> list[tuple[np.ndarray, str]]:
    texts = read_table(DEMO_CORPUS / "text")
    return [(read_audio(path), texts[path.stem]) for path in sorted(DEMO_CORPUS.glob("*/*.flac"))]


def prepare_alignment(path: Path, minutes: int, window: int) -> Callable[[], list[np.ndarray | None]]:
    aligner = Aligner.load(path)
    waveforms, words, samples = [], [], 0
    for waveform, text in itertools.cycle(demo_utterances()):
        waveforms.append(waveform)
        words += aligner.lexicon.pronounce(text)
        samples += len(waveform)
        if samples >= minutes * 60 * SAMPLE_RATE:
            break
    joined = Transcribed.of(np.concatenate(waveforms), words)
    return partial(best_paths, [joined.chain(aligner.phone_set)], [joined.features], aligner.model.score, window)


def run(options: Options) -> list[Comparison]:
    lexicon, path = Lexicon(None, read_text(DEMO_CORPUS / "lexicon.txt")), options.scratch / "aligner.safetensors"
    utterances = [Transcribed.of(waveform, lexicon.pronounce(text)) for waveform, text in demo_utterances()]
    Aligner.train(lexicon, utterances, AlignSettings().passes).save(path)
    if not np.allclose(prepare_mlpg(mlpg, 1000)(), prepare_mlpg(sparse_mlpg, 1000)()):
        raise AaitkError("MLPG differs from the sparse solve")
    windowed, full = (np.array(prepare_alignment(path, 1, window)()) for window in (WINDOW, WHOLE_CHAIN))
    if not np.array_equal(windowed, full):
        raise AaitkError("the alignment differs from that of the full search")
    generation = [
        compare(
            f"MLPG, {minutes} minutes of {CHANNELS} channels",
            "scipy's `spsolve`",
            partial(measure_call, prepare_mlpg, sparse_mlpg, minutes * 60 * FRAME_RATE),
            partial(measure_call, prepare_mlpg, mlpg, minutes * 60 * FRAME_RATE),
            options.repeats,
        )
        for minutes in MLPG_MINUTES
    ]
    alignment = [
        compare(
            f"Viterbi alignment, one {minutes}-minute recording",
            "the same search over every state",
            partial(measure_call, prepare_alignment, path, minutes, WHOLE_CHAIN),
            partial(measure_call, prepare_alignment, path, minutes, WINDOW),
            options.repeats,
        )
        for minutes in ALIGNMENT_MINUTES
    ]
    return generation + alignment

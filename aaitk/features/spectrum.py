"""Frame energies and power spectra, framed and windowed as in Kaldi."""

from collections.abc import Iterator

import numpy as np

from aaitk.dsp.clock import FRAME_LENGTH, FRAME_SHIFT, frame_count

FFT_SIZE = 512
PREEMPHASIS = 0.97
BLOCK_FRAMES = 256
WINDOW = np.hamming(FRAME_LENGTH).astype(np.float32)


def frame_blocks(waveform: np.ndarray) -> Iterator[np.ndarray]:
    """(frames, 400) blocks of frames, each frame less its mean."""
    frames = frame_count(len(waveform))
    if frames:
        view = np.lib.stride_tricks.sliding_window_view(waveform.astype(np.float32, copy=False), FRAME_LENGTH)[
            ::FRAME_SHIFT
        ]
        for start in range(0, frames, BLOCK_FRAMES):
            block = view[start : start + BLOCK_FRAMES]
            yield block - block.mean(axis=1, keepdims=True)


def energy(block: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", block, block)


def power_spectrum(block: np.ndarray) -> np.ndarray:
    """(frames, 256)"""
    previous = np.concatenate([block[:, :1], block[:, :-1]], axis=1)
    return np.abs(np.fft.rfft((block - PREEMPHASIS * previous) * WINDOW, FFT_SIZE)[:, :-1]) ** 2

"""Frames and their power spectra, as Kaldi makes them. Audio has full scale 1."""

from collections.abc import Iterator

import numpy as np

from aaitk.dsp.clock import FRAME_LENGTH, FRAME_SHIFT, frame_count

FFT_SIZE = 512
BINS = FFT_SIZE // 2 + 1
PREEMPHASIS = 0.97
BLOCK_FRAMES = 384  # few enough to stay in the processor's cache, enough that threads seldom wait for the GIL
ONES = np.ones(FRAME_LENGTH, np.float32)
# rfft(norm="forward") keeps to float32, and so is much faster than the default; the window undoes its scaling.
WINDOW = (FFT_SIZE * np.hamming(FRAME_LENGTH)).astype(np.float32)
# (257,) what `power_spectra` gives on average for white noise of variance 1.
WHITE_NOISE_SPECTRUM = (
    np.sum(np.hamming(FRAME_LENGTH) ** 2) * np.abs(np.fft.rfft([1, -PREEMPHASIS], FFT_SIZE)) ** 2
).astype(np.float32)


def frame_view(waveform: np.ndarray) -> np.ndarray:
    """(frames, 400) overlapping frames that share the waveform's memory."""
    (step,) = waveform.strides
    shape = frame_count(len(waveform)), FRAME_LENGTH
    return np.lib.stride_tricks.as_strided(waveform, shape, (FRAME_SHIFT * step, step), writeable=False)


def centred_blocks(frames: np.ndarray) -> Iterator[np.ndarray]:
    """(frames, 400) float32 copies of a few frames at a time, each frame less its mean."""
    for start in range(0, len(frames), BLOCK_FRAMES):
        block = frames[start : start + BLOCK_FRAMES].astype(np.float32, order="C")
        block -= (block @ ONES / FRAME_LENGTH)[:, None]
        yield block


def power_spectra(block: np.ndarray) -> np.ndarray:
    """(frames, 257) after pre-emphasis and a Hamming window."""
    # glibc keeps freed memory only up to twice its largest allocation. Separate arrays would go back to the system
    # after every block, which doubles the time. The untouched fourth row makes room for the caller's arrays.
    scratch = np.empty((4, len(block) * 2 * BINS), np.float32)
    padded = scratch[0, : len(block) * FFT_SIZE].reshape(-1, FFT_SIZE)
    emphasised, parts = scratch[1, : block.size].reshape(block.shape), scratch[2].reshape(-1, 2 * BINS)
    np.multiply(block.ravel()[:-1], -PREEMPHASIS, out=emphasised.ravel()[1:])
    emphasised[:, 0] = -PREEMPHASIS * block[:, 0]  # a frame's first sample stands in for the one before it
    emphasised += block
    # Padded here: given rows that are too short, numpy transforms them one at a time instead of several at once.
    padded[:, FRAME_LENGTH:] = 0
    np.multiply(emphasised, WINDOW, out=padded[:, :FRAME_LENGTH])
    np.fft.rfft(padded, norm="forward", out=parts.view(np.complex64))
    parts *= parts
    return parts[:, ::2] + parts[:, 1::2]

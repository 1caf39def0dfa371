"""MFCCs as Kaldi's compute-mfcc-feats gives them with --window-type=hamming --dither=0."""

from functools import lru_cache

import numpy as np

from aaitk.dsp.clock import SAMPLE_RATE
from aaitk.features.spectrum import FFT_SIZE, energy, frame_blocks, power_spectrum

CEPSTRA = 13
BANDS = 23
LIFTER = 22
LOW_HZ, HIGH_HZ = 20.0, SAMPLE_RATE / 2
WARP_LOW_HZ, WARP_HIGH_HZ = 100.0, HIGH_HZ - 500
FULL_SCALE = 32768.0  # Kaldi counts in 16-bit steps
SMALLEST_POWER = float(np.finfo(np.float32).eps)


def mel(hertz: np.ndarray | float) -> np.ndarray:
    return 1127 * np.log1p(np.asarray(hertz) / 700)


@lru_cache(maxsize=64)
def mel_filters(warp: float) -> np.ndarray:
    """(256, 23) triangular filters. A warp below 1 moves them up, which suits a short vocal tract."""
    corners_hz = 700 * np.expm1(np.linspace(mel(LOW_HZ), mel(HIGH_HZ), BANDS + 2) / 1127)
    # Frequencies are divided by the warp between two knees; the ends of the axis stay put.
    low, high = WARP_LOW_HZ * max(1, warp), WARP_HIGH_HZ * min(1, warp)
    corners = mel(np.interp(corners_hz, [LOW_HZ, low, high, HIGH_HZ], [LOW_HZ, low / warp, high / warp, HIGH_HZ]))
    bins = mel(np.arange(FFT_SIZE // 2) * SAMPLE_RATE / FFT_SIZE)
    triangles = [np.interp(bins, corners[band : band + 3], [0, 1, 0]) for band in range(BANDS)]
    return np.stack(triangles, axis=1).astype(np.float32)


def _cosine_transform() -> np.ndarray:
    """(23, 13) orthonormal DCT, liftered. Column 0 goes unused: log energy takes its place."""
    orders = np.arange(CEPSTRA)
    cosines = np.sqrt(2 / BANDS) * np.cos(np.pi / BANDS * np.outer(np.arange(BANDS) + 0.5, orders))
    return (cosines * (1 + LIFTER / 2 * np.sin(np.pi * orders / LIFTER))).astype(np.float32)


COSINE_TRANSFORM = _cosine_transform()


def cepstra(power: np.ndarray, energies: np.ndarray, warp: float) -> np.ndarray:
    """(frames, 13) from (frames, 256) power spectra and (frames,) energies."""
    values = np.log(np.maximum(power @ mel_filters(warp) * FULL_SCALE**2, SMALLEST_POWER)) @ COSINE_TRANSFORM
    values[:, 0] = np.log(np.maximum(energies * FULL_SCALE**2, SMALLEST_POWER))
    return values


def mfcc(waveform: np.ndarray, warp: float = 1.0) -> np.ndarray:
    """(frames, 13) float32 from 16 kHz samples of full scale 1. Column 0 is the log energy."""
    blocks = [cepstra(power_spectrum(block), energy(block), warp) for block in frame_blocks(waveform)]
    return np.concatenate([np.empty((0, CEPSTRA), np.float32), *blocks])

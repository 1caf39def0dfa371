"""MFCCs as Kaldi's compute-mfcc-feats gives them with --window-type=hamming --dither=0."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from aaitk.dsp.clock import FRAME_LENGTH, FRAME_SHIFT, SAMPLE_RATE
from aaitk.features.spectrum import BINS, FFT_SIZE, WHITE_NOISE_SPECTRUM, centred_blocks, frame_view, power_spectra

CEPSTRA = 13
BANDS = 23
TILE_BANDS = 8
LIFTER = 22
LOW_HZ, HIGH_HZ = 20.0, SAMPLE_RATE / 2
WARP_LOW_HZ, WARP_HIGH_HZ = 100.0, HIGH_HZ - 500
POWER_SCALE = 32768.0**2  # Kaldi counts in 16-bit steps
SMALLEST_POWER = float(np.finfo(np.float32).eps)


def mel(hertz: np.ndarray | float) -> np.ndarray:
    return 1127 * np.log1p(np.asarray(hertz) / 700)


def mel_filters(warp: float) -> np.ndarray:
    """(257, 23) triangular filters. A warp below 1 moves them up, which suits a short vocal tract."""
    corners_hz = 700 * np.expm1(np.linspace(mel(LOW_HZ), mel(HIGH_HZ), BANDS + 2) / 1127)
    # Frequencies are divided by the warp between two knees; the ends of the axis stay put.
    low, high = WARP_LOW_HZ * max(1, warp), WARP_HIGH_HZ * min(1, warp)
    corners = mel(np.interp(corners_hz, [LOW_HZ, low, high, HIGH_HZ], [LOW_HZ, low / warp, high / warp, HIGH_HZ]))
    bins = mel(np.arange(BINS) * SAMPLE_RATE / FFT_SIZE)
    triangles = [np.interp(bins, corners[band : band + 3], [0, 1, 0]) for band in range(BANDS)]
    return np.stack(triangles, axis=1).astype(np.float32)


@lru_cache(maxsize=64)
def _filter_bank(warps: tuple[float, ...]) -> tuple[np.ndarray, list[tuple[slice, slice]]]:
    """(warps, 257, 23) filters, and the (bins, bands) tiles outside which they are zero.

    Tile by tile, filtering takes a third of the multiplications, in products too small to wake BLAS's threads.
    """
    filters = np.stack([mel_filters(warp) for warp in warps])
    tiles = []
    for first in range(0, BANDS, TILE_BANDS):
        bands = slice(first, first + TILE_BANDS)
        bins = np.flatnonzero(filters[..., bands].any(axis=(0, 2)))
        tiles.append((slice(bins[0], bins[-1] + 1), bands))
    return filters, tiles


def _cosine_transform() -> np.ndarray:
    """(23, 13) orthonormal DCT, liftered. Column 0 goes unused: log energy takes its place."""
    orders = np.arange(CEPSTRA)
    cosines = np.sqrt(2 / BANDS) * np.cos(np.pi / BANDS * np.outer(np.arange(BANDS) + 0.5, orders))
    return (cosines * (1 + LIFTER / 2 * np.sin(np.pi * orders / LIFTER))).astype(np.float32)


COSINE_TRANSFORM = _cosine_transform()


def cepstra(frames: np.ndarray, warps: Sequence[float], noise_power: float = 0.0) -> np.ndarray:
    """(warps, frames, 13) float32 from (frames, 400) samples. The warps share each spectrum.

    `noise_power` adds what white noise of that variance would add on average, like a dither without its randomness.
    """
    filters, tiles = _filter_bank(tuple(warps))
    filtered = np.empty((len(warps), len(frames), BANDS), np.float32)
    totals = np.empty(len(frames), np.float32)
    done = 0
    for block in centred_blocks(frames):
        rows = slice(done, done + len(block))
        done = rows.stop
        spectra = power_spectra(block)
        for bins, bands in tiles:
            np.matmul(spectra[:, bins], filters[:, bins, bands], out=filtered[:, rows, bands])
        totals[rows] = np.vecdot(block, block)
    if noise_power:
        filtered += noise_power * (WHITE_NOISE_SPECTRUM @ filters)[:, None]
        totals += noise_power * FRAME_LENGTH
    values = _log_power(filtered) @ COSINE_TRANSFORM
    values[..., 0] = _log_power(totals)
    return values


def _log_power(power: np.ndarray) -> np.ndarray:
    power *= POWER_SCALE
    return np.log(np.maximum(power, SMALLEST_POWER, out=power), out=power)


def mfcc(waveform: np.ndarray, warp: float = 1.0, noise_power: float = 0.0) -> np.ndarray:
    """(frames, 13) float32 from 16 kHz samples of full scale 1. Column 0 is the log energy."""
    return cepstra(frame_view(waveform), [warp], noise_power)[0]


def mfcc_of_blocks(blocks: Iterable[np.ndarray], warp: float = 1.0) -> np.ndarray:
    """The same as `mfcc` of the blocks joined, for a recording too long to hold."""
    unused = np.empty(0, np.float32)
    parts = [np.empty((0, CEPSTRA), np.float32)]
    for block in blocks:
        samples = np.concatenate([unused, block])
        parts.append(mfcc(samples, warp))
        unused = samples[len(parts[-1]) * FRAME_SHIFT :]
    return np.concatenate(parts)

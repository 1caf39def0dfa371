"""Pitch and intensity on the one clock. Pitch is by autocorrelation (Boersma 1993), with Praat's usual settings."""

from collections.abc import Iterable, Iterator

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view

from aaitk.dsp.clock import FRAME_LENGTH, FRAME_SHIFT, SAMPLE_RATE, frame_count

PROSODY = PITCH, INTENSITY = "pitch_hz", "intensity_db"
FLOOR_HZ, CEILING_HZ = 75, 600
WINDOW = np.hanning(3 * SAMPLE_RATE // FLOOR_HZ + 2)[1:-1].astype(np.float32)
RATE, SIZE = 8000, 512  # of the audio in which periods are sought, and of its transform
SILENCE = 0.03  # of the recording's peak
VOICING = 0.45  # the least correlation of a voiced frame
OCTAVE_COST, JUMP_COST, CHANGE_COST = 0.01, 0.35, 0.14
CANDIDATES = 4
FRAMES_PER_BLOCK = 500
THRESHOLD_OF_HEARING = 2e-5  # a sample of 1 counts as 1 Pa, as in Praat


def prosody(blocks: Iterable[np.ndarray]) -> np.ndarray:
    """(frames, 2) float32 of 16 kHz audio, which comes in blocks: pitch in Hz, NaN if unvoiced; and intensity in dB."""
    parts, loudest = [], 1e-20
    for samples in _pieces(blocks):
        loudest = max(loudest, np.ptp(samples) / 2)
        parts.append((_power(samples), *_candidates(samples, SILENCE / 2 * loudest)))
    if not parts:
        return np.empty((0, 2), np.float32)
    power, peaks, hertz, strengths = map(np.concatenate, zip(*parts, strict=True))
    unvoiced = VOICING + np.maximum(0, 2 - peaks / loudest * (1 + VOICING) / SILENCE)
    decibels = 10 * np.log10(np.maximum(power / THRESHOLD_OF_HEARING**2, 1))
    return np.column_stack([_best_path(hertz, strengths, unvoiced), decibels]).astype(np.float32)


def _pieces(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """The samples under the windows of so many frames at a time."""
    margin = np.zeros((len(WINDOW) - FRAME_LENGTH) // 2, np.float32)
    held, step, overlap = margin, FRAMES_PER_BLOCK * FRAME_SHIFT, len(WINDOW) - FRAME_SHIFT
    for block in blocks:
        held = np.concatenate([held, block], dtype=np.float32)
        while len(held) >= step + overlap:
            yield held[: step + overlap]
            held = held[step:]
    if frames := frame_count(len(held) - len(margin)):
        yield np.concatenate([held, margin])[: frames * FRAME_SHIFT + overlap]


def _power(samples: np.ndarray) -> np.ndarray:
    frames = (sliding_window_view(each, len(WINDOW))[::FRAME_SHIFT] for each in (samples, samples**2))
    mean, square = (np.vecdot(each, WINDOW / WINDOW.sum()) for each in frames)
    return square - mean**2


def _candidates(samples: np.ndarray, quietest: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(frames,) each frame's peak; and (frames, CANDIDATES) its likeliest pitches, and their strengths."""
    fewer = SAMPLE_RATE // RATE
    window, shortest, longest = WINDOW[::fewer], SAMPLE_RATE // CEILING_HZ, SAMPLE_RATE // FLOOR_HZ
    frames = sliding_window_view(soxr.resample(samples, SAMPLE_RATE, RATE), len(window))[:: FRAME_SHIFT // fewer]
    frames = (frames - frames.mean(axis=1, keepdims=True)) * window
    peaks = np.abs(frames[:, len(window) // 3 : -len(window) // 3]).max(axis=1)
    hertz, strengths = (np.full((len(frames), CANDIDATES), each, np.float32) for each in (1, -np.inf))
    heard = np.flatnonzero(peaks > quietest)
    curves = _correlation(frames[heard], longest + 2) / _correlation(window, longest + 2)
    before, here, after = (curves[:, shortest + step :][:, : longest - shortest + 1] for step in (-1, 0, 1))
    row, lag = np.nonzero((here > before) & (here >= after) & (here > VOICING / 2))
    left, top, right = before[row, lag], here[row, lag], after[row, lag]
    shift = (right - left) / (2 * ((top - left) + (top - right)))
    pitch, top = SAMPLE_RATE / (shortest + lag + shift), top + (right - left) * shift / 4
    strength = np.minimum(top, 1 / top) - OCTAVE_COST * np.log2(CEILING_HZ / pitch)
    order = np.lexsort((-strength, row))
    rank = np.arange(len(row)) - np.searchsorted(row, row)
    best, rank = order[rank < CANDIDATES], rank[rank < CANDIDATES]
    hertz[heard[row[best]], rank], strengths[heard[row[best]], rank] = pitch[best], strength[best]
    return peaks, hertz, strengths


def _correlation(frames: np.ndarray, lags: int) -> np.ndarray:
    """At lags of a 16 kHz sample. Coarser ones would miss the top of a high voice's peak, and so its octave."""
    spectra = np.fft.rfft(frames, SIZE, norm="ortho")
    products = np.fft.irfft(spectra * spectra.conj(), SIZE * SAMPLE_RATE // RATE)[..., :lags]
    return products / products[..., :1]


def _best_path(hertz: np.ndarray, strengths: np.ndarray, unvoiced: np.ndarray) -> np.ndarray:
    """(frames,) Hz, by Viterbi's search. Frames that cannot be voiced part the rest into runs, searched in step."""
    may_be_voiced = strengths[:, 0] > unvoiced - 2 * CHANGE_COST
    places = np.arange(len(hertz))
    depths = places - np.maximum.accumulate(np.where(may_be_voiced, -1, places))  # 1 for a run's first frame
    steps = np.split(np.argsort(depths, kind="stable"), np.cumsum(np.bincount(depths))[:-1])[1:]
    # The last state is "unvoiced". A last row, which is also the one before the first, stays in that state.
    octaves = np.pad(np.log2(hertz), ((0, 1), (0, 1)), constant_values=np.nan)
    gains, states = np.column_stack([strengths, unvoiced]), np.full(len(octaves), CANDIDATES)
    scores, came_from = np.full(octaves.shape, -np.inf, np.float32), np.zeros(octaves.shape, np.int8)
    scores[:, -1] = 0
    changes = np.full((CANDIDATES + 1, CANDIDATES + 1), CHANGE_COST, np.float32)
    changes[-1, -1] = 0
    costs = JUMP_COST * np.abs(octaves[:, :, None] - np.roll(octaves, 1, axis=0)[:, None, :])
    np.copyto(costs, changes, where=np.isnan(costs))
    for frames in steps:
        ways = scores[frames - 1, None, :] - costs[frames]
        scores[frames], came_from[frames] = ways.max(axis=2) + gains[frames], ways.argmax(axis=2)
    is_last = np.append(~may_be_voiced[1:], True)
    for frames in reversed(steps):
        ending = (scores[frames] - changes[-1]).argmax(axis=1)
        states[frames] = np.where(is_last[frames], ending, came_from[frames + 1, states[frames + 1]])
    return 2 ** octaves[places, states[:-1]]

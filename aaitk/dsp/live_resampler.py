"""Resampling to 16 kHz with a small, fixed delay. soxr, which files go through, holds back 40 ms or more."""

import math

import numpy as np

from aaitk.dsp.clock import SAMPLE_RATE

RATE_STEP = 25  # Hz; rates that are multiples of this need at most 640 filters
LOOK_AHEAD_S = 0.007
CUTOFF = 0.957  # of the lower rate's Nyquist frequency; this and the window's shape were fitted to soxr's output
KAISER_BETA = 17.0
BLOCK_SAMPLES = 128  # few enough that their windows stay in the cache


class LiveResampler:
    """A windowed sinc centred on each output sample, so that times do not shift."""

    def __init__(self, rate: int) -> None:
        self._up, self._down = (each // math.gcd(rate, SAMPLE_RATE) for each in (SAMPLE_RATE, rate))
        self._reach = int(LOOK_AHEAD_S * rate)  # input samples on each side
        distances = np.arange(1 - self._reach, self._reach + 1) - np.arange(self._up)[:, None] / self._up
        window = np.i0(KAISER_BETA * np.sqrt(1 - (distances / self._reach) ** 2))
        filters = window * np.sinc(distances * CUTOFF * min(1, SAMPLE_RATE / rate))
        self._filters = (filters / filters.sum(axis=1, keepdims=True)).astype(np.float32)  # (up, 2 x reach)
        self._held = np.zeros(self._reach - 1, np.float32)
        self._taken = self._given = 0

    def push(self, samples: np.ndarray) -> np.ndarray:
        """The 16 kHz samples that these float32 ones complete."""
        self._taken += len(samples)
        return self._resample(samples, -((self._reach - self._taken) * self._up // self._down))

    def finish(self) -> np.ndarray:
        """The rest, as if silence followed."""
        total = (2 * self._taken * self._up + self._down) // (2 * self._down)
        return self._resample(np.zeros(self._reach, np.float32), total)

    def _resample(self, samples: np.ndarray, total: int) -> np.ndarray:
        """Output samples until `total` have been given."""
        held = self._held = np.concatenate([self._held, samples])
        output = np.empty(max(0, total - self._given), np.float32)
        if not len(output):
            return output
        windows = np.lib.stride_tricks.sliding_window_view(held, 2 * self._reach)
        dropped = self._given * self._down // self._up
        for first in range(0, len(output), BLOCK_SAMPLES):
            block = output[first : first + BLOCK_SAMPLES]
            starts, phases = np.divmod((self._given + first + np.arange(len(block))) * self._down, self._up)
            np.vecdot(windows[starts - dropped], self._filters[phases], out=block)
        self._given = total
        self._held = held[total * self._down // self._up - dropped :].copy()
        return output

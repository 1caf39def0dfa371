"""The causal front end: a level and CMVN statistics that follow the audio, and never use what comes later."""

from collections import deque
from typing import Any

import numpy as np

from aaitk.dsp.clock import FRAME_LENGTH, FRAME_SHIFT, frame_count
from aaitk.features import cmvn
from aaitk.features.level import NOISE_POWER, SILENT_POWER, SPEECH_MARGIN, SPEECH_RMS
from aaitk.features.mfcc import CEPSTRA, cepstra
from aaitk.features.spectrum import BLOCK_FRAMES, frame_view

BACKGROUND_FRAMES = 150  # the quietest of so many frames is the background
ABOVE_BACKGROUND = 10.0  # in power; steady noise does not swing so far
CLICK_LIMIT = 30.0  # in power: no frame counts as more than so many times the level
OVERLAPPING_FRAMES = FRAME_LENGTH // FRAME_SHIFT  # the frames after one that share samples with it
# In frames of speech.
LEVEL_HALF_LIFE = 10  # of the starting level's weight; short, since the gain may be anything
LEVEL_MEMORY = 300
CMVN_MEMORY = 2000
_MEAN = np.full(FRAME_LENGTH, 1 / FRAME_LENGTH)


class RunningLevel:
    """The mean power of recent speech. Pauses leave it as it is, however long they last."""

    def __init__(self, start: float) -> None:
        self._start = self._level = start
        self._mean, self._speech_frames, self._frames_since_silence = 0.0, 0, 0
        self._background: deque[float] = deque(maxlen=BACKGROUND_FRAMES)
        self._quietest = np.inf

    def hear(self, power: float, tensor: Any = None) -> tuple[float, bool]:
        """The level once the next frame is counted, and whether that frame is speech.

        Given the power as a `tensor` too, the level carries its gradient.
        """
        self._frames_since_silence = self._frames_since_silence + 1 if power > SILENT_POWER else 0
        if self._frames_since_silence <= OVERLAPPING_FRAMES:  # digital silence says nothing of the room's noise
            return self._level, False
        is_quietest_leaving = len(self._background) == BACKGROUND_FRAMES and self._background[0] == self._quietest
        self._background.append(power)
        if is_quietest_leaving or power < self._quietest:
            self._quietest = min(self._background) if is_quietest_leaving else power
        if power < ABOVE_BACKGROUND * self._quietest:
            return self._level, False
        frames = self._speech_frames = self._speech_frames + 1
        most = CLICK_LIMIT * self._level
        counted = most if power > most else power if tensor is None else tensor
        mean = self._mean = self._mean + (counted - self._mean) / (frames if frames < LEVEL_MEMORY else LEVEL_MEMORY)
        self._level = mean * (self._start / mean) ** 0.5 ** (frames / LEVEL_HALF_LIFE)
        return self._level, power >= SPEECH_MARGIN * self._level


class RunningCmvn:
    """Starts from `stats`, which weigh as many frames as they hold, up to the memory."""

    def __init__(self, stats: Any) -> None:
        self._weight = cmvn.frames_in(stats)
        self._moments = stats[:, :-1].ravel() / self._weight  # the means, then the mean squares

    def standardise(self, features: Any, speech: tuple[bool, ...], xp: Any = np) -> Any:
        """(frames, dim) float64, each frame by the statistics of the speech up to and including it.

        `xp` is numpy, or torch where these and the starting statistics are tensors.
        """
        counts = np.array(speech, np.float64)
        weights = np.minimum(self._weight + counts.cumsum(), CMVN_MEMORY)
        # Each frame of speech moves the moments towards its own, by its share. This is that recursion in closed form.
        shares = (counts / weights)[:, None]
        left = (1 - shares).cumprod(axis=0)
        added = xp.concatenate([features, features**2], axis=1) * xp.asarray(shares / left)
        so_far = xp.asarray(left) * (self._moments + added.cumsum(0))
        self._weight, self._moments = weights[-1], so_far[-1]
        mean, mean_square = so_far[:, : features.shape[1]], so_far[:, features.shape[1] :]
        return (features - mean) / xp.sqrt((mean_square - mean**2).clip(cmvn.VARIANCE_FLOOR, None))


class RunningFeatures:
    """One recording's features as its samples arrive. How they are cut into chunks makes no difference."""

    def __init__(self, warp: float, stats: np.ndarray, power: float) -> None:
        self._warp, self._level, self._cmvn = warp, RunningLevel(power), RunningCmvn(stats)
        self._unused = np.empty(0, np.float32)

    def push(self, samples: np.ndarray) -> np.ndarray:
        """(frames, 13) float32 for the frames that these 16 kHz samples complete."""
        samples = np.concatenate([self._unused, samples])
        frames = frame_count(len(samples))
        self._unused = samples[frames * FRAME_SHIFT :].copy()
        features = np.empty((frames, CEPSTRA), np.float32)
        for first in range(0, frames, BLOCK_FRAMES):
            block = samples[first * FRAME_SHIFT : (first + BLOCK_FRAMES - 1) * FRAME_SHIFT + FRAME_LENGTH]
            features[first : first + BLOCK_FRAMES] = self._features(block)
        return features

    def _features(self, samples: np.ndarray) -> np.ndarray:
        # In float64, so that rounding, which differs with the chunk's size, does not tip a frame over a threshold.
        wide = frame_view(samples.astype(np.float64))
        means = np.vecdot(wide, _MEAN)
        powers = np.vecdot(wide, wide) / FRAME_LENGTH - means**2
        levels, speech = zip(*map(self._level.hear, powers.tolist()), strict=True)
        centred = np.subtract(frame_view(samples), means[:, None], dtype=np.float32)
        centred *= (SPEECH_RMS / np.sqrt(levels)).astype(np.float32)[:, None]
        return self._cmvn.standardise(cepstra(centred, [self._warp], NOISE_POWER)[0], speech)

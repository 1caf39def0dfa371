"""The causal front end: a level and CMVN statistics that follow the audio, and never use what comes later."""

import math
from collections import deque

import numpy as np

from aaitk.dsp.clock import FRAME_LENGTH, FRAME_SHIFT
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


class RunningLevel:
    """The mean power of recent speech. Pauses leave it as it is, however long they last."""

    def __init__(self, start: float) -> None:
        self._start = self._level = start
        self._mean, self._speech_frames, self._frames_since_silence = 0.0, 0, 0
        self._background: deque[float] = deque(maxlen=BACKGROUND_FRAMES)

    def hear(self, power: float) -> tuple[float, bool]:
        """The level once the next frame is counted, and whether that frame is speech."""
        self._frames_since_silence = self._frames_since_silence + 1 if power > SILENT_POWER else 0
        if self._frames_since_silence <= OVERLAPPING_FRAMES:  # digital silence says nothing of the room's noise
            return self._level, False
        self._background.append(power)
        if power < ABOVE_BACKGROUND * min(self._background):
            return self._level, False
        self._speech_frames += 1
        self._mean += (min(power, CLICK_LIMIT * self._level) - self._mean) / min(self._speech_frames, LEVEL_MEMORY)
        self._level = self._mean * math.pow(self._start / self._mean, 0.5 ** (self._speech_frames / LEVEL_HALF_LIFE))
        return self._level, power >= SPEECH_MARGIN * self._level


class RunningCmvn:
    """Starts from `stats`, which weigh as many frames as they hold, up to the memory."""

    def __init__(self, stats: np.ndarray) -> None:
        self._weight = cmvn.frames_in(stats)
        self._moments = stats[:, :-1].ravel() / self._weight  # the means, then the mean squares

    def standardise(self, features: np.ndarray, speech: tuple[bool, ...]) -> np.ndarray:
        """(frames, dim) float32, each frame by the statistics of the speech up to and including it."""
        moments = np.concatenate([features, features**2], axis=1, dtype=np.float64)
        for row, is_speech in zip(moments, speech, strict=True):
            if is_speech:
                self._weight = min(self._weight + 1, CMVN_MEMORY)
                self._moments += (row - self._moments) / self._weight
            row[:] = self._moments
        mean, mean_square = moments[:, : features.shape[1]], moments[:, features.shape[1] :]
        return ((features - mean) / np.sqrt(np.maximum(mean_square - mean**2, cmvn.VARIANCE_FLOOR))).astype(np.float32)


class RunningFeatures:
    """One recording's features as its samples arrive. How they are cut into chunks makes no difference."""

    def __init__(self, warp: float, stats: np.ndarray, power: float) -> None:
        self._warp, self._level, self._cmvn = warp, RunningLevel(power), RunningCmvn(stats)
        self._unused = np.empty(0, np.float32)

    def push(self, samples: np.ndarray) -> np.ndarray:
        """(frames, 13) float32 for the frames that these 16 kHz samples complete."""
        samples = np.concatenate([self._unused, samples])
        frames = frame_view(samples)
        self._unused = samples[len(frames) * FRAME_SHIFT :].copy()
        features = np.empty((len(frames), CEPSTRA), np.float32)
        for first in range(0, len(frames), BLOCK_FRAMES):
            features[first : first + BLOCK_FRAMES] = self._features(frames[first : first + BLOCK_FRAMES])
        return features

    def _features(self, frames: np.ndarray) -> np.ndarray:
        # In float64, so that rounding, which differs with the chunk's size, does not tip a frame over a threshold.
        centred = frames.astype(np.float64)
        centred -= centred.sum(axis=1, keepdims=True) / FRAME_LENGTH
        powers = np.vecdot(centred, centred) / FRAME_LENGTH
        levels, speech = zip(*map(self._level.hear, powers.tolist()), strict=True)
        centred *= SPEECH_RMS / np.sqrt(levels)[:, None]
        return self._cmvn.standardise(cepstra(centred, [self._warp], NOISE_POWER)[0], speech)

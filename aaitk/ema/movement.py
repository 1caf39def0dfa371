"""How much too small and too slow predicted movements are. A model that is unsure stays near the mean."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from aaitk.config.system import TargetSettings
from aaitk.ema.palate import Palate
from aaitk.ema.targets import fit_to_frames, make_targets
from aaitk.trajectories import Trajectories

Factors = Mapping[str, tuple[float, float]]  # by channel: what displacement and peak speed must be multiplied by

CUTOFF_HZ = 20.0  # of the EMA that predictions are compared with, as in `aaitk measure`
SPAN_FRAMES = 20  # about one movement; chosen on STEM-E2VA's validation texts
FEWEST_SPANS = 500
LEAST_CORRELATION = 0.5  # of the velocities; below it, a factor would mostly enlarge errors


class Shortfall:
    """Compares the range and the peak speed in every span, so it needs no labels. Large movements count most."""

    def __init__(self, channels: Sequence[str]) -> None:
        self._channels = channels
        self._squares = np.zeros((3, 2, len(channels)))  # range, peak speed and velocity; predicted and measured
        self._products, self._spans = np.zeros((2, len(channels)))

    def add(self, predicted: np.ndarray, ema: Trajectories, palate: Palate | None = None) -> None:
        """`predicted` is (frames, channels) mm, in the mouth of the EMA's speaker."""
        if len(predicted) < SPAN_FRAMES:
            return
        measured = make_targets(ema, self._channels, TargetSettings(cutoff_hz=CUTOFF_HZ), palate=palate)
        both = np.stack([predicted, fit_to_frames(measured, len(predicted))]).astype(float)
        both[:, np.isnan(both).any(axis=0)] = np.nan
        velocity = np.gradient(both, axis=1)
        ranges = np.ptp(sliding_window_view(both, SPAN_FRAMES, axis=1), axis=-1)
        peaks = sliding_window_view(np.abs(velocity), SPAN_FRAMES, axis=1).max(axis=-1)
        self._squares += [np.nansum(each**2, axis=1) for each in (ranges, peaks, velocity)]
        self._products += np.nansum(velocity[0] * velocity[1], axis=0)
        self._spans += np.isfinite(peaks[0]).sum(axis=0)

    def factors(self) -> dict[str, tuple[float, float]]:
        """Of the channels whose predictions follow the EMA."""
        follows = self._products > LEAST_CORRELATION * np.sqrt(self._squares[2].prod(axis=0))
        factors = {}
        for column in np.flatnonzero(follows & (self._spans >= FEWEST_SPANS)).tolist():
            size, speed = np.sqrt(self._squares[:2, 1, column] / self._squares[:2, 0, column]).round(3).tolist()
            factors[self._channels[column]] = size, speed
        return factors

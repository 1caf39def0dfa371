"""The lag between audio and EMA: the shift at which changes in the spectrum best explain the sensors' movements."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from aaitk.dsp.clock import FRAME_RATE, frame_times
from aaitk.ema.quality_report import Finding, Kind
from aaitk.io.track import ARTICULATORS

REACH = 40  # frames, each way
CHANGE_FRAMES = 4  # changes over this span fall off quickly with the lag, where levels would not
FASTEST_CHANGE_MM = 15  # so that a spike cannot outweigh the speech
RIDGE = 1e-2
MIN_FRAMES = 600
MIN_PEAK_RATIO = 4  # over the median lag, for a speaker's peak to mean something
TOLERANCE_S = 0.04
UTTERANCE_TOLERANCE_S = 0.06
UTTERANCE_MIN_FRAMES, UTTERANCE_MIN_FIT, UTTERANCE_MAX_RATIO = 150, 0.5, 0.3


@dataclass(frozen=True)
class LagSums:
    """Sums of products over one utterance's frames."""

    frames: int
    sound: np.ndarray  # (bands, bands)
    motion: np.ndarray  # (channels, channels)
    cross: np.ndarray  # (2 * REACH + 1, bands, channels), with the EMA taken ever later


def lag_sums(spectra: np.ndarray, positions: Mapping[str, np.ndarray], rate: float) -> LagSums:
    """From (frames, bands) log spectra and each sensor's (samples, 3) positions."""
    samples = np.rint(frame_times(len(spectra)) * rate).astype(int)
    midsagittal = np.full((len(spectra), len(ARTICULATORS), 2), np.nan, np.float32)
    for index, sensor in enumerate(ARTICULATORS):
        if sensor in positions:
            inside = samples[samples < len(positions[sensor])]
            midsagittal[: len(inside), index] = positions[sensor][inside, :2]
    motion = _change(midsagittal.reshape(len(spectra), -1))
    motion[~(np.abs(motion) < FASTEST_CHANGE_MM)] = 0
    sound = _change(spectra)
    padded = np.pad(motion, ((REACH, REACH), (0, 0)))
    cross = np.array([sound.T @ padded[shift : shift + len(sound)] for shift in range(2 * REACH + 1)])
    return LagSums(len(sound), sound.T @ sound, motion.T @ motion, cross)


def speaker_lag(sums: Sequence[LagSums]) -> float | None:
    """Seconds by which the EMA trails the audio, or None if there is too little speech or no clear peak."""
    if sum(one.frames for one in sums) < MIN_FRAMES:
        return None
    sound, motion = _whiteners(sums)
    explained = ((sound @ sum(one.cross for one in sums) @ motion) ** 2).sum(axis=(1, 2))
    if not explained.max() > MIN_PEAK_RATIO * np.median(explained):
        return None
    return (int(explained.argmax()) - REACH) / FRAME_RATE


def find_lags(speaker: str, lag: float, sums: Mapping[str, LagSums]) -> Iterator[Finding]:
    """The speaker, if their `lag` is too large, and the utterances that fit far better at another lag than that."""
    if abs(lag) > TOLERANCE_S:
        yield Finding(Kind.LAG, speaker, _describe(lag))
    usual = round(lag * FRAME_RATE) + REACH
    sound, motion = _whiteners(list(sums.values()))
    total, frames = sum(one.cross[usual] for one in sums.values()), sum(one.frames for one in sums.values())
    for utterance, one in sums.items():
        if one.frames < UTTERANCE_MIN_FRAMES or frames - one.frames < MIN_FRAMES:
            continue
        others = total - one.cross[usual]
        weights = sound @ sound @ others @ motion @ motion
        fit = (one.cross * weights).sum(axis=(1, 2)) / one.frames
        expected = (others * weights).sum() / (frames - one.frames)
        best = int(fit.argmax())
        clear = fit[best] > UTTERANCE_MIN_FIT * expected and fit[usual] < UTTERANCE_MAX_RATIO * fit[best]
        if clear and abs(best - usual) / FRAME_RATE >= UTTERANCE_TOLERANCE_S:
            yield Finding(Kind.LAG, utterance, _describe((best - REACH) / FRAME_RATE))


def _change(values: np.ndarray) -> np.ndarray:
    return values[CHANGE_FRAMES:] - values[:-CHANGE_FRAMES]


def _whiteners(sums: Sequence[LagSums]) -> tuple[np.ndarray, np.ndarray]:
    """The inverse square roots of the sound's and the motion's covariances."""

    def inverse_root(products: np.ndarray) -> np.ndarray:
        powers, axes = np.linalg.eigh(products)
        return axes / np.sqrt(np.abs(powers) + RIDGE * powers.mean() + 1e-9) @ axes.T

    sound, motion = np.sum([one.sound for one in sums], axis=0), np.sum([one.motion for one in sums], axis=0)
    return inverse_root(sound), inverse_root(motion)


def _describe(lag: float) -> str:
    return f"the EMA is about {abs(lag) * 1000:.0f} ms {'late' if lag > 0 else 'early'}"

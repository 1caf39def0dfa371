"""How near predictions lie to measurements, and whether error bars cover them."""

from typing import NamedTuple

import numpy as np

Z_90 = 1.6449  # a Gaussian has 90% of its mass within so many standard deviations


class ChannelScores(NamedTuple):
    """Each is (channels,), and NaN for a channel with fewer than two measured frames."""

    rmse: np.ndarray  # mm
    pcc: np.ndarray  # 0 where either side is constant
    predicted_sd: np.ndarray  # mm
    measured_sd: np.ndarray
    predicted_peak_step: np.ndarray  # mm a frame
    measured_peak_step: np.ndarray
    predicted_mean: np.ndarray  # mm
    measured_mean: np.ndarray


def score_channels(predicted: np.ndarray, measured: np.ndarray) -> ChannelScores:
    """Both are (frames, channels). Frames where `measured` is NaN are left out."""
    scores = np.full((len(ChannelScores._fields), measured.shape[1]), np.nan)
    for channel in range(measured.shape[1]):
        known = np.isfinite(measured[:, channel])
        if known.sum() < 2:
            continue
        pair = np.stack([predicted[known, channel], measured[known, channel]]).astype(np.float64)
        centred = pair - pair.mean(axis=1, keepdims=True)
        norms = np.sqrt((centred**2).sum(axis=1).prod())
        steps = np.abs(np.diff(pair))[:, np.diff(np.flatnonzero(known)) == 1]
        scores[:, channel] = (
            np.sqrt(np.mean((pair[0] - pair[1]) ** 2)),
            centred[0] @ centred[1] / norms if norms > 1e-12 else 0.0,
            *pair.std(axis=1),
            *steps.max(axis=1, initial=0.0),
            *pair.mean(axis=1),
        )
    return ChannelScores(*scores)


def calibration(errors_over_deviations: np.ndarray) -> tuple[float, ...]:
    """For (frames, channels) ratios, the factor on each channel's deviations that makes 90% intervals cover 90%."""
    ratios = np.abs(errors_over_deviations)
    pooled = ratios[np.isfinite(ratios)]  # for a channel that these speakers lack
    columns = (column[np.isfinite(column)] for column in ratios.T)
    return tuple(float(np.quantile(column if len(column) else pooled, 0.9)) / Z_90 for column in columns)

"""Calibrating error bars."""

import numpy as np

Z_90 = 1.6449  # a Gaussian has 90% of its mass within so many standard deviations


def calibration(errors_over_deviations: np.ndarray) -> tuple[float, ...]:
    """For (frames, channels) ratios, the factor on each channel's deviations that makes 90% intervals cover 90%."""
    ratios = np.abs(errors_over_deviations)
    pooled = ratios[np.isfinite(ratios)]  # for a channel that these speakers lack
    columns = (column[np.isfinite(column)] for column in ratios.T)
    return tuple(float(np.quantile(column if len(column) else pooled, 0.9)) / Z_90 for column in columns)

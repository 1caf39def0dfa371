"""Dynamic features: Kaldi's deltas, and the way back by maximum-likelihood parameter generation (MLPG)."""

from typing import Any

import numpy as np

ORDERS = 2
REACH = 2  # frames on each side, for each order

# Statics, deltas and double deltas as weights on the previous, present and next frame.
WINDOWS = np.array([[0.0, 1.0, 0.0], [-0.5, 0.0, 0.5], [1.0, -2.0, 1.0]])
# Twelve decades: the most that leaves the system safely positive definite in float64.
VARIANCE_RANGE = (1e-8, 1e4)


def add_deltas(values: Any, xp: Any = np) -> Any:
    """(frames, dim) to (frames, 3 x dim): the values, their deltas, and the deltas of those.

    The end frames are held, once for both orders. `xp` is numpy, or torch for a tensor.
    """
    frames = values.shape[0]
    margin = ORDERS * REACH
    current = xp.concatenate([values[:1]] * margin + [values] + [values[-1:]] * margin)
    streams = [values]
    for _ in range(ORDERS):
        current = 0.1 * (current[3:-1] - current[1:-3]) + 0.2 * (current[4:] - current[:-4])
        margin -= REACH
        streams.append(current[margin : margin + frames])
    return xp.concatenate(streams, axis=1)


def with_dynamics(statics: np.ndarray) -> np.ndarray:
    """(T, C) to (T, 3C): statics, deltas, double deltas. The end frames repeat, so a constant has no dynamics.

    A NaN spreads only to the values that are computed from it.
    """
    before = np.concatenate([statics[:1], statics[:-1]])
    after = np.concatenate([statics[1:], statics[-1:]])
    return np.hstack([statics, (after - before) / 2, before - 2 * statics + after])


def mlpg(means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """The (T, C) trajectory whose `with_dynamics` is likeliest, in time linear in T.

    `means` is (T, 3C). `variances` is (T, 3C) or (3C,), and is clipped to `VARIANCE_RANGE`.
    """
    from scipy.linalg import solveh_banded  # slow to import, and `with_dynamics` does without it

    frames, channels = len(means), means.shape[1] // 3
    dtype = np.result_type(means, np.float32)
    if frames < 2:
        return means[:, :channels].astype(dtype)
    precisions = np.broadcast_to(1 / np.clip(np.asarray(variances, np.float64), *VARIANCE_RANGE), means.shape)
    taps = np.repeat(WINDOWS[:, :, None], frames, axis=2)  # (window, offset, T)
    for outside, frame in ((0, 0), (2, -1)):
        taps[:, 1, frame] += taps[:, outside, frame]
        taps[:, outside, frame] = 0

    trajectory = np.empty((frames, channels), dtype)
    for channel in range(channels):
        weighted = taps * np.ascontiguousarray(precisions[:, channel::channels].T)[:, None]
        # The normal equations W'PW y = W'P means have five diagonals. Both sides get a spare frame at each end.
        bands, right = np.zeros((3, frames + 2)), np.zeros(frames + 2)
        for i in range(3):
            right[i : i + frames] += np.einsum("wt,tw->t", weighted[:, i], means[:, channel::channels])
            for j in range(i, 3):
                bands[j - i, i : i + frames] += np.einsum("wt,wt->t", weighted[:, i], taps[:, j])
        trajectory[:, channel] = solveh_banded(bands[:, 1:-1], right[1:-1], lower=True)
    return trajectory

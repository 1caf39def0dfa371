"""One polynomial for each state and target, shrunk toward a shared one, with its order chosen by BIC."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

LEVEL_PRIOR = 10.0  # frames; a state's constant takes far less data to learn than its slopes
JITTER = 1e-6  # per frame; bottleneck units can be dead, or copies of one another
TINY = 1e-12
CHUNK = 1 << 14  # frames expanded at once


class Polynomials(NamedTuple):
    """Sums of element-wise powers: order P in N features has P x N + 1 coefficients."""

    coefficients: np.ndarray  # (states, max order x N + 1, targets); zero above the chosen order
    orders: np.ndarray  # (states, targets)

    def __call__(self, features: np.ndarray, states: np.ndarray) -> np.ndarray:
        """(frames, targets) from (frames, N) features and (frames,) states."""
        order = (self.coefficients.shape[1] - 1) // features.shape[1]
        values = np.empty((len(states), self.coefficients.shape[2]), np.float32)
        for coefficients, frames in zip(self.coefficients, frames_by_state(states, len(self.orders)), strict=True):
            for chunk in _chunks(frames):
                values[chunk] = powers(features[chunk], order) @ coefficients
        return values


class _Sums(NamedTuple):
    """All that least squares needs to know of some frames. X is their powers and y their targets."""

    xx: np.ndarray  # (terms, terms); [0, 0] counts the frames
    xy: np.ndarray  # (terms, targets)
    yy: np.ndarray  # (targets,)

    @classmethod
    def of(cls, features: np.ndarray, targets: np.ndarray, frames: np.ndarray, order: int) -> "_Sums":
        terms = order * features.shape[1] + 1
        xx, xy, yy = np.zeros((terms, terms)), np.zeros((terms, targets.shape[1])), np.zeros(targets.shape[1])
        for chunk in _chunks(frames):
            x, y = powers(features[chunk], order), targets[chunk].astype(np.float64)
            xx += x.T @ x
            xy += x.T @ y
            yy += (y * y).sum(axis=0)
        return cls(xx, xy, yy)

    def first(self, terms: int) -> "_Sums":
        return _Sums(self.xx[:terms, :terms], self.xy[:terms], self.yy)

    def squared_error(self, coefficients: np.ndarray) -> np.ndarray:
        return np.maximum(self.yy + (coefficients * (self.xx @ coefficients - 2 * self.xy)).sum(axis=0), 0)


class _Prior(NamedTuple):
    """The polynomial of one order that fits all states together, and how firmly it holds each state's."""

    coefficients: np.ndarray  # (terms, targets)
    penalty: np.ndarray  # (terms, terms)
    variances: np.ndarray  # (targets,) of its errors

    @classmethod
    def of(cls, pooled: _Sums, ridge: float) -> "_Prior":
        frames = max(1.0, pooled.xx[0, 0])
        moments = pooled.xx / frames + JITTER * np.eye(len(pooled.xx))
        coefficients = np.linalg.solve(moments, pooled.xy / frames)
        # As if the state had `ridge` more frames, spread like all frames, that lay on the shared polynomial.
        level = np.outer(moments[0], moments[0]) / moments[0, 0]
        penalty = ridge * (moments - level) + min(ridge, LEVEL_PRIOR) * level
        return cls(coefficients, penalty, pooled.squared_error(coefficients) / frames)


def fit_polynomials(
    features: np.ndarray, targets: np.ndarray, frames: Sequence[np.ndarray], max_order: int, ridge: float
) -> Polynomials:
    """Fit (frames, targets) values from standardised (frames, N) features. `frames` lists each state's rows."""
    sizes = [order * features.shape[1] + 1 for order in range(max_order + 1)]
    pooled = _Sums.of(features, targets, np.concatenate(frames), max_order)
    priors = [_Prior.of(pooled.first(terms), ridge) for terms in sizes]
    coefficients = np.zeros((len(frames), sizes[-1], targets.shape[1]), np.float32)
    orders = np.zeros((len(frames), targets.shape[1]), np.int64)
    for state, rows in enumerate(frames):
        sums = _Sums.of(features, targets, rows, max_order)
        fits = [_fit(sums.first(terms), prior, ridge) for terms, prior in zip(sizes, priors, strict=True)]
        orders[state] = np.argmin([criterion for _, criterion in fits], axis=0)
        for order, (fitted, _) in enumerate(fits):
            chosen = orders[state] == order
            coefficients[state][: len(fitted), chosen] = fitted[:, chosen]
    return Polynomials(coefficients, orders)


def _fit(sums: _Sums, prior: _Prior, ridge: float) -> tuple[np.ndarray, np.ndarray]:
    """(terms, targets) coefficients and their (targets,) BIC.

    The prior's frames count in the likelihood, and only the coefficients that it leaves free count in the penalty.
    Otherwise a rare state could never afford its slopes, and would ignore the features.
    """
    inverse = np.linalg.inv(sums.xx + prior.penalty)
    change = inverse @ (sums.xy - sums.xx @ prior.coefficients)
    coefficients = prior.coefficients + change
    error = sums.squared_error(coefficients) + (change * (prior.penalty @ change)).sum(axis=0) + ridge * prior.variances
    frames = sums.xx[0, 0] + ridge
    free_coefficients = (inverse * sums.xx).sum()
    return coefficients, frames * np.log(error / frames + TINY) + free_coefficients * np.log(max(frames, 2))


def powers(features: np.ndarray, order: int) -> np.ndarray:
    """(frames, N) to float64 (frames, order x N + 1): ones, the features, their squares..."""
    columns = [np.ones((len(features), 1))]
    for _ in range(order):
        columns.append(columns[-1] * features)
    return np.hstack(columns)


def frames_by_state(states: np.ndarray, count: int) -> list[np.ndarray]:
    return np.split(np.argsort(states, kind="stable"), np.cumsum(np.bincount(states, minlength=count))[:-1])


def _chunks(frames: np.ndarray) -> Iterator[np.ndarray]:
    return (frames[first : first + CHUNK] for first in range(0, len(frames), CHUNK))

"""The tandem GVP-HMM of Xie, Liu and Wang (2016): articulatory Gaussians that vary with bottleneck features.

Each state has a polynomial for each target, which is shrunk toward a shared one, with its order chosen by BIC.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from aaitk.align.hmm import STATES_PER_PHONE, AcousticModel, even_states
from aaitk.align.phone_set import PhoneSet
from aaitk.config.system import GvpSettings
from aaitk.dsp.dynamics import VARIANCE_RANGE, mlpg, with_dynamics
from aaitk.errors import AaitkError, logger
from aaitk.io.interval import Interval

LEVEL_PRIOR = 10.0  # frames; a state's constant takes far less data to learn than its slopes
JITTER = 1e-6  # per frame; bottleneck units can be dead, or copies of one another
TINY = 1e-12
CHUNK = 1 << 14  # frames expanded at once
# Normalised MFCCs (T, 39), bottleneck features (T, N), z-scored positions (T, C), which are usable (T, C), phones.
TrainingUtterance = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Sequence[Interval]]


class Standardiser(NamedTuple):
    """All (N,). Features are held to the range seen in training, beyond which polynomials run wild."""

    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, features: np.ndarray) -> "Standardiser":
        mean, scale = features.mean(axis=0, dtype=np.float64), features.std(axis=0, dtype=np.float64)
        values = features.min(axis=0), features.max(axis=0), mean, np.where(scale > 1e-8, scale, 1)
        return cls(*np.array(values, np.float32))

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return (np.clip(features, self.low, self.high) - self.mean) / self.scale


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


@dataclass(frozen=True)
class GvpHmm:
    """Three states a phone. The articulatory targets are the 3C statics, deltas and double deltas."""

    settings: GvpSettings
    phone_set: PhoneSet
    acoustic_model: AcousticModel
    standardise: Standardiser
    means: Polynomials
    variances: np.ndarray  # (states, 3C)
    variance_scales: Polynomials

    @classmethod
    def fit(cls, settings: GvpSettings, phone_set: PhoneSet, utterances: Iterable[TrainingUtterance]) -> "GvpHmm":
        """Reads the utterances once, and holds about 1 kB for each of their frames."""
        parts = [
            (
                np.asarray(acoustic, np.float32),
                np.asarray(auxiliary, np.float32),
                with_dynamics(np.where(mask, statics, np.nan).astype(np.float32)),
                *phone_set.frame_runs(phones, len(acoustic)),
            )
            for acoustic, auxiliary, statics, mask, phones in utterances
        ]
        if not parts:
            raise AaitkError("no training utterance has phone labels, which a GVP-HMM needs; add transcripts or labels")
        acoustic, auxiliary, targets, phones, lengths = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        del parts

        states = even_states(phones, lengths)
        acoustic_model = AcousticModel.estimate(len(phone_set.phones), acoustic, states)
        for _ in range(settings.passes):
            states = acoustic_model.states_within(phones, lengths, acoustic)
            acoustic_model = AcousticModel.estimate(len(phone_set.phones), acoustic, states)

        standardise = Standardiser.of(auxiliary)
        features, count = standardise(auxiliary), STATES_PER_PHONE * len(phone_set.phones)
        groups = _columns_by_mask(targets)
        frames = frames_by_state(states, count)

        def fit(values: np.ndarray, max_order: int) -> Polynomials:
            coefficients = np.zeros((count, max_order * features.shape[1] + 1, values.shape[1]), np.float32)
            orders = np.zeros((count, values.shape[1]), np.int64)
            for columns, usable in groups:
                rows = [state_rows[usable[state_rows]] for state_rows in frames]
                fitted = fit_polynomials(features, values[:, columns], rows, max_order, settings.ridge)
                coefficients[:, :, columns], orders[:, columns] = fitted
            return Polynomials(coefficients, orders)

        means = fit(targets, settings.max_order)
        squared_errors = (targets - means(features, states)) ** 2
        variances = np.maximum(fit(squared_errors, 0).coefficients[:, 0], VARIANCE_RANGE[0])
        variance_scales = fit(squared_errors / variances[states], settings.max_order)
        for name, polynomials in (("means", means), ("variance scales", variance_scales)):
            shares = np.bincount(polynomials.orders.ravel(), minlength=settings.max_order + 1) / polynomials.orders.size
            listed = ", ".join(f"{order} in {share:.0%}" for order, share in enumerate(shares))
            logger.info("Orders of the %s: %s", name, listed)
        return cls(settings, phone_set, acoustic_model, standardise, means, variances, variance_scales)

    def gaussians(self, auxiliary: np.ndarray, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The (T, 3C) means and variances for (T, N) features in (T,) states."""
        features = self.standardise(auxiliary)
        scales = np.maximum(self.variance_scales(features, states), self.settings.variance_floor)
        return self.means(features, states), self.variances[states] * scales

    def generate(self, acoustic: np.ndarray, auxiliary: np.ndarray, phones: Sequence[Interval]) -> np.ndarray:
        """(T, C) positions. The phones keep their times; the acoustics alone place the states within each."""
        states = self.acoustic_model.states_within(*self.phone_set.frame_runs(phones, len(acoustic)), acoustic)
        return mlpg(*self.gaussians(auxiliary, states))

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        arrays = {
            "acoustic_weights": self.acoustic_model.weights,
            "acoustic_biases": self.acoustic_model.biases,
            "standardiser": np.stack(self.standardise),
            "mean_coefficients": self.means.coefficients,
            "mean_orders": self.means.orders,
            "variances": self.variances,
            "scale_coefficients": self.variance_scales.coefficients,
            "scale_orders": self.variance_scales.orders,
        }
        return {"settings": self.settings.model_dump(), "phones": self.phone_set.phones}, arrays

    @classmethod
    def from_state(cls, description: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> "GvpHmm":
        return cls(
            GvpSettings(**description["settings"]),
            PhoneSet(description["phones"]),
            AcousticModel(arrays["acoustic_weights"], arrays["acoustic_biases"]),
            Standardiser(*arrays["standardiser"]),
            Polynomials(arrays["mean_coefficients"], arrays["mean_orders"]),
            arrays["variances"],
            Polynomials(arrays["scale_coefficients"], arrays["scale_orders"]),
        )


def _columns_by_mask(targets: np.ndarray) -> list[tuple[list[int], np.ndarray]]:
    """Groups of columns that can be fitted together, each with the (frames,) in which they are all known."""
    channels = targets.shape[1] // 3
    usable = np.isfinite(targets).reshape(len(targets), 3, channels).all(axis=1)
    groups: dict[bytes, list[int]] = {}
    for column in range(3 * channels):
        groups.setdefault(usable[:, column % channels].tobytes(), []).append(column)
    return [(columns, usable[:, columns[0]]) for columns in groups.values()]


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

"""The tandem GVP-HMM of Xie, Liu and Wang (2016): articulatory Gaussians that vary with bottleneck features."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from aaitk.align.hmm import STATES_PER_PHONE, AcousticModel, even_states
from aaitk.align.phone_set import PhoneSet
from aaitk.config.system import GvpSettings
from aaitk.dsp.dynamics import VARIANCE_RANGE, mlpg, with_dynamics
from aaitk.errors import AaitkError, logger
from aaitk.gvp.polynomials import Polynomials, fit_polynomials, frames_by_state
from aaitk.io.interval import Interval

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

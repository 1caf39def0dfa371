"""One visit's EMA made fit to measure. A lost coil is rebuilt by a map learnt from the talker's good stretches."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from aaitk.dsp.indices import at_most
from aaitk.ema.anatomy import sensor_positions
from aaitk.ema.palate import Palate, with_constrictions
from aaitk.ema.signals import bridged, signals_of
from aaitk.errors import logger, option
from aaitk.io.sweep import REBUILT_SUFFIX
from aaitk.trajectories import Trajectories

CONTEXT_S = (-0.1, -0.04, 0.04, 0.1)
STEP_S = 0.03  # between the moments that are learnt from
LEAST_S, MOST_MOMENTS = 20, 30_000
POSITION_WEIGHT, MOVEMENT_WEIGHT, SOUND_WEIGHT = 2, 0.4, 5  # of each input, but of the sound as a whole
BENDS, BEND_WEIGHT = 800, 0.5  # random rectified sums of the coils' inputs, which let a linear fit follow curves
RIDGE = 0.01
LEAST_SCALE = 0.01
HELD_OUT_SHARE = 0.2  # the last of the good stretches, on which the error is measured
JOIN_S = 0.08  # over which the map's error at a gap's edge fades
SAMPLES_PER_BLOCK = 4096


@dataclass(frozen=True)
class Take:
    track: Trajectories  # NaN where a sensor is lost
    sound: Trajectories | None = None  # features of the audio, on the same clock

    @cached_property
    def measured(self) -> dict[str, np.ndarray]:
        """Sensor -> (samples,) bool."""
        return {sensor: np.isfinite(path).all(axis=1) for sensor, path in sensor_positions(self.track).items()}

    @cached_property
    def paths(self) -> dict[str, np.ndarray]:
        """Sensor -> (samples, 3) mm without gaps, since a moment's context may reach into one."""
        return {name: np.apply_along_axis(bridged, 0, path) for name, path in sensor_positions(self.track).items()}


class Cues(NamedTuple):
    """What a map is given."""

    sensors: tuple[str, ...]
    sound: bool

    def at(self, take: Take, samples: np.ndarray) -> np.ndarray:
        """(samples, inputs): the sensors' positions, then their movements over the context, then the sound."""
        paths, rate = [take.paths[sensor] for sensor in self.sensors], take.track.rate
        parts = [path[samples] for path in paths]
        for shift in CONTEXT_S:
            parts += [path.take(samples + round(shift * rate), axis=0, mode="clip") - path[samples] for path in paths]
        if self.sound and (sound := take.sound):
            times = np.clip(take.track.start + samples / rate, sound.start, sound.times[-1])
            parts.append(sound.at(times).astype(np.float32))
        return np.hstack(parts)


class CoilMap:
    """Ridge regression from (moments, inputs) to one coil's (moments, 3) positions."""

    def __init__(self, cues: Cues, inputs: np.ndarray, positions: np.ndarray) -> None:
        axes = 3 * len(cues.sensors)
        coils = np.repeat([POSITION_WEIGHT, MOVEMENT_WEIGHT], [axes, axes * len(CONTEXT_S)])
        heard = inputs.shape[1] - len(coils)
        weights = np.concatenate([coils, np.full(heard, SOUND_WEIGHT / np.sqrt(max(1, heard)))])
        self._mean, self._gain = inputs.mean(axis=0), weights / np.maximum(inputs.std(axis=0), LEAST_SCALE)
        rng, bends = np.random.default_rng(0), BENDS if axes else 0
        self._directions = (rng.normal(size=(len(coils), bends)) / np.linalg.norm(coils)).astype(np.float32)
        self._offsets = rng.normal(0, 0.5, bends).astype(np.float32)

        terms, self._centre = self._terms(inputs), positions.mean(axis=0)
        offsets, first = positions - self._centre, round(len(terms) * (1 - HELD_OUT_SHARE))
        early, late = terms[:first], terms[first:]
        squares = early.T @ early + RIDGE * len(terms) * np.eye(terms.shape[1])
        misses = late @ np.linalg.solve(squares, early.T @ offsets[:first]) - offsets[first:]
        self.error = float(np.sqrt((misses[:, :2] ** 2).mean(axis=0)).mean())  # mm, the mean RMSE of x and y
        self._weights = np.linalg.solve(squares + late.T @ late, terms.T @ offsets).astype(np.float32)

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return self._terms(inputs) @ self._weights + self._centre

    def _terms(self, inputs: np.ndarray) -> np.ndarray:
        scaled = (inputs - self._mean) * self._gain.astype(np.float32)
        bends = np.maximum(0, scaled[:, : len(self._directions)] @ self._directions + self._offsets)
        constant = np.full((len(scaled), 1), 10, np.float32)  # large, so that the ridge hardly holds it back
        return np.hstack([scaled, BEND_WEIGHT * bends, constant])


class Rebuilder:
    """Learns from one talker's takes of one visit. A map is fitted when a gap first needs it."""

    def __init__(self, takes: Sequence[Take]) -> None:
        self._takes, self.map_for = takes, cache(self._fit)
        self.errors: dict[str, float] = defaultdict(float)  # mm, of each sensor's worst map

    def rebuilt(self, take: Take) -> Trajectories:
        """A gap stays where no other coil is measured, or where there is too little to learn from."""
        track, estimates = take.track, dict[str, np.ndarray]()
        for sensor, measured in take.measured.items():
            if not measured.all() and len(take.measured) > 1:
                path = _joined(self._estimate(take, sensor), take.paths[sensor], measured, track.rate)
                path[measured] = take.paths[sensor][measured]
                estimates |= {f"{sensor}_{axis}": signal for axis, signal in zip("xyz", path.T, strict=True)}
        return replace(track, values=np.column_stack([estimates.get(name, track[name]) for name in track.channels]))

    def _estimate(self, take: Take, sensor: str) -> np.ndarray:
        """(samples, 3) mm in the sensor's gaps and at their edges, and NaN elsewhere."""
        lost, others = ~take.measured[sensor], [name for name in take.measured if name != sensor]
        estimate = np.full((len(lost), 3), np.nan, np.float32)
        wanted = np.flatnonzero(np.convolve(lost, np.ones(3))[1:-1])
        present = np.column_stack([take.measured[name][wanted] for name in others])
        for pattern in np.unique(present[lost[wanted]], axis=0):
            cues = Cues(tuple(compress(others, pattern)), take.sound is not None)
            if cues.sensors and (found := self.map_for(sensor, cues)):
                samples = wanted[(present == pattern).all(axis=1)]
                for block in np.array_split(samples, len(samples) // SAMPLES_PER_BLOCK + 1):
                    estimate[block] = found(cues.at(take, block))
        return estimate

    def _fit(self, sensor: str, cues: Cues) -> CoilMap | None:
        needed, good = (sensor, *cues.sensors), []
        for take in self._takes:
            if take.measured.keys() >= set(needed) and (take.sound or not cues.sound):
                moments = np.arange(0, len(take.track.values) - 1, STEP_S * take.track.rate).astype(int)
                good.append((take, moments[np.all([take.measured[name][moments] for name in needed], axis=0)]))
        count = sum(len(moments) for _, moments in good)
        if count * STEP_S < LEAST_S:
            return None
        good = [(take, own[at_most(len(own), len(own) * MOST_MOMENTS // count + 1)]) for take, own in good]
        inputs = np.vstack([cues.at(take, own) for take, own in good])
        found = CoilMap(cues, inputs, np.vstack([take.paths[sensor][own] for take, own in good]))
        self.errors[sensor] = max(self.errors[sensor], found.error)
        return found


def _joined(estimate: np.ndarray, path: np.ndarray, measured: np.ndarray, rate: float) -> np.ndarray:
    """The (samples, 3) estimate, bent to meet the measured `path` at each edge of a gap."""
    edges, samples = np.flatnonzero(measured & np.isfinite(estimate[:, 0])), np.arange(len(path))
    if not len(edges):
        return estimate
    following = np.searchsorted(edges, samples)
    away = np.abs(samples - edges.take([following - 1, following], mode="clip")).min(axis=0) / rate
    misses = np.column_stack([np.interp(samples, edges, miss) for miss in (path - estimate)[edges].T])
    return (estimate + np.exp(-away / JOIN_S)[:, None] * misses).astype(np.float32)


def cleaned(
    talker: str, takes: Sequence[Take], rebuild: bool, cutoff_hz: float, palate: Palate | None
) -> Iterator[Trajectories]:
    """Each take's signals; with `rebuild`, also a channel for each sensor that is 1 where it was rebuilt."""
    rebuilder, filled, left = Rebuilder(takes), Counter[str](), Counter[str]()
    for take in takes:
        track = rebuilder.rebuilt(take) if rebuild else take.track
        signals, rebuilt = signals_of(track, cutoff_hz), dict.fromkeys(track.origin.rebuilt)
        for sensor, measured in Take(track).measured.items():
            marks, name = measured & ~take.measured[sensor], sensor + REBUILT_SUFFIX
            filled[sensor] += marks.sum() / track.rate
            left[sensor] += (~measured).sum() / track.rate
            rebuilt |= {sensor: None} if marks.any() else {}
            if rebuild:
                signals[name] = np.fmax(marks, signals.get(name, 0), dtype=np.float32)
        hertz = cutoff_hz if 0 < cutoff_hz < track.rate / 2 else track.origin.filtered_hz
        origin = replace(track.origin, cleaned=True, filtered_hz=hertz, rebuilt=tuple(rebuilt))
        values = np.column_stack([*signals.values()])
        track = replace(track, values=values, channels=tuple(signals), origin=origin, deviations=None)
        yield with_constrictions(track, palate) if palate else track
    for sensor, seconds in (+filled).items():
        error = f"on good stretches held out, the error is {rebuilder.errors[sensor]:.1f} mm"
        logger.info("%s: rebuilt %.2f s of %s; %s", talker, seconds, sensor, error)
    if gaps := ", ".join(f"{seconds:.2f} s of {sensor}" for sensor, seconds in (+left).items()):
        remedy = f"{option('rebuild', True)} may fill them"
        why = "rebuilding needs another coil, and 20 s of good speech" if rebuild else remedy
        logger.info("%s: gaps remain in %s; %s", talker, gaps, why)

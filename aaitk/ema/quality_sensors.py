"""Faults that show in one sensor within one utterance: dead channels, dropouts and spikes."""

from collections.abc import Iterator, Mapping

import numpy as np

from aaitk.dsp.runs import runs
from aaitk.ema.anatomy import TONGUE
from aaitk.ema.quality_report import THROUGHOUT, Finding, Kind
from aaitk.io.ema_columns import ARTICULATORS

EDGE_S = 0.03  # a device's first sample may come this long after the audio's
SPIKE_MM, SPIKE_REACH_S = 3, 0.02  # from the median of the samples this near
JUMP_MM_PER_S = 1500  # tongues reach about 600
FARTHEST_MM = 45  # from the sensor's median position
STUCK_S, UNSTUCK_MM = 0.1, 1  # a repeated value that ends in a step is the device's doing
STILL_MM, STILL_SHARE = 0.5, 0.15  # standard deviation, and as a share of the liveliest other sensor's
MERGE_S = 0.3  # between two faults this close, the samples are not trusted either
MARGIN_S = 0.02


def check_sensor(
    utterance: str, sensor: str, positions: np.ndarray, middle: np.ndarray, rate: float
) -> Iterator[Finding]:
    """`positions` is (samples, 3) mm, and so is `middle`, the median of the seconds around each sample."""
    duration = len(positions) / rate
    missing = ~np.isfinite(positions).all(axis=1)
    if missing.all():
        yield Finding(Kind.DEAD, utterance, "never measured", sensor)
        return
    moves = sensor in ARTICULATORS  # a reference sensor is meant to stand still
    if moves and duration > STUCK_S and not np.ptp(positions[~missing, :2], axis=0).all():
        yield Finding(Kind.DEAD, utterance, "never moves", sensor, THROUGHOUT)
        return

    steps = _length(np.diff(positions, axis=0))
    filled = _filled_in(positions, steps, rate) if moves else np.zeros(len(positions), bool)
    gaps = [(a, b) for a, b in runs(missing | filled) if b / rate > EDGE_S and a / rate < duration - EDGE_S]
    if gaps:
        lost = sum(end - start for start, end in gaps) / rate
        detail = f"{lost:.2f} s lost, first at {gaps[0][0] / rate:.2f} s"
        # Gaps that the device marked need no mask: the targets bridge the short ones and leave out the long ones.
        yield Finding(Kind.DROPOUT, utterance, detail, sensor, _stretches(filled, rate))

    positions = np.where(filled[:, None], np.nan, positions)
    wild = _spikes(positions, rate) | (_length(positions - middle) > FARTHEST_MM)
    wild[1:] |= (steps > max(SPIKE_MM, JUMP_MM_PER_S / rate)) & ~filled[1:] & ~filled[:-1]
    if stretches := _stretches(wild, rate):
        detail = f"moves as no articulator can, first at {wild.argmax() / rate:.2f} s"
        yield Finding(Kind.SPIKE, utterance, detail, sensor, stretches)


def find_still(utterance: str, positions: Mapping[str, np.ndarray]) -> Iterator[Finding]:
    """Coils that only jitter while the others speak. Lips and jaws may truly be that still."""
    measured = {
        name: path[np.isfinite(path).all(axis=1)] for name, path in positions.items() if name in (*TONGUE, "LL")
    }
    spreads = {name: float(np.linalg.norm(path.std(axis=0))) for name, path in measured.items() if len(path) > 1}
    for sensor, spread in spreads.items():
        if sensor in TONGUE and spread < min(STILL_MM, STILL_SHARE * max(spreads.values())):
            yield Finding(Kind.DEAD, utterance, "lies still while the others move", sensor, THROUGHOUT)


def _filled_in(positions: np.ndarray, steps: np.ndarray, rate: float) -> np.ndarray:
    """(samples,) bool: where a device wrote zeros, or repeated its last value, in place of a gap."""
    filled = np.zeros(len(positions), bool)
    for start, end in runs(steps == 0):
        abrupt = (end < len(steps) and steps[end] > UNSTUCK_MM) or (start > 0 and steps[start - 1] > UNSTUCK_MM)
        if abrupt and (end - start >= STUCK_S * rate or not positions[start].any()):
            filled[start : end + 1] = True
    return filled


def _spikes(positions: np.ndarray, rate: float) -> np.ndarray:
    """(samples,) bool: far from the running median, which is computed only where the path bends sharply."""
    reach = max(1, round(SPIKE_REACH_S * rate))
    padded = np.pad(positions, ((reach, reach), (0, 0)), mode="reflect", reflect_type="odd")
    bend = positions - (padded[: -2 * reach] + padded[2 * reach :]) / 2
    suspects = np.flatnonzero(_length(bend) > SPIKE_MM / 2)
    windows = np.lib.stride_tricks.sliding_window_view(padded, 2 * reach + 1, axis=0)[suspects]
    spikes = np.zeros(len(positions), bool)
    spikes[suspects] = _length(positions[suspects] - np.sort(windows, axis=2)[:, :, reach]) > SPIKE_MM
    return spikes


def _stretches(bad: np.ndarray, rate: float) -> tuple[tuple[float, float], ...]:
    """The bad samples as merged and slightly widened (start, end) seconds."""
    stretches: list[tuple[float, float]] = []
    for first, last in runs(bad):
        start, end = max(0, first / rate - MARGIN_S), min(len(bad) / rate, last / rate + MARGIN_S)
        if stretches and start - stretches[-1][1] < MERGE_S:
            start = stretches.pop()[0]
        stretches.append((start, end))
    return tuple(stretches)


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))

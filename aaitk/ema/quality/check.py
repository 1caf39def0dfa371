"""One pass over each speaker's recordings: the faults within each utterance, and a summary of it for the rest."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from aaitk.dsp.clock import FRAME_LENGTH, SAMPLE_RATE
from aaitk.dsp.indices import runs, spread
from aaitk.ema.anatomy import TONGUE, sensor_positions
from aaitk.ema.quality.findings import THROUGHOUT, Finding, Kind, QualityReport
from aaitk.ema.quality.placement import Placement, Whereabouts, block_centres, piece_centres
from aaitk.ema.quality.timing import Changes, PhoneSums, changes, find_lags, find_misfits, find_overrun, phone_sums
from aaitk.features.mfcc import mfcc
from aaitk.io.interval import Interval
from aaitk.io.sweep import ARTICULATORS
from aaitk.trajectories import Trajectories

FULL_SCALE, CLIPPED_SAMPLES = 0.99, 8  # a recording scaled to its peak has fewer samples there
LENGTH_TOLERANCE_S = 0.05

EDGE_S = 0.03  # a device's first sample may come this long after the audio's
SPIKE_MM, SPIKE_REACH_S = 3, 0.02  # from the median of the samples this near
JUMP_MM_PER_S = 1500  # tongues reach about 600
FARTHEST_MM = 45  # from the sensor's median position
STUCK_S, UNSTUCK_MM = 0.1, 1  # a repeated value that ends in a step is the device's doing
STILL_MM, STILL_SHARE = 0.5, 0.15  # standard deviation, and as a share of the liveliest other sensor's
MERGE_S = 0.3  # between two faults this close, the samples are not trusted either
MARGIN_S = 0.02


class Recorded(NamedTuple):
    name: str
    waveform: np.ndarray  # (samples,) at 16 kHz
    track: Trajectories
    phones: Sequence[Interval] | None = None


@dataclass
class _Summaries:
    """What is kept of one speaker's utterances, by utterance."""

    whereabouts: dict[str, Whereabouts] = field(default_factory=dict)
    changes: dict[str, Changes] = field(default_factory=dict)
    phones: dict[str, dict[str, PhoneSums]] = field(default_factory=dict)


def check_speaker(speaker: str, recordings: Iterable[Recorded], held_out: Collection[str] = ()) -> QualityReport:
    kept = _Summaries()
    findings = [finding for recording in recordings for finding in _check_utterance(recording, kept)]
    placement = Placement(speaker, kept.whereabouts, held_out)
    durations = {name: each.duration for name, each in kept.whereabouts.items()}
    report = QualityReport([*findings, *placement.findings()], {speaker: durations}, {speaker: placement.centres})
    if not report.ruinous():  # in a wrong unit, movements say nothing of the lag
        report.findings.extend(find_lags(speaker, kept.changes, held_out))
    report.findings.extend(find_misfits(kept.phones))
    return report


def _check_utterance(recording: Recorded, kept: _Summaries) -> Iterator[Finding]:
    utterance, waveform, track, phones = recording
    duration = len(track.values) / track.rate
    faults, kept.whereabouts[utterance], positions = check_coils(utterance, track)
    yield from faults

    excess = len(waveform) / SAMPLE_RATE - duration
    if abs(excess) > LENGTH_TOLERANCE_S:
        longer = "audio than EMA" if excess > 0 else "EMA than audio"
        yield Finding(Kind.LENGTH, utterance, f"{abs(excess) * 1000:.0f} ms more {longer}")
    if (clipped := np.count_nonzero(np.abs(waveform) >= FULL_SCALE)) >= CLIPPED_SAMPLES:
        yield Finding(Kind.CLIPPING, utterance, f"{clipped / SAMPLE_RATE * 1000:.1f} ms at full scale")
    if phones:
        yield from find_overrun(utterance, phones, len(waveform) / SAMPLE_RATE)
    if len(waveform) >= FRAME_LENGTH:
        spectra = mfcc(waveform)
        spectra = spectra - spectra.mean(axis=0)
        kept.changes[utterance] = changes(spectra, positions, track.rate)
        if phones:
            kept.phones[utterance] = phone_sums(spectra, phones)


def check_coils(utterance: str, track: Trajectories) -> tuple[list[Finding], Whereabouts, dict[str, np.ndarray]]:
    """The faults that show in one recording, where its coils sit, and their (samples, 3) positions less the faults."""
    duration = len(track.values) / track.rate
    positions = sensor_positions(track)
    pieces = {sensor: piece_centres(path, track.rate) for sensor, path in positions.items()}
    faults = [
        fault
        for sensor, path in positions.items()
        for fault in check_sensor(utterance, sensor, path, pieces[sensor], track.rate, track.start)
    ]
    dead = {fault.sensor for fault in faults if fault.kind is Kind.DEAD}
    faults += find_still(utterance, {sensor: path for sensor, path in positions.items() if sensor not in dead})
    for fault in faults:  # what is faulty says nothing of where the coil sits, or of the lag
        if fault.kind is Kind.DEAD:
            pieces[fault.sensor][:] = np.nan
        for start, end in fault.unusable:
            positions[fault.sensor][round(start * track.rate) : round(min(end, duration) * track.rate)] = np.nan
    blocks = {sensor: block_centres(path, track.rate) for sensor, path in positions.items()}
    return faults, Whereabouts(duration, pieces, blocks, track.start), positions


def find_glitches(utterance: str, track: Trajectories) -> list[Finding]:
    """Spikes, and what a device wrote in place of a gap. One recording is enough to tell them."""
    return [
        replace(fault, unusable=tuple((a + track.start, b + track.start) for a, b in fault.unusable))
        for sensor, path in sensor_positions(track).items()
        for fault in check_sensor(utterance, sensor, path, piece_centres(path, track.rate), track.rate)
        if fault.unusable and fault.kind is not Kind.DEAD
    ]


def check_sensor(
    utterance: str, sensor: str, positions: np.ndarray, pieces: np.ndarray, rate: float, start: float = 0
) -> Iterator[Finding]:
    """`positions` is (samples, 3) mm, `pieces` its `piece_centres`, and `start` its first sample's time."""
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
        lost = sum(b - a for a, b in gaps) / rate
        detail = f"{lost:.2f} s lost, first at {start + gaps[0][0] / rate:.2f} s"
        # Gaps that the device marked need no mask: the targets bridge the short ones and leave out the long ones.
        yield Finding(Kind.DROPOUT, utterance, detail, sensor, _stretches(filled, rate))

    positions = np.where(filled[:, None], np.nan, positions)
    middle = pieces[spread(len(pieces), len(positions))]
    wild = _spikes(positions, rate) | (_length(positions - middle) > FARTHEST_MM)
    wild[1:] |= (steps > max(SPIKE_MM, JUMP_MM_PER_S / rate)) & ~filled[1:] & ~filled[:-1]
    if stretches := _stretches(wild, rate):
        detail = f"moves as no articulator can, first at {start + wild.argmax() / rate:.2f} s"
        yield Finding(Kind.SPIKE, utterance, detail, sensor, stretches)


def find_still(utterance: str, positions: Mapping[str, np.ndarray]) -> Iterator[Finding]:
    """Coils that only jitter while the others speak. Lips and jaws may truly be that still."""
    measured = {
        name: path[np.isfinite(path).all(axis=1)] for name, path in positions.items() if name in (*TONGUE, "LL")
    }
    spreads = {name: float(np.linalg.norm(path.std(axis=0))) for name, path in measured.items() if len(path) > 1}
    for sensor, own in spreads.items():
        if sensor in TONGUE and own < min(STILL_MM, STILL_SHARE * max(spreads.values())):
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

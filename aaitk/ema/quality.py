"""The quality check: one pass over each speaker's recordings, keeping a summary of each."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from aaitk.data.directory import DataDir
from aaitk.dsp.clock import FRAME_LENGTH, SAMPLE_RATE
from aaitk.dsp.spread import spread
from aaitk.ema.anatomy import sensor_positions
from aaitk.ema.quality_labels import PhoneSums, find_misfits, find_overrun, phone_sums
from aaitk.ema.quality_lag import Changes, changes, find_lags
from aaitk.ema.quality_placement import Placement, Whereabouts, block_centres, piece_centres
from aaitk.ema.quality_report import Finding, Kind, QualityReport
from aaitk.ema.quality_sensors import check_sensor, find_still
from aaitk.features.mfcc import mfcc
from aaitk.io.interval import Interval
from aaitk.io.trajectories import Trajectories

FULL_SCALE, CLIPPED_SAMPLES = 0.99, 8  # a recording scaled to its peak has fewer samples there
LENGTH_TOLERANCE_S = 0.05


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


def check_corpus(data: DataDir) -> QualityReport:
    """Test texts have no say in what is usual, or their EMA would decide what is masked in training."""
    text_sets, reports = data.tables.get("utt2text_set", {}), []
    for speaker, utterances in data.spk2utt.items():
        tested = {each for each in utterances if text_sets.get(each, "").startswith("test")}
        recordings = (Recorded(each, data.audio(each), data.ema(each), data.phones(each)) for each in utterances)
        reports.append(check_speaker(speaker, recordings, tested if len(tested) < len(utterances) else ()))
    return QualityReport.joined(reports)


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
    positions = sensor_positions(track)
    pieces = {sensor: piece_centres(path, track.rate) for sensor, path in positions.items()}
    faults = [
        finding
        for sensor, path in positions.items()
        for finding in check_sensor(
            utterance, sensor, path, pieces[sensor][spread(len(pieces[sensor]), len(path))], track.rate
        )
    ]
    dead = {fault.sensor for fault in faults if fault.kind is Kind.DEAD}
    faults += find_still(utterance, {sensor: path for sensor, path in positions.items() if sensor not in dead})
    for fault in faults:  # what is faulty says nothing of where the coil sits, or of the lag
        if fault.kind is Kind.DEAD:
            pieces[fault.sensor][:] = np.nan
        for start, end in fault.unusable:
            positions[fault.sensor][round(start * track.rate) : round(min(end, duration) * track.rate)] = np.nan
    blocks = {sensor: block_centres(path, track.rate) for sensor, path in positions.items()}
    kept.whereabouts[utterance] = Whereabouts(duration, pieces, blocks)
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

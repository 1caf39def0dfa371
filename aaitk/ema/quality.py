"""The quality check: one pass over a data directory, keeping a few sums of each utterance."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from aaitk.data.directory import DataDir
from aaitk.dsp.clock import FRAME_LENGTH, SAMPLE_RATE
from aaitk.ema.anatomy import anatomy_doubts, centre, sensor_positions
from aaitk.ema.quality_labels import PhoneSums, find_misfits, find_overrun, phone_sums
from aaitk.ema.quality_lag import LagSums, find_lags, lag_sums, speaker_lag
from aaitk.ema.quality_placement import find_displaced, find_steps
from aaitk.ema.quality_report import Finding, Kind, QualityReport
from aaitk.ema.quality_sensors import check_sensor
from aaitk.features.mfcc import mfcc

FULL_SCALE, CLIPPED_SAMPLES = 0.99, 8  # a recording scaled to its peak has fewer samples there
LENGTH_TOLERANCE_S = 0.05


@dataclass
class _Sums:
    """What is kept of one speaker's utterances, by utterance."""

    durations: dict[str, float] = field(default_factory=dict)
    centres: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)
    lag: dict[str, LagSums] = field(default_factory=dict)
    phones: dict[str, dict[str, PhoneSums]] = field(default_factory=dict)


def check_corpus(data: DataDir) -> QualityReport:
    findings: list[Finding] = []
    centres = {}
    for speaker, utterances in data.spk2utt.items():
        sums = _Sums()
        found = [finding for utterance in utterances for finding in _check_utterance(data, utterance, sums)]
        centres[speaker] = _centres_by_sensor(sums, utterances)
        if doubts := anatomy_doubts({sensor: centre(rows) for sensor, rows in centres[speaker].items()}):
            findings += [Finding(Kind.GEOMETRY, speaker, doubt.detail) for doubt in doubts]
        is_standard = _standard_utterances(data, utterances)
        for sensor, rows in centres[speaker].items():
            found += find_displaced(sensor, rows, sums.durations, is_standard)
            found += find_steps(sensor, rows, utterances)
        if (lag := speaker_lag(list(sums.lag.values()))) is not None:
            found += find_lags(speaker, lag, sums.lag)
        findings += [*found, *find_misfits(sums.phones)]
    return QualityReport(len(data.utterances), findings, centres)


def _standard_utterances(data: DataDir, utterances: Sequence[str]) -> np.ndarray:
    """(utterances,) bool. Test texts are left out, or their EMA would decide what is masked in training."""
    text_sets = data.tables.get("utt2text_set", {})
    is_test = np.array([text_sets.get(utterance, "").startswith("test") for utterance in utterances])
    return is_test if is_test.all() else ~is_test


def _check_utterance(data: DataDir, utterance: str, sums: _Sums) -> Iterator[Finding]:
    track, waveform = data.ema(utterance), data.audio(utterance)
    positions = sensor_positions(track)
    duration = sums.durations[utterance] = len(track.values) / track.rate
    sums.centres[utterance] = {sensor: centre(path) for sensor, path in positions.items()}
    for sensor, path in positions.items():
        middle = sums.centres[utterance][sensor]
        for finding in check_sensor(utterance, sensor, path, middle, track.rate):
            if finding.kind is Kind.DEAD:
                middle[:] = np.nan  # it says nothing of where the coil sits
            yield finding

    excess = len(waveform) / SAMPLE_RATE - duration
    if abs(excess) > LENGTH_TOLERANCE_S:
        longer = "audio than EMA" if excess > 0 else "EMA than audio"
        yield Finding(Kind.LENGTH, utterance, f"{abs(excess) * 1000:.0f} ms more {longer}")
    if (clipped := np.count_nonzero(np.abs(waveform) >= FULL_SCALE)) >= CLIPPED_SAMPLES:
        yield Finding(Kind.CLIPPING, utterance, f"{clipped / SAMPLE_RATE * 1000:.1f} ms at full scale")
    if phones := data.phones(utterance):
        yield from find_overrun(utterance, phones, len(waveform) / SAMPLE_RATE)
    if len(waveform) >= FRAME_LENGTH:
        spectra = mfcc(waveform)
        spectra = spectra - spectra.mean(axis=0)
        sums.lag[utterance] = lag_sums(spectra, positions, track.rate)
        if phones:
            sums.phones[utterance] = phone_sums(spectra, phones)


def _centres_by_sensor(sums: _Sums, utterances: Sequence[str]) -> dict[str, np.ndarray]:
    """Sensor -> (utterances, 3) mm, NaN where an utterance lacks it."""
    sensors = dict.fromkeys(sensor for centres in sums.centres.values() for sensor in centres)
    absent = np.full(3, np.nan)
    return {sensor: np.array([sums.centres[key].get(sensor, absent) for key in utterances]) for sensor in sensors}

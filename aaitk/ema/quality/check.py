"""The check of a speaker who is to be trained on: the coils, and how the audio and the labels fit the EMA."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from aaitk.dsp.clock import FRAME_LENGTH, SAMPLE_RATE
from aaitk.ema.quality.coils import check_coils
from aaitk.ema.quality.findings import Finding, Kind, QualityReport
from aaitk.ema.quality.placement import Placement
from aaitk.ema.quality.timing import changes, find_lags, find_misfits, phone_sums
from aaitk.features.mfcc import mfcc
from aaitk.io.interval import Interval
from aaitk.trajectories import Trajectories

FULL_SCALE, CLIPPED_SAMPLES = 0.99, 8  # a recording scaled to its peak has fewer samples there
LENGTH_TOLERANCE_S = 0.05
OVERRUN_S = 0.1


class Recorded(NamedTuple):
    name: str
    waveform: np.ndarray  # (samples,) at 16 kHz
    track: Trajectories
    phones: Sequence[Interval] | None = None


def check_speaker(speaker: str, recordings: Iterable[Recorded], held_out: Collection[str] = ()) -> QualityReport:
    """Only summaries of each recording are kept in memory. Those `held_out` have no say in what is usual."""
    findings, places, movements, sounds = [], {}, {}, {}
    for name, waveform, track, phones in recordings:
        faults, places[name], positions = check_coils(name, track)
        findings += [*faults, *_audio_faults(name, waveform, places[name].duration, phones or ())]
        if len(waveform) >= FRAME_LENGTH:
            spectra = mfcc(waveform)
            spectra = spectra - spectra.mean(axis=0)
            movements[name] = changes(spectra, positions, track.rate)
            sounds[name] = phone_sums(spectra, phones or ())
    report = Placement(speaker, places, held_out).report(findings)
    if not report.ruinous():  # in a wrong unit, movements say nothing of the lag
        report.findings.extend(find_lags(speaker, movements, held_out))
    report.findings.extend(find_misfits(sounds))
    return report


def _audio_faults(name: str, waveform: np.ndarray, ema_s: float, phones: Sequence[Interval]) -> Iterator[Finding]:
    audio_s = len(waveform) / SAMPLE_RATE
    if abs(audio_s - ema_s) > LENGTH_TOLERANCE_S:
        longer = "audio than EMA" if audio_s > ema_s else "EMA than audio"
        yield Finding(Kind.LENGTH, name, f"{abs(audio_s - ema_s) * 1000:.0f} ms more {longer}")
    if (clipped := np.count_nonzero(np.abs(waveform) >= FULL_SCALE)) >= CLIPPED_SAMPLES:
        yield Finding(Kind.CLIPPING, name, f"{clipped / SAMPLE_RATE * 1000:.1f} ms at full scale")
    if (overrun := max((phone.end for phone in phones), default=0) - audio_s) > OVERRUN_S:
        yield Finding(Kind.LABELS, name, f"they end {overrun:.2f} s after the audio")

"""Whether phone labels belong to their audio."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from aaitk.align.phone_set import base_phone
from aaitk.dsp.clock import FRAME_RATE
from aaitk.ema.quality_report import Finding, Kind
from aaitk.io.interval import Interval

OVERRUN_S = 0.1
MIN_OTHER_FRAMES = 10  # of a phone elsewhere, to know how it sounds
MIN_JUDGED_FRAMES, MIN_JUDGED_SHARE = 100, 0.6
MIN_CORRELATION = 0.15  # between the spectra heard and those that the labels lead one to expect


@dataclass(frozen=True)
class PhoneSums:
    """Sums over the frames of one phone."""

    frames: int
    spectrum: np.ndarray  # (bands,)
    squares: float


def find_overrun(utterance: str, phones: Sequence[Interval], duration: float) -> Iterator[Finding]:
    overrun = max(phone.end for phone in phones) - duration
    if overrun > OVERRUN_S:
        yield Finding(Kind.LABELS, utterance, f"they end {overrun:.2f} s after the audio")


def phone_sums(spectra: np.ndarray, phones: Sequence[Interval]) -> dict[str, PhoneSums]:
    """From (frames, bands) log spectra with zero mean."""
    parts = defaultdict(list)
    for start, end, label in phones:
        # Stress and tone digits hardly change the spectrum, and would thin out the examples.
        parts[base_phone(label)].append(spectra[max(0, round(start * FRAME_RATE)) : round(end * FRAME_RATE)])
    frames = {label: np.concatenate(pieces) for label, pieces in parts.items()}
    return {label: PhoneSums(len(x), x.sum(axis=0), float((x**2).sum())) for label, x in frames.items()}


def find_misfits(sums: Mapping[str, Mapping[str, PhoneSums]]) -> Iterator[Finding]:
    """Utterances whose phones sound nothing like the same phones in the speaker's other utterances."""
    frames: dict[str, int] = defaultdict(int)
    spectra: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(1))
    for phones in sums.values():
        for label, own in phones.items():
            frames[label] += own.frames
            spectra[label] = spectra[label] + own.spectrum
    for utterance, phones in sums.items():
        known = [label for label, own in phones.items() if frames[label] - own.frames >= MIN_OTHER_FRAMES]
        counts = np.array([phones[label].frames for label in known])
        if counts.sum() < max(MIN_JUDGED_FRAMES, MIN_JUDGED_SHARE * sum(own.frames for own in phones.values())):
            continue
        heard = np.array([phones[label].spectrum for label in known])
        others = np.array([frames[label] for label in known]) - counts
        expected = (np.array([spectra[label] for label in known]) - heard) / others[:, None]
        expected -= np.average(expected, axis=0, weights=counts)
        scale = np.sqrt(counts @ (expected**2).sum(axis=1) * sum(phones[label].squares for label in known))
        if (expected * heard).sum() < MIN_CORRELATION * scale:
            yield Finding(Kind.LABELS, utterance, "its phones sound unlike those of the speaker's other utterances")

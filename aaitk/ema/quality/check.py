"""The check of a speaker who is to be trained on: the coils, and whether the EMA and the labels fit the audio.

The lag of the EMA is the shift at which changes in the spectrum best explain the sensors' movements.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from aaitk.align.phone_set import base_phone
from aaitk.dsp.clock import FRAME_LENGTH, FRAME_RATE, SAMPLE_RATE, frame_times
from aaitk.ema.quality.coils import check_coils
from aaitk.ema.quality.findings import THROUGHOUT, Finding, Kind, QualityReport
from aaitk.ema.quality.placement import Placement
from aaitk.features.mfcc import mfcc
from aaitk.io.interval import Interval
from aaitk.io.sweep import ARTICULATORS
from aaitk.trajectories import Trajectories

FULL_SCALE, CLIPPED_SAMPLES = 0.99, 8  # a recording scaled to its peak has fewer samples there
LENGTH_TOLERANCE_S = 0.05
OVERRUN_S = 0.1
REACH = 1000  # frames, each way
FFT_SIZE = 4096
CHANGE_FRAMES = 4  # changes over this span fall off quickly with the lag, where levels would not
FASTEST_CHANGE_MM = 15  # so that a spike cannot outweigh the speech
RIDGE = 1e-2
MIN_FRAMES = 600
MIN_OVERLAP = 0.1  # of the largest, for a lag to be considered
MIN_PEAK_RATIO = 2.8  # over the median lag, for a speaker's peak to mean something
UNRELATED_FRAMES, UNRELATED_RATIO = 2500, 2.2  # so much speech gives a peak twice as high
TOLERANCE_S, UTTERANCE_TOLERANCE_S = 0.04, 0.06
UNUSABLE_S = 0.15  # a whole phone and more
UTTERANCE_MIN_FRAMES, UTTERANCE_MIN_FIT, UTTERANCE_MAX_RATIO = 150, 0.5, 0.3

MIN_OTHER_FRAMES = 10  # of a phone elsewhere, to know how it sounds
MIN_JUDGED_FRAMES, MIN_JUDGED_SHARE = 100, 0.6
MIN_CORRELATION = 0.15  # between the spectra heard and those that the labels lead one to expect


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


class Changes(NamedTuple):
    """How one utterance changes from frame to frame. Its audio and its EMA may differ in length."""

    sound: np.ndarray  # (frames, bands)
    motion: np.ndarray  # (frames, channels) mm, 0 where not measured


def changes(spectra: np.ndarray, positions: Mapping[str, np.ndarray], rate: float) -> Changes:
    """From (frames, bands) log spectra and each sensor's (samples, 3) positions."""
    samples = np.rint(frame_times(len(spectra) + REACH) * rate).astype(int)
    samples = samples[samples < min(map(len, positions.values()), default=0)]
    still = np.zeros((len(samples), 2), np.float32)
    places = np.hstack([positions[name][samples, :2] if name in positions else still for name in ARTICULATORS])
    sound, motion = (each[CHANGE_FRAMES:] - each[:-CHANGE_FRAMES] for each in (spectra, places))
    return Changes(sound.astype(np.float32), np.where(np.abs(motion) < FASTEST_CHANGE_MM, motion, 0))


def find_lags(speaker: str, utterances: Mapping[str, Changes], held_out: Collection[str] = ()) -> Iterator[Finding]:
    """The speaker, if their lag is too large, and the utterances that fit far better at another lag than that."""
    moving = {name: one for name, one in utterances.items() if one.sound.any() and one.motion.any()}
    standard = [one for name, one in moving.items() if name not in held_out]
    if (frames := sum(min(len(one.sound), len(one.motion)) for one in standard)) < MIN_FRAMES:
        return
    sound, motion = map(_whitening, zip(*standard, strict=True))
    utterances = {name: Changes(one.sound @ sound, one.motion @ motion) for name, one in moving.items()}
    usual, clarity = speaker_lag([one for name, one in utterances.items() if name not in held_out])
    if clarity < MIN_PEAK_RATIO:
        if clarity < UNRELATED_RATIO and frames >= UNRELATED_FRAMES:
            detail = f"no lag within {REACH // FRAME_RATE} s fits: check the EMA's rate, and which files are paired"
            yield Finding(Kind.LAG, speaker, detail, unusable=THROUGHOUT)
        return
    if abs(usual) / FRAME_RATE > TOLERANCE_S:
        yield _finding(speaker, usual, f": add {-usual / FRAME_RATE:g} to audio_offset_s in the corpus's YAML")

    products = {name: _product(one, usual) for name, one in utterances.items()}
    total = sum(product for name, product in products.items() if name not in held_out)
    for name, one in utterances.items():
        own = len(one.sound) * (name not in held_out)
        if len(one.sound) < UTTERANCE_MIN_FRAMES or frames - own < MIN_FRAMES:
            continue
        others = total - products[name] * bool(own)
        fit = _correlate([(one.sound @ others, one.motion)], "fc,fc->f") / len(one.sound)
        expected = (others**2).sum() / (frames - own)
        best = int(fit.argmax()) - REACH
        clear = fit.max() > UTTERANCE_MIN_FIT * expected and fit[usual + REACH] < UTTERANCE_MAX_RATIO * fit.max()
        if clear and abs(best - usual) / FRAME_RATE >= UTTERANCE_TOLERANCE_S:
            yield _finding(name, best)


def speaker_lag(whitened: Collection[Changes]) -> tuple[int, float]:
    """The frames by which the EMA trails the audio, and how many times better that lag fits than most."""
    explained = (_correlate(whitened, "fb,fc->fbc") ** 2).sum(axis=(1, 2))
    # What chance alone explains grows with how much of the two signals overlaps at each lag.
    powers = [tuple((each**2).sum(axis=1, keepdims=True) for each in one) for one in whitened]
    overlap = _correlate(powers, "fc,fc->f")
    lags = np.flatnonzero(overlap >= MIN_OVERLAP * overlap.max())
    fit = explained[lags] / overlap[lags]
    return int(lags[fit.argmax()]) - REACH, float(fit.max() / np.median(fit))


def _correlate(pairs: Collection[tuple[np.ndarray, ...]], product: str) -> np.ndarray:
    """(2 * REACH + 1, ...) sums of products of each pair of (frames, columns) signals, the second taken ever later.

    `product` tells einsum how to combine their columns.
    """
    step, total = FFT_SIZE - 2 * REACH, np.zeros(())
    for first, second in pairs:
        padded = np.pad(second, ((REACH, 0), (0, 0)))
        for start in range(0, min(len(first), len(padded)), step):
            parts = first[start : start + step], padded[start : start + FFT_SIZE]
            earlier, later = (np.fft.rfft(part, FFT_SIZE, axis=0) for part in parts)
            total = total + np.einsum(product, earlier.conj(), later)
    return np.fft.irfft(total, axis=0)[: 2 * REACH + 1]


def _product(one: Changes, lag: int) -> np.ndarray:
    """(bands, channels) sums of products at one lag."""
    sound, motion = one.sound[max(0, -lag) :], one.motion[max(0, lag) :]
    return sound[: len(motion)].T @ motion[: len(sound)]


def _whitening(signals: Sequence[np.ndarray]) -> np.ndarray:
    """What makes the columns of (frames, columns) signals uncorrelated and equally strong."""
    powers, axes = np.linalg.eigh(sum(signal.T @ signal for signal in signals))
    return axes / np.sqrt(np.abs(powers) + RIDGE * powers.mean() + 1e-9) @ axes.T


def _finding(subject: str, lag: int, remedy: str = "") -> Finding:
    seconds = abs(lag) / FRAME_RATE
    detail = f"the EMA is about {seconds * 1000:.0f} ms {'late' if lag > 0 else 'early'}{remedy}"
    return Finding(Kind.LAG, subject, detail, unusable=THROUGHOUT if seconds >= UNUSABLE_S else ())


def phone_sums(spectra: np.ndarray, phones: Sequence[Interval]) -> dict[str, np.ndarray]:
    """Of (frames, bands) log spectra with zero mean: each phone's frames, sum of squares, and sum in each band."""
    terms = np.column_stack([np.ones(len(spectra)), (spectra**2).sum(axis=1), spectra])
    sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(terms.shape[1]))
    for start, end, label in phones:
        # Stress and tone digits hardly change the spectrum, and would thin out the examples.
        sums[base_phone(label)] += terms[max(0, round(start * FRAME_RATE)) : round(end * FRAME_RATE)].sum(axis=0)
    return dict(sums)


def find_misfits(sums: Mapping[str, Mapping[str, np.ndarray]]) -> Iterator[Finding]:
    """Utterances whose phones sound nothing like the same phones in the speaker's other utterances."""
    labels = {label for phones in sums.values() for label in phones}
    totals = {label: sum(phones[label] for phones in sums.values() if label in phones) for label in labels}
    for utterance, phones in ((name, phones) for name, phones in sums.items() if phones):
        own = np.array([*phones.values()])
        others = np.array([totals[label] for label in phones]) - own
        known = others[:, 0] >= MIN_OTHER_FRAMES
        counts, squares, heard = own[known, 0], own[known, 1], own[known, 2:]
        if counts.sum() >= max(MIN_JUDGED_FRAMES, MIN_JUDGED_SHARE * own[:, 0].sum()):
            expected = others[known, 2:] / others[known, :1]
            expected -= np.average(expected, axis=0, weights=counts)
            if (expected * heard).sum() < MIN_CORRELATION * np.sqrt(counts @ (expected**2).sum(axis=1) * squares.sum()):
                yield Finding(Kind.LABELS, utterance, "its phones sound unlike those of the speaker's other utterances")

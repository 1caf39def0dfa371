"""Whether 16 kHz audio holds a voice, and the whole of its spectrum. No model is used, and gain makes no difference."""

from collections.abc import Iterator
from enum import StrEnum

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from aaitk.dsp.clock import SAMPLE_RATE

WINDOW_SAMPLES, HOP_SAMPLES = 1024, 320  # long enough to resolve a low voice's harmonics
WINDOW = np.hanning(WINDOW_SAMPLES).astype(np.float32)
STRETCH_SAMPLES = SAMPLE_RATE
SHORTEST_JUDGED = SAMPLE_RATE * 3 // 5  # samples: in less, one sound of speech is much like a note or a noise
BAND_EDGES_HZ = (90, 375, 750, 1250, 2000, 2750, 3500, 7000)

STEADY = 0.6  # of `_steadiness`: tones and instruments reach it, while a voice's pitch always wanders
STEADY_SHARE = 0.4  # of the loud frames: up to 0.2 in a held vowel, and over 0.5 in a tune
ALIKE = 0.9  # the cosine between spectra 40 ms apart: 0.8 in noise
NOTE_FRAMES = 8  # frames this near to a steady one are its note's start or end
CLICK_FRAMES = 8  # the loudest frames set no level
LOUD_SHARE = 0.03  # of the power of the frames next after those
# Of `_ripple`: a lone sine has about 8, noise 16 and now and then 25, and a vowel 30 to 80.
BROAD, VOICED = 11, 28
VOICED_FRAMES = 3  # in a row
CHANGING_DB = 2.0  # the spread of the spectrum's shape over time: 1 for steady noise, 3 or more for a whisper

# The power at 6 to 7.5 kHz over that at 2.4 to 3.4 kHz is -25 to 10 dB in whole sentences.
EMPTY_DB, FAINT_DB = -44, -20
STILL_DB, MOVING_DB = 4, 12  # a band's peak over its median: for steady noise, and for speech
MAX_BANDWIDTH_FRAMES = 2000


class Flaw(StrEnum):
    """What makes a model's output less right than its scores and error bars say. It follows the recording's name."""

    NO_SPEECH = "seems to hold no speech"
    NARROW_BAND = "is narrow-band, like speech by telephone"


def find_flaw(waveform: np.ndarray) -> Flaw | None:
    if not (holds_speech(waveform) if len(waveform) >= SHORTEST_JUDGED else np.diff(waveform).any()):
        return Flaw.NO_SPEECH
    return Flaw.NARROW_BAND if is_narrow_band(waveform) else None


def holds_speech(waveform: np.ndarray) -> bool:
    """Whether any stretch does. Silence, noise, clicks, tones and steady notes do not."""
    return any(map(_is_speech, _stretches(waveform)))


def is_narrow_band(waveform: np.ndarray) -> bool:
    """Whether the speech lacks its upper frequencies, as it does by telephone or once sampled at 12 kHz or less."""
    if len(waveform) < WINDOW_SAMPLES:
        return False
    spectra = _spectra(waveform, max(WINDOW_SAMPLES, len(waveform) // MAX_BANDWIDTH_FRAMES))
    bands = (spectra[:, _bin(low) : _bin(top)] for low, top in ((2400, 3400), (6000, 7500)))
    middle, high = (np.vecdot(band, band).real / band.shape[1] for band in bands)
    if not (sounding := middle > 0).any():
        return False
    middle, high = middle[sounding], high[sounding]
    level = _db(high.mean()) - _db(middle.mean())
    if not EMPTY_DB <= level < FAINT_DB:
        return bool(level < EMPTY_DB)
    middle_peak, high_peak = (_db(band.max()) - _db(np.median(band)) for band in (middle, high))
    # Rounding or hiss may have filled the empty band since, but that does not move with the speech.
    return bool(high_peak < STILL_DB and middle_peak > MOVING_DB)


def _stretches(waveform: np.ndarray) -> Iterator[np.ndarray]:
    """The loudest first, since it usually settles the matter."""
    stretches = np.array_split(waveform, max(1, len(waveform) // STRETCH_SAMPLES))
    if len(waveform) >= WINDOW_SAMPLES + CLICK_FRAMES * HOP_SAMPLES:
        yield from sorted(stretches, key=lambda stretch: -stretch[::16].var())


def _is_speech(stretch: np.ndarray) -> bool:
    spectra = _spectra(stretch, HOP_SAMPLES)[:, _bin(BAND_EDGES_HZ[0]) : _bin(BAND_EDGES_HZ[-1])]
    edges = [_bin(hertz) - _bin(BAND_EDGES_HZ[0]) for hertz in BAND_EDGES_HZ[:-1]]
    is_steady, magnitudes = _steadiness(spectra[:, : edges[-1]]) > STEADY, np.abs(spectra[2:-2])
    bands, ripple = np.add.reduceat(magnitudes**2, edges, axis=1), _ripple(magnitudes[:, :128])
    in_note = np.convolve(is_steady, np.ones(2 * NOTE_FRAMES + 1))[NOTE_FRAMES:-NOTE_FRAMES]
    powers = bands[:, :-1].sum(axis=1)
    loud, free = _loud(powers), _loud(np.where(in_note, 0, powers))
    if free.sum() >= CLICK_FRAMES:
        if np.convolve(free & (ripple > VOICED), np.ones(VOICED_FRAMES)).max() == VOICED_FRAMES:
            return True
        # A whisper has no harmonics, but unlike noise it keeps changing its shape.
        shapes = _db(bands[free] + 1e-3 * bands[free].max(axis=1, keepdims=True))
        shapes -= shapes.mean(axis=1, keepdims=True)
        spread = np.diff(np.quantile(shapes, [0.16, 0.84], axis=0), axis=0).mean() / 2  # a click would swell an SD
        if np.median(ripple[free]) > BROAD and spread > CHANGING_DB:
            return True
    if loud.sum() < CLICK_FRAMES or is_steady[loud].mean() >= STEADY_SHARE:
        return False
    # Unlike noise, a held vowel keeps its harmonics, of which [u] has few.
    shapes = magnitudes[loud] / (np.linalg.norm(magnitudes[loud], axis=1, keepdims=True) + 1e-20)
    return bool(np.median(np.vecdot(shapes[2:], shapes[:-2])) > ALIKE and np.median(ripple[loud]) > BROAD)


def _loud(powers: np.ndarray) -> np.ndarray:
    return powers > LOUD_SHARE * np.sort(powers)[-min(CLICK_FRAMES, len(powers))]


def _spectra(waveform: np.ndarray, hop: int) -> np.ndarray:
    """(frames, 513) complex, of the waveform scaled to a range of 1."""
    frames = sliding_window_view(waveform, WINDOW_SAMPLES)[::hop]
    frames = frames - frames.mean(axis=1, keepdims=True)
    frames *= WINDOW / max(np.ptp(waveform), 1e-20)
    return np.fft.rfft(frames, norm="forward")


def _steadiness(spectra: np.ndarray) -> np.ndarray:
    """(frames - 4,) the share of the peaks that keep their frequency, so that their phase can be foreseen."""
    before, now, after = spectra[:-4], spectra[2:-2], spectra[4:]
    magnitudes = np.abs(spectra)
    weights = np.minimum(np.minimum(magnitudes[:-4], magnitudes[2:-2]), magnitudes[4:])
    weights *= weights > 0.1 * weights.max(axis=1, keepdims=True)
    turn = before * after * now.conj() ** 2
    return (weights * (turn.real > 0.99 * np.abs(turn))).sum(axis=1) / (weights.sum(axis=1) + 1e-20)


def _ripple(magnitudes: np.ndarray) -> np.ndarray:
    """(frames,) the strength of evenly spaced harmonics, 60 to 500 Hz apart: the peak of a cepstrum."""
    logs = np.log(np.maximum(magnitudes, 0.01 * magnitudes.max(axis=1, keepdims=True) + 1e-20))
    return np.abs(np.fft.rfft(np.diff(logs, axis=1), 256))[:, 8:64].max(axis=1)


def _bin(hertz: float) -> int:
    return round(hertz * WINDOW_SAMPLES / SAMPLE_RATE)


def _db(power: np.ndarray) -> np.ndarray:
    return 10 * np.log10(power + 1e-30)

"""Held vowels, single words and repeated syllables, cut from running speech by its loudness alone.

A pretrained encoder describes each frame against the rest of its window, so a window of one vowel loses that vowel.
A network learns to put it back only if it hears such windows in training.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import soxr

from aaitk.dsp.clock import FRAME_LENGTH, FRAME_SHIFT, SAMPLE_RATE
from aaitk.dsp.filters import lowpass
from aaitk.ema.targets import fit_to_frames
from aaitk.features.level import frame_powers, rows_of
from aaitk.features.spectrum import frame_view

SILENT = -1
FRAMES_AN_EXCERPT = 250  # of the recording
SHARES = {"vowel": 0.35, "word": 0.15, "syllables": 0.5}
VOWEL_BAND_HZ, MIDDLE_BAND_HZ, WHOLE_BAND_HZ = (150, 2500), (650, 2500), (100, 8000)
VOWEL_RANGE_DB, VOWEL_PROMINENCE_DB = 15, 4  # below the loudest frame; above the dips on both sides
STOP_DEPTH_DB, BURST_DB = 15, 15  # a closure below its neighbours; the rise from it in 20 ms
FLOOR_DB = (30, 80)  # of the noise that fills the silence, below the excerpt
PITCH_SPREAD = 0.025
GRAIN, SEARCH = 480, 120  # samples: two periods of a low voice, and half of one
# In frames.
MOST_SILENCE = 50
HELD, WORD, TRAIN = (15, 200), (15, 70), (60, 280)
BEFORE_A_VOWEL, LONGEST_CLOSURE = 20, 12
VOWEL_PAST_ITS_PEAK, MORE_CLOSURE = (2, 8), (0, 6)
SMOOTHING_HZ = 12.0
EXAGGERATION = 1.2  # or a held or repeated sound, of which a network is less sure, comes out a fifth too small


class Excerpt(NamedTuple):
    waveform: np.ndarray
    sources: np.ndarray  # (frames,) the frame of the recording that each frame repeats, or SILENT


def excerpts(waveform: np.ndarray, rng: np.random.Generator) -> Iterator[Excerpt]:
    """Each is to be heard as a recording of its own."""
    from scipy.signal import find_peaks  # slow to import

    voice, middle, whole = _powers(waveform, VOWEL_BAND_HZ, MIDDLE_BAND_HZ, WHOLE_BAND_HZ)
    rows, loudness = rows_of(waveform), 10 * np.log10(voice)
    vowels, shapes = find_peaks(loudness, loudness.max() - VOWEL_RANGE_DB, prominence=VOWEL_PROMINENCE_DB, width=3)
    stops = _stops(10 * np.log10(frame_powers(np.diff(waveform, prepend=0)) + 1e-20), vowels)
    # Long vowels are the clearest. Syllables like ka, which clinics ask for, have their power in the middle band.
    lengths, openness = shapes["widths"], [np.mean((middle / whole)[closure:vowel]) for closure, vowel in stops]
    for _ in range(-(-len(rows) // FRAMES_AN_EXCERPT)):
        kind = rng.choice(list(SHARES), p=list(SHARES.values()))
        if kind == "syllables" and stops:
            own, sources = _repeated(rows, *stops[_drawn(openness, rng)], rng)
        elif kind != "word" and len(vowels):
            own, sources = _held(waveform, vowels[_drawn(lengths, rng)], rng)
        else:
            own, sources = _word(rows, rng.choice([*vowels, loudness.argmax()]), rng)
        silence = rng.integers(MOST_SILENCE, size=2) * (rng.random() < 0.7)
        padded = np.pad(own, FRAME_SHIFT * silence + (FRAME_LENGTH - FRAME_SHIFT) // 2)
        padded += rng.standard_normal(len(padded)) * own.std() * 10 ** (-rng.uniform(*FLOOR_DB) / 20)
        yield Excerpt(padded.astype(np.float32), np.pad(sources, silence, constant_values=SILENT))


def following(targets: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """An excerpt's (frames, channels) targets, from its recording's. Its joins are smoothed, and its silence is NaN."""
    own, heard = np.full((len(sources), targets.shape[1]), np.nan, np.float32), sources[sources != SILENT]
    moves = fit_to_frames(targets, sources.max() + 1)[heard]
    if (np.diff(heard) != 1).any():
        mean = np.ma.masked_invalid(targets).mean(axis=0).filled(np.nan)
        moves = mean + EXAGGERATION * (lowpass(moves, SMOOTHING_HZ) - mean)
    own[sources != SILENT] = moves
    return own


def _drawn(merits: Sequence[float], rng: np.random.Generator) -> int:
    return rng.choice(len(merits), p=np.square(merits) / np.square(merits).sum())


def _powers(waveform: np.ndarray, *bands_hz: tuple[int, int]) -> list[np.ndarray]:
    """(frames,) for each band."""
    spectra = np.abs(np.fft.rfft(frame_view(waveform) * np.hanning(FRAME_LENGTH).astype(np.float32))) ** 2
    hertz = np.fft.rfftfreq(FRAME_LENGTH, 1 / SAMPLE_RATE)
    return [spectra[:, (low < hertz) & (hertz <= high)].sum(axis=1, dtype=float) + 1e-20 for low, high in bands_hz]


def _stops(decibels: np.ndarray, vowels: np.ndarray) -> list[tuple[int, int]]:
    """Each closure with the vowel after it. Unlike a hiss it is quiet at all frequencies, and unlike a pause, brief."""
    stops = []
    for vowel in vowels[(vowels >= 2 * BEFORE_A_VOWEL) & (vowels < len(decibels) - 7)].tolist():
        closure = vowel - int(decibels[vowel : vowel - BEFORE_A_VOWEL : -1].argmin())
        depth = min(decibels[vowel], decibels[closure - LONGEST_CLOSURE : closure].max()) - decibels[closure]
        burst = (decibels[closure + 2 : closure + 7] - decibels[closure : closure + 5]).max()
        if depth > STOP_DEPTH_DB and burst > BURST_DB and decibels[closure - 1] >= decibels[closure]:
            stops.append((closure, vowel))
    return stops


def _word(rows: np.ndarray, vowel: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    frames = int(rng.integers(*WORD))
    first = vowel - int(rng.integers(frames))
    sources = np.arange(max(first, 0), min(first + frames, len(rows)))
    return _faded(rows[sources].ravel(), *rng.integers(1, FRAME_SHIFT, size=2)), sources


def _repeated(rows: np.ndarray, closure: int, vowel: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Like ka-ka-ka: each repeat has its own loudness and length."""
    parts, sources, frames = [], list[int](), rng.integers(*TRAIN)
    usual_end, usual_wait = vowel + rng.integers(*VOWEL_PAST_ITS_PEAK), rng.integers(*MORE_CLOSURE)
    while len(sources) < frames:
        end, wait = min(int(usual_end + rng.integers(3)), len(rows)), int(2 + usual_wait + rng.integers(3))
        syllable = _faded(rows[closure:end].ravel(), FRAME_SHIFT // 2, 3 * FRAME_SHIFT) * rng.uniform(0.7, 1.3)
        parts.append(np.pad(syllable, (wait * FRAME_SHIFT, 0)))
        sources += [closure] * wait + list(range(closure, end))
    return np.concatenate(parts), np.array(sources)


def _held(waveform: np.ndarray, vowel: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """By overlapping grains from around the frame, each shifted to continue the last one's wave (WSOLA)."""
    frames, hop = round(np.exp(rng.uniform(*np.log(HELD)))), GRAIN // 2
    near = np.pad(waveform, 2 * GRAIN)[vowel * FRAME_SHIFT + FRAME_LENGTH // 2 :][: 4 * GRAIN]
    grains = np.lib.stride_tricks.sliding_window_view(near, GRAIN)
    held, at = np.zeros(2 * (frames * FRAME_SHIFT + GRAIN)), 3 * hop
    for start in range(0, round(1.2 * frames * FRAME_SHIFT) + hop, hop):
        first = 3 * hop - SEARCH + rng.integers(-SEARCH, SEARCH)
        at = first + (grains[first : first + 2 * SEARCH] @ grains[at + hop]).argmax()
        held[start : start + GRAIN] += grains[at] * np.hanning(GRAIN)

    def drift(spread: float) -> np.ndarray:
        return np.exp(np.interp(np.linspace(0, 3, frames * FRAME_SHIFT), range(4), rng.normal(0, spread, 4)))

    finer = soxr.resample(held, 1, 4)  # so that reading between samples dulls nothing
    samples = np.interp(4 * drift(PITCH_SPREAD).cumsum(), np.arange(len(finer)), finer) * drift(0.25)
    return _faded(samples, *rng.integers(1, frames * FRAME_SHIFT // 3, size=2)), np.full(frames, vowel)


def _faded(samples: np.ndarray, rise: int, fall: int) -> np.ndarray:
    places = np.arange(len(samples))
    return samples * np.minimum(1, np.minimum(places / rise, places[::-1] / fall))

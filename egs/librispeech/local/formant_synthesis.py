"""Held vowels in random voices, from a table of formants."""

from typing import NamedTuple

import numpy as np

from aaitk.dsp.clock import FRAME_SHIFT, SAMPLE_RATE


class Vowel(NamedTuple):
    share: int  # the corners of the vowel space, and [y], come most often
    hertz: tuple[int, ...]  # F1 to F4 of a man


# A language model wrote these values from textbook phonetics. Unrounded vowels are here too, or a network would learn
# that a synthetic voice rounds its lips.
VOWELS = {
    "i": Vowel(3, (280, 2250, 3050, 3550)),
    "ɪ": Vowel(1, (400, 1950, 2600, 3500)),
    "e": Vowel(2, (380, 2100, 2700, 3500)),
    "ɛ": Vowel(1, (550, 1800, 2550, 3500)),
    "æ": Vowel(1, (690, 1680, 2450, 3500)),
    "a": Vowel(3, (760, 1300, 2500, 3550)),
    "ɑ": Vowel(1, (700, 1080, 2550, 3500)),
    "ɔ": Vowel(1, (560, 880, 2500, 3350)),
    "o": Vowel(2, (410, 740, 2450, 3300)),
    "ʊ": Vowel(1, (420, 1020, 2300, 3250)),
    "u": Vowel(3, (300, 720, 2300, 3200)),
    "y": Vowel(4, (270, 1750, 2100, 3200)),
    "ʏ": Vowel(1, (370, 1550, 2200, 3250)),
    "ø": Vowel(2, (360, 1480, 2150, 3200)),
    "œ": Vowel(1, (500, 1400, 2300, 3300)),
}
# Those of a plain tube. Even the ones above the highest frequency lift the treble.
HIGHER_FORMANTS_HZ = np.arange(4500, 30000, 1000)
SPREADS = np.pad([0.08, 0.04, 0.035, 0.04, 0.03, 0.03, 0.03, 0.03], (0, len(HIGHER_FORMANTS_HZ) - 4))
PITCH_HZ, FORMANT_SCALE = (100, 230), (0.96, 1.2)  # from a large man to a small woman
SECONDS = (0.2, 1.2)
RINGING_SAMPLES = 2000


def held_vowel(sound: str, rng: np.random.Generator) -> np.ndarray:
    """(samples,) with an RMS of 1: a breathy train of pulses, through a cascade of resonances."""
    samples, smallness = round(SAMPLE_RATE * np.exp(rng.uniform(*np.log(SECONDS)))), rng.random()

    def drift(spread: float, knots: int = 4) -> np.ndarray:
        return np.exp(np.interp(np.linspace(0, knots - 1, samples), range(knots), rng.normal(0, spread, knots)))

    pitch = np.exp(np.interp(smallness, [0, 1], np.log(PITCH_HZ)) + rng.normal(0, 0.15))
    pitches = pitch * drift(rng.uniform(0.01, 0.1)) * drift(0.008, samples // FRAME_SHIFT)
    phases = 2 * np.pi * np.cumsum(pitches / SAMPLE_RATE)
    pulses = np.cos(np.outer(phases, np.arange(1, SAMPLE_RATE / 2 / pitches.max()))).sum(axis=1)
    breath = rng.standard_normal(samples) * (1 + np.cos(phases)) * pulses.std() * 10 ** (-rng.uniform(0, 25) / 20)

    hertz = np.fft.rfftfreq(size := samples + RINGING_SAMPLES, 1 / SAMPLE_RATE)
    source = np.fft.rfft(pulses, size) + np.fft.rfft(breath, size) * hertz / (hertz + 4000)
    corners = rng.uniform(100, 400), np.exp(rng.uniform(np.log(600), np.log(8000)))
    tilt = hertz / (hertz + 80) / np.prod([1 + 1j * hertz / corner for corner in corners], axis=0)
    tract = vocal_tract(sound, hertz / np.interp(smallness, [0, 1], FORMANT_SCALE), rng)
    vowel = np.fft.irfft(source * tilt * tract, size)[:samples] * drift(0.2) * drift(0.04, samples // FRAME_SHIFT)

    rise, fall = rng.integers(FRAME_SHIFT, samples // 3, size=2)
    vowel *= np.interp(range(samples), [0, rise, samples - fall, samples], [0, 1, 1, 0])
    return vowel / vowel.std()


def vocal_tract(sound: str, hertz: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(frequencies,) the complex response of a man's."""
    formants = np.r_[VOWELS[sound].hertz, HIGHER_FORMANTS_HZ] * np.exp(rng.normal(0, SPREADS))
    bandwidths = (45 + formants / 60 + formants**2 / 1e5) * np.exp(rng.normal(0, 0.35, len(formants)))
    resonances = (formants**2 + bandwidths**2 / 4) / ((1j * hertz[:, None] + bandwidths / 2) ** 2 + formants**2)
    return resonances.prod(axis=1) * np.exp(hertz**2 / 3e7)  # the last stands for the formants above those listed

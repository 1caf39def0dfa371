"""Rooms, microphones, background noise and telephones, each drawn at random. None of them delays the speech."""

from collections.abc import Callable

import numpy as np

from aaitk.dsp.clock import SAMPLE_RATE
from aaitk.features.level import speech_power

REVERBERATION_S = (0.15, 0.7)  # to fall by 60 dB
DIRECT_OVER_REVERBERANT_DB = (-3.0, 10.0)
RESPONSE_HZ = (0, 180, 470, 930, 1700, 2900, 4800, 8000)
RESPONSE_SPREAD_DB = 4.0
GAIN_DB = (-18.0, 12.0)  # a causal front end takes a moment to find the level
BACKGROUND_SNR_DB = (10.0, 40.0)
BABBLE_SHARE = 0.3
BABBLE_VOICES = 6
LOWEST_HZ, HIGHEST_HZ = (20.0, 300.0), (3400.0, 4000.0)  # from a file that is only sampled at 8 kHz to a landline
RINGING_SAMPLES = 800  # room for a filter's tails, which would otherwise wrap round


def in_a_room(waveform: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    from scipy.signal import fftconvolve  # slow to import

    samples = int(rng.uniform(*REVERBERATION_S) * SAMPLE_RATE)
    response = rng.standard_normal(samples) * np.logspace(0, -3, samples)
    response *= 10 ** (-rng.uniform(*DIRECT_OVER_REVERBERANT_DB) / 20) / np.linalg.norm(response)
    response[0] = 1
    return fftconvolve(waveform, response.astype(np.float32))[: len(waveform)]


def through_a_microphone(waveform: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    decibels = rng.normal(0, RESPONSE_SPREAD_DB, len(RESPONSE_HZ)) + rng.uniform(*GAIN_DB)
    return _filtered(waveform, lambda hertz: 10 ** (np.interp(hertz, RESPONSE_HZ, decibels) / 20))


def with_background(waveform: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Noise between white and brown, or babble made of the utterance itself, shifted and half of it backward."""
    if rng.random() < BABBLE_SHARE:
        voices = [np.roll(waveform[:: (-1) ** voice], rng.integers(len(waveform))) for voice in range(BABBLE_VOICES)]
        noise = np.sum(voices, axis=0)
    else:
        slope = rng.uniform(0, 1)
        noise = _filtered(rng.standard_normal(len(waveform), np.float32), lambda hertz: (hertz + 100) ** -slope)
    level = speech_power(waveform) ** 0.5 * 10 ** (-rng.uniform(*BACKGROUND_SNR_DB) / 20)
    return waveform + noise * np.float32(level / (noise.std() or 1))


def over_the_telephone(waveform: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    low, high = rng.uniform(*LOWEST_HZ), rng.uniform(*HIGHEST_HZ)
    return _filtered(waveform, lambda hertz: np.interp(hertz, [low / 2, low, high - 200, high], [0, 1, 1, 0]))


def _filtered(waveform: np.ndarray, gain_at: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """With zero phase."""
    from scipy import fft

    size = fft.next_fast_len(len(waveform) + RINGING_SAMPLES, real=True)
    gains = gain_at(fft.rfftfreq(size, 1 / SAMPLE_RATE)).astype(np.float32)
    return fft.irfft(fft.rfft(waveform, size) * gains, size)[: len(waveform)]

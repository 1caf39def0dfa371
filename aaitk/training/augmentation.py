"""Altering an utterance's audio, EMA and labels together, so that they stay in step.

Rooms, microphones, background noise and telephones are each drawn at random. None of them delays the speech.
"""

import zlib
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import soxr

from aaitk.align.phone_set import is_silence
from aaitk.config.system import Augmentation
from aaitk.dsp.clock import FRAME_RATE, FRAME_SHIFT, SAMPLE_RATE, frame_count
from aaitk.features.level import SPEECH_RMS, normalise_level, speech_power
from aaitk.io.interval import Interval
from aaitk.training.excerpts import Excerpt, excerpts
from aaitk.trajectories import Trajectories

SNR_RANGE_DB = (15.0, 50.0)
MOST_MARGIN_FRAMES = 80

REVERBERATION_S = (0.2, 1.2)  # to fall by 60 dB
DIFFUSE_AFTER_S = (0.001, 0.05)
DIRECT_OVER_REVERBERANT_DB = (-6.0, 8.0)
RESPONSE_HZ = (0, 180, 470, 930, 1700, 2900, 4800, 8000)
RESPONSE_SPREAD_DB = 4.0
GAIN_DB = (-18.0, 12.0)  # a causal front end takes a moment to find the level
BACKGROUND_SNR_DB = (10.0, 40.0)
BABBLE_SHARE = 0.3
BABBLE_VOICES = 6
LOWEST_HZ, HIGHEST_HZ = (20.0, 300.0), (3400.0, 4000.0)  # from a file that is only sampled at 8 kHz to a landline
RINGING_SAMPLES = 800  # room for a filter's tails, which would otherwise wrap round


class Augmenter:
    """What an augmentation does to one utterance. Its chances depend on the utterance's name alone."""

    def __init__(self, augmentation: Augmentation, utterance: str) -> None:
        self.augmentation, self.utterance = augmentation, utterance
        self.rng = np.random.default_rng(zlib.crc32(f"{utterance} {augmentation.speed}".encode()))
        has_margins = augmentation.noise and not augmentation.excerpts
        self.before, self.after = self.rng.integers(MOST_MARGIN_FRAMES, size=2) * has_margins  # frames

    def of_audio(self, waveform: np.ndarray) -> np.ndarray:
        return self._recorded(self._at_speed(waveform))

    def recordings(self, waveform: np.ndarray) -> Iterator[Excerpt]:
        """The whole of `of_audio`, or else excerpts, each in a room and noise of its own, that count its frames."""
        if not self.augmentation.excerpts:
            yield Excerpt(whole := self.of_audio(waveform), np.arange(frame_count(len(whole))))
            return
        for number, (samples, sources) in enumerate(excerpts(self._at_speed(waveform), self._chances("excerpts"))):
            yield Excerpt(Augmenter(self.augmentation, f"{self.utterance} {number}")._recorded(samples), sources)

    def _at_speed(self, waveform: np.ndarray) -> np.ndarray:
        speed = self.augmentation.speed
        return waveform if speed == 1 else soxr.resample(waveform, SAMPLE_RATE * speed, SAMPLE_RATE)

    def _recorded(self, waveform: np.ndarray) -> np.ndarray:
        if self.augmentation.room:
            waveform = in_a_room(waveform, self._chances("room"))
        if self.augmentation.microphone:
            waveform = through_a_microphone(waveform, self._chances("microphone"))
        if self.augmentation.background:
            waveform = with_background(waveform, self._chances("background"))
        if self.augmentation.noise:
            waveform = np.pad(normalise_level(waveform), (self.before * FRAME_SHIFT, self.after * FRAME_SHIFT))
            level = SPEECH_RMS * 10 ** (-self.rng.uniform(*SNR_RANGE_DB) / 20)
            waveform += level * self.rng.standard_normal(len(waveform), dtype=np.float32)
        if self.augmentation.telephone:
            waveform = over_the_telephone(waveform, self._chances("telephone"))
        return waveform

    def _chances(self, effect: str) -> np.random.Generator:
        return np.random.default_rng(zlib.crc32(f"{self.utterance} {self.augmentation.speed} {effect}".encode()))

    def of_ema(self, track: Trajectories) -> Trajectories:
        rate = track.rate * self.augmentation.speed
        values = np.pad(track.values, ((round(self.before / FRAME_RATE * rate), 0), (0, 0)), constant_values=np.nan)
        return Trajectories(values, track.channels, rate)

    def of_labels(self, labels: Sequence[Interval]) -> list[Interval]:
        speed, shift = self.augmentation.speed, self.before / FRAME_RATE
        moved = [Interval(start / speed + shift, end / speed + shift, label) for start, end, label in labels]
        if self.augmentation == Augmentation():
            return moved
        return [each for each in moved if not is_silence(each.label)]  # the margins lie beyond any label


def in_a_room(waveform: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    from scipy.signal import fftconvolve  # slow to import

    seconds = rng.uniform(*REVERBERATION_S)
    times = np.arange(int(seconds * SAMPLE_RATE)) / SAMPLE_RATE
    # The first echoes are few, and high frequencies die away sooner.
    density = np.minimum(1, (times / rng.uniform(*DIFFUSE_AFTER_S)) ** 2)
    echoes = rng.standard_normal(len(times), np.float32) * (rng.random(len(times)) < density)
    echoes /= np.sqrt(np.maximum(density, 0.02))
    low = _filtered(echoes, lambda hertz: np.interp(hertz, [1000, 5000], [1, 0]))
    response = low * 1e-3 ** (times / seconds) + (echoes - low) * 1e-3 ** (times / seconds * rng.uniform(1, 2))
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

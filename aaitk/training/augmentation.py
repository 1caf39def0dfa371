"""Altering an utterance's audio, EMA and labels together, so that they stay in step."""

import zlib
from collections.abc import Sequence

import numpy as np
import soxr

from aaitk.align.phone_set import is_silence
from aaitk.config.system import Variation
from aaitk.dsp.clock import FRAME_RATE, FRAME_SHIFT, SAMPLE_RATE
from aaitk.features.level import SPEECH_RMS, normalise_level
from aaitk.io.interval import Interval
from aaitk.io.trajectories import Trajectories
from aaitk.training import acoustics

SNR_RANGE_DB = (15.0, 50.0)
MOST_MARGIN_FRAMES = 80


class Alteration:
    """What a variation does to one utterance. Its chances depend on the utterance's name alone."""

    def __init__(self, variation: Variation, utterance: str) -> None:
        self.variation, self.utterance = variation, utterance
        self.rng = np.random.default_rng(zlib.crc32(f"{utterance} {variation.speed}".encode()))
        self.before, self.after = self.rng.integers(MOST_MARGIN_FRAMES, size=2) * variation.noise  # frames

    def of_audio(self, waveform: np.ndarray) -> np.ndarray:
        if self.variation.speed != 1:
            waveform = soxr.resample(waveform, SAMPLE_RATE * self.variation.speed, SAMPLE_RATE)
        if self.variation.room:
            waveform = acoustics.in_a_room(waveform, self._chances("room"))
        if self.variation.microphone:
            waveform = acoustics.through_a_microphone(waveform, self._chances("microphone"))
        if self.variation.background:
            waveform = acoustics.with_background(waveform, self._chances("background"))
        if self.variation.noise:
            waveform = np.pad(normalise_level(waveform), (self.before * FRAME_SHIFT, self.after * FRAME_SHIFT))
            level = SPEECH_RMS * 10 ** (-self.rng.uniform(*SNR_RANGE_DB) / 20)
            waveform += level * self.rng.standard_normal(len(waveform), dtype=np.float32)
        if self.variation.telephone:
            waveform = acoustics.over_the_telephone(waveform, self._chances("telephone"))
        return waveform

    def _chances(self, effect: str) -> np.random.Generator:
        return np.random.default_rng(zlib.crc32(f"{self.utterance} {self.variation.speed} {effect}".encode()))

    def of_ema(self, track: Trajectories) -> Trajectories:
        rate = track.rate * self.variation.speed
        values = np.pad(track.values, ((round(self.before / FRAME_RATE * rate), 0), (0, 0)), constant_values=np.nan)
        return Trajectories(values, track.channels, rate)

    def of_labels(self, labels: Sequence[Interval]) -> list[Interval]:
        speed, shift = self.variation.speed, self.before / FRAME_RATE
        moved = [Interval(start / speed + shift, end / speed + shift, label) for start, end, label in labels]
        if self.variation == Variation():
            return moved
        return [each for each in moved if not is_silence(each.label)]  # the margins lie beyond any label

"""A model's predictions for audio as it was recorded, or spoilt in the ways that users' recordings are."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import soxr

from aaitk.audio.marks import copies, mark_of
from aaitk.audio.reading import to_model_rate
from aaitk.audio.speech import Audio
from aaitk.data.recording import Recording
from aaitk.dsp.clock import FRAME_RATE, SAMPLE_RATE
from aaitk.errors import AaitkError, examples, logger
from aaitk.features.front_end import Talker
from aaitk.inference.model import TrainedModel
from aaitk.inference.predictor import Outcome, Predictor
from aaitk.trajectories import Trajectories

MARGIN_S = 3
REVERBERATION_S = 0.4
BABBLE_VOICES = 6
Spoil = Callable[[np.ndarray, np.random.Generator], np.ndarray]


class Predictions(Predictor):
    """As in stage 7: training speakers are inverted as with `--speaker`, and other talkers as with `--utt2spk`."""

    def __init__(self, model: TrainedModel, recordings: Sequence[Recording], speaker: str | None, spoil: Spoil | None):
        super().__init__(model, recordings, speaker)
        self._numbers, self._spoil = {each: number for number, each in enumerate(recordings)}, spoil

    def __iter__(self) -> Iterator[Outcome]:
        margin = MARGIN_S * FRAME_RATE * (self._spoil is _with_margins)
        for _, each in self.outcomes(self._numbers):
            if margin and isinstance(each, Trajectories):
                each = replace(each, values=each.values[margin:-margin], deviations=None)
            yield each

    def audio(self, recording: Recording, quiet: bool = False) -> Audio:
        if not self._spoil:
            return recording.audio(quiet)
        spoilt = self._spoil(recording.samples(), np.random.default_rng(self._numbers[recording]))
        return Audio.from_samples(spoilt.astype(np.float32))

    def voice(self, talker: str) -> str | Talker | None:
        return talker if talker in self.model.speakers and not self._speaker else super().voice(talker)


def warn_of_learnt(model: TrainedModel, recordings: Iterable[Recording]) -> None:
    """A model keeps the marks of only some of its recordings, so there may be more than are found."""
    heard, marks = [mark for source in model.card.lineage for mark in source.sounds], {}
    for each in recordings if heard else ():
        with suppress(AaitkError):
            marks[str(each)] = mark_of(each.audio(quiet=True).sample)
    if learnt := copies(marks, heard):
        logger.warning("The model was TRAINED ON %s, and maybe on others; score only new recordings", examples(learnt))


def ways_to_spoil(other_speech: Sequence[Recording]) -> dict[str, Spoil]:
    def babble(samples: int, rng: np.random.Generator) -> np.ndarray:
        voices = (other_speech[each].samples() for each in rng.integers(len(other_speech), size=BABBLE_VOICES))
        return np.sum([np.resize(np.roll(_unit(v), rng.integers(len(v))), samples) for v in voices], axis=0)

    return {
        "20 dB less gain, in 16 bits": lambda audio, _: np.round(audio * 0.1 * 32768) / 32768,
        f"{MARGIN_S} s of noise at -70 dBFS before and after": _with_margins,
        "white noise at 20 dB SNR": lambda audio, rng: _mixed(audio, rng.standard_normal(len(audio)), 20),
        "six-voice babble at 20 dB SNR": lambda audio, rng: _mixed(audio, babble(len(audio), rng), 20),
        "six-voice babble at 10 dB SNR": lambda audio, rng: _mixed(audio, babble(len(audio), rng), 10),
        "reverberation, T60 0.4 s, as strong as the direct sound": _reverberant,
        "a sample rate of 8 kHz": _at_8_khz,
    }


def _unit(sound: np.ndarray) -> np.ndarray:
    return sound / (sound.std() or 1)


def _mixed(audio: np.ndarray, noise: np.ndarray, snr_db: float) -> np.ndarray:
    return audio + _unit(noise) * audio.std() * 10 ** (-snr_db / 20)


def _with_margins(audio: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    before, after = 10 ** (-70 / 20) * rng.standard_normal((2, MARGIN_S * SAMPLE_RATE))
    return np.concatenate([before, audio, after])


def _reverberant(audio: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    from scipy.signal import fftconvolve  # slow to import

    samples = int(REVERBERATION_S * SAMPLE_RATE)
    response = rng.standard_normal(samples) * np.logspace(0, -3, samples)
    response /= np.linalg.norm(response)
    response[0] = 1
    return fftconvolve(audio, response)[: len(audio)]


def _at_8_khz(audio: np.ndarray, _: np.random.Generator) -> np.ndarray:
    return np.resize(to_model_rate(soxr.resample(audio, SAMPLE_RATE, 8000), 8000), len(audio))

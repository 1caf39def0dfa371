"""A model's predictions for audio as it was recorded, or spoilt in the ways that users' recordings are."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import soxr

from aaitk.audio.reading import to_model_rate
from aaitk.audio.speech import Audio
from aaitk.dsp.clock import FRAME_RATE, SAMPLE_RATE
from aaitk.ema.mouth import TYPICAL
from aaitk.errors import AaitkError
from aaitk.features.front_end import Talker
from aaitk.inference.model import Model, Request
from aaitk.scoring.recordings import Recording
from aaitk.trajectories import Trajectories

MARGIN_S = 3
MARGINS = f"{MARGIN_S} s of noise at -70 dBFS before and after"
REVERBERATION_S = 0.4
BABBLE_VOICES = 6
Speech = Recording[np.ndarray]  # (samples,) at 16 kHz
Spoil = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def predictions(
    model: Model, recordings: Sequence[Speech], speaker: str | None, quiet: bool = False
) -> Iterator[Trajectories | AaitkError]:
    """As in stage 7: training speakers are inverted as with `--speaker`, and other talkers as with `--utt2spk`.

    With `quiet`, flaws of the audio are not remarked on.
    """
    by_talker = defaultdict(list)
    for recording in recordings:
        by_talker[recording.talker].append(recording)

    def sample(recording: Speech) -> np.ndarray:
        try:
            return recording.read()
        except AaitkError:
            return np.empty(0, np.float32)  # it is named when its own turn comes

    @cache
    def voice(talker: str) -> str | Talker | None:
        if talker in model.mouths:
            return talker
        return model.enrol_from(by_talker[talker], sample) if talker else None

    def request_of(recording: Speech) -> Request:
        audio = Audio.from_samples(recording.read(), None if quiet else str(recording))
        return Request(audio, speaker or voice(recording.talker), TYPICAL if [*model.mouths] == [TYPICAL] else None)

    return (outcome for _, outcome in model.invert_each(recordings, request_of))


def spoilt_predictions(
    model: Model, recordings: Sequence[Speech], speaker: str | None, condition: str, spoil: Spoil
) -> Iterator[Trajectories | AaitkError]:
    def spoilt(number: int, clean: Speech) -> Speech:
        return replace(clean, read=lambda: spoil(clean.read(), np.random.default_rng(number)).astype(np.float32))

    margin = MARGIN_S * FRAME_RATE * (condition == MARGINS)
    for outcome in predictions(model, [spoilt(*each) for each in enumerate(recordings)], speaker, quiet=True):
        if isinstance(outcome, Trajectories):
            outcome = replace(outcome, values=outcome.values[margin : len(outcome.values) - margin], deviations=None)
        yield outcome


def ways_to_spoil(other_speech: Sequence[Speech]) -> dict[str, Spoil]:
    def babble(samples: int, rng: np.random.Generator) -> np.ndarray:
        voices = (other_speech[each].read() for each in rng.integers(len(other_speech), size=BABBLE_VOICES))
        return np.sum([np.resize(np.roll(_unit(v), rng.integers(len(v))), samples) for v in voices], axis=0)

    return {
        "20 dB less gain, in 16 bits": lambda audio, _: np.round(audio * 0.1 * 32768) / 32768,
        MARGINS: _with_margins,
        "white noise at 20 dB SNR": lambda audio, rng: _mixed(audio, rng.standard_normal(len(audio)), 20),
        "six-voice babble at 20 dB SNR": lambda audio, rng: _mixed(audio, babble(len(audio), rng), 20),
        "six-voice babble at 10 dB SNR": lambda audio, rng: _mixed(audio, babble(len(audio), rng), 10),
        "reverberation, T60 0.4 s, as strong as the direct sound": _reverberant,
        "a sample rate of 8 kHz": lambda audio, _: _resampled(audio, 8000),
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


def _resampled(audio: np.ndarray, rate: int) -> np.ndarray:
    return np.resize(to_model_rate(soxr.resample(audio, SAMPLE_RATE, rate), rate), len(audio))

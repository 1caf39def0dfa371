"""Score a finished experiment's test set again with the audio spoilt in ways that users' recordings are.

Only training speakers are scored, as with `aaitk invert --speaker`. All the spoiling is synthetic.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import soxr
from scipy.signal import fftconvolve

from aaitk.audio.reading import to_model_rate
from aaitk.dsp.clock import FRAME_RATE, SAMPLE_RATE, frame_count
from aaitk.ema.tract_variables import TRACT_VARIABLES
from aaitk.inference.model import Model
from aaitk.pipeline.dataset import Dataset
from aaitk.pipeline.experiment import MODEL_FILE, Experiment
from aaitk.report.results import table
from aaitk.scoring.metrics import score_channels

MARGIN_S = 3
REVERBERATION_S = 0.4
BABBLE_VOICES = 6


class Spoiler:
    """Each method gives the spoilt samples, and how many frames now come before the original's first."""

    def __init__(self, other_speech: list[np.ndarray]) -> None:
        self.other_speech, self.rng = other_speech, np.random.default_rng(0)

    def conditions(self) -> dict[str, Callable[[np.ndarray], tuple[np.ndarray, int]]]:
        return {
            "as recorded": lambda audio: (audio, 0),
            "20 dB less gain, in 16 bits": lambda audio: (np.round(audio * 0.1 * 32768) / 32768, 0),
            "3 s of noise at -70 dBFS before and after": self.with_margins,
            "white noise at 20 dB SNR": lambda audio: (mixed(audio, self.rng.standard_normal(len(audio)), 20), 0),
            "six-voice babble at 20 dB SNR": lambda audio: (mixed(audio, self.babble(len(audio)), 20), 0),
            "six-voice babble at 10 dB SNR": lambda audio: (mixed(audio, self.babble(len(audio)), 10), 0),
            "reverberation, T60 0.4 s, as strong as the direct sound": self.reverberant,
            "sampled at 8 kHz": lambda audio: (resampled(audio, 8000), 0),
        }

    def with_margins(self, audio: np.ndarray) -> tuple[np.ndarray, int]:
        before, after = 10 ** (-70 / 20) * self.rng.standard_normal((2, MARGIN_S * SAMPLE_RATE))
        return np.concatenate([before, audio, after]), MARGIN_S * FRAME_RATE

    def babble(self, samples: int) -> np.ndarray:
        voices = (self.other_speech[each] for each in self.rng.integers(len(self.other_speech), size=BABBLE_VOICES))
        return np.sum([np.resize(np.roll(v, self.rng.integers(len(v))), samples) / v.std() for v in voices], axis=0)

    def reverberant(self, audio: np.ndarray) -> tuple[np.ndarray, int]:
        samples = int(REVERBERATION_S * SAMPLE_RATE)
        response = self.rng.standard_normal(samples) * np.logspace(0, -3, samples)
        response /= np.linalg.norm(response)
        response[0] = 1
        return fftconvolve(audio, response)[: len(audio)], 0


def mixed(audio: np.ndarray, noise: np.ndarray, snr_db: float) -> np.ndarray:
    return audio + noise * audio.std() / noise.std() * 10 ** (-snr_db / 20)


def resampled(audio: np.ndarray, rate: int) -> np.ndarray:
    return np.resize(to_model_rate(soxr.resample(audio, SAMPLE_RATE, rate), rate), len(audio))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", metavar="EXP", type=Path)
    parser.add_argument("--set", default="test")
    args = parser.parse_args()
    experiment, model = Experiment.load(args.experiment), Model.load(args.experiment / MODEL_FILE)
    dataset, train = Dataset(experiment, args.set), experiment.data(experiment.train_set)
    speakers = {utterance: speaker for utterance, speaker in dataset.data.utt2spk.items() if speaker in model.mouths}
    sensors = [name not in TRACT_VARIABLES for name in model.card.channels]
    rows, clean = [], None
    for name, spoil in Spoiler([train.audio(each) for each in train.utterances[::5]]).conditions().items():
        scores = []
        for utterance, speaker in speakers.items():
            audio = dataset.data.audio(utterance)
            frames, (spoilt, first) = frame_count(len(audio)), spoil(audio)
            predicted = model.invert(spoilt.astype(np.float32), SAMPLE_RATE, speaker=speaker).values[
                first : first + frames
            ]
            scores.append(score_channels(predicted[:, sensors], dataset.targets(utterance, frames)[:, sensors])[:2])
        rmse, pcc = np.nanmean(scores, axis=(0, 2))
        clean = pcc if clean is None else clean
        rows.append([name, f"{rmse:.3f}", f"{pcc:.3f}", f"{pcc - clean:+.3f}"])
    print(table(["audio", "RMSE mm", "PCC", "change in PCC"], rows))


if __name__ == "__main__":
    main()

"""Speech from the demo corpus, and synthetic sounds that are not speech. All are 16 kHz."""

from pathlib import Path

import numpy as np
import soundfile
import soxr
from scipy.signal import lfilter

CORPUS = Path(__file__).resolve().parents[1] / "egs" / "demo" / "corpus"
LENGTH = 28000


def speech(name="large_001"):
    return np.resize(soundfile.read(CORPUS / name.partition("_")[0] / f"{name}.flac", dtype="float32")[0], LENGTH)


def through_rate(samples, rate):
    return soxr.resample(soxr.resample(samples, 16000, rate), rate, 16000)


def not_speech():
    rng, times = np.random.default_rng(0), np.arange(LENGTH) / 16000
    noise, tone = rng.standard_normal(LENGTH), 0.9 * np.sin(2 * np.pi * 1000 * times)
    pitch = np.repeat(220 * 2 ** (rng.integers(-8, 14, 7) / 12), 4000)

    def notes(ratio):
        harmonics = sum(np.sin(2 * np.pi * n * ratio * pitch * times) / n for n in range(1, 7))
        return 0.1 * harmonics * np.exp(-4 * (times % 0.25))

    sounds = {
        "silence": 0 * times,
        "hiss": 0.001 * noise,
        "loud noise": 0.2 * noise,
        "rumble": 0.01 * lfilter([1], [1, -0.995], noise),
        "bursts of noise": 0.2 * noise * (times % 0.3 < 0.15),
        "click": 0.9 * (np.arange(LENGTH) == 9000),
        "click in hiss": 0.9 * (np.arange(LENGTH) == 9000) + 0.001 * noise,
        "tone": tone,
        "beeps": tone * (times % 0.25 < 0.1),
        "sweep": 0.5 * np.sin(2 * np.pi * (100 * times + 900 * times**2)),
        "buzz": 0.2 * (times * 50 % 1) + 0.001 * noise,
        "melody": notes(1),
        "chords": notes(1) + notes(1.26) + notes(1.5),
    }
    return {name: samples.astype(np.float32) for name, samples in sounds.items()}

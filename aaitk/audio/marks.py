"""Knowing a recording by its sound, whatever its name, format, rate, gain or margins."""

from collections.abc import Iterable, Mapping

import numpy as np

WINDOW, HOP, FRAMES = 1024, 512, 17  # at 16 kHz, so a mark covers 0.6 s
BAND_EDGES = np.geomspace(20, 210, 18).astype(int)  # in bins: 0.3 to 3.3 kHz, which a telephone keeps
MOST_DIFFERENT = 44  # of the 256 bits; an MP3 copy differs in about 20, and another take of a sentence in over 75
MARKS_A_SPEAKER = 40  # that a model keeps


def mark_of(waveform: np.ndarray) -> str:
    """Where the spectrum rises and falls around the loudest moment, as hexadecimal bits."""
    padded, taper = np.pad(waveform.astype(np.float64), FRAMES * HOP), np.hanning(WINDOW)
    energy = np.square(padded[: len(padded) // 16 * 16]).reshape(-1, 16).sum(axis=1)  # of each millisecond
    loudest = 16 * np.convolve(energy, taper[::8], "same").argmax()
    starts = loudest - WINDOW // 2 + HOP * (np.arange(FRAMES) - FRAMES // 2)
    power = np.abs(np.fft.rfft(padded.take(np.add.outer(starts, range(WINDOW)), mode="clip") * taper)) ** 2
    bands = np.log(np.add.reduceat(power, BAND_EDGES, axis=1)[:, :-1] + 1e-12)
    return np.packbits(np.diff(np.diff(bands, axis=1), axis=0) > 0).tobytes().hex()


def copies(marks: Mapping[str, str], among: Iterable[str]) -> dict[str, int]:
    """The names whose sound is among the other marks, each with that one's number."""
    others, found = _signs(among), {}
    for name, own in zip(marks, _signs(marks.values()), strict=True):
        differing = (len(own) - others @ own) / 2
        if len(others) and differing.min() <= MOST_DIFFERENT and own.mean() > -0.25:  # silence gives only 0s
            found[name] = int(differing.argmin())
    return found


def _signs(marks: Iterable[str]) -> np.ndarray:
    """(marks, 256) of -1 and 1."""
    return np.unpackbits(np.frombuffer(bytes.fromhex("".join(marks)), np.uint8)).reshape(-1, 256) * np.float32(2) - 1

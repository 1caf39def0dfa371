"""Put vowels that English lacks into the training set.

    python other_vowels.py data/train data/train_vowels

Every third speaker has the formants of some vowels moved, and is labelled in IPA. Synthetic held vowels are added.
"""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
from formant_synthesis import VOWELS, held_vowel
from scipy.signal import ShortTimeFFT, get_window

from aaitk.config.system import AlignSettings
from aaitk.data.directory import DataDir
from aaitk.dsp.clock import SAMPLE_RATE
from aaitk.io.derived import build_once
from aaitk.io.interval import Interval
from aaitk.io.kaldi_labels import read_ctm, write_ctm
from aaitk.pipeline.labelling import label_sets
from aaitk.rules.table import Rules


class Change(NamedTuple):
    sound: str
    hertz: dict[int, int]  # where a frequency of the English vowel goes
    decibels: dict[int, int]  # added at these frequencies


# Rounding lowers F2 and F3, in [y] until they merge into one strong peak. A back [u] has its F2 close to F1.
CHANGES = {
    "IY": Change("y", {1000: 1000, 2000: 1650, 3400: 2400, 5500: 5200}, {1000: 0, 1700: 8, 2300: 6, 3200: -9}),
    "IH": Change("ʏ", {900: 900, 1800: 1480, 3200: 2550, 5500: 5300}, {1000: 0, 1600: 3, 3000: -6}),
    "EY": Change("ø", {1000: 1000, 2000: 1550, 3400: 2650, 5500: 5300}, {1000: 0, 1600: 3, 3000: -6}),
    "EH": Change("œ", {900: 900, 1800: 1480, 3200: 2750, 5500: 5300}, {1500: 0, 3000: -3}),
    "UW": Change("u", {450: 430, 1100: 750, 1900: 1050, 2500: 2400}, {1500: 0, 3000: -12}),
}
SHARE, SHORTEST_S = 0.75, 0.06  # of those vowels, that are changed
FADE_S = 0.02  # on each side of a vowel's edge
QUEFRENCIES = 36  # samples; fewer than a high voice's period
STFT = ShortTimeFFT(get_window("hann", 512), 80, SAMPLE_RATE)
SYNTHETIC, ROUNDS = "synthetic", 8  # the speaker's name; how often each vowel has its share
MOST_SILENCE = SAMPLE_RATE // 4
FLOOR_DB = (35, 80)  # of the noise, below the vowel


def envelope(spectra: np.ndarray) -> np.ndarray:
    """(bins, frames) natural logarithms of a smooth curve over the harmonics' peaks."""
    logs = smooth = np.log(np.abs(spectra) + 1e-5)
    for _ in range(8):
        cepstra = np.fft.irfft(np.maximum(logs, smooth), axis=0)
        cepstra[QUEFRENCIES : 1 - QUEFRENCIES] = 0
        smooth = np.fft.rfft(cepstra, axis=0).real
    return smooth


def changed(waveform: np.ndarray, vowels: list[Interval], rng: np.random.Generator) -> np.ndarray:
    spectra, times, bins = STFT.stft(waveform), STFT.t(len(waveform)), STFT.f
    for start, end, label in vowels:
        change, depth = CHANGES[label], np.minimum(times - start, end - times) / FADE_S / 2 + 0.5
        old, new = (np.array([0, *side, bins[-1]]) for side in (change.hertz, change.hertz.values()))
        frames, extent = np.flatnonzero(depth > 0), rng.uniform(0.85, 1.15)
        gains = np.log(10) / 20 * np.interp(bins, list(change.decibels), list(change.decibels.values()))
        for frame, curve in zip(frames, envelope(spectra[:, frames]).T, strict=True):
            share = min(1, depth[frame])
            moved = np.interp(np.interp(bins, old + share * extent * (new - old), old), bins, curve)
            spectra[:, frame] *= np.exp(np.clip(moved - curve + share * gains, -4, 3))
    return STFT.istft(spectra, k1=len(waveform))


def alter(data: DataDir, speakers: list[str], folder: Path) -> dict[str, list[Interval]]:
    """Writes each of their utterances' audio, and gives its phones."""
    label_sets(AlignSettings(guess_words=True), data, [], folder)
    labels, rules, rng, table = read_ctm(folder / "phones.ctm"), Rules.load(), np.random.default_rng(0), {}
    for utterance in (each for speaker in speakers for each in data.spk2utt[speaker]):
        phones = labels.get(utterance, [])
        vowels = [each for each in phones if each.label in CHANGES and each.end - each.start >= SHORTEST_S]
        vowels = [each for each in vowels if rng.random() < SHARE]
        waveform = changed(data.audio(utterance), vowels, rng)
        soundfile.write(folder / f"{utterance}.flac", waveform / max(1, np.abs(waveform).max()), SAMPLE_RATE)
        table[utterance] = [
            phone._replace(label=CHANGES[phone.label].sound)
            if phone in vowels
            else phone._replace(label="".join(rules.spell(phone.label, "arpabet", following.label)))
            for phone, following in zip(phones, phones[1:] + phones[-1:], strict=True)
        ]
    return table


def synthesise(folder: Path) -> dict[str, list[Interval]]:
    """Writes a file for each held vowel, and gives its one phone."""
    rng, table = np.random.default_rng(0), {}
    for number, sound in enumerate([sound for sound, vowel in VOWELS.items() for _ in range(vowel.share)] * ROUNDS):
        vowel, (before, after) = held_vowel(sound, rng), rng.integers(MOST_SILENCE, size=2)
        waveform = np.pad(vowel, (before, after))
        waveform += rng.standard_normal(len(waveform)) * 10 ** (-rng.uniform(*FLOOR_DB) / 20)
        soundfile.write(folder / f"{SYNTHETIC}-{number:03}.flac", waveform / 20, SAMPLE_RATE)
        table[f"{SYNTHETIC}-{number:03}"] = [Interval(before / SAMPLE_RATE, (before + len(vowel)) / SAMPLE_RATE, sound)]
    return table


def main(source: Path, out: Path) -> None:
    def build(folder: Path) -> None:
        write_ctm(folder / "phones.ctm", alter(data, list(data.spk2utt)[::3], folder) | synthesise(folder))

    data = DataDir.load(source)
    folder = build_once(out.absolute().with_name(f"vowels-{data.fingerprint()}"), build)
    tables = {name: dict(table) for name, table in data.tables.items() if name != "spk2utt"} | {"phones.ctm": {}}
    for utterance, phones in read_ctm(folder / "phones.ctm").items():
        tables["wav.scp"][utterance] = str(folder / f"{utterance}.flac")
        tables["phones.ctm"][utterance] = "\n".join(
            f"1 {start:.3f} {end - start:.3f} {ipa}" for start, end, ipa in phones
        )
        tables["spk2corpus"][tables["utt2spk"].setdefault(utterance, SYNTHETIC)] = "librispeech_vowels en real unknown"
    tables["spk2corpus"][SYNTHETIC] = "held_vowels und synthetic unknown"
    DataDir(tables).write(out)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))

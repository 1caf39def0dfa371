#!/usr/bin/env python3
"""Synthesise the demo corpus with VocalTractLab, from the words in CORPUS/lexicon.txt.

The result is in the repository, so this is needed only to change it. It takes about
10 CPU-minutes. VocalTractLab is under the GPL and aaitk does not depend on it:

    python -m venv vtl
    vtl/bin/pip install vocaltractlab-cython==0.0.17 soundfile soxr
    vtl/bin/python tools/make_demo_corpus.py egs/demo/corpus
"""

import argparse
import ctypes
import multiprocessing
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import soundfile
import soxr
import vocaltractlab_cython as vtl

AUDIO_RATE = 16000
EMA_RATE = 100
VTL_RATE = 44100
VTL_STATE_PERIOD_S = 110 / VTL_RATE
PHRASES_PER_SPEAKER = 30
SILENCE = "sil"

# name: (size relative to VocalTractLab's speaker, typical pitch in Hz)
SPEAKERS = {"small": (0.9, 150), "medium": (1.0, 118), "large": (1.1, 98)}

# ARPAbet: (the nearest sound of VocalTractLab's German speaker in SAMPA, typical seconds)
PHONES = {
    "AA": ("a", 0.14), "AH": ("6", 0.09), "AO": ("O", 0.14), "EH": ("E", 0.11),
    "IH": ("I", 0.09), "IY": ("i", 0.12), "UH": ("U", 0.10), "UW": ("u", 0.13),
    "EY": ("e", 0.14), "OW": ("o", 0.14), "AY": ("aI", 0.18), "AW": ("aU", 0.18),
    "OY": ("OY", 0.19), "W": ("u", 0.07), "Y": ("j", 0.07), "L": ("l", 0.07),
    "M": ("m", 0.08), "N": ("n", 0.07), "NG": ("N", 0.08), "HH": ("h", 0.07),
    "P": ("p", 0.10), "T": ("t", 0.09), "K": ("k", 0.10),
    "B": ("b", 0.07), "D": ("d", 0.06), "G": ("g", 0.07),
    "F": ("f", 0.10), "TH": ("T", 0.09), "S": ("s", 0.10), "SH": ("S", 0.11),
    "V": ("v", 0.06), "DH": ("D", 0.06), "Z": ("z", 0.08), "ZH": ("Z", 0.08),
    "CH": ("tS", 0.13), "JH": ("dZ", 0.11),
    SILENCE: ("@", 0.15),  # the mouth rests in a schwa while the lungs are still
}  # fmt: skip

# (surface, vertex) on the midline of VocalTractLab's mesh. Its own choice of tongue
# points reaches down into the pharynx, where nobody can glue a sensor.
SENSORS = {
    "TT": (16, 335), "TB": (16, 280), "TD": (16, 225),
    "UL": (4, 89), "LL": (5, 89), "LI": (1, 123),
}  # fmt: skip
UPPER_INCISOR_TIP = (0, 122)


@dataclass(frozen=True)
class Phrase:
    speaker: str
    name: str
    words: list[str]
    phones: list[tuple[str, float]]  # with durations in seconds
    seed: int


def shuffled_forever(words: list[str], rng: np.random.Generator) -> Iterator[str]:
    """Use every word once before any is used again."""
    while True:
        yield from rng.permutation(words).tolist()


def plan_phrases(speaker: str, lexicon: dict[str, list[str]], seed: int) -> Iterator[Phrase]:
    rng = np.random.default_rng(seed)
    vocabulary = shuffled_forever(list(lexicon), rng)

    def timed(phone: str, tempo: float) -> tuple[str, float]:
        return phone, round(PHONES[phone][1] * tempo * rng.uniform(0.85, 1.2), 2)

    for number in range(1, PHRASES_PER_SPEAKER + 1):
        tempo, least_seconds = rng.uniform(0.85, 1.15), rng.uniform(1.35, 1.95)
        words: list[str] = []
        phones = [timed(SILENCE, tempo)]
        while sum(seconds for _, seconds in phones) < least_seconds:
            if words and rng.random() < 0.08:
                phones.append(timed(SILENCE, tempo))
            words.append(next(vocabulary))
            phones += [timed(phone, tempo) for phone in lexicon[words[-1]]]
        phones.append(timed(SILENCE, tempo))
        yield Phrase(speaker, f"{speaker}_{number:03d}", words, phones, int(rng.integers(2**31)))


def replace_tier(score: ElementTree.Element, tier: str, targets: list[tuple[float, float]], lag_s: float) -> None:
    """Fill a tier of a gestural score with (value, seconds) targets."""
    (sequence,) = score.findall(f"gesture_sequence[@type='{tier}']")
    del sequence[:]
    for value, seconds in targets:
        gesture = {"value": value, "slope": 0, "duration_s": seconds, "time_constant_s": lag_s}
        ElementTree.SubElement(sequence, "gesture", {key: f"{v:.4f}" for key, v in gesture.items()}, neutral="0")


def write_score(phrase: Phrase, path: Path, rng: np.random.Generator) -> None:
    """Write the gestures, in the time and pitch that resampling will turn into the speaker's."""
    size, pitch_hz = SPEAKERS[phrase.speaker]
    phones = [(phone, seconds / size) for phone, seconds in phrase.phones]
    segments = path.with_suffix(".seg")
    segments.write_text("".join(f"name = {PHONES[p][0]}; duration_s = {s};\n" for p, s in phones))
    vtl.phoneme_file_to_gesture_file(str(segments), str(path))
    score = ElementTree.parse(path).getroot()

    steps = 7
    semitones = 12 * np.log2(pitch_hz * size) + np.linspace(1.5, -2, steps)
    semitones += rng.normal(0, 1) + rng.normal(0, 1.3, steps)
    step_s = sum(seconds for _, seconds in phones) / steps
    replace_tier(score, "f0-gestures", [(pitch, step_s) for pitch in semitones], lag_s=0.03)

    breaths = [
        (0 if silent else rng.uniform(7000, 9000), sum(seconds for _, seconds in run))
        for silent, run in groupby(phones, key=lambda phone: phone[0] == SILENCE)
    ]
    breaths[0] = (0, breaths[0][1] - 0.015)  # pressure takes this long to follow its target
    replace_tier(score, "lung-pressure-gestures", breaths, lag_s=0.005)
    ElementTree.ElementTree(score).write(path)


def sensor_positions(score: Path, times: np.ndarray) -> np.ndarray:
    """Return (times, sensors, 2) in mm from the tip of the upper incisors."""
    motor = score.with_suffix(".motor")
    vtl.gesture_file_to_motor_file(str(score), str(motor))
    rows = [line for line in motor.read_text().splitlines() if not line.startswith("#")][2:]

    def at_times(states: np.ndarray) -> np.ndarray:
        state_times = np.arange(len(states)) * VTL_STATE_PERIOD_S
        return np.stack([np.interp(times, state_times, state) for state in states.T], axis=1)

    glottis, tract = at_times(np.loadtxt(rows[0::2])), at_times(np.loadtxt(rows[1::2]))
    surfaces, vertices = np.array([UPPER_INCISOR_TIP, *SENSORS.values()], np.intc).T.copy()
    # The Python package does not wrap this function of the library that it bundles.
    library = ctypes.CDLL(str(Path(vtl.__file__).with_name("libVocalTractLabApi.so")))
    status = library.vtlTractSequenceToEmaAndMesh(
        tract.ctypes, glottis.ctypes, tract.shape[1], glottis.shape[1], len(times),
        len(vertices), surfaces.ctypes, vertices.ctypes, bytes(score.parent), b"points",
    )  # fmt: skip
    if status:
        raise RuntimeError(f"vtlTractSequenceToEmaAndMesh failed with status {status}")
    table_cm = np.loadtxt(score.with_name("points-ema.txt"), skiprows=1)
    points = 10 * table_cm[:, 1:].reshape(len(times), -1, 3)[:, :, :2]
    return points[:, 1:] - points[:, :1]


def synthesise(phrase: Phrase) -> tuple[Phrase, np.ndarray, np.ndarray]:
    """Return the phrase, its 16 kHz audio, and rows of time and sensor coordinates."""
    size, _ = SPEAKERS[phrase.speaker]
    rng = np.random.default_rng(phrase.seed)
    seconds = sum(seconds for _, seconds in phrase.phones)
    times = np.arange(round(seconds * EMA_RATE)) / EMA_RATE
    with tempfile.TemporaryDirectory() as folder:
        score = Path(folder, "phrase.ges")
        write_score(phrase, score, rng)
        positions = size * sensor_positions(score, times / size)
        audio = vtl.gesture_file_to_audio(str(score))
    # Played slower, the sound is that of a mouth larger by the same factor.
    audio = soxr.resample(audio, VTL_RATE / size, AUDIO_RATE)[: round(seconds * AUDIO_RATE)]
    audio *= rng.uniform(0.05, 0.09) / np.abs(audio).max()  # quiet, so that FLAC packs it small
    audio += rng.normal(0, 5e-5, len(audio))
    return phrase, audio, np.column_stack([times, positions.reshape(len(times), -1)])


def write_recording(stem: Path, audio: np.ndarray, ema: np.ndarray) -> None:
    stem.parent.mkdir(exist_ok=True)
    soundfile.write(stem.with_suffix(".flac"), audio, AUDIO_RATE, compression_level=1.0)
    channels = [f"{sensor}_{axis}" for sensor in SENSORS for axis in "xy"]
    header, formats = ",".join(["time_s", *channels]), ["%.2f"] + ["%.1f"] * len(channels)
    np.savetxt(stem.with_suffix(".csv"), ema, formats, ",", header=header, comments="")


def write_labels(corpus: Path, phrases: list[Phrase]) -> None:
    text, ctm = [], []
    for phrase in sorted(phrases, key=lambda phrase: phrase.name):
        text.append(f"{phrase.name} {' '.join(phrase.words)}\n")
        start = 0.0
        for phone, seconds in phrase.phones:
            ctm.append(f"{phrase.name} 1 {start:.2f} {seconds:.2f} {phone}\n")
            start += seconds
    (corpus / "text").write_text("".join(text))
    (corpus / "phones.ctm").write_text("".join(ctm))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path, help="the folder that holds lexicon.txt")
    corpus = parser.parse_args().corpus
    entries = map(str.split, (corpus / "lexicon.txt").read_text().splitlines())
    lexicon = {word: phones for word, *phones in entries}
    plans = [plan_phrases(speaker, lexicon, seed) for seed, speaker in enumerate(SPEAKERS)]
    phrases = [phrase for turn in zip(*plans, strict=True) for phrase in turn]
    done = []
    with multiprocessing.Pool() as pool:
        for phrase, audio, ema in pool.imap(synthesise, phrases):
            write_recording(corpus / phrase.speaker / phrase.name, audio, ema)
            done.append(phrase)
            write_labels(corpus, done)
            print(f"{len(done)}/{len(phrases)} {phrase.name}:", *phrase.words, flush=True)


if __name__ == "__main__":
    main()

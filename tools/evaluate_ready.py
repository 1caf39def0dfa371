"""Check models on sentences, vowels, single words, repeated syllables and rooms. A table has a column for each model.

STEM is a set of the Mandarin recipe on the STEM-E2VA sample, and SPEECH one of the LibriSpeech recipe. LABS holds a
recording of each talker, with a CSV from `aaitk convert` beside it. VOWELS holds TALKER_VOWEL.flac, and SYLLABLES has
pa, ta, ka and pataka as .flac, each with its syllables in a .txt. LIST is the audio of syllables with pauses between
them, with its EMA as a CSV beside it. A check whose recordings are not given is left out.
"""

import argparse
import json
import logging
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import numpy as np
from scipy.signal import fftconvolve, find_peaks

import aaitk
from aaitk.audio.reading import read_audio
from aaitk.data.directory import DataDir
from aaitk.dsp.clock import FRAME_RATE, FRAME_SHIFT, SAMPLE_RATE
from aaitk.dsp.indices import runs
from aaitk.inference.lookup import READY, find_model
from aaitk.io.derived import file_sha256
from aaitk.io.textgrid import read_tier
from aaitk.report.model_summary import RECORD
from aaitk.scoring.results import table

Figures = Iterator[tuple[str, float | np.floating]]
TONGUE_AND_LIPS = [f"{sensor}_{axis}" for sensor in ("TT", "TB", "TD", "UL", "LL") for axis in "xy"]
CONTRASTS = [("TB_y", "i", "a"), ("TB_x", "i", "u"), ("LA", "a", "u")]
CLOSURES = {"pa": ("LA", -1), "ta": ("TT_y", 1), "ka": ("TD_y", 1)}
VOICES = ("en-us", "en-gb+f3", "de+m3", "es+f2", "it+m1", "fi+f4")  # of espeak-ng
ROOM_S = 0.8
SHORTEST_WORD, WORD_EDGE = 30, 8  # frames


def accuracy(model: aaitk.Model, name: str, recordings: Path, **settings: object) -> dict[str, object]:
    result, audio = aaitk.score(model, recordings, **settings), aaitk.RecordingSet(recordings, "audio")
    return {
        "name": name,
        "recordings": result.utterances,
        "talkers": len({each.talker or each.name for each in audio}),
        "seconds": round(sum(len(each.samples()) for each in audio) / SAMPLE_RATE, 0),
        "pcc": round(result.pcc, 3),  # over the tongue's and the lips' channels
        "range_ratio": round(result.range_ratio, 2),  # the median of predicted over measured standard deviations
        "pcc_by_channel": {channel: round(own.pcc, 2) for channel, own in result.by_channel.items() if channel != "LP"},
    }


def loud(samples: np.ndarray, times: np.ndarray, share: float) -> np.ndarray:
    """Which of the times have that share of the greatest power."""
    power = fftconvolve(samples**2, np.ones(SAMPLE_RATE // 20), "same")[(times * SAMPLE_RATE).astype(int)]
    return power > share * power.max()


def sentences(model: aaitk.Model, stem: Path) -> Figures:
    data, rng, clean = DataDir.load(stem), np.random.default_rng(0), aaitk.score(model, stem)
    yield from {"STEM-E2VA: PCC": clean.pcc, "STEM-E2VA: range ratio": clean.range_ratio}.items()

    def in_a_room(samples: np.ndarray) -> np.ndarray:
        """Not the rooms of training: its echoes are white, and as strong as the direct sound."""
        echoes = rng.standard_normal(length := int(ROOM_S * SAMPLE_RATE)) * np.logspace(0, -3, length)
        return samples + fftconvolve(samples, echoes / np.linalg.norm(echoes))[: len(samples)]

    def pcc(spoil: Callable[[np.ndarray], np.ndarray]) -> float:
        tracks = {name: model.invert(spoil(data.audio(name)), SAMPLE_RATE) for name in data.utterances}
        return aaitk.score(tracks, stem).pcc

    yield f"PCC lost in a room, T60 {ROOM_S} s", pcc(np.asarray) - pcc(in_a_room)


def labs(model: aaitk.Model, folder: Path) -> Figures:
    yield "other labs: PCC", aaitk.score(model, folder, lowpass=0).pcc


def vowels(model: aaitk.Model, folder: Path) -> Figures:
    @cache
    def posture(name: str) -> dict[str, float]:
        samples = read_audio(folder / f"{name}.flac")
        track = model.invert(samples, SAMPLE_RATE)
        return dict(zip(track.channels, np.median(track.values[loud(samples, track.times, 0.3)], axis=0), strict=True))

    talkers = [path.stem[:-2] for path in folder.glob("*_a.flac")]
    for channel, one, other in CONTRASTS:
        gaps = [posture(f"{each}_{one}")[channel] - posture(f"{each}_{other}")[channel] for each in talkers]
        yield f"vowels: {channel} of {one} less {other}, mm", np.mean(gaps)
    for talker in (path.stem[:-2] for path in folder.glob("*_y.flac")):
        for channel in ("TB_x", "LA", "LP"):
            for vowel in "yu":
                gap = posture(f"{talker}_{vowel}")[channel] - posture(f"{talker}_i")[channel]
                yield f"vowels of {talker}: {channel} of {vowel} less i, mm", gap


def shortfall(model: aaitk.Model, syllable: str, alone: tuple[Path, int], mixed: tuple[Path, int]) -> float:
    """How much further it closes in pa-ta-ka than when repeated. Each file comes with its number of such syllables."""
    channel, sign = CLOSURES[syllable]

    def closure(audio: Path, count: int, least_frames_apart: int) -> float:
        values = sign * model.invert(audio)[channel]
        return np.median(np.sort(values[find_peaks(values, distance=least_frames_apart)[0]])[-count:])

    return closure(*mixed, 30) - closure(*alone, 12)


def syllables(model: aaitk.Model, folder: Path) -> Figures:
    def take(name: str, syllable: str) -> tuple[Path, int]:
        return folder / f"{name}.flac", (folder / f"{name}.txt").read_text().split().count(syllable)

    for each in CLOSURES:
        yield f"repeated {each}: short by, mm", shortfall(model, each, take(each, each), take("pataka", each))


def synthesised_syllables(model: aaitk.Model, scratch: Path) -> Figures:
    def take(voice: str, names: tuple[str, ...], count: int) -> tuple[Path, int]:
        path, text = scratch / f"{len(names)}.wav", "".join(f"'{each}" for each in names) * count
        subprocess.run(["espeak-ng", "-v", voice, "-s", "200", "-w", path, f"[[{text}]]"], check=True)
        return path, count

    for each in CLOSURES:
        gaps = [shortfall(model, each, take(v, (each,), 15), take(v, tuple(CLOSURES), 6)) for v in VOICES]
        yield f"synthesised {each}: short by, mm", np.mean(gaps)


def syllable_list(model: aaitk.Model, audio: Path) -> Figures:
    """Each syllable is inverted alone, and all their frames are then scored together."""
    samples, measured = read_audio(audio), aaitk.read_ema(audio.with_suffix(".csv"))
    times, pairs = np.arange(len(samples) // FRAME_SHIFT) / FRAME_RATE, []
    for first, stop in runs(np.convolve(loud(samples, times, 0.003), np.ones(21), "same") > 0):
        track = model.invert(samples[first * FRAME_SHIFT : stop * FRAME_SHIFT], SAMPLE_RATE)
        truth = measured.at(times[first] + track.times)
        pair = [[track[name], truth[:, measured.channels.index(name)]] for name in TONGUE_AND_LIPS]
        pairs.append(np.array(pair)[..., 10:-10])
    known = [each[:, np.isfinite(each[1])] for each in np.concatenate(pairs, axis=2)]
    yield "syllable list: syllables", len(pairs)
    for part, own in (("tongue", known[:6]), ("lips", known[6:])):
        yield f"syllable list: PCC of the {part}", np.mean([np.corrcoef(each)[0, 1] for each in own])
        yield f"syllable list: range ratio of the {part}", np.median([np.divide(*each.std(axis=1)) for each in own])


def phones_and_words(model: aaitk.Model, name: str, speech: Path, labels: Path) -> Figures:
    gaps = []
    for recording in aaitk.RecordingSet(speech, "audio"):
        whole = model.invert(samples := recording.samples(), SAMPLE_RATE)
        for start, end, word in read_tier(labels / f"{recording.name}.TextGrid", "words"):
            first, stop = round(start * FRAME_RATE), round(end * FRAME_RATE)
            if word and stop - first >= SHORTEST_WORD:
                alone = model.invert(samples[first * FRAME_SHIFT : stop * FRAME_SHIFT], SAMPLE_RATE)
                gaps.append(
                    [abs(alone[c] - whole[c][first:][: len(alone[c])])[WORD_EDGE:-WORD_EDGE] for c in TONGUE_AND_LIPS]
                )
    yield "a word alone differs by, mm", np.concatenate(gaps, axis=1).mean()

    tokens = aaitk.measure(speech, labels, model=name).columns["tokens"]
    is_onset = np.array([each[:1] in tuple("AEIOU") for each in tokens["label_after"]])
    has_gesture = np.isfinite(tokens["extremum_s"])
    for label in ("L", "DH"):
        yield f"{label} before a vowel: share with a gesture", has_gesture[is_onset & (tokens["label"] == label)].mean()
    closed = []
    for stops, column in ((("T", "D"), "TT_y_max"), (("K", "G"), "TD_y_max")):
        for talker in set(tokens["talker"]):
            heights = tokens[column][is_onset & np.isin(tokens["label"], stops) & (tokens["talker"] == talker)]
            closed += list(heights[:, None] >= np.percentile(heights, [50, 75]) - 2)
    for usual, share in zip(("median", "upper quartile"), np.mean(closed, axis=0), strict=True):
        yield f"t, d, k, g: share within 2 mm of their {usual}", share
    yield "p, b, m: median least LA, mm", np.median(tokens["LA_min"][np.isin(tokens["label"], ("P", "B", "M"))])
    for gesture in ("LA:min", "TT_y:max", "TD_y:max"):
        speeds = [tokens[f"peak_speed_{way}_mm_s"][tokens["gesture"] == gesture] for way in ("in", "out")]
        yield f"median peak speed of {gesture}, mm/s", np.nanmedian(speeds)


def figures(name: str, args: argparse.Namespace, scratch: Path) -> Figures:
    model = aaitk.load(name)
    checks = {sentences: args.stem, labs: args.labs, vowels: args.vowels, syllables: args.syllables}
    for check, recordings in (
        checks | {synthesised_syllables: args.syllables and scratch, syllable_list: args.list}
    ).items():
        yield from check(model, recordings) if recordings else ()
    yield from phones_and_words(model, name, args.speech, scratch) if args.speech else ()


def record(stem: Path, other_labs: Path) -> None:
    found = {
        file_sha256(find_model(name)): [
            accuracy(aaitk.load(name), f"STEM-E2VA {stem.name} texts", stem),
            accuracy(aaitk.load(name), "other labs", other_labs, lowpass=0),
        ]
        for name in READY
    }
    RECORD.write_text(json.dumps(found, indent=1, default=float) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=READY, metavar="MODEL")
    for name in ("stem", "speech", "labs", "vowels", "syllables", "list"):
        parser.add_argument(f"--{name}", type=Path)
    parser.add_argument("--record", action="store_true", help="only keep STEM's and LABS' scores, for `aaitk info`")
    args = parser.parse_args()
    if args.record:
        return record(args.stem, args.labs)
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        if args.speech:
            aaitk.align_recordings(args.speech, scratch, keep_doubtful=True)
        columns = [dict(figures(name, args, Path(scratch))) for name in args.models]
    return print(table(["", *args.models], ([row, *(f"{each[row]:.3g}" for each in columns)] for row in columns[0])))


if __name__ == "__main__":
    main()

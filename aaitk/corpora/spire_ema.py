"""SPIRE EMA: 38 speakers of English read MOCHA-TIMIT's 460 sentences, with six sensors that include the jaw."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, pairwise
from math import dist
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aaitk.audio.reading import duration
from aaitk.config.ema_layout import MILLIMETRES_PER, EmaLayout
from aaitk.corpora.catalogue import Download
from aaitk.corpora.files import find, matching
from aaitk.corpora.splits import set_by_number
from aaitk.corpora.utterance import Utterance, arpabet, cover
from aaitk.data.entries import CorpusInfo
from aaitk.ema.anatomy import USUAL_MOUTH, centre, mouth_axes
from aaitk.ema.reading import to_track
from aaitk.errors import AaitkError
from aaitk.io.interval import Interval
from aaitk.io.sweep import Sweep, split_matrix
from aaitk.io.torch_pickle import read_torch_pickle

CORPUS = CorpusInfo("spire_ema", "en", synthetic=False, origin_at_incisors=False)
RECORDINGS = r"(spk\d+)/([^/]*(\d{4}))\.pt"  # speaker, name, sentence
AUDIO = r"(spk\d+)/([^/]*\d{4})\.wav"
INPUTS = f"{RECORDINGS}|{AUDIO}"
PAGE = "https://huggingface.co/datasets/SpireLab/SPIRE_EMA_CORPUS"
CREDIT = (
    f"The SPIRE EMA corpus ({PAGE}) is by J. Bandekar, S. Udupa and P. K. Ghosh (Interspeech 2024), "
    "and is licensed CC BY 4.0 (https://creativecommons.org/licenses/by/4.0/)."
)
DOWNLOAD = Download(
    terms=CREDIT,
    page=PAGE,
    url=PAGE + "/resolve/55f21628de95514e3ff22eaccc75e1547d181297/{}",
    archives=("audios.zip", "processed.zip"),
    members=INPUTS,
)
RATE = 100  # Hz, of the EMA and of the frames in which stretches and phones are counted
REPORTED_SENSORS = {"UL": 1, "LL": 2, "LI": 5, "TT": 7}  # among nine pairs of columns
SAMPLE = 8  # recordings of a speaker, from which the layout is settled
SAME_SIGNAL = 0.9  # the least correlation of a sensor with its standardised copy
SIZES = (0.5, 2)  # times the usual mouth's; units differ at least tenfold, so at most one fits


class Recording(NamedTuple):
    positions: np.ndarray  # (frames, 18) x, y pairs, in a unit and a direction that the file does not state
    standardised: np.ndarray  # (frames, 12) six of those pairs; the last two are the rear of the tongue
    start: float  # seconds into the wav
    phones: list[Interval]  # from `start`


def read(folder: Path) -> Iterator[Utterance]:
    recordings = find(folder, RECORDINGS, "processed/spk1/0001.pt")
    wavs = {(match[1].lower(), match[2]): path for path, match in matching(folder, AUDIO)}
    by_speaker = defaultdict(list)
    for path, match in recordings:
        by_speaker[match[1].lower()].append(path)
    layouts = _layouts(by_speaker)
    for path, match in recordings:
        speaker, name, number = match[1].lower(), match[2], int(match[3])
        if not (audio := wavs.get((speaker, name))):
            raise AaitkError(f"{path} has no {speaker}/{name}.wav in {folder}; unpack audios.zip there too")
        recording = _read_recording(path)
        length = min(len(recording.positions) / RATE, duration(audio) - recording.start)
        if length <= 0:
            raise AaitkError(f"{audio} ends before its EMA begins, at {recording.start:g} s; remove {path}")
        sweep = Sweep("SPIRE EMA", split_matrix(path, recording.positions, 2))
        yield Utterance(
            corpus=CORPUS,
            speaker=speaker,
            name=name,
            prompt=f"timit_{number:03}",
            audio=audio,
            ema=to_track(path, sweep, layouts[speaker]),
            text_set=set_by_number(number),
            phones=cover(recording.phones, length),
            segment=Interval(recording.start, recording.start + length, name),
        )


def _read_recording(path: Path) -> Recording:
    content = read_torch_pickle(path)
    try:
        positions = np.asarray(content["ema_trimmed"], float)
        standardised = np.asarray(content["ema_trimmed_and_normalised_with_6_articulators"], float)
        start, frames = float(content["begin_end"][0]) / RATE, len(positions)
        if not frames or (positions.shape, standardised.shape) != ((frames, 18), (frames, 12)) or not start >= 0:
            raise ValueError(f"its EMA has the shapes {positions.shape} and {standardised.shape}, from {start:g} s")
        edges = pairwise((np.cumsum([0, *content["durations"]]) / RATE).tolist())
        phones = [Interval(*span, arpabet(str(label))) for span, label in zip(edges, content["phonemes"], strict=True)]
    except (LookupError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise AaitkError(f"{path} is not laid out as SPIRE EMA's files are ({cause}); remove it") from error
    return Recording(positions, standardised, start, phones)


def _layouts(by_speaker: Mapping[str, Sequence[Path]]) -> dict[str, EmaLayout]:
    """A speaker whose layout a stray coil leaves unclear takes the others', if they are the majority and agree."""
    samples = {speaker: paths[:: -(-len(paths) // SAMPLE)] for speaker, paths in by_speaker.items()}
    layouts = {speaker: _layout(list(map(_read_recording, paths))) for speaker, paths in samples.items()}
    clear = [layout for layout in layouts.values() if layout]
    unclear = [speaker for speaker, layout in layouts.items() if not layout]
    if unclear and (len(clear) <= len(unclear) or any(layout != clear[0] for layout in clear)):
        raise AaitkError(
            f"{by_speaker[unclear[0]][0].parent}: the sensors make no mouth in any unit or direction, or are not "
            "those of the standardised copy; remove this speaker, or fetch the corpus again"
        )
    return {speaker: layout or clear[0] for speaker, layout in layouts.items()}


def _layout(recordings: Sequence[Recording]) -> EmaLayout | None:
    """The standardised copy shows which pairs lie on the tongue. Anatomy gives their order, the unit and forward."""
    likeness = np.mean([_likeness(each.standardised[:, -4:], each.positions) for each in recordings], axis=0)
    rear = {int(pair) + 1 for pair in likeness.argmax(axis=1)} - set(REPORTED_SENSORS.values())
    if len(rear) < 2 or likeness.max(axis=1).min() < SAME_SIGNAL:
        return None
    pairs = np.concatenate([each.positions for each in recordings]).reshape(-1, 9, 2).swapaxes(0, 1)
    places = {number: centre(np.pad(pair, ((0, 0), (0, 1)))) for number, pair in enumerate(pairs, 1)}
    blade, dorsum = sorted(rear, key=lambda pair: float(np.linalg.norm(places[pair] - places[REPORTED_SENSORS["TT"]])))
    sensors = REPORTED_SENSORS | {"TB": blade, "TD": dorsum}
    centres = {name: places[number] for name, number in sensors.items()}
    couples = combinations(centres, 2)
    size = np.median([dist(centres[a], centres[b]) / abs(USUAL_MOUTH[a] - USUAL_MOUTH[b]) for a, b in couples])
    for unit, millimetres in MILLIMETRES_PER.items():
        if SIZES[0] < size * millimetres < SIZES[1]:
            in_mm = {name: place * millimetres for name, place in centres.items()}
            for forward, up in mouth_axes(in_mm, [("x", "y"), ("-x", "y")]):
                settled = {"sensors": sensors, "rate": RATE, "unit": unit, "forward": forward, "up": up}
                return EmaLayout.model_validate(settled)
    return None


def _likeness(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(pairs of `some`, pairs of `others`): the mean of the absolute correlations of x and of y."""
    both = np.ma.masked_invalid(np.hstack([some, others]))
    z = ((both - both.mean(axis=0)) / both.std(axis=0)).filled(0)
    correlations = np.abs(z[:, : some.shape[1]].T @ z[:, some.shape[1] :]) / len(z)
    return (correlations[::2, ::2] + correlations[1::2, 1::2]) / 2

"""The rows of `utterance_scores.csv`, one for each set, protocol and utterance; and from them, `scores.json`."""

import csv
import io
import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel

from aaitk.io.text import read_text
from aaitk.io.trajectory_files import as_text
from aaitk.scoring.metrics import ChannelScores
from aaitk.storage.atomic import write_text

Seen = Literal["seen", "unseen", "partly seen", "unknown"]


class UtteranceScore(NamedTuple):
    set: str
    protocol: str
    utterance: str
    speaker: str
    text: str  # the prompt's id
    rmse: float  # mm
    pcc: float


def write_scores(path: Path, channels: Sequence[str], rows: Iterable[tuple[UtteranceScore, Sequence[float]]]) -> None:
    """Each row comes with its RMSE for every channel, then its PCC for every channel."""
    content = io.StringIO()
    writer = csv.writer(content, lineterminator="\n")
    writer.writerow([*UtteranceScore._fields, *(f"{kind}_{name}" for kind in ("rmse", "pcc") for name in channels)])
    for row, by_channel in rows:
        numbers = (f"{value:.6f}".replace("nan", "") for value in (row.rmse, row.pcc, *by_channel))
        writer.writerow([*map(as_text, row[:5]), *numbers])
    write_text(path, content.getvalue())


def read_scores(path: Path) -> list[UtteranceScore]:
    _, *rows = csv.reader(io.StringIO(read_text(path)))
    return [
        UtteranceScore._make([*(name.removeprefix("'") for name in row[:5]), *map(float, row[5:7])]) for row in rows
    ]


class Accuracy(BaseModel):
    rmse: float  # mm
    pcc: float


class Summary(Accuracy):
    utterances: int
    rmse_sd: float  # over utterances and channels
    range_ratio: float  # predicted over measured
    peak_velocity_ratio: float
    channels_in_mean: list[str]
    by_channel: dict[str, Accuracy]
    by_speaker: dict[str, Accuracy]


class SetScores(BaseModel):
    speakers: Seen  # in training
    texts: Seen
    trained_on: int  # how many of the utterances are in the training set too
    synthetic: bool
    against: str = "ema"  # or `rules` or `teacher`, where nothing was measured
    silence_scored: bool  # under the strict protocol
    masked_values: int  # frames x sensor channels with no measurement, trimmed silence aside
    coverage: float | None  # of the 90% intervals, where the model has error bars
    strict: Summary
    paper: Summary


class Scores(BaseModel):
    experiment: str
    model_sha256: str
    training_data: str  # a hash of which utterances train and validate
    parameters: int
    uses_transcripts: bool
    classifier_frame_accuracy: float | None  # on validation data
    sets: dict[str, SetScores]


def how_seen(tested: set[str], trained: set[str]) -> Seen:
    if not tested or not trained:
        return "unknown"
    return "seen" if tested <= trained else "partly seen" if tested & trained else "unseen"


def mean_of_known(values: np.ndarray, axis: int | None = None) -> np.ndarray:
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # all NaN gives NaN, as it should
        return np.nanmean(values, axis=axis)


def summarise(
    scores: Mapping[str, ChannelScores], utt2spk: Mapping[str, str], channels: Sequence[str], in_mean: Sequence[str]
) -> Summary:
    every = ChannelScores(*np.stack([np.stack(each) for each in scores.values()], axis=1))  # (utterances, channels)
    counted = ChannelScores(*np.stack(every)[:, :, [channels.index(name) for name in in_mean]])

    def accuracy(rmse: np.ndarray, pcc: np.ndarray) -> dict[str, float]:
        return {name: float(mean_of_known(mean_of_known(each, 1))) for name, each in (("rmse", rmse), ("pcc", pcc))}

    def ratio(predicted: np.ndarray, measured: np.ndarray) -> float:
        return float(np.nansum(predicted) / max(np.nansum(measured), 1e-12))

    rows = defaultdict(list)
    for row, utterance in enumerate(scores):
        rows[utt2spk[utterance]].append(row)
    return Summary(
        **accuracy(counted.rmse, counted.pcc),
        utterances=len(scores),
        rmse_sd=float(np.nanstd(counted.rmse)),
        range_ratio=ratio(counted.predicted_range, counted.measured_range),
        peak_velocity_ratio=ratio(counted.predicted_peak_step, counted.measured_peak_step),
        channels_in_mean=list(in_mean),
        by_channel={
            name: Accuracy(**accuracy(every.rmse[:, [column]], every.pcc[:, [column]]))
            for column, name in enumerate(channels)
            if np.isfinite(every.rmse[:, column]).any()
        },
        by_speaker={
            speaker: Accuracy(**accuracy(counted.rmse[own], counted.pcc[own])) for speaker, own in rows.items()
        },
    )

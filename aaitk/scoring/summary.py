"""The rows of `utterance_scores.csv`, one for each set, protocol and utterance; and from them, `scores.json`.

That of an experiment is `Scores`, and that of `aaitk score` is an `Assessment`.
"""

import csv
import io
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, BeforeValidator

from aaitk.io.atomic import write_text
from aaitk.io.columns import as_text
from aaitk.io.text import read_text
from aaitk.scoring.abx import Abx
from aaitk.scoring.metrics import ChannelScores

Seen = Literal["seen", "unseen", "partly seen", "unknown"]
Figure = Annotated[float, BeforeValidator(lambda value: np.nan if value is None else value)]  # JSON has null for NaN


class UtteranceScore(NamedTuple):
    set: str
    protocol: str
    utterance: str
    speaker: str
    text: str  # the prompt's id, or "" if that is unknown
    rmse: float  # mm
    pcc: float


def utterance_accuracy(scores: ChannelScores, columns: Sequence[int]) -> tuple[float, float]:
    """RMSE and PCC, as means over those of the columns that were measured."""
    return float(mean_of_known(scores.rmse[list(columns)])), float(mean_of_known(scores.pcc[list(columns)]))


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
    rmse: Figure = np.nan  # mm
    pcc: Figure = np.nan


class Summary(Accuracy):
    utterances: int
    rmse_sd: Figure = np.nan  # over utterances and channels
    range_ratio: Figure = np.nan  # the median of the predicted standard deviation over the measured one
    peak_velocity_ratio: Figure = np.nan
    channels_in_mean: list[str]
    by_channel: dict[str, Accuracy] = {}
    by_speaker: dict[str, Accuracy] = {}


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


class RecordingScore(Accuracy):
    talker: str
    text: str


class Assessment(Summary):
    """What `aaitk.score` gives. A figure that is not given is NaN.

    It has every field of the command's JSON file, which docs/scoring.md lists. These are the main ones.

    Attributes:
        rmse: the root mean square error in millimetres, as a mean over recordings and channels.
        pcc: Pearson's correlation, as the same mean.
        why_no_rmse: the reason, if `rmse` is NaN.
        range_ratio, peak_velocity_ratio: the predicted over the measured size and speed of the movements.
        utterances: how many recordings were scored.
        by_channel, by_speaker, by_recording: a dict whose values have `rmse` and `pcc`.
        left_out: a dict from each recording that did not fit to the cause.
        abx: with labels, it has the ABX `error`, from 0 to 1. Otherwise it is None.
    """

    why_no_rmse: str | None = None
    predicted: str
    measured: str
    parameters: int | None = None  # of a model
    seed: int | None = None
    training: str = ""  # a key that models share if they differ only in their seed
    synthetic: bool
    lowpass_hz: float
    abx: Abx | None = None
    measured_abx: Abx | None = None
    spoilt: dict[str, Accuracy] = {}
    left_out: dict[str, str] = {}  # each recording with the cause
    not_in_abx: dict[str, str] = {}
    not_measured: list[str] = []
    not_predicted: list[str] = []
    by_recording: dict[str, RecordingScore] = {}

    def __str__(self) -> str:
        return f"<aaitk scores of {self.utterances} recordings: rmse={self.rmse:.3f}, pcc={self.pcc:.3f}>"

    __repr__ = __str__


def printable(name: object) -> str:
    """JSON cannot hold a file's name that is not valid UTF-8."""
    return str(name).encode(errors="backslashreplace").decode()


def how_seen(tested: set[str], trained: set[str]) -> Seen:
    """An empty name stands for any that is unknown, and so may be on both sides."""
    if shared := (tested & trained) - {""}:
        return "seen" if tested == shared else "partly seen"
    return "unknown" if "" in tested | trained else "unseen"


def describe_texts(texts: Seen) -> str:
    return "TEXTS THAT MAY BE TRAINED ON" if texts == "unknown" else f"{texts} texts"


def mean_of_known(values: np.ndarray, axis: int | None = None) -> np.ndarray:
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # all NaN gives NaN, as it should
        return np.nanmean(values, axis=axis)


def summarise(
    scores: Mapping[str, ChannelScores], utt2spk: Mapping[str, str], channels: Sequence[str], in_mean: Sequence[str]
) -> Summary:
    every = ChannelScores(*np.stack(list(scores.values()), axis=1))  # each is (utterances, channels)
    counted = ChannelScores(*np.array(every)[..., list(map(channels.index, in_mean))])

    def accuracy(own: ChannelScores, part: slice | tuple[slice, list[int]] | np.ndarray) -> Accuracy:
        rmse, pcc = (float(mean_of_known(mean_of_known(each[part], 1))) for each in own[:2])
        return Accuracy(rmse=rmse, pcc=pcc)

    speakers, moving = np.array([utt2spk[each] for each in scores]), counted.measured_sd > 0
    ranges = counted.predicted_sd[moving] / counted.measured_sd[moving]
    measured = np.flatnonzero(np.isfinite(every.pcc).any(axis=0)).tolist()
    return Summary(
        **dict(accuracy(counted, np.s_[:])),
        utterances=len(scores),
        rmse_sd=np.sqrt(mean_of_known((counted.rmse - mean_of_known(counted.rmse)) ** 2)),
        range_ratio=np.median(ranges) if len(ranges) else np.nan,
        peak_velocity_ratio=np.nansum(counted.predicted_peak_step) / max(np.nansum(counted.measured_peak_step), 1e-12),
        channels_in_mean=list(in_mean),
        by_channel={channels[column]: accuracy(every, np.s_[:, [column]]) for column in measured},
        by_speaker={name: accuracy(counted, speakers == name) for name in dict.fromkeys(speakers.tolist())},
    )

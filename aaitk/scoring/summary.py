"""The rows of `utterance_scores.csv`, one for each set, protocol and utterance; and from them, `scores.json`.

That of an experiment is `Scores`, and that of `aaitk score` is an `Assessment`.
"""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, BeforeValidator

from aaitk.io.atomic import write_text
from aaitk.io.columns import as_text
from aaitk.io.text import read_text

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
    fields = ([*(name.removeprefix("'") for name in row[:5]), *map(float, row[5:7])] for row in rows)
    return list(map(UtteranceScore._make, fields))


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


class Abx(BaseModel):
    error: float  # 0.5 is chance
    by_contrast: dict[str, float]
    tokens: int
    talkers: int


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

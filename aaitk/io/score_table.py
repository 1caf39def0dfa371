"""`utterance_scores.csv`: one row for each set, protocol and utterance."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from aaitk.io.atomic import write_text
from aaitk.io.text import read_text
from aaitk.io.trajectories import as_text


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

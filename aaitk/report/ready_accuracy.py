"""How well the ready models follow real EMA, as tools/evaluate_ready.py measured it."""

from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from aaitk.io.derived import file_sha256
from aaitk.plural import counted

RECORD = Path(__file__).resolve().parents[1] / "ready" / "accuracy.json"
CHANNELS_IN_A_LINE = 6


class SetAccuracy(BaseModel):
    name: str
    recordings: int
    talkers: int
    seconds: float
    pcc: float  # over the tongue's and the lips' channels
    range_ratio: float  # the median of the predicted standard deviation over the measured one
    pcc_by_channel: dict[str, float]


BY_MODEL = TypeAdapter(dict[str, list[SetAccuracy]])  # by the SHA-256 of the model's file


def accuracy_of(model: Path) -> list[SetAccuracy]:
    """Empty unless the file is a ready model, or a copy of one."""
    return BY_MODEL.validate_json(RECORD.read_bytes()).get(file_sha256(model), [])


def accuracy_lines(model: Path) -> list[str]:
    lines = []
    for each in accuracy_of(model):
        size = f"{counted(each.recordings, 'recording')} of {counted(each.talkers, 'new talker')}, {each.seconds:.0f} s"
        cells = [f"{channel} {pcc:.2f}" for channel, pcc in each.pcc_by_channel.items()]
        rows = (cells[first : first + CHANNELS_IN_A_LINE] for first in range(0, len(cells), CHANNELS_IN_A_LINE))
        lines += [f"{each.name} ({size}): PCC {each.pcc:.3f}", *("  " + "  ".join(row) for row in rows)]
    return lines

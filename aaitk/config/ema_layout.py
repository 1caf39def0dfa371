"""What a user tells the toolkit about an EMA file, and about the sensors that show where the head is."""

from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, field_validator, model_validator

from aaitk.config.base import Settings
from aaitk.io.sweep import ARTICULATORS

Axis = Literal["x", "y", "z", "-x", "-y", "-z"]
Unit = Literal["mm", "cm", "m", "0.01mm", "um"]
MILLIMETRES_PER: dict[str, float] = {"mm": 1, "cm": 10, "m": 1000, "0.01mm": 0.01, "um": 0.001}
SENSOR_NAME = r"^[^\W_][\w.-]*$"  # one word in a Kaldi table, and never a formula in a spreadsheet
LOWEST_RATE, HIGHEST_RATE = 10, 5000  # Hz


class EmaLayout(Settings):
    """What an EMA file does not say itself. Anything left out must be stated by the file, or fixed by its format.

    Args:
        sensors: each sensor's channel, as a number from 1 or as its name in the file, like `{"TT": 7, "UL": 8}`. By
            default, every sensor in the file is read.
        rate: samples a second.
        unit: of the positions: `mm`, `cm`, `m`, `0.01mm` or `um`.
        forward, up: the file's axes that point out of the mouth, and up: `x`, `y`, `z`, `-x`, `-y` or `-z`. x, y and z
            are a sensor's first, second and third value in the file.
        columns: how many values each sensor has, in a matrix without a header.
    """

    sensors: dict[Annotated[str, StringConstraints(pattern=SENSOR_NAME)], int | str] = {}
    rate: float | None = Field(default=None, ge=LOWEST_RATE, le=HIGHEST_RATE)  # Hz
    unit: Unit | None = None
    forward: Axis | None = None
    up: Axis | None = None
    columns: int | None = Field(default=None, ge=2)

    @field_validator("sensors")
    @classmethod
    def _articulators_in_capitals(cls, given: dict[str, int | str]) -> dict[str, int | str]:
        sensors = {name.upper() if name.upper() in ARTICULATORS else name: source for name, source in given.items()}
        if len(sensors) < len(given):
            raise ValueError("a sensor is given twice, in different letter case")
        return sensors

    @model_validator(mode="after")
    def _axes_differ(self) -> Self:
        if self.forward and self.up and self.forward[-1] == self.up[-1]:
            raise ValueError("forward and up must be different axes")
        return self


class BitePlate(Settings):
    """The three sensors on the plate, by channel or name."""

    front: str
    left: str | None = None  # by the speaker's left molars
    right: str | None = None
    back: str | None = None  # on the midline, in place of one of those two
    offset_mm: float = 0.0  # how far the front sensor lies in front of the upper incisors

    @property
    def corners(self) -> dict[str, str]:
        return {corner: name for corner in ("front", "left", "right", "back") if (name := getattr(self, corner))}

    @model_validator(mode="after")
    def _has_three_corners(self) -> Self:
        if len(self.corners) != 3 or not self.front:
            raise ValueError("give front, and two of left, right and back")
        return self

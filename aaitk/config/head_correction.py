"""Which sensors tell where the head is, and where the occlusal plane lies."""

from pydantic import Field

from aaitk.config.base import Settings


class BitePlate(Settings):
    """The three sensors on the plate, by channel or name."""

    front: str
    left: str  # by the speaker's left molars
    right: str
    offset_mm: float = 0.0  # how far the front sensor lies in front of the upper incisors


class HeadCorrection(Settings):
    reference: tuple[str, ...] = Field(min_length=3)  # sensors fixed to the skull
    bite_plate: BitePlate | None = None

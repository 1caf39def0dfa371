"""The YAML that describes a lab's own recordings."""

import re
from pathlib import PurePosixPath
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from aaitk.config.ema_layout import BitePlate, EmaLayout


def _name(text: str) -> str:
    if not re.fullmatch(r"\w+", text):
        raise ValueError(f"'{text}' may hold only letters, digits and _")
    return text


def _pattern(text: str) -> str:
    if text.count("*") != 1 or "*" not in PurePosixPath(text).name:
        raise ValueError(f"'{text}' needs one * in its file name, for the recording's name, as in pos/*.pos")
    return text


def _visits(given: object) -> object:
    """A speaker is a visit or a list of them, and a visit may be just its folder."""
    listed = given if isinstance(given, list) else [given]
    return [{"folder": visit} if isinstance(visit, str) else visit for visit in listed]


Name = Annotated[str, AfterValidator(_name)]
Pattern = Annotated[str, AfterValidator(_pattern)]


class BitePlateSweep(BitePlate):
    sweep: str  # a file in the visit's folder


class Recordings(EmaLayout):
    """What may be said once for all, or for one visit."""

    ema: Pattern | None = None
    audio: Pattern | None = None  # by default as `ema`, with .wav
    audio_channel: int | None = Field(None, ge=1)
    audio_offset_s: float = Field(0.0, ge=-600, le=600)  # where in the audio the EMA's time 0 falls
    head_correction: Literal["done", "apply", "skip", None] = None
    reference: tuple[str, ...] = ()  # channels of the sensors fixed to the skull
    bite_plate: BitePlateSweep | None = None
    palate: str | None = None  # a trace, in the visit's folder
    palate_sensor: str | None = None  # of a sweep, the one that was drawn along the palate
    origin: Literal["incisors", "unknown"] = "unknown"
    textgrid: Pattern | None = None  # by default as `audio`, with .TextGrid
    phone_tier: str | None = None
    segment_tier: str | None = None
    transcripts: str | None = None  # a pattern, or one table of names and texts
    prompt: re.Pattern[str] | None = None  # the part of a recording's name that says which text was read


class Visit(Recordings):
    folder: str = "."


class LabSettings(Recordings):
    name: Name = "lab"
    language: Name = "und"
    synthetic: bool = False  # scores and models then say so
    held_out_texts: int | None = Field(None, ge=1)  # in each of valid and test; by default a tenth
    speakers: dict[Name, Annotated[list[Visit], BeforeValidator(_visits), Field(min_length=1)]] = Field(min_length=1)

    def visits(self, person: str) -> list[Visit]:
        """The person's visits, each with the common settings wherever it has none of its own."""
        common = {key: getattr(self, key) for key in Recordings.model_fields}
        return [
            visit.model_copy(update={key: value for key, value in common.items() if key not in visit.model_fields_set})
            for visit in self.speakers[person]
        ]

    @model_validator(mode="after")
    def _visits_are_complete(self) -> Self:
        for person in self.speakers:
            for visit in self.visits(person):
                if problem := _problem(visit):
                    raise ValueError(f"for {person}, {problem}")
        return self


def _problem(visit: Visit) -> str | None:
    if not visit.ema:
        return 'say which the EMA files are, as in ema: "*.pos"'
    if not visit.head_correction:
        return "set head_correction: done (the files are corrected), apply (correct them) or skip (use them raw)"
    if visit.head_correction == "apply" and len(set(visit.reference)) < 3:
        return "head_correction: apply needs three sensors on the skull, as in reference: [1, 2, 3]"
    if visit.head_correction == "apply" and not visit.sensors:
        return "head_correction: apply needs the sensors named, as in sensors: {TT: 7, UL: 8}"
    return None

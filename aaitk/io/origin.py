"""Where trajectories came from, and the file beside them that says so: `take.csv` has `take.csv.origin.json`."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from aaitk.errors import AaitkError
from aaitk.io.atomic import is_stream, whole_file
from aaitk.io.derived import file_sha256
from aaitk.io.text import read_text

ENDING = ".origin.json"
MANY = "recordings"  # in the record of an archive or a long table, which has an entry for each
HASH_DIGITS = 16


@dataclass(frozen=True)
class Origin:
    """Whether trajectories were measured or predicted, and by what. It is saved with them, and never guessed.

    Attributes:
        kind: `measured`, `predicted`, or `unknown` for a table that came with no record.
        model, build: the name of the model that predicted them, and a hash of its file.
        speaker: the training speaker that the model was told had spoken.
        audio, audio_hash, audio_seconds: the name of the file that the model heard, a hash of it, and its length.
        borrowed: the channels that the model never saw measured in this mouth, and took from another model or mouth.
        rebuilt: the sensors that `clean` estimated in places.
        cleaned, filtered_hz: whether they have been through `clean`, and the cutoff of its filter.
        factors: by channel, what corrects the model's displacements and peak speeds.
        unsmoothed_hz: of a model that does not smooth its output, the cutoff of the movements that it learnt.
    """

    kind: Literal["measured", "predicted", "unknown"] = "unknown"
    model: str = ""
    build: str = ""
    speaker: str = ""
    audio: str = ""
    audio_hash: str = ""
    audio_seconds: float = 0.0
    borrowed: tuple[str, ...] = ()
    rebuilt: tuple[str, ...] = ()
    cleaned: bool = False
    filtered_hz: float = 0.0
    factors: Mapping[str, tuple[float, float]] = field(default_factory=dict, repr=False, hash=False)
    unsmoothed_hz: float = 0.0

    def __str__(self) -> str:
        return f"predicted by {self.model}" if self.model else self.kind


UNKNOWN, MEASURED = Origin(), Origin("measured")


@dataclass(frozen=True)
class Record:
    """What is stored of one recording: its origin, and all that some formats cannot hold."""

    origin: Origin = UNKNOWN
    mouth: str = ""
    columns: tuple[str, ...] = ()
    rate: float = 0.0  # Hz
    start: float = 0.0  # seconds

    def as_json(self) -> dict[str, Any]:
        own = asdict(self)
        return {name: value for name, value in (own.pop("origin") | own).items() if value}


_RECORDS = TypeAdapter(dict[str, Record], config={"allow_inf_nan": False, "defer_build": True})


def audio_hash(path: Path) -> str:
    return file_sha256(path)[:HASH_DIGITS]


def record_file(path: Path) -> Path:
    return path.with_name(path.name + ENDING)


def read_records(path: Path) -> dict[str, Record]:
    """By name for a file of many recordings, and otherwise under "". None, if the file has no record beside it."""
    if not (file := record_file(path)).is_file():
        return {}
    try:
        content = json.loads(read_text(file))
        entries = {name: {**own, "origin": own} for name, own in content.get(MANY, {"": content}).items()}
        return _RECORDS.validate_python(entries)
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        first = error.errors()[0] if isinstance(error, ValidationError) else None
        cause = f"{first['loc'][-1]}: {first['msg']}" if first else error
        raise AaitkError(f"{file} is damaged ({cause}); undo any edit, or make {path.name} again") from error


@contextmanager
def recording_origin(path: Path, records: Mapping[str, Record]) -> Iterator[None]:
    """Around the writing of `path`, so that its record appears only if it does. `records` are read at the end."""
    if is_stream(path):
        yield
        return
    with whole_file(record_file(path)) as scratch:
        yield
        entries = {name: record.as_json() for name, record in records.items()}
        scratch.write_bytes(_lines(entries[""]) if "" in entries else b'{"%b": %b}' % (MANY.encode(), _lines(entries)))


def _lines(entries: Mapping[str, object]) -> bytes:
    """A JSON object with a line for each entry."""
    lines = (f"  {json.dumps(name)}: {json.dumps(value)}" for name, value in entries.items())
    return ("{\n" + ",\n".join(lines) + "\n}\n").encode()

"""Trajectories as CSV, and as files for numpy, MATLAB, Kaldi and Praat.

A CSV file has one header row of `time_s` and the channels, then a row per sample, with gaps left empty. A long
table holds many recordings, with a row for each frame, as R's data frames want it.
"""

import re
import struct
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from aaitk.errors import AaitkError, option, require_extra
from aaitk.io.columns import Columns, csv_blocks
from aaitk.io.delimited import plain_name, read_delimited
from aaitk.io.interval import Interval
from aaitk.io.origin import record_file
from aaitk.io.streams import create_file
from aaitk.io.sweep import check_size, coordinate_columns
from aaitk.io.text import read_text

TIME_COLUMN = "time_s"
FIRST_COLUMNS = ["file", "talker", TIME_COLUMN]  # of a long table
CHANNELS = "channels.txt"  # lists the columns of a folder's archive and Sounds, for programs other than aaitk
VARIABLES = ("values", "deviations", "times", "channels", "mouth")
MAX_JITTER = 0.4  # samples
MAX_SAMPLES_PER_ROW = 20
SOUND_MAGIC = b"ooBinaryFile\x07Sound 2"
SOUND_AXIS = struct.Struct(">ddidd")  # from, to, count, step, first
Rows = tuple[np.ndarray, np.ndarray, tuple[str, ...]]  # (frames,) seconds, (frames, channels) values, and the channels


def as_columns(times: np.ndarray, values: np.ndarray, channels: Sequence[str]) -> Columns:
    """(samples,) times in seconds and (samples, channels) values, NaN in gaps."""
    return {TIME_COLUMN: np.asarray(times, float), **dict(zip(channels, np.asarray(values, np.float32).T, strict=True))}


def write_csv(path: Path, times: np.ndarray, values: np.ndarray, channels: Sequence[str]) -> None:
    with create_file(path) as file:
        file.writelines(csv_blocks(as_columns(times, values, channels)))


def read_csv(path: Path) -> Rows:
    """(samples,) times in seconds, (samples, channels) float32 values with NaN in gaps, and the channels' names.

    A column of text, such as labels, is passed over.
    """
    check_size(path)
    table = read_delimited(path, lambda names: len(names) > 1 and TIME_COLUMN in map(plain_name, names))
    if table.header is None:
        raise AaitkError(f"{path} has no header; its first row must be {TIME_COLUMN} and the channels' names")
    if repeated := [name for name, count in Counter(table.header).items() if name and count > 1]:
        raise AaitkError(f"{path} has two columns named {repeated[0]!r}; rename or remove one")
    time = [plain_name(name) for name in table.header].index(TIME_COLUMN)
    channels = [column for column, name in enumerate(table.header) if name and column != time]
    try:
        numbers = table.numbers([time, *channels])
    except AaitkError:  # finding the text is slow, and most files have none
        coordinates = {column for axes in coordinate_columns(path, table.header).values() for column in axes}
        text = table.text_columns() - coordinates
        channels = [column for column in channels if column not in text]
        numbers = table.numbers([time, *channels])
    return numbers[:, 0], numbers[:, 1:].astype(np.float32), tuple(table.header[column] for column in channels)


def long_rows(name: str, talker: str, frames: Columns, labels: Mapping[str, Sequence[Interval]]) -> Columns:
    """The columns are `file`, `talker`, those of the `frames`, and a label from each tier."""
    times = frames[TIME_COLUMN]
    source = {"file": name.encode(errors="replace").decode(), "talker": talker}
    rows = {column: np.full(len(times), text, object) for column, text in source.items()} | frames
    labelled = {tier + "_tier" * (tier in rows): labels_at(own, times) for tier, own in labels.items()}
    return rows | {TIME_COLUMN: times.round(4)} | labelled


def labels_at(intervals: Sequence[Interval], times: np.ndarray) -> np.ndarray:
    """(frames,) the label of the interval in which each time lies, or ""."""
    labels = np.full(len(times), "", object)
    for start, end, label in intervals:
        if label:
            labels[slice(*np.searchsorted(times, [start, end]))] = label
    return labels


def is_long_table(path: Path) -> bool:
    if path.suffix.lower() not in (".csv", ".parquet") or not path.is_file():
        return False
    if path.suffix.lower() == ".parquet":
        if not find_spec("pyarrow"):
            return record_file(path).is_file()
        import pyarrow.parquet as pq

        with suppress(OSError, ValueError):
            return pq.read_schema(path).names[: len(FIRST_COLUMNS)] == FIRST_COLUMNS
    with path.open("rb") as file:
        return bool(re.search(r"\W+".join(FIRST_COLUMNS).encode(), file.read(1024)))


def read_long_table(path: Path) -> Iterator[tuple[str, str, Rows]]:
    """Each recording's name, talker and rows. Labels are passed over."""
    if path.suffix.lower() == ".parquet":
        require_extra("tables", f"reading {path}")
        import pyarrow as pa
        import pyarrow.parquet as pq

        table = pq.read_table(path)
        numeric = [field.name for field in table.schema if pa.types.is_floating(field.type)]
        numbers = np.column_stack([table[name].to_numpy() for name in numeric])
        sources = list(zip(*(table[name].to_pylist() for name in FIRST_COLUMNS[:2]), strict=True))
    else:
        text = read_delimited(path, lambda names: names[: len(FIRST_COLUMNS)] == FIRST_COLUMNS)
        columns = sorted({*range(2, text.width)} - text.text_columns())
        numeric, numbers = [(text.header or [])[column] for column in columns], text.numbers(columns)
        sources = [(cells[0].removeprefix("'"), cells[1].removeprefix("'")) for _, cells in text.rows()]
    rows: dict[tuple[str, str], list[int]] = {}
    for row, source in enumerate(sources):
        rows.setdefault(source, []).append(row)
    for (name, talker), own in rows.items():
        yield name, talker or "", (numbers[own, 0], numbers[own, 1:].astype(np.float32), tuple(numeric[1:]))


def regular_grid(path: Path, times: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, float, float]:
    """(rows, channels) values with a NaN row for each skipped frame, the first row's time, and the rate in Hz."""
    if len(times) < 2:
        raise AaitkError(f"{path} has a single row, which gives no rate; export it again")
    times = times.astype(np.float64)
    if not (np.abs(times) < 1e12).all():
        raise AaitkError(f"{path}: a time is missing or absurd; give every row its time in seconds")
    steps = np.diff(times)
    if steps.min() < 1e-9:
        raise AaitkError(
            f"{path}: time does not advance after {times[steps.argmin()]:g}; "
            "sort the rows, remove repeated ones, and write times with enough decimals"
        )
    typical = np.quantile(steps, 0.5, method="lower")
    period = steps[steps < 1.6 * typical].mean()  # the mean undoes the rounding of the times
    places = np.concatenate([[0], np.maximum(1, np.rint(steps / period)).cumsum()])
    if places[-1] > MAX_SAMPLES_PER_ROW * len(times):
        raise AaitkError(f"{path}: time leaps ahead after {times[steps.argmax()]:g}; keep one sweep in each file")
    period = (times[-1] - times[0]) / places[-1]
    if np.abs(times - times[0] - places * period).max() > MAX_JITTER * period:
        raise AaitkError(
            f"{path}: the times are not evenly spaced; resample it, or drop the time column and give {option('rate')}"
        )
    grid = np.full((int(places[-1]) + 1, values.shape[1]), np.nan, values.dtype)
    grid[places.astype(int)] = values
    rate = float(1 / period)
    whole = round(rate)
    return grid, float(times[0]), float(whole) if abs(whole - rate) * len(grid) < 0.01 * rate else rate


def as_key(name: str) -> str:
    """The name as a key of a Kaldi table, which holds UTF-8 and no spaces."""
    return "_".join(name.encode(errors="replace").decode().split()) or "_"


def write_npz(path: Path, variables: Mapping[str, Any]) -> None:
    with create_file(path) as file:
        np.savez(file, **variables)


def write_mat(path: Path, variables: Mapping[str, Any]) -> None:
    """Vectors become columns. Tuples of names become cell arrays, since a character matrix would pad them."""
    from scipy.io import savemat

    cells = {name: np.array([value], object) for name, value in variables.items() if isinstance(value, tuple)}
    with create_file(path) as file:
        savemat(file, {**variables, **cells}, oned_as="column")


def read_variables(path: Path) -> Mapping[str, Any]:
    """What `write_npz` or `write_mat` wrote. Nothing, if the file is another program's or is damaged."""
    with suppress(Exception):  # numpy and scipy raise many kinds
        if path.suffix.lower() == ".npz":
            with np.load(path) as file:
                variables = dict(file)
        else:
            from scipy.io import loadmat

            variables = loadmat(path, variable_names=VARIABLES, squeeze_me=True)
        times, channels = np.ravel(variables["times"]), tuple(map(str, np.ravel(variables["channels"])))
        arrays = [np.reshape(variables[key], (len(times), len(channels))) for key in VARIABLES[:2] if key in variables]
        mouth = "".join(map(str, np.ravel(variables.get("mouth", ""))))
        return {"times": times, "channels": channels, "values": np.hstack(arrays).astype(np.float32), "mouth": mouth}
    return {}


def listed_channels(path: Path) -> tuple[str, ...]:
    """The names in a list beside an archive or a Sound: its own, its folder's, or that of stage 7."""
    listings = (path.with_suffix(f".{CHANNELS}"), path.with_name(CHANNELS), path.with_name("channels"))
    return next((tuple(read_text(each).split()) for each in listings if each.is_file()), ())


def write_ark(path: Path, values: np.ndarray) -> None:
    """One matrix, keyed by the file's stem."""
    from aaitk.io.ark import MatrixWriter

    with MatrixWriter.to_files(path, path.with_suffix(".scp")) as writer:
        writer.write(as_key(path.stem), values)


def write_praat_sound(path: Path, values: np.ndarray, rate: float, first: float) -> None:
    """(frames, channels) as a Sound in Praat's binary format: unlike a wav, it keeps the unit and the frame times."""
    frames, channels = values.shape
    end = first + (frames - 1) / rate + max(first, 0.5 / rate)
    with create_file(path) as file:
        file.write(SOUND_MAGIC)
        file.write(SOUND_AXIS.pack(0, end, frames, 1 / rate, first))
        file.write(SOUND_AXIS.pack(1, channels, channels, 1, 1))
        for channel in values.T:
            file.write(channel.astype(">f8").tobytes())


def read_praat_sound(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """(frames,) times in seconds and (frames, channels) values, of a file as `write_praat_sound` writes it."""
    content, header = path.read_bytes(), len(SOUND_MAGIC) + 2 * SOUND_AXIS.size
    if content.startswith(SOUND_MAGIC) and len(content) > header:
        (*_, frames, step, first), (*_, channels, _, _) = SOUND_AXIS.iter_unpack(content[len(SOUND_MAGIC) : header])
        if frames > 0 and len(content) == header + 8 * frames * channels:
            values = np.frombuffer(content, ">f8", offset=header).reshape(channels, frames)
            return first + step * np.arange(frames), values.T.astype(np.float32)
    raise AaitkError(f"{path} is not a whole Sound in Praat's binary format; invert the recording again")

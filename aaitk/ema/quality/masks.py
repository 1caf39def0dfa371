"""The check that one talker's measured recordings get wherever they are cleaned, measured or scored."""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aaitk.ema.quality.coils import check_coils
from aaitk.ema.quality.findings import Kind, QualityReport
from aaitk.ema.quality.placement import Placement
from aaitk.errors import AaitkError, logger, option
from aaitk.io.columns import as_text
from aaitk.io.delimited import plain_name, read_delimited, write_cells
from aaitk.io.interval import Interval
from aaitk.io.sweep import check_size
from aaitk.trajectories import Trajectories

COLUMNS = ("recording", "sensor", "start_s", "end_s", "mask", "cause")
FOREVER_S = 999_999


class Mask(NamedTuple):
    """A faulty stretch of one sensor."""

    recording: str
    sensor: str
    start_s: float  # on the recording's own clock
    end_s: float
    cause: str
    is_undone: bool = False


class MustChoose(AaitkError):
    """A coil has had two places, and either may be right. `masks` has all of the talker's, with both sides."""

    masks: Sequence[Mask] = ()


def by_recording(masks: Iterable[Mask]) -> dict[str, list[Interval]]:
    """For `without_stretches`. Any other recording has an empty list."""
    stretches: dict[str, list[Interval]] = defaultdict(list)
    for mask in (mask for mask in masks if not mask.is_undone):
        stretches[mask.recording].append(Interval(mask.start_s, mask.end_s, mask.sensor))
    return stretches


def check_talker(
    talker: str,
    tracks: Iterable[tuple[str, Trajectories]],
    may_be_several: bool = False,
    must_be_one: bool = False,
    may_sway: bool = False,
    decided: Container[tuple[str, str]] = (),
) -> list[Mask]:
    """The faulty stretches, which are also logged. A fault that spoils all of the recordings is refused.

    Args:
        talker: the name for messages.
        tracks: each recording with its name, in the order of the visit. None is kept in memory.
        may_be_several: only their folder says that the tracks are of one talker's visit.
        must_be_one: they will share a palate, or a map for rebuilding.
        may_sway: the user knows that head movement has not been removed.
        decided: each (recording, sensor) whose masks the user has chosen. It gets no others.
    """
    faults, places = [], {}
    for name, track in tracks:
        found, places[name], _ = check_coils(name, track)
        faults += found
    if not places:
        return []
    visits = f"keep each visit in a folder of its own, or name the visits with {option('utt2spk')}"
    placement = Placement(talker, places, ())
    report = placement.report()
    if may_be_several and placement.may_be_several():
        doubt = f"{talker} may hold several talkers or visits, since its recordings have their sensors in other places"
        if must_be_one:
            raise AaitkError(f"{doubt}; {visits}")
        logger.warning("%s. Each recording is checked alone, which can miss a loose coil; %s", doubt, visits)
        report = QualityReport.joined([Placement(name, {name: place}, ()).report() for name, place in places.items()])
    report.findings[:0] = faults
    if ruinous := report.ruinous():
        raise AaitkError(f"{ruinous[0].subject}: {ruinous[0].detail}")
    if (sway := report.of_kind(Kind.HEAD)) and not may_sway:
        remedy = f"Give {option('reference')} three sensors on the skull, or {option('reference', 'none')} to accept it"
        other = f". If there are several talkers or visits, {visits}" * (len(places) > 1)
        raise AaitkError(f"{sway[0].subject}: {sway[0].detail}. {remedy}{other}")
    stretches = [each for each in report.stretches() if (each[1], each[2].label) not in decided]
    masks = [
        Mask(name, sensor, places[name].start + start, places[name].start + end, f"{found.kind.value}: {found.detail}")
        for found, name, (start, end, sensor) in stretches
    ]
    if both := [found for found, _, _ in stretches if found.kind is Kind.TWO_PLACES]:
        error = MustChoose(
            f"{talker}: {both[0].sensor} may be in its right place either after or {both[0].detail}. If it was glued "
            f"on again, {visits}; else choose the side to keep in the table of masks from `aaitk clean`"
        )
        error.masks = masks
        raise error
    masking = {id(found): found for found, _, _ in stretches}
    for finding in (*masking.values(), *sway, *report.of_kind(Kind.STEP)):
        what = " ".join(filter(None, [finding.subject, finding.sensor, f"({finding.kind.value})"]))
        logger.warning("%s %s: %s", "Masked" if finding.unusable else "warning:", what, finding.detail)
    return masks


def write_masks(path: Path, masks: Iterable[Mask]) -> None:
    rows = [COLUMNS]
    for name, sensor, start, end, cause, is_undone in masks:
        choice = "no" if is_undone else "?" if cause.startswith(Kind.TWO_PLACES.value) else "yes"
        rows.append((as_text(name), sensor, f"{start:.4f}", f"{end:.4f}", choice, cause))
    write_cells(path, rows, "\t")


def read_masks(path: Path, names: Sequence[str]) -> list[Mask]:
    """A table of `write_masks`, as the user has edited it. With no times, a row stands for the whole recording."""
    check_size(path)
    try:
        table = read_delimited(path, lambda header: set(COLUMNS[:-1]) <= set(map(plain_name, header)))
        columns = [list(map(plain_name, table.header or ())).index(name) for name in COLUMNS[:-1]]
    except (AaitkError, ValueError) as error:
        raise AaitkError(f"{path} is no table of masks; it needs the columns {', '.join(COLUMNS[:-1])}") from error
    # A spreadsheet drops the zeros of 0028.
    known = {spelling: name for name in names for spelling in (name.lstrip("0"), as_text(name))} | {n: n for n in names}
    table = replace(table, lines=[line + table.separator * table.width for line in table.lines])  # a row may stop early
    masks, rows = [], list(table.rows())
    for (line, cells), (start, end) in zip(rows, table.numbers(columns[2:4]) if rows else (), strict=True):
        name, sensor, _, _, choice = (cells[column].strip() for column in columns)
        if name not in known:
            raise AaitkError(f"{path}, line {line}: there is no recording {name!r}; correct the row, or delete it")
        if choice.lower() not in ("yes", "no") or start > end:
            raise AaitkError(f"{path}, line {line}: write yes or no under `mask`, and end_s after start_s")
        span = np.fmax(start, -FOREVER_S), np.fmin(end, FOREVER_S)
        masks.append(Mask(known[name], sensor, span[0], span[1], "the user's choice", choice.lower() == "no"))
    return masks

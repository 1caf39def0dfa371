"""The quality check's report, with pictures of where each speaker's sensors go and how they drift."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING
from urllib.parse import quote

import numpy as np

from aaitk.data.directory import DataDir
from aaitk.data.ema import check_corpus
from aaitk.data.tables import table_files
from aaitk.dsp.indices import at_most
from aaitk.ema.anatomy import centre, sensor_positions
from aaitk.ema.quality.findings import Kind, QualityReport
from aaitk.errors import AaitkError, counted
from aaitk.io.atomic import write_text
from aaitk.io.folders import as_path
from aaitk.io.overwrite import guarded
from aaitk.io.picture import picture
from aaitk.io.sweep import ARTICULATORS
from aaitk.io.table import write_table

if TYPE_CHECKING:  # matplotlib is slow to import
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

CLOUD_UTTERANCES, CLOUD_POINTS = 40, 4000  # a sensor's cloud is an even sample of this size
NAMED_UTTERANCES = 8
AXES = (("forward", "#0072b2"), ("up", "#009e73"), ("lateral", "#e69f00"))
FAULT_COLOUR = "#d62728"


def check(
    data_dir: str | os.PathLike[str], out: str | os.PathLike[str] | None = None, *, overwrite: bool = False
) -> QualityReport:
    """Look for bad EMA, audio and labels in a data directory, as `aaitk check` does. See docs/quality.md.

    Args:
        data_dir: such as a recipe's data/all. Nothing in it is changed.
        out: a folder for summary.txt, findings.csv, utt2masked and a picture of each speaker.
        overwrite: whether to replace files that were edited, or that came from other input.

    Returns:
        A report with a list of `findings`, and their `summary()`.
    """
    if (data_dir := as_path(data_dir)).exists() and not (data_dir / "ema.scp").is_file():
        raise AaitkError(
            f"{data_dir} has no ema.scp, so it is no data directory of EMA; make one with `aaitk new-recipe`, "
            "or give EMA files to `aaitk clean`, which checks them too"
        )
    data = DataDir.load(data_dir)
    if not out:
        return check_corpus(data)
    if (out := as_path(out)).exists() and out.samefile(data_dir):
        raise AaitkError(f"{out} is the input, whose utt2masked is never replaced; write in {out / 'quality'}")
    files = [out / name for name in ("summary.txt", "findings.csv", "utt2masked", *map(picture_name, data.spk2utt))]
    with guarded("check", files, [data_dir], reads=table_files(data_dir), overwrite=overwrite):
        report = check_corpus(data)
        write_text(files[0], report.summary() + "\n")
        report.write_findings(files[1])
        write_table(files[2], report.masks())
        for speaker in filter(report.centres.get, report.centres):
            with picture(out / picture_name(speaker), 11, 6) as figure:
                _draw_speaker(figure, data, report, speaker)
    return report


def picture_name(speaker: str) -> str:
    return "".join(letter if letter.isalnum() else quote(letter, safe="") for letter in speaker) + ".png"


def _draw_speaker(figure: Figure, data: DataDir, report: QualityReport, speaker: str) -> None:
    utterances, centres = data.spk2utt[speaker], report.centres[speaker]
    sensors = [sensor for sensor in ARTICULATORS if sensor in centres] or list(centres)[: len(ARTICULATORS)]
    figure.set_layout_engine(None)  # fixed margins draw in half the time
    grid = figure.add_gridspec(1, 2, width_ratios=(2, 3), left=0.06, right=0.985, top=0.9, bottom=0.15, wspace=0.17)
    figure.suptitle(f"{speaker}: {counted(len(utterances), 'utterance')}")
    clouds = _sample_clouds(data, utterances, sensors)
    views = 2 if any(np.nan_to_num(cloud[:, 2]).any() for cloud in clouds.values()) else 1  # midsagittal data has one
    panels = grid[0].subgridspec(views, 1, hspace=0.35, height_ratios=(3, 2)[:views]).subplots(squeeze=False)[:, 0]
    for axis, axes in enumerate(panels, 1):
        _draw_clouds(axes, clouds, axis)

    rows = grid[1].subgridspec(len(sensors), 1, hspace=0.12).subplots(squeeze=False)[:, 0]
    for axes, sensor in zip(rows, sensors, strict=True):
        displaced = {finding.subject for finding in report.of_kind(Kind.DISPLACED) if finding.sensor == sensor}
        sound = np.array([name not in displaced for name in utterances])
        usual = centre(centres[sensor][sound] if sound.any() else centres[sensor])
        _draw_drift(axes, report, utterances, sensor, (centres[sensor] - usual)[:, : views + 1])
    rows[0].set_title("Median position in each utterance, less the usual one (mm)", loc="left", fontsize=10)
    figure.legend(*rows[0].get_legend_handles_labels(), loc="upper right", ncols=3, frameon=False, fontsize=9)
    named = at_most(len(utterances), NAMED_UTTERANCES)
    names = [utterances[place].removeprefix(f"{speaker}-")[-16:] for place in named]
    rows[-1].set_xticks(named, names, rotation=30, ha="right", fontsize=8)
    rows[-1].set_xlabel("utterances by name; red: displaced, dashed: a lasting step")


def _sample_clouds(data: DataDir, utterances: list[str], sensors: list[str]) -> dict[str, np.ndarray]:
    """Sensor -> (points, 3) mm."""
    chosen = at_most(len(utterances), CLOUD_UTTERANCES)
    parts = {sensor: [np.empty((0, 3))] for sensor in sensors}
    for place in chosen:
        for sensor, path in sensor_positions(data.ema(utterances[place])).items():
            if sensor in parts:
                parts[sensor].append(path[at_most(len(path), CLOUD_POINTS // len(chosen))])
    return {sensor: np.concatenate(pieces) for sensor, pieces in parts.items()}


def _draw_clouds(axes: Axes, clouds: dict[str, np.ndarray], axis: int) -> None:
    """Forward against up (axis 1) or lateral (axis 2)."""
    for sensor, cloud in clouds.items():
        axes.plot(cloud[:, 0], cloud[:, axis], ".", markersize=2.5, alpha=0.3, markeredgewidth=0)
        if np.isfinite(middle := centre(cloud)).all():
            axes.text(middle[0], middle[axis], sensor, ha="center", va="center", weight="bold")
    axes.set_aspect("equal", adjustable="datalim")
    axes.set_title("From the side" if axis == 1 else "From above", loc="left", fontsize=10)
    axes.set(xlabel="forward (mm)", ylabel=f"{AXES[axis][0]} (mm)")
    axes.yaxis.set_inverted(axis == 2)  # z points to the speaker's right


def _draw_drift(axes: Axes, report: QualityReport, utterances: list[str], sensor: str, offsets: np.ndarray) -> None:
    for offset, (name, colour) in zip(offsets.T, AXES, strict=False):
        axes.plot(offset, ".-", color=colour, label=name, linewidth=0.7, markersize=3)
    places = {utterance: place for place, utterance in enumerate(utterances)}
    for finding in report.findings:
        if finding.sensor == sensor and (place := places.get(finding.subject)) is not None:
            if finding.kind in (Kind.DISPLACED, Kind.TWO_PLACES):
                axes.axvspan(place - 0.5, place + 0.5, color=FAULT_COLOUR, alpha=0.25, linewidth=0)
            elif finding.kind is Kind.STEP:
                axes.axvline(place - 0.5, color="black", linestyle="--", linewidth=1)
    reach = max(8, 1.15 * np.abs(offsets[np.isfinite(offsets)]).max(initial=0))
    axes.set(xlim=(-1, len(utterances)), ylim=(-reach, reach), xticks=[])
    axes.locator_params(axis="y", nbins=4)
    axes.set_ylabel(sensor, weight="bold")

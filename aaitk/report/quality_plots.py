"""The quality check's report, with pictures of where each speaker's sensors go and how they drift."""

from urllib.parse import quote

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from aaitk.data.directory import DataDir, table_files
from aaitk.data.ema import check_corpus
from aaitk.data.recording_set import FilePath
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

CLOUD_UTTERANCES, CLOUD_POINTS = 40, 4000  # a sensor's cloud is an even sample of this size
NAMED_UTTERANCES = 8
AXES = (("forward", "#0072b2"), ("up", "#009e73"), ("lateral", "#e69f00"))
SHOWN_KINDS = Kind.STEP, Kind.DISPLACED, Kind.TWO_PLACES


def check(data_dir: FilePath, out: FilePath | None = None, *, overwrite: bool = False) -> QualityReport:
    """Look for bad EMA, audio and labels in a data directory, as `aaitk check` does. See docs/cleaning.md.

    Args:
        data_dir: such as a recipe's data/all. Nothing in it is changed.
        out: a folder for summary.txt, findings.csv, utt2masked and a picture of each speaker.
        overwrite: whether to replace files that were edited, or that came from other input.

    Returns:
        A report with a list of `findings`, and their `summary()`.
    """
    if (data_dir := as_path(data_dir)).exists() and not (data_dir / "ema.scp").is_file():
        remedy = "make one with `aaitk new-recipe`, or give EMA files to `aaitk clean`, which checks them too"
        raise AaitkError(f"{data_dir} has no ema.scp, so it is no data directory of EMA; {remedy}")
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
    chosen, clouds = at_most(len(utterances), CLOUD_UTTERANCES), dict.fromkeys(sensors, np.empty((0, 3)))
    for paths in (sensor_positions(data.ema(utterances[place])) for place in chosen):
        for sensor, path in ((sensor, paths[sensor]) for sensor in sensors if sensor in paths):
            clouds[sensor] = np.vstack([clouds[sensor], path[at_most(len(path), CLOUD_POINTS // len(chosen))]])
    views = 2 if any(np.nan_to_num(cloud[:, 2]).any() for cloud in clouds.values()) else 1  # midsagittal data has one
    panels = grid[0].subgridspec(views, 1, hspace=0.35, height_ratios=(3, 2)[:views])
    for view in range(views):
        _draw_clouds(figure.add_subplot(panels[view]), clouds, view + 1)

    rows = grid[1].subgridspec(len(sensors), 1, hspace=0.12).subplots(squeeze=False)[:, 0]
    for axes, sensor in zip(rows, sensors, strict=True):
        kinds = {(each.subject, each.kind) for each in report.findings if each.sensor == sensor}
        steps, *astray = (np.array([(name, kind) in kinds for name in utterances]) for kind in SHOWN_KINDS)
        usual = centre(centres[sensor] if astray[0].all() else centres[sensor][~astray[0]])
        _draw_drift(axes, (centres[sensor] - usual)[:, : views + 1], steps, np.any(astray, axis=0))
        axes.set_ylabel(sensor, weight="bold")
    rows[0].set_title("Median position in each utterance, less the usual one (mm)", loc="left", fontsize=10)
    figure.legend(*rows[0].get_legend_handles_labels(), loc="upper right", ncols=3, frameon=False, fontsize=9)
    named = at_most(len(utterances), NAMED_UTTERANCES)
    names = [utterances[place].removeprefix(f"{speaker}-")[-16:] for place in named]
    rows[-1].set_xticks(named, names, rotation=30, ha="right", fontsize=8)
    rows[-1].set_xlabel("utterances by name; red: displaced, dashed: a lasting step")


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


def _draw_drift(axes: Axes, offsets: np.ndarray, steps: np.ndarray, astray: np.ndarray) -> None:
    """Of (utterances, axes) mm, and (utterances,) whether each has such a finding."""
    for offset, (name, colour) in zip(offsets.T, AXES, strict=False):
        axes.plot(offset, ".-", color=colour, label=name, linewidth=0.7, markersize=3)
    reach = max(8, 1.15 * np.abs(offsets[np.isfinite(offsets)]).max(initial=0))
    axes.bar(np.flatnonzero(astray), 2 * reach, 1, -reach, color="#d62728", alpha=0.25)
    axes.vlines(np.flatnonzero(steps) - 0.5, -reach, reach, "black", "--", linewidth=1)
    axes.set(xlim=(-1, len(offsets)), ylim=(-reach, reach), xticks=[])
    axes.locator_params(axis="y", nbins=4)

"""Pictures of training, trajectories and comparisons."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.ticker import MaxNLocator

from aaitk.dsp.clock import frame_times
from aaitk.io.interval import Interval
from aaitk.io.picture import picture
from aaitk.trajectories import unit_of


def draw_learning_curves(path: Path, history: Sequence[Mapping[str, float]], title: str) -> None:
    with picture(path, 6, 3.6) as figure:
        axes = figure.subplots()
        epochs = [each["epoch"] for each in history]
        for key, label in (("train_loss", "training"), ("valid_loss", "validation")):
            axes.plot(epochs, [each[key] for each in history], marker=".", label=label)
        axes.axvline(min(history, key=lambda each: each["valid_loss"])["epoch"], color="grey", ls=":", label="kept")
        axes.set(xlabel="epoch", ylabel="loss", title=title)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.legend(frameon=False)


def draw_trajectories(
    path: Path,
    measured: np.ndarray,
    predictions: Mapping[str, np.ndarray],
    channels: Sequence[str],
    phones: Sequence[Interval],
    title: str,
    truth: str = "measured",
) -> None:
    """One panel a channel. The arrays are (frames, channels), and `truth` is the legend's word for `measured`."""
    columns = 2 if len(channels) > 4 else 1
    rows, times = -(-len(channels) // columns), frame_times(len(measured))
    with picture(path, 13 if columns == 2 else 10, 1 + rows * (1.15 if columns == 2 else 2.4)) as figure:
        for column, name in enumerate(channels):
            axes = figure.add_subplot(rows, columns, column + 1)
            axes.plot(times, measured[:, column], color="black", label=truth)
            for label, predicted in predictions.items():
                axes.plot(times, predicted[:, column], lw=1.2, label=label)
            axes.set(xlim=(0, times[-1] + 0.0125), ylabel=f"{name} (mm)" if unit_of(name) == "mm" else name)
            if column >= len(channels) - columns:
                axes.set_xlabel("time (s)")
            else:
                axes.tick_params(labelbottom=False)
            axes.vlines(
                [p.end for p in phones], 0, 1, transform=axes.get_xaxis_transform(), color="0.88", lw=0.6, zorder=0
            )
            for number, phone in enumerate(phones if column < columns else ()):
                place = (phone.start + phone.end) / 2, 1.02 + number % 2 * 0.12 / (3 - columns)
                axes.text(*place, phone.label, transform=axes.get_xaxis_transform(), ha="center", fontsize=7)
        figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False)
        figure.suptitle(title)


def draw_comparison(
    path: Path, labels: Sequence[str], rmse: Sequence[Sequence[float]], pcc: Sequence[Sequence[float]], title: str
) -> None:
    """Each row's mean, over the scores of its runs. Rows that differ in one number make a curve."""
    keys, _, values = zip(*(label.rpartition("=") for label in labels), strict=True)
    is_curve = len(set(keys)) == 1 and len(labels) > 2 and all(v.replace(".", "", 1).isdigit() for v in values)
    with picture(path, 9, 3.4 if is_curve else 1.3 + 0.3 * len(labels)) as figure:
        for axes, runs, name in zip(
            figure.subplots(1, 2, sharey=not is_curve), (rmse, pcc), ("RMSE (mm)", "PCC"), strict=True
        ):
            means = np.array([np.mean(each) for each in runs])
            places = np.array(values, dtype=float) if is_curve else np.arange(len(labels))
            spread = np.repeat(places, list(map(len, runs))), np.concatenate(runs)
            if is_curve:
                axes.plot(*spread, ".", color="0.7")
                axes.plot(np.sort(places), means[np.argsort(places)], "o-")
                axes.set(xlabel=keys[0], ylabel=name)
            else:
                axes.plot(*spread[::-1], ".", color="0.7")
                axes.plot(means, places, "o")
                axes.set(xlabel=name, yticks=places, yticklabels=labels, ylim=(len(labels) - 0.5, -0.5))
            axes.grid(color="0.92")
        figure.suptitle(title)

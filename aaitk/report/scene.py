"""What a page or a figure shows: one recording, its spectrogram and its trajectories."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from aaitk.dsp.clock import FRAME_LENGTH, SAMPLE_RATE
from aaitk.errors import AaitkError
from aaitk.io.interval import Interval
from aaitk.trajectories import unit_of

MAX_SECONDS = 120

# Front to back, in colours that stay apart with the common kinds of colour blindness.
SENSOR_COLOURS = {"UL": "#0072b2", "LL": "#3aa0d8", "LI": "#6a51a3", "TT": "#d55e00", "TB": "#b8860b", "TD": "#009e73"}
OTHER_COLOUR = "#b0508a"

WINDOW = 112  # samples: 7 ms
SHIFT = 64  # samples: 4 ms, so that the longest scene stays under the 32,767 pixels that browsers draw
RANGE_DB = 55


@dataclass(frozen=True)
class Scene:
    title: str
    audio: np.ndarray  # (samples,) at 16 kHz
    times: np.ndarray  # (frames,) rising, in seconds
    channels: Sequence[str]  # "TT_x", "TT_y", "LA", ...
    predicted: np.ndarray  # (frames, channels) mm, NaN in gaps
    measured: np.ndarray | None = None  # like `predicted`
    deviation: np.ndarray | None = None  # like `predicted`: its standard deviation
    phones: Sequence[Interval] | None = None
    note: str = ""  # such as whose mouth it is, or that the data is synthetic
    start: float = 0.0  # the time of the audio's first sample, in an excerpt

    def __post_init__(self) -> None:
        shape = (len(self.times), len(self.channels))
        for values in (self.predicted, self.measured, self.deviation):
            if values is not None and values.shape != shape:
                raise ValueError(f"expected (frames, channels) = {shape}, not {values.shape}")
        if len(self.audio) > MAX_SECONDS * SAMPLE_RATE:
            raise AaitkError(
                f"{self.title} is longer than the {MAX_SECONDS} s that a view can show; "
                "choose a part with aaitk view --start and --end"
            )
        if len(self.audio) < FRAME_LENGTH or not np.isfinite(self.predicted).any():
            raise AaitkError(
                f"{self.title} has no trajectories to show from {self.start:g} to {self.end:g} s; "
                "choose a longer stretch that both the audio and the trajectories cover"
            )

    @property
    def end(self) -> float:
        return self.start + len(self.audio) / SAMPLE_RATE

    @property
    def sensors(self) -> list[str]:
        """Those with a place in the midsagittal plane, front to back."""
        found = [name.removesuffix("_x") for name in self.channel_order if name.endswith("_x")]
        return [s for s in found if f"{s}_y" in self.channels and np.isfinite(self.path(s, self.predicted)).any()]

    @property
    def channel_order(self) -> list[str]:
        """The channels that have any values: by sensor, front to back, and then the rest as given."""
        usual = [f"{sensor}_{axis}" for sensor in SENSOR_COLOURS for axis in "xyz"]
        shown = [
            name
            for name in self.channels
            if any(np.isfinite(self.column(name, values)).any() for values in (self.predicted, self.measured))
        ]
        return [name for name in usual if name in shown] + [name for name in shown if name not in usual]

    def column(self, channel: str, values: np.ndarray | None) -> np.ndarray:
        """(frames,) one channel of `predicted`, `measured` or `deviation`; NaN if that is absent."""
        if values is None:
            return np.full(len(self.times), np.nan)
        return values[:, self.channels.index(channel)].astype(float)

    def path(self, sensor: str, values: np.ndarray | None) -> np.ndarray:
        """(frames, 2) a sensor's x and y; both are NaN where either is."""
        path = np.column_stack([self.column(f"{sensor}_{axis}", values) for axis in "xy"])
        return np.where(np.isfinite(path).all(axis=1, keepdims=True), path, np.nan)

    def value_range(self, channel: str) -> tuple[float, float]:
        """Axis limits that hold all of a channel, and do not blow up a flat one."""
        predicted = self.column(channel, self.predicted)
        spread = np.nan_to_num(self.column(channel, self.deviation))
        shown = np.concatenate([predicted - spread, predicted + spread, self.column(channel, self.measured)])
        shown = shown[np.isfinite(shown)]
        low, high = (float(shown.min()), float(shown.max())) if shown.size else (0.0, 0.0)
        margin = max(0.1 * (high - low), 1.0 if unit(channel) else 0.01)
        return low - margin, high + margin


def colour(name: str) -> str:
    """The colour of a sensor or a channel."""
    return SENSOR_COLOURS.get(name.partition("_")[0], OTHER_COLOUR)


def unit(channel: str) -> str:
    """As an axis shows it: a cosine has none."""
    return "mm" if unit_of(channel) == "mm" else ""


def spectrogram(audio: np.ndarray) -> np.ndarray:
    """(129, columns) uint8 grey levels, dark where loud, from 8 kHz down to 0. The columns span the 16 kHz audio."""
    emphasised = audio[1:] - 0.97 * audio[:-1]
    frames = sliding_window_view(np.pad(emphasised, (WINDOW - SHIFT) // 2), WINDOW)[::SHIFT]
    level_db = 20 * np.log10(np.abs(np.fft.rfft(frames * np.hanning(WINDOW), 256)) + 1e-9)
    loud_db = max(np.percentile(level_db, 99.9), -100)  # digital silence stays white
    return (255 * np.clip((loud_db - level_db) / RANGE_DB, 0, 1)).astype(np.uint8).T[::-1]

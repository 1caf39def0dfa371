"""What a page or a figure shows: a recording with its trajectories, labels and gestures, and perhaps a second one."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from itertools import compress
from typing import Literal, NamedTuple

import numpy as np

from aaitk.dsp.clock import FRAME_LENGTH, SAMPLE_RATE
from aaitk.dsp.indices import runs
from aaitk.ema.palate import FROM_TONGUE, Palate
from aaitk.ema.signals import CONSTRICTIONS, DEGREE, PLACE, rebuilt_marks
from aaitk.errors import AaitkError
from aaitk.inference.model import TrainedModel
from aaitk.io.interval import Interval, LabelTier
from aaitk.report.anatomy import Head, paths_in
from aaitk.report.sounds import Sounds
from aaitk.trajectories import COSINES, unit_of

MAX_SECONDS = 900

# Front to back, in colours that stay apart with the common kinds of colour blindness.
SENSOR_COLOURS = {"UL": "#0072b2", "LL": "#2b8cc4", "LI": "#6a51a3", "TT": "#d55e00", "TB": "#b8860b", "TD": "#009e73"}
OTHER_COLOUR = "#b0508a"
REBUILT_COLOUR = "#8c959f"

SENSOR_NAMES = {"UL": "upper lip", "LL": "lower lip", "UI": "upper incisor", "LI": "lower incisor"}
SENSOR_NAMES |= {"TT": "tongue tip", "TB": "tongue blade", "TD": "tongue dorsum"}
ASPECTS = {"x": "forward", "y": "height", "z": "lateral", "speed": "speed", "rebuilt": "rebuilt"}
ASPECTS |= {DEGREE: "constriction degree", PLACE: "constriction place", "CL": "constriction location"}
LIP_SIGNALS = {"LA": "lip aperture", "LP": "lip protrusion"}
LANDMARKS = ("onset", "peak speed in", "target", "extremum", "release", "peak speed out", "offset")


class Gesture(NamedTuple):
    label: str  # of its token
    signal: str  # none if there is a problem
    times: Sequence[float]  # likewise; or else seconds, one for each of LANDMARKS
    middle: float = 0.0  # of its token, in seconds
    problem: str = ""


class Match(NamedTuple):
    """Of two recordings' timing."""

    knots: np.ndarray | None  # (n, 2) a time in each, from their starts to their ends
    by: Literal["labels", "sound"]
    doubt: str = ""  # why the two should be shown as spoken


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
    _: KW_ONLY
    kind: Literal["predicted", "measured", "unknown"] = "predicted"  # what `predicted` holds; a file may not say
    remarks: Sequence[str] = ()  # sentences on what was done to the data
    tiers: Sequence[LabelTier] = ()  # all that the labels have; without them, `phones` is shown
    alphabet: str | None = None  # of `phones`; by default it is detected
    gestures: Sequence[Gesture] = ()
    signals: Sequence[str] = ()  # the channels to plot
    palate: Palate | None = None
    head: Head | None = None  # fitted to the whole recording; by default, to this scene
    other: "Scene | None" = None  # a second recording, in the same mouth
    match: Match | None = None  # of the two; without one, they are shown as spoken

    def __post_init__(self) -> None:
        shape = (len(self.times), len(self.channels))
        for values in (self.predicted, self.measured, self.deviation):
            if values is not None and values.shape != shape:
                raise ValueError(f"expected (frames, channels) = {shape}, not {values.shape}")
        if len(self.audio) > MAX_SECONDS * SAMPLE_RATE:
            raise AaitkError(f"{self.title} is longer than the {MAX_SECONDS // 60} minutes of a view; choose a part")
        if len(self.audio) < FRAME_LENGTH or not np.isfinite(self.predicted).any():
            raise AaitkError(
                f"{self.title} has no trajectories to show from {self.start:g} to {self.end:g} s; "
                "choose a longer stretch that both the audio and the trajectories cover"
            )

    @property
    def end(self) -> float:
        return self.start + len(self.audio) / SAMPLE_RATE

    @cached_property
    def sounds(self) -> Sounds:
        phones = [each for each in self.phones or [] if self.start < each.end and each.start < self.end]
        return Sounds.of(phones, self.alphabet).or_heard(self.audio, self.start)

    @cached_property
    def sensors(self) -> list[str]:
        """Those with a place in the midsagittal plane, front to back."""
        return list(self.paths(self.predicted))

    @cached_property
    def channel_order(self) -> list[str]:
        """The channels that have any values: by sensor, front to back, and then the rest as given."""
        usual = [f"{sensor}_{axis}" for sensor in SENSOR_COLOURS for axis in "xyz"]
        known = np.isfinite(self.predicted if self.measured is None else np.fmax(self.predicted, self.measured))
        shown = list(compress(self.channels, known.any(axis=0)))
        return [name for name in usual if name in shown] + [name for name in shown if name not in usual]

    @property
    def shown_signals(self) -> list[str]:
        """The chosen channels; or else the lips' aperture, the other sensors' heights, and any that have gestures."""
        if self.signals:
            return list(self.signals)
        known = self.channel_order
        heights = [name for name in known if name.endswith("_y")]
        heights = [name for name in heights if parts(name)[0] in SENSOR_COLOURS] or heights  # not a reference's
        usual = ["LA", *(name for name in heights if name not in ("UL_y", "LL_y"))] if "LA" in known else heights
        return list(dict.fromkeys([*usual, *(each.signal for each in self.gestures if each.signal)])) or known

    @property
    def palate_remark(self) -> str:
        """For wherever a constriction is shown."""
        roof = FROM_TONGUE if self.palate and self.palate.source == FROM_TONGUE else "the traced palate"
        return f"Constrictions are measured to {roof}." * bool(self.palate)

    @property
    def all_remarks(self) -> list[str]:
        """With what is not measured in this recording, and in the second."""
        remarks = list(self.remarks)
        if self.match and self.match.doubt:
            remarks.insert(0, f"The two are timed as spoken, since {self.match.doubt}.")
        if sensors := self.rebuilt_sensors:
            remarks.append(f"Grey stretches are rebuilt, not measured: {', '.join(sensors)}.")
        if self.other and (sensors := self.other.rebuilt_sensors):
            remarks.append(f"{self.other.title} is partly rebuilt, not measured: {', '.join(sensors)}.")
        return remarks

    @property
    def rebuilt_sensors(self) -> list[str]:
        """In words, those that `aaitk clean` estimated somewhere in this stretch."""
        marks = [name for name in self.channels if parts(name)[1] == "rebuilt"]
        return [spelt_out(parts(name)[0]) for name in marks if self.is_rebuilt(name).any()]

    def is_rebuilt(self, channel: str) -> np.ndarray:
        """(frames,) True where a channel comes from an estimate of a lost sensor."""
        marks = [self.column(name, self.predicted) > 0 for name in rebuilt_marks(channel).intersection(self.channels)]
        return np.any([np.zeros(len(self.times), bool), *marks], axis=0)

    def rebuilt_stretches(self, channel: str) -> list[tuple[float, float]]:
        """In seconds. Each reaches halfway to the measured frames beside it."""
        edges = np.concatenate([self.times[:1], (self.times[1:] + self.times[:-1]) / 2, self.times[-1:]]).tolist()
        return [(edges[first], edges[stop]) for first, stop in runs(self.is_rebuilt(channel))]

    @property
    def all_tiers(self) -> Sequence[LabelTier]:
        return self.tiers or ([LabelTier("phones", list(self.phones))] if self.phones else [])

    def counterparts(self, times: np.ndarray) -> np.ndarray:
        """The second recording's times that match these."""
        if self.match and self.match.knots is not None and not self.match.doubt:
            return np.interp(times, *self.match.knots.T)
        return times - self.start + (self.other or self).start

    def overlay(self, channel: str) -> np.ndarray:
        """(frames,) the second recording's channel at the matching times; NaN where it has none."""
        if (other := self.other) is None or channel not in other.channels:
            return self.times * np.nan
        theirs = other.column(channel, other.predicted)
        return np.interp(self.counterparts(self.times), other.times, theirs, np.nan, np.nan)

    def column(self, channel: str, values: np.ndarray | None) -> np.ndarray:
        """(frames,) one channel of `predicted`, `measured` or `deviation`; NaN if that is absent."""
        return self.times * np.nan if values is None else values[:, self.channels.index(channel)].astype(float)

    def paths(self, values: np.ndarray | None) -> dict[str, np.ndarray]:
        """Sensor -> (frames,) x + 1j * y, of `predicted`, `measured` or `deviation`."""
        return paths_in({name: self.column(name, values) for name in self.channel_order})


def model_note(model: TrainedModel, mouth: str) -> str:
    """Which model it is, and whose mouth."""
    note = f"Predicted from the audio by the model {model.origin.model}."
    note += f" Millimetres are in {model.describe_mouth(mouth)}."
    note += " It shows what typically makes this sound." * model.card.unmeasured
    note += f" {model.card.borrowing}" * bool(model.card.borrowing)
    return note + " The model was trained on synthetic speech." * model.card.synthetic


def colour(name: str) -> str:
    """The colour of a sensor or a channel."""
    return SENSOR_COLOURS.get("UL" if name in LIP_SIGNALS else parts(name)[0], OTHER_COLOUR)


def parts(name: str) -> tuple[str, str]:
    """A channel's sensor and its key in ASPECTS. Any other name is left whole."""
    if name in CONSTRICTIONS or name in COSINES:
        return name[:2], name[2:]
    sensor, _, aspect = name.rpartition("_")
    return (sensor, aspect) if sensor and aspect in ASPECTS else (name, "")


def spelt_out(name: str) -> str:
    """A sensor or a channel in words: "tongue tip", "tongue tip height"."""
    sensor, aspect = parts(name)
    return LIP_SIGNALS.get(name) or f"{SENSOR_NAMES.get(sensor, sensor)} {ASPECTS.get(aspect, '')}".strip()


def unit(channel: str) -> str:
    """As an axis shows it: a cosine has none."""
    return "" if unit_of(channel) == "1" else unit_of(channel)

"""A midsagittal head, fitted to one talker's sensors and posed by them in each frame.

All geometry is here and in `head_drawing`. A pose is the places of a few handles, and every point of an outline is a
fixed place plus a weighted sum of them. So the page, the figure and the video draw a frame with one matrix product.
Points are complex: x + 1j * y, in mm.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from aaitk.ema.anatomy import TONGUE
from aaitk.ema.palate import FROM_TONGUE, Palate
from aaitk.report.head_drawing import HANDLES, LOWER_FACE, LOWERING, ROOF, UPPER_FACE, WALL, Knot, shapes
from aaitk.report.sounds import UNLABELLED, Sounds, share_in

Paths = Mapping[str, np.ndarray]  # sensor -> (frames,) points, NaN in gaps

SENSORS = ("UL", "LL", "LI", *TONGUE)
# For a missing sensor: those that move its part instead, best first, and the share of their movement that it takes.
STAND_INS = {"UL": {}, "LL": {"LI": 1.2}, "LI": {"LL": 0.55}}
STAND_INS |= {"TT": {"TB": 0.8, "TD": 0.5}, "TB": {"TD": 0.8, "TT": 0.6}, "TD": {"TB": 0.8, "TT": 0.4}}
USUAL_SHUT, USUAL_GAP = 16.0, 6.0  # mm between the lips' sensors at contact, and between the lips in speech
UPPER_SHARE = 0.3  # of the lips' opening
GUM = 1.5 - 14j  # the jaw's sensor, from the lower incisors' tip
SQUASH = 0.8  # mm by which shut lips overlap
SLIDE = (-3.5, 3.5)  # mm by which the lower of two shut lips may lie before the upper
LEAST_SPACING = 5  # mm between the tongue's handles, so that its outline never doubles back
# By handle, in mm: from how far below the roof the tongue is drawn touching it, where no closure tells; and at most.
USUAL_CONTACT, MOST_CONTACT = {"apex": 2.5, "TD": 1.8}, {"apex": 6.0, "TD": 4.0}
PRESSING = {"apex": 0.0, "TD": 2.0}  # mm by which a sensor may pass the roof there: the soft palate yields
MOST_SINKING, MOST_SHORT = 3.0, 4.0  # mm: of the roof toward the closures; of one closure, beside the usual one
MISS_COST, SLACK_S = 2.5, 0.02  # of an open stop, against a touch in a vowel; by which a label may be out of step
CLEARANCE = 0.4  # mm between the roof and the tongue's highest reach
FARTHEST = 35  # mm that a sensor moves from its median
FLING, FLING_S = (-2.0, 3.0), 0.085  # mm by which the apex may overshoot; in how long a movement, to each side
MARGIN = 1.5  # mm
CHANNEL = 1.2  # mm between the apex and the roof in a hiss
STRAY_SHARE = 0.0005  # of the tongue's positions, which may be glitches above the roof
# Sensors tilted or displaced more than this from the drawing are not in a mouth that faces right.
MAX_TILT, MAX_MISFIT = np.radians(60), 22
DRAWN_BACK, PARTING = (1.5, 3.5), 3.0  # mm: the upper lip's retraction over which the lips part, as in f; by how much
NEAR_S, SIDE_S = 0.05, 0.12  # by which a phone and a dip may be out of step; beside a dip, in which the lips open
CLOSURE_DEPTH = 2.9  # standard deviations below the median
SHUT_ODDS, OPEN_ODDS, HEARD_WEIGHT = 6, -5, 0.3  # log odds of a closure in such phones; their weight without labels
LIKELY, LIP_MISS_COST = 0.4, 16  # the least chance of some closure; of open lips in one, against a touch in a dip
LIP_PRESSING, MOST_PRESSING = 0.6, 3.5  # as a share of the distance's standard deviation; in mm
LEAST_GAP, WIDE_GAP = 1.5, 10  # mm between lips that never meet
STEPS = 6  # points of an outline between two knots


@dataclass(frozen=True, eq=False)
class Outline:
    name: str
    fill: str
    edge: str
    offsets: np.ndarray  # (points,)
    weights: np.ndarray  # (points, handles)

    def at(self, pose: np.ndarray) -> np.ndarray:
        """(points,) in one (handles,) pose."""
        return self.offsets + self.weights @ pose


@dataclass(frozen=True, eq=False)
class Head:
    """Its fields are from the upper incisors, with the head level. Its methods use the talker's coordinates."""

    origin: complex
    turn: complex  # of size 1
    centres: dict[str, complex]  # the median of each of SENSORS, or its likely place
    shut: float  # mm between the lips' sensors at contact
    jaw_offset: complex  # from LI to the lower incisors' tip
    apex_length: float  # mm from TT to the end of the tongue
    wall: float  # x of the back of the throat
    roof: np.ndarray  # (points,) from front to back
    is_traced: bool  # whether the roof is the talker's own palate
    contact: Mapping[str, float] = field(default_factory=USUAL_CONTACT.copy)

    def placed(self, points: np.ndarray) -> np.ndarray:
        """From within the head to the talker's coordinates."""
        return self.origin + self.turn * points

    def level(self, paths: Paths) -> dict[str, np.ndarray]:
        """From the talker's coordinates to within the head."""
        return {sensor: (path - self.origin) / self.turn for sensor, path in paths.items()}

    def pose(self, paths: Paths, sounds: Sounds = UNLABELLED, times: np.ndarray | None = None) -> np.ndarray:
        """(frames, handles), in the order of HANDLES. It has no gaps, whichever sensors do.

        With `sounds` at the paths' `times`, the velum sinks in a nasal, and the apex keeps its channel in a hiss.
        """
        return self.placed(self._pose(self.level(paths), sounds, times))

    def room(self, points: np.ndarray) -> np.ndarray:
        """The mm from points within the head up to the roof."""
        return np.interp(points.real, self.roof.real[::-1], self.roof.imag[::-1]) - points.imag

    @cached_property
    def rest(self) -> np.ndarray:
        """(handles,) the pose with every sensor at its median."""
        return self.pose({"UL": np.array([np.nan])})[0]

    @cached_property
    def outlines(self) -> list[Outline]:
        """Filled shapes, in painting order."""
        rest, outlines = dict(zip(HANDLES, (self.rest - self.origin) / self.turn, strict=True)), []
        for name, colours, strokes in shapes(rest, self.roof, self.wall, _lip_sensors(self.shut)):
            places, weights = np.hsplit(np.vstack([_smooth(stroke) for stroke in strokes]), [2])
            outlines.append(Outline(name, *colours, self.placed(places @ (1, 1j)) - weights @ self.rest, weights))
        return outlines

    def _pose(self, paths: Paths, sounds: Sounds = UNLABELLED, times: np.ndarray | None = None) -> np.ndarray:
        at = _without_gaps(paths, self.centres)
        upper, lower = self._lips(at["UL"], at["LL"])
        jaw = at["LI"] + self.jaw_offset
        jaw = np.minimum(jaw.real, lower.real - 4) + 1j * np.minimum(jaw.imag, 2.5)
        tip = at["TT"]
        blade = np.minimum(at["TB"].real, tip.real - LEAST_SPACING) + 1j * at["TB"].imag
        dorsum = np.minimum(at["TD"].real, blade.real - LEAST_SPACING) + 1j * at["TD"].imag
        # The apex goes on from the blade. It curls up as the tip rises, unless the blade only carries it, as in [i].
        lift, carried = ((at[sensor] - self.centres[sensor]).imag for sensor in ("TT", "TB"))
        is_leading = np.clip((lift - carried + 1) / 2.5, 0, 1)
        slope = np.clip(0.8 * np.angle(tip - blade) + 0.045 * lift * is_leading - 0.15, -0.8, 0.6)
        apex = tip + self.apex_length * np.exp(1j * slope)
        nasal = hiss = np.zeros(1)
        if times is not None:
            nasal, hiss = share_in(sounds.nasals, times), share_in(sounds.hisses, times)
            apex += 1j * np.clip(_peaks(apex.imag, times), *FLING)  # a quick tip goes further than its sensor
        # It stops at the teeth, unless the sensor itself passes them.
        apex = np.minimum(apex.real, np.maximum(jaw.real - 0.5, tip.real + 3)) + 1j * apex.imag
        # The tongue keeps its volume: as its body sinks, its root goes back.
        moved = (at["TD"] - self.centres["TD"] + at["TB"] - self.centres["TB"]) / 2
        root = np.clip(self.wall + 12 + 0.6 * moved.real + 0.35 * moved.imag, self.wall + 3, dorsum.real - 5)
        root = root + 1j * (min(HANDLES["root"].imag, self.centres["TD"].imag - 24) + 0.3 * moved.imag)
        apex = apex + 1j * (self._rise(apex, "apex") * (1 - hiss) + hiss * np.minimum(self.room(apex) - CHANNEL, 0))
        dorsum = dorsum + 1j * self._rise(dorsum, "TD")
        return np.column_stack([upper, lower, jaw, apex, tip, blade, dorsum, root, 0 * root + LOWERING * nasal])

    def _rise(self, points: np.ndarray, handle: str) -> np.ndarray:
        """To the roof, from within the handle's contact: the tongue touches before a sensor is at its highest."""
        contact, overlap = self.contact[handle], CLEARANCE * (self.contact[handle] > 0)
        return np.interp(self.room(points), [-overlap, contact, 2 * contact], [0, contact + overlap, 0])

    def _lips(self, upper_sensor: np.ndarray, lower_sensor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The lips' edges: as far apart as their sensors are, less `shut`."""
        to_upper, to_lower = _lip_sensors(self.shut)
        upper, lower = upper_sensor - to_upper, lower_sensor - to_lower
        retraction = ((self.centres["UL"] - upper_sensor) * self.turn).real
        gap = _lip_distance(upper_sensor, lower_sensor, retraction) - self.shut
        gap = np.where(gap > 0, gap, np.maximum(3 * gap, -SQUASH))
        excess = gap - (upper - lower).imag
        slack = 0.5 * np.maximum(gap, 0)
        lead = (lower - upper).real
        slip = np.clip(lead, SLIDE[0] - slack, SLIDE[1] + slack) - lead
        shift = slip - 1j * excess
        return upper - UPPER_SHARE * shift, lower + (1 - UPPER_SHARE) * shift


def fit_head(paths: Paths, times: np.ndarray, sounds: Sounds = UNLABELLED, palate: Palate | None = None) -> Head | None:
    """The head around a whole recording's sensors; None if they do not lie as in a mouth that faces right.

    `times` are the paths' (frames,) seconds. The `sounds` help to tell when the lips meet and the tongue touches.
    """
    trace = palate.points @ (1, 1j) if palate and palate.source != FROM_TONGUE else None
    head = head_around(paths, _shut_distance(paths, times, sounds), trace)
    return head and _closing(head, head.level(paths), times, sounds)


def paths_in(columns: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Of the sensors that have values in both an `_x` and a `_y` column."""
    sensors = [name[:-2] for name in columns if name.endswith("_x") and f"{name[:-2]}_y" in columns]
    paths = {sensor: columns[f"{sensor}_x"].astype(float) + 1j * columns[f"{sensor}_y"] for sensor in sensors}
    return {sensor: path for sensor, path in paths.items() if np.isfinite(path).any()}


def median(path: np.ndarray) -> complex:
    known = path[np.isfinite(path)]
    return complex(np.median(known.real), np.median(known.imag))


def plausible(path: np.ndarray) -> np.ndarray:
    """Its points without gaps, and without the leaps of a failing coil. Only a path that is all gap leaves none."""
    if not len(known := path[np.isfinite(path)]):
        return known
    away = np.abs(known - median(known))
    return known[away <= max(FARTHEST, away.min())]


def head_around(paths: Paths, shut: float | None, palate: np.ndarray | None = None) -> Head | None:
    """`shut` is known if both lips have a sensor. `palate` is the (points,) of a trace, from front to back."""
    paths = {s: plausible(paths[s]) for s in SENSORS if s in paths}
    if not paths:
        return None
    medians = {sensor: median(path) for sensor, path in paths.items()}
    usual = _usual_places(USUAL_SHUT if shut is None else shut, medians if shut is not None else {})
    drawn, found = np.array([usual[sensor] for sensor in medians]), np.array(list(medians.values()))
    tilt = np.angle(np.vdot(drawn - drawn.mean(), found - found.mean()))  # corpora differ in what is level
    turn = complex(np.exp(1j * tilt * (0 < len(paths.keys() & TONGUE) < len(paths))))
    shifts = dict(zip(medians, found / turn - drawn, strict=True))
    common = np.mean(list(shifts.values()))
    if abs(np.angle(turn)) > MAX_TILT or max(abs(shift - common) for shift in shifts.values()) > MAX_MISFIT:
        return None

    trace = None if palate is None else palate / turn
    origin = _incisors(shifts, paths["TT"] / turn if "TT" in paths else None, trace)
    level = {sensor: path / turn - origin for sensor, path in paths.items()}
    centres = {sensor: usual[sensor] + shifts[sensor] - origin for sensor in paths}
    for sensor in [sensor for sensor in SENSORS if sensor not in paths]:
        beside = next((other for other in STAND_INS[sensor] if other in paths and sensor in TONGUE), None)
        centres[sensor] = usual[sensor] + (shifts[beside] - origin if beside else 0)
    if shut is None:
        shut = abs(centres["UL"] - centres["LL"]) - USUAL_GAP

    tongue = np.concatenate([np.empty(0, complex), *(level[sensor] for sensor in TONGUE if sensor in level)])
    rearmost = min(np.quantile(tongue.real, 0.001) if len(tongue) else 0, centres["TD"].real - 7)
    wall = min(0.93 * WALL, rearmost - 19, 0 if trace is None else (trace - origin).real.min() - 13)
    foremost = np.quantile(level["TT"].real, 0.98) if "TT" in level else centres["TT"].real + 5
    # The teeth are level when the jaw is at its highest, unless it is open throughout.
    highest = np.quantile(level["LI"].imag, 0.99) if "LI" in level else -np.inf
    jaw_offset = complex(np.clip(HANDLES["jaw"].real - centres["LI"].real, -8, 4), min(-GUM.imag, 0.5 - highest))
    roof = _estimated_roof(tongue, wall) if trace is None else _traced_roof(trace - origin, tongue, wall)
    apex_length = float(np.clip(-3 - foremost, 5, 12))
    return Head(origin * turn, turn, centres, shut, jaw_offset, apex_length, wall, roof, trace is not None)


def _closing(head: Head, paths: Paths, times: np.ndarray, sounds: Sounds) -> Head:
    """With the roof and the contacts fitted, so that the tongue touches in most closures and in few vowels."""
    poses = replace(head, contact=dict.fromkeys(head.contact, 0))._pose(paths, times=times)
    tongue = np.concatenate([np.empty(0), *(plausible(paths[sensor]) for sensor in TONGUE if sensor in paths)])
    free, samples, contacts = np.flatnonzero(share_in(sounds.hisses, times) == 0), {}, {}
    for handle, closures in (("apex", sounds.tip_shut), ("TD", sounds.dorsum_shut)):
        points = poses[:, list(HANDLES).index(handle)]
        frames = [free[slice(*np.searchsorted(times[free], (a - SLACK_S, b + SLACK_S)))] for a, b in closures]
        nearest = points[[each[head.room(points[each]).argmin()] for each in frames if len(each)]]
        samples[handle] = nearest, np.interp([(start + end) / 2 for start, end in sounds.vowels], times, points)
        if len(nearest) and len(tongue) and not head.is_traced:
            need = _contact(head.room(nearest), head.room(samples[handle][1]), MOST_CONTACT[handle] + MOST_SINKING)
            sinking = np.clip(need - USUAL_CONTACT[handle], 0, MOST_SINKING)
            around = np.exp(-(((head.roof.real - np.median(nearest.real)) / 12) ** 2))
            around *= np.clip(np.arange(len(around)) / 2, 0, 1)  # the gum stays on the teeth
            spare = PRESSING[handle] * around - _lift(head.roof, tongue, least=-np.inf)
            head = replace(head, roof=_domed(head.roof - 1j * np.minimum(around * sinking, spare).clip(0)))
    for handle, own in samples.items():  # only now, since either may have moved the roof over the other
        shut, opened = map(head.room, own)
        contact = _contact(shut, opened, MOST_CONTACT[handle])
        # It reaches a little further where no vowel is in the way, since not every closure is among these.
        spare = opened[opened > contact].min(initial=np.inf) - 2 * CLEARANCE
        contacts[handle] = float(np.clip(spare, contact, max(contact + MARGIN, USUAL_CONTACT[handle])))
    return replace(head, contact=contacts)


def _contact(shut: np.ndarray, opened: np.ndarray, most: float) -> float:
    """The mm below the roof that best part closures from vowels. A closure that falls far short stays open."""
    most = min(most, np.median(shut if len(shut) else 0) + MOST_SHORT)
    limits = np.append(0, np.sort(shut[shut <= most]).clip(0))[:, None]
    best = limits[np.argmax(MISS_COST * (shut <= limits).sum(axis=1) - (opened <= limits + CLEARANCE).sum(axis=1)), 0]
    return float(best + CLEARANCE / 4)


def _lip_distance(upper: np.ndarray, lower: np.ndarray, retraction: np.ndarray) -> np.ndarray:
    return np.abs(upper - lower) + np.interp(retraction, DRAWN_BACK, (0, PARTING))


def _shut_distance(paths: Paths, times: np.ndarray, sounds: Sounds) -> float | None:
    """The mm between the lips' sensors when the lips meet: from 12 to 35, by where they were glued.

    The least distance will not do: lips press on after they meet, and in "ta ta" they never do. So each dip is given
    its odds of being a closure, and one distance is chosen that parts the likely closures from the rest.
    """
    upper, lower = (paths.get(lip, times * np.nan) for lip in ("UL", "LL"))
    if not len(likely := plausible(upper - lower)):
        return None
    known = np.isin(upper - lower, likely)
    apart, times = _lip_distance(upper, lower, (median(upper) - upper).real)[known], times[known]
    step = np.median(np.diff(times)) if len(times) > 1 else 1
    near, side = (max(1, round(seconds / step)) for seconds in (NEAR_S, SIDE_S))
    dips = sliding_window_view(np.pad(apart, near, constant_values=np.inf), 2 * near + 1).argmin(axis=1) == near
    # A closure is deep, and the lips open far and fast beside it. A phone may be misplaced, and cannot make one.
    beside = sliding_window_view(np.pad(apart, side, "edge"), side + 1).max(axis=1)
    lesser, greater = np.sort([beside[:-side], beside[side:]], axis=0) - apart
    odds = 3 * ((np.median(apart) - apart) / max(apart.std(), 1) - CLOSURE_DEPTH) + 0.15 * lesser + 0.2 * greater
    is_shut, is_open = share_in(sounds.lips_shut, times, NEAR_S) > 0, share_in(sounds.lips_open, times)
    odds += np.where(is_shut, SHUT_ODDS, OPEN_ODDS * is_open) * (1 if sounds.are_labelled else HEARD_WEIGHT)
    depths, chances = np.sort(apart[dips]), (1 + np.tanh(odds[dips][apart[dips].argsort()] / 2)) / 2
    if chances.max() < LIKELY:
        vowel, wide, rounded = (share_in(s, times) for s in (sounds.vowels, sounds.wide_vowels, sounds.round_vowels))
        by_vowels = (vowel * apart - WIDE_GAP * (vowel + wide - rounded) / 2).sum() / vowel.sum() if any(vowel) else 99
        return float(min(np.quantile(apart, 0.01) - LEAST_GAP, by_vowels))
    count = 1 + np.cumsum(LIP_MISS_COST * chances - (1 - chances)).argmax()
    last, beyond = depths[count - 1], depths[count:].min(initial=np.inf)
    contact = np.average(depths[:count], weights=chances[:count]) + min(LIP_PRESSING * apart.std(), MOST_PRESSING)
    return float(max(min(contact, beyond - CLEARANCE), min(last + CLEARANCE, (last + beyond) / 2)))


def _lip_sensors(shut: float) -> tuple[complex, complex]:
    """From each lip's edge to its sensor. The further apart they are at contact, the further out they were glued."""
    above = min(0.42 * shut, 15)
    upper = complex(np.interp(above, UPPER_FACE.imag, UPPER_FACE.real), above)
    return upper, complex(np.interp(shut - above, -LOWER_FACE.imag, LOWER_FACE.real), above - shut)


def _usual_places(shut: float, medians: Mapping[str, complex]) -> dict[str, complex]:
    """Of the sensors in the drawing, with the mouth as far open as it is on average."""
    gap = abs(medians["UL"] - medians["LL"]) - shut if medians else USUAL_GAP
    to_upper, to_lower = _lip_sensors(shut)
    sinking = 1j * (gap - USUAL_GAP)
    return {
        "UL": HANDLES["upper"] + to_upper + 1j * UPPER_SHARE * min(gap, USUAL_GAP),
        "LL": HANDLES["lower"] + to_lower - 1j * (gap - UPPER_SHARE * min(gap, USUAL_GAP)),
        "LI": HANDLES["jaw"] + GUM - 0.5 * sinking,
        **{sensor: HANDLES[sensor] - 0.4 * sinking for sensor in TONGUE},
    }


def _incisors(shifts: Mapping[str, complex], tip: np.ndarray | None, trace: np.ndarray | None) -> complex:
    """Where the upper teeth end: by the lips if they have sensors, and ahead of the tongue and the palate."""
    groups = ([shifts[s] for s in names if s in shifts] for names in (("UL", "LL"), ("LI",), TONGUE))
    origin = complex(np.mean(next(filter(None, groups))))
    ahead = [] if tip is None else [np.quantile(tip.real, 0.95) + 4]
    ahead += [] if trace is None else [trace.real.max() + 3]
    sinking = 0 if trace is None else np.clip(origin.imag + ROOF[0].imag - trace[0].imag, 0, 5)
    return origin + np.clip(max(ahead, default=-np.inf) - origin.real, 0, 2) - 1j * sinking


def _drawn_roof(wall: float) -> np.ndarray:
    """ROOF in steps of about 2 mm, stretched to end before the wall."""
    x = np.linspace(ROOF[0].real, wall + ROOF[-1].real - WALL, 31)
    return x + 1j * np.interp(np.linspace(ROOF[0].real, ROOF[-1].real, len(x)), ROOF.real[::-1], ROOF.imag[::-1])


def _lift(roof: np.ndarray, tongue: np.ndarray, least: float) -> np.ndarray:
    """(points,) mm by which the roof must rise to clear the tongue: a broad arch over each highest position."""
    tongue = tongue[tongue.real < roof[0].real]
    excess = tongue.imag + CLEARANCE - np.interp(tongue.real, roof.real[::-1], roof.imag[::-1])
    kept = np.argsort(-excess)[int(STRAY_SHARE * len(excess)) :]
    nearest = np.rint((tongue.real[kept] - roof[0].real) / (roof[1] - roof[0]).real).astype(int).clip(0, len(roof) - 1)
    tops = np.full(len(roof), -np.inf)
    np.maximum.at(tops, nearest, excess[kept])
    return np.maximum((tops - ((roof.real[:, None] - roof.real) / 7) ** 2).max(axis=1), least)


def _estimated_roof(tongue: np.ndarray, wall: float) -> np.ndarray:
    """It has one height at each x, so it cannot cross itself."""
    roof = _drawn_roof(wall)
    lift = _lift(roof, tongue, least=-4)
    # Somewhere the tongue touches it. The gum stays on the teeth.
    floor = min(lift.max() - 1.5, 0) * np.clip(np.arange(len(roof)) / 6, 0, 1) if len(tongue) else 0
    return _domed(roof + 1j * np.maximum(lift, floor))


def _domed(roof: np.ndarray) -> np.ndarray:
    """With its dents raised, behind the ridge of the gum. No point is lowered."""
    height = roof.imag.copy()
    for first in [1] * 3 + [max(1, len(roof) // 5)] * 25:
        height[first:-1] = np.maximum(height[first:-1], (height[first - 1 : -2] + height[first + 1 :]) / 2)
    return roof.real + 1j * height


def _traced_roof(trace: np.ndarray, tongue: np.ndarray, wall: float) -> np.ndarray:
    """The trace, led on to the teeth and to the uvula."""
    trace = trace[trace.real <= np.minimum.accumulate(trace.real)]
    trace = trace[np.diff(trace.real, prepend=np.inf) < -0.2]
    roof = _drawn_roof(wall)
    front, back = roof[roof.real > trace[0].real + 1.5], roof[roof.real < trace[-1].real - 1.5]
    misses = trace.imag[[0, -1]] - np.interp(trace.real[[0, -1]], roof.real[::-1], roof.imag[::-1])
    front = front + 1j * misses[0] * np.linspace(0, 1, len(front), endpoint=False)
    back = back + 1j * misses[1]
    if len(back) > 2:
        back = _domed(back + 1j * _lift(back, tongue, least=0) * np.clip(np.arange(1, len(back) + 1) / 3, 0, 1))
    return np.concatenate([front, trace, back])


def _without_gaps(paths: Paths, centres: Mapping[str, complex]) -> dict[str, np.ndarray]:
    """Every one of SENSORS. Where it is missing it moves with a stand-in, or else rests."""
    gap = np.full(len(next(iter(paths.values()))), np.nan, complex)
    moves = {sensor: paths.get(sensor, gap) - centres[sensor] for sensor in SENSORS}
    filled = {}
    for sensor, move in moves.items():
        for other, share in STAND_INS[sensor].items():
            move = np.where(np.isfinite(move), move, share * moves[other])
        filled[sensor] = centres[sensor] + np.where(np.isfinite(move), move, 0)
    return filled


def _peaks(values: np.ndarray, times: np.ndarray) -> np.ndarray:
    """(frames,) how far each value is above the mean of those around it."""
    first, stop = np.searchsorted(times, [times - FLING_S, times + FLING_S])
    sums = np.append(0, values.cumsum())
    return values - (sums[stop] - sums[first]) / (stop - first)


def _smooth(knots: list[Knot]) -> np.ndarray:
    """(points, 2 + handles): x, y and each handle's weight along a stroke.

    A spline is linear in its knots, so places and weights can be interpolated apart.
    """
    places = np.array([knot.place for knot in knots])
    table = np.column_stack([places.real, places.imag, [[k.shares.get(h, 0) for h in HANDLES] for k in knots]])
    if len(knots) < 3 or np.abs(np.diff(places)).max() > 100:
        return table
    # Spacing the knots by the root of their distance keeps the line from looping.
    along = np.cumsum([0, *np.sqrt(np.abs(np.diff(places)) + 0.1)])
    slopes, spans = np.gradient(table, along, axis=0), np.diff(along)[:, None]
    # Each piece is a cubic Bezier curve; scipy.interpolate would take longer to import than a page to write.
    controls = [table[:-1], table[:-1] + spans * slopes[:-1] / 3, table[1:] - spans * slopes[1:] / 3, table[1:]]
    t = np.arange(STEPS) / STEPS
    blend = np.stack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
    return np.vstack([*np.einsum("cs,cpk->psk", blend, controls), table[-1]])

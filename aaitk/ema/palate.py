"""A talker's palate in the midsagittal plane, and how near the tongue comes to it, and where."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from aaitk.config.ema_layout import MILLIMETRES_PER
from aaitk.ema.anatomy import ORIENTATIONS, TONGUE, rotation_to
from aaitk.ema.mouth import TYPICAL
from aaitk.ema.reader import EmaReader
from aaitk.ema.signals import DEGREE, PLACE
from aaitk.errors import AaitkError, option
from aaitk.io.atomic import write_text
from aaitk.io.delimited import plain_name, read_delimited
from aaitk.io.folders import as_path
from aaitk.io.matlab import load_variable
from aaitk.io.sweep import COORDINATE, check_size
from aaitk.trajectories import Trajectories

ENVELOPE = "tongue"  # as a user's palate: there is no trace
PALATE_ENDING = ".palate.dat"  # after the talker's name
FROM_TONGUE = "the upper envelope of the tongue's positions"
MISFIT = "does not lie over the tongue; give a trace of the same talker and visit, with the same origin and axes"

STEP_MM = 2  # between the points of an outline that is made from a cloud
LENGTHS_MM = (15, 140)  # under tenfold, so that only one unit fits
MOST_POINTS = 200_000  # of the tongue, kept in memory
STRAY_SHARE = 0.002  # of the tongue's positions, which may lie outside their envelope
STEEPEST_FRONT, STEEPEST_BACK = 5, 1.5  # an envelope's end that falls faster is the side of the cloud, not its roof
FARTHEST_MM = 7  # the tongue's nearest approach; a sensor stays a few mm off even in a closure
FARTHEST_IN_ONE_MM = 10  # likewise in a single recording, which may have only open consonants
DEEPEST_MM = 5  # how far a twentieth of the tongue's positions may pass through
LEAST_RISE_MM = 4  # from the front end to the top


@dataclass(frozen=True, eq=False)
class Palate:
    points: np.ndarray  # (points, 2) mm, x forward and y up, from the front end to the back
    source: str  # the trace's file, or FROM_TONGUE

    def write(self, path: Path) -> None:
        title = f"# {FROM_TONGUE}\n" * (self.source == FROM_TONGUE)
        write_text(path, f"{title}x y\n" + "".join(f"{x:.4f} {y:.4f}\n" for x, y in self.points))

    def nearest(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of (samples,) positions: the least distance to the palate, and how far along it the nearest point lies.

        Both are in mm. Above the palate the distance is negative, so a closure that overshoots stays one minimum.
        """
        points, distance, place, before = (x + 1j * y).astype(np.complex64), np.full(len(x), np.inf), x * np.nan, 0.0
        for start, end in pairwise((self.points @ (1, 1j)).tolist()):
            length = abs(end - start)
            turned = (points - start) * (length / (end - start))  # so that this piece runs from 0 along the real axis
            away = np.abs(turned - (along := turned.real.clip(0, length)))
            place, distance = np.where(away < distance, before + along, place), np.minimum(away, distance, dtype="f")
            before += length
        roof = np.interp(x, self.points[::-1, 0], self.points[::-1, 1], left=np.inf, right=np.inf)
        return np.where(y > roof, -distance, distance), place


def with_constrictions(track: Trajectories, palate: Palate) -> Trajectories:
    """`track` with the degree (`TTCD`) and the place (`TTCP`) of each tongue sensor that it has, without error bars."""
    columns = dict(zip(track.channels, track.values.T, strict=True))
    for sensor in _tongue_sensors(track):
        columns[sensor + DEGREE], columns[sensor + PLACE] = palate.nearest(track[f"{sensor}_x"], track[f"{sensor}_y"])
    return replace(track, values=np.column_stack(list(columns.values())), channels=tuple(columns), deviations=None)


def check_constrictions(track: Trajectories, palate: Palate, must_come_near: bool) -> None:
    """Refuses one recording, `with_constrictions`, that lies otherwise than those for which the palate was accepted."""
    degrees = np.ravel([track[sensor + DEGREE] for sensor in _tongue_sensors(track)])
    degrees = degrees[np.isfinite(degrees)]
    if len(degrees) and (_passes_through(degrees) or (must_come_near and degrees.min() > FARTHEST_IN_ONE_MM)):
        raise AaitkError(f"{palate.source} {MISFIT}")


def palate_from_tongue(tracks: Iterable[Trajectories]) -> Palate:
    """What stands in for a trace: the top of the convex hull of all of one talker's tongue positions."""
    from scipy.spatial import ConvexHull  # slow to import

    cloud = _tongue_positions(tracks)
    if len(cloud):
        back, front = np.quantile(cloud[:, 0], [STRAY_SHARE, 1 - STRAY_SHARE])
        cloud = cloud[(back <= cloud[:, 0]) & (cloud[:, 0] <= front)]
    tops = _tops(cloud, 1 - STRAY_SHARE)
    if len(tops) >= 2:
        floor = [[x, tops[:, 1].min() - 1] for x in tops[[0, -1], 0]]
        corners = np.sort(ConvexHull(np.vstack([tops, floor])).vertices)
        hull = tops[corners[corners < len(tops)]]
        slopes = np.diff(hull[:, 1]) / np.diff(hull[:, 0])
        if len(roof := np.flatnonzero((slopes >= -STEEPEST_FRONT) & (slopes <= STEEPEST_BACK))):
            return Palate(hull[roof[0] : roof[-1] + 2], FROM_TONGUE)
    raise AaitkError("TT, TB and TD are missing or move too little to outline a palate; give a trace of the palate")


def read_palate(
    path: str | os.PathLike[str],
    tracks: Iterable[Trajectories],
    reader: EmaReader | None = None,
    sensor: str | None = None,
    speech: Path | None = None,
) -> Palate:
    """A table of points, or a sweep in which a sensor is drawn along the palate.

    Args:
        path: the trace.
        tracks: some of the talker's speech. The palate must lie over its tongue, which also settles a table's axes.
        reader: that of the talker's EMA files.
        sensor: the name or the channel of the one that was drawn. By default the sweep's only one, or TT.
        speech: the visit's first sweep, as for `EmaReader.probe`.
    """
    path, reader = as_path(path), reader or EmaReader()
    check_size(path)
    tongue, table = _tongue_positions(tracks, path), _read_points(path)
    if not len(tongue):
        raise AaitkError(f"there is no TT, TB or TD to set against {path}; name the tongue's sensors")
    if table is None:
        outlines = [_outline(_drawn(path, reader.probe(path, sensor, speech), sensor))]
    else:
        # A palate is never taken to be upside down: a flat one would fit either way.
        usual = [(forward, up) for forward, up in ORIENTATIONS if up in ("y", "z")]
        usual = [axes for axes in usual if table.shape[1] == 3 or axes in (("x", "y"), ("-x", "y"))]
        # With head correction, the reader's axes are those of the raw files.
        stated = [(reader.forward, reader.up)] if reader.forward and reader.up and not reader.holds_head else []
        outlines = _possible_outlines(table, stated, tongue) or _possible_outlines(table, usual, tongue)
    fitting = [points for points in outlines if _lies_over(points, tongue)]
    fitting = [points for points in fitting if points[:, 1].max() - points[0, 1] > LEAST_RISE_MM] or fitting
    if not fitting:
        raise AaitkError(f"{path} {MISFIT}, and speech that has sounds such as t, s or k")
    if len(fitting) > 1:
        axes = f"{option('forward')} and {option('up')}"
        raise AaitkError(f"{path} fits the tongue in more than one way; give {axes}, or save only x and y")
    return Palate(fitting[0], str(path))


def _read_points(path: Path) -> np.ndarray | None:
    """(points, 2 or 3) in the file's own unit and axes; None if the file is not such a table."""
    if path.suffix.lower() == ".mat":
        matrix = load_variable(path)
        is_table = matrix.ndim == 2 and matrix.dtype.kind in "fiu" and matrix.shape[1] in (2, 3)
        return matrix.astype(float) if is_table else None
    try:
        table = read_delimited(path, lambda names: {"x", "y"} <= set(map(_axis_named, names)))
    except AaitkError:
        return None
    axes = list(map(_axis_named, table.header)) if table.header else list("xyz"[: table.width])
    if table.width > 4 or (table.width > 3 and not table.header) or axes.count("x") > 1:
        return None
    return table.numbers([axes.index(axis) for axis in "xyz" if axis in axes])


def _axis_named(name: str) -> str:
    """Of a column such as `x`, `X (mm)` or `palate_x`."""
    match = COORDINATE.fullmatch(f"palate_{plain_name(name)}")
    return match["axis"] if match and plain_name(name) != "index" else ""


def _possible_outlines(table: np.ndarray, ways: Iterable[tuple[str, str]], tongue: np.ndarray) -> list[np.ndarray]:
    """The table in each of the (forward, up) `ways`, and in the unit that gives it a palate's length, if that fits."""
    table = np.pad(table[np.isfinite(table).all(axis=1)], ((0, 0), (0, 3 - table.shape[1])))
    turned = [table @ rotation_to(*axes)[:2].T for axes in ways if len(table)]
    scaled = [points * unit for points in turned for unit in MILLIMETRES_PER.values()]
    outlines = [_outline(points) for points in scaled if LENGTHS_MM[0] <= np.ptp(points[:, 0]) <= LENGTHS_MM[1]]
    return [points for points in outlines if _lies_over(points, tongue)]


def _drawn(path: Path, sweep: Trajectories, sensor: str | None) -> np.ndarray:
    """(samples, 2) positions of the sensor that traced the palate."""
    names = {name[:-2].casefold(): name[:-2] for name in sweep.channels if name.endswith("_x")}
    chosen = names.get((sensor or (next(iter(names)) if len(names) == 1 else "TT")).casefold())
    if chosen is None:
        raise AaitkError(f"{path} has no {sensor or 'TT'}; say which of {', '.join(names.values())} traced the palate")
    points = np.column_stack([sweep[f"{chosen}_x"], sweep[f"{chosen}_y"]])
    return points[np.isfinite(points).all(axis=1)]


def _outline(points: np.ndarray) -> np.ndarray:
    """From front to back. A line is kept as it is; of a sweep to and fro, only the top is the palate."""
    points, steps = points.astype(float), np.diff(points[:, 0])
    if len(points) <= LENGTHS_MM[1] and ((steps < 0).all() or (steps > 0).all()):
        return points[np.argsort(-points[:, 0])]
    tops = _tops(points, 1)
    # A point far above both of its neighbours is a spike.
    spikes = np.flatnonzero(tops[1:-1, 1] - np.maximum(tops[:-2, 1], tops[2:, 1]) > STEP_MM) + 1
    return np.delete(tops, spikes, axis=0)


def _tops(cloud: np.ndarray, quantile: float) -> np.ndarray:
    """Of (n, 2) points, the one at this quantile of height in each step from front to back."""
    steps = np.floor(-cloud[:, 0] / STEP_MM)
    _, firsts, counts = np.unique(np.sort(steps), return_index=True, return_counts=True)
    return cloud[np.lexsort((cloud[:, 1], steps))[firsts + (quantile * (counts - 1)).astype(int)]].astype(float)


def _lies_over(points: np.ndarray, tongue: np.ndarray) -> bool:
    if len(points) < 2 or np.ptp(points[:, 0]) < LENGTHS_MM[0] - 2 * STEP_MM:
        return False
    under = tongue[(points[-1, 0] <= tongue[:, 0]) & (tongue[:, 0] <= points[0, 0])]
    if len(under) < len(tongue) / 10:
        return False
    distances, _ = Palate(points, "").nearest(*under.T)
    return bool(np.quantile(distances, STRAY_SHARE) < FARTHEST_MM) and not _passes_through(distances)


def _passes_through(distances: np.ndarray) -> bool:
    return bool(np.mean(distances < -DEEPEST_MM) > 0.05)


def _tongue_sensors(track: Trajectories) -> list[str]:
    return [sensor for sensor in TONGUE if {f"{sensor}_x", f"{sensor}_y"} <= set(track.channels)]


def _tongue_positions(tracks: Iterable[Trajectories], trace: Path | None = None) -> np.ndarray:
    """(n, 2) positions of all tongue sensors: an even sample, if there are many. A `trace` needs the talker's own."""
    cloud, stride = np.empty((0, 2), np.float32), 1
    for track in tracks:
        if trace and track.origin.kind == "predicted" and not TYPICAL != track.mouth == track.origin.speaker:
            remedy = f"give {option('palate', ENVELOPE)}, or use a model and speaker of this talker"
            raise AaitkError(f"{trace} is not of the mouth that the model predicts; {remedy}")
        for sensor in _tongue_sensors(track):
            points = np.column_stack([track[f"{sensor}_x"][::stride], track[f"{sensor}_y"][::stride]])
            cloud = np.vstack([cloud, points[np.isfinite(points).all(axis=1)]])
            while len(cloud) > MOST_POINTS:
                cloud, stride = cloud[::2], 2 * stride
    return cloud

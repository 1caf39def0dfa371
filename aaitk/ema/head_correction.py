"""Removing head motion from raw recordings.

One sweep of each recording visit gives a `HeadFrame`: where the reference sensors belong. Every sample
of every sweep is then moved rigidly, so that its reference sensors lie there.
"""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from aaitk.config.ema_layout import BitePlate
from aaitk.ema.anatomy import centre
from aaitk.ema.signals import lowpass
from aaitk.errors import AaitkError, option
from aaitk.trajectories import Trajectories

HEAD_CUTOFF_HZ = 10  # heads move slowly; noise above this would pass from the references to every sensor
MIN_SPREAD_MM = 3  # off their common line, for sensors that are to fix a rotation
MAX_MISFIT_MM = 2  # root mean square over the references; more means that one has slipped
MAX_ADDED_MOTION = 3  # times as much as before, in the sensor that moves least
SAMPLES_PER_BLOCK = 1 << 15


@dataclass(frozen=True)
class HeadFrame:
    reference: tuple[str, ...]
    positions: np.ndarray  # (references, 3) mm


def without_sensors(track: Trajectories, sensors: Container[str]) -> Trajectories:
    kept = [column for column, name in enumerate(track.channels) if name.rpartition("_")[0] not in sensors]
    return replace(track, values=track.values[:, kept], channels=tuple(track.channels[column] for column in kept))


def turn_to_plate(track: Trajectories, still: Trajectories, plate: BitePlate, source: Path) -> Trajectories:
    """For a device that has made its sensors relative to the head. `still` is the plate's sweep, from `source`."""
    origin, axes = _occlusal_axes(still, plate, source)
    sensors = list(dict.fromkeys(channel.rpartition("_")[0] for channel in track.channels))
    return _with_positions(track, sensors, (_positions(track, sensors, source) - origin) @ axes.T)


def fit_head_frame(track: Trajectories, reference: tuple[str, ...], plate: BitePlate | None, source: Path) -> HeadFrame:
    """The head's average pose in `track`; with a bite plate, the occlusal plane, with the origin at the incisors.

    The plate's sensors are named for their corners, as `plate_front` is.
    """
    references = _positions(track, reference, source)
    complete = np.isfinite(references).all(axis=(1, 2))
    if not complete.any():
        raise AaitkError(f"{source}: the reference sensors are never all measured at once; leave out the dead one")
    references = references[complete]
    typical = references[np.abs(references - np.median(references, axis=0)).sum(axis=(1, 2)).argmin()]
    _require_spread(typical, "reference", source)
    # Averaging after the motion is removed keeps the distances between the sensors true.
    frame = HeadFrame(reference, np.median(_align(references, references, typical), axis=0))
    if plate is None:
        return frame
    origin, axes = _occlusal_axes(correct_head(track, frame, source), plate, source)
    positions = (frame.positions - origin) @ axes.T
    if positions[:, 1].mean() < 0:
        raise AaitkError(f"{source}: the reference sensors come out below the bite plate; swap its left and right")
    return replace(frame, positions=positions)


def correct_head(track: Trajectories, frame: HeadFrame, source: Path) -> Trajectories:
    """`track` with the head held still. A sample is a gap where fewer than three sound references remain."""
    sensors = list(dict.fromkeys(channel.rpartition("_")[0] for channel in track.channels))
    signals = _positions(track, frame.reference, source).reshape(len(track.values), -1).T
    references = lowpass(signals, track.rate, HEAD_CUTOFF_HZ).T.reshape(len(track.values), -1, 3).astype(float)
    points = np.concatenate([references, _positions(track, sensors, source)], axis=1)
    count = len(frame.reference)
    others = [count + place for place, sensor in enumerate(sensors) if sensor not in frame.reference]
    before = _least_motion(points[:, others])
    for first in range(0, len(points), SAMPLES_PER_BLOCK):
        block = slice(first, first + SAMPLES_PER_BLOCK)
        points[block] = _align(points[block], references[block], frame.positions)

    squared_misfit = ((points[:, :count] - frame.positions) ** 2).sum(axis=2)
    measured = np.isfinite(squared_misfit).sum(axis=1)
    sound = (measured >= 3) & (np.nansum(squared_misfit, axis=1) <= measured * MAX_MISFIT_MM**2)
    if not sound.any():
        raise AaitkError(
            f"{source}: three of {', '.join(frame.reference)} are never measured at their known distances; "
            "check that they are fixed to the skull, and that the sweeps are of one visit"
        )
    points[~sound] = np.nan
    if _least_motion(points[:, others]) > MAX_ADDED_MOTION * max(before, 1):
        raise AaitkError(
            f"{source}: the sensors move more after head correction than before, so they are already relative to the "
            f"head; leave out {option('reference')} (in a recipe, set head_correction: done)"
        )
    return _with_positions(track, sensors, points[:, count:])


def _with_positions(track: Trajectories, sensors: Sequence[str], positions: np.ndarray) -> Trajectories:
    """From (samples, sensors, 3) mm."""
    channels = tuple(f"{sensor}_{axis}" for sensor in sensors for axis in "xyz")
    return replace(track, values=positions.reshape(len(positions), -1).astype(np.float32), channels=channels)


def _least_motion(positions: np.ndarray) -> float:
    """Of (samples, sensors, 3) positions: the stillest sensor's median distance from its centre, in mm."""
    measured = [path[np.isfinite(path).all(axis=1)] for path in positions.swapaxes(0, 1)]
    return min((np.median(np.linalg.norm(path - centre(path), axis=1)) for path in measured if len(path)), default=0)


def _positions(track: Trajectories, sensors: Sequence[str], source: Path) -> np.ndarray:
    """(samples, sensors, 3) mm."""
    wanted = [f"{sensor}_{axis}" for sensor in sensors for axis in "xyz"]
    if missing := [channel for channel in wanted if channel not in track.channels]:
        raise AaitkError(
            f"{source} has no channel {missing[0]}; head correction needs three axes of each sensor, "
            "and the reference and plate sensors must be in the list of sensors"
        )
    columns = [track.channels.index(channel) for channel in wanted]
    return track.values[:, columns].astype(np.float64).reshape(len(track.values), -1, 3)


def _align(points: np.ndarray, references: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Move (samples, n, 3) points by the rigid motion that best takes each sample's references to `target`.

    This is Kabsch's least-squares rotation, over the references that were measured in the sample.
    """
    measured = np.isfinite(references).all(axis=2, keepdims=True)
    weights = measured / np.maximum(1, measured.sum(axis=1, keepdims=True))
    references = np.where(measured, references, 0)
    own_centre, target_centre = (weights * references).sum(1, keepdims=True), (weights * target).sum(1, keepdims=True)
    left, _, right = np.linalg.svd((weights * (references - own_centre)).swapaxes(1, 2) @ (target - target_centre))
    left[:, :, 2] *= np.sign(np.linalg.det(left @ right))[:, None]  # a rotation, never a mirror image
    return (points - own_centre) @ (left @ right) + target_centre


def _occlusal_axes(still: Trajectories, plate: BitePlate, source: Path) -> tuple[np.ndarray, np.ndarray]:
    """The (3,) position of the upper incisors, and the forward, up and right directions as rows."""
    positions = _positions(still, [f"plate_{corner}" for corner in plate.corners], source)
    positions = positions[np.isfinite(positions).all(axis=(1, 2))]
    if not len(positions):
        raise AaitkError(f"{source}: the plate's sensors are never all measured at once; check their channels")
    corners = np.median(positions, axis=0)
    _require_spread(corners, "plate's", source)
    at = dict(zip(plate.corners, corners, strict=True))
    front, back = at["front"], at["back"] if plate.back else (at["left"] + at["right"]) / 2
    forward = front - back
    up = np.cross(at.get("right", back) - at.get("left", back), forward)
    forward, up = forward / np.linalg.norm(forward), up / np.linalg.norm(up)
    return front - plate.offset_mm * forward, np.array([forward, up, np.cross(forward, up)])


def _require_spread(points: np.ndarray, role: str, source: Path) -> None:
    if np.linalg.svd(points - points.mean(axis=0), compute_uv=False)[1] < MIN_SPREAD_MM:
        raise AaitkError(f"{source}: the {role} sensors lie on one line; choose three that span a triangle")

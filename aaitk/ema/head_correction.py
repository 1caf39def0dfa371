"""Removing head motion from raw recordings.

One sweep of each recording visit gives a `HeadFrame`: where the reference sensors belong. Every sample
of every sweep is then moved rigidly, so that its reference sensors lie there.
"""

from collections.abc import Container, Sequence
from dataclasses import replace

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
HeadFrame = dict[str, np.ndarray]  # each reference sensor's (3,) mm


def without_sensors(track: Trajectories, sensors: Container[str]) -> Trajectories:
    kept = [column for column, name in enumerate(track.channels) if name.rpartition("_")[0] not in sensors]
    return replace(track, values=track.values[:, kept], channels=tuple(track.channels[column] for column in kept))


def turn_to_plate(track: Trajectories, axes: np.ndarray) -> Trajectories:
    """For a device that has made its sensors relative to the head. `axes` are from `occlusal_axes`."""
    return _moved(track, (_positions(track) - axes[0]) @ axes[1:].T)


def fit_head_frame(track: Trajectories, reference: Sequence[str], plate: BitePlate | None) -> HeadFrame:
    """The head's average pose in `track`; with a bite plate, the occlusal plane, with the origin at the incisors."""
    references = _triangle(track, reference, "reference")
    typical = references[np.abs(references - np.median(references, axis=0)).sum(axis=(1, 2)).argmin()]
    # Averaging after the motion is removed keeps the distances between the sensors true.
    positions = np.median(_align(references, references, typical), axis=0)
    if plate:
        axes = occlusal_axes(correct_head(track, dict(zip(reference, positions, strict=True))), plate)
        if (positions := (positions - axes[0]) @ axes[1:].T)[:, 1].mean() < 0:
            raise AaitkError("the reference sensors come out below the bite plate; swap its left and right")
    return dict(zip(reference, positions, strict=True))


def correct_head(track: Trajectories, frame: HeadFrame) -> Trajectories:
    """`track` with the head held still. A sample is a gap where fewer than three sound references remain."""
    references = lowpass(_positions(track, list(frame)).T, track.rate, HEAD_CUTOFF_HZ).T.astype(float)
    points, count = np.concatenate([references, _positions(track)], axis=1), len(frame)
    others = [place for place, sensor in enumerate(_sensors(track), count) if sensor not in frame]
    before, target = _least_motion(points[:, others]), np.array([*frame.values()])
    for block in np.array_split(points, 1 + len(points) // SAMPLES_PER_BLOCK):
        block[:] = _align(block, block[:, :count], target)

    squared_misfit = ((points[:, :count] - target) ** 2).sum(axis=2)
    measured = np.isfinite(squared_misfit).sum(axis=1)
    if not (sound := (measured >= 3) & (np.nansum(squared_misfit, axis=1) <= measured * MAX_MISFIT_MM**2)).any():
        remedy = "check that they are fixed to the skull, and that the sweeps are of one visit"
        raise AaitkError(f"three of {', '.join(frame)} are never measured at their known distances; {remedy}")
    points[~sound] = np.nan
    if _least_motion(points[:, others]) > MAX_ADDED_MOTION * max(before, 1):
        remedy = f"leave out {option('reference')} (in a recipe, set head_correction: done)"
        raise AaitkError(f"the sensors move more when corrected, so they are already relative to the head; {remedy}")
    return _moved(track, points[:, count:])


def _sensors(track: Trajectories) -> list[str]:
    return list(dict.fromkeys(channel.rpartition("_")[0] for channel in track.channels))


def _moved(track: Trajectories, positions: np.ndarray) -> Trajectories:
    """To (samples, sensors, 3) mm."""
    channels = tuple(f"{sensor}_{axis}" for sensor in _sensors(track) for axis in "xyz")
    return replace(track, values=positions.reshape(len(positions), -1).astype(np.float32), channels=channels)


def _least_motion(positions: np.ndarray) -> float:
    """Of (samples, sensors, 3) positions: the stillest sensor's median distance from its centre, in mm."""
    measured = [path[np.isfinite(path).all(axis=1)] for path in positions.swapaxes(0, 1)]
    return min((np.median(np.linalg.norm(path - centre(path), axis=1)) for path in measured if len(path)), default=0)


def _positions(track: Trajectories, sensors: Sequence[str] = ()) -> np.ndarray:
    """(samples, sensors, 3) mm, by default of all."""
    wanted = [f"{sensor}_{axis}" for sensor in sensors or _sensors(track) for axis in "xyz"]
    if missing := [channel for channel in wanted if channel not in track.channels]:
        raise AaitkError(f"it has no channel {missing[0]}; head correction needs three axes of each sensor")
    return np.column_stack([track[name] for name in wanted]).astype(float).reshape(len(track.values), -1, 3)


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


def occlusal_axes(still: Trajectories, plate: BitePlate) -> np.ndarray:
    """(4, 3) the upper incisors' position; and forward, up and right. The sensors are named as `plate_front` is."""
    corners = np.median(_triangle(still, [f"plate_{corner}" for corner in plate.corners], "plate's"), axis=0)
    at = dict(zip(plate.corners, corners, strict=True))
    front, back = at["front"], at["back"] if plate.back else (at["left"] + at["right"]) / 2
    up = np.cross(at.get("right", back) - at.get("left", back), forward := front - back)
    forward, up = forward / np.linalg.norm(forward), up / np.linalg.norm(up)
    return np.array([front - plate.offset_mm * forward, forward, up, np.cross(forward, up)])


def _triangle(track: Trajectories, sensors: Sequence[str], role: str) -> np.ndarray:
    """(samples, sensors, 3) mm of sensors that are to fix a rotation, where all are measured."""
    positions = _positions(track, sensors)
    if not len(positions := positions[np.isfinite(positions).all(axis=(1, 2))]):
        raise AaitkError(f"the {role} sensors are never all measured at once; check their channels for a dead one")
    if np.linalg.svd(np.median(positions - positions.mean(axis=1, keepdims=True), axis=0))[1][1] < MIN_SPREAD_MM:
        raise AaitkError(f"the {role} sensors lie on one line; choose three that span a triangle")
    return positions

"""The faults of a coil that show in one recording: it is dead, drops out, or moves as no articulator can."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from aaitk.dsp.indices import runs, spread
from aaitk.ema.anatomy import TONGUE, sensor_paths
from aaitk.ema.quality.findings import THROUGHOUT, Finding, Kind
from aaitk.ema.quality.placement import BLOCK_S, PIECE_S, Whereabouts, part_centres
from aaitk.io.sweep import ARTICULATORS
from aaitk.trajectories import Trajectories

EDGE_S = 0.03  # a device's first sample may come this long after the audio's
SPIKE_MM, SPIKE_REACH_S = 3, 0.02  # from the median of the samples this near
JUMP_MM_PER_S = 1500  # tongues reach about 600
TURN_MM_PER_S = 400  # into and out of the turning point of a real movement, which stands out at a low rate
FARTHEST_MM = 45  # from the sensor's median position
PIXEL_MM = 0.3  # a point that never moves by less was tracked in whole pixels, and may repeat its value
STUCK_S, UNSTUCK_MM = 0.1, 1  # a repeated value that ends in a step is the device's doing
STARTING_MM_PER_S2 = 20_000  # of a real movement from rest, whose first step is large at a low rate
STILL_MM, STILL_SHARE = 0.5, 0.15  # standard deviation, and as a share of the liveliest other sensor's
ENOUGH_HZ = 25  # to know a standard deviation
MERGE_S = 0.3  # between two faults this close, the samples are not trusted either
MARGIN_S = 0.02


def check_coils(utterance: str, track: Trajectories) -> tuple[list[Finding], Whereabouts, dict[str, np.ndarray]]:
    """The faults that show in one recording, where its coils sit, and their (samples, 3) positions less the faults."""
    sensors, paths = sensor_paths(track)
    rate, duration = track.rate, len(track.values) / track.rate
    missing = ~np.isfinite(paths).all(axis=1)
    steps = _length(np.diff(paths))
    filled = _filled_in(paths, steps, rate)
    paths.swapaxes(1, 2)[missing | filled] = np.nan
    pieces = part_centres(paths, rate, PIECE_S)
    wild = _wild(paths, pieces, rate)
    wild[:, 1:] |= (steps > max(SPIKE_MM, JUMP_MM_PER_S / rate)) & ~filled[:, 1:] & ~filled[:, :-1]

    highest = np.fmax.reduce(paths[:, :2], axis=2, initial=-np.inf, keepdims=True)
    is_fixed = (paths[:, :2] < highest).sum(axis=2) == 0  # (sensors, 2), of x and y
    dead = dict.fromkeys(compress(sensors, missing.all(axis=1)), "never measured")
    if duration > STUCK_S:
        # A table that no device is known to have written may hold points to gridlines, or have UL as its origin.
        is_device = track.origin.kind == "measured"
        fixed = is_fixed.any(axis=1) if is_device else is_fixed.all(axis=1) & (np.array(sensors, str) != "UL")
        stuck = {sensor: "never moves" for sensor in compress(sensors, fixed) if sensor in ARTICULATORS}
        dead = dict.fromkeys(_still(sensors, paths, rate), "lies still while the others move") | stuck | dead
    faults = []
    for row, sensor in enumerate(sensors):
        if sensor in dead:
            faults.append(Finding(Kind.DEAD, utterance, dead[sensor], sensor, () if missing[row].all() else THROUGHOUT))
            paths[row], pieces[row] = np.nan, np.nan
            continue
        gaps = [(a / rate, b / rate) for a, b in runs(missing[row] | filled[row])]
        if gaps := [(start, end) for start, end in gaps if end > EDGE_S and start < duration - EDGE_S]:
            detail = f"{sum(end - start for start, end in gaps):.2f} s lost, first at {track.start + gaps[0][0]:.2f} s"
            # Gaps that the device marked need no mask: the targets bridge the short ones and leave out the long ones.
            faults.append(Finding(Kind.DROPOUT, utterance, detail, sensor, _stretches(filled[row], rate)))
        if stretches := _stretches(wild[row], rate):
            detail = f"moves as no articulator can, first at {track.start + wild[row].argmax() / rate:.2f} s"
            faults.append(Finding(Kind.SPIKE, utterance, detail, sensor, stretches))
        for start, end in stretches:  # what is faulty says nothing of where the coil sits, or of the lag
            paths[row, :, round(start * rate) : round(end * rate)] = np.nan
    blocks = part_centres(paths, rate, BLOCK_S, least_share=1)
    on_gridline = is_fixed.any(axis=1)  # or without an x or a y; either way, it has no place to be judged by
    pieces[on_gridline], blocks[on_gridline] = np.nan, np.nan
    by_sensor = [dict(zip(sensors, each.swapaxes(1, 2), strict=True)) for each in (pieces, blocks, paths)]
    return faults, Whereabouts(duration, by_sensor[0], by_sensor[1], track.start), by_sensor[2]


def _still(sensors: Sequence[str], paths: np.ndarray, rate: float) -> list[str]:
    """Coils of the tongue that only jitter while the others speak. Lips and jaws may truly be that still."""
    sparse = paths[:, :, :: max(1, int(rate / ENOUGH_HZ))]
    counts = np.maximum(1, np.isfinite(sparse[:, :1]).sum(axis=2, keepdims=True))
    offsets = np.nan_to_num(sparse - np.nansum(sparse, axis=2, keepdims=True) / counts)
    spreads = dict(zip(sensors, np.sqrt((offsets**2 / counts).sum(axis=(1, 2))), strict=True))
    limit = min(STILL_MM, STILL_SHARE * max(spreads.get(name, 0) for name in (*TONGUE, "LL")))
    return [name for name in TONGUE if spreads.get(name, limit) < limit]


def _filled_in(paths: np.ndarray, steps: np.ndarray, rate: float) -> np.ndarray:
    """(sensors, samples) bool: where a device wrote zeros, or repeated its last value, in place of a gap."""
    filled = np.zeros_like(paths[:, 0], bool)
    for row in np.flatnonzero((steps == 0).any(axis=1)):
        own = np.pad(steps[row], 1)
        longest = STUCK_S * rate if own[own > 0].min(initial=np.inf) < PIXEL_MM else np.inf
        for start, end in runs(steps[row] == 0):
            is_abrupt = (own[[start, end + 1]] > max(UNSTUCK_MM, STARTING_MM_PER_S2 / 2 / rate**2)).any()
            if is_abrupt and (end - start >= longest or not paths[row, :, start].any()):
                filled[row, start : end + 1] = True
    return filled


def _wild(paths: np.ndarray, pieces: np.ndarray, rate: float) -> np.ndarray:
    """(sensors, samples) bool: far from the piece's centre, or from the running median where the path bends sharply."""
    samples, reach = paths.shape[2], max(1, round(SPIKE_REACH_S * rate))
    wild = _length(paths - pieces.take(spread(pieces.shape[2], samples), axis=2)) > FARTHEST_MM
    if samples <= reach:
        return wild
    limit = max(SPIKE_MM, TURN_MM_PER_S / rate)
    before, after = 2 * paths[..., :1] - paths[..., reach:0:-1], 2 * paths[..., -1:] - paths[..., -2 : -reach - 2 : -1]
    padded = np.concatenate([before, paths, after], axis=2)
    bends = _length(2 * paths - padded[..., : -2 * reach] - padded[..., 2 * reach :])
    rows, suspects = np.divmod(np.flatnonzero(bends > limit), samples)
    windows = padded[rows[:, None], :, suspects[:, None] + np.arange(2 * reach + 1)]  # (suspects, window, 3)
    wild[rows, suspects] |= _length(windows[:, reach] - np.sort(windows, axis=1)[:, reach]) > limit
    return wild


def _stretches(bad: np.ndarray, rate: float) -> tuple[tuple[float, float], ...]:
    """The bad samples as merged and slightly widened (start, end) seconds."""
    stretches: list[tuple[float, float]] = []
    for first, last in runs(bad):
        start, end = max(0, first / rate - MARGIN_S), min(len(bad) / rate, last / rate + MARGIN_S)
        if stretches and start - stretches[-1][1] < MERGE_S:
            start = stretches.pop()[0]
        stretches.append((start, end))
    return tuple(stretches)


def _length(vectors: np.ndarray) -> np.ndarray:
    """Along axis 1."""
    return np.sqrt(np.einsum("ij...,ij...->i...", vectors, vectors))

"""One visit's EMA made fit to measure: gaps bridged or rebuilt, low-passed, and with the derived signals."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from aaitk.ema.palate import Palate, with_constrictions
from aaitk.ema.quality.rebuilding import Rebuilder, Take
from aaitk.ema.signals import signals_of
from aaitk.ema.targets import bridge_gaps
from aaitk.errors import option
from aaitk.io.sweep import REBUILT_SUFFIX
from aaitk.trajectories import Trajectories

logger = logging.getLogger(__name__)


def bridged(track: Trajectories, max_gap_s: float) -> Trajectories:
    values = track.values.copy()
    for signal in values.T:
        signal[bridge_gaps(signal, max_gap_s * track.rate)] = np.nan
    return replace(track, values=values)


def cleaned(
    talker: str, takes: Sequence[Take], rebuild: bool, cutoff_hz: float, palate: Palate | None
) -> Iterator[Trajectories]:
    """Each take's signals; with `rebuild`, also a channel for each sensor that is 1 where it was rebuilt."""
    rebuilder, filled, left = Rebuilder(takes), Counter[str](), Counter[str]()
    for take in takes:
        track = rebuilder.rebuilt(take) if rebuild else take.track
        signals, rebuilt = signals_of(track, cutoff_hz), dict.fromkeys(track.origin.rebuilt)
        for sensor, measured in Take(track).measured.items():
            marks, name = measured & ~take.measured[sensor], sensor + REBUILT_SUFFIX
            filled[sensor] += marks.sum() / track.rate
            left[sensor] += (~measured).sum() / track.rate
            rebuilt |= {sensor: None} if marks.any() else {}
            if rebuild:
                signals[name] = np.fmax(marks, signals.get(name, 0), dtype=np.float32)
        values, origin = np.column_stack([*signals.values()]), replace(track.origin, cleaned=True, rebuilt=(*rebuilt,))
        track = replace(track, values=values, channels=tuple(signals), origin=origin, deviations=None)
        yield with_constrictions(track, palate) if palate else track
    for sensor, seconds in (+filled).items():
        logger.info(
            "%s: rebuilt %.2f s of %s; on good stretches held out, the error is %.1f mm",
            *(talker, seconds, sensor, rebuilder.error(sensor)),
        )
    if gaps := ", ".join(f"{seconds:.2f} s of {sensor}" for sensor, seconds in (+left).items()):
        remedy = f"{option('rebuild', True)} may fill them"
        why = "rebuilding needs another coil, and 20 s of good speech" if rebuild else remedy
        logger.info("%s: gaps remain in %s; %s", talker, gaps, why)

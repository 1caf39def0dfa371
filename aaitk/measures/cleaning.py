"""One talker's EMA made fit to measure: faults masked, gaps bridged or rebuilt, low-passed, with derived signals."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from aaitk.dsp.clock import FRAME_RATE, SAMPLE_RATE, frame_times
from aaitk.ema.palate import Palate, with_constrictions
from aaitk.ema.quality.masks import find_masks
from aaitk.ema.quality.rebuilding import Rebuilder, Take
from aaitk.ema.targets import bridge_gaps, without_stretches
from aaitk.io.interval import Interval
from aaitk.io.sweep import REBUILT_SUFFIX
from aaitk.measures.signals import signals_of
from aaitk.trajectories import Trajectories

if TYPE_CHECKING:
    from aaitk.inference.model import Model

logger = logging.getLogger(__name__)

SOUND_BLUR, SOUND_STRIDE = 3, 4  # frames
Tracks = Mapping[str, Trajectories]


def without_faults(
    talker: str,
    tracks: Tracks,
    masks: Mapping[str, Sequence[Interval]],
    max_gap_s: float,
    may_be_several: bool = False,
    must_be_one: bool = False,
) -> dict[str, Trajectories]:
    """With gaps for the `masks` and for what the quality check finds, and with the short gaps bridged.

    Args:
        may_be_several: only their folder says that the tracks are of one talker's visit.
        must_be_one: they will share a palate, or a map for rebuilding.
    """
    found, sound = find_masks(talker, tracks.items(), may_be_several, must_be_one), {}
    for name, track in tracks.items():
        values = without_stretches(track, [*masks.get(name, ()), *found.get(name, ())]).values
        for signal in values.T:
            signal[bridge_gaps(signal, max_gap_s * track.rate)] = np.nan
        sound[name] = replace(track, values=values)
    return sound


def sound_of(model: "Model", waveform: np.ndarray) -> Trajectories:
    """The mean of the layers of the model's encoder or, if it has none, its predictions. Both are blurred in time."""
    from scipy.ndimage import gaussian_filter1d

    from aaitk.audio.speech import Audio

    if (features := model.encoder_mean(Audio.from_samples(waveform))) is None:
        features = np.nan_to_num(model.invert(waveform, SAMPLE_RATE).values)
    blurred = gaussian_filter1d(features, SOUND_BLUR, axis=0)[::SOUND_STRIDE].copy()
    names = tuple(map(str, range(blurred.shape[1])))
    return Trajectories(blurred, names, FRAME_RATE / SOUND_STRIDE, start=float(frame_times(1)[0]))


def cleaned(
    talker: str, takes: Mapping[str, Take], rebuild: bool, cutoff_hz: float, palate: Palate | None
) -> Iterator[tuple[str, Trajectories]]:
    """Each take's signals; with `rebuild`, also a channel for each sensor that is 1 where it was rebuilt."""
    rebuilder, filled, left = Rebuilder(list(takes.values())), Counter[str](), Counter[str]()
    for name, take in takes.items():
        track = rebuilder.rebuilt(take) if rebuild else take.track
        signals = signals_of(track, cutoff_hz)
        for sensor, measured in take.measured.items():
            lost = np.isnan(track[f"{sensor}_x"] + track[f"{sensor}_y"])
            marks = ~measured & ~lost & rebuild
            filled[sensor] += marks.sum() / track.rate
            left[sensor] += lost.sum() / track.rate
            if rebuild:
                signals[sensor + REBUILT_SUFFIX] = marks.astype(np.float32)
        track = replace(track, values=np.column_stack(list(signals.values())), channels=tuple(signals))
        yield name, with_constrictions(track, palate) if palate else track
    for sensor, seconds in (+filled).items():
        logger.info(
            "%s: rebuilt %.2f s of %s; on good stretches held out, the error is %.1f mm",
            *(talker, seconds, sensor, rebuilder.error(sensor)),
        )
    if gaps := ", ".join(f"{seconds:.2f} s of {sensor}" for sensor, seconds in (+left).items()):
        why = "rebuilding needs another coil, and 20 s of good speech" if rebuild else "--rebuild may fill them"
        logger.info("%s: gaps remain in %s; %s", talker, gaps, why)

"""How far apart a talker's lip sensors are when the lips meet.

That is from 12 to 35 mm, by where the sensors were glued. The least distance in a recording will not do: lips
press on after they meet, and in "ta ta" they never do. So each dip in the distance is given its odds of being a
closure, from its shape, from what the ready model `mini` hears, and from any label. Then one distance is chosen that
parts the likely closures from the rest.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from aaitk.audio.speech import Audio
from aaitk.dsp.clock import FRAME_LENGTH, FRAME_RATE, SAMPLE_RATE, frame_times
from aaitk.dsp.voice import Flaw, find_flaw
from aaitk.inference.lookup import READY_FOLDER
from aaitk.inference.model import AVERAGE, Request, TrainedModel
from aaitk.report.sounds import Sounds

HEARD_SECONDS = 180  # from the recording's start; later dips are judged without the sound
NEAR = 5  # frames by which the sound, the labels and the movement may be out of step
SIDE = 12  # frames before and after a dip, within which the lips open
MOST_STEPS = 10  # frames for each sample, lest times in another unit fill the memory
FARTHEST = 30  # mm from the median; beyond it a coil is failing
# Millimetres in the mouth of `mini`: LA of shut and of open lips; LP below which they are as in f, and above, as in w.
HEARD_SHUT, HEARD_OPEN, HEARD_DENTAL, HEARD_ROUND = 17, 24, 9, 11
CLOSURE_DEPTH = 2.7  # standard deviations below the median
UNHEARD, LABELLED_SHUT, LABELLED_OPEN = -0.7, 6, -3  # log odds
LIKELY = 0.4  # unless some dip has this chance of being a closure, the lips never meet
MISS_COST = 16  # of open lips in a closure, against a touch in some other dip
PRESSING, MOST_PRESSING = 0.6, 3.5  # how far lips press on: as a share of the distance's standard deviation; in mm
DRAWN_BACK, PARTING = (1.5, 3.5), 3.0  # mm: the retraction over which the lips part, and by how much
LEAST_GAP = 1.5  # mm between lips that never meet
TOUCH = 0.4  # mm to either side of contact


def lip_distance(upper: np.ndarray, lower: np.ndarray, retraction: np.ndarray) -> np.ndarray:
    """Between the (frames,) complex places of the sensors; more where the upper lip draws back so many mm, as in f."""
    return np.abs(upper - lower) + np.interp(retraction, DRAWN_BACK, (0, PARTING))


def shut_distance(times: np.ndarray, distance: np.ndarray, audio: np.ndarray, sounds: Sounds) -> float:
    """The mm at contact, from the (frames,) `distance`, NaN in gaps, at `times` from the 16 kHz `audio`'s start."""
    away = np.abs(distance - np.nanmedian(distance))
    known = away <= max(FARTHEST, np.nanmin(away))
    first, last = times[known][[0, -1]]
    steps = np.linspace(first, last, min(round((last - first) * FRAME_RATE) + 1, MOST_STEPS * len(times)))
    apart = np.interp(steps, times[known], distance[known])
    heard, protrusion = _heard_lips(audio, steps)

    dips = np.flatnonzero(_around(apart, NEAR).argmin(axis=1) == NEAR)
    dips = dips[np.argsort(apart[dips])]
    odds = _odds_by_shape(apart, dips) + _odds_by_sound(heard, protrusion, dips) + _odds_by_label(sounds, steps)[dips]
    chances = (1 + np.tanh(odds / 2)) / 2
    if chances.max(initial=0) < LIKELY:
        # A held vowel is nearly as open as it sounds.
        opening = 0.7 * (np.nanmedian(heard) - HEARD_SHUT) if np.isfinite(heard).any() else 0
        return float(min(np.quantile(apart, 0.01) - LEAST_GAP, np.median(apart) - opening))

    count = 1 + np.cumsum(MISS_COST * chances - (1 - chances)).argmax()
    closures, next_dip = apart[dips[:count]], apart[dips[count:]].min(initial=np.inf)
    contact = np.average(closures, weights=chances[:count]) + min(PRESSING * apart.std(), MOST_PRESSING)
    return float(max(min(contact, next_dip - TOUCH), min(closures[-1] + TOUCH, (closures[-1] + next_dip) / 2)))


def _around(values: np.ndarray, reach: int, outside: float = np.inf) -> np.ndarray:
    """(frames, 2 * reach + 1) each frame's neighbours."""
    return sliding_window_view(np.pad(values, reach, constant_values=outside), 2 * reach + 1)


def _odds_by_shape(apart: np.ndarray, dips: np.ndarray) -> np.ndarray:
    """(dips,) log odds. A closure is deep, and the lips open far and fast beside it."""
    around = _around(apart, SIDE, -np.inf)[dips] - apart[dips, None]
    lesser, greater = np.sort([around[:, : SIDE + 1].max(axis=1), around[:, SIDE:].max(axis=1)], axis=0)
    depth = (np.median(apart) - apart[dips]) / max(apart.std(), 1)
    return 3 * (depth - CLOSURE_DEPTH) + 0.15 * lesser + 0.2 * greater


def _odds_by_sound(heard: np.ndarray, protrusion: np.ndarray, dips: np.ndarray) -> np.ndarray:
    """(dips,) log odds, by the moment near each at which the lips sound closest."""
    closest = dips - NEAR + _around(np.nan_to_num(heard, nan=np.inf), NEAR)[dips].argmin(axis=1)
    aperture, forward = heard[closest.clip(min=0)], protrusion[closest.clip(min=0)]
    odds = (HEARD_SHUT - aperture.clip(max=HEARD_OPEN)) / 3
    odds -= (forward - HEARD_ROUND).clip(min=0) + 3 * (HEARD_DENTAL - forward).clip(min=0)
    return np.nan_to_num(odds, nan=UNHEARD)


def _odds_by_label(sounds: Sounds, times: np.ndarray) -> np.ndarray:
    """(frames,) log odds. Labels may be misplaced, so they cannot make a closure of any dip."""
    odds = np.zeros(len(times))
    for spans, slack, own in (sounds.lips_open, 0, LABELLED_OPEN), (sounds.lips_shut, NEAR / FRAME_RATE, LABELLED_SHUT):
        for start, end in spans:
            odds[slice(*np.searchsorted(times, (start - slack, end + slack)))] = own
    return odds


def _heard_lips(audio: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The LA and LP that `mini` gives at (n,) seconds from the audio's start; NaN where it has heard no speech."""
    audio = audio[: HEARD_SECONDS * SAMPLE_RATE].astype(np.float32)
    if len(audio) < FRAME_LENGTH or find_flaw(audio) == Flaw.NO_SPEECH:
        return np.full(len(times), np.nan), np.full(len(times), np.nan)
    model = TrainedModel.load(READY_FOLDER / "mini.safetensors")
    values = model.mouth(AVERAGE).to_mm(model.run_network(Request(Audio.from_samples(audio)))["trajectories"])
    aperture, protrusion = (
        np.interp(times, frame_times(len(values)), values[:, model.channels.index(name)], np.nan, np.nan)
        for name in ("LA", "LP")
    )
    return aperture, protrusion

"""How far apart a talker's lip sensors are when the lips meet.

That is from 12 to 35 mm, by where the sensors were glued. The least distance in a recording will not do: lips
press on after they meet, and in "ta ta" they never do. So the closures are found first, from the movement and from
what the ready model `mini` hears.
"""

import numpy as np
from scipy.signal import find_peaks

from aaitk.dsp.clock import FRAME_LENGTH, FRAME_RATE, SAMPLE_RATE, frame_times
from aaitk.inference.audio import Audio
from aaitk.inference.lookup import READY_FOLDER
from aaitk.inference.model import AVERAGE, Model, Request

HEARD_SECONDS = 180  # from the recording's start; later closures are known by their movement alone
NEAR = 5  # frames by which the sound and the movement may be out of step
# A closure is a dip in the distance. Within DIP_FRAMES, it rises by so many mm on one side, or if clear on both.
DIP_FRAMES, LEAST_DIP, CLEAR_DIP = 25, 3.0, 4.5
CLEAR_DEPTH = 2.0  # standard deviations below the median, at which a clear dip needs no support from the sound
# Millimetres in the mouth of `mini`: LA of pressed lips, of shut ones and of an open vowel; LP of f or v, and of w.
HEARD_PRESSED, HEARD_SHUT, HEARD_OPEN = 13.5, 17.0, 26.0
HEARD_DENTAL, HEARD_ROUND = 8.3, 12.0
PRESSING, MOST_PRESSING = 0.6, 3.5  # how far lips press on: as a share of the distance's standard deviation; in mm
DRAWN_BACK, PARTING = (1.5, 3.5), 3.0  # mm: the retraction over which the lips part, and by how much
LEAST_GAP = 1.5  # mm between lips that never meet
TOUCH = 0.4  # mm to either side of contact


def lip_distance(upper: np.ndarray, lower: np.ndarray, retraction: np.ndarray) -> np.ndarray:
    """Between the (frames,) complex places of the sensors; more where the upper lip draws back so many mm, as in f."""
    return np.abs(upper - lower) + np.interp(retraction, DRAWN_BACK, (0, PARTING))


def shut_distance(times: np.ndarray, distance: np.ndarray, audio: np.ndarray) -> float:
    """The mm at contact, from the (frames,) `distance`, NaN in gaps, at `times` from the 16 kHz `audio`'s start."""
    known = np.isfinite(distance)
    steps = np.arange(times[known][0], times[known][-1] + 0.5 / FRAME_RATE, 1 / FRAME_RATE)
    apart = np.interp(steps, times[known], distance[known])
    heard, protrusion = _heard_lips(audio, steps)
    usual, spread = np.median(apart), apart.std()

    dips, about = find_peaks(-apart, prominence=0, wlen=DIP_FRAMES)
    lesser, greater = np.sort([apart[about[side]] - apart[dips] for side in ("left_bases", "right_bases")], axis=0)
    around = np.clip(dips[:, None] + np.arange(-NEAR, NEAR + 1), 0, len(steps) - 1)
    closest = around[np.arange(len(dips)), np.nan_to_num(heard[around], nan=np.inf).argmin(axis=1)]
    depth, sounds_shut = usual - apart[dips], heard[closest] < HEARD_SHUT
    is_heard = sounds_shut & (greater > LEAST_DIP) & (depth > 0.5 * spread)
    is_clear = (lesser > CLEAR_DIP) & (depth > CLEAR_DEPTH * spread)
    is_w = (heard[closest] > HEARD_PRESSED) & (protrusion[closest] > HEARD_ROUND)
    is_narrowing = is_w | (sounds_shut & (protrusion[closest] < HEARD_DENTAL))
    # Lips that sound barely shut have not pressed on.
    pressing = TOUCH + np.fmax(HEARD_SHUT - heard[closest], 0) + is_clear * (1 + sounds_shut)
    contacts = apart[dips] + pressing.clip(max=min(PRESSING * spread, MOST_PRESSING))

    vowels = apart[(heard > HEARD_OPEN) | ((heard > HEARD_SHUT) & (protrusion > HEARD_ROUND))]
    most = np.quantile(vowels, 0.03) - TOUCH if len(vowels) else np.inf
    if (closures := (is_heard | is_clear) & ~is_narrowing).any():
        least = np.median(apart[dips[closures]]) + TOUCH
        return float(max(min(np.quantile(contacts[closures], 0.55), most), least))
    if is_heard.any():  # f, v or w, in which the lips nearly meet
        return float(min(np.median(apart[dips[is_heard]]) - TOUCH, most))
    # A held vowel is nearly as open as it sounds.
    opening = 0.7 * (np.nanmedian(heard) - HEARD_SHUT) if np.isfinite(heard).any() else 0
    return float(min(np.quantile(apart, 0.01) - LEAST_GAP, usual - opening))


def _heard_lips(audio: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The LA and LP that `mini` gives at (n,) seconds from the audio's start; NaN where it has not listened."""
    if len(audio) < FRAME_LENGTH:
        return np.full(len(times), np.nan), np.full(len(times), np.nan)
    model = Model.load(READY_FOLDER / "mini.safetensors")
    heard = Audio.from_samples(audio[: HEARD_SECONDS * SAMPLE_RATE].astype(np.float32))
    values = model.mouth(AVERAGE).to_mm(model.run_network(Request(heard))["trajectories"])
    aperture, protrusion = (
        np.interp(times, frame_times(len(values)), values[:, model.channels.index(name)], np.nan, np.nan)
        for name in ("LA", "LP")
    )
    return aperture, protrusion

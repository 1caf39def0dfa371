"""Moving each boundary to where the sound has changed halfway, as phoneticians place it."""

import re
from collections.abc import Sequence

import numpy as np

from aaitk.dsp.clock import FRAME_RATE, frame_times

ABRUPT, GRADUAL = 0.03, 0.06  # s on each side of a boundary, within which one sound turns into the next
CLOSED = re.compile("[BCDFGHJKMNPSTVZ]")  # obstruents and nasals in ARPAbet, which begin and end abruptly
POINTS = 13  # at which the change is judged
COMPRESSION = 0.6  # turns log-mels into something like loudness
BLOCK = 2000  # boundaries at a time


def sharpened(spans: np.ndarray, sounds: Sequence[str], log_mels: np.ndarray) -> np.ndarray:
    """The (phones, 2) starts and ends in seconds, moved. None passes the middle of a phone or pause."""
    edges, places = np.unique(spans, return_inverse=True)
    vowel_like = spans[[not CLOSED.match(sound) for sound in sounds]]
    is_gradual = np.isin(edges, vowel_like[:, 0]) & np.isin(edges, vowel_like[:, 1])
    reach, origin = np.where(is_gradual, GRADUAL, ABRUPT), frame_times(1)[0]
    middles = np.concatenate([[origin], (edges[1:] + edges[:-1]) / 2, [origin + (len(log_mels) - 1) / FRAME_RATE]])
    firsts, lasts = np.maximum(middles[:-1], edges - reach), np.minimum(middles[1:], edges + reach)
    shares = np.empty(len(edges))
    for block in np.split(np.arange(len(edges)), range(BLOCK, len(edges), BLOCK)):
        frames = ((np.linspace(firsts[block], lasts[block], POINTS) - origin) * FRAME_RATE).clip(0, len(log_mels) - 1)
        below, above, part = log_mels[frames.astype(int)], log_mels[np.ceil(frames).astype(int)], frames[..., None] % 1
        spectra = np.exp(COMPRESSION * (below + part * (above - below)))  # (points, boundaries, bands)
        change = spectra[-1] - spectra[0]
        progress = np.vecdot(spectra - spectra[0], change) / (np.vecdot(change, change) + 1e-9)
        shares[block] = np.trapezoid(1 - progress.clip(0, 1), axis=0) / (POINTS - 1)
    return (firsts + shares * (lasts - firsts)).round(4)[places]

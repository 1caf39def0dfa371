"""Which channel of a recording holds the speech. Channels are never averaged, since one is often a sync signal."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from aaitk.dsp.clock import SAMPLE_RATE
from aaitk.dsp.voice import holds_speech
from aaitk.errors import AaitkError, option

FRAME_SAMPLES = SAMPLE_RATE // 20
PIECE_SAMPLES = 600 * FRAME_SAMPLES
BAND_EDGES = (5, 20, 35, 55, 80, 110, 150, 200)  # in bins of 20 Hz
LOUD_SHARE = 0.02  # of a band's level
LEAD = 12  # how many times stronger a talker is on their own microphone than on another's, at least
LEADING_CELLS, LEADING_SHARE = 4, 0.005  # in how many of a channel's loud bands and frames that must be so
CLEANER_DB = 6  # by which a later channel must beat an earlier one that has the same speech


class Choice(NamedTuple):
    channel: int  # from 1
    reason: str  # empty when any channel would have done


def choose_channel(blocks: Iterable[np.ndarray], name: str) -> Choice:
    """From (samples, channels) blocks at 16 kHz. Different speech on two channels is refused."""
    spoken: set[int] = set()
    parts = []
    for block in blocks:
        for piece in np.array_split(block, len(block) // PIECE_SAMPLES + 1):
            rows = np.nan_to_num(piece.T.copy(), nan=0, posinf=0, neginf=0)
            spoken |= {number for number, row in enumerate(rows) if number not in spoken and holds_speech(row)}
            parts.append(_band_powers(rows))
    if not sum(part.shape[1] for part in parts):
        return Choice(1, "")
    powers = np.concatenate(parts, axis=1)
    candidates = sorted(spoken) or list(range(len(powers)))
    noise, level = np.quantile(powers.sum(axis=2), [0.05, 0.9], axis=1) + 1e-20
    # Without a pause to judge by, the louder channel counts as the cleaner.
    merit = 10 * np.log10(np.minimum(level / noise, 1e6)) + 2 * np.log10(level)
    best = next(number for number in candidates if merit[number] > merit[candidates].max() - CLEANER_DB)
    for other in sorted(spoken - {best}):
        if _leads(powers[best], powers[other]) and _leads(powers[other], powers[best]):
            first, second = sorted([best + 1, other + 1])
            raise AaitkError(
                f"{name} has different speech on channels {first} and {second}; "
                f"choose one with {option('channel')} "
                "(or `audio_channel` in a corpus's YAML, or reco2audio_channel beside a wav.scp)"
            )
    if len(spoken) == len(powers) and not best:
        return Choice(1, "")
    reasons = ["though none seems to have speech", "which has the speech", "which has the clearest speech"]
    return Choice(best + 1, reasons[min(len(spoken), 2)])


def _band_powers(rows: np.ndarray) -> np.ndarray:
    """(channels, samples) to (channels, frames, bands)."""
    frames = rows[:, : rows.shape[1] // FRAME_SAMPLES * FRAME_SAMPLES].reshape(len(rows), -1, FRAME_SAMPLES)
    spectra = np.fft.rfft(frames * np.hanning(FRAME_SAMPLES).astype(np.float32), norm="forward")
    return np.add.reduceat(np.abs(spectra[..., : BAND_EDGES[-1]]) ** 2, BAND_EDGES[:-1], axis=2, dtype=np.float64)


def _leads(own: np.ndarray, other: np.ndarray) -> bool:
    """Whether one channel's (frames, bands) powers are often far above the other's, each against its own level."""
    own, other = (powers / (np.quantile(powers, 0.99, axis=0) + 1e-20) for powers in (own, other))
    loud = own > np.maximum(LOUD_SHARE, LEAD * np.quantile(own, 0.1, axis=0))
    # The same sound may reach the other microphone a little sooner or later.
    nearby = (np.maximum(other, np.roll(other, shift, axis=0)) for shift in (-1, 1))
    leading = min(np.count_nonzero(loud & (own > LEAD * powers)) for powers in nearby)
    return bool(leading >= max(LEADING_CELLS, LEADING_SHARE * loud.sum()))

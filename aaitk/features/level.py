"""Finding the speech in a recording, and bringing it to one level."""

from typing import Any

import numpy as np

from aaitk.dsp.clock import FRAME_LENGTH, FRAME_SHIFT, SAMPLE_RATE, frame_count
from aaitk.errors import AaitkError
from aaitk.features.spectrum import centred_blocks, frame_view

SPEECH_RMS = 0.05  # of full scale, after normalisation
NOISE_POWER = SPEECH_RMS**2 * 1e-6  # 60 dB below the speech, so that digital silence looks like a quiet room
SPEECH_MARGIN = 10 ** (-20 / 10)  # speech frames have at least this share of their own mean power
SILENT_POWER = 1e-12  # about 30 dB below one 16-bit step
FAINTEST_POWER = 1e-14  # of a whole recording; 16-bit speech that was scaled as 32-bit lies above it
CLICK_FRAMES = 8  # the loudest frames are capped, or one click would set the level
PAUSE_FRAMES = 30
CLOSURE_FRAMES = 15  # quiet gaps up to this long count as speech


def require_a_frame(samples: int) -> None:
    if samples < FRAME_LENGTH:
        milliseconds = 1000 * samples // SAMPLE_RATE
        raise AaitkError(f"the audio lasts {milliseconds} ms, less than one 25 ms frame; give a longer recording")


def frame_powers(waveform: np.ndarray) -> np.ndarray:
    """(frames,) variance of each frame's samples."""
    require_a_frame(len(waveform))
    blocks = centred_blocks(frame_view(waveform))
    return np.concatenate([np.vecdot(block, block) for block in blocks], dtype=np.float64) / FRAME_LENGTH


def find_speech(powers: np.ndarray) -> tuple[np.ndarray, float]:
    """From the frames' powers, which are speech, (frames,) bool, and the gain that gives them the standard level."""
    speech, counted = level_frames(powers)
    return speech, float(SPEECH_RMS / np.sqrt(powers[counted].mean())) if len(counted) else 1.0


def level_frames(powers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which frames are speech, (frames,) bool, and the numbers of those whose mean power is the speech's level.

    The threshold follows the speech's own level, so the amount of quiet around it makes no difference.
    """
    audible = int(np.count_nonzero(powers > FAINTEST_POWER))
    if not audible:
        return np.zeros(len(powers), bool), np.empty(0, int)
    highest = np.argsort(powers)[-1 - min(CLICK_FRAMES, audible // 4)]
    capped = np.where(powers > powers[highest], highest, np.arange(len(powers)))
    powers = powers[capped]
    loud = powers >= min(powers.mean(), powers[highest])  # rounding can lift the mean of equal values above them
    gate = _noise_gate(powers, powers[loud].mean())
    while True:  # the threshold moves one way only, so this ends
        previous, loud = loud, powers >= max(SPEECH_MARGIN * powers[loud].mean(), gate)
        if np.array_equal(previous, loud):
            return _bridge_closures(loud), capped[loud]


def _noise_gate(powers: np.ndarray, level: float) -> float:
    """A power just above the background noise of the quietest pause; 0 if there is no clear pause."""
    stretches = np.lib.stride_tricks.sliding_window_view(powers, min(PAUSE_FRAMES, len(powers)))
    gate = 2 * stretches.max(axis=1).min()
    return gate if gate < level / 8 else 0.0


def _bridge_closures(loud: np.ndarray) -> np.ndarray:
    """Stop closures and weak fricatives are quiet, yet speech."""
    positions = np.flatnonzero(loud)
    gaps = np.diff(positions)
    speech = loud.copy()
    speech[positions[0] : positions[-1]] |= np.repeat(gaps <= CLOSURE_FRAMES + 1, gaps)
    return speech


def speech_frames(waveform: np.ndarray) -> np.ndarray:
    """(frames,) bool. Digital silence has none."""
    return find_speech(frame_powers(waveform))[0]


def speech_power(waveform: np.ndarray) -> float:
    """The mean power of the speech as it was recorded."""
    return (SPEECH_RMS / find_speech(frame_powers(waveform))[1]) ** 2


def levelled_with_speech(waveform: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The waveform without its DC offset and with its speech at the standard level, and which frames are speech."""
    speech, gain = find_speech(frame_powers(waveform))
    centred = np.subtract(waveform, float(waveform.mean(dtype=np.float64)), dtype=np.float32)
    centred *= gain
    return centred, speech


def normalise_level(waveform: np.ndarray) -> np.ndarray:
    return levelled_with_speech(waveform)[0]


def rows_of(levelled: Any) -> Any:
    """(frames, 160) samples of an array or tensor: the 10 ms around each frame's centre."""
    first = (FRAME_LENGTH - FRAME_SHIFT) // 2
    return levelled[first : first + frame_count(len(levelled)) * FRAME_SHIFT].reshape(-1, FRAME_SHIFT)

"""The small network that ships with aaitk and hears phones. egs/librispeech trains it."""

from collections.abc import Iterable

import numpy as np

from aaitk.align.sounds import CLASSES
from aaitk.dsp.clock import FRAME_LENGTH, FRAME_SHIFT, SAMPLE_RATE
from aaitk.features.level import NOISE_POWER, find_speech, require_a_frame
from aaitk.features.mfcc import mel
from aaitk.features.spectrum import BINS, WHITE_NOISE_SPECTRUM, centred_blocks, frame_view, power_spectra
from aaitk.inference.graphs import Graph, thread_limit
from aaitk.inference.lookup import READY_FOLDER

NETWORK = Graph((READY_FOLDER / "aligner.onnx").read_bytes())  # its session is opened on first use
BANDS = 40
WINDOW_FRAMES = 2000  # heard at once
MARGIN_FRAMES = 40  # more than the network reaches


def _mel_filters() -> np.ndarray:
    """(257, 40) triangles, scaled so that white noise of variance 1 gives each band a power of 1."""
    corners, bins = np.linspace(mel(60), mel(7800), BANDS + 2), mel(np.linspace(0, SAMPLE_RATE / 2, BINS))
    filters = np.stack([np.interp(bins, corners[band : band + 3], [0, 1, 0]) for band in range(BANDS)], axis=1)
    return (filters / (WHITE_NOISE_SPECTRUM @ filters)).astype(np.float32)


FILTERS = _mel_filters()


def log_mels(frames: Iterable[np.ndarray]) -> np.ndarray:
    """(frames, 40) from blocks of (frames, 400) samples. Only the speech's level is taken out, not its colour."""
    bands, powers = [], []
    for block in (block for each in frames for block in centred_blocks(each)):
        bands.append(power_spectra(block) @ FILTERS)
        powers.append(np.vecdot(block, block) / FRAME_LENGTH)
    _, gain = find_speech(np.concatenate(powers, dtype=np.float64))
    return np.concatenate([np.log1p(each * (gain**2 / NOISE_POWER)) / 4 - 2 for each in bands])


def spectrogram(blocks: Iterable[np.ndarray]) -> np.ndarray:
    """The `log_mels` of successive blocks of 16 kHz samples."""

    def frames() -> Iterable[np.ndarray]:
        unused, samples = np.empty(0, np.float32), 0
        for block in blocks:
            unused, samples = np.concatenate([unused, block]), samples + len(block)
            yield (whole := frame_view(unused))
            unused = unused[len(whole) * FRAME_SHIFT :]
        require_a_frame(samples)

    return log_mels(frames())


def phone_scores(features: np.ndarray, network: Graph = NETWORK) -> np.ndarray:
    """(frames, 118) float16 logits of a `spectrogram`, less each frame's highest.

    Class 0 is a pause, or any sound but speech. The others are the thirds of each of the 39 phones of ARPAbet.
    """
    scores = np.empty((len(features), CLASSES), np.float16)
    for first in range(0, len(features), WINDOW_FRAMES):
        before, own = min(first, MARGIN_FRAMES), scores[first : first + WINDOW_FRAMES]
        window = features[first - before : first + WINDOW_FRAMES + MARGIN_FRAMES]
        logits = network({"features": window}, thread_limit())["classes"][before:][: len(own)]
        own[:] = logits - logits.max(axis=1, keepdims=True)
    return scores


def phone_posteriors(waveform: np.ndarray) -> np.ndarray:
    """(frames, 118) probabilities of the classes of `phone_scores`, from 16 kHz samples."""
    chances = np.exp(phone_scores(spectrogram([waveform])), dtype=np.float32)
    return chances / chances.sum(axis=1, keepdims=True)

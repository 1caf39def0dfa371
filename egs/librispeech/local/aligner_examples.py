"""Endless altered copies of labelled speech, for the aligner's network to learn from."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import soxr
from scipy.signal import butter, sosfilt

from aaitk.align.sounds import ARPABET
from aaitk.dsp.clock import FRAME_LENGTH, FRAME_RATE, FRAME_SHIFT, SAMPLE_RATE
from aaitk.features.level import SPEECH_RMS, normalise_level
from aaitk.inference.phone_network import log_mels
from aaitk.io.interval import Interval
from aaitk.training.augmentation import in_a_room, over_the_telephone, through_a_microphone, with_background

Labelled = tuple[np.ndarray, list[Interval]]  # 16 kHz samples, and their phones

PIECE = 4 * SAMPLE_RATE  # short, so that a small batch holds many voices and rooms
CAN_BE_HELD = [number for number, phone in enumerate(ARPABET, 1) if phone[0] in "AEIOUMNS"]
CLOSURE_FRAMES, RELEASE_FRAMES = 12, 10  # at most
RELEASE_RISE = 0.45  # about 8 dB, in the units of `log_mels`


def with_releases(phones: Sequence[Interval], features: np.ndarray) -> list[Interval]:
    """An HMM ends a stop at its closure if a pause follows. Here it gets any burst that comes soon after."""
    extended = []
    for phone, following in pairwise(phones):
        levels = features[round(phone.end * FRAME_RATE) - 1 : round(following.start * FRAME_RATE) - 5].mean(axis=1)
        if phone.label in ("B", "D", "G", "K", "P", "T") and following.start - phone.end > 0.1:
            rise = (levels - np.minimum.accumulate(levels))[:CLOSURE_FRAMES]
            after = levels[rise.argmax() :][:RELEASE_FRAMES]
            frames = rise.argmax() + np.append(after < after[0] - 0.6 * rise.max(), True).argmax()
            phone = phone._replace(end=phone.end + frames / FRAME_RATE * (rise.max() > RELEASE_RISE))
        extended.append(phone)
    return extended


class Copies(Sequence[dict[str, np.ndarray]]):
    """Each example is a piece of an utterance. It is made when it is asked for, and depends on its number alone."""

    def __init__(self, utterances: Sequence[Labelled], copies: int) -> None:
        self.utterances = [(normalise_level(samples), _classes(len(samples), phones)) for samples, phones in utterances]
        lengths = np.array([len(samples) for samples, _ in utterances])
        self.shares, self.count = lengths / lengths.sum(), int(copies * lengths.sum()) // PIECE

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, number: int) -> dict[str, np.ndarray]:  # type: ignore[override]
        rng = np.random.default_rng(range(len(self))[number])
        samples, classes = self.utterances[rng.choice(len(self.shares), p=self.shares)]
        start = np.clip(rng.integers(-PIECE // 2, len(samples) - PIECE // 2), 0, max(0, len(samples) - PIECE))
        samples, classes = samples[start : start + PIECE], classes[start : start + PIECE]
        if rng.random() < 0.3:
            samples, classes = _shuffled(samples, classes, rng)
        if rng.random() < 0.4:
            samples, classes = _with_a_pause(samples, classes, rng)
        # Played faster, a voice comes from a smaller mouth, down to a child's. The frames' spacing then sets the tempo.
        speed = rng.uniform(1.15, 1.5) if rng.random() < 0.25 else rng.uniform(0.85, 1.15)
        samples = _recorded(soxr.resample(samples, SAMPLE_RATE * speed, SAMPLE_RATE), rng)
        starts = (_frame_starts(classes, rng) / speed).astype(int)
        starts = starts[starts < len(samples) - FRAME_LENGTH - 1]
        features = log_mels([np.lib.stride_tricks.sliding_window_view(samples, FRAME_LENGTH)[starts]])
        features = np.log1p(np.expm1(4 * (features + 2)) * 10 ** rng.normal(0, 0.6)) / 4 - 2  # a talker further away
        centres = ((starts + FRAME_LENGTH / 2) * speed).astype(int)
        return {"features": features.astype(np.float32), "phones": classes[centres].astype(np.int64)}


def _classes(samples: int, phones: Sequence[Interval]) -> np.ndarray:
    """(samples,) 0 in a pause, and otherwise which third of which phone."""
    classes = np.zeros(samples, np.uint8)
    for start, end, label in phones:
        if label in ARPABET:
            own = classes[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)]
            own[:] = 1 + 3 * ARPABET.index(label) + 3 * np.arange(len(own)) // len(own)
    return classes


def _frame_starts(classes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """In samples, for some tempo. A few phones are drawn out, as in hesitations, which would else pass for hums."""
    phones = (classes[FRAME_LENGTH // 2 :: FRAME_SHIFT] + 2) // 3
    runs = np.cumsum(np.diff(phones, prepend=0) != 0)
    is_held = (rng.random(runs[-1] + 1) < rng.choice([0, 0.03, 0.1]))[runs] & np.isin(phones, CAN_BE_HELD)
    tempo = np.exp(rng.uniform(-0.3, 0.5) if rng.random() < 0.5 else 0)
    lengths = tempo * np.where(is_held, rng.uniform(2, 8, runs[-1] + 1)[runs], 1)  # in new frames, of each old one
    places = np.interp(np.arange(lengths.sum()), np.cumsum(lengths) - lengths, np.arange(len(phones)))
    jitter = rng.uniform(-0.7, 0.7, len(places)) * is_held[places.astype(int)]  # or they would be unnaturally smooth
    return FRAME_SHIFT * (places + jitter).clip(0)


def _shuffled(samples: np.ndarray, classes: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Runs of a few phones in another order, so that the network cannot rely on knowing English words."""
    edges = np.flatnonzero(np.diff((classes + 2) // 3)) + 1
    pieces = np.split(np.arange(len(samples)), edges[rng.random(len(edges)) < 0.2])
    order = np.concatenate([pieces[number] for number in rng.permutation(len(pieces))])
    return samples[order], classes[order]


def _with_a_pause(samples: np.ndarray, classes: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A pause is lengthened, and mostly holds a sound that is not speech."""
    place = rng.choice(np.append(np.flatnonzero(classes == 0), 0))
    before, after = rng.integers(SAMPLE_RATE // 3, size=2)
    pause = np.pad(_other_sound(rng) * SPEECH_RMS * 10 ** rng.uniform(-1.5, 0.5), (before, after))
    return np.insert(samples, place, pause), np.insert(classes, place, np.zeros(len(pause), np.uint8))


def _other_sound(rng: np.random.Generator) -> np.ndarray:
    """A beep, a chime, knocks, clicks, a rumble, a rustle or a hiss."""
    times = np.arange(int(rng.uniform(0.08, 1.1) * SAMPLE_RATE)) / SAMPLE_RATE
    low = np.exp(rng.uniform(np.log(20), np.log(4000)))
    band = butter(rng.integers(1, 4), [low, min(low * 2 ** rng.uniform(1, 8), 7990)], "band", output="sos", fs=16000)
    noise = sosfilt(band, rng.standard_normal(len(times)))
    kind = rng.random()
    if kind < 0.3:
        pitches = np.exp(rng.uniform(np.log(200), np.log(3500), rng.choice([1, 1, 2, 3])))
        sound = np.sin(2 * np.pi * np.outer(pitches, times)).sum(axis=0) * np.exp(-times * rng.choice([0, 0, 6]))
        sound = np.clip(sound, -0.5, 0.5) if rng.random() < 0.2 else sound
    elif kind < 0.5:
        sound = noise * np.exp(-(times % rng.uniform(0.1, 0.6)) / rng.uniform(0.002, 0.04))
    elif kind < 0.7:
        sound = noise * np.interp(
            times, np.linspace(0, times[-1], count := rng.integers(3, 20)), rng.random(count) ** 2
        )
    else:
        sound = noise * np.hanning(len(times)) ** rng.choice([0, 0.3, 1])
    return sound / sound.std()


def _recorded(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    for share, alter in ((0.2, in_a_room), (0.4, with_background), (0.7, through_a_microphone)):
        if rng.random() < share:
            samples = alter(samples, rng)
    if rng.random() < 0.12:
        samples = samples + samples.std() * 10 ** -rng.uniform(0.2, 1.5) * rng.standard_normal(len(samples), np.float32)
    return over_the_telephone(samples, rng) if rng.random() < 0.12 else samples

"""A recording of any length, of which only a bounded part is ever held in memory."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import starmap
from numbers import Integral
from pathlib import Path
from typing import Self, TypeGuard, cast

import numpy as np

from aaitk.audio.reading import MAX_CHANNELS, Reader, Source, to_model_rate
from aaitk.audio.recording import BLOCK_VALUES
from aaitk.dsp.clock import FRAME_LENGTH, FRAME_SHIFT, SAMPLE_RATE, frame_count
from aaitk.dsp.indices import runs
from aaitk.dsp.voice import Flaw, find_flaw
from aaitk.errors import AaitkError
from aaitk.features.front_end import FrontEnd, Talker
from aaitk.features.level import SPEECH_RMS, find_speech, frame_powers, normalise_level, rows_of, speech_power

HELD_SAMPLES = 20 * 60 * SAMPLE_RATE
PIECE_SAMPLES = 5 * SAMPLE_RATE
PAUSE_SHARE = 0.1  # a piece with less than this share of the mean power is a pause
PathOrSamples = str | os.PathLike[str] | np.ndarray | list[int] | list[float]


class Audio:
    """16 kHz samples. `read` gives them in blocks, from the start each time that it is called.

    `sample` is what the level and the talker are judged from: all the samples, or for a long recording as many pieces
    as can be held, spread from its start to its end. Only audio with a `name` is searched for flaws.
    """

    def __init__(self, read: Callable[[], Iterable[np.ndarray]], name: str | None = None) -> None:
        self._read, self.name = read, name
        blocks, length = [], 0
        for block in read():
            length += len(block)
            if length <= HELD_SAMPLES:
                blocks.append(block)
        self.frames = frame_count(length)
        self.is_held = length <= HELD_SAMPLES
        if self.is_held:
            self.sample = blocks[0] if len(blocks) == 1 else np.concatenate([np.empty(0, np.float32), *blocks])
        else:
            blocks.clear()
            self.sample = self._spread_sample(length)

    @classmethod
    def from_file(cls, source: Source, channel: int | None = None, name: str = "", quiet: bool = False) -> Self:
        return cls(Reader(source, channel, quiet).blocks, name or str(source))

    @classmethod
    def from_samples(cls, samples: np.ndarray, name: str | None = None) -> Self:
        return cls(lambda: (samples[at : at + BLOCK_VALUES] for at in range(0, len(samples), BLOCK_VALUES)), name)

    @classmethod
    def open(cls, given: PathOrSamples, rate: float | None, channel: int | None, name: str = "the audio") -> Self:
        """What a user gave in Python. `name` is for samples, which have none of their own."""
        if not isinstance(channel, Integral | None):
            raise AaitkError(f"`channel` is {channel!r}; give a whole number, counted from 1")
        if isinstance(given, str | os.PathLike):
            if rate is not None:
                raise AaitkError(f"{given} states its own sample rate; give `rate` only with an array")
            return cls.from_file(Path(given), channel)
        if rate is None or np.ndim(rate) or isinstance(rate, str):
            raise AaitkError(
                "give one file's name; an array of samples needs its rate in Hz, as in invert(samples, 44100)"
            )
        return cls.from_samples(to_model_rate(given, rate, channel), name)

    @cached_property
    def flaw(self) -> Flaw | None:
        return find_flaw(self.sample) if self.name and self.frames else None

    def whole(self) -> np.ndarray:
        if not self.is_held:
            raise AaitkError(
                f"a model that needs phones takes at most {HELD_SAMPLES / SAMPLE_RATE / 60:g} minutes at once; "
                "cut the recording and its transcript into parts"
            )
        return self.sample

    def features(self, front_end: FrontEnd, talker: Talker | None, windows: Iterable[slice]) -> Iterator[np.ndarray]:
        """(frames, dim) features of each window of frames. In a long recording, deltas are rough at a window's ends."""
        if self.is_held:
            return map(front_end(self.sample, talker).__getitem__, windows)
        talker = talker or front_end.enrol([self.sample])
        if front_end.settings.causal:
            return _cut(map(front_end.running(talker).push, self._read()), windows)
        return (front_end.of_levelled(samples, talker) for samples in self._levelled(windows))

    def rows(self, windows: Iterable[slice]) -> Iterator[np.ndarray]:
        """(frames, 160) samples of each window of frames, for an encoder."""
        if self.is_held:
            return map(rows_of(normalise_level(self.sample)).__getitem__, windows)
        return map(rows_of, self._levelled(windows))

    def pauses(self) -> Iterator[slice]:
        """The runs of frames without speech. Nothing is read until one is asked for."""
        step = PIECE_SAMPLES // FRAME_SHIFT
        pieces = (_samples_of(slice(first, min(first + step, self.frames))) for first in range(0, self.frames, step))
        blocks = [self.sample] if self.is_held else _cut(self._read(), pieces)
        speech, _ = find_speech(np.concatenate(list(map(frame_powers, blocks))))
        yield from starmap(slice, runs(~speech))

    def _levelled(self, windows: Iterable[slice]) -> Iterator[np.ndarray]:
        """The samples behind each window of frames, all with the one gain that `sample` needs."""
        offset, gain = float(self.sample.mean(dtype=np.float64)), SPEECH_RMS / speech_power(self.sample) ** 0.5
        return ((samples - offset) * gain for samples in _cut(self._read(), map(_samples_of, windows)))

    def _spread_sample(self, length: int) -> np.ndarray:
        pieces = [slice(end - PIECE_SAMPLES, end) for end in range(PIECE_SAMPLES, length + 1, PIECE_SAMPLES)]
        powers = np.array([samples.var() for samples in _cut(self._read(), pieces)])
        spoken = np.flatnonzero(powers >= PAUSE_SHARE * powers.mean())
        chosen = np.linspace(0, len(spoken) - 1, min(len(spoken), HELD_SAMPLES // PIECE_SAMPLES)).round().astype(int)
        sample = np.empty((len(chosen), PIECE_SAMPLES), np.float32)
        for row, samples in enumerate(_cut(self._read(), (pieces[number] for number in spoken[chosen]))):
            sample[row] = samples
        return sample.ravel()


def each_recording(recordings: Iterable[PathOrSamples] | PathOrSamples) -> Iterable[PathOrSamples]:
    """For a caller that takes several recordings, and may have been given one."""
    return [recordings] if _is_one(recordings) else cast(Iterable[PathOrSamples], recordings)


def _is_one(recordings: object) -> TypeGuard[PathOrSamples]:
    """An array or tensor is one recording, unless its rows are too long to be the channels of one instant."""
    if isinstance(recordings, np.ndarray) and recordings.dtype.kind not in "fiu":
        return False
    if isinstance(recordings, np.ndarray) or hasattr(recordings, "detach"):
        return math.prod(np.shape(cast(np.ndarray, recordings))[1:]) <= MAX_CHANNELS
    if not isinstance(recordings, Iterable | os.PathLike) and not hasattr(recordings, "__getitem__"):
        raise AaitkError(f"`recordings` is {recordings!r}; give a list of files or of arrays")
    return isinstance(recordings, str | os.PathLike)


def _samples_of(frames: slice) -> slice:
    return slice(FRAME_SHIFT * frames.start, FRAME_SHIFT * (frames.stop - 1) + FRAME_LENGTH)


def _cut(blocks: Iterable[np.ndarray], spans: Iterable[slice]) -> Iterator[np.ndarray]:
    """The given spans of the blocks joined end to end. No span may start before the one that it follows."""
    coming, held, first = iter(blocks), np.empty(0), 0
    for span in spans:
        while first + len(held) < span.stop:
            if (block := next(coming, None)) is None:
                raise AaitkError("the recording became shorter while it was being read; try again")
            passed = min(span.start - first, len(held))
            held, first = np.concatenate([held[passed:], block]) if passed < len(held) else block, first + passed
        yield held[span.start - first : span.stop - first]

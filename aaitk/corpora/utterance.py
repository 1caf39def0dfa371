"""What a corpus's function yields."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aaitk.data.entries import CorpusInfo
from aaitk.io.interval import Interval
from aaitk.io.trajectories import Trajectories


class Waveform(NamedTuple):
    """Audio that has no file of its own yet."""

    samples: np.ndarray  # (samples,) full scale 1
    rate: int  # Hz

    @property
    def duration(self) -> float:
        return len(self.samples) / self.rate


@dataclass(frozen=True)
class Utterance:
    """One stretch of speech. The times of its EMA and its phones count from its start."""

    corpus: CorpusInfo
    speaker: str  # one visit: the coils stayed where they were glued
    name: str  # the key is <speaker>-<name>
    prompt: str  # shared by all utterances of the same text; empty if that is not known
    audio: Path | Waveform
    ema: Trajectories | None  # None in a corpus of speech alone
    text_set: str  # where the split by text puts the prompt: train, valid, test, test2 or splits.NO_SET
    person: str | None = None  # when the speaker is one of a person's several visits
    text: str | None = None
    phones: list[Interval] | None = None
    segment: Interval | None = None  # its place in a longer recording, which the label names
    audio_channel: int | None = None  # from 1

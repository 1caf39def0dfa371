"""What a corpus's function yields, and the steps that several corpora take to make it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aaitk.align.phone_set import SILENCE, base_phone, is_silence
from aaitk.config.ema_layout import EmaLayout
from aaitk.data.entries import CorpusInfo
from aaitk.ema.reading import to_track
from aaitk.errors import AaitkError
from aaitk.io.interval import Interval, clip, clip_ordered
from aaitk.io.mview import MviewFile
from aaitk.io.sweep import ARTICULATORS
from aaitk.trajectories import Trajectories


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
    palate: np.ndarray | None = None  # the speaker's: (points, 2) mm, from front to back


def audio_and_ema(path: Path, file: MviewFile) -> tuple[Waveform, Trajectories]:
    """Of an MVIEW file that has the six usual sensors."""
    if file.audio is None or not file.audio.size or not file.audio_rate:
        raise AaitkError(f"{path} has no AUDIO signal; copy it again, or remove it")
    six_sensors = EmaLayout(sensors={name: name for name in ARTICULATORS})
    return Waveform(file.audio, file.audio_rate), to_track(path, file.sweep, six_sensors)


def arpabet(label: str) -> str:
    """In capitals and without stress, with every pause as `sil`, so that corpora share their phones."""
    return SILENCE if is_silence(label) else base_phone(label.upper())


def cover(phones: Sequence[Interval], duration: float) -> list[Interval]:
    """Labels that span the audio exactly, with `sil` in every gap. No labels stay none."""
    filled, now = [], 0.0
    for start, end, label in phones:
        filled += [Interval(now, start, "sil"), Interval(max(now, start), end, label)]
        now = max(now, end)
    return clip([*filled, Interval(now, duration, "sil")], 0, duration) if phones else []


def cut(whole: Utterance, start: float, end: float) -> Utterance:
    """A part of `whole`. It starts on an EMA sample, so that nothing is interpolated."""
    assert whole.ema is not None
    rate = whole.ema.rate
    first = max(0, round(start * rate))
    start = first / rate
    values = whole.ema.values[first : round(end * rate) + 1]
    if not len(values):  # the EMA stopped before the audio did
        values = np.full((1, len(whole.ema.channels)), np.nan, np.float32)
    return replace(
        whole,
        ema=replace(whole.ema, values=values),
        phones=clip_ordered(whole.phones or [], start, end),
        segment=Interval(start, end, whole.name),
    )

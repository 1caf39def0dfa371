"""The Python interface for people who have a model and recordings. `aaitk.load` leads here."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import TypeGuard

import numpy as np

from aaitk.errors import AaitkError
from aaitk.features.front_end import Talker
from aaitk.inference.audio import Audio
from aaitk.inference.lookup import find_model
from aaitk.inference.model import Model
from aaitk.inference.trajectories import Trajectories
from aaitk.io.audio import MAX_CHANNELS, to_model_rate
from aaitk.io.interval import Interval
from aaitk.io.overwrite import channel_sources, samples_source

PathOrSamples = str | os.PathLike[str] | np.ndarray | list[int] | list[float]


class LoadedModel:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.model = Model.load(find_model(path))
        self.card = self.model.card
        self.card.warn_if_synthetic()
        self.channels, self.units, self.speakers = self.card.channels, self.card.units, self.card.speakers

    def __repr__(self) -> str:
        return f"<aaitk model of {len(self.channels)} channels, trained on {self.card.describe_sources()}>"

    def invert(
        self,
        audio: PathOrSamples,
        rate: float | None = None,
        *,
        speaker: str | Talker | None = None,
        mouth: str | None = None,
        channel: int | None = None,
        transcript: str | None = None,
        phones: Sequence[Interval] | None = None,
    ) -> Trajectories:
        """Trajectories for an audio file, or for (samples,) or (samples, channels) at `rate` Hz.

        `speaker` is one of `speakers`, or what `enrol` gave; by default the talker is unknown. `mouth` says whose
        millimetres are wanted: by default that training speaker's, or else the average. `channel` counts from 1;
        by default it is the one with the speech.
        Models that must be told what was said take a `transcript`, or timed `phones`.
        """
        if not isinstance(speaker, str | Talker | None):
            raise AaitkError("`speaker` is a training speaker's name, or what `enrol` gave for the talker's recordings")
        opened, phones = _open(audio, rate, channel), None if phones is None else _intervals(phones)
        if self.card.system.needs_transcripts and phones is None and transcript is not None:
            phones = self.model.align(opened.whole(), transcript)
        sources = _source(audio), *channel_sources(channel)
        return replace(self.model.invert(opened, speaker, mouth, phones), sources=sources)

    def enrol(
        self, recordings: Iterable[PathOrSamples], rate: float | None = None, *, channel: int | None = None
    ) -> Talker:
        """Learn an unknown talker's voice from several recordings. No EMA is needed."""
        listed = [recordings] if _is_one(recordings) else list(recordings)
        if not listed:
            raise AaitkError("there are no recordings to enrol the talker from; check how they were listed")
        return self.model.enrol(listed, lambda recording: _open(recording, rate, channel).sample)


def _is_one(recordings: object) -> TypeGuard[PathOrSamples]:
    """An array is one recording, unless its rows are too long to be the channels of one instant."""
    if isinstance(recordings, np.ndarray):
        return recordings.dtype.kind in "fiu" and recordings[:1].size <= MAX_CHANNELS
    return isinstance(recordings, str | os.PathLike)


def _intervals(phones: Sequence[Interval]) -> list[Interval]:
    try:
        return [Interval(float(start), float(end), label) for start, end, label in phones]
    except (TypeError, ValueError) as error:
        raise AaitkError("`phones` is a list of (start, end, label), in seconds; give words as `transcript`") from error


def _source(audio: PathOrSamples) -> Path | str:
    return Path(audio).resolve() if isinstance(audio, str | os.PathLike) else samples_source(np.asarray(audio))


def _open(audio: PathOrSamples, rate: float | None, channel: int | None) -> Audio:
    if not isinstance(channel, Integral | None):
        raise AaitkError(f"`channel` is {channel!r}; give a whole number, counted from 1")
    if isinstance(audio, str | os.PathLike):
        if rate is not None:
            raise AaitkError(f"{audio} states its own sample rate; give `rate` only with an array")
        return Audio.from_file(Path(audio), channel)
    if rate is None or np.ndim(rate) or isinstance(rate, str):
        raise AaitkError("give one file's name; an array of samples needs its rate in Hz, as in invert(samples, 44100)")
    return Audio.from_samples(to_model_rate(audio, rate, channel), "the audio")

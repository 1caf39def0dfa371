"""The Python interface for people who have a model and recordings. `aaitk.load` leads here."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from aaitk.errors import AaitkError
from aaitk.features.front_end import Talker
from aaitk.inference.audio import Audio
from aaitk.inference.lookup import find_model
from aaitk.inference.model import Model
from aaitk.inference.trajectories import Trajectories
from aaitk.io.audio import to_model_rate
from aaitk.io.interval import Interval
from aaitk.io.overwrite import samples_source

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
        opened = _open(audio, rate, channel)
        if self.card.system.needs_transcripts and phones is None and transcript is not None:
            phones = self.model.align(opened.whole(), transcript)
        return replace(self.model.invert(opened, speaker, mouth, phones), source=_source(audio))

    def enrol(
        self, recordings: Iterable[PathOrSamples], rate: float | None = None, *, channel: int | None = None
    ) -> Talker:
        """Learn an unknown talker's voice from several recordings. No EMA is needed."""
        listed = [recordings] if isinstance(recordings, str | os.PathLike) else list(recordings)
        return self.model.enrol(listed, lambda recording: _open(recording, rate, channel).sample)


def _source(audio: PathOrSamples) -> Path | str:
    return Path(audio).resolve() if isinstance(audio, str | os.PathLike) else samples_source(np.asarray(audio))


def _open(audio: PathOrSamples, rate: float | None, channel: int | None) -> Audio:
    if isinstance(audio, str | os.PathLike):
        if rate is not None:
            raise AaitkError(f"{audio} states its own sample rate; give `rate` only with an array")
        return Audio.from_file(Path(audio), channel)
    if rate is None:
        raise AaitkError("an array of samples needs its rate in Hz, as in invert(samples, 44100)")
    return Audio.from_samples(to_model_rate(audio, rate, channel), "the audio")

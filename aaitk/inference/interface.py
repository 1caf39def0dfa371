"""A model as users see it: it takes their files and arrays, and keeps its parts to itself."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from aaitk.audio.reading import as_numbers
from aaitk.audio.speech import Audio, PathOrSamples, each_recording
from aaitk.errors import AaitkError, SomeFailed, naming
from aaitk.features.front_end import Talker
from aaitk.io.interval import Interval
from aaitk.io.overwrite import Source, channel_sources, samples_source
from aaitk.trajectories import Trajectories

if TYPE_CHECKING:
    from aaitk.inference.model import TrainedModel
    from aaitk.inference.module import InversionModule


class Request(NamedTuple):
    """A recording that is open, and how to invert it. The fields are as the arguments of `Model.invert`."""

    audio: Audio
    speaker: str | Talker | None = None
    mouth: str | None = None
    phones: Sequence[Interval] | None = None
    sources: tuple[Source, ...] = ()  # for `Trajectories.save`
    parts: Sequence[slice] = ()  # in seconds; if there are any, frames outside them may be left as NaN


class Model:
    """What `aaitk.load` gives: it turns recordings into trajectories.

    Attributes:
        channels, units: a name and a unit for each column of its results.
        speakers: the names of those it was trained on.
        card: all that it says of itself, such as its settings and scores. See docs/sharing.md.
        device: where its network runs.
        int8: whether it inverts with 8-bit products.
    """

    def __init__(self, trained: "TrainedModel") -> None:
        self._trained, self.card, self.device, self.int8 = trained, trained.card, trained.device, trained.int8

    def __repr__(self) -> str:
        return f"<aaitk model of {len(self.channels)} channels, trained on {self.card.describe_sources()}>"

    @property
    def channels(self) -> tuple[str, ...]:
        return self.card.channels

    @property
    def units(self) -> tuple[str, ...]:
        return self.card.units

    @property
    def speakers(self) -> tuple[str, ...]:
        return self.card.speakers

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
        """Predict the trajectories of one recording.

        Args:
            audio: a file, or an array or tensor of (samples,) or (samples, channels) floats or integers.
            rate: the sample rate of an array, in Hz. A file states its own.
            speaker: one of `speakers`, or what `enrol` gave. By default the talker is unknown.
            mouth: whose millimetres to give: one of `speakers`, or `average`. By default that training speaker's, or
                else the average.
            channel: the audio channel, from 1. By default the one with the speech.
            transcript: the words, for a model that must be told what was said.
            phones: a list of (start, end, label) in seconds, in place of a transcript.

        Returns:
            Trajectories of (frames, channels) millimetres. Frame t is centred at 12.5 ms + t x 10 ms.
        """
        opened, phones = Audio.open(audio, rate, channel), None if phones is None else _intervals(phones)
        if self.card.system.needs_transcripts and phones is None and transcript is not None:
            phones = self._trained.align(opened.whole(), transcript)
        return self._trained.invert_request(Request(opened, speaker, mouth, phones, _sources(audio, channel)))

    def invert_many(
        self,
        recordings: Iterable[PathOrSamples],
        rate: float | None = None,
        *,
        speaker: str | Talker | None = None,
        mouth: str | None = None,
        channel: int | None = None,
    ) -> list[Trajectories]:
        """Predict the trajectories of many recordings. They are read as needed, and run in batches.

        A model that must be told what was said needs `invert` instead.

        Args:
            recordings: files, arrays or tensors, in a list or any other iterable.
            rate, speaker, mouth, channel: as for `invert`. They hold for every recording.

        Returns:
            A list of Trajectories, in order. Each is what `invert` gives, but for rounding. An hour of speech takes
            1.4 MB for each channel.

        Raises:
            SomeFailed, after the rest are finished, if some recordings cannot be inverted.
        """

        def request_of(item: tuple[int, PathOrSamples]) -> Request:
            audio = Audio.open(item[1], rate, channel, _name(*item))
            return Request(audio, speaker, mouth, sources=_sources(item[1], channel))

        self._trained.mouth_for(speaker, mouth)  # a wrong name is told once
        if self.card.system.needs_transcripts:
            raise AaitkError("this model must be told what was said; give `invert` each recording and its transcript")
        outcomes = self._trained.invert_each(enumerate(each_recording(recordings)), request_of)
        results = [naming(_name(*item), each) if isinstance(each, AaitkError) else each for item, each in outcomes]
        inverted = [each for each in results if isinstance(each, Trajectories)]
        if len(inverted) < len(results):
            raise SomeFailed(results)
        return inverted

    def to_module(self, *, speaker: str | Talker | None = None, mouth: str | None = None) -> "InversionModule":
        """The model as a torch.nn.Module from waveforms to millimetres, with the level and the front end inside.

        There is none for an export, for a model that must be told what was said, or for one with `loss.type: mdn`.

        Args:
            speaker, mouth: as for `invert`.

        Returns:
            An InversionModule, on this model's device.
        """
        model = self._trained
        if model.exported:
            raise AaitkError("an exported model gives no gradient; load the model.safetensors that it came from")
        if self.card.system.needs_transcripts or self.card.system.output.kind != "trajectories":
            raise AaitkError("a module needs a model that runs on audio alone and whose loss is not mdn; try general")
        in_mm, network = model.mouth(model.mouth_for(speaker, mouth)), model.trained_network()
        from aaitk.inference.module import InversionModule

        voice = model.voice(speaker), model.speaker_number(speaker)
        return InversionModule(self.card, model.front_end, network, *voice, in_mm).to(self.device)

    def enrol(
        self, recordings: Iterable[PathOrSamples], rate: float | None = None, *, channel: int | None = None
    ) -> Talker:
        """Learn an unknown talker's voice from several recordings. No EMA is needed.

        Args:
            recordings: that talker's files, arrays or tensors.
            rate, channel: as for `invert`.

        Returns:
            An object to give as `speaker`. For a model with a pretrained encoder, such as `general`, it changes
            nothing.
        """
        if not (listed := list(each_recording(recordings))):
            raise AaitkError("there are no recordings to enrol the talker from; check how they were listed")
        return self._trained.enrol_from(listed, lambda recording: Audio.open(recording, rate, channel).sample)


def _intervals(phones: Sequence[Interval]) -> list[Interval]:
    try:
        return [Interval(float(start), float(end), label) for start, end, label in phones]
    except (TypeError, ValueError) as error:
        raise AaitkError("`phones` is a list of (start, end, label), in seconds; give words as `transcript`") from error


def _name(index: int, audio: PathOrSamples) -> str:
    return str(Path(audio)) if isinstance(audio, str | os.PathLike) else f"recordings[{index}]"


def _sources(audio: PathOrSamples, channel: int | None) -> tuple[Source, ...]:
    source = Path(audio).resolve() if isinstance(audio, str | os.PathLike) else samples_source(as_numbers(audio))
    return source, *channel_sources(channel)

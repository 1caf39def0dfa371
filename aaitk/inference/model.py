"""A trained model: a front end, a network and post-processing, in one file."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from aaitk.audio.reading import as_numbers
from aaitk.audio.speech import Audio, PathOrSamples, each_recording
from aaitk.dsp.clock import FRAME_LENGTH, FRAME_RATE, FRAME_SHIFT, SAMPLE_RATE, frame_times
from aaitk.dsp.dynamics import mlpg
from aaitk.ema.mouth import TYPICAL, Mouth
from aaitk.errors import AaitkError, SomeFailed, naming
from aaitk.features.front_end import FrontEnd, Talker
from aaitk.inference import networks
from aaitk.inference.card import ModelCard
from aaitk.inference.causal_network import graph_of, why_not_causal
from aaitk.inference.engine import Work, run_in_batches, run_one
from aaitk.inference.exported import Exported
from aaitk.inference.graphs import Graph
from aaitk.inference.lookup import name_of
from aaitk.inference.migration import MIGRATIONS
from aaitk.inference.model_file import read_model
from aaitk.inference.plug_ins import require_unchanged
from aaitk.inference.runners import Arrays, CausalRunner, GraphRunner, Runner, TorchRunner
from aaitk.inference.windows import Windows, heard
from aaitk.io.bundle import nest, save_bundle
from aaitk.io.derived import file_sha256
from aaitk.io.interval import Interval
from aaitk.io.origin import Origin, audio_hash
from aaitk.io.overwrite import Source, channel_sources, samples_source
from aaitk.io.text import composed
from aaitk.lazy import LazySequence
from aaitk.trajectories import Trajectories

if TYPE_CHECKING:  # most models need none of these, and start sooner without them
    from aaitk.align.aligner import Aligner
    from aaitk.align.phone_set import PhoneSet
    from aaitk.gvp.model import GvpHmm
    from aaitk.inference.module import InversionModule
    from aaitk.nn.inverter import Inverter

AVERAGE = "average"
BUILD_DIGITS = 12
NAMED_SPEAKERS = 8  # in a message, at most
Item = TypeVar("Item")


class Request(NamedTuple):
    """A recording that is open, and how to invert it. The fields are as the arguments of `Model.invert`."""

    audio: Audio
    speaker: str | Talker | None = None
    mouth: str | None = None
    phones: Sequence[Interval] | None = None
    sources: tuple[Source, ...] = ()  # for `Trajectories.save`


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What `aaitk.load` gives: it turns recordings into trajectories.

    Attributes:
        channels, units: a name and a unit for each column of its results.
        speakers: the names of those it was trained on.
        card: all that it says of itself, such as its settings and scores. See docs/model-file.md.
        device: where its network runs.
        int8: whether it inverts with 8-bit products.
    """

    card: ModelCard
    front_end: FrontEnd
    mouths: dict[str, Mouth]
    weights: dict[str, np.ndarray]
    aligner: "Aligner | None" = None
    gvp: "GvpHmm | None" = None
    exported: Exported | None = None  # in place of the weights
    device: str = "cpu"
    int8: bool = False
    outline: bytes = b""  # see `networks.outline_of`
    origin: Origin = Origin("predicted")  # with the name and the hash of its file

    @classmethod
    def load(cls, path: Path, device: str = "cpu", to_run: bool = True, int8: bool | None = None) -> "Model":
        """A model that is only to be described or copied does without its plug-ins."""
        model = cls(*read_model(path, device, to_run, int8))
        return replace(model, origin=Origin("predicted", name_of(path), file_sha256(path)[:BUILD_DIGITS]))

    def __repr__(self) -> str:
        return f"<aaitk model of {len(self.channels)} channels, trained on {self.card.describe_sources()}>"

    def __getstate__(self) -> dict[str, Any]:
        """For a worker process, which builds its own network: torch cannot pickle every layer."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def channels(self) -> tuple[str, ...]:
        return self.card.channels

    @property
    def units(self) -> tuple[str, ...]:
        return self.card.units

    @property
    def speakers(self) -> tuple[str, ...]:
        return self.card.speakers

    def save(self, path: Path) -> None:
        description, arrays = self.state()
        if self.outline:
            arrays["outline"] = np.frombuffer(self.outline, np.uint8)
        save_bundle(path, "model", description, nest("network", self.weights) | arrays, MIGRATIONS)

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Everything but the network's weights."""
        description = {"card": self.card.model_dump(mode="json")}
        arrays = {
            **nest("front_end", self.front_end.state()),
            "mouths.mean": np.stack([self.mouths[speaker].mean for speaker in self.card.speakers]),
            "mouths.scale": np.stack([self.mouths[speaker].scale for speaker in self.card.speakers]),
        }
        for name, part in (("aligner", self.aligner), ("gvp", self.gvp)):
            if part is not None:
                description[name], own_arrays = part.state()
                arrays.update(nest(name, own_arrays))
        return description, arrays

    def with_card(self, **changes: object) -> "Model":
        model = replace(self, card=self.card.model_copy(update=changes))
        is_same_network = changes.keys().isdisjoint(("system", "channels", "speakers", "input_dim", "encoder"))
        return model if is_same_network else replace(model, outline=b"", origin=Origin("predicted"))

    @property
    def needs_torch(self) -> bool:
        """To run on the CPU."""
        return bool(not (self.exported or self.outline) and why_not_causal(self.card.system))

    def freed_of_torch(self) -> "Model":
        if self.needs_torch and (obstacle := networks.why_no_graph(self.card)):
            raise AaitkError(f"this model cannot run without torch, since {obstacle}")
        return replace(self, outline=networks.outline_of(self.card, self.weights)) if self.needs_torch else self

    def talker(self, speaker: str) -> Talker:
        return self.front_end.speakers[self.speaker_named(speaker)]

    def mouth(self, name: str) -> Mouth:
        if name == AVERAGE and name not in self.mouths:
            return Mouth.average(list(self.mouths.values()))
        return self.mouths[self.speaker_named(name)]

    def describe_mouth(self, name: str) -> str:
        """To follow "Millimetres are in"."""
        if self.card.speakers == (TYPICAL,):
            return "a typical mouth, not in the talker's own"
        if name in self.mouths or len(self.mouths) == 1:
            return f"the mouth of {name if name in self.mouths else self.card.speakers[0]}"
        whose = ", ".join(self.mouths) if len(self.mouths) <= NAMED_SPEAKERS else f"{len(self.mouths)} speakers"
        return f"the average mouth of {whose}, not in the talker's own"

    def speaker_named(self, name: str) -> str:
        """A training speaker's name as the model spells it: a typed name may store its accents in another way."""
        stored = name if name in self.mouths else {composed(each): each for each in self.mouths}.get(composed(name))
        if stored is None:
            raise AaitkError(f"the model has no speaker '{name}'; it was trained on {', '.join(self.card.speakers)}")
        return stored

    def align(self, waveform: np.ndarray, transcript: str) -> list[Interval]:
        if self.aligner is None:
            raise AaitkError("this model was trained without transcripts, so it cannot align one; give phone labels")
        return self.aligner.align(waveform, transcript)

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
            phones = self.align(opened.whole(), transcript)
        return self.invert_request(Request(opened, speaker, mouth, phones, _sources(audio, channel)))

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

        self.mouth(self.mouth_for(speaker, mouth))
        if self.card.system.needs_transcripts:
            raise AaitkError("this model must be told what was said; give `invert` each recording and its transcript")
        outcomes = self.invert_each(enumerate(each_recording(recordings)), request_of)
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
        if self.exported:
            raise AaitkError("an exported model gives no gradient; load the model.safetensors that it came from")
        if self.card.system.needs_transcripts or self.card.system.output.kind != "trajectories":
            raise AaitkError("a module needs a model that runs on audio alone and whose loss is not mdn; try general")
        in_mm, talker = self.mouth(self.mouth_for(speaker, mouth)), self.voice(speaker)
        network, number = self.trained_network(), self.speaker_number(speaker)
        from aaitk.inference.module import InversionModule

        return InversionModule(self.card, self.front_end, network, talker, number, in_mm).to(self.device)

    def enrol(
        self, recordings: Iterable[PathOrSamples], rate: float | None = None, *, channel: int | None = None
    ) -> Talker:
        """Learn an unknown talker's voice from several recordings, as `--utt2spk` does. No EMA is needed.

        Args:
            recordings: that talker's files, arrays or tensors.
            rate, channel: as for `invert`.

        Returns:
            An object to give as `speaker`. For a model with a pretrained encoder, such as `general`, it changes
            nothing.
        """
        if not (listed := list(each_recording(recordings))):
            raise AaitkError("there are no recordings to enrol the talker from; check how they were listed")
        return self.enrol_from(listed, lambda recording: Audio.open(recording, rate, channel).sample)

    def enrol_from(self, items: Sequence[Item], read: Callable[[Item], np.ndarray]) -> Talker:
        """`read` gives 16 kHz samples. Items are read one at a time, and not all of them if there are many."""
        needed = self.card.system.encoder is None or self.gvp is not None  # an encoder hears the samples as they are
        return self.front_end.enrol(LazySequence(items if needed else [], read))

    def invert_each(
        self, items: Iterable[Item], request_of: Callable[[Item], Request]
    ) -> Iterator[tuple[Item, Trajectories | AaitkError]]:
        """Each item in order, with its trajectories or its own error. Memory does not grow with their number.

        `request_of` may run in another thread. A batch's other members change a result by rounding only.
        """
        windows = Windows.of(self.card.system)
        return run_in_batches(items, lambda item: self._inversion(request_of(item)), self.runner, windows)

    def invert_request(self, request: Request) -> Trajectories:
        return self._run_one(self._inversion(request))

    def run_network(self, request: Request) -> Arrays:
        """The network's outputs, (frames, dim), but for its classes. Of a mixture, the likeliest component is kept."""
        return self._run_one(Work(*self._windows(request), finish=lambda outputs: outputs))

    def encoder_mean(self, audio: Audio) -> np.ndarray | None:
        """(frames, width): the mean of the encoder's chosen layers. None without an encoder, and for an export."""
        system, stride = self.card.system, self.card.system.network.stride
        if not system.encoder or self.exported:
            return None
        runner, layers, (spans, windows) = self.runner, len(system.encoder.layers), self._windows(Request(audio))

        def mean(inputs: Arrays) -> Arrays:
            frames = len(inputs["features"])
            if isinstance(runner, TorchRunner) and runner.network.encoder:
                values = runner.network.encoder.encode(inputs["features"])
            else:  # a graph encodes only the frames that its network hears
                heard_at, values = np.arange(frames) / stride, runner([inputs], alone=True)[0]["encoded"]
                values = (values[heard_at.astype(int)] + values.take(np.ceil(heard_at).astype(int), 0, mode="clip")) / 2
            return {"mean": values.reshape(frames, layers, -1).mean(axis=1)}

        return Windows.of(system).join(spans, map(mean, windows))["mean"]

    def _run_one(self, work: Work[Item]) -> Item:
        return run_one(work, self.runner, Windows.of(self.card.system))

    def _inversion(self, request: Request) -> Work[Trajectories]:
        audio, speaker, mouth, phones, sources = request
        if self.card.system.needs_transcripts and phones is None:
            raise AaitkError("this model must be told what was said; give a transcript or an alignment")
        name = self.mouth_for(speaker, mouth)
        in_mm, (spans, inputs) = self.mouth(name), self._windows(request)
        mfccs = self.front_end(audio.whole(), self.voice(speaker)) if self.gvp else None

        def finish(outputs: Arrays) -> Trajectories:
            scales = self.card.deviation_scales.get("seen" if isinstance(speaker, str) else "unseen")
            if self.card.warn_of(audio.flaw, audio.name):
                scales = None
            if self.gvp is not None and mfccs is not None and phones is not None:
                z = self.gvp.generate(mfccs, outputs["bottleneck"], list(phones))
            elif "means" in outputs:
                z = mlpg(outputs["means"], outputs["variances"])
            else:
                z = outputs["trajectories"]
            deviations = (outputs["deviations"] * scales * in_mm.scale).astype(np.float32) if scales else None
            if deviations is not None:
                deviations[:, np.isin(self.channels, self.card.system.borrowed)] = np.nan  # nothing to calibrate on
            values, start = in_mm.to_mm(z), frame_times(1).item()
            facts: Any = {
                "origin": self._origin_of(request),
                "mouth": name,
                "deviations": deviations,
                "sources": sources,
            }
            return Trajectories(values, self.channels, FRAME_RATE, start=start, **facts)

        return Work(spans, inputs, finish, lambda: audio.flaw)

    def _origin_of(self, request: Request) -> Origin:
        speaker = self.speaker_named(request.speaker) if isinstance(request.speaker, str) else ""
        file = next((each for each in request.sources[:1] if isinstance(each, Path) and each.is_file()), None)
        return replace(
            self.origin,
            speaker=speaker,
            audio=file.name if file else "",
            audio_hash=audio_hash(file) if file else "",
            audio_seconds=((request.audio.frames - 1) * FRAME_SHIFT + FRAME_LENGTH) / SAMPLE_RATE,
            borrowed=tuple(self.card.system.borrowed),
            factors=self.card.movement_factors.get("seen" if speaker else "unseen", {}),
        )

    def _windows(self, request: Request) -> tuple[list[slice], Iterator[Arrays]]:
        speakers = np.array([self.speaker_number(request.speaker)])
        spans, features = heard(self.card.system, self.front_end, request.audio, self.voice(request.speaker))
        streams = {}
        if self.card.system.network.phone_input and request.phones is not None:
            streams["phones"] = self.phone_set.frame_ids(request.phones, request.audio.frames)

        def inputs(span: slice, features: np.ndarray) -> Arrays:
            return {name: all_[span] for name, all_ in streams.items()} | {"features": features, "speakers": speakers}

        return spans, map(inputs, spans, features)

    def mouth_for(self, speaker: str | Talker | None, mouth: str | None) -> str:
        """Whose millimetres a result is in. An unknown speaker's name is refused."""
        self.voice(speaker)
        name = mouth or (speaker if isinstance(speaker, str) else AVERAGE)
        return TYPICAL if name == AVERAGE and self.speakers == (TYPICAL,) else name

    def voice(self, speaker: str | Talker | None) -> Talker | None:
        if not isinstance(speaker, str | Talker | None):
            raise AaitkError("`speaker` is a training speaker's name, or what `enrol` gave for the talker's recordings")
        return self.talker(speaker) if isinstance(speaker, str) else speaker

    def speaker_number(self, speaker: str | Talker | None) -> int:
        """From 1; the network takes 0 for an unknown talker."""
        return self.speakers.index(self.speaker_named(speaker)) + 1 if isinstance(speaker, str) else 0

    @cached_property
    def phone_set(self) -> "PhoneSet":
        from aaitk.align.phone_set import PhoneSet

        return PhoneSet(list(self.card.phones))

    def prepare(self) -> None:
        """Builds the network now, so that a failed download is told once, and not for every recording."""
        _ = self.runner

    @cached_property
    def runner(self) -> Runner:
        if self.exported:
            require_unchanged(self.card.system, self.card.plug_ins, with_cores=False)
            return GraphRunner(self.exported.graph)
        if self.int8 or (self.outline and self.device == "cpu"):
            return GraphRunner(networks.graph_to_run(self.card, self.weights, self.outline, self.int8))
        if self.device != "cpu" or self.needs_torch:
            return TorchRunner(self.card.system, self.trained_network(), self.device)
        return CausalRunner(self.causal_graph, self.card.system.network.splice)

    @cached_property
    def causal_graph(self) -> Graph:
        return graph_of(self.card.system, self.weights)

    @cached_property
    def network(self) -> "Inverter":
        return self.trained_network().to(self.device)

    def trained_network(self) -> "Inverter":
        """A copy of its own, which the caller may change."""
        return networks.trained(self.card, self.weights)

    def untrained_network(self) -> "Inverter":
        return networks.untrained(self.card)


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

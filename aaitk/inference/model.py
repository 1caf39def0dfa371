"""A trained model: a front end, a network and post-processing, in one file."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from aaitk.align.phone_set import PhoneSet
from aaitk.audio.speech import Audio
from aaitk.dsp.clock import FRAME_LENGTH, FRAME_RATE, FRAME_SHIFT, SAMPLE_RATE, frame_times
from aaitk.dsp.dynamics import mlpg
from aaitk.ema.mouth import TYPICAL, Mouth
from aaitk.errors import AaitkError, require_extra
from aaitk.features.front_end import FrontEnd, Talker
from aaitk.inference import interface
from aaitk.inference.card import ModelCard
from aaitk.inference.causal_network import graph_of, why_not_causal
from aaitk.inference.graphs import Graph, graph_to_run, outline_of
from aaitk.inference.interface import Request
from aaitk.inference.model_file import MIGRATIONS, read_model
from aaitk.inference.plug_ins import require_unchanged
from aaitk.inference.runners import Arrays, GraphRunner, Runner, TorchRunner, Work, run_causal, run_in_batches, run_one
from aaitk.inference.windows import Windows, heard
from aaitk.io.bundle import nest, save_bundle
from aaitk.io.interval import Interval
from aaitk.io.origin import Origin, audio_hash
from aaitk.io.text import composed
from aaitk.lazy import Item, LazySequence
from aaitk.trajectories import Trajectories

if TYPE_CHECKING:  # most models need none of these, and start sooner without them
    from aaitk.align.aligner import Aligner
    from aaitk.gvp import GvpHmm
    from aaitk.nn.inverter import Inverter

AVERAGE = "average"
NAMED_SPEAKERS = 8  # in a message, at most


@dataclass(frozen=True, eq=False, repr=False)
class TrainedModel(interface.Model):
    """A Model with its parts in view, for the rest of aaitk."""

    card: ModelCard
    front_end: FrontEnd
    mouths: dict[str, Mouth]
    weights: dict[str, np.ndarray]
    aligner: "Aligner | None" = None
    gvp: "GvpHmm | None" = None
    exported: Graph | None = None  # in place of the weights
    device: str = "cpu"
    int8: bool = False
    outline: bytes = b""  # see `graphs.outline_of`
    origin: Origin = Origin("predicted")  # with the name and the hash of its file

    @property
    def _trained(self) -> "TrainedModel":  # type: ignore[override]
        return self

    @staticmethod
    def of(model: interface.Model) -> "TrainedModel":
        return model._trained

    @classmethod
    def load(cls, path: Path, device: str = "cpu", to_run: bool = True, int8: bool | None = None) -> "TrainedModel":
        """A model that is only to be described or copied does without its plug-ins."""
        return cls(**read_model(path, device, to_run, int8))

    def __getstate__(self) -> dict[str, Any]:
        """For a worker process, which builds its own network: torch cannot pickle every layer."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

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

    def with_card(self, **changes: object) -> "TrainedModel":
        model = replace(self, card=self.card.model_copy(update=changes))
        is_same_network = changes.keys().isdisjoint(("system", "channels", "speakers", "input_dim", "encoder"))
        return model if is_same_network else replace(model, outline=b"", origin=Origin("predicted"))

    @property
    def needs_torch(self) -> bool:
        """To run on the CPU."""
        return bool(not (self.exported or self.outline) and why_not_causal(self.card.system))

    def freed_of_torch(self) -> "TrainedModel":
        if self.needs_torch and (obstacle := self.card.why_no_graph()):
            raise AaitkError(f"this model cannot run without torch, since {obstacle}")
        return replace(self, outline=outline_of(self)) if self.needs_torch else self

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
            guessed = ", ".join(self.card.never_measured.get(name, ()))
            caveat = f" (whose {guessed} were never measured, and are placed as in the other mouths)" * bool(guessed)
            return f"the mouth of {name if name in self.mouths else self.card.speakers[0]}{caveat}"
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

    def enrol_from(self, items: Sequence[Item], read: Callable[[Item], np.ndarray]) -> Talker:
        """`read` gives 16 kHz samples. Items are read one at a time, and not all of them if there are many."""
        needed = self.card.system.encoder is None or self.gvp is not None  # an encoder hears the samples as they are
        return self.front_end.enrol(LazySequence(items if needed else [], read))

    def invert_each(
        self, items: Iterable[Item], request_of: Callable[[Item], Request]
    ) -> Iterator[tuple[Item, Trajectories | AaitkError]]:
        """Each item in order, with its trajectories or its own error. Memory does not grow with their number.

        A batch's other members change a result by rounding only.
        """
        return run_in_batches(items, lambda item: self._inversion(request_of(item)), self.runner, self._windows)

    def invert_request(self, request: Request) -> Trajectories:
        return run_one(self._inversion(request), self.runner, self._windows)

    def run_network(self, request: Request) -> Arrays:
        """The network's outputs, (frames, dim), but for its classes. Of a mixture, the likeliest component is kept."""
        return run_one(self._work(request, dict), self.runner, self._windows)

    def encoder_mean(self, audio: Audio) -> np.ndarray | None:
        """(frames, width): the mean of the encoder's chosen layers. None without an encoder, and for an export."""
        if not (encoder := self.card.system.encoder) or self.exported:
            return None
        work, stride = self._work(Request(audio), dict), self.card.system.network.stride
        layers = (self.runner.encoded(inputs, stride) for inputs in work.inputs)
        means = ({"mean": each.reshape(len(each), len(encoder.layers), -1).mean(axis=1)} for each in layers)
        return self._windows.join(work.spans, means)["mean"]

    def _inversion(self, request: Request) -> Work[Trajectories]:
        if self.card.system.needs_transcripts and request.phones is None:
            raise AaitkError("this model must be told what was said; give a transcript or an alignment")
        return self._work(request, partial(self._trajectories, request, self.mouth_for(request.speaker, request.mouth)))

    def _work(self, request: Request, finish: Callable[[Arrays], Item]) -> Work[Item]:
        system, audio, streams = self.card.system, request.audio, {}
        speakers = np.array([self.speaker_number(request.speaker)])
        is_local = system.output.kind == "trajectories" and not system.gvp  # the others smooth over the whole
        spans, features = heard(
            system, self.front_end, audio, self.voice(request.speaker), request.parts if is_local else ()
        )
        if system.network.phone_input and request.phones is not None:
            streams["phones"] = self.phone_set.frame_ids(request.phones, audio.frames)

        def inputs(span: slice, features: np.ndarray) -> Arrays:
            return {name: all_[span] for name, all_ in streams.items()} | {"features": features, "speakers": speakers}

        return Work(audio.frames, spans, map(inputs, spans, features), finish)

    def _trajectories(self, request: Request, mouth: str, outputs: Arrays) -> Trajectories:
        audio, in_mm, deviations = request.audio, self.mouth(mouth), None
        if self.gvp is not None and request.phones is not None:
            mfccs = self.front_end(audio.whole(), self.voice(request.speaker))
            z = self.gvp.generate(mfccs, outputs["bottleneck"], list(request.phones))
        else:
            z = mlpg(outputs["means"], outputs["variances"]) if "means" in outputs else outputs["trajectories"]
        scales = self.card.deviation_scales.get("seen" if isinstance(request.speaker, str) else "unseen")
        if not self.card.warn_of(audio.flaw, audio.name) and scales:
            deviations = (outputs["deviations"] * scales * in_mm.scale).astype(np.float32)
            deviations[:, np.isin(self.channels, self.card.system.borrowed)] = np.nan  # nothing to calibrate on
        track = Trajectories(in_mm.to_mm(z), self.channels, FRAME_RATE, start=frame_times(1).item(), mouth=mouth)
        return replace(track, origin=self._origin_of(request, mouth), deviations=deviations, sources=request.sources)

    def _origin_of(self, request: Request, mouth: str) -> Origin:
        speaker = self.speaker_named(request.speaker) if isinstance(request.speaker, str) else ""
        file = next((each for each in request.sources[:1] if isinstance(each, Path) and each.is_file()), None)
        system = self.card.system
        return replace(
            self.origin,
            speaker=speaker,
            audio=file.name if file else "",
            audio_hash=audio_hash(file) if file else "",
            audio_seconds=((request.audio.frames - 1) * FRAME_SHIFT + FRAME_LENGTH) / SAMPLE_RATE,
            borrowed=(*system.borrowed, *self.card.never_measured.get(mouth, ())),
            factors=self.card.movement_factors.get("seen" if speaker else "unseen", {}),
            unsmoothed_hz=0 if system.smoothing_hz or system.gvp else system.adaptation.cutoff_hz,
        )

    @property
    def _windows(self) -> Windows:
        return Windows.of(self.card.system)

    def mouth_for(self, speaker: str | Talker | None, mouth: str | None) -> str:
        """Whose millimetres a result is in. An unknown name is refused."""
        self.voice(speaker)
        if (name := mouth or (speaker if isinstance(speaker, str) else AVERAGE)) != AVERAGE:
            return self.speaker_named(name)
        return TYPICAL if self.speakers == (TYPICAL,) else AVERAGE

    def voice(self, speaker: str | Talker | None) -> Talker | None:
        if not isinstance(speaker, str | Talker | None):
            raise AaitkError("`speaker` is a training speaker's name, or what `enrol` gave for the talker's recordings")
        return self.talker(speaker) if isinstance(speaker, str) else speaker

    def speaker_number(self, speaker: str | Talker | None) -> int:
        """From 1; the network takes 0 for an unknown talker."""
        return self.speakers.index(self.speaker_named(speaker)) + 1 if isinstance(speaker, str) else 0

    @cached_property
    def phone_set(self) -> PhoneSet:
        return PhoneSet(list(self.card.phones))

    def prepare(self) -> None:
        """Builds the network now, so that a failed download is told once, and not for every recording."""
        _ = self.runner

    @cached_property
    def runner(self) -> Runner:
        require_unchanged(self.card.system, self.card.plug_ins, with_cores=False)
        if self.exported:
            return GraphRunner(self.exported)
        if self.int8 or (self.outline and self.device == "cpu"):
            return GraphRunner(graph_to_run(self))
        if self.device != "cpu" or self.needs_torch:
            return TorchRunner(self.card.system, self.trained_network(), self.device)
        return GraphRunner(partial(run_causal, self.causal_graph, self.card.system.network.splice))

    @cached_property
    def causal_graph(self) -> Graph:
        return graph_of(self.card.system, self.weights)

    @cached_property
    def network(self) -> "Inverter":
        return self.trained_network().to(self.device)

    def trained_network(self) -> "Inverter":
        """A copy of its own, which the caller may change."""
        require_extra("train", "this use of the model")
        require_unchanged(self.card.system, self.card.plug_ins, with_cores=True)
        weights = self.with_encoder_inside().weights
        from aaitk.nn.randomness import OwnRandomness

        with OwnRandomness():
            network = self.untrained_network()
        network.load_weights({name: weights[name] for name in network.state_dict()})
        return network.eval()

    def untrained_network(self) -> "Inverter":
        from aaitk.nn.inverter import Inverter
        from aaitk.nn.network import Sizes

        card = self.card
        sizes = Sizes(card.input_dim, len(card.channels), len(card.speakers), len(card.phones), card.ctc_units)
        return Inverter(card.system, sizes, card.encoder)

    def with_encoder_inside(self) -> "TrainedModel":
        """With the weights of any encoder that the card only names. They are downloaded on first use."""
        if (named := self.card.system.encoder) is None or named.revision is None:
            return self
        from aaitk.nn.encoders.checkpoint import read_published
        from aaitk.nn.encoders.source import fetch

        fetch(named.name, named.revision, otherwise="use the model `mini`, which needs no download")
        _, encoder = read_published(named.name, named.depth, named.revision)
        inside = self.card.system.model_copy(update={"encoder": named.model_copy(update={"revision": None})})
        return replace(self.with_card(system=inside), weights=self.weights | nest("encoder", encoder))

"""A trained model: a front end, a network and post-processing, in one file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from pydantic import ValidationError

from aaitk.config.choices import require_installed
from aaitk.config.features import FeatureSettings
from aaitk.data.lazy import LazySequence
from aaitk.dsp.mlpg import mlpg
from aaitk.ema.mouth import TYPICAL, Mouth
from aaitk.errors import AaitkError, about
from aaitk.features.front_end import FrontEnd, Talker
from aaitk.inference.audio import Audio
from aaitk.inference.card import ModelCard
from aaitk.inference.causal_network import why_not_causal
from aaitk.inference.lookup import CHOICES
from aaitk.inference.migration import MIGRATIONS
from aaitk.inference.plug_ins import require_unchanged
from aaitk.inference.runners import CausalRunner, OnnxRunner, TorchRunner
from aaitk.inference.trajectories import Trajectories
from aaitk.inference.windows import Windows, heard
from aaitk.io.bundle import load_bundle, nest, save_bundle, unnest
from aaitk.io.interval import Interval
from aaitk.io.text import composed

if TYPE_CHECKING:  # most models need none of these, and start sooner without them
    from aaitk.align.aligner import Aligner
    from aaitk.align.phone_set import PhoneSet
    from aaitk.gvp.model import GvpHmm
    from aaitk.nn.inverter import Inverter

AVERAGE = "average"
NAMED_SPEAKERS = 8  # in a message, at most
EXPORTED_SUFFIX = ".onnx"
Recording = TypeVar("Recording")


@dataclass(frozen=True)
class Model:
    card: ModelCard
    front_end: FrontEnd
    mouths: dict[str, Mouth]
    weights: dict[str, np.ndarray]
    aligner: "Aligner | None" = None
    gvp: "GvpHmm | None" = None
    exported: OnnxRunner | None = None  # in place of the weights

    @classmethod
    def load(cls, path: Path) -> "Model":
        exported = OnnxRunner(path) if path.suffix.lower() == EXPORTED_SUFFIX else None
        if exported:
            description, arrays = exported.description, exported.arrays
        else:
            description, arrays = load_bundle(path, "model", f"give {CHOICES}", MIGRATIONS)
        try:
            card = ModelCard.model_validate(description["card"])
        except ValidationError as error:
            place = ".".join(map(str, error.errors()[0]["loc"])) or "its card"
            raise AaitkError(f"{path} is from another version of aaitk ({place} differs); use that one") from error
        with about(path):
            require_installed("front end", "aaitk.features.types", card.system.features.type)
            for core in () if exported else card.system.cores:
                require_installed("core", "aaitk.nn.cores", core)
        aligner, gvp = None, None
        if description.keys() & {"aligner", "gvp"}:
            from aaitk.align.aligner import Aligner
            from aaitk.gvp.model import GvpHmm

            if "aligner" in description:
                aligner = Aligner.from_state(description["aligner"], unnest("aligner", arrays))
            if "gvp" in description:
                gvp = GvpHmm.from_state(description["gvp"], unnest("gvp", arrays))
        settings = FeatureSettings(**card.system.features.model_dump())
        front_end = FrontEnd.from_state(settings, card.speakers, unnest("front_end", arrays))
        mouths = dict(zip(card.speakers, map(Mouth, arrays["mouths.mean"], arrays["mouths.scale"]), strict=True))
        return cls(card, front_end, mouths, unnest("network", arrays), aligner, gvp, exported)

    def save(self, path: Path) -> None:
        description, arrays = self.state()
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
        return replace(self, card=self.card.model_copy(update=changes))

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

    def enrol(self, recordings: Sequence[Recording], read: Callable[[Recording], np.ndarray]) -> Talker:
        """An unknown talker. Recordings are read one at a time, and not all of them if there are many."""
        needed = self.card.system.encoder is None or self.gvp is not None  # an encoder hears the samples as they are
        return self.front_end.enrol(LazySequence(recordings if needed else [], read))

    def invert(
        self,
        audio: np.ndarray | Audio,
        talker: str | Talker | None = None,
        mouth: str | None = None,
        phones: Sequence[Interval] | None = None,
    ) -> Trajectories:
        """Trajectories for 16 kHz samples.

        `talker` is a training speaker's name, an enrolled talker, or None to let the recording stand alone. `mouth`
        is by default that speaker's, or else the average.
        """
        if self.card.system.needs_transcripts and phones is None:
            raise AaitkError("this model must be told what was said; give a transcript or an alignment")
        audio = audio if isinstance(audio, Audio) else Audio.from_samples(audio)
        mouth = mouth or (talker if isinstance(talker, str) else AVERAGE)
        in_mm = self.mouth(mouth)
        outputs = self.run_network(audio, talker, phones)
        if self.gvp is not None and phones is not None:
            mfccs = self.front_end(audio.whole(), self._voice(talker))
            z = self.gvp.generate(mfccs, outputs["bottleneck"], list(phones))
        elif "means" in outputs:
            z = mlpg(outputs["means"], outputs["variances"])
        else:
            z = outputs["trajectories"]
        scales = self.card.deviation_scales.get("seen" if isinstance(talker, str) else "unseen")
        if self.card.warn_of(audio.flaw, audio.name):
            scales = None
        deviations = (outputs["deviations"] * scales * in_mm.scale).astype(np.float32) if scales else None
        return Trajectories(in_mm.to_mm(z), self.card.channels, mouth, deviations)

    def run_network(
        self, audio: np.ndarray | Audio, talker: str | Talker | None, phones: Sequence[Interval] | None = None
    ) -> dict[str, np.ndarray]:
        """The network's outputs, (frames, dim), but for its classes. Of a mixture, the likeliest component is kept."""
        audio = audio if isinstance(audio, Audio) else Audio.from_samples(audio)
        speakers, runner = np.array([self._speaker_number(talker)]), self.runner
        spans, features = heard(self.card.system, self.front_end, audio, self._voice(talker))
        streams = {}
        if self.card.system.network.phone_input and phones is not None:
            streams["phones"] = self.phone_set.frame_ids(phones, audio.frames)

        def run(span: slice, features: np.ndarray) -> dict[str, np.ndarray]:
            inputs = {name: values[span] for name, values in streams.items()}
            outputs = runner({**inputs, "features": features, "speakers": speakers})
            if "means" in outputs:
                likeliest = np.arange(len(features)), outputs["log_weights"].argmax(axis=1)
                outputs |= {name: outputs[name][likeliest] for name in ("means", "variances")}
            return {name: values for name, values in outputs.items() if name not in ("classes", "log_weights")}

        return Windows.of(self.card.system).join(spans, map(run, spans, features))

    def _voice(self, talker: str | Talker | None) -> Talker | None:
        return self.talker(talker) if isinstance(talker, str) else talker

    def _speaker_number(self, talker: str | Talker | None) -> int:
        """From 1; the network takes 0 for an unknown talker."""
        if not isinstance(talker, str):
            return 0
        return self.card.speakers.index(self.speaker_named(talker)) + 1

    @cached_property
    def phone_set(self) -> "PhoneSet":
        from aaitk.align.phone_set import PhoneSet

        return PhoneSet(list(self.card.phones))

    def prepare(self) -> None:
        """Builds the network now, so that a failed download is told once, and not for every recording."""
        _ = self.runner

    @cached_property
    def runner(self) -> OnnxRunner | CausalRunner | TorchRunner:
        if self.exported:
            require_unchanged(self.card.system, self.card.plug_ins, with_cores=False)
            return self.exported
        if why_not_causal(self.card.system):
            return TorchRunner(self.trained_network())
        return CausalRunner(self.card.system, self.weights)

    @cached_property
    def network(self) -> "Inverter":
        return self.trained_network()

    def trained_network(self) -> "Inverter":
        """A copy of its own, which the caller may change."""
        require_unchanged(self.card.system, self.card.plug_ins, with_cores=True)
        weights = self.with_encoder_inside().weights
        network = self.untrained_network()
        network.load_weights(weights)
        return network.eval()

    def with_encoder_inside(self) -> "Model":
        """The model with the weights of any encoder that it only names. They are downloaded on first use."""
        system, named = self.card.system, self.card.system.encoder
        if named is None or named.revision is None:
            return self
        from aaitk.nn.encoders.source import fetch

        fetch(named.name, named.revision, otherwise="use the model `mini`, which needs no download")
        from aaitk.nn.encoders.encoder import Encoder  # after that, so that a failure does not wait for torch

        weights = {name: tensor.numpy() for name, tensor in Encoder.pretrained(named).state_dict().items()}
        inside = system.model_copy(update={"encoder": named.model_copy(update={"revision": None})})
        return replace(self.with_card(system=inside), weights=self.weights | nest("encoder", weights))

    def untrained_network(self) -> "Inverter":
        from aaitk.nn.inverter import Inverter  # torch takes seconds to import
        from aaitk.nn.network import Sizes

        card = self.card
        sizes = Sizes(card.input_dim, len(card.channels), len(card.speakers), len(card.phones), card.ctc_units)
        return Inverter(card.system, sizes, card.encoder)

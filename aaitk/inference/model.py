"""A trained model: a front end, a network and post-processing, in one file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from aaitk.align.aligner import Aligner
from aaitk.align.phone_set import PhoneSet
from aaitk.config.loading import validate
from aaitk.dsp.mlpg import mlpg
from aaitk.ema.mouth import Mouth
from aaitk.errors import AaitkError
from aaitk.features.front_end import MfccFrontEnd, Talker
from aaitk.features.samples import sample_rows
from aaitk.gvp.model import GvpHmm
from aaitk.inference.card import ModelCard
from aaitk.inference.trajectories import Trajectories
from aaitk.io.bundle import load_bundle, nest, save_bundle, unnest
from aaitk.io.interval import Interval

if TYPE_CHECKING:
    from aaitk.nn.inverter import Inverter

AVERAGE = "average"


@dataclass(frozen=True)
class Model:
    card: ModelCard
    front_end: MfccFrontEnd
    mouths: dict[str, Mouth]
    weights: dict[str, np.ndarray]
    aligner: Aligner | None = None
    gvp: GvpHmm | None = None

    @classmethod
    def load(cls, path: Path) -> "Model":
        description, arrays = load_bundle(path, "model", "give the model.safetensors that training wrote")
        card = validate(description["card"], ModelCard, path)
        return cls(
            card,
            MfccFrontEnd.from_state(card.system.features, card.speakers, unnest("front_end", arrays)),
            dict(zip(card.speakers, map(Mouth, arrays["mouths.mean"], arrays["mouths.scale"]), strict=True)),
            unnest("network", arrays),
            Aligner.from_state(description["aligner"], unnest("aligner", arrays)) if "aligner" in description else None,
            GvpHmm.from_state(description["gvp"], unnest("gvp", arrays)) if "gvp" in description else None,
        )

    def save(self, path: Path) -> None:
        description = {"card": self.card.model_dump(mode="json")}
        arrays = {
            **nest("network", self.weights),
            **nest("front_end", self.front_end.state()),
            "mouths.mean": np.stack([self.mouths[speaker].mean for speaker in self.card.speakers]),
            "mouths.scale": np.stack([self.mouths[speaker].scale for speaker in self.card.speakers]),
        }
        for name, part in (("aligner", self.aligner), ("gvp", self.gvp)):
            if part is not None:
                description[name], own_arrays = part.state()
                arrays.update(nest(name, own_arrays))
        save_bundle(path, "model", description, arrays)

    def with_card(self, **changes: object) -> "Model":
        return replace(self, card=self.card.model_copy(update=changes))

    def talker(self, speaker: str) -> Talker:
        self._require_speaker(speaker)
        return self.front_end.speakers[speaker]

    def mouth(self, name: str) -> Mouth:
        if name == AVERAGE and name not in self.mouths:
            return Mouth.average(list(self.mouths.values()))
        self._require_speaker(name)
        return self.mouths[name]

    def _require_speaker(self, name: str) -> None:
        if name not in self.mouths:
            raise AaitkError(f"the model has no speaker '{name}'; it was trained on {', '.join(self.card.speakers)}")

    def align(self, waveform: np.ndarray, transcript: str) -> list[Interval]:
        if self.aligner is None:
            raise AaitkError("this model was trained without transcripts, so it cannot align one; give phone labels")
        return self.aligner.align(waveform, transcript)

    def invert(
        self,
        waveform: np.ndarray,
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
        mouth = mouth or (talker if isinstance(talker, str) else AVERAGE)
        in_mm = self.mouth(mouth)
        outputs = self.run_network(waveform, talker, phones)
        if self.gvp is not None and phones is not None:
            z = self.gvp.generate(self._mfccs(waveform, talker), outputs["bottleneck"], list(phones))
        elif "means" in outputs:
            likeliest = np.arange(len(outputs["means"])), outputs["log_weights"].argmax(axis=1)
            z = mlpg(outputs["means"][likeliest], outputs["variances"][likeliest])
        else:
            z = outputs["trajectories"]
        scales = self.card.deviation_scales.get("seen" if isinstance(talker, str) else "unseen")
        deviations = (outputs["deviations"] * scales * in_mm.scale).astype(np.float32) if scales else None
        return Trajectories(in_mm.to_mm(z), self.card.channels, mouth, deviations)

    def run_network(
        self, waveform: np.ndarray, talker: str | Talker | None, phones: Sequence[Interval] | None = None
    ) -> dict[str, np.ndarray]:
        import torch

        from aaitk.nn.layout import Layout

        features = sample_rows(waveform) if self.card.system.encoder else self._mfccs(waveform, talker)
        inputs = {"features": features, "speakers": np.array([self._speaker_number(talker)])}
        if self.card.system.network.phone_input and phones is not None:
            inputs["phones"] = self.phone_set.frame_ids(phones, len(features))
        network = self.network
        with torch.inference_mode():
            outputs = network({name: torch.tensor(each) for name, each in inputs.items()}, Layout([len(features)]))
        return {name: output.numpy() for name, output in outputs.items()}

    def _mfccs(self, waveform: np.ndarray, talker: str | Talker | None) -> np.ndarray:
        if isinstance(talker, str):
            talker = self.talker(talker)
        return self.front_end(waveform, talker or self.front_end.enrol([waveform]))

    def _speaker_number(self, talker: str | Talker | None) -> int:
        """From 1; the network takes 0 for an unknown talker."""
        if not isinstance(talker, str):
            return 0
        self._require_speaker(talker)
        return self.card.speakers.index(talker) + 1

    @cached_property
    def phone_set(self) -> PhoneSet:
        return PhoneSet(list(self.card.phones))

    @cached_property
    def network(self) -> "Inverter":
        network = self.untrained_network()
        network.load_weights(self.weights)
        return network.eval()

    def untrained_network(self) -> "Inverter":
        from aaitk.nn.inverter import Inverter  # torch takes seconds to import
        from aaitk.nn.network import Sizes

        card = self.card
        sizes = Sizes(card.input_dim, len(card.channels), len(card.speakers), len(card.phones), card.ctc_units)
        return Inverter(card.system, sizes, card.encoder)

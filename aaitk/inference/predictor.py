"""A model's predictions for recordings, with what is known of their talkers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from aaitk.audio.speech import Audio
from aaitk.data.recording import Recording
from aaitk.errors import AaitkError
from aaitk.features.front_end import Talker
from aaitk.inference.model import Request, TrainedModel
from aaitk.trajectories import Trajectories

Outcome = Trajectories | AaitkError


class Predictor:
    """The recordings are of a training `speaker`, or else of talkers whose voices are learnt from them."""

    def __init__(self, model: TrainedModel, recordings: Iterable[Recording], speaker: str | None = None) -> None:
        self.model, self._speaker = model, speaker
        self.by_talker: dict[str, list[Recording]] = defaultdict(list)
        for each in sorted(recordings, key=lambda each: each.name):
            self.by_talker[each.talker].append(each)
        self._enrolled: dict[str, Talker] = {}

    def outcomes(self, recordings: Iterable[Recording]) -> Iterator[tuple[Recording, Outcome]]:
        """In order, each with its trajectories or its own error."""
        return self.model.invert_each(recordings, self.request)

    def request(self, recording: Recording) -> Request:
        sources = (recording.audio_source,) if isinstance(recording.audio_source, Path) else ()
        return Request(self.audio(recording), self.voice(recording.talker), sources=sources)

    def audio(self, recording: Recording, quiet: bool = False) -> Audio:
        return recording.audio(quiet)

    def voice(self, talker: str) -> str | Talker | None:
        """What `Model.invert` takes as `speaker`."""
        if self._speaker or not talker:
            return self._speaker
        if talker not in self._enrolled:
            self._enrolled[talker] = self.model.enrol_from(self.by_talker[talker], self._sample)
        return self._enrolled[talker]

    def _sample(self, recording: Recording) -> np.ndarray:
        try:
            return self.audio(recording, quiet=True).sample
        except AaitkError:
            return np.empty(0, np.float32)  # it is named when its own turn comes

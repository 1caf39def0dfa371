"""Where a system's targets come from: measured EMA, a teacher model, or the rules of phonetics."""

from collections.abc import Callable, Collection, Mapping
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from aaitk.config.system import TargetSettings
from aaitk.data.directory import DataDir
from aaitk.dsp.clock import FRAME_RATE, SAMPLE_RATE, track_times
from aaitk.ema.signals import DERIVED
from aaitk.errors import AaitkError, about
from aaitk.inference.card import Source
from aaitk.inference.lookup import find_model
from aaitk.inference.model import TrainedModel
from aaitk.io.derived import file_sha256
from aaitk.io.interval import Interval
from aaitk.rules.movements import articulate
from aaitk.rules.table import BUILT_IN, Rules
from aaitk.trajectories import Trajectories


class Measured:
    """The data directory's own EMA. The other sources give tracks of the same kind."""

    key = ""  # of what decides the tracks, beside the data and the code

    def channels(self, data: DataDir) -> Collection[str]:
        if "ema.scp" not in data.tables:
            raise AaitkError(f"{data.where()} has no EMA; to learn from its transcripts, set targets.source=rules")
        return {name for names in set(data.tables.get("utt2ema_channels", {}).values()) for name in names.split()}

    def origin_at_incisors(self, data: DataDir, speaker: str) -> bool:
        return data.corpus(speaker).origin_at_incisors

    def track(self, data: DataDir, utterance: str) -> Trajectories:
        return data.ema(utterance)

    def earlier_sources(self) -> tuple[Source, ...]:
        """What else a model owes its knowledge to."""
        return ()


class FromTeacher(Measured):
    def __init__(self, name: str) -> None:
        self.path = find_model(name)
        self.key, self.name = file_sha256(self.path), self.path.stem if Path(name).is_file() else name
        self._tracks: dict[tuple[Path | None, str], Trajectories] = {}  # every altered copy asks again

    def channels(self, data: DataDir) -> Collection[str]:
        return [name for name in self.model.channels if name not in DERIVED]

    def origin_at_incisors(self, data: DataDir, speaker: str) -> bool:
        return "TTCL" in self.model.channels

    def track(self, data: DataDir, utterance: str) -> Trajectories:
        if (data.path, utterance) not in self._tracks:
            audio, names = data.audio(utterance), tuple(self.channels(data))
            with about(utterance):
                taught = self.model.invert(audio, SAMPLE_RATE)
            times = track_times(len(audio) / SAMPLE_RATE)
            values = np.stack([np.interp(times, taught.times, taught[name]) for name in names], axis=1)
            self._tracks[data.path, utterance] = Trajectories(values.astype(np.float32), names, FRAME_RATE)
        return self._tracks[data.path, utterance]

    def earlier_sources(self) -> tuple[Source, ...]:
        return *self.model.card.lineage, *self.model.card.guided_by

    @cached_property
    def model(self) -> TrainedModel:
        model = TrainedModel.load(self.path, int8=False)  # or rounding would make the targets differ between machines
        if model.card.system.needs_transcripts:
            raise AaitkError(f"{self.path} must be told what was said; choose a teacher that needs audio alone")
        return model


class FromRules(Measured):
    """A teacher may have a share: the rules are too stiff to learn for long, and it is too unsure to close stops."""

    def __init__(self, settings: TargetSettings, labels: Callable[[], Mapping[str, list[Interval]]]) -> None:
        path = Path(settings.rules).expanduser() if settings.rules else BUILT_IN
        self.teacher = FromTeacher(settings.teacher) if settings.teacher_share else None
        self.rules, self.share, self._labels = Rules.load(path), settings.teacher_share, labels
        self.key = file_sha256(path) + (self.teacher.key if self.teacher else "")
        self._alphabet = cache(self._find_alphabet)

    def channels(self, data: DataDir) -> Collection[str]:
        return self.rules.channels

    def origin_at_incisors(self, data: DataDir, speaker: str) -> bool:
        return False  # so no angles are learnt: the typical tongue lies level with the origin, where they say little

    def track(self, data: DataDir, utterance: str) -> Trajectories:
        """All gaps if the utterance has no labels, which the alignment has said."""
        seconds = len(data.audio(utterance)) / SAMPLE_RATE
        if utterance not in self._labels():
            gaps = np.full((len(track_times(seconds)), len(self.rules.channels)), np.nan, np.float32)
            return Trajectories(gaps, self.rules.channels, FRAME_RATE)
        alphabet = self._alphabet(data, data.corpus(data.utt2spk[utterance]).name)
        ruled = articulate(self.rules, alphabet, self._labels()[utterance], seconds)
        taught = self.teacher and self.teacher.track(data, utterance)
        for name, values in zip(ruled.channels, ruled.values.T, strict=True):
            if taught and name in taught.channels:
                mixed = values + self.share * (taught[name] - values)
                values[:] = values.mean() + (mixed - mixed.mean()) * values.std() / mixed.std()  # as large as before
        return ruled

    def earlier_sources(self) -> tuple[Source, ...]:
        return self.teacher.earlier_sources() if self.teacher else ()

    def _find_alphabet(self, data: DataDir, corpus: str) -> str:
        own = (utterance for utterance, speaker in data.utt2spk.items() if data.corpus(speaker).name == corpus)
        with about(data.where()):
            return self.rules.alphabet_of({each.label for name in own for each in self._labels().get(name, ())})

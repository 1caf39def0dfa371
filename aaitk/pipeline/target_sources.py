"""Where a system's targets come from: measured EMA, the rules of phonetics, or a teacher model."""

from collections import defaultdict
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from aaitk.config.system import TargetSettings
from aaitk.data.directory import DataDir
from aaitk.dsp.clock import FRAME_RATE, SAMPLE_RATE, track_times
from aaitk.ema.signals import DERIVED
from aaitk.errors import AaitkError, about
from aaitk.inference.lookup import find_model
from aaitk.io.derived import file_sha256
from aaitk.io.interval import Interval
from aaitk.io.kaldi_labels import read_ctm
from aaitk.rules.movements import articulate
from aaitk.rules.table import BUILT_IN, Rules
from aaitk.trajectories import Trajectories

if TYPE_CHECKING:
    from aaitk.inference.card import ModelCard, Source
    from aaitk.inference.model import TrainedModel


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

    def earlier_sources(self) -> tuple["Source", ...]:
        """What else a model owes its knowledge to."""
        return ()


class FromRules(Measured):
    def __init__(self, path: Path, labels: Path) -> None:
        self.rules, self.labels_file, self.key = Rules.load(path), labels, file_sha256(path)
        self._alphabets: dict[tuple[Path | None, str], str] = {}

    def channels(self, data: DataDir) -> Collection[str]:
        return self.rules.channels

    def origin_at_incisors(self, data: DataDir, speaker: str) -> bool:
        return False  # so no angles are learnt: the typical tongue lies level with the origin, where they say little

    def track(self, data: DataDir, utterance: str) -> Trajectories:
        """All gaps if the utterance has no labels, which the alignment has said."""
        seconds = len(data.audio(utterance)) / SAMPLE_RATE
        if utterance not in self._labels:
            gaps = np.full((len(track_times(seconds)), len(self.rules.channels)), np.nan, np.float32)
            return Trajectories(gaps, self.rules.channels, FRAME_RATE)
        corpus = data.path, data.corpus(data.utt2spk[utterance]).name
        if corpus not in self._alphabets:
            self._find_alphabets(data)
        return articulate(self.rules, self._alphabets[corpus], self._labels[utterance], seconds)

    def _find_alphabets(self, data: DataDir) -> None:
        phones: dict[str, set[str]] = defaultdict(set)
        for utterance, speaker in data.utt2spk.items():
            phones[data.corpus(speaker).name].update(each.label for each in self._labels.get(utterance, ()))
        with about(data.where()):
            self._alphabets |= {(data.path, corpus): self.rules.alphabet_of(own) for corpus, own in phones.items()}

    @cached_property
    def _labels(self) -> dict[str, list[Interval]]:
        return read_ctm(self.labels_file)


class FromTeacher(Measured):
    def __init__(self, name: str) -> None:
        self.path = find_model(name)
        self.key, self.name = file_sha256(self.path), self.path.stem if Path(name).is_file() else name
        self._tracks: dict[tuple[Path | None, str], Trajectories] = {}  # every altered copy asks again

    def channels(self, data: DataDir) -> Collection[str]:
        return [name for name in self._teacher.card.channels if name not in DERIVED]

    def origin_at_incisors(self, data: DataDir, speaker: str) -> bool:
        return "TTCL" in self._teacher.card.channels

    def track(self, data: DataDir, utterance: str) -> Trajectories:
        if (data.path, utterance) not in self._tracks:
            audio, names = data.audio(utterance), tuple(self.channels(data))
            with about(utterance):
                taught = self._teacher.invert(audio, SAMPLE_RATE)
            times = track_times(len(audio) / SAMPLE_RATE)
            values = np.stack([np.interp(times, taught.times, taught[name]) for name in names], axis=1)
            self._tracks[data.path, utterance] = Trajectories(values.astype(np.float32), names, FRAME_RATE)
        return self._tracks[data.path, utterance]

    def earlier_sources(self) -> tuple["Source", ...]:
        return *self._teacher.card.lineage, *self._teacher.card.guided_by

    @property
    def card(self) -> "ModelCard":
        return self._teacher.card

    @cached_property
    def _teacher(self) -> "TrainedModel":
        from aaitk.inference.model import TrainedModel

        model = TrainedModel.load(self.path, int8=False)  # or rounding would make the targets differ between machines
        if model.card.system.needs_transcripts:
            raise AaitkError(f"{self.path} must be told what was said; choose a teacher that needs audio alone")
        return model


class Blend(FromRules):
    """The rules are too stiff for a network to learn for long, and a teacher is too unsure to close its stops."""

    def __init__(self, path: Path, labels: Path, teacher: FromTeacher, share: float) -> None:
        super().__init__(path, labels)
        self.teacher, self.share, self.key = teacher, share, self.key + teacher.key

    def track(self, data: DataDir, utterance: str) -> Trajectories:
        ruled, taught = super().track(data, utterance), self.teacher.track(data, utterance)
        for name, values in zip(ruled.channels, ruled.values.T, strict=True):
            if name in taught.channels:
                mixed = values + self.share * (taught[name] - values)
                values[:] = values.mean() + (mixed - mixed.mean()) * values.std() / mixed.std()  # as large as before
        return ruled

    def earlier_sources(self) -> tuple["Source", ...]:
        return self.teacher.earlier_sources()


def target_source(settings: TargetSettings, labels: Path | None) -> Measured:
    """`labels` is the CTM file that stage 3 writes, where the system has one."""
    if settings.source == "teacher":
        return FromTeacher(settings.teacher)
    if settings.source == "rules" and labels:
        rules, share = Path(settings.rules).expanduser() if settings.rules else BUILT_IN, settings.teacher_share
        return Blend(rules, labels, FromTeacher(settings.teacher), share) if share else FromRules(rules, labels)
    return Measured()

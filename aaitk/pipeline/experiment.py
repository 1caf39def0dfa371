"""One system on one split, and the content-keyed folders that its stages fill."""

import json
from functools import cache, cached_property, partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from aaitk.audio.marks import mark_of
from aaitk.config.base import Settings
from aaitk.config.design import Design, design_of
from aaitk.config.loading import validate
from aaitk.config.system import Augmentation, System
from aaitk.data.directory import DataDir
from aaitk.ema.targets import choose_channels
from aaitk.errors import AaitkError
from aaitk.inference.card import ModelCard
from aaitk.io.derived import build_once, fingerprint
from aaitk.io.source_code import VERSIONS
from aaitk.io.table import read_table, write_table
from aaitk.io.text import read_text
from aaitk.nn.encoders.source import identity, longest_input
from aaitk.pipeline import stage_code
from aaitk.pipeline.leaks import heard_leaks, named_leaks, require_no_copies
from aaitk.pipeline.target_sources import FromTeacher, Measured, target_source
from aaitk.training.start import Start, find_start

AUDIO_TABLES = ("wav.scp", "segments", "reco2audio_channel", "utt2spk")
TARGET_TABLES = ("ema.scp", "utt2ema_rate", "utt2ema_channels", "utt2spk", "spk2corpus", "spk2palate", "utt2masked")
MODEL_FILE = "model.safetensors"


@cache
def _load_set(folder: Path) -> DataDir:
    if not folder.is_dir():
        raise AaitkError(f"there is no data directory {folder}; run stage 1 first, or check the set's name")
    data = DataDir.load(folder)
    if not data.utterances:
        raise AaitkError(f"the set {folder} is empty; check the corpus and its split")
    return data


@cache
def _set_key(folder: Path, tables: tuple[str, ...] = ()) -> str:
    return _load_set(folder).fingerprint(*tables)


@cache
def _marks(data: DataDir, store: Path) -> dict[str, str]:
    def write(part: DataDir, folder: Path) -> None:
        write_table(folder / "utt2mark", {each: mark_of(part.audio(each)) for each in part.utterances})

    parts = map(data.subset, data.spk2utt.values())
    folders = (build_once(store / part.fingerprint(*AUDIO_TABLES), partial(write, part)) for part in parts)
    return {key: mark for folder in folders for key, mark in read_table(folder / "utt2mark").items()}


class Dump(NamedTuple):
    """A set as it is, or an altered copy of it."""

    set_name: str
    augmentation: Augmentation = Augmentation()


class Experiment(Settings):
    name: str
    work_dir: Path
    system: System
    train_set: str
    valid_set: str
    test_sets: tuple[str, ...]
    label: str  # the name, less any seed and fold: its row in a comparison
    fold: str = ""  # the person left out
    pupil: Path | None = None  # the model that `system.distil` has made, once it has

    @classmethod
    def load(cls, folder: Path) -> "Experiment":
        """An experiment that stage 8 has scored."""
        if not folder.exists():
            raise AaitkError(f"there is no file or folder {folder}; check the name")
        if not (folder / "scores.json").is_file():
            raise AaitkError(f"{folder} has no scores.json; run its recipe through stage 8")
        path = folder / "experiment.json"
        try:
            content = json.loads(read_text(path))
        except ValueError as error:
            raise AaitkError(f"{path} is damaged; delete scores.json beside it, and run stage 8 again") from error
        return validate(content, cls, path)

    @property
    def folder(self) -> Path:
        return self.work_dir / "exp" / self.name

    @property
    def scored_sets(self) -> list[str]:
        return list(dict.fromkeys([self.valid_set, *self.test_sets]))

    @property
    def sets(self) -> list[str]:
        return list(dict.fromkeys([self.train_set, *self.scored_sets]))

    def design(self, system: System) -> Design:
        """Of the model that `system` trains: the experiment's own, or a part of it."""
        encoder = system.encoder
        return design_of(system, longest_input(encoder.name, encoder.revision) if encoder else None)

    def enrolment_set(self, name: str) -> str | None:
        """The set that gives the mouths of `name`'s unseen speakers, where the split has one."""
        return f"{name}_enrol" if self.has_set(f"{name}_enrol") else None

    @property
    def sets_with_targets(self) -> list[str]:
        return self.sets + [enrolment for name in self.scored_sets if (enrolment := self.enrolment_set(name))]

    def is_masked(self, dump: Dump) -> bool:
        """Whether the dump has masks from the quality check."""
        return self.system.targets.measured and bool(self.data(dump.set_name).tables.get("utt2masked"))

    def data(self, name: str) -> DataDir:
        return _load_set(self._data_folder(name))

    @cached_property
    def target_source(self) -> Measured:
        labels = self.labels_folder / "phones.ctm" if self.system.needs_alignment else None
        return target_source(self.system.targets, labels)

    @cached_property
    def guide(self) -> FromTeacher | None:
        """A model that has met no EMA has no speakers of its own, and so nothing to mix a guide into."""
        return FromTeacher(self.system.guide.model) if self.system.guide and self.system.targets.measured else None

    def start_of(self, system: System) -> Start | None:
        """The model whose weights `system` starts from. A phone classifier has none."""
        return None if system.loss.classifies else self._start

    @cached_property
    def _start(self) -> Start | None:
        return find_start(str(self.pupil) if self.pupil else self.system.train.init, design_of(self.system))

    def marks(self, data: DataDir) -> dict[str, str]:
        """Of each utterance's sound. They are stored speaker by speaker, so that folds share them."""
        return _marks(data, self.work_dir / "dump" / "marks")

    def require_unmet(self, name: str, card: ModelCard, remedy: str) -> None:
        """Refuses to learn from a model that knows EMA which this split holds out, if that EMA is to be scored."""
        for each in filter(self.has_set, self.scored_sets) if self.system.targets.measured else ():
            sets, corpus = (
                (self.data(self.train_set), self.data(each)),
                self.data("all" if self.has_set("all") else each),
            )
            for leak in chain(named_leaks(card, *sets), heard_leaks(card, *sets, corpus, self.marks)):
                raise AaitkError(f"{name} has learnt from {leak}; {remedy}")

    def require_no_leak(self) -> None:
        for name in filter(self.has_set, self.scored_sets) if self.system.targets.measured else ():
            require_no_copies(self.data(self.train_set), self.data(name), self.marks)
        if start := self.start_of(self.system):
            self.require_unmet(start.name, start.model.card, "give train.init a model that has not")
        if self.guide:
            self.require_unmet(self.guide.name, self.guide.card, "give guide.model one that has not")

    @property
    def channels(self) -> tuple[str, ...]:
        return (*self._own_channels, *self.borrowed_channels)

    @cached_property
    def borrowed_channels(self) -> tuple[str, ...]:
        if not (self.guide and self.system.guide and self.system.guide.borrow):
            return ()
        wanted = [f"{sensor.upper()}_{axis}" for sensor in self.system.guide.borrow for axis in "xy"]
        offered, own = self.guide.channels(self.data(self.train_set)), self._own_channels
        if lacking := [name for name in wanted if name not in offered and name not in own]:
            raise AaitkError(f"guide.borrow: {self.guide.name} has no {lacking[0]}; it has {', '.join(offered)}")
        return tuple(name for name in dict.fromkeys(wanted) if name not in own)

    @cached_property
    def _own_channels(self) -> tuple[str, ...]:
        source, data = self.target_source, self.data(self.train_set)
        if self.system.targets.constrictions and not (self.system.targets.measured and data.tables.get("spk2palate")):
            raise AaitkError(
                f"targets.constrictions needs measured EMA, and a palate in {data.where('spk2palate')}; "
                "name a trace with `palate` in the corpus's YAML"
            )
        has_origin = any(source.origin_at_incisors(data, speaker) for speaker in data.spk2utt)
        channels = choose_channels(self.system.targets, source.channels(data), has_origin)
        if not channels:
            wanted, folder = ", ".join(self.system.targets.sensors), self._data_folder(self.train_set)
            raise AaitkError(f"{folder} has none of {wanted}; set targets.sensors to those in its utt2ema_channels")
        return channels

    @property
    def front_end_folder(self) -> Path:
        audio = self._data_key(self.train_set, AUDIO_TABLES)
        key = _key(stage_code.front_end(self.system), self.system.features, self.system.targets.measured, audio)
        return self.work_dir / "dump" / f"front_end-{key}"

    @property
    def dumps(self) -> list[Dump]:
        """All that stage 2 writes. It passes over held-out sets that do not exist; a stage that needs one says so."""
        present = [name for name in self.sets_with_targets if name == self.train_set or self.has_set(name)]
        return [*map(Dump, present), *(Dump(self.train_set, augmentation) for augmentation in self.system.augment)]

    def features_folder(self, dump: Dump, part: DataDir | None = None) -> Path:
        """Of the whole set, or of a `part` that other sets may have too."""
        source = self._encoder_source if self.system.encoder else self.front_end_folder.name
        audio = part.fingerprint(*AUDIO_TABLES) if part else self._data_key(dump.set_name, AUDIO_TABLES)
        key = _key(VERSIONS["features"], dump.augmentation, source, audio, str(self.work_dir))
        return self.work_dir / "dump" / (f"shared_features/{key}" if part else f"features-{key}")

    @property
    def caches_encoder(self) -> bool:
        """Whether the features are a frozen encoder's output, which stage 2 stores at one byte a value."""
        return bool(self.system.encoder and self.system.encoder.frozen)

    def speech_folder(self, dump: Dump) -> Path:
        """Of where each utterance's speech begins and ends."""
        key = _key(VERSIONS["features"], dump.augmentation, self._data_key(dump.set_name, AUDIO_TABLES))
        return self.work_dir / "dump" / f"speech-{key}"

    def targets_folder(self, dump: Dump) -> Path:
        inputs = self.channels, self._data_key(dump.set_name, TARGET_TABLES)
        made_from = []
        if not self.system.targets.measured:
            labels = self.labels_folder.name if self.system.needs_alignment else ""
            made_from = [self.target_source.key, self._data_key(dump.set_name, AUDIO_TABLES), labels]
        code = stage_code.targets(self.system)
        key = _key(code, self.system.targets, dump.augmentation, *inputs, made_from, str(self.work_dir))
        return self.work_dir / "dump" / f"targets-{key}"

    @property
    def labels_folder(self) -> Path:
        key = _key(VERSIONS["labels"], self.system.align, self._own_lexicon(), list(map(self._data_key, self.sets)))
        return self.work_dir / "exp" / "align" / key

    def trained_folder(self, system: System) -> Path:
        """Where `system`, trained on this split and assembled, is kept for every experiment that needs it."""
        key = _key(VERSIONS["prediction"], self.training_key(system), self.guide and self.guide.key)
        return self.work_dir / "exp" / "trained" / key

    def training_key(self, system: System) -> str:
        """Of all that decides the weights of `system`."""
        data = self._data_key(self.train_set), self._data_key(self.valid_set)
        start = self.start_of(system)
        learnt_from = self._encoder_identity, self.target_source.key, start and start.key
        return _key(stage_code.training(system), system, data, self._own_lexicon(), *learnt_from)

    @property
    def training_data_key(self) -> str:
        """Of which utterances train and validate. It names no path, so it is the same in any work directory."""
        return _key([self._data_key(name, ("utt2spk", "spk2corpus")) for name in (self.train_set, self.valid_set)])

    def network_folder(self, system: System) -> Path:
        """Where the trainer's own result is kept, or the fitted GVP-HMM, before any assembly or scoring."""
        return self.work_dir / "exp" / "trained" / self.training_key(system) / "network"

    @cached_property
    def _encoder_source(self) -> str:
        """All that decides an encoder's output. Its windows start on multiples of the stride."""
        encoder, windows = self.system.encoder, self.design(self.system).windows
        assert encoder is not None
        settings = encoder.layers, encoder.frozen, windows, self.system.network.stride
        return _key(VERSIONS["encoder"], self._encoder_identity, *settings)

    @cached_property
    def _encoder_identity(self) -> str:
        encoder = self.system.encoder
        return identity(encoder.name, encoder.revision) if encoder else ""

    def _own_lexicon(self) -> str:
        path = Path(self.system.align.lexicon).expanduser()
        return read_text(path) if path.is_file() else ""

    def has_set(self, name: str) -> bool:
        return (self._data_folder(name) / "utt2spk").exists()

    def _data_folder(self, name: str) -> Path:
        return self.work_dir / "data" / name

    def _data_key(self, name: str, tables: tuple[str, ...] = ()) -> str:
        return _set_key(self._data_folder(name), tables)


def _key(*parts: object) -> str:
    """Settings count with the value of every key, so a changed default is a change."""
    return fingerprint(*(part.model_dump(mode="json") if isinstance(part, Settings) else part for part in parts))

"""One system on one split, and the content-keyed folders that its stages fill."""

from functools import cache, cached_property
from pathlib import Path

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt

from aaitk.config.base import Settings
from aaitk.config.design import Design, design_of
from aaitk.config.plug_ins import CORE, FRONT_END, LOSS, find
from aaitk.config.system import System
from aaitk.data.directory import DataDir
from aaitk.ema.targets import choose_channels
from aaitk.errors import AaitkError
from aaitk.io.derived import fingerprint
from aaitk.io.interval import Interval
from aaitk.io.kaldi_labels import read_ctm
from aaitk.io.source_code import VERSIONS, code_key
from aaitk.io.text import read_text
from aaitk.nn.encoders.source import identity, longest_input
from aaitk.pipeline.target_sources import FromRules, FromTeacher, Measured
from aaitk.training.start import Start, find_start

AUDIO_TABLES = ("wav.scp", "segments", "reco2audio_channel", "utt2spk")
MODEL_FILE = "model.safetensors"


@cache
def _load_set(folder: Path) -> DataDir:
    if not folder.is_dir():
        raise AaitkError(f"there is no data directory {folder}; run stage 1 first, or check the set's name")
    data = DataDir.load(folder)
    data.require_utterances()
    return data


_set_key = cache(DataDir.fingerprint)  # it looks at every file that the tables name


class Resources(Settings):
    """How the work is run, as against what it computes."""

    cmd: str = "aaitk run"
    nj: PositiveInt = 1  # parts that a set's features are split into
    threads: PositiveInt = 1  # of each process that runs a network
    ngpu: NonNegativeInt = 0  # on each node
    processes: PositiveInt = 1  # training processes on each node
    nodes: PositiveInt = 1
    checkpoint_seconds: NonNegativeFloat = 60.0

    @property
    def device(self) -> str:
        """Of a task that runs a network without training it."""
        return "cuda" if self.ngpu else "cpu"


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
    resources: Resources = Resources()

    @classmethod
    def load(cls, folder: Path) -> "Experiment":
        """An experiment that stage 8 has scored."""
        if not folder.exists():
            raise AaitkError(f"there is no file or folder {folder}; check the name")
        if not (folder / "scores.json").is_file():
            raise AaitkError(f"{folder} has no scores.json; run its recipe through stage 8")
        try:
            return cls.model_validate_json(read_text(path := folder / "experiment.json"))
        except ValueError as error:
            raise AaitkError(f"{path} is damaged; delete scores.json beside it, and run stage 8 again") from error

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

    @property
    def sets_with_targets(self) -> list[str]:
        """Where the split has a set `NAME_enrol`, it gives the mouths of the unseen speakers in `NAME`."""
        return self.sets + [f"{name}_enrol" for name in self.scored_sets if self.has_set(f"{name}_enrol")]

    def has_set(self, name: str) -> bool:
        return (self.work_dir / "data" / name / "utt2spk").exists()

    def data(self, name: str) -> DataDir:
        return _load_set(self.work_dir / "data" / name)

    def data_key(self, name: str, tables: tuple[str, ...] = ()) -> str:
        return _set_key(self.data(name), *tables)

    @property
    def held_out(self) -> list[DataDir]:
        """Those of the scored sets that exist."""
        return [self.data(name) for name in self.scored_sets if self.has_set(name)]

    @cached_property
    def phones(self) -> dict[str, list[Interval]]:
        """Each utterance's labels, from stage 3."""
        return read_ctm(self.labels_folder / "phones.ctm")

    @cached_property
    def target_source(self) -> Measured:
        if (targets := self.system.targets).source == "rules":
            return FromRules(targets, lambda: self.phones)
        return Measured() if targets.measured else FromTeacher(targets.teacher)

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
            wanted = ", ".join(self.system.targets.sensors)
            raise AaitkError(f"{data.path} has none of {wanted}; set targets.sensors to those in its utt2ema_channels")
        return channels

    @property
    def front_end_folder(self) -> Path:
        audio = self.data_key(self.train_set, AUDIO_TABLES)
        key = key_of(front_end_code(self.system), self.system.features, self.system.targets.measured, audio)
        return self.work_dir / "dump" / f"front_end-{key}"

    @cached_property
    def features_source(self) -> str:
        """All that decides the features of a sound. An encoder's windows start on multiples of the stride."""
        if not (encoder := self.system.encoder):
            return self.front_end_folder.name
        settings = encoder.layers, encoder.frozen, self.design(self.system).windows, self.system.network.stride
        return key_of(VERSIONS["encoder"], self._encoder_identity, *settings)

    @property
    def labels_folder(self) -> Path:
        key = key_of(VERSIONS["labels"], self.system.align, self._own_lexicon(), list(map(self.data_key, self.sets)))
        return self.work_dir / "exp" / "align" / key

    def trained_folder(self, system: System) -> Path:
        """Where `system`, trained on this split and assembled, is kept for every experiment that needs it."""
        key = key_of(VERSIONS["prediction"], self.training_key(system), self.guide and self.guide.key)
        return self.work_dir / "exp" / "trained" / key

    def training_key(self, system: System) -> str:
        """Of all that decides the weights of `system`."""
        data = self.data_key(self.train_set), self.data_key(self.valid_set)
        start = self.start_of(system)
        learnt_from = self._encoder_identity, self.target_source.key, start and start.key
        return key_of(training_code(system), system, data, self._own_lexicon(), *learnt_from)

    @property
    def training_data_key(self) -> str:
        """Of which utterances train and validate. It names no path, so it is the same in any work directory."""
        return key_of([self.data_key(name, ("utt2spk", "spk2corpus")) for name in (self.train_set, self.valid_set)])

    def network_folder(self, system: System) -> Path:
        """Where the trainer's own result is kept, or the fitted GVP-HMM, before any assembly or scoring."""
        return self.work_dir / "exp" / "trained" / self.training_key(system) / "network"

    @cached_property
    def _encoder_identity(self) -> str:
        encoder = self.system.encoder
        return identity(encoder.name, encoder.revision) if encoder else ""

    def _own_lexicon(self) -> str:
        path = Path(self.system.align.lexicon).expanduser()
        return read_text(path) if path.is_file() else ""


def key_of(*parts: object) -> str:
    """Settings count with the value of every key, so a changed default is a change."""
    return fingerprint(*(part.model_dump(mode="json") if isinstance(part, Settings) else part for part in parts))


def front_end_code(system: System) -> list[object]:
    return [VERSIONS["features"], code_key(find(FRONT_END, system.features.type).module_name)]


def targets_code(system: System) -> list[object]:
    source = {"ema": 0, "rules": VERSIONS["rules"], "teacher": VERSIONS["prediction"]}[system.targets.source]
    return [VERSIONS["targets"], source]


def training_code(system: System) -> list[object]:
    """Of all the code that decides the weights: the versions of the stages that it uses, and its plug-ins."""
    networks = [*system.networks, *([system.classifier.network] if system.classifier else [])]
    plug_ins = [find(CORE, network.type) for network in networks]
    plug_ins += [] if system.loss.type in LOSS.fixed else [find(LOSS, system.loss.type)]
    uses = {"training": True, "encoder": system.encoder, "labels": system.needs_alignment, "gvp": system.gvp}
    versions = {stage: VERSIONS[stage] for stage, used in uses.items() if used}
    return [versions, code_key(*(each.module_name for each in plug_ins)), front_end_code(system), targets_code(system)]

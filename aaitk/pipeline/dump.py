"""Stage 2: each set's acoustic features and targets, under `dump/`."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from itertools import product
from pathlib import Path

import numpy as np

from aaitk.audio.speech import Audio
from aaitk.config.system import Augmentation
from aaitk.data.directory import DataDir
from aaitk.data.ema import stored_palate
from aaitk.data.sets import seconds_of, spread
from aaitk.dsp.clock import FRAME_LENGTH, FRAME_RATE, FRAME_SHIFT
from aaitk.ema.mouth import TYPICAL, moments
from aaitk.ema.targets import make_targets, without_stretches
from aaitk.errors import AaitkError
from aaitk.features.front_end import FrontEnd, Talker
from aaitk.features.level import speech_frames
from aaitk.inference.windows import heard
from aaitk.io.ark import ByteWriter, MatrixWriter
from aaitk.io.atomic import require_room
from aaitk.io.bundle import load_bundle, save_bundle
from aaitk.io.derived import build_once, is_built
from aaitk.io.table import read_table, write_table
from aaitk.lazy import LazySequence
from aaitk.nn.encoders.source import layer_width
from aaitk.pipeline.dataset import Dataset, dumped_sets, window_key
from aaitk.pipeline.experiment import Experiment
from aaitk.training.augmentation import Augmenter

FRONT_END_FILE = "front_end.safetensors"
TABLES = ("feats.scp", "encoded.scp", "utt2windows", "utt2sources", "utt2speech", "targets.scp", "utt2moments")
SAMPLE = 50  # utterances of a set, from whose lengths its size on disk is judged


def _audio(data: DataDir, utterance: str) -> np.ndarray:
    waveform = data.audio(utterance)
    if len(waveform) < FRAME_LENGTH:
        raise AaitkError(f"the audio of {utterance} is shorter than one 25 ms frame; remove it from the data directory")
    return waveform


def _waveforms(data: DataDir, speaker: str) -> Sequence[np.ndarray]:
    return LazySequence(data.spk2utt[speaker], partial(_audio, data))


def fit_front_end(experiment: Experiment) -> None:
    data = experiment.data(experiment.train_set)

    def build(folder: Path) -> None:
        front_end = FrontEnd.fit(experiment.system.features, {name: _waveforms(data, name) for name in data.spk2utt})
        if not experiment.system.targets.measured:
            front_end = front_end.with_one_speaker(TYPICAL)
        save_bundle(folder / FRONT_END_FILE, "front end", {"speakers": list(front_end.speakers)}, front_end.state())

    build_once(experiment.front_end_folder, build)


def load_front_end(experiment: Experiment) -> FrontEnd:
    folder = experiment.front_end_folder
    description, arrays = load_bundle(folder / FRONT_END_FILE, "front end", f"delete {folder} and run stage 2")
    return FrontEnd.from_state(experiment.system.features, description["speakers"], arrays)


def wanted_folders(experiment: Experiment) -> Iterator[tuple[Dataset, str, Path]]:
    """What later stages will read, each with the `PartWriter` method that makes it. Stage 7 starts from the audio."""
    for each in dumped_sets(experiment):
        yield each, "targets", each.targets_folder
        if each.name in (experiment.train_set, experiment.valid_set):
            yield each, "features", each.features_folder
        is_scored = each.augmentation == Augmentation() and each.name in experiment.scored_sets
        if is_scored or (experiment.system.targets.trim_silence and each.name in experiment.sets):
            yield each, "speech", each.speech_folder


def _parts(dataset: Dataset, whole: Path) -> list[Path]:
    count = min(dataset.experiment.resources.nj, len(dataset.data.utterances))
    return [whole / f"part{number + 1}of{count}" for number in range(count)]


def unfinished_parts(experiment: Experiment, number: int) -> Iterator[tuple[Dataset, str, Path]]:
    """Job n does the nth part of every set, so that an encoder is loaded once a job."""
    for dataset, kind, whole in wanted_folders(experiment):
        if number < len(parts := _parts(dataset, whole)) and not is_built(whole) and not is_built(parts[number]):
            yield dataset, kind, parts[number]


def _pieces(dataset: Dataset, kind: str, part: Path, number: int) -> dict[Path, Sequence[str]]:
    """The folders in which a part's data lie, each with its utterances."""
    experiment, data = dataset.experiment, dataset.data
    if kind != "features" or not experiment.system.encoder:
        return {part: data.split(experiment.resources.nj)[number].utterances}
    # An encoder's output is large and owes nothing to the training set, so folds share it speaker by speaker.
    shared, parts = experiment.work_dir / "dump" / "shared_features", min(experiment.resources.nj, len(data.utterances))
    groups = (
        [each for each in utterances if zlib.crc32(data.recording(each).encode()) % parts == number]
        for utterances in data.spk2utt.values()
    )
    return {shared / dataset.features_key(data.subset(own)): own for own in groups if own}


def require_room_for(experiments: Sequence[Experiment]) -> None:
    """What folds and experiments share counts once. Tables, margins and overlaps do not, so it is a lower bound."""
    sizes, mean_seconds = dict[Path, float](), cache(_mean_seconds)
    for experiment, number in product(experiments, range(experiments[0].resources.nj)):
        for dataset, kind, part in unfinished_parts(experiment, number):
            frames = mean_seconds(dataset.data) * FRAME_RATE / dataset.augmentation.speed
            size = frames * _bytes_a_frame(experiment, kind)
            sizes |= {folder: len(own) * size for folder, own in _pieces(dataset, kind, part, number).items()}
    needed = sum(size for folder, size in sizes.items() if not is_built(folder))
    require_room("stage 2", needed, experiments[0].work_dir / "dump", "choose another --work-dir")


def _mean_seconds(data: DataDir) -> float:
    sample = spread(data.utterances, SAMPLE)
    with suppress(AaitkError):  # the job reports it; or only its machine can read the audio
        return sum(seconds_of(data, utterance) for utterance in sample) / len(sample)
    return 0.0


def _bytes_a_frame(experiment: Experiment, kind: str) -> float:
    if kind != "features":
        return 4 * len(experiment.channels) if kind == "targets" else 0
    if not (encoder := experiment.system.encoder):
        return 4 * load_front_end(experiment).dim
    values = layer_width(encoder.name, encoder.revision) * len(encoder.layers)
    return values / experiment.system.network.stride if encoder.frozen else 4 * FRAME_SHIFT


def dump_part(experiment: Experiment, number: int) -> None:
    writer = PartWriter(experiment)
    for dataset, kind, part in unfinished_parts(experiment, number):
        write, pieces = partial(getattr(writer, kind), dataset), _pieces(dataset, kind, part, number)
        built = [build_once(folder, partial(write, utterances)) for folder, utterances in pieces.items()]
        build_once(part, partial(_join, built))  # unless it is its own only piece, and so built already


def join_parts(experiment: Experiment) -> None:
    for dataset, _, whole in wanted_folders(experiment):
        build_once(whole, partial(_join, _parts(dataset, whole)))


def _join(parts: Sequence[Path], whole: Path) -> None:
    for table in TABLES:
        if own := [part / table for part in parts if (part / table).exists()]:
            write_table(whole / table, {key: value for path in own for key, value in read_table(path).items()})


class PartWriter:
    def __init__(self, experiment: Experiment) -> None:
        self.experiment, self._design = experiment, experiment.design(experiment.system)
        self._front_end = load_front_end(experiment)

    def features(self, dataset: Dataset, utterances: Sequence[str], folder: Path) -> None:
        data, windows, sources = dataset.data, defaultdict[str, list[int]](list), {}
        enrolled = cache(lambda speaker: self._front_end.enrol(_waveforms(data, speaker)))
        kind, archive = (ByteWriter, "encoded.bin") if dataset.is_encoded else (MatrixWriter, "feats.ark")
        with kind.to_files(folder / archive, (folder / archive).with_suffix(".scp")) as writer:
            for utterance in utterances:
                recordings = list(Augmenter(dataset.augmentation, utterance).recordings(_audio(data, utterance)))
                talker, edges = self._front_end.speakers.get(data.utt2spk[utterance]), windows[utterance]
                if dataset.augmentation.excerpts:  # their windows are laid end to end
                    sources[utterance] = np.concatenate([each.sources for each in recordings]).tolist()
                elif not (talker or self._design.encoder):  # a speaker who is not in the training set
                    talker = enrolled(data.utt2spk[utterance])
                for waveform, _ in recordings:
                    first = edges[-1] if edges else 0
                    for window, features in self._heard(waveform, talker):
                        writer.write(window_key(utterance, first + window.start), features)
                        edges += first + window.start, first + window.stop
        for name, table in (("utt2windows", windows), ("utt2sources", sources)):
            write_table(folder / name, {utterance: " ".join(map(str, row)) for utterance, row in table.items()})

    def _heard(self, waveform: np.ndarray, talker: Talker | None) -> Iterable[tuple[slice, np.ndarray]]:
        """Each stored window's frames, and its features."""
        if not self._design.encoder:  # systems with other windows share these features, and cut them as they read
            features = self._front_end(waveform, talker)
            return [(slice(0, len(features)), features)]
        windows, rows = heard(self._design, self._front_end, Audio.from_samples(waveform), None)
        return zip(windows, map(self._encode, rows), strict=True)

    def speech(self, dataset: Dataset, utterances: Sequence[str], folder: Path) -> None:
        spans, data = {}, dataset.data
        for utterance in utterances:
            is_speech = speech_frames(Augmenter(dataset.augmentation, utterance).of_audio(_audio(data, utterance)))
            speech = np.flatnonzero(is_speech)
            spans[utterance] = f"{speech[0]} {speech[-1] + 1}" if len(speech) else f"0 {len(is_speech)}"
        write_table(folder / "utt2speech", spans)

    def targets(self, dataset: Dataset, utterances: Sequence[str], folder: Path) -> None:
        experiment, data, summaries = self.experiment, dataset.data, {}
        with MatrixWriter.to_files(folder / "targets.ark", folder / "targets.scp") as writer:
            for utterance in utterances:
                track = experiment.target_source.track(data, utterance)
                if experiment.system.targets.measured and data.tables.get("utt2masked"):
                    track = without_stretches(track, data.masked(utterance))
                targets = make_targets(
                    Augmenter(dataset.augmentation, utterance).of_ema(track),
                    experiment.channels,
                    experiment.system.targets,
                    experiment.target_source.origin_at_incisors(data, data.utt2spk[utterance]),
                    stored_palate(data, data.utt2spk[utterance]),
                )
                if not len(targets):
                    raise AaitkError(f"the EMA of {utterance} is shorter than a frame; remove it from {data.where()}")
                writer.write(utterance, targets)
                summaries[utterance] = " ".join(map(repr, moments(targets).ravel().tolist()))
        write_table(folder / "utt2moments", summaries)

    @cached_property
    def _encode(self) -> Callable[[np.ndarray], np.ndarray]:
        """The frames of a frozen encoder that the network reads. A tuned one runs in the trainer, on the samples."""
        settings, stride = self.experiment.system.encoder, self.experiment.system.network.stride
        if settings is None or not settings.frozen:
            return lambda rows: rows
        from aaitk.nn.encoders.encoder import Encoder  # torch takes seconds to import

        encoder = Encoder.pretrained(settings).to(self.experiment.resources.device).eval()
        return lambda rows: encoder.encode(rows)[::stride]

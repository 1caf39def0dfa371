"""Distillation: a teacher labels a folder of speech, and a pupil learns those labels before it learns the EMA.

The teacher, if it is a config, and the pupil are experiments of their own, in the folder of the one that they serve.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from aaitk.config.lookup import find_config, load_system
from aaitk.config.system import System
from aaitk.corpora.preparation.prepare import Ledger
from aaitk.data.directory import DataDir
from aaitk.data.recording_set import RecordingSet
from aaitk.errors import AaitkError, about, logger
from aaitk.inference.lookup import READY, find_model
from aaitk.inference.model import TrainedModel
from aaitk.io.derived import build_once, is_built
from aaitk.io.streams import named_files
from aaitk.pipeline.experiment import AUDIO_TABLES, MODEL_FILE, Experiment
from aaitk.pipeline.leaks import require_no_leak, require_unmet, unseen_speakers
from aaitk.pipeline.stages import Pipeline

TRAINING_STAGES = (5, 6)


def teacher_of(system: System, recipe: Path) -> Path | System | None:
    """A model's file, or a system that is to be trained on the same split."""
    if system.distil is None:
        return find_model(system.targets.teacher) if system.targets.source == "teacher" else None
    if not Path(system.distil.speech).expanduser().exists():
        raise AaitkError(f"distil.speech: there is no {system.distil.speech}; give a folder of recordings")
    name = system.distil.teacher
    with about("distil.teacher"):
        if name.lower() in READY or not re.fullmatch(r"[\w-]+|.*\.ya?ml", name):
            return find_model(name)
        teacher = load_system(find_config(name, [Path(), recipe]), recipe)
    if teacher.needs_transcripts:
        raise AaitkError(f"distil.teacher: {name} must be told what was said; choose a teacher that needs audio alone")
    return teacher.model_copy(update={"targets": system.targets, "align": system.align, "distil": None})


def with_pupils(experiments: Sequence[Experiment], recipe: Path, stage: int, log_folder: Path) -> list[Experiment]:
    """The experiments, each with the pupil that it starts from. Stage 5 trains the teachers and the pupils."""
    teachers: dict[str, Path] = {}
    untrained: dict[str, Experiment] = {}
    for experiment in (distilling := [each for each in experiments if each.system.distil]):
        require_no_leak(experiment)  # before the pupil takes the start's place
        teacher = teacher_of(experiment.system, recipe)
        if isinstance(teacher, System):
            untrained[experiment.name] = _changed(experiment, name=f"{experiment.name}/teacher", system=teacher)
        elif teacher:
            remedy = "give distil.teacher a config, such as fast, which is then trained on this split"
            require_unmet(experiment, str(teacher), TrainedModel.load(teacher).card, remedy)
            teachers[experiment.name] = teacher.resolve()
    if stage < min(TRAINING_STAGES) or not distilling:
        return list(experiments)

    def models_of(role: str, helpers: dict[str, Experiment]) -> dict[str, Path]:
        folders = {name: each.trained_folder(each.system) for name, each in helpers.items()}
        if missing := [helpers[name] for name, folder in folders.items() if not is_built(folder)]:
            if stage not in TRAINING_STAGES:
                raise AaitkError(f"{missing[0].folder} is not trained with these settings; run from --stage 5")
            logger.info("Training the %s", role)
            Pipeline(missing, log_folder / role).run(min(TRAINING_STAGES))
        return {name: folder / MODEL_FILE for name, folder in folders.items()}

    teachers |= models_of("teacher", untrained)
    pupils = models_of("pupil", {each.name: _pupil(each, teachers[each.name]) for each in distilling})
    return [_changed(each, pupil=pupils.get(each.name)) for each in experiments]


def _changed(experiment: Experiment, **changes: object) -> Experiment:
    """Made anew, since a copy would keep what the experiment has worked out from its earlier fields."""
    fields = {name: getattr(experiment, name) for name in Experiment.model_fields}
    return Experiment.model_validate(fields | changes)


def _pupil(experiment: Experiment, teacher: Path) -> Experiment:
    """The system without all that needs speakers' own EMA or phones. The validation speech picks its epoch."""
    system, distil = experiment.system, experiment.system.distil
    assert distil is not None
    plain = {"speaker_input": False, "phone_input": False}
    taught = {"source": "teacher", "teacher": str(teacher), "constrictions": False}
    pupil = {
        "targets": system.targets.model_copy(update=taught),
        "augment": distil.augment,
        "network": system.network.model_copy(update=plain),
        "second_network": system.second_network and system.second_network.model_copy(update=plain),
        "loss": system.loss.model_copy(update={"phone_weight": 0.0, "error_bars": False}),
        "train": system.train.model_copy(update={"max_epochs": distil.epochs}),
    } | dict.fromkeys(("classifier", "gvp", "guide", "distil"))
    speech = _speech_set(experiment, Path(distil.speech).expanduser())
    system = system.model_copy(update=pupil)
    return _changed(experiment, name=f"{experiment.name}/pupil", system=system, train_set=speech, test_sets=())


def _speech_set(experiment: Experiment, folder: Path) -> str:
    """Writes a data directory of the folder's speech, less the files that the split holds out, and gives its name."""
    data = _speech_in(folder)
    kept = _surely_not_held_out(experiment, data)
    if not kept:
        raise AaitkError(
            f"distil.speech: all of {folder} is held out, or lies in the corpus's folder and so may be; "
            f"give a folder of other speech, or the training set {experiment.data(experiment.train_set).where()}"
        )
    if left := len(data.utterances) - len(kept):
        logger.info("%s: the pupil does not hear %d of its recordings, which the split may hold out", folder, left)
    data = data.subset(kept)
    name = f"speech-{data.fingerprint()}"
    build_once(experiment.work_dir / "data" / name, data.write)
    return name


def _surely_not_held_out(experiment: Experiment, speech: DataDir) -> list[str]:
    """Stage 1 copies audio that is not WAV. So another work directory's recordings are known by their keys, and
    of the files in a corpus's own folder only those that the training set names are safe.
    """
    train, held_out = experiment.data(experiment.train_set), experiment.held_out
    if experiment.has_set("all"):
        corpus = experiment.data("all")
        held_out.append(corpus.subset(each for name in unseen_speakers(corpus, train) for each in corpus.spk2utt[name]))
    keys = {utterance for data in held_out for utterance in data.utterances}
    files = {file for data in held_out for utterance in data.utterances for file in _files(data, utterance)}
    trained = {file for utterance in train.utterances for file in _files(train, utterance)}
    order = Ledger.load(experiment.work_dir / "data").request
    folders = [folder for _, folder, _ in order.corpora] if order else []

    def is_doubtful(file: Path) -> bool:
        return file in files or (file not in trained and any(map(file.is_relative_to, folders)))

    return [each for each in speech.utterances if each not in keys and not any(map(is_doubtful, _files(speech, each)))]


def _files(data: DataDir, utterance: str) -> list[Path]:
    return [file.resolve() for file in named_files(data.entry("wav.scp", data.recording(utterance)))]


def _speech_in(folder: Path) -> DataDir:
    """Each recording is a talker of its own, unless a data directory says who speaks."""
    found = RecordingSet(folder.absolute(), "audio")
    data = found[0].data or DataDir.of_audio({each.key: str(each.audio_source) for each in found}, None, folder)
    tables = {name: data.tables[name] for name in (*AUDIO_TABLES, "spk2corpus") if name in data.tables}
    corpus = f"{'_'.join(folder.resolve().name.split())} und real unknown"
    return DataDir({"spk2corpus": dict.fromkeys(tables["utt2spk"].values(), corpus)} | tables, folder)

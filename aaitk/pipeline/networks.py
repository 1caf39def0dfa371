"""Stages 4 to 6: training a network, after those that it builds on; and a GVP-HMM on its bottleneck."""

import contextlib
import dataclasses
import logging
import math
from functools import partial
from pathlib import Path

import numpy as np
import torch

from aaitk.align.phone_set import PhoneSet
from aaitk.audio.speech import Audio
from aaitk.config.system import MEMBER_SEEDS, System
from aaitk.data.sets import spread
from aaitk.dsp.clock import FRAME_RATE
from aaitk.errors import about, logger
from aaitk.gvp import GvpHmm
from aaitk.inference.model import Request, TrainedModel
from aaitk.io.atomic import require_room
from aaitk.io.bundle import nest, unnest
from aaitk.io.derived import build_once, is_built, locked, mark_built
from aaitk.io.interval import Interval
from aaitk.lazy import LazySequence
from aaitk.pipeline.assembly import assemble, traceable, validated, with_encoder
from aaitk.pipeline.dataset import Dataset
from aaitk.pipeline.examples import TrainingData
from aaitk.pipeline.experiment import MODEL_FILE, Experiment
from aaitk.pipeline.labelling import load_aligner
from aaitk.training.batches import sample_batches
from aaitk.training.history import History, describe_epoch
from aaitk.training.start import started
from aaitk.training.tasks import Task
from aaitk.training.trainer import Trainer
from aaitk.training.workers import Worker, in_each_process, threads_suited_to, tuned_for_training

SAMPLED_UTTERANCES = 100  # for the mean and scale of a layer's features
# A checkpoint holds a weight, its best value and Adam's two averages. The next is written before the last is removed.
DISK_BYTES_A_WEIGHT = 2 * 4 * 4
MOST_FRAMES = 1_200_000  # fitting holds about 1 kB for each


def train_classifier(experiment: Experiment) -> None:
    train_network(experiment, experiment.system.classifier_system())


def train_network(experiment: Experiment, system: System | None = None) -> None:
    """By default, the one that inverts."""
    work = partial(_train_members, experiment, system or experiment.system.network_system())
    in_each_process(work, experiment.resources.processes, experiment.resources.nodes, experiment.resources.ngpu)


def _train_members(experiment: Experiment, system: System, worker: Worker) -> None:
    torch.set_num_threads(experiment.resources.threads)
    if worker.leads:
        logger.addHandler(logging.FileHandler(experiment.folder / "train.log"))
    with tuned_for_training():
        members = [_trained(experiment, member, worker) for member in system.member_systems()]
        if worker.leads and not system.loss.classifies:
            folder = experiment.trained_folder(system)
            build_once(folder, lambda _: assemble(experiment, system, members).save(folder / MODEL_FILE))


def _trained(experiment: Experiment, system: System, worker: Worker) -> TrainedModel:
    """The network of `system`, trained now unless this or another experiment has done it."""
    folder = experiment.network_folder(system)
    with locked(folder) if worker.leads else contextlib.nullcontext():
        if worker.any(worker.leads and is_built(folder)):
            return TrainedModel.load(folder / MODEL_FILE)
        checkpoint = experiment.folder / f"checkpoint-{experiment.training_key(system)}.safetensors"
        for other in sorted({*checkpoint.parent.glob("checkpoint-*.safetensors")} - {checkpoint}):
            logger.info("%s is of other settings, data or code, so it is not resumed", other)
        model, history = _train(experiment, system, worker, checkpoint)
        if worker.leads:
            model.save(folder / MODEL_FILE)
            history.save(folder)
            mark_built(folder)
            checkpoint.unlink(missing_ok=True)
    return model


def _train(experiment: Experiment, system: System, worker: Worker, checkpoint: Path) -> tuple[TrainedModel, History]:
    inherited, measures = dict[str, np.ndarray](), dict[str, float]()
    if classifier := system.classifier_system():
        inherited = nest("members.0.classifier", unnest("members.0", _trained(experiment, classifier, worker).weights))
        measures = History.load(experiment.network_folder(classifier)).best if worker.leads else {}
    if parent := system.parent_system():
        inherited |= _trained(experiment, parent, worker).weights
    data = TrainingData(experiment, system)
    torch.manual_seed(system.seed)
    model = data.untrained_model()
    if system.encoder and system.tunes_encoder:
        model = with_encoder(model, system.encoder)
    network = model.untrained_network()
    weights, start = network.weights() | model.weights, experiment.start_of(system)
    if start:
        logger.info("Starting from %s", start.name)
        with about(start.name):
            weights = started(weights, model.card, start.model.card, start.model.weights, system.seed // MEMBER_SEEDS)
    elif system.train.init:
        logger.info("No shipped weights fit this network, so it starts from random ones")
    network.load_weights(weights | inherited)
    parameters = network.parameter_count()
    require_room("training", DISK_BYTES_A_WEIGHT * parameters, checkpoint.parent, "choose another --work-dir")
    role = "classifier" if system.loss.classifies else "hierarchical network" if system.classifier else "network"
    logger.info("Training a %s %s of %s parameters on %s", system.network.type, role, f"{parameters:,}", worker.device)

    train = data.examples(experiment.train_set, system.augment, worker.device)
    valid = data.examples(experiment.valid_set, (), worker.device)
    sample = partial(sample_batches, train, SAMPLED_UTTERANCES, worker.device)
    network.to(worker.device)
    if not start:  # whose weights suit its own statistics
        network.standardise_input(sample())
    seconds = experiment.resources.checkpoint_seconds
    trainer = Trainer(network, Task(system.loss), system.train, system.seed, worker, checkpoint, seconds)
    curves = experiment.folder / "tensorboard" / f"{role.split()[0]}-{system.network.type}-seed{system.seed}"
    with threads_suited_to(network, train, system.train.batch_size):
        epochs = trainer.fit(train, valid, curves)
    network.standardise_bottleneck(sample())
    history = History(epochs=tuple(epochs), classifier=measures)
    logger.info("Keeping %s", describe_epoch(history.best))
    return dataclasses.replace(model.with_card(parameters=parameters), weights=network.weights()), history


def fit_gvp(experiment: Experiment) -> None:
    system = experiment.system
    model = TrainedModel.load(experiment.trained_folder(system.network_system()) / MODEL_FILE)
    train, labels = Dataset(experiment, experiment.train_set), experiment.phones
    utterances = train.transcribed(labels)
    frames = sum(labels[utterance][-1].end for utterance in utterances) * FRAME_RATE
    utterances = spread(utterances, math.ceil(len(utterances) * MOST_FRAMES / frames))

    def read(utterance: str) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, list[Interval]]:
        waveform, speaker, phones = train.data.audio(utterance), train.data.utt2spk[utterance], labels[utterance]
        acoustic = model.front_end(waveform, model.talker(speaker))
        z = model.mouths[speaker].to_z(train.targets(utterance, len(acoustic)))
        bottleneck = model.run_network(Request(Audio.from_samples(waveform), speaker, phones=phones))["bottleneck"]
        return acoustic, bottleneck, np.nan_to_num(z), np.isfinite(z), phones

    def build(folder: Path) -> None:
        assert system.gvp is not None
        phone_set = PhoneSet.from_labels(labels[utterance] for utterance in utterances)
        gvp = GvpHmm.fit(system.gvp, phone_set, LazySequence(utterances, read))
        tandem = model.with_card(system=experiment.design(system), phones=tuple(phone_set.phones))
        tandem = traceable(experiment, system, tandem)
        dataclasses.replace(tandem, gvp=gvp, aligner=load_aligner(experiment)).save(folder / MODEL_FILE)

    fitted = build_once(experiment.network_folder(system), build) / MODEL_FILE
    whole = experiment.trained_folder(system)
    build_once(whole, lambda _: validated(experiment, TrainedModel.load(fitted)).save(whole / MODEL_FILE))

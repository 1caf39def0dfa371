"""Stages 4 and 5: training a network, after those that it builds on."""

import contextlib
import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path

import torch

from aaitk.config.system import System
from aaitk.inference.card import describe_epoch
from aaitk.inference.model import Model
from aaitk.io.bundle import nest
from aaitk.io.derived import is_built, locked, mark_built
from aaitk.nn.fast.process import tuned_for_training
from aaitk.nn.network import Network
from aaitk.pipeline.examples import TrainingData
from aaitk.pipeline.experiment import MODEL_FILE
from aaitk.pipeline.jobs import Job
from aaitk.training.batches import Example, load_batches, ordered_batches
from aaitk.training.tasks import Task
from aaitk.training.trainer import Trainer
from aaitk.training.workers import Worker, join_workers

logger = logging.getLogger(__name__)

BOTTLENECK_UTTERANCES = 500


def train_classifier(job: Job) -> None:
    if classifier := job.experiment.system.classifier_system():
        _train_in_job(job, classifier)


def train_inversion(job: Job) -> None:
    _train_in_job(job, job.experiment.system.network_system())


def _train_in_job(job: Job, system: System) -> None:
    torch.set_num_threads(job.resources.threads)
    with tuned_for_training(), join_workers(job.resources.ngpu) as worker:
        if worker.leads:
            job.experiment.folder.mkdir(parents=True, exist_ok=True)
            logging.getLogger("aaitk").addHandler(logging.FileHandler(job.experiment.folder / "train.log"))
        else:
            logging.getLogger("aaitk").setLevel(logging.WARNING)
        _trained(job, system, worker)


def _trained(job: Job, system: System, worker: Worker) -> Model:
    """The model of `system`, trained now unless this or another experiment has done it."""
    folder = job.experiment.trained_folder(system)
    with locked(folder) if worker.leads else contextlib.nullcontext():
        if worker.any(worker.leads and is_built(folder)):
            return Model.load(folder / MODEL_FILE)
        checkpoint = job.experiment.folder / f"checkpoint-{folder.name}.safetensors"
        model = _train(job, system, worker, checkpoint)
        if worker.leads:
            model.save(folder / MODEL_FILE)
            mark_built(folder)
            checkpoint.unlink(missing_ok=True)
    return model


def _train(job: Job, system: System, worker: Worker, checkpoint: Path) -> Model:
    experiment, inherited, classifier_measures = job.experiment, {}, {}
    if classifier_system := system.classifier_system():
        classifier = _trained(job, classifier_system, worker)
        inherited, classifier_measures = nest("classifier", classifier.weights), classifier.card.best_epoch
    if parent_system := system.parent_system():
        inherited |= _trained(job, parent_system, worker).weights

    data = TrainingData(experiment, system)
    model = data.untrained_model()
    torch.manual_seed(system.seed)
    network = model.untrained_network()
    network.load_weights(network.weights() | inherited)
    parameters = sum(parameter.numel() for parameter in network.parameters())
    role = "classifier" if system.loss.classifies else "hierarchical network" if system.classifier else "network"
    logger.info("Training a %s %s of %s parameters on %s", system.network.type, role, f"{parameters:,}", worker.device)

    train, valid = data.examples(experiment.train_set), data.examples(experiment.valid_set)
    trainer = Trainer(
        network, Task(system.loss), system.train, system.seed, worker, checkpoint, job.resources.checkpoint_seconds
    )
    history = trainer.fit(train, valid)
    _normalise_bottleneck(network, train, worker.device)
    card = model.card.model_copy(
        update={"parameters": parameters, "history": tuple(history), "classifier_measures": classifier_measures}
    )
    logger.info("Keeping %s", describe_epoch(card.best_epoch))
    return dataclasses.replace(model, card=card, weights=network.weights())


@torch.no_grad()
def _normalise_bottleneck(network: Network, examples: Sequence[Example], device: torch.device) -> None:
    if network.bottleneck is None:
        return
    network.eval()
    stride = -(-len(examples) // BOTTLENECK_UTTERANCES)
    batches = [numbers * stride for numbers in ordered_batches(len(examples) // stride, 16)]
    features = torch.cat(
        [
            network.encode(batch.streams["features"], batch.layout, batch.streams.get("phones"))
            for batch in load_batches(examples, batches, device)
        ]
    )
    network.bottleneck.mean.copy_(features.mean(dim=0))
    network.bottleneck.scale.copy_(features.std(dim=0).clamp(min=1e-6))

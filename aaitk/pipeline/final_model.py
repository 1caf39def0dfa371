"""Putting a trained model, with its config, into the experiment's folder."""

import logging
import shutil

from aaitk.config.lookup import as_yaml
from aaitk.config.system import System
from aaitk.io.atomic import whole_file, write_text
from aaitk.io.derived import has_stamp, is_built, stamped
from aaitk.io.overwrite import discard, keeping_edits
from aaitk.pipeline.experiment import MODEL_FILE, Experiment
from aaitk.training.history import History, describe_epoch

logger = logging.getLogger(__name__)

RESULTS = ("scores.json", "utterance_scores.csv", "RESULTS.md", "*/predicted.*", "*/deviations.*")


def holds(experiment: Experiment, system: System) -> bool:
    """Whether the experiment's model is `system`, trained on the present data."""
    return has_stamp(experiment.folder / MODEL_FILE, experiment.trained_folder(system).name)


def holds_weights(experiment: Experiment) -> bool:
    """Whether its model has the right weights, even if the code that assembles and scores one has changed."""
    return has_stamp(experiment.folder / "config.yaml", experiment.training_key(experiment.system))


def put_in_place(experiment: Experiment, system: System) -> None:
    source, path = experiment.trained_folder(system), experiment.folder / MODEL_FILE
    history = History.load(experiment.network_folder(system.member_systems()[0]))
    if path.exists() and not (system.gvp and holds(experiment, system.network_system())):
        logger.info("The settings, the data or the code have changed, so %s is replaced", path)
    with (
        keeping_edits(),
        stamped(path, source.name),
        stamped(experiment.folder / "config.yaml", experiment.training_key(system)),
    ):
        with whole_file(path) as scratch:
            shutil.copyfile(source / MODEL_FILE, scratch)
            for result in [each for pattern in RESULTS for each in experiment.folder.glob(pattern)]:
                discard(result)  # it describes the model before
        write_text(experiment.folder / "config.yaml", as_yaml(system))
        history.save(experiment.folder)
        with (experiment.folder / "train.log").open("a+", encoding="utf-8") as log:
            log.seek(0)
            if describe_epoch(history.best) not in log.read():  # trained by another experiment
                log.writelines(f"{describe_epoch(epoch)}\n" for epoch in history.epochs)
            log.write(f"{MODEL_FILE} is a copy of {source / MODEL_FILE}\n")
    _remove_spent_checkpoints(experiment)
    logger.info("Wrote %s", path)


def _remove_spent_checkpoints(experiment: Experiment) -> None:
    """Those of networks that were finished by another experiment, or just before a kill."""
    trained = experiment.trained_folder(experiment.system).parent
    for checkpoint in experiment.folder.glob("checkpoint-*.safetensors"):
        if is_built(trained / checkpoint.stem.removeprefix("checkpoint-") / "network"):
            checkpoint.unlink()

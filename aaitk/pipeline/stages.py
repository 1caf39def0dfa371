"""Stages 2 to 8. Each runs what is unfinished, first seeing to the features and labels that it needs."""

import shutil
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from aaitk.config.lookup import as_yaml
from aaitk.config.system import System
from aaitk.errors import AaitkError, logger
from aaitk.io.atomic import whole_file, write_text
from aaitk.io.derived import has_stamp, is_built, locked, stamped
from aaitk.io.overwrite import BACKUP, discard, keeping_edits
from aaitk.io.text import read_text
from aaitk.pipeline import dump, dump_size, evaluation, predictions
from aaitk.pipeline.experiment import MODEL_FILE, Experiment
from aaitk.pipeline.jobs import Job, Resources, run_jobs
from aaitk.training.history import History, describe_epoch

RESULTS = ("scores.json", "utterance_scores.csv", "RESULTS.md", "*/predicted.*", "*/deviations.*")


@dataclass(frozen=True)
class Pipeline:
    experiments: Sequence[Experiment]
    resources: Resources
    log_folder: Path

    def run(self, stage: int) -> None:
        steps = self.dump, self.align, self.classify, self.train, self.gvp, self.predict, self.score
        for experiment in self.experiments:
            experiment.require_no_leak()
        with ExitStack() as locks:
            for experiment in self.experiments:
                locks.enter_context(locked(experiment.folder, wait=False))
            locks.enter_context(locked(self.log_folder))  # sweeps over other values of the same keys share it
            steps[stage - 2]()

    def dump(self) -> None:
        if any(experiment.system.targets.source == "rules" for experiment in self.experiments):
            self._label()
        self._build("front_end", {each.front_end_folder: each for each in self.experiments})
        jobs: dict[Hashable, Job] = {}
        for experiment in self.experiments:
            wanted = tuple(folder for each in experiment.dumps for folder in dump.folders(experiment, each).values())
            for part in range(dump.part_count(experiment, self.resources.nj)):
                jobs.setdefault((wanted, part), Job(experiment=experiment, resources=self.resources, part=part))
        finished = [not dump.unfinished_parts(job) for job in jobs.values()]
        if not all(finished):
            dump_size.require_room_for(list(jobs.values()))
        run_jobs("dump", list(jobs.values()), finished, self.log_folder)
        for experiment in self.experiments:
            dump.join_parts(experiment, self.resources.nj)

    def align(self) -> None:
        if not (aligned := self._label()):
            logger.info("No phone labels are needed.")
            return
        latest = aligned[-1].labels_folder / "phones.ctm"
        copy = latest.parents[1] / latest.name
        with locked(copy.parent), keeping_edits():
            if not copy.exists() or copy.read_bytes() != latest.read_bytes():
                write_text(copy, read_text(latest))
        logger.info("The labels are in %s", copy)

    def classify(self) -> None:
        if not self._train_classifiers():
            logger.info("No phone classifier is needed.")

    def train(self) -> None:
        self._train_classifiers()
        self._build("train", {each.trained_folder(each.system.network_system()): each for each in self.experiments})
        for experiment in self.experiments:
            if holds(experiment, experiment.system) or holds(experiment, experiment.system.network_system()):
                logger.info("%s is up to date.", experiment.folder / MODEL_FILE)
            else:
                put_in_place(experiment, experiment.system.network_system())

    def gvp(self) -> None:
        if not (tandem := [experiment for experiment in self.experiments if experiment.system.gvp]):
            logger.info("No GVP-HMM is needed.")
            return
        self.train()
        self._build("gvp", {each.trained_folder(each.system): each for each in tandem})
        for experiment in tandem:
            if not holds(experiment, experiment.system):
                put_in_place(experiment, experiment.system)

    def predict(self) -> None:
        outdated = [each for each in self.experiments if not holds(each, each.system)]
        for each in outdated:
            if not has_stamp(each.folder / "config.yaml", each.training_key(each.system)):
                raise AaitkError(
                    f"{each.folder} has no model trained with these settings on this data by the present code; "
                    "run from --stage 5"
                )
        if outdated:  # their weights are right, so they are only assembled again
            (self.gvp if any(experiment.system.gvp for experiment in outdated) else self.train)()
        self.dump()
        self._label()
        self._for_each("predict", lambda each: all(predictions.is_predicted(each, name) for name in each.scored_sets))

    def score(self) -> None:
        self.predict()
        self._for_each("score", evaluation.is_evaluated)

    def _label(self) -> list[Experiment]:
        aligned = [experiment for experiment in self.experiments if experiment.system.needs_alignment]
        self._build("align", {each.labels_folder: each for each in aligned})
        return aligned

    def _train_classifiers(self) -> bool:
        """Whether there are any."""
        self.dump()
        self._label()
        below = ((each, each.system.classifier_system()) for each in self.experiments)
        return self._build("classifier", {each.network_folder(system): each for each, system in below if system})

    def _build(self, kind: str, folders: Mapping[Path, Experiment]) -> bool:
        """One job for each folder, however many experiments share it. Whether there are any."""
        jobs = [Job(experiment=experiment, resources=self.resources) for experiment in folders.values()]
        run_jobs(kind, jobs, list(map(is_built, folders)), self.log_folder)
        if not all(map(is_built, folders)):
            raise AaitkError(f"the {kind} job found other code or data than this run began with; run it again")
        return bool(folders)

    def _for_each(self, kind: str, is_finished: Callable[[Experiment], bool]) -> None:
        jobs = [Job(experiment=experiment, resources=self.resources) for experiment in self.experiments]
        earlier = self._backups()
        run_jobs(kind, jobs, list(map(is_finished, self.experiments)), self.log_folder)
        for backup in sorted(self._backups() - earlier):  # a job says so only in its log
            logger.warning("A file that was not as this stage left it is kept as %s", backup)

    def _backups(self) -> set[Path]:
        patterns = f"{BACKUP}/*/*", f"*/{BACKUP}/*/*"
        return {path for each in self.experiments for pattern in patterns for path in each.folder.glob(pattern)}


def holds(experiment: Experiment, system: System) -> bool:
    """Whether the experiment's model is `system`, trained on the present data."""
    return has_stamp(experiment.folder / MODEL_FILE, experiment.trained_folder(system).name)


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
    # Spent checkpoints are those of networks that were finished by another experiment, or just before a kill.
    for checkpoint in experiment.folder.glob("checkpoint-*.safetensors"):
        if is_built(source.with_name(checkpoint.stem.removeprefix("checkpoint-")) / "network"):
            checkpoint.unlink()
    logger.info("Wrote %s", path)

"""Stages 2 to 8. Each runs what is unfinished, first seeing to the features and labels that it needs."""

import logging
from collections.abc import Callable, Hashable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from aaitk.errors import AaitkError
from aaitk.io.atomic import write_text
from aaitk.io.derived import is_built, locked
from aaitk.io.overwrite import BACKUP, keeping_edits
from aaitk.io.text import read_text
from aaitk.pipeline import dump, dump_size, evaluation, final_model, predictions
from aaitk.pipeline.experiment import MODEL_FILE, Experiment
from aaitk.pipeline.jobs import Job, Resources, run_jobs

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Pipeline:
    experiments: Sequence[Experiment]
    resources: Resources
    log_folder: Path

    def run(self, stage: int) -> None:
        steps = {
            2: self.dump,
            3: self.align,
            4: self.classify,
            5: self.train,
            6: self.gvp,
            7: self.predict,
            8: self.score,
        }
        for experiment in self.experiments:
            experiment.require_no_leak()
        with ExitStack() as locks:
            for experiment in self.experiments:
                locks.enter_context(locked(experiment.folder, wait=False))
            locks.enter_context(locked(self.log_folder))  # sweeps over other values of the same keys share it
            steps[stage]()

    def dump(self) -> None:
        if any(experiment.system.targets.source == "rules" for experiment in self.experiments):
            self._label()
        self._build("front_end", self.experiments, lambda experiment: experiment.front_end_folder)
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
        aligned = self._label()
        if not aligned:
            logger.info("No phone labels are needed.")
            return
        latest = aligned[-1].labels_folder / "phones.ctm"
        copy = latest.parents[1] / latest.name
        with locked(copy.parent), keeping_edits():
            if not copy.exists() or copy.read_bytes() != latest.read_bytes():
                write_text(copy, read_text(latest))
        logger.info("The labels are in %s", copy)

    def classify(self) -> None:
        if not any(experiment.system.classifier for experiment in self.experiments):
            logger.info("No phone classifier is needed.")
        self._train_classifiers()

    def train(self) -> None:
        def is_current(experiment: Experiment) -> bool:
            return any(
                final_model.holds(experiment, s) for s in (experiment.system, experiment.system.network_system())
            )

        self._train_classifiers()
        self._build("train", self.experiments, lambda each: each.trained_folder(each.system.network_system()))
        for experiment in self.experiments:
            if is_current(experiment):
                logger.info("%s is up to date.", experiment.folder / MODEL_FILE)
            else:
                final_model.put_in_place(experiment, experiment.system.network_system())

    def gvp(self) -> None:
        tandem = [experiment for experiment in self.experiments if experiment.system.gvp]
        if not tandem:
            logger.info("No GVP-HMM is needed.")
            return
        self.train()
        self._build("gvp", tandem, lambda experiment: experiment.trained_folder(experiment.system))
        for experiment in tandem:
            if not final_model.holds(experiment, experiment.system):
                final_model.put_in_place(experiment, experiment.system)

    def predict(self) -> None:
        outdated = [
            experiment for experiment in self.experiments if not final_model.holds(experiment, experiment.system)
        ]
        for experiment in outdated:
            if not final_model.holds_weights(experiment):
                raise AaitkError(
                    f"{experiment.folder} has no model trained with these settings on this data by the present code; "
                    "run from --stage 5"
                )
        if outdated:  # these only assemble their models again
            (self.gvp if any(experiment.system.gvp for experiment in outdated) else self.train)()
        self.dump()
        self._label()
        self._for_each("predict", lambda each: all(predictions.is_predicted(each, name) for name in each.scored_sets))

    def score(self) -> None:
        self.predict()
        self._for_each("score", evaluation.is_evaluated)

    def _label(self) -> list[Experiment]:
        aligned = [experiment for experiment in self.experiments if experiment.system.needs_alignment]
        self._build("align", aligned, lambda experiment: experiment.labels_folder)
        return aligned

    def _train_classifiers(self) -> None:
        self.dump()
        self._label()
        hierarchical = [experiment for experiment in self.experiments if experiment.system.classifier]
        self._build(
            "classifier", hierarchical, lambda each: each.network_folder(each.system.classifier_system() or each.system)
        )

    def _build(self, kind: str, experiments: Sequence[Experiment], folder_of: Callable[[Experiment], Path]) -> None:
        """One job for each folder, however many experiments share it."""
        owners: dict[Path, Experiment] = {}
        for experiment in experiments:
            owners.setdefault(folder_of(experiment), experiment)
        jobs = [Job(experiment=experiment, resources=self.resources) for experiment in owners.values()]
        run_jobs(kind, jobs, list(map(is_built, owners)), self.log_folder)
        if not all(map(is_built, owners)):
            raise AaitkError(f"the {kind} job found other code or data than this run began with; run it again")

    def _for_each(self, kind: str, is_finished: Callable[[Experiment], bool]) -> None:
        jobs = [Job(experiment=experiment, resources=self.resources) for experiment in self.experiments]
        earlier = self._backups()
        run_jobs(kind, jobs, list(map(is_finished, self.experiments)), self.log_folder)
        for backup in sorted(self._backups() - earlier):  # a job says so only in its log
            logger.warning("A file that was not as this stage left it is kept as %s", backup)

    def _backups(self) -> set[Path]:
        patterns = f"{BACKUP}/*/*", f"*/{BACKUP}/*/*"
        return {path for each in self.experiments for pattern in patterns for path in each.folder.glob(pattern)}

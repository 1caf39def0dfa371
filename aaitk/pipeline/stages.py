"""Stages 2 to 8. Each runs what is unfinished, first seeing to the features and labels that it needs.

The work goes through the launcher as numbered tasks, each of which runs `aaitk job KIND LISTING N`.
"""

import pkgutil
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from aaitk.config.lookup import as_yaml
from aaitk.config.system import System
from aaitk.errors import AaitkError, logger
from aaitk.io.atomic import whole_file, write_text
from aaitk.io.derived import fingerprint, has_stamp, is_built, locked, stamped
from aaitk.io.overwrite import BACKUP, discard, keeping_edits
from aaitk.io.text import read_text
from aaitk.launch.submit import aaitk_command, submit
from aaitk.pipeline import dump
from aaitk.pipeline.experiment import MODEL_FILE, Experiment
from aaitk.pipeline.leaks import require_no_leak
from aaitk.pipeline.predictions import scores_key, unpredicted
from aaitk.training.history import History, describe_epoch

RESULTS = ("scores.json", "utterance_scores.csv", "RESULTS.md", "*/predicted.*", "*/deviations.*")
# The function behind each kind of job, imported by the task alone.
WORK = {
    "front_end": "dump:fit_front_end",
    "dump": "dump:dump_part",
    "align": "labelling:label_all_sets",
    "classifier": "networks:train_classifier",
    "train": "networks:train_network",
    "gvp": "networks:fit_gvp",
    "predict": "predictions:predict_sets",
    "score": "evaluation:evaluate",
}


@dataclass(frozen=True)
class Pipeline:
    experiments: Sequence[Experiment]
    log_folder: Path

    def run(self, stage: int) -> None:
        steps = self.dump, self.align, self.classify, self.train, self.gvp, self.predict, self.score
        for experiment in self.experiments:
            require_no_leak(experiment)
        with ExitStack() as locks:
            for experiment in self.experiments:
                locks.enter_context(locked(experiment.folder, wait=False))
            locks.enter_context(locked(self.log_folder))  # sweeps over other values of the same keys share it
            steps[stage - 2]()

    def dump(self) -> None:
        if any(experiment.system.targets.source == "rules" for experiment in self.experiments):
            self._label()
        self._build("front_end", {each.front_end_folder: each for each in self.experiments})
        distinct = {tuple(folder for *_, folder in dump.wanted_folders(each)): each for each in self.experiments}
        experiments, parts = list(distinct.values()), range(self.experiments[0].resources.nj)
        finished = [not any(dump.unfinished_parts(each, part)) for each in experiments for part in parts]
        if not all(finished):
            dump.require_room_for(experiments)
        run_jobs("dump", experiments, finished, self.log_folder)
        for experiment in experiments:
            dump.join_parts(experiment)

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
        self._for_each("predict", lambda each: not unpredicted(each))

    def score(self) -> None:
        self.predict()
        self._for_each("score", lambda each: has_stamp(each.folder / "scores.json", scores_key(each)))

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
        run_jobs(kind, list(folders.values()), list(map(is_built, folders)), self.log_folder)
        if not all(map(is_built, folders)):
            raise AaitkError(f"the {kind} job found other code or data than this run began with; run it again")
        return bool(folders)

    def _for_each(self, kind: str, is_finished: Callable[[Experiment], bool]) -> None:
        earlier = self._backups()
        run_jobs(kind, self.experiments, list(map(is_finished, self.experiments)), self.log_folder)
        for backup in sorted(self._backups() - earlier):  # a job says so only in its log
            logger.warning("A file that was not as this stage left it is kept as %s", backup)

    def _backups(self) -> set[Path]:
        patterns = f"{BACKUP}/*/*", f"*/{BACKUP}/*/*"
        return {path for each in self.experiments for pattern in patterns for path in each.folder.glob(pattern)}


def run_jobs(kind: str, experiments: Sequence[Experiment], finished: Sequence[bool], log_folder: Path) -> None:
    """Runs the tasks that are not finished, as one array. Each experiment has one task, or in stage 2 `nj` of them."""
    if not (numbers := [number for number, done in enumerate(finished, 1) if not done]):
        return
    listing = TypeAdapter(Sequence[Experiment]).dump_json(experiments).decode()
    # Named by content: a task that waits in a queue must not find another run's list.
    write_text(path := log_folder / f".{kind}-{fingerprint(listing)}.json", listing)
    resources, trains = experiments[0].resources, kind in ("classifier", "train")
    has_encoder = any(each.system.encoder for each in experiments)
    infers = kind == "predict" or (kind == "dump" and has_encoder)
    threads = resources.threads if trains or kind in ("gvp", "predict") else 1
    logger.info("%s: %d of %d tasks to run; logs in %s", kind, len(numbers), len(finished), log_folder)
    submit(
        resources.cmd,
        log_folder / f"{kind}.JOB.log",
        [*aaitk_command(has_encoder), "job", kind, str(path), "JOB"],
        jobs=numbers,
        threads=threads * (resources.processes if trains else 1),
        gpus=resources.ngpu if trains else min(resources.ngpu, int(infers)),
        nodes=resources.nodes if trains else 1,
        follow=trains or kind == "align",
    )


def do_job(kind: str, listing: Path, number: int) -> None:
    experiments = TypeAdapter(list[Experiment]).validate_json(read_text(listing))
    work = pkgutil.resolve_name(f"aaitk.pipeline.{WORK[kind]}")
    if kind == "dump":
        which, part = divmod(number - 1, experiments[0].resources.nj)
        return work(experiments[which], part)
    # The other kinds write only in folders that are named by a hash.
    with keeping_edits() if kind in ("predict", "score") else nullcontext():
        return work(experiments[number - 1])


def holds(experiment: Experiment, system: System) -> bool:
    """Whether the experiment's model is `system`, trained on the present data."""
    return has_stamp(experiment.folder / MODEL_FILE, experiment.trained_folder(system).name)


def put_in_place(experiment: Experiment, system: System) -> None:
    source, path = experiment.trained_folder(system), experiment.folder / MODEL_FILE
    history = History.load(experiment.network_folder(system.member_systems()[0]))
    if path.exists() and not (system.gvp and holds(experiment, system.network_system())):
        logger.info("The settings, the data or the code have changed, so %s is replaced", path)
    config = experiment.folder / "config.yaml"
    with keeping_edits(), stamped(path, source.name), stamped(config, experiment.training_key(system)):
        with whole_file(path) as scratch:
            shutil.copyfile(source / MODEL_FILE, scratch)
            for result in [each for pattern in RESULTS for each in experiment.folder.glob(pattern)]:
                discard(result)  # it describes the model before
        write_text(config, as_yaml(system))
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

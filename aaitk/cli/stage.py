"""Run one of a recipe's stages (run.sh calls this; see its --help).

`check` only tests the options, so that a mistake costs no waiting.
"""

import argparse
import shlex
import shutil
import sys
from pathlib import Path

from aaitk.cli.prepare import check_quality
from aaitk.config.loading import validate
from aaitk.config.system import System
from aaitk.corpora.preparation.ledger import require_assignments, require_split
from aaitk.corpora.preparation.prepare import prepare_again_if_changed, require_current
from aaitk.errors import AaitkError
from aaitk.inference.lookup import find_model
from aaitk.inference.model import Model
from aaitk.io.overwrite import keeping_edits
from aaitk.io.text import read_text
from aaitk.lazy import usable_cores
from aaitk.nn.encoders.source import fetch
from aaitk.pipeline.comparison import Comparison
from aaitk.pipeline.distillation import teacher_of, with_pupils
from aaitk.pipeline.experiment import MODEL_FILE, Experiment
from aaitk.pipeline.jobs import Resources
from aaitk.pipeline.plan import Request
from aaitk.pipeline.stages import Pipeline
from aaitk.pipeline.study import StudyPlan
from aaitk.scoring.results import headline
from aaitk.scoring.summary import Scores

MOST_BY_DEFAULT = 8  # jobs or threads


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("stage", choices=["check", *"02345678"])
    for name in ("recipe-dir", "work-dir"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    for name in ("conf", "train-set", "valid-set", "test-sets"):
        parser.add_argument(f"--{name}", required=True)
    for name in ("set", "sweep"):
        parser.add_argument(f"--{name}", action="append", default=[])
    for name in ("tag", "split", *Resources.model_fields):
        parser.add_argument(f"--{name.replace('_', '-')}", default="")


def run(args: argparse.Namespace) -> None:
    # A --sweep that sets no key names a file of tables.
    studies, sweeps = ([each for each in args.sweep if ("=" in each) == sets] for sets in (False, True))
    before_data = args.stage in ("check", "0")  # the folds come with stage 1
    data_dir = args.work_dir / "data"
    if not before_data:
        prepare_again_if_changed(data_dir, check_quality)
        if args.split:
            require_split(data_dir, args.split)
    request = Request(
        args.recipe_dir,
        args.work_dir,
        args.conf,
        args.set,
        sweeps,
        args.tag,
        args.train_set,
        args.valid_set,
        _test_sets(args.test_sets, data_dir),
        leave_one_out=args.split == "loso" and not before_data,
    )
    if not before_data:
        require_assignments(data_dir, request.corpus_assignments)
    if len(studies) > 1:
        raise AaitkError(f"--sweep {studies[1]}: write key=value,value; only one sweep may be a file of tables")
    plan = StudyPlan(studies[0], request) if studies else request
    experiments, is_sweep = plan.experiments(), bool(args.sweep) or args.split == "loso"
    resources = _resources(args, is_sweep)
    if args.stage == "0":
        systems = [experiment.system for experiment in experiments]
        teachers = [teacher_of(system, args.recipe_dir) for system in systems]
        systems += [teacher for teacher in teachers if isinstance(teacher, System)]
        models = {teacher for teacher in teachers if isinstance(teacher, Path)}
        models |= {find_model(system.guide.model) for system in systems if system.guide and system.targets.measured}
        taught_through = (Model.load(path).card.system.encoder for path in models)
        encoders = [*(system.encoder for system in systems), *(own for own in taught_through if own and own.revision)]
        for name, revision in {(encoder.name, encoder.revision) for encoder in encoders if encoder}:
            print(f"The encoder {name} is in {fetch(name, revision)}")
    elif args.stage == "check":
        for experiment in experiments:
            experiment.start_of(experiment.system)
            teacher_of(experiment.system, args.recipe_dir)
        if resources.ngpu and _runs_here(resources.cmd):
            from aaitk.training.workers import require_gpus

            require_gpus(resources.ngpu)
    else:
        require_current(data_dir, (name for experiment in experiments for name in experiment.sets_with_targets))
        home = plan.comparison_folder if is_sweep else experiments[0].folder
        stage, log_folder = int(args.stage), home.resolve() / "log"
        experiments = with_pupils(experiments, args.recipe_dir, stage, resources, log_folder)
        Pipeline(experiments, resources, log_folder).run(stage)
    if args.stage == "8" and is_sweep:
        with keeping_edits():
            print(f"\n{_compare(plan)}\nThe tables and their plots are in {home}")
    elif args.stage == "8":
        _show_results(experiments[0])


def _test_sets(names: str, data_dir: Path) -> list[str]:
    """A name such as `test*` stands for the sets that match it, bar those that only enrol speakers."""
    sets = []
    for name in names.replace(",", " ").split():
        found = [path.parent.name for path in sorted(data_dir.glob(f"{name}/utt2spk"))] if "*" in name else [name]
        sets += [each for each in found if each == name or not each.endswith("_enrol")]
    return sets


def _compare(plan: Request | StudyPlan) -> str:
    if isinstance(plan, StudyPlan):
        return plan.report()
    comparison = Comparison([experiment.folder for experiment in plan.experiments()])
    markdown = comparison.markdown({})
    comparison.save(plan.comparison_folder, markdown)
    return markdown


def _resources(args: argparse.Namespace, is_sweep: bool) -> Resources:
    given = {name: getattr(args, name) for name in Resources.model_fields if getattr(args, name)}
    asked = validate(given, Resources, "run.sh")
    cores = min(usable_cores(), MOST_BY_DEFAULT)
    processes = asked.ngpu or asked.processes
    # Side by side, runs of one thread each get more from the cores than one after another with all of them.
    defaults = {"nj": cores, "threads": 1 if is_sweep else max(1, cores // processes)}
    return Resources.model_validate(defaults | given | {"processes": processes})


def _runs_here(cmd: str) -> bool:
    """A queue's login node need have no GPU."""
    return ("aaitk run" in cmd and "slurm" not in cmd) or "run.pl" in cmd


def _show_results(experiment: Experiment) -> None:
    print(f"\n{headline(Scores.model_validate_json(read_text(experiment.folder / 'scores.json')))}\n")
    print(f"Scores by channel and speaker, and pictures: {experiment.folder / 'RESULTS.md'}")
    data = experiment.data(experiment.scored_sets[-1])
    utterance = data.utterances[0]
    audio = data.tables["wav.scp"].get(utterance, "")
    program = Path(sys.executable).with_name("aaitk")
    words = [str(program) if program.exists() else shutil.which("aaitk") or "aaitk", "invert"]
    words += [str(experiment.folder / MODEL_FILE), audio if Path(audio).is_file() else "YOUR_AUDIO.wav"]
    if experiment.system.needs_transcripts:
        words += ["--transcript", data.tables.get("text", {}).get(utterance, "WHAT WAS SAID")]
    print(f"\nNext, invert a recording:\n  {shlex.join([*words, '--out', str(experiment.folder / 'inverted')])}")

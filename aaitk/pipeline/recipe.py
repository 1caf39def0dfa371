"""One stage of a recipe, from run.sh's options to what it prints."""

import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from aaitk.config.loading import validate
from aaitk.config.system import System
from aaitk.corpora.preparation.prepare import prepare_again_if_changed, require_current, require_made_with
from aaitk.inference.lookup import find_model
from aaitk.inference.model import TrainedModel
from aaitk.io.overwrite import keeping_edits
from aaitk.io.text import read_text
from aaitk.lazy import usable_cores
from aaitk.nn.encoders.source import fetch
from aaitk.pipeline.distillation import teacher_of, with_pupils
from aaitk.pipeline.experiment import MODEL_FILE, Experiment, Resources
from aaitk.pipeline.plan import Request, plan_of
from aaitk.pipeline.stages import Pipeline
from aaitk.scoring.results import headline
from aaitk.scoring.summary import Scores

MOST_BY_DEFAULT = 8  # jobs or threads


def run_stage(stage: str, request: Request, split: str, asked: Mapping[str, str]) -> None:
    """`stage` is a number, or `check` to test the options alone. `asked` are the resources that were given."""
    data_dir, is_sweep = request.work_dir / "data", bool(request.sweeps) or split == "loso"
    if stage not in ("check", "0"):  # the folds come with stage 1
        prepare_again_if_changed(data_dir, check_quality)
        require_made_with(data_dir, split, request.corpus_assignments)
        request = replace(request, leave_one_out=split == "loso")
    resources = _resources(asked, is_sweep)
    plan = plan_of(replace(request, test_sets=_test_sets(request.test_sets, data_dir), resources=resources))
    experiments = plan.experiments()
    if stage == "check":
        _check(experiments, request.recipe_dir, resources)
    elif stage == "0":
        _fetch_encoders([each.system for each in experiments], request.recipe_dir)
    else:
        require_current(data_dir, (name for experiment in experiments for name in experiment.sets_with_targets))
        home = plan.comparison_folder if is_sweep else experiments[0].folder
        logs = home.resolve() / "log"
        experiments = with_pupils(experiments, request.recipe_dir, int(stage), logs)
        Pipeline(experiments, logs).run(int(stage))
    if stage == "8" and is_sweep:
        with keeping_edits():
            print(f"\n{plan.report()}\nThe tables and their plots are in {home}")
    elif stage == "8":
        _show_results(experiments[0])


def check_quality(data_dir: Path, out: Path) -> None:
    """Of stage 1."""
    from aaitk.report.quality_plots import check  # not needed when nothing has changed

    print(check(data_dir, out, overwrite=True).summary())
    print(f"Every finding, the masks and the pictures are in {out}")


def _check(experiments: Sequence[Experiment], recipe: Path, resources: Resources) -> None:
    for experiment in experiments:
        experiment.start_of(experiment.system)
        teacher_of(experiment.system, recipe)
    runs_here = ("aaitk run" in resources.cmd and "slurm" not in resources.cmd) or "run.pl" in resources.cmd
    if resources.ngpu and runs_here:  # a queue's login node need have no GPU
        from aaitk.training.workers import require_gpus

        require_gpus(resources.ngpu)


def _fetch_encoders(systems: list[System], recipe: Path) -> None:
    teachers = [teacher_of(system, recipe) for system in systems]
    systems += [teacher for teacher in teachers if isinstance(teacher, System)]
    models = {teacher for teacher in teachers if isinstance(teacher, Path)}
    models |= {find_model(system.guide.model) for system in systems if system.guide and system.targets.measured}
    taught_through = (TrainedModel.load(path).card.system.encoder for path in models)
    encoders = [*(system.encoder for system in systems), *(own for own in taught_through if own and own.revision)]
    for name, revision in {(encoder.name, encoder.revision) for encoder in encoders if encoder}:
        print(f"The encoder {name} is in {fetch(name, revision)}")


def _test_sets(names: Sequence[str], data_dir: Path) -> list[str]:
    """A name such as `test*` stands for the sets that match it, bar those that only enrol speakers."""
    sets = []
    for name in names:
        found = [path.parent.name for path in sorted(data_dir.glob(f"{name}/utt2spk"))] if "*" in name else [name]
        sets += [each for each in found if each == name or not each.endswith("_enrol")]
    return sets


def _resources(given: Mapping[str, str], is_sweep: bool) -> Resources:
    asked, cores = validate(given, Resources, "run.sh"), min(usable_cores(), MOST_BY_DEFAULT)
    processes = asked.ngpu or asked.processes
    # Side by side, runs of one thread each get more from the cores than one after another with all of them.
    defaults = {"nj": cores, "threads": 1 if is_sweep else max(1, cores // processes)}
    return Resources.model_validate({**defaults, **given, "processes": processes})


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

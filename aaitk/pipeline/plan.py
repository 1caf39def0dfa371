"""From a recipe's options to the experiments that they ask for, and the tables of a sweep or a study."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice, product
from pathlib import Path

from pydantic import Field

from aaitk.config.base import Settings, plain_key
from aaitk.config.loading import load_settings
from aaitk.config.lookup import find_config, load_system
from aaitk.errors import AaitkError
from aaitk.io.atomic import write_text
from aaitk.io.derived import fingerprint
from aaitk.pipeline.comparison import Comparison
from aaitk.pipeline.experiment import Experiment, Resources
from aaitk.scoring.results import escape

MAX_EXPERIMENTS = 1000  # each holds a lock, and a process may usually open 1024 files
MAX_NAME_BYTES = 120
SHARED_FOLDERS = ("align", "trained")
OF_THE_CORPUS = "corpus."  # begins a key that is for stage 1


@dataclass(frozen=True)
class Request:
    recipe_dir: Path
    work_dir: Path
    conf: str
    assignments: Sequence[str] = ()  # "key=value"
    sweeps: Sequence[str] = ()  # "key=value,value", where the key may be `conf`
    tag: str = ""
    train_set: str = "train"
    valid_set: str = "valid"
    test_sets: Sequence[str] = ("test",)
    leave_one_out: bool = False
    resources: Resources = Resources()

    def experiments(self) -> list[Experiment]:
        """Every combination of the swept values, for every fold."""
        axes = [_axis(sweep) for sweep in self.sweeps]
        combinations = list(islice(product(*axes, self._folds()), MAX_EXPERIMENTS + 1))
        if len(combinations) > MAX_EXPERIMENTS:
            raise AaitkError(f"the sweep has more than {MAX_EXPERIMENTS} experiments; split it")
        experiments = [self._experiment(swept, fold) for *swept, fold in combinations]
        names = [experiment.name for experiment in experiments]
        for name in names:
            if names.count(name) > 1 or name in SHARED_FOLDERS:
                raise AaitkError(f"exp/{name} would have two uses; rename the config, or drop the repeated value")
        return experiments

    @property
    def corpus_assignments(self) -> list[str]:
        return [each.removeprefix(OF_THE_CORPUS) for each in self.assignments if each.startswith(OF_THE_CORPUS)]

    @property
    def comparison_folder(self) -> Path:
        keys = [sweep.partition("=")[0] for sweep in self.sweeps] + ["loso"] * self.leave_one_out
        conf = [] if "conf" in keys else [Path(self.conf).stem]
        return self.work_dir / "exp" / _name("sweep", *conf, *([self.tag] if self.tag else self.assignments), *keys)

    def report(self) -> str:
        """Writes RESULTS.md and its picture, and returns its table."""
        comparison = Comparison([experiment.folder for experiment in self.experiments()])
        comparison.save(self.comparison_folder, markdown := comparison.markdown({}))
        return markdown

    def _folds(self) -> list[str]:
        if not self.leave_one_out:
            return [""]
        folders = sorted(table.parent for table in (self.work_dir / "data").glob("loso_*_train/utt2spk"))
        if not folders:
            raise AaitkError(f"{self.work_dir / 'data'} has no leave-one-out folds; run stage 1 with --split loso")
        return [folder.name.removeprefix("loso_").removesuffix("_train") for folder in folders]

    def _experiment(self, swept: Sequence[str], fold: str) -> Experiment:
        conf = next((each.removeprefix("conf=") for each in swept if each.startswith("conf=")), self.conf)
        swept = [each for each in swept if not each.startswith("conf=")]
        path = find_config(conf, [Path(), self.recipe_dir])
        tags = [*([self.tag] if self.tag else self.assignments), *swept]
        assignments = [each for each in self.assignments if not each.startswith(OF_THE_CORPUS)]
        return Experiment(
            name=_name(path.stem, *tags, fold and f"loso_{fold}"),
            label=_name(path.stem, *(tag for tag in tags if not tag.startswith("seed="))),
            fold=fold,
            work_dir=self.work_dir.resolve(),
            system=load_system(path, self.recipe_dir, [*assignments, *swept]),
            train_set=f"loso_{fold}_train" if fold else self.train_set,
            valid_set=f"loso_{fold}_valid" if fold else self.valid_set,
            test_sets=(f"loso_{fold}_test",) if fold else tuple(self.test_sets),
            resources=self.resources,
        )


def _axis(sweep: str) -> list[str]:
    key, equals, values = sweep.partition("=")
    listed = [value.strip() for value in re.findall(r"(?:\[[^]]*]|[^,])+", values)]  # a [list] keeps its commas
    if not equals or not listed:
        raise AaitkError(f"--sweep {sweep}: write key=value,value, such as seed=0,1,2 or conf=tcn128,tcn256")
    if plain_key(key).startswith(OF_THE_CORPUS):
        raise AaitkError(f"--sweep {sweep}: a sweep has one set of data; --set each value in a --work-dir of its own")
    return [f"{plain_key(key)}={value}" for value in listed]


def _name(*parts: str) -> str:
    name = re.sub(r"[^\w.=+-]+", "-", "_".join(filter(None, parts)))
    return name if len(name.encode()) <= MAX_NAME_BYTES else f"{name[: MAX_NAME_BYTES // 3]}_{fingerprint(name)}"


class StudyRow(Settings):
    conf: str
    set: str = ""  # one key=value
    against: str = ""  # the `conf` of the row that this one is tested against; by default the first row
    published: tuple[str, str] | None = None  # RMSE and PCC, as printed


class StudyTable(Settings):
    title: str
    rows: tuple[StudyRow, ...] = Field(min_length=1)


class StudyFigure(Settings):
    title: str
    confs: tuple[str, ...] = Field(min_length=1)
    channels: tuple[str, ...] = Field(min_length=1)  # those that the corpus has are drawn


class Study(Settings):
    title: str
    note: str = ""
    paper_protocol: bool = False  # also give the scores of the `paper` protocol
    seen_speakers_too: bool = False  # with --split loso, also make the tables of the split by text
    tables: tuple[StudyTable, ...] = Field(min_length=1)
    figure: StudyFigure | None = None


class StudyPlan:
    def __init__(self, name: str, request: Request) -> None:
        """Any sweeps of `request`, such as one over seeds, apply to every row."""
        path = find_config(name, [Path(), request.recipe_dir])
        self.study, self.request = load_settings(path, Study), request
        self.comparison_folder = replace(request, conf=path.stem).comparison_folder
        self._parts = {"": request}  # by what is added to a table's title
        if self.study.seen_speakers_too and request.leave_one_out:
            self._parts = {": seen speakers": replace(request, leave_one_out=False), ": unseen speakers": request}

    def experiments(self) -> list[Experiment]:
        rows = [row for table in self.study.tables for row in table.rows]
        rows += [StudyRow(conf=conf) for conf in (self.study.figure.confs if self.study.figure else ())]
        runs = (each for request in self._parts.values() for row in rows for each in _runs(row, request))
        return list({each.name: each for each in runs}.values())

    def report(self) -> str:
        """Writes RESULTS.md and its pictures, and returns its text."""
        sections = [f"# {escape(self.study.title)}", escape(self.study.note)]
        for number, (table, (ending, request)) in enumerate(product(self.study.tables, self._parts.items()), 1):
            sections.append(f"## {escape(table.title)}{ending}")
            for name in ["test"] if request.leave_one_out else request.test_sets or [request.valid_set]:
                sections += self._table(table, request, name, f"table{number}_{name}.png")
        if figure := self.study.figure:
            from aaitk.pipeline.evaluation import draw_example  # matplotlib is slow to import

            shown = {conf: _runs(StudyRow(conf=conf), self.request)[0] for conf in figure.confs}
            first = shown[figure.confs[0]]
            channels = [name for name in figure.channels if name in first.channels] or first.channels[:1]
            set_name = (*first.test_sets, first.valid_set)[0]
            draw_example(self.comparison_folder / "trajectories.png", shown, set_name, channels)
            sections += [f"## {escape(figure.title)}", "![trajectories](trajectories.png)"]
        text = "\n\n".join(section.strip() for section in sections if section) + "\n"
        write_text(self.comparison_folder / "RESULTS.md", text)
        return text

    def _table(self, table: StudyTable, request: Request, set_name: str, picture: str) -> list[str]:
        runs = {row: _runs(row, request) for row in table.rows}
        folders = [each.folder for own in runs.values() for each in own]
        comparison = Comparison(folders, set_name)
        labels = {row: own[0].label for row, own in runs.items()}
        baselines = {labels[row]: _runs(StudyRow(conf=row.against), request)[0].label for row in runs if row.against}
        extras: dict[str, dict[str, str]] = {}
        if self.study.paper_protocol:
            flattered = Comparison(folders, set_name, "paper").rows
            extras["paper protocol"] = {row.label: f"{row.cell('rmse')} / {row.cell('pcc')}" for row in flattered}
        if published := {labels[row]: " / ".join(row.published) for row in runs if row.published}:
            extras["published"] = published
        comparison.draw(self.comparison_folder / picture)
        return [comparison.markdown(baselines, extras), f"![{escape(table.title)}]({picture})"]


def plan_of(request: Request) -> Request | StudyPlan:
    """A sweep that sets no key names a file of tables, such as `conf/papers/*.yaml`."""
    studies, sweeps = ([each for each in request.sweeps if ("=" in each) == sets] for sets in (False, True))
    if len(studies) > 1:
        raise AaitkError(f"--sweep {studies[1]}: write key=value,value; only one sweep may be a file of tables")
    return StudyPlan(studies[0], replace(request, sweeps=sweeps)) if studies else request


def _runs(row: StudyRow, request: Request) -> list[Experiment]:
    return replace(request, conf=row.conf, sweeps=[*filter(None, [row.set]), *request.sweeps]).experiments()

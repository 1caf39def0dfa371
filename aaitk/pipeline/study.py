"""A sweep read from a file such as `conf/papers/*.yaml`: several tables of systems, and a figure."""

from dataclasses import replace
from itertools import product
from pathlib import Path

from pydantic import Field

from aaitk.config.base import Settings
from aaitk.config.loading import load_settings
from aaitk.config.lookup import find_config
from aaitk.io.atomic import write_text
from aaitk.pipeline.comparison import Comparison
from aaitk.pipeline.experiment import Experiment
from aaitk.pipeline.plan import Request
from aaitk.scoring.results import escape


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
            from aaitk.pipeline.pictures import draw_example  # matplotlib is slow to import

            shown = {conf: _runs(StudyRow(conf=conf), self.request)[0] for conf in figure.confs}
            first = shown[figure.confs[0]]
            channels = [name for name in figure.channels if name in first.channels] or first.channels[:1]
            draw_example(
                self.comparison_folder / "trajectories.png", shown, (*first.test_sets, first.valid_set)[0], channels
            )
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


def _runs(row: StudyRow, request: Request) -> list[Experiment]:
    return replace(request, conf=row.conf, sweeps=[*filter(None, [row.set]), *request.sweeps]).experiments()

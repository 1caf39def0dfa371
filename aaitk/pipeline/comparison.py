"""One table and one plot from finished experiments. Runs that differ only in seed or fold share a row."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from aaitk.errors import AaitkError
from aaitk.io.text import read_text
from aaitk.pipeline.experiment import Experiment
from aaitk.report.results import data_conditions, escape, table
from aaitk.scoring.metrics import PairedDifference, paired_difference
from aaitk.scoring.summary import Scores, Summary, UtteranceScore, read_scores
from aaitk.storage.atomic import write_text


@dataclass(frozen=True)
class Run:
    experiment: Experiment
    scores: Scores
    set_name: str
    summary: Summary
    utterances: list[UtteranceScore]

    @classmethod
    def load(cls, folder: Path, set_name: str | None, protocol: str) -> "Run":
        experiment = Experiment.load(folder)
        scores = Scores.model_validate_json(read_text(folder / "scores.json"))
        name = set_name or (experiment.test_sets or [experiment.valid_set])[0]
        if set_name and experiment.fold:
            name = f"loso_{experiment.fold}_{set_name}"
        if name not in scores.sets:
            raise AaitkError(f"{folder} was not scored on {name}; it has {', '.join(scores.sets)}")
        rows = [row for row in read_scores(folder / "utterance_scores.csv") if row[:2] == (name, protocol)]
        return cls(experiment, scores, name, getattr(scores.sets[name], protocol), rows)


@dataclass
class Row:
    label: str
    runs: list[Run] = field(default_factory=list)

    def figures(self, name: str) -> list[float]:
        return [getattr(run.summary, name) for run in self.runs]

    def cell(self, name: str) -> str:
        """The mean over folds, with its standard deviation over seeds where there are several."""
        by_seed = defaultdict(list)
        for run, figure in zip(self.runs, self.figures(name), strict=True):
            by_seed[run.experiment.system.seed].append(figure)
        means = [np.mean(figures) for figures in by_seed.values()]
        return f"{np.mean(means):.3f}" + (f" ± {np.std(means, ddof=1):.3f}" if len(means) > 1 else "")

    def errors(self) -> dict[tuple[str, str, str], float]:
        """RMSE by (utterance, speaker, text), averaged over seeds."""
        errors = defaultdict(list)
        for run in self.runs:
            for row in run.utterances:
                errors[row.utterance, row.speaker, row.text].append(row.rmse)
        return {key: float(np.mean(each)) for key, each in errors.items()}

    def minus(self, baseline: "Row") -> PairedDifference | None:
        own, other = self.errors(), baseline.errors()
        shared = [key for key in own if key in other]
        if baseline is self or len(shared) < 2:
            return None
        _, speakers, texts = zip(*shared, strict=True)
        return paired_difference(np.array([own[key] - other[key] for key in shared]), speakers, texts)


def _test_cells(difference: PairedDifference) -> tuple[str, str]:
    low, high = difference.interval
    p_value = "<0.001" if difference.p_value < 0.001 else f"{difference.p_value:.3f}".replace("nan", "")
    return f"{difference.mean:+.3f} ({low:+.3f} to {high:+.3f})", p_value


class Comparison:
    def __init__(self, folders: Sequence[Path], set_name: str | None = None, protocol: str = "strict") -> None:
        self.protocol = protocol
        rows: dict[tuple[str, str], Row] = {}
        for folder in dict.fromkeys(folder.resolve() for folder in folders):
            run = Run.load(folder, set_name, protocol)
            experiment = run.experiment
            system = experiment.system.model_dump_json(exclude={"seed"})
            key = system, str(experiment.work_dir) if experiment.fold else f"{run.scores.training_data} {run.set_name}"
            rows.setdefault(key, Row(experiment.label)).runs.append(run)
        self.rows = list(rows.values())
        self.runs = [run for row in self.rows for run in row.runs]

    def markdown(self, baselines: Mapping[str, str], extras: Mapping[str, Mapping[str, str]] | None = None) -> str:
        """`baselines` maps patterns of row labels to the row they are tested against; by default it is the first.

        `extras` are further columns, each with its cells by row label.
        """
        differences, tests = [], []
        for row in self.rows:
            baseline = self._baseline(row, baselines)
            if difference := row.minus(baseline):
                differences.append(difference)
            tests.append((baseline.label, *_test_cells(difference)) if difference else ("", "", ""))
        columns = {
            "system": [row.label for row in self.rows],
            "parameters": [f"{row.runs[0].scores.parameters / 1e6:.2f} M" for row in self.rows],
            "seeds": [str(len({run.experiment.system.seed for run in row.runs})) for row in self.rows],
            "input": ["with transcript" if row.runs[0].scores.uses_transcripts else "audio" for row in self.rows],
            "RMSE mm": [row.cell("rmse") for row in self.rows],
            "PCC": [row.cell("pcc") for row in self.rows],
        }
        counts = [str(len(row.errors())) for row in self.rows]
        if len(set(counts)) > 1:  # a system that needs transcripts passes over utterances with none
            columns["utterances scored"] = counts
        if differences:
            names = "against", "RMSE difference (95% interval)", "t-test p"
            columns |= dict(zip(names, map(list, zip(*tests, strict=True)), strict=True))
        columns |= {name: [cells.get(row.label, "") for row in self.rows] for name, cells in (extras or {}).items()}
        sections = [escape(self.caption) + ".", table(list(columns), zip(*columns.values(), strict=True))]
        if differences:
            note = (
                "The t-test takes utterances as independent and overclaims; the interval resamples speakers and texts."
            )
            if few := next((each for each in differences if each.has_few_clusters), None):
                note += f" With so few of them ({few.speakers} and {few.texts}), it is rough too."
            sections.append(note)
        if folds := [run for run in self.runs if run.experiment.fold]:
            figures = (
                [run.experiment.name, run.experiment.fold, f"{run.summary.rmse:.3f}", f"{run.summary.pcc:.3f}"]
                for run in folds
            )
            sections.append(table(["fold", "left out", "RMSE mm", "PCC"], figures))
        return "\n\n".join(sections) + "\n"

    @property
    def caption(self) -> str:
        described = dict.fromkeys(
            f"{'mean over folds' if run.experiment.fold else f'set {run.set_name}'}: "
            + data_conditions(run.scores.sets[run.set_name])
            for run in self.runs
        )
        return f"Protocol {self.protocol}; {'; '.join(described)}"

    def draw(self, path: Path) -> None:
        from aaitk.report.plots import draw_comparison  # matplotlib is slow to import

        rmse, pcc = ([row.figures(name) for row in self.rows] for name in ("rmse", "pcc"))
        draw_comparison(path, [row.label for row in self.rows], rmse, pcc, self.caption)

    def save(self, folder: Path, markdown: str) -> None:
        self.draw(folder / "comparison.png")
        write_text(folder / "RESULTS.md", f"# {escape(folder.name)}\n\n{markdown}\n![comparison](comparison.png)\n")

    def _baseline(self, row: Row, baselines: Mapping[str, str]) -> Row:
        label = next((name for pattern, name in baselines.items() if fnmatchcase(row.label, pattern)), None)
        for candidate in self.rows:
            if label in (None, candidate.label):
                return candidate
        raise AaitkError(
            f"there is no row {label} to test against; the rows are {', '.join(r.label for r in self.rows)}"
        )

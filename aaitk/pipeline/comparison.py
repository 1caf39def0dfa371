"""One table and one plot from finished experiments, and from the files of `aaitk score`.

Runs that differ only in seed or fold share a row.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

import numpy as np

from aaitk.errors import AaitkError
from aaitk.io.atomic import write_text
from aaitk.io.text import read_text
from aaitk.pipeline.experiment import Experiment
from aaitk.scoring.metrics import PairedDifference, paired_difference
from aaitk.scoring.recordings import Recording, paired
from aaitk.scoring.results import data_conditions, escape, table
from aaitk.scoring.summary import Assessment, Scores, Summary, UtteranceScore, read_scores

Said = tuple[str, str, str]  # utterance, speaker and text


@dataclass(frozen=True)
class Run:
    label: str
    row: tuple[str, ...]  # what runs of one row share
    summary: Summary
    utterances: list[UtteranceScore]
    conditions: str
    parameters: int | None
    input: str = ""
    experiment: Experiment | None = None
    set_name: str = ""

    @classmethod
    def load(cls, path: Path, set_name: str | None, protocol: str) -> "Run":
        folder = path.parent if path.is_file() and path.name == "scores.json" else path
        if path.suffix.lower() in (".safetensors", ".onnx"):
            raise AaitkError(f"{path} is a model; give its experiment's folder, or a JSON file from `aaitk score`")
        if (folder / "experiment.json").is_file() or not (path.is_file() or (path / "scores.json").is_file()):
            return cls._of_experiment(folder.resolve(), set_name, protocol)
        if protocol != "strict":
            raise AaitkError(f"{path} has no scores under the protocol {protocol}; compare it under strict")
        return cls._of_file(path if path.is_file() else path / "scores.json")

    @classmethod
    def _of_experiment(cls, folder: Path, set_name: str | None, protocol: str) -> "Run":
        experiment = Experiment.load(folder)
        scores = Scores.model_validate_json(read_text(folder / "scores.json"))
        name = set_name or (experiment.test_sets or [experiment.valid_set])[0]
        if set_name and experiment.fold:
            name = f"loso_{experiment.fold}_{set_name}"
        if name not in scores.sets:
            raise AaitkError(f"{folder} was not scored on {name}; it has {', '.join(scores.sets)}")
        data = str(experiment.work_dir) if experiment.fold else f"{scores.training_data} {name}"
        return cls(
            experiment.label,
            (experiment.system.model_dump_json(exclude={"seed"}), data),
            getattr(scores.sets[name], protocol),
            [row for row in read_scores(folder / "utterance_scores.csv") if row[:2] == (name, protocol)],
            f"{'mean over folds' if experiment.fold else f'set {name}'}: {data_conditions(scores.sets[name])}",
            scores.parameters,
            "with transcript" if scores.uses_transcripts else "audio",
            experiment,
            name,
        )

    @classmethod
    def _of_file(cls, path: Path) -> "Run":
        try:
            scores = Assessment.model_validate_json(read_text(path))
        except ValueError as error:
            raise AaitkError(f"{path} is not as `aaitk score` writes it; score the predictions again") from error
        if not scores.by_recording:
            raise AaitkError(f"{path} has no scores against EMA; give `aaitk score` the measurements too")
        rows = [
            UtteranceScore("", "strict", name, own.talker, own.text, own.rmse, own.pcc)
            for name, own in scores.by_recording.items()
        ]
        conditions = f"scored against {Path(scores.measured).name}" + ", SYNTHETIC data" * scores.synthetic
        return cls(path.as_posix(), (str(path.resolve()),), scores, rows, conditions, scores.parameters)

    @property
    def seed(self) -> int | None:
        return self.experiment.system.seed if self.experiment else None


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
            by_seed[run.seed].append(figure)
        means = [np.mean(figures) for figures in by_seed.values()]
        if np.isnan(means).any():
            return ""
        return f"{np.mean(means):.3f}" + (f" ± {np.std(means, ddof=1):.3f}" if len(means) > 1 else "")

    def by_utterance(self, name: str) -> dict[Said, float]:
        """`rmse` or `pcc`, averaged over seeds."""
        figures = defaultdict(list)
        for run in self.runs:
            for row in run.utterances:
                figures[row.utterance, row.speaker, row.text].append(getattr(row, name))
        return {key: float(np.mean(each)) for key, each in figures.items()}

    @property
    def channels(self) -> set[str]:
        return set(self.runs[0].summary.channels_in_mean)

    def meets(self, other: "Row") -> bool:
        return bool(_same_utterances(list(self.by_utterance("pcc")), list(other.by_utterance("pcc"))))

    def minus(self, baseline: "Row", name: str = "rmse") -> PairedDifference | None:
        own, other = self.by_utterance(name), baseline.by_utterance(name)
        if self.runs[0].experiment and baseline.runs[0].experiment:
            shared = [(key, key) for key in own if key in other]
        else:
            shared = _same_utterances(list(own), list(other)) if self.channels == baseline.channels else []
        if baseline is self or len(shared) < 2:
            return None
        # The side that knows the texts has fewer of them, since a recording with none counts as its own.
        clusters = min(zip(*shared, strict=True), key=lambda side: len({text for _, _, text in side}))
        _, speakers, texts = zip(*clusters, strict=True)
        return paired_difference(np.array([own[ours] - other[theirs] for ours, theirs in shared]), speakers, texts)


def _same_utterances(ours: Sequence[Said], theirs: Sequence[Said]) -> list[tuple[Said, Said]]:
    """A file's name may lack the speaker, with which a recipe's key begins."""
    here, there = ([Recording(key[0], partial(tuple, key), talker=key[1]) for key in side] for side in (ours, theirs))
    keys = dict(zip([*here, *there], [*ours, *theirs], strict=True))
    return [(keys[first], keys[second]) for first, second in paired(here, there).pairs.items()]


def _test_cells(difference: PairedDifference) -> tuple[str, str]:
    low, high = difference.interval
    p_value = "<0.001" if difference.p_value < 0.001 else f"{difference.p_value:.3f}".replace("nan", "")
    return f"{difference.mean:+.3f} ({low:+.3f} to {high:+.3f})", p_value


class Comparison:
    def __init__(self, folders: Sequence[Path], set_name: str | None = None, protocol: str = "strict") -> None:
        self.protocol = protocol
        rows: dict[tuple[str, ...], Row] = {}
        for path in {path.resolve(): path for path in folders}.values():
            run = Run.load(path, set_name, protocol)
            rows.setdefault(run.row, Row(run.label)).runs.append(run)
        self.rows = list(rows.values())
        self.runs = [run for row in self.rows for run in row.runs]

    def markdown(self, baselines: Mapping[str, str], extras: Mapping[str, Mapping[str, str]] | None = None) -> str:
        """`baselines` maps patterns of row labels to the row they are tested against; by default it is the first.

        `extras` are further columns, each with its cells by row label.
        """
        differences, tests, unrelated = [], [], []
        tested = "rmse" if all(row.cell("rmse") for row in self.rows) else "pcc"
        for row in self.rows:
            baseline = self._baseline(row, baselines)
            if difference := row.minus(baseline, tested):
                differences.append(difference)
            elif not (row.runs[0].experiment and baseline.runs[0].experiment) and not row.meets(baseline):
                unrelated.append(
                    f"{row.label} and {baseline.label} share no recording, so their figures do not compare."
                )
            tests.append((baseline.label, *_test_cells(difference)) if difference else ("", "", ""))
        columns = {
            "system": [row.label for row in self.rows],
            "parameters": [f"{count / 1e6:.2f} M" if (count := row.runs[0].parameters) else "" for row in self.rows],
            "seeds": [str(len({run.seed for run in row.runs} - {None}) or "") for row in self.rows],
            "input": [row.runs[0].input for row in self.rows],
            "RMSE mm": [row.cell("rmse") for row in self.rows],
            "PCC": [row.cell("pcc") for row in self.rows],
        }
        counts = [str(len(row.by_utterance("pcc"))) for row in self.rows]
        if len(set(counts)) > 1:  # a system that needs transcripts passes over utterances with none
            columns["utterances scored"] = counts
        mixed = len({frozenset(row.channels) for row in self.rows}) > 1 and not all(run.experiment for run in self.runs)
        if mixed:
            columns["channels in the mean"] = [str(len(row.channels)) for row in self.rows]
        if differences:
            names = "against", f"{tested.upper()} difference (95% interval)", "t-test p"
            columns |= dict(zip(names, map(list, zip(*tests, strict=True)), strict=True))
        columns |= {name: [cells.get(row.label, "") for row in self.rows] for name, cells in (extras or {}).items()}
        sections = [escape(self.caption) + ".", table(list(columns), zip(*columns.values(), strict=True))]
        if differences:
            note = (
                "Trust the interval, which resamples speakers and texts. "
                "The t-test treats utterances as independent, so its p is often too small."
            )
            if few := next((each for each in differences if each.has_few_clusters), None):
                note += f" With so few speakers and texts ({few.speakers} and {few.texts}), the interval is rough too."
            sections.append(note)
        sections += map(escape, unrelated)
        if mixed:
            sections.append("Means over different channels are not tested; choose them with `aaitk score --mean-of`.")
        if figures := [
            [run.experiment.name, run.experiment.fold, f"{run.summary.rmse:.3f}", f"{run.summary.pcc:.3f}"]
            for run in self.runs
            if run.experiment and run.experiment.fold
        ]:
            sections.append(table(["fold", "left out", "RMSE mm", "PCC"], figures))
        return "\n\n".join(sections) + "\n"

    @property
    def caption(self) -> str:
        described = dict.fromkeys(run.conditions for run in self.runs)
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

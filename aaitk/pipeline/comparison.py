"""One table and one plot from finished experiments, and from the files of `aaitk score`.

Runs that differ only in seed or fold share a row.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from aaitk.data.names import paired
from aaitk.data.recording import Recording
from aaitk.errors import AaitkError, counted
from aaitk.io.atomic import write_text
from aaitk.io.text import read_text
from aaitk.pipeline.experiment import Experiment
from aaitk.scoring.results import data_conditions, escape, table
from aaitk.scoring.significance import FEW_CLUSTERS, PairedDifference, paired_difference, seed_luck
from aaitk.scoring.summary import Assessment, Scores, Summary, UtteranceScore, read_scores

Said = tuple[str, str, str]  # utterance, speaker and text; "" for a text that is unknown


@dataclass(frozen=True)
class Run:
    label: str
    row: tuple[object, ...]  # what runs of one row share
    seed: object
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
            experiment.system.seed,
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
        how = conditions, scores.lowpass_hz, scores.why_no_rmse, *scores.channels_in_mean, *scores.by_recording
        row = scores.training or path.resolve(), *how
        return cls(path.as_posix(), row, scores.seed, scores, rows, conditions, scores.parameters)


@dataclass
class Row:
    label: str
    runs: list[Run] = field(default_factory=list)

    def figures(self, name: str) -> list[float]:
        return [getattr(run.summary, name) for run in self.runs]

    def by_seed(self, name: str, channel: str = "") -> list[float]:
        """`rmse` or `pcc`, averaged over folds. The mean over channels stands in for one that a fold lacks."""
        figures = defaultdict(list)
        for run in self.runs:
            figures[run.seed].append(getattr(run.summary.by_channel.get(channel, run.summary), name))
        return [float(np.mean(each)) for each in figures.values()]

    def by_utterance(self, name: str) -> dict[Said, float]:
        """Averaged over seeds."""
        figures = defaultdict(list)
        for row in (row for run in self.runs for row in run.utterances):
            text = row.text * (row.text != row.utterance)  # 0.2.0 stored the name in place of an unknown text
            figures[row.utterance, row.speaker, text].append(getattr(row, name))
        return {key: float(np.mean(each)) for key, each in figures.items()}

    def cell(self, name: str) -> str:
        """With the standard deviation over seeds, where there are several."""
        if np.isnan(means := self.by_seed(name)).any():
            return ""
        return f"{np.mean(means):.3f}" + (f" ± {np.std(means, ddof=1):.3f}" if len(means) > 1 else "")

    @property
    def channels(self) -> frozenset[str]:
        return frozenset(self.runs[0].summary.channels_in_mean)

    def shared_with(self, other: "Row") -> list[tuple[Said, Said]]:
        """A file's name may lack the speaker, with which a recipe's key begins."""
        here, there = (
            {Recording(key[0], talker=key[1]): key for key in row.by_utterance("pcc")} for row in (self, other)
        )
        return [(here[ours], there[theirs]) for ours, theirs in paired(list(here), list(there)).pairs.items()]

    def minus(self, baseline: "Row", name: str) -> PairedDifference | None:
        own, other, shared = self.by_utterance(name), baseline.by_utterance(name), self.shared_with(baseline)
        if baseline is self or len(shared) < 2 or self.channels != baseline.channels:
            return None
        _, speakers, texts = zip(*max(zip(*shared, strict=True), key=lambda side: all(map(all, side))), strict=True)
        figures = (
            np.transpose([row.by_seed(name, each) for each in sorted(self.channels)]) for row in (self, baseline)
        )
        differences = np.array([own[ours] - other[theirs] for ours, theirs in shared])
        return paired_difference(differences, speakers, texts, seed_luck(name, *figures))


class Comparison:
    def __init__(
        self, paths: Sequence[Path], set_name: str | None = None, protocol: str = "strict", pools: Sequence[str] = ()
    ) -> None:
        """`pools` are patterns. The runs whose labels match one are taken for seeds of one system."""
        self.protocol = protocol
        rows: dict[tuple[object, ...], Row] = {}
        for path in {path.resolve(): path for path in paths}.values():
            run = Run.load(path, set_name, protocol)
            if pool := next((each for each in pools if fnmatchcase(run.label, each)), None):
                run = replace(run, label=pool, row=(pool,), seed=(run.label, run.seed))
            elif not run.experiment and run.row in rows and run.seed in {each.seed for each in rows[run.row].runs}:
                run = replace(run, row=(path,))  # one model, scored in two ways
            rows.setdefault(run.row, Row(run.label)).runs.append(run)
        self.rows = list(rows.values())
        self.runs = [run for row in self.rows for run in row.runs]
        if unused := [pool for pool in pools if (pool,) not in rows]:
            raise AaitkError(f"no row matches {unused[0]}; the rows are {', '.join(row.label for row in self.rows)}")

    def markdown(self, baselines: Mapping[str, str], extras: Mapping[str, Mapping[str, str]] | None = None) -> str:
        """`baselines` maps patterns of row labels to the row they are tested against; by default it is the first.

        `extras` are further columns, each with its cells by row label.
        """
        tested = "rmse" if all(row.cell("rmse") for row in self.rows) else "pcc"
        pairs = [(row, self._baseline(row, baselines)) for row in self.rows]
        differences = [row.minus(baseline, tested) for row, baseline in pairs]
        columns = self._columns()
        if any(differences):
            tests = (_test_cells(pair[1].label, each) for pair, each in zip(pairs, differences, strict=True))
            names = "against", f"{tested.upper()} difference (95% interval)", "p"
            columns |= dict(zip(names, map(list, zip(*tests, strict=True)), strict=True))
        columns |= {name: [cells.get(row.label, "") for row in self.rows] for name, cells in (extras or {}).items()}
        sections = [escape(self.caption) + ".", table(list(columns), zip(*columns.values(), strict=True))]
        sections += [self._note(list(filter(None, differences)))] if any(differences) else []
        for (row, baseline), difference in zip(pairs, differences, strict=True):
            if not difference and not row.shared_with(baseline):
                labels = escape(f"{row.label} and {baseline.label}")
                sections.append(f"{labels} share no recording, so their figures do not compare.")
        if "channels in the mean" in columns:
            sections.append("Means over different channels are not tested; choose them with `aaitk score --mean-of`.")
        if figures := [
            [run.experiment.name, run.experiment.fold, f"{run.summary.rmse:.3f}", f"{run.summary.pcc:.3f}"]
            for run in self.runs
            if run.experiment and run.experiment.fold
        ]:
            sections.append(table(["fold", "left out", "RMSE mm", "PCC"], figures))
        return "\n\n".join(sections) + "\n"

    def _columns(self) -> dict[str, list[str]]:
        columns = {
            "system": [row.label for row in self.rows],
            "parameters": [f"{count / 1e6:.2f} M" if (count := row.runs[0].parameters) else "" for row in self.rows],
            "seeds": [str(len(row.by_seed("pcc"))) for row in self.rows],
            "input": [row.runs[0].input for row in self.rows],
            "RMSE mm": [row.cell("rmse") for row in self.rows],
            "PCC": [row.cell("pcc") for row in self.rows],
        }
        counts = [str(len(row.by_utterance("pcc"))) for row in self.rows]
        if len(set(counts)) > 1:  # a system that needs transcripts passes over utterances with none
            columns["utterances scored"] = counts
        if len({row.channels for row in self.rows}) > 1:
            columns["channels in the mean"] = [str(len(row.channels)) for row in self.rows]
        return columns

    def _note(self, differences: Sequence[PairedDifference]) -> str:
        note = "The interval and p allow for other speakers, texts and seeds."
        if any(len(row.by_seed("pcc")) == 1 for row in self.rows):
            note += " A system with one seed is taken to vary as most do; more seeds can show a smaller difference."
        if not all(each.texts for each in differences):
            note += " The texts are unknown, so there may be just two; to narrow the interval, score with transcripts."
        elif few := next((each for each in differences if min(each.speakers, each.texts) < FEW_CLUSTERS), None):
            note += f" With only {counted(few.speakers, 'speaker')} and {counted(few.texts, 'text')}, both are rough."
        return note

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


def _test_cells(baseline: str, difference: PairedDifference | None) -> tuple[str, str, str]:
    if difference is None:
        return "", "", ""
    low, high = difference.interval
    p_value = "<0.001" if difference.p_value < 0.001 else f"{difference.p_value:.3f}"
    return baseline, f"{difference.mean:+.3f} ({low:+.3f} to {high:+.3f})", p_value

"""One table and one plot from finished experiments, and from the files of `aaitk score`.

Runs that differ only in seed or fold share a row. Rows are tested for whether they differ by more than other speakers,
texts and seeds would make them.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from aaitk.data.names import paired
from aaitk.data.recording import Recording
from aaitk.errors import AaitkError, counted
from aaitk.io.atomic import write_text
from aaitk.io.text import read_text
from aaitk.pipeline.experiment import Experiment
from aaitk.scoring.results import data_conditions, escape, table
from aaitk.scoring.summary import Assessment, RecordingScore, Scores, Summary, UtteranceScore, read_scores

Key = TypeVar("Key")
Said = tuple[str, str, str]  # utterance, speaker and text; "" for a text that is unknown
RESAMPLES = 4000
FEW_CLUSTERS = 10
# A guess at a system's standard deviation over seeds, as a share of its error, holds until its own runs outweigh it.
LEAST_SEED_SHARE = {"rmse": 0.015, "pcc": 0.03}
OF_CHANNELS_SPREAD = 0.4  # seeds that move the mean much also move the channels apart; a better system moves them alike
GUESS_RUNS = 3  # it counts as much as so many runs


class PairedDifference(NamedTuple):
    mean: float
    p_value: float
    interval: tuple[float, float]  # 95%
    speakers: int
    texts: int  # 0 if some are unknown


def paired_difference(
    differences: np.ndarray, speakers: Sequence[str], texts: Sequence[str], luck: np.ndarray | float = 0.0
) -> PairedDifference:
    """`differences` is (utterances,). Speakers and texts are crossed, so each is resampled apart from the other.

    `luck` is (RESAMPLES,), from `seed_luck`. An unknown text is "".
    """
    speaker_of, text_of = (np.unique(names, return_inverse=True)[1] for names in (speakers, texts))
    if not all(texts):  # at worst there are two: one that suits the system, and one that does not
        own_mean = np.bincount(speaker_of, differences) / np.bincount(speaker_of)
        text_of = (differences > own_mean[speaker_of]).astype(int)
    sums, counts = np.zeros((2, speaker_of.max() + 1, text_of.max() + 1))
    np.add.at(sums, (speaker_of, text_of), differences)
    np.add.at(counts, (speaker_of, text_of), 1)
    rng = np.random.default_rng(0)
    by_speaker, by_text = (rng.multinomial(n, np.full(n, 1 / n), RESAMPLES) for n in sums.shape)
    totals, weights = (((by_speaker @ cells) * by_text).sum(axis=1) for cells in (sums, counts))
    draws = (totals / weights.clip(min=1) + luck)[weights > 0]
    low, high = np.percentile(draws, [2.5, 97.5]).tolist()
    p_value = min(1.0, 2 * min(np.mean(draws <= 0), np.mean(draws >= 0)))
    return PairedDifference(float(differences.mean()), p_value, (low, high), len(sums), sums.shape[1] * all(texts))


def seed_luck(name: str, *systems: np.ndarray) -> np.ndarray:
    """(RESAMPLES,) draws of what seeds add to the difference of two systems, each (seeds, channels) of a figure."""
    errors = [each if name == "rmse" else 1 - each for each in systems]
    log_ratios = np.subtract(*(np.log(each.mean(axis=0).clip(min=1e-6)) for each in errors))
    share = max(LEAST_SEED_SHARE[name], OF_CHANNELS_SPREAD * log_ratios.std())
    rng, luck = np.random.default_rng(1), np.zeros(RESAMPLES)
    for by_seed in (each.mean(axis=1) for each in errors):
        degrees = GUESS_RUNS + len(by_seed) - 1
        variance = (GUESS_RUNS * (share * by_seed.mean()) ** 2 + len(by_seed) * by_seed.var()) / degrees
        luck += np.sqrt(variance / len(by_seed)) * rng.standard_t(degrees, RESAMPLES)
    return luck


class Run(NamedTuple):
    label: str
    row: tuple[object, ...]  # what runs of one row share
    seed: object
    summary: Summary
    utterances: Mapping[Said, RecordingScore | UtteranceScore]
    conditions: str
    parameters: int | None
    input: str = ""
    experiment: Experiment | None = None
    set_name: str = ""


def _run(path: Path, set_name: str | None, protocol: str) -> Run:
    if path.suffix.lower() in (".safetensors", ".onnx"):
        raise AaitkError(f"{path} is a model; give its experiment's folder, or a JSON file from `aaitk score`")
    file = path if path.is_file() else path / "scores.json"
    if not file.is_file() or (file.name == "scores.json" and file.with_name("experiment.json").is_file()):
        return _run_of_experiment(file.parent.resolve(), set_name, protocol)
    if protocol != "strict":
        raise AaitkError(f"{path} has no scores under the protocol {protocol}; compare it under strict")
    try:
        scores = Assessment.model_validate_json(read_text(file))
    except ValueError as error:
        raise AaitkError(f"{file} is not as `aaitk score` writes it; score the predictions again") from error
    if not scores.by_recording:
        raise AaitkError(f"{file} has no scores against EMA; give `aaitk score` the measurements too")
    said = {_said(name, own.talker, own.text): own for name, own in scores.by_recording.items()}
    conditions = f"scored against {Path(scores.measured).name}" + ", SYNTHETIC data" * scores.synthetic
    how = conditions, scores.lowpass_hz, scores.why_no_rmse, *scores.channels_in_mean, *said
    row = scores.training or file, *how
    return Run(file.as_posix(), row, scores.seed, scores, said, conditions, scores.parameters)


def _run_of_experiment(folder: Path, set_name: str | None, protocol: str) -> Run:
    experiment = Experiment.load(folder)
    scores, fold = Scores.model_validate_json(read_text(folder / "scores.json")), experiment.fold
    name = f"loso_{fold}_" * bool(fold) + set_name if set_name else (*experiment.test_sets, experiment.valid_set)[0]
    if name not in scores.sets:
        raise AaitkError(f"{folder} was not scored on {name}; it has {', '.join(scores.sets)}")
    data = experiment.work_dir if fold else (scores.training_data, name)
    rows = (row for row in read_scores(folder / "utterance_scores.csv") if row[:2] == (name, protocol))
    return Run(
        experiment.label,
        (experiment.system.model_dump_json(exclude={"seed"}), data),
        experiment.system.seed,
        getattr(scores.sets[name], protocol),
        {_said(*row[2:5]): row for row in rows},
        f"{'mean over folds' if fold else f'set {name}'}: {data_conditions(scores.sets[name])}",
        scores.parameters,
        "with transcript" if scores.uses_transcripts else "audio",
        experiment,
        name,
    )


def _said(utterance: str, speaker: str, text: str) -> Said:
    return utterance, speaker, text * (text != utterance)  # 0.2.0 stored the name in place of an unknown text


class Row(NamedTuple):
    label: str
    runs: list[Run]

    def by_seed(self, name: str, channel: str = "") -> list[float]:
        """`rmse` or `pcc`, averaged over folds. The mean over channels stands in for one that a fold lacks."""
        figures = ((run.seed, getattr(run.summary.by_channel.get(channel, run.summary), name)) for run in self.runs)
        return list(_means(figures).values())

    def by_utterance(self, name: str = "pcc") -> dict[Said, float]:
        """Averaged over seeds."""
        return _means((said, getattr(own, name)) for run in self.runs for said, own in run.utterances.items())

    def cell(self, name: str) -> str:
        """With the standard deviation over seeds, where there are several."""
        if np.isnan(means := self.by_seed(name)).any():
            return ""
        return f"{np.mean(means):.3f}" + (f" ± {np.std(means, ddof=1):.3f}" if len(means) > 1 else "")

    @property
    def channels(self) -> tuple[str, ...]:
        return tuple(sorted(self.runs[0].summary.channels_in_mean))

    def shared_with(self, other: "Row") -> list[tuple[Said, Said]]:
        """A file's name may lack the speaker, with which a recipe's key begins."""
        here, there = ({Recording(x[0], talker=x[1]): x for x in row.by_utterance()} for row in (self, other))
        return [(here[ours], there[theirs]) for ours, theirs in paired(list(here), list(there)).pairs.items()]

    def minus(self, baseline: "Row", name: str) -> PairedDifference | None:
        own, other, shared = self.by_utterance(name), baseline.by_utterance(name), self.shared_with(baseline)
        if baseline is self or len(shared) < 2 or self.channels != baseline.channels:
            return None
        best_known = max(zip(*shared, strict=True), key=lambda side: all(map(all, side)))
        _, speakers, texts = zip(*best_known, strict=True)
        figures = (np.transpose([row.by_seed(name, each) for each in self.channels]) for row in (self, baseline))
        differences = np.array([own[ours] - other[theirs] for ours, theirs in shared])
        return paired_difference(differences, speakers, texts, seed_luck(name, *figures))


def _means(figures: Iterable[tuple[Key, float]]) -> dict[Key, float]:
    by_key = defaultdict(list)
    for key, figure in figures:
        by_key[key].append(figure)
    return {key: sum(own) / len(own) for key, own in by_key.items()}


class Comparison:
    def __init__(
        self, paths: Sequence[Path], set_name: str | None = None, protocol: str = "strict", pools: Sequence[str] = ()
    ) -> None:
        """`pools` are patterns. The runs whose labels match one are taken for seeds of one system."""
        rows: dict[tuple[object, ...], Row] = {}
        for path in {path.resolve(): path for path in paths}.values():
            run = _run(path, set_name, protocol)
            if pool := next((each for each in pools if fnmatchcase(run.label, each)), None):
                run = run._replace(label=pool, row=(pool,), seed=(run.label, run.seed))
            elif not run.experiment and run.row in rows and run.seed in {each.seed for each in rows[run.row].runs}:
                run = run._replace(row=(path,))  # one model, scored in two ways
            rows.setdefault(run.row, Row(run.label, [])).runs.append(run)
        self.rows, self.runs = list(rows.values()), [run for row in rows.values() for run in row.runs]
        self.caption = "; ".join([f"Protocol {protocol}", *dict.fromkeys(run.conditions for run in self.runs)])
        for pool in pools:
            self._row(pool)

    def _row(self, label: str) -> Row:
        if not (found := [row for row in self.rows if row.label == label]):
            raise AaitkError(f"no row matches {label}; the rows are {', '.join(row.label for row in self.rows)}")
        return found[0]

    def markdown(self, baselines: Mapping[str, str], extras: Mapping[str, Mapping[str, str]] | None = None) -> str:
        """`baselines` maps patterns of labels to the row they are tested against. `extras` are columns, by label."""
        tested, differences, notes, lines = "rmse" if all(row.cell("rmse") for row in self.rows) else "pcc", [], [], []
        for row in self.rows:
            lines.append(line := self._cells(row))
            against = [self._row(label) for pattern, label in baselines.items() if fnmatchcase(row.label, pattern)]
            if difference := row.minus(baseline := (*against, self.rows[0])[0], tested):
                differences.append(difference)
                mean, p_value, (low, high), *_ = difference
                line["against"] = baseline.label
                line[f"{tested.upper()} difference (95% interval)"] = f"{mean:+.3f} ({low:+.3f} to {high:+.3f})"
                line["p"] = "<0.001" if p_value < 0.001 else f"{p_value:.3f}"
            elif not row.shared_with(baseline):
                notes.append(escape(f"{row.label} and {baseline.label} share no recording, so they do not compare."))
        if "channels in the mean" in lines[0]:
            notes.append("Means over different channels are not tested; choose them with `aaitk score --mean-of`.")
        header, extras = list(dict.fromkeys(name for line in lines for name in line)), extras or {}
        cells = (
            [*(line.get(name, "") for name in header), *(own.get(row.label, "") for own in extras.values())]
            for row, line in zip(self.rows, lines, strict=True)
        )
        sections = [escape(self.caption) + ".", table([*header, *extras], cells), *self._caveats(differences), *notes]
        if folds := [(run.experiment, run.summary) for run in self.runs if run.experiment and run.experiment.fold]:
            figures = ([each.name, each.fold, f"{own.rmse:.3f}", f"{own.pcc:.3f}"] for each, own in folds)
            sections.append(table(["fold", "left out", "RMSE mm", "PCC"], figures))
        return "\n\n".join(sections) + "\n"

    def _cells(self, row: Row) -> dict[str, object]:
        count, seeds = row.runs[0].parameters, len(row.by_seed("pcc"))
        cells = {"system": row.label, "parameters": f"{count / 1e6:.2f} M" if count else "", "seeds": seeds}
        cells |= {"input": row.runs[0].input, "RMSE mm": row.cell("rmse"), "PCC": row.cell("pcc")}
        if len({len(each.by_utterance()) for each in self.rows}) > 1:  # as where some have no transcript
            cells["utterances scored"] = len(row.by_utterance())
        if len({each.channels for each in self.rows}) > 1:
            cells["channels in the mean"] = len(row.channels)
        return cells

    def _caveats(self, differences: Sequence[PairedDifference]) -> list[str]:
        note = "The interval and p allow for other speakers, texts and seeds."
        if any(len(row.by_seed("pcc")) == 1 for row in self.rows):
            note += " A system with one seed is taken to vary as most do; more seeds can show a smaller difference."
        if not all(each.texts for each in differences):
            note += " The texts are unknown, so there may be just two; to narrow the interval, score with transcripts."
        elif few := next((each for each in differences if min(each.speakers, each.texts) < FEW_CLUSTERS), None):
            note += f" With only {counted(few.speakers, 'speaker')} and {counted(few.texts, 'text')}, both are rough."
        return [note] if differences else []

    def draw(self, path: Path) -> None:
        from aaitk.report.plots import draw_comparison  # matplotlib is slow to import

        rmse = [[run.summary.rmse for run in row.runs] for row in self.rows]
        pcc = [[run.summary.pcc for run in row.runs] for row in self.rows]
        draw_comparison(path, [row.label for row in self.rows], rmse, pcc, self.caption)

    def save(self, folder: Path, markdown: str) -> None:
        self.draw(folder / "comparison.png")
        write_text(folder / "RESULTS.md", f"# {escape(folder.name)}\n\n{markdown}\n![comparison](comparison.png)\n")

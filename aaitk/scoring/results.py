"""An experiment's RESULTS.md, what `aaitk score` prints, and Markdown tables."""

import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import quote

from aaitk.ema.tract_variables import DERIVED
from aaitk.errors import counted
from aaitk.inference.card import ModelCard, scored_against
from aaitk.scoring.summary import Accuracy, Assessment, Scores, SetScores, describe_texts
from aaitk.trajectories import unit_of

NAME_THE_TEXTS = (
    "Some recordings do not say what was read, so a sentence may be both trained on and scored, which flatters. "
    "To hold texts out, give `transcripts` or `prompt` in the corpus's YAML, or a data directory's `utt2prompt`."
)


def data_conditions(scores: SetScores) -> str:
    data = "SYNTHETIC data" if scores.synthetic else "real recordings"
    leak = f", {scores.trained_on} UTTERANCES ALSO TRAINED ON" if scores.trained_on else ""
    return f"{data}, {scores.speakers} speakers, {describe_texts(scores.texts)}{leak}{scored_against(scores.against)}"


def conditions(scores: SetScores, uses_transcripts: bool) -> str:
    return f"{data_conditions(scores)}, {'audio and transcripts' if uses_transcripts else 'audio alone'}"


def headline(scores: Scores) -> str:
    """The strict scores, as a recipe prints them."""
    rows = ([name, *_cells(own.strict), conditions(own, scores.uses_transcripts)] for name, own in scores.sets.items())
    advice = f"\n\n{NAME_THE_TEXTS}" * any(own.texts == "unknown" for own in scores.sets.values())
    return table(["set", "RMSE mm", "PCC", "conditions (strict protocol)"], rows) + advice


def results_page(scores: Scores, card: ModelCard, kept_epoch: int, epochs: int, pictures: Sequence[Path]) -> str:
    whose = " for the ensemble's first member, whose learning curve is shown" * (len(card.system.networks) > 1)
    about = (
        f"{scores.parameters:,} parameters, trained on {escape(card.describe_sources())}. "
        f"Epoch {kept_epoch} of {epochs} was kept{whose}. "
        "The settings are in `config.yaml`."
    )
    about += f" {escape(card.borrowing)}" * bool(card.borrowing)
    if scores.classifier_frame_accuracy is not None:
        about += f" The phone classifier gets {scores.classifier_frame_accuracy:.1%} of validation frames right."
    sections = [f"# {escape(scores.experiment)}", about, headline(scores)]
    for name, own in scores.sets.items():
        sections += _set_sections(name, own, scores.uses_transcripts)
    links = (f"{'!' * (path.suffix == '.png')}[{escape(path.stem)}]({quote(path.as_posix())})" for path in pictures)
    sections += ["## Pictures", *links]
    return "\n\n".join(sections) + "\n"


def _set_sections(name: str, scores: SetScores, uses_transcripts: bool) -> list[str]:
    strict, paper = scores.strict, scores.paper
    sections = [
        f"## {escape(name)}",
        f"Conditions: {conditions(scores, uses_transcripts)}. Silence at the ends is "
        f"{'scored under `strict` and trimmed under `paper`' if scores.silence_scored else 'trimmed'}. "
        f"{scores.masked_values:,} values have no measurement and are left out. "
        "`paper` flatters; use it only beside published tables. Ratios below 1 show over-smoothing.",
        table(
            ["protocol", "utterances", "RMSE mm", "PCC", "SD of RMSE", "range ratio", "peak velocity ratio"],
            (
                [protocol, own.utterances, *_cells(own)]
                + [f"{figure:.2f}" for figure in (own.rmse_sd, own.range_ratio, own.peak_velocity_ratio)]
                for protocol, own in (("strict", strict), ("paper", paper))
            ),
        ),
    ]
    if scores.coverage is not None:
        sections.append(f"The 90% intervals, calibrated on the validation set, cover {scores.coverage:.1%} of values.")
    sensors = {key: own for key, own in strict.by_channel.items() if key not in DERIVED}
    variables = {key: own for key, own in strict.by_channel.items() if key in DERIVED}
    for heading, by_strict, by_paper in (
        ("speaker", strict.by_speaker, paper.by_speaker),
        ("channel", sensors, paper.by_channel),
        ("tract variable", variables, paper.by_channel),
    ):
        rows = [
            [key + " (no unit)" * (unit_of(key) != "mm"), *_cells(own), *_cells(by_paper.get(key))]
            for key, own in by_strict.items()
        ]
        if rows:
            sections.append(table([heading, "strict RMSE mm", "strict PCC", "paper RMSE mm", "paper PCC"], rows))
    return sections


def assessment_text(result: Assessment) -> str:
    sections = []
    if result.by_channel:
        talkers = result.by_speaker if len(result.by_speaker) > 1 else {}
        spoilt = {"as recorded": result, **result.spoilt} if result.spoilt else {}
        first = int(result.why_no_rmse is not None)
        for heading, own in (("channel", result.by_channel), ("talker", talkers), ("audio", spoilt)):
            rows = [[name, *_cells(each)[first:]] for name, each in own.items()]
            sections += [table([heading, *["RMSE mm", "PCC"][first:]], rows)] if rows else []
    if result.abx:
        sides = {"ABX error": result.abx} | ({"of the EMA": result.measured_abx} if result.measured_abx else {})
        figures = [{**each.by_contrast, "mean": each.error} for each in sides.values()]
        contrasts = ([name, *(f"{each[name]:.1%}" for each in figures)] for name in figures[0])
        sections.append(table(["places", *sides], contrasts))
    lines = [
        f"{counted(result.utterances, 'recording')}{' of SYNTHETIC data' * result.synthetic}"
        f"{f', with {len(result.left_out)} more LEFT OUT' * bool(result.left_out)}; "
        f"the mean is over {' '.join(result.channels_in_mean)}"
    ]
    if result.by_channel:
        parts = {"RMSE {:.3f} mm": result.rmse, "PCC {:.3f}": result.pcc, "range ratio {:.2f}": result.range_ratio}
        lines += [f"There is no RMSE, since {result.why_no_rmse}"] if result.why_no_rmse else []
        lines.append("  ".join(form.format(value) for form, value in parts.items() if not math.isnan(value)))
    if abx := result.abx:
        lines.append(f"ABX error {abx.error:.1%} on {abx.tokens} tokens of {abx.talkers} talkers; chance is 50%")
    return "\n\n".join([*sections, "\n".join(lines)])


def _cells(accuracy: Accuracy | None) -> list[str]:
    return [f"{accuracy.rmse:.3f}", f"{accuracy.pcc:.3f}"] if accuracy else ["", ""]


def escape(text: object) -> str:
    """Names stay text: they make no link, tag, emphasis or column."""
    return re.sub(r"([\\`*|&]|<(?!\d)|](?=[(\[])|(?<!\w)_|_(?!\w))", r"\\\1", str(text))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Columns are padded, so that it reads well in a terminal too."""
    cells = [[escape(cell) for cell in row] for row in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells)

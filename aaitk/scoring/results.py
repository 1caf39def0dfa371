"""An experiment's RESULTS.md, what `aaitk score` prints, and Markdown tables."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

from aaitk.ema.signals import DERIVED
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


def _set_sections(name: str, scores: SetScores, uses_transcripts: bool) -> Iterator[str]:
    strict, paper = scores.strict, scores.paper
    yield f"## {escape(name)}"
    yield (
        f"Conditions: {conditions(scores, uses_transcripts)}. Silence at the ends is "
        f"{'scored under `strict` and trimmed under `paper`' if scores.silence_scored else 'trimmed'}. "
        f"{scores.masked_values:,} values have no measurement and are left out. "
        "`paper` flatters; use it only beside published tables. Ratios below 1 show over-smoothing."
    )
    rows = (
        [protocol, x.utterances, *_cells(x), *map("{:.2f}".format, (x.rmse_sd, x.range_ratio, x.peak_velocity_ratio))]
        for protocol, x in (("strict", strict), ("paper", paper))
    )
    yield table(["protocol", "utterances", "RMSE mm", "PCC", "SD of RMSE", "range ratio", "peak velocity ratio"], rows)
    if scores.coverage is not None:
        yield f"The 90% intervals, calibrated on the validation set, cover {scores.coverage:.1%} of values."
    by_heading = {"speaker": [[key, *_cells(x, paper.by_speaker.get(key))] for key, x in strict.by_speaker.items()]}
    for key, own in strict.by_channel.items():
        row = [key + " (no unit)" * (unit_of(key) != "mm"), *_cells(own, paper.by_channel.get(key))]
        by_heading.setdefault("tract variable" if key in DERIVED else "channel", []).append(row)
    for heading, listed in by_heading.items():
        yield table([heading, "strict RMSE mm", "strict PCC", "paper RMSE mm", "paper PCC"], listed)


def assessment_lines(result: Assessment) -> Iterator[str]:
    talkers, first = result.by_speaker if len(result.by_speaker) > 1 else {}, int(bool(result.why_no_rmse))
    spoilt = {"as recorded": result, **result.spoilt} if result.spoilt else {}
    for heading, own in (("channel", result.by_channel), ("talker", talkers), ("audio", spoilt)):
        if rows := [[name, *_cells(each)[first:]] for name, each in own.items()]:
            yield table([heading, *["RMSE mm", "PCC"][first:]], rows) + "\n"
    sides = {"ABX error": result.abx, "of the EMA": result.measured_abx}
    if errors := {name: each.by_contrast | {"mean": each.error} for name, each in sides.items() if each}:
        contrasts = ([name, *(f"{each[name]:.1%}" for each in errors.values())] for name in errors["ABX error"])
        yield table(["places", *errors], contrasts) + "\n"
    how_many = counted(result.utterances, "recording") + " of SYNTHETIC data" * result.synthetic
    how_many += f", with {len(result.left_out)} more LEFT OUT" * bool(result.left_out)
    yield f"{how_many}; the mean is over {' '.join(result.channels_in_mean)}"
    if result.by_channel and result.why_no_rmse:
        yield f"There is no RMSE, since {result.why_no_rmse}"
    if result.by_channel:
        parts = {"RMSE {:.3f} mm": result.rmse, "PCC {:.3f}": result.pcc, "range ratio {:.2f}": result.range_ratio}
        yield "  ".join(form.format(value) for form, value in parts.items() if not math.isnan(value))
    if abx := result.abx:
        yield f"ABX error {abx.error:.1%} on {abx.tokens} tokens of {abx.talkers} talkers; chance is 50%"


def _cells(*accuracies: Accuracy | None) -> list[str]:
    return [f"{getattr(each, name):.3f}" if each else "" for each in accuracies for name in ("rmse", "pcc")]


def escape(text: object) -> str:
    """Names stay text: they make no link, tag, emphasis or column."""
    return re.sub(r"([\\`*|&]|<(?!\d)|](?=[(\[])|(?<!\w)_|_(?!\w))", r"\\\1", str(text))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Columns are padded, so that it reads well in a terminal too."""
    cells = [[escape(cell) for cell in row] for row in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells)

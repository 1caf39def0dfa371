"""One module per subcommand, and the options that several share."""

import argparse
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple


class Plan(NamedTuple):
    """What a command's `plan(args)` gives, so that it is refused before any work if it would replace too much."""

    outputs: Iterable[Path | None]
    sources: Sequence[Path | str] = ()  # what they are made from: a later run may have more of them, but no fewer
    reads: Iterable[Path | str | None] = ()  # other inputs, such as a model, which may differ between runs


def add_model(parser: argparse.ArgumentParser) -> None:
    """For every command that takes a model. `aaitk.inference.lookup.find_model` gives its file."""
    parser.add_argument("model", metavar="MODEL", help="general, mini, a model file, or hf://OWNER/NAME")


def add_device(parser: argparse.ArgumentParser) -> None:
    """For every command that runs a network. It goes to `TrainedModel.load`, which checks it."""
    parser.add_argument("--device", default="cpu", metavar="cpu|cuda|mps", help="where the network runs (default: cpu)")


def add_overwrite(parser: argparse.ArgumentParser) -> None:
    """For every command that writes a file."""
    parser.add_argument(
        "--overwrite", action="store_true", help="also replace files that you edited, or that came from other input"
    )


def add_channel(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--channel", type=int, metavar="N", help="the audio channel, from 1 (default: the one with the speech)"
    )


def add_speaker(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--speaker", metavar="NAME", help="who spoke, if the model was trained on them; `aaitk info` lists the names"
    )


def add_utt2spk(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--utt2spk", type=Path, metavar="FILE", help="a table of each recording's name and talker")


def add_mouth(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--mouth",
        metavar="NAME",
        help="give positions in this training speaker's mouth (default: that of --speaker, or the average mouth)",
    )


def add_error_bars(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--error-bars", action="store_true", help="add each channel's standard deviation, as TT_x_sd")

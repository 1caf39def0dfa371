"""One module per subcommand, and the options that several share."""

import argparse
import inspect
import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

Result = TypeVar("Result")
TYPES = {"FILE": Path, "DIR": Path, "PATH": Path, "N": int, "HZ": float, "MM": float, "SECONDS": float}


class Plan(NamedTuple):
    """What a command's `plan(args)` gives, so that it is refused before any work if it would replace too much."""

    outputs: Iterable[Path | None]
    sources: Sequence[Path | str] = ()  # what they are made from: a later run may have more of them, but no fewer
    reads: Iterable[Path | str | None] = ()  # other inputs, such as a model, which may differ between runs


def add(to: argparse._ActionsContainer, usage: str, help: str, default: object = None, **more: Any) -> argparse.Action:
    """An argument, written as its help shows it: `--out DIR`, `--flag` or `AUDIO`, with `...` if it may be repeated.

    The name of its value may imply a type. Choices may be typed in any letter case.
    """
    is_option, once = usage.startswith("-"), usage.removesuffix("...")
    name, _, value = once.partition(" ") if is_option else (more.pop("dest", once.lower()), "", once)
    if once != usage:
        more |= {"action": "append"} if is_option else {"nargs": "+"}
        help += "; repeatable" * is_option
    if value or "choices" in more:
        more = {"metavar": value or None, "type": str.lower if "choices" in more else TYPES.get(value)} | more
    else:
        more.setdefault("action", "store_true")
    if default is not None:
        more["default"] = default
    if default and default != math.inf:
        help += f" (default: {','.join(map(str, default)) if isinstance(default, tuple) else default})"
    return to.add_argument(name, help=help, **more)


def call(function: Callable[..., Result], args: argparse.Namespace, **given: object) -> Result:
    """Each of its parameters that is not `given` takes the command's argument of the same name."""
    names = inspect.signature(function).parameters
    return function(**{name: value for name, value in vars(args).items() if name in names} | given)


def add_model(parser: argparse.ArgumentParser) -> None:
    """For every command that takes a model. `aaitk.inference.lookup.find_model` gives its file."""
    add(parser, "MODEL", "general, mini, a model file, or hf://OWNER/NAME")


def add_device(parser: argparse.ArgumentParser) -> None:
    """For every command that runs a network. It goes to `TrainedModel.load`, which checks it."""
    add(parser, "--device cpu|cuda|mps", "where the network runs", "cpu")


def add_overwrite(parser: argparse.ArgumentParser) -> None:
    """For every command that writes a file."""
    add(parser, "--overwrite", "also replace files that you edited, or that came from other input")


def add_channel(parser: argparse._ActionsContainer) -> None:
    add(parser, "--channel N", "the audio channel, from 1 (default: the one with the speech)")


def add_speaker(parser: argparse._ActionsContainer) -> None:
    add(parser, "--speaker NAME", "who spoke, if the model was trained on them; `aaitk info` lists the names")


def add_utt2spk(parser: argparse._ActionsContainer) -> None:
    add(parser, "--utt2spk FILE", "a table of each recording's name and talker")


def add_mouth(parser: argparse.ArgumentParser) -> None:
    add(
        parser,
        "--mouth NAME",
        "give positions in this training speaker's mouth (default: that of --speaker, or the average mouth)",
    )


def add_error_bars(parser: argparse.ArgumentParser) -> None:
    add(parser, "--error-bars", "add each channel's standard deviation, as TT_x_sd")

"""One module per subcommand, and the options that several share."""

import argparse
import inspect
import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

Result = TypeVar("Result")
TYPES = {"FILE": Path, "DIR": Path, "PATH": Path, "N": int, "HZ": float, "MM": float, "SECONDS": float}
# The arguments that mean the same in several commands, as `add` takes them.
SHARED = {
    "MODEL": ("MODEL", "general, mini, a model file, or hf://OWNER/NAME"),
    "--channel": ("--channel N", "the audio channel, from 1 (default: the one with the speech)"),
    "--device": ("--device cpu|cuda|mps", "where the network runs", "cpu"),
    "--error-bars": ("--error-bars", "add each channel's standard deviation, as TT_x_sd"),
    "--mouth": ("--mouth NAME", "give positions in this training speaker's mouth (default: --speaker, or the average)"),
    "--overwrite": ("--overwrite", "also replace files that you edited, or that came from other input"),
    "--palate": ("--palate FILE|DIR|tongue", "add constrictions: from a trace, each talker's, or the tongue's reach"),
    "--palate-sensor": ("--palate-sensor NAME|N", "the sensor or channel that traced the palate (default: TT)"),
    "--speaker": ("--speaker NAME", "who spoke, if the model was trained on them; `aaitk info` lists the names"),
    "--textgrids": ("--textgrids DIR", "where the labels are (default: beside each recording)"),
    "--utt2spk": ("--utt2spk FILE", "a table of each recording's name and talker"),
}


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


def add_shared(to: argparse._ActionsContainer, *names: str) -> None:
    for name in names:
        add(to, *SHARED[name])


def call(function: Callable[..., Result], args: argparse.Namespace, **given: object) -> Result:
    """Each of its parameters that is not `given` takes the command's argument of the same name."""
    names = inspect.signature(function).parameters
    return function(**{name: value for name, value in vars(args).items() if name in names} | given)


def words(text: str) -> list[str]:
    """The type of a list that is written with commas or spaces."""
    return text.replace(",", " ").split()

"""The `aaitk` command: finds the subcommand's module and imports only that."""

import argparse
import ast
import gc
import importlib
import io
import logging
import os
import re
import sys
from pathlib import Path
from types import ModuleType
from typing import NoReturn

from aaitk import __version__
from aaitk.errors import AaitkError, in_command, logger, require_extra

COMMANDS = {path.stem.replace("_", "-"): path for path in sorted(Path(__file__).with_name("cli").glob("[!_]*.py"))}
GROUPS = {
    "To see and measure speech (no EMA is needed)": ("invert", "view", "align", "measure", "stream", "info"),
    "For a lab's EMA (view and measure also take EMA)": ("convert", "clean", "check", "adapt"),
    "To train, score and share models": ("new-recipe", "score", "compare", "export", "publish"),
    "For Kaldi's files": ("data", "labels", "mfcc", "cmvn", "copy-feats"),
}
CALLED_BY_RECIPES = ("download", "prepare", "run", "stage", "job")
NEED_TRAINING = ("adapt", "export", "download", "prepare", "stage")


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """One line, in which the command's first example takes the place of argparse's list of every option."""
        example = re.search(r"(?m)^    (aaitk .*?)(  |$)", self.description or "")
        as_in = f"write it like `{example[1]}`, or " if example else ""
        self.exit(2, f"{self.prog}: error: {message}; {as_in}see `{self.prog} --help`\n")


def overview() -> str:
    lines = [
        "usage: aaitk COMMAND ...",
        "",
        "Speech in; tongue, lip and jaw trajectories out. For a first try:",
        "  aaitk view take.wav --out take.html",
    ]
    for title, names in GROUPS.items():
        lines += ["", f"{title}:", *(f"  {name:<12}{_summary(COMMANDS[name])}" for name in names)]
    lines += [
        "",
        f"A recipe's run.sh calls these for you: {', '.join(CALLED_BY_RECIPES)}.",
        "`aaitk COMMAND --help` explains a command. `aaitk --version` prints the version.",
    ]
    return "\n".join(lines)


def _summary(module: Path) -> str:
    """Parsed, not imported: listing the commands must not pay for their libraries."""
    return (ast.get_docstring(ast.parse(module.read_bytes())) or "").splitlines()[0]


def _no_such_command(name: str) -> str:
    from difflib import get_close_matches

    close = get_close_matches(name.lower(), COMMANDS, n=1)
    remedy = f"did you mean `aaitk {close[0]}`?" if close else "`aaitk --help` lists the commands"
    return f"aaitk: there is no command {name!r}; {remedy}"


def _imported(name: str, owns_process: bool) -> ModuleType:
    if name in NEED_TRAINING:
        require_extra("train", "this command")
    if owns_process and name in ("adapt", "job"):
        # Otherwise torch's threads wait by spinning, which is very slow beside other work.
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    if owns_process:
        gc.disable()  # imports leave no garbage, and searching them for it, now and at exit, is a tenth of a short run
    command = importlib.import_module(f"aaitk.cli.{COMMANDS[name].stem}")
    if owns_process:
        gc.freeze()
        gc.enable()
    return command


def _run(name: str, command: ModuleType, arguments: list[str]) -> int:
    """A command that has a `plan` of its files runs under the overwrite guard."""
    parser = Parser(
        f"aaitk {name}",
        description=command.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    command.add_arguments(parser)
    args = parser.parse_args(arguments)
    if not hasattr(command, "plan"):
        return command.run(args) or 0
    from aaitk.io.overwrite import guarded

    outputs, sources, reads = command.plan(args)
    with guarded(name, filter(None, outputs), sources, reads=reads, overwrite=args.overwrite):
        return command.run(args) or 0


def main(argv: list[str] | None = None) -> int:
    name, *arguments = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if name in ("-h", "--help", "help", "--version"):
        print(f"aaitk {__version__}" if name == "--version" else overview())
        return 0
    if name not in COMMANDS:
        print(_no_such_command(name), file=sys.stderr)
        return 2
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")  # Windows redirects output in a code page with few letters
    logging.basicConfig(format="%(message)s")
    logger.setLevel(logging.INFO)
    # glibc keeps freed memory for reuse up to twice the largest allocation freed so far (see mallopt(3)). Without this
    # untouched one, the front end's scratch arrays go back to the system after every block, which doubles its time.
    bytes(2**24)
    token = in_command.set(True)
    try:
        return _run(name, _imported(name, owns_process=argv is None), arguments)
    except BrokenPipeError:  # a reader such as `head` has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the last flush would complain
        return 0
    except (AaitkError, OSError) as error:
        print(f"aaitk {name}: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    finally:
        in_command.reset(token)


if __name__ == "__main__":
    sys.exit(main())

"""The `aaitk` command: finds the subcommand's module and imports only that."""

import argparse
import ast
import importlib
import io
import logging
import os
import sys
from pathlib import Path

from aaitk import __version__
from aaitk.errors import AaitkError

COMMANDS = {path.stem.replace("_", "-"): path for path in sorted(Path(__file__).with_name("cli").glob("[!_]*.py"))}


def overview() -> str:
    lines = ["usage: aaitk COMMAND [--help] ...", ""]
    for name, path in COMMANDS.items():
        # Parsed, not imported: listing the commands must not pay for their libraries.
        summary = ast.get_docstring(ast.parse(path.read_bytes())) or ""
        lines.append(f"  {name:<15}{summary.splitlines()[0]}")
    return "\n".join(lines)


def main(argv: list[str] | None = None) -> int:
    name, *arguments = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if name in ("-h", "--help", "--version"):
        print(f"aaitk {__version__}" if name == "--version" else overview())
        return 0
    if name not in COMMANDS:
        print(f"aaitk: there is no command {name!r}\n\n{overview()}", file=sys.stderr)
        return 2
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")  # Windows redirects output in a code page with few letters
    logging.basicConfig(format="%(message)s")
    logging.getLogger("aaitk").setLevel(logging.INFO)
    # glibc keeps freed memory for reuse up to twice the largest allocation freed so far (see mallopt(3)). Without this
    # untouched one, the front end's scratch arrays go back to the system after every block, which doubles its time.
    bytes(2**24)
    command = importlib.import_module(f"aaitk.cli.{COMMANDS[name].stem}")
    parser = argparse.ArgumentParser(
        f"aaitk {name}",
        description=command.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    command.add_arguments(parser)
    try:
        return command.run(parser.parse_args(arguments)) or 0
    except BrokenPipeError:  # a reader such as `head` has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the last flush would complain
        return 0
    except (AaitkError, OSError) as error:
        print(f"aaitk {name}: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())

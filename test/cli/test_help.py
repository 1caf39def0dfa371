import argparse
import importlib
import subprocess
import sys

import pytest

from aaitk.__main__ import CALLED_BY_RECIPES, COMMANDS, GROUPS, main

LISTED = [name for names in GROUPS.values() for name in names]


def arguments_of(parser):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for each in action.choices.values():
                yield from arguments_of(each)
        else:
            yield action


def test_every_command_has_one_place_in_the_overview(capsys):
    assert sorted([*LISTED, *CALLED_BY_RECIPES]) == sorted(COMMANDS), "add the new command to GROUPS"
    assert main(["--help"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[0] for line in lines if line.startswith("  ")] == ["aaitk", *LISTED]
    assert max(map(len, lines)) <= 84


def test_the_overview_imports_no_command():
    said = subprocess.run([sys.executable, "-X", "importtime", "-m", "aaitk"], capture_output=True, text=True)
    assert "aaitk.errors" in said.stderr and "aaitk.cli" not in said.stderr and "numpy" not in said.stderr


@pytest.mark.parametrize(("typed", "remedy"), [("Veiw", "`aaitk view`"), ("take.wav", "`aaitk --help`")])
def test_an_unknown_command_gets_one_line(typed, remedy, capsys):
    assert main([typed]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert remedy in line


@pytest.mark.parametrize("name", LISTED)
def test_every_argument_is_explained(name):
    parser = argparse.ArgumentParser()
    importlib.import_module(f"aaitk.cli.{COMMANDS[name].stem}").add_arguments(parser)
    assert parser.format_help()
    assert not [action.dest for action in arguments_of(parser) if not action.help or action.help.startswith("(")]


@pytest.mark.parametrize(
    ("typed", "remedy"),
    [("invert take.wav --out out", "`aaitk invert general take.wav --out out`"), ("data split", "data split --help")],
)
def test_a_missing_argument_gets_one_line(typed, remedy, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(typed.split())
    (line,) = capsys.readouterr().err.splitlines()
    assert "are required" in line and remedy in line

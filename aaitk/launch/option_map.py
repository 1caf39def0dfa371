"""Kaldi's option map (conf/slurm.conf), which turns `--mem 4G` and the like into sbatch's own options."""

import os
import re
import shlex
from pathlib import Path

from aaitk.config.installed import recipes_folder
from aaitk.errors import AaitkError
from aaitk.io.text import read_text
from aaitk.launch.request import Request, flag_of, set_option

USUAL_PLACE = Path("conf/slurm.conf")


def translated(request: Request) -> list[str]:
    """The command that submits `request`, which gains the map's defaults. A later line overrides an earlier."""
    nearest = USUAL_PLACE if USUAL_PLACE.exists() else os.environ.get("AAITK_SLURM_CONF")
    path = Path(request.options.pop("config", "") or nearest or recipes_folder() / "TEMPLATE" / USUAL_PLACE)
    command, rules, defaults = _read(path)
    for name in defaults.keys() - request.options.keys():
        set_option(request.options, name, defaults[name])
    chosen = {}
    for name, value in request.options.items():
        rule = (name, value) if (name, value) in rules else (name, "*")
        if rule not in rules and name != "max_jobs_run":
            raise AaitkError(f"{path} has no rule for {flag_of(name)} {value}; add a line `option {name}=* ...`")
        chosen[rule] = value
    return command + [word.replace("$0", chosen[rule]) for rule in rules if rule in chosen for word in rules[rule]]


def _read(path: Path) -> tuple[list[str], dict[tuple[str, str], list[str]], dict[str, str]]:
    """The command; sbatch's words for each option and its value, or `*`; and the options' defaults."""
    command, rules, defaults = list[str](), {}, {}
    for number, line in enumerate(read_text(path).splitlines(), 1):
        try:
            kind, *words = shlex.split(line, comments=True) or [""]
        except ValueError as error:
            raise AaitkError(f"{path}, line {number}: {str(error).lower()}; mend the quoting") from error
        setting = words and re.fullmatch(r"([\w-]+)=(.+)", words[0])
        if kind == "command":
            command = words
        elif kind == "option" and setting:
            rules[setting[1].replace("-", "_"), setting[2]] = words[1:]
        elif kind == "default" and setting and len(words) == 1:
            defaults[setting[1].replace("-", "_")] = setting[2]
        elif kind:
            raise AaitkError(
                f"{path}, line {number}: expected `command ...`, `option NAME=VALUE ...` or `default NAME=VALUE`"
            )
    if not command:
        raise AaitkError(f"{path} does not say how to submit a job; add the line `command sbatch`")
    return command, rules, defaults

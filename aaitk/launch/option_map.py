"""Kaldi's option map (conf/slurm.conf), which turns `--mem 4G` and the like into sbatch's own options."""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from aaitk.config.installed import recipes_folder
from aaitk.errors import AaitkError
from aaitk.io.text import read_text
from aaitk.launch.request import option_flag

OWN_OPTIONS = ("backend", "config", "max_jobs_run")


class OptionMap(NamedTuple):
    source: str
    command: list[str]
    rules: dict[tuple[str, str], list[str]]  # (option, value or "*") -> sbatch's words
    defaults: dict[str, str]

    def translate(self, options: Mapping[str, str]) -> list[str]:
        """The submitting command for `options`, in the file's order, so that a later line overrides an earlier."""
        chosen = {}
        for name, value in options.items():
            if name in OWN_OPTIONS:
                continue
            rule = (name, value) if (name, value) in self.rules else (name, "*")
            if rule not in self.rules:
                raise AaitkError(
                    f"{self.source} has no rule for {option_flag(name)} {value}; add a line `option {name}=* ...`"
                )
            chosen[rule] = [word.replace("$0", value) for word in self.rules[rule]]
        return self.command + [word for rule in self.rules for word in chosen.get(rule, [])]


def find_option_map(config: str | None) -> OptionMap:
    """The map in `config`, else in ./conf/slurm.conf, else in $AAITK_SLURM_CONF, else the template's."""
    here = Path("conf/slurm.conf")
    path = config or (str(here) if here.exists() else os.environ.get("AAITK_SLURM_CONF"))
    path = path or str(recipes_folder() / "TEMPLATE" / here)
    return parse_option_map(read_text(Path(path)), path)


def parse_option_map(text: str, source: str) -> OptionMap:
    command: list[str] = []
    rules = {}
    defaults = {}
    for number, line in enumerate(text.splitlines(), 1):
        try:
            words = shlex.split(line, comments=True)
        except ValueError as error:
            raise AaitkError(f"{source}, line {number}: {str(error).lower()}; mend the quoting") from error
        if not words:
            continue
        setting = re.fullmatch(r"([\w-]+)=(.+)", words[1]) if len(words) > 1 else None
        if words[0] == "command":
            command = words[1:]
        elif words[0] == "option" and setting:
            rules[setting[1].replace("-", "_"), setting[2]] = words[2:]
        elif words[0] == "default" and setting and len(words) == 2:
            defaults[setting[1].replace("-", "_")] = setting[2]
        else:
            raise AaitkError(
                f"{source}, line {number}: expected `command ...`, `option NAME=VALUE ...` or `default NAME=VALUE`"
            )
    if not command:
        raise AaitkError(f"{source} does not say how to submit a job; add the line `command sbatch`")
    return OptionMap(source, command, rules, defaults)

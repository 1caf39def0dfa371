"""The command line that Kaldi's launchers share: `[options] [JOB=1:N] LOG COMMAND...`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from aaitk.errors import AaitkError

USAGE = "aaitk run [options] [JOB=1:N] LOG COMMAND..."
MAX_TASKS = 100_000
LEAST_COUNTS = {"num_threads": 1, "num_nodes": 1, "max_jobs_run": 1, "gpu": 0}


class Task(NamedTuple):
    number: int
    log: Path
    command: str  # one line of bash


class Request(NamedTuple):
    options: dict[str, str]  # `--num-threads 2` is {"num_threads": "2"}
    queue_flags: list[str]  # single-dash options, which belong to the queue's own program
    variable: str  # the JOB of JOB=1:N; empty for a single job
    first: int
    last: int
    log: str
    command: str

    def count(self, option: str) -> int:
        return int(self.options.get(option, LEAST_COUNTS[option]))

    def fill(self, template: str, number: str) -> str:
        return template.replace(self.variable, number) if self.variable else template

    def task(self, number: int) -> Task:
        return Task(number, Path(self.fill(self.log, str(number))), self.fill(self.command, str(number)))

    def tasks(self) -> list[Task]:
        return [self.task(number) for number in range(self.first, self.last + 1)]


def parse_request(arguments: Sequence[str]) -> Request:
    """Options may stand on either side of the task range; everything after the log is the command."""
    words, options, queue_flags = list(arguments), dict[str, str](), list[str]()
    variable, first, last = "", 1, 1
    while words:
        if words[0].startswith("-"):
            _take_option(words, options, queue_flags)
        elif not variable and re.fullmatch(r"\w+=[^/.]*", words[0]):
            variable, first, last = _task_range(words.pop(0))
        else:
            break
    if len(words) < 2:
        raise AaitkError(f"a log file and a command are needed: {USAGE}")
    log, *command = words
    if last > first and variable not in log:
        raise AaitkError(f"all tasks would write to {log}; put {variable} in the log's name")
    return Request(options, queue_flags, variable, first, last, log, " ".join(map(_shell_word, command)))


def _task_range(word: str) -> tuple[str, int, int]:
    match = re.fullmatch(r"(\w+)=([0-9]{1,9})(?::([0-9]{1,9}))?", word)
    if match:
        first, last = int(match[2]), int(match[3] or match[2])
        if 1 <= first <= last < first + MAX_TASKS:
            return match[1], first, last
    raise AaitkError(f"{word} is not a task range; write one like JOB=1:4, from 1 up, of at most {MAX_TASKS} tasks")


def _take_option(words: list[str], options: dict[str, str], queue_flags: list[str]) -> None:
    flag = words.pop(0)

    def value() -> str:
        if not words or words[0].startswith("--"):
            raise AaitkError(f"{flag} needs a value: {USAGE}")
        return words.pop(0)

    # -V, -sync, -tc and -pe are Grid Engine's, and Kaldi's scripts may hand them to any launcher.
    if flag == "--overwrite":
        options["overwrite"] = "true"
    elif flag.startswith("--"):
        name, equals, attached = flag[2:].partition("=")
        set_option(options, name.replace("-", "_"), attached if equals else value())
    elif flag == "-tc":
        set_option(options, "max_jobs_run", value())
    elif flag == "-pe":
        value()  # the parallel environment's name
        set_option(options, "num_threads", value())
    elif flag == "-sync":
        value()
    elif flag != "-V":
        queue_flags += [flag, value()]


def set_option(options: dict[str, str], name: str, value: str) -> None:
    if name in LEAST_COUNTS and not (value.isdecimal() and int(value) >= LEAST_COUNTS[name]):
        raise AaitkError(f"{flag_of(name)} takes a whole number from {LEAST_COUNTS[name]} up, not {value!r}")
    if name == "max_jobs_run":  # a script's limit must not lift the one in cmd.sh
        value = min(value, options.get(name, value), key=int)
    options[name] = value


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def _shell_word(word: str) -> str:
    """Kaldi's rule: only a word with white space (or none at all) is quoted, so that `|` and `>` reach bash."""
    if re.fullmatch(r"\S+", word, re.ASCII):
        return word
    return f"'{word}'" if '"' in word else f'"{word}"'

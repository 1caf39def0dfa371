"""Running a program through the launcher that cmd.sh names, using nothing beyond Kaldi's grammar."""

import os
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from aaitk.config.plug_ins import VARIABLE, named_paths
from aaitk.errors import AaitkError
from aaitk.launch.process import deferred_stop, said_by, scratch_folder
from aaitk.launch.tasks import CANNOT_WRITE, Follower, describe_failure, exit_code, tail, write_log

AAITK = (sys.executable, "-P", "-m", "aaitk")
SHELL_SPECIAL = re.compile(r"[^\w@%+=:,./-]")
# What decides where fetched encoders and graphs are kept. Kaldi's slurm.pl gives a task no variable but PATH.
HUB_CACHE_VARIABLES = ("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HOME", "AAITK_CACHE", "XDG_CACHE_HOME", "HOME")


def aaitk_command(with_hub_cache: bool = False) -> list[str]:
    """The words that start this very installation, on the PATH or not, with the user's plug-ins."""
    variables = [f"{name}={os.environ[name]}" for name in HUB_CACHE_VARIABLES if with_hub_cache and name in os.environ]
    if plug_ins := named_paths():
        variables.append(f"{VARIABLE}={os.pathsep.join(map(str, plug_ins))}")
    return [*(["env", *variables] if variables else []), *AAITK]


def submit(
    cmd: str,
    log: Path,
    argv: Sequence[str],
    *,
    jobs: Sequence[int] | None = None,
    threads: int = 1,
    gpus: int = 0,
    nodes: int = 1,
    follow: bool = False,
) -> None:
    """Run `argv`, word for word, through the launcher `cmd`, and raise AaitkError if it fails.

    With `jobs`, it runs once for each of those task numbers. The number takes the place of every argument that is
    exactly "JOB", and of JOB in the log's file name. `follow` shows a single task's output on standard error.
    """
    logs = {1: log} if jobs is None else {n: log.with_name(log.name.replace("JOB", str(n))) for n in sorted(jobs)}
    if not logs:
        return
    if len(set(logs.values())) < len(logs):
        raise AaitkError(f"all tasks would write to {log}; put JOB in the log's name")
    launcher = _launcher(cmd)
    for flag, count, usual in [("--num-threads", threads, 1), ("--gpu", gpus, 0), ("--num-nodes", nodes, 1)]:
        if count != usual:  # a lab's option map need not know the others
            launcher += [flag, str(count)]
    for path in logs.values():
        write_log(path)
    show_news = Follower(logs[min(logs)]) if follow and len(logs) == 1 else lambda: None
    with deferred_stop() as stop, _task_words(launcher[0], log, logs, argv, jobs is not None) as words:
        code, said = said_by(launcher + words, stop, show_news)
        show_news()
    if code == 0:
        sys.stderr.write(said)
        return
    failed = {number: path for number, path in logs.items() if exit_code(path) != 0}
    if failed and CANNOT_WRITE not in said and any(map(tail, logs.values())):
        raise AaitkError(describe_failure(failed, len(logs)))
    reason = said.strip().rpartition("\n")[2] or f"exit code {code}"
    raise AaitkError(f"the launcher `{cmd}` failed: {reason}")


def _launcher(cmd: str) -> list[str]:
    try:
        program, *options = shlex.split(cmd)
    except ValueError as error:
        raise AaitkError(f'{cmd!r} is not a launcher\'s command line; try cmd="aaitk run"') from error
    if program == "aaitk":
        return [*AAITK, *options]
    if path := shutil.which(program):
        return [path, *options]
    raise AaitkError(
        f"the launcher {program} is not an executable on the PATH; mend `cmd`, in cmd.sh or where you give it"
    )


@contextmanager
def _task_words(
    program: str, log: Path, logs: dict[int, Path], argv: Sequence[str], numbered: bool
) -> Iterator[list[str]]:
    """The launcher's `[JOB=1:N] LOG COMMAND...`."""
    first, last, log = min(logs), max(logs), log.absolute()
    # Launchers replace the variable wherever its letters occur, so it must occur nowhere by chance.
    variable = "JOB"
    literals = [word for word in argv if not numbered or word != "JOB"]
    elsewhere = " ".join([str(log.parent), tempfile.gettempdir(), *literals])
    while variable in elsewhere:
        variable += "X"

    def command(number: str) -> list[str]:
        return [number if numbered and word == "JOB" else _literal(word) for word in argv]

    # Kaldi's Perl launchers give the log's path to a shell unquoted.
    unsafe = SHELL_SPECIAL.search(str(log)) and _is_perl(program)
    if last - first + 1 == len(logs) and not unsafe:
        own = [f"{variable}={first}:{last}", log.with_name(log.name.replace("JOB", variable))] if numbered else [log]
        yield [*map(str, own), *command(variable)]
        return
    # The grammar has only unbroken ranges: count from 1, and let links and a bash array lead to the real numbers.
    with scratch_folder(".tasks-", None if unsafe else log.parent) as links:
        for index, path in enumerate(logs.values(), 1):
            (links / f"{index}.log").symlink_to(path.absolute())
        numbers = f"tasks=({' '.join(map(str, logs))});".split()
        lookup = f"${{tasks[{variable}-1]}}"
        yield [f"{variable}=1:{len(logs)}", f"{links}/{variable}.log", *numbers, *command(lookup)]


def _is_perl(program: str) -> bool:
    with Path(program).open("rb") as file:
        return Path(program).name == "perl" or b"perl" in file.readline(200)


def _literal(word: str) -> str:
    """`word` for bash, spelt without white space, since launchers add quotes of their own to words that have some."""
    escaped = SHELL_SPECIAL.sub(lambda match: "".join(f"\\x{byte:02x}" for byte in os.fsencode(match[0])), word)
    return word if word and escaped == word else f"$'{escaped}'"

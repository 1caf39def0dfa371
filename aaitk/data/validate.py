"""Checking a data directory, with a remedy for each fault, and mending it in place."""

import itertools
import shlex
import shutil
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from aaitk.data.directory import COMPLETE_TABLES, EMA_TABLES, DataDir, format_table, scope, table_files
from aaitk.data.entries import FORMS
from aaitk.errors import AaitkError, examples, logger
from aaitk.io.streams import is_command, parse_location
from aaitk.io.table import parse_rows


def validate(directory: DataDir | Path, *, audio: bool = True) -> DataDir:
    """The directory if it is sound, or else an error for its first fault. No command in it is run.

    Given a path, this also checks that the files are laid out as Kaldi's programs need them.
    """
    data = directory if isinstance(directory, DataDir) else DataDir.load(directory)
    _check_entries(data)
    if audio and "wav.scp" not in data.tables:
        raise AaitkError(f"{data.where()} has no wav.scp; write one, with lines `{FORMS['wav.scp'][1]}`")
    fix = f"run `aaitk data fix {shlex.quote(str(data.path or 'DIR'))}`"
    _check_coverage(data, fix)
    if not isinstance(directory, DataDir):
        for fault in _layout_faults(data, Path(directory)):
            raise AaitkError(f"{fault}; {fix}")
    _check_files(data, [name for name in ("wav.scp", "feats.scp", "ema.scp") if audio or name != "wav.scp"])
    for first, second in pairwise(data.utterances):
        if data.utt2spk[first] > data.utt2spk[second]:
            logger.warning(
                "%s: %s sorts before %s, but its speaker sorts after. aaitk does not mind; "
                "for Kaldi's scripts, name utterances <speaker>-<name>",
                *(data.where("utt2spk"), first, second),
            )
            break
    return data


def _check_entries(data: DataDir) -> None:
    """Faults that only the user can mend: no utterances, values of the wrong form, and EMA without its description."""
    data.require_utterances()
    for name in FORMS:
        for key in data.tables.get(name, ()):
            data.entry(name, key)
    if "ema.scp" in data.tables:
        for name in EMA_TABLES:
            if name not in data.tables:
                raise AaitkError(f"{data.where()} has ema.scp but no {name}; write one, with lines `{FORMS[name][1]}`")


def _check_coverage(data: DataDir, fix: str) -> None:
    keys = data.keys(data.utterances)
    for name in (*COMPLETE_TABLES, "spk2corpus"):
        if name in data.tables and (missing := set(keys[scope(name) or "utterance"]) - data.tables[name].keys()):
            drop = "" if name == "spk2corpus" else f", or {fix} to drop what is incomplete"
            raise AaitkError(f"{data.where(name)} lacks {examples(missing)}; add lines `{FORMS[name][1]}`{drop}")
    for name, table in data.tables.items():
        kind = scope(name) or "utterance"
        if kind in keys and (extra := table.keys() - set(keys[kind])):
            raise AaitkError(f"{data.where(name)} lists {examples(extra)}, but the set has no such {kind}; {fix}")


def _layout_faults(data: DataDir, folder: Path) -> Iterator[str]:
    """How the files that `data` was loaded from differ from what Kaldi's programs expect."""
    if not (folder / "spk2utt").is_file():
        yield f"{folder} has no spk2utt"
    for path in table_files(folder):
        if scope(path.name) == "directory" or path.name == "phones.ctm":
            continue
        text = path.read_bytes().decode(errors="replace")  # as Kaldi would see it
        if text == format_table(path.name, data.tables[path.name]):
            continue
        rows = list(parse_rows(text))
        if text.startswith("\ufffd"):
            yield f"{path} is in UTF-16, which Kaldi cannot read"
        elif text.startswith("\ufeff") or "\r" in text:
            yield f"{path} has Windows line ends or a byte-order mark"
        elif disorder := next(((a, b) for (a, _), (b, _) in pairwise(rows) if a >= b), None):
            first, second = disorder
            fault = f"lists {first} twice" if first == second else f"is not sorted: {first} is before {second}"
            yield f"{path} {fault}"
        elif text and (not text.endswith("\n") or text.count("\n") != len(rows)):
            yield f"{path} has an empty line, or no line end after its last"
        elif path.name == "spk2utt" and {speaker: own.split() for speaker, own in rows} != data.spk2utt:
            yield f"{path} does not agree with utt2spk"


def _check_files(data: DataDir, names: Sequence[str]) -> None:
    for name in names:
        table = data.tables.get(name, {})
        users = {value if name == "wav.scp" else parse_location(value).name: key for key, value in table.items()}
        for file, key in users.items():
            if not is_command(file) and not Path(file).is_file():
                raise AaitkError(
                    f"{data.where(name)}: {key} names {file}, which is not a file; correct the path "
                    "(a relative one starts at the current directory, and a command must end with |)"
                )


def fix(folder: Path) -> list[str]:
    """Sort the tables, rebuild spk2utt and drop what is incomplete. Returns a line for each change.

    The old tables are first backed up. A sound directory is not touched.
    """
    data = DataDir.load(folder)
    _check_entries(data)
    changes = [f"Mended: {fault}" for fault in _layout_faults(data, folder)]
    complete = set(data.utterances)
    for name in COMPLETE_TABLES:
        if (table := data.tables.get(name)) is None:
            continue
        lacking = {utt for utt in complete if (data.recording(utt) if name == "wav.scp" else utt) not in table}
        if lacking == complete:
            raise AaitkError(
                f"{folder / name} has no entry for {examples(lacking)}, so no utterance would be left; "
                "make its keys match those of utt2spk. Nothing was changed"
            )
        if lacking:
            changes.append(f"Dropped for lack of an entry in {name}: {examples(lacking)}")
            complete -= lacking
    fixed = data.subset(complete)
    for name, table in data.tables.items():
        if removed := table.keys() - fixed.tables[name].keys():
            changes.append(f"Removed from {name}: {examples(removed)}")
    if changes:
        backup = back_up(folder)
        fixed.write(folder)
        changes.append(f"Kept {len(complete)} of {len(data.utterances)} utterances. The old tables are in {backup}")
    return changes


def back_up(folder: Path) -> Path:
    """Copies the tables to a new folder under `.backup`."""
    candidates = (folder / ".backup" / str(number) for number in itertools.count(1))
    backup = next(path for path in candidates if not path.exists())
    backup.mkdir(parents=True)
    for path in table_files(folder):
        shutil.copy2(path, backup)
    return backup

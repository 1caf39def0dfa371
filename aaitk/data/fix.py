"""Mending a data directory in place."""

import itertools
import shutil
from pathlib import Path

from aaitk.data.directory import DataDir
from aaitk.data.tables import COMPLETE_TABLES, table_files
from aaitk.data.validate import check_entries, examples, layout_faults
from aaitk.errors import AaitkError


def fix(folder: Path) -> list[str]:
    """Sort the tables, rebuild spk2utt and drop what is incomplete. Returns a line for each change.

    The old tables are first backed up. A sound directory is not touched.
    """
    data = DataDir.load(folder)
    data.require_utterances()
    check_entries(data)
    changes = [f"Mended: {fault}" for fault in layout_faults(data, folder)]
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

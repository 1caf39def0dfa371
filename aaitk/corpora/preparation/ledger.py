"""What stage 1 last wrote in a folder of data directories, so that it replaces its own work and nobody else's."""

import json
import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from aaitk.data.directory import DataDir
from aaitk.data.tables import format_table, table_files
from aaitk.data.validate import back_up
from aaitk.errors import AaitkError
from aaitk.io.atomic import write_text
from aaitk.io.derived import fingerprint

logger = logging.getLogger(__name__)

FILE = ".prepared"


@dataclass(frozen=True)
class Ledger:
    version: str | None = None  # of the corpora and the options; None while the sets are being replaced
    split: str | None = None
    sets: dict[str, str] = field(default_factory=dict)  # a hash of each one's tables
    stores: list[str] = field(default_factory=list)  # the folders in corpora/ that the sets were taken from
    request: dict[str, Any] | None = None  # the corpora and the split, with which a later stage can prepare them again

    @classmethod
    def load(cls, data_dir: Path) -> "Ledger":
        path = data_dir / FILE
        return cls(**json.loads(path.read_bytes())) if path.exists() else cls()

    @property
    def assignments(self) -> list[str]:
        """The key=value settings that the corpus was read with."""
        return (self.request or {}).get("set", [])

    @property
    def corpus_folders(self) -> list[Path]:
        return [Path(folder) for _, folder, _ in (self.request or {}).get("corpora", [])]

    def save(self, data_dir: Path) -> None:
        write_text(data_dir / FILE, json.dumps(asdict(self), sort_keys=True))

    def replace_sets(self, data_dir: Path, sets: dict[str, DataDir]) -> dict[str, str]:
        """Writes `sets` and removes the earlier ones. Tables that a user made or changed are backed up first."""
        names = self._outdated(data_dir, sets)
        # Noted first, so that the run after a killed one knows all that it has to replace.
        Ledger(sets=dict.fromkeys(names, "") | self.sets, request=self.request).save(data_dir)
        for name in names:
            folder = data_dir / name
            tables = table_files(folder) if folder.is_dir() else []
            if self._is_edited(folder):
                logger.warning("%s was not as stage 1 left it; its tables are kept in %s", folder, back_up(folder))
            if name in sets:
                sets[name].write(folder)
            elif tables:
                for table in tables:
                    table.unlink()
                if not any(folder.iterdir()):
                    folder.rmdir()
        return {name: _hash(data_dir / name) if name in names else self.sets[name] for name in sets}

    def edits_at_risk(self, data_dir: Path, sets: dict[str, DataDir]) -> list[Path]:
        """The folders whose tables `replace_sets` would back up."""
        return [data_dir / name for name in self._outdated(data_dir, sets) if self._is_edited(data_dir / name)]

    def _outdated(self, data_dir: Path, sets: dict[str, DataDir]) -> list[str]:
        """A set that comes out as it did last time is left alone, with any edits."""
        same = {
            name
            for name, data in sets.items()
            if self.version and self.sets.get(name) == _hash_of_tables(data) and (data_dir / name / "utt2spk").exists()
        }
        return sorted({*self.sets, *sets} - same)

    def _is_edited(self, folder: Path) -> bool:
        return folder.is_dir() and bool(table_files(folder)) and _hash(folder) != self.sets.get(folder.name)


def require_made_with(data_dir: Path, split: str, assignments: Sequence[str]) -> None:
    """Later stages would otherwise pass off the scores of one split, or one setting of the corpus, as another's."""
    made = (last := Ledger.load(data_dir)).split
    if made and split not in ("", made) and (made, split) != ("loso", "text"):  # the folds come beside that split
        raise AaitkError(f"{data_dir} holds the split '{made}', not '{split}'; give --split {made}, or run stage 1")
    if lacking := [each for each in assignments if each not in last.assignments]:
        raise AaitkError(
            f"{data_dir} was not made with corpus.{lacking[0]}; run from stage 1, "
            'with a local/data.sh that gives `aaitk prepare` "${prepare_options[@]}"'
        )


def _hash(folder: Path) -> str:
    return fingerprint({path.name: path.read_text(encoding="latin-1") for path in table_files(folder)})


def _hash_of_tables(data: DataDir) -> str:
    """What `_hash` will give once they are written."""
    texts = {name: format_table(name, table) for name, table in data.tables.items()}
    return fingerprint({name: text.encode().decode("latin-1") for name, text in texts.items()})

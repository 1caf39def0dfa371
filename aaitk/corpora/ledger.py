"""What stage 1 last wrote in a folder of data directories, so that it replaces its own work and nobody else's."""

import json
import logging
from dataclasses import asdict, dataclass, field
from pathlib import Path

from aaitk.data.directory import DataDir
from aaitk.data.fix import back_up
from aaitk.data.tables import table_files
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

    @classmethod
    def load(cls, data_dir: Path) -> "Ledger":
        path = data_dir / FILE
        return cls(**json.loads(path.read_bytes())) if path.exists() else cls()

    def save(self, data_dir: Path) -> None:
        write_text(data_dir / FILE, json.dumps(asdict(self), sort_keys=True))

    def replace_sets(self, data_dir: Path, sets: dict[str, DataDir]) -> dict[str, str]:
        """Writes `sets` and removes the earlier ones. Tables that a user made or changed are backed up first."""
        names = sorted({*self.sets, *sets})
        # Noted first, so that the run after a killed one knows all that it has to replace.
        Ledger(sets=dict.fromkeys(names, "") | self.sets).save(data_dir)
        for name in names:
            folder = data_dir / name
            tables = table_files(folder) if folder.is_dir() else []
            if tables and _hash(folder) != self.sets.get(name):
                logger.warning("%s was not as stage 1 left it; its tables are kept in %s", folder, back_up(folder))
            if name in sets:
                sets[name].write(folder)
            elif tables:
                for table in tables:
                    table.unlink()
                if not any(folder.iterdir()):
                    folder.rmdir()
        return {name: _hash(data_dir / name) for name in sets}


def require_split(data_dir: Path, wanted: str) -> None:
    """Later stages would otherwise pass off one split's scores as another's."""
    made = Ledger.load(data_dir).split
    if made and made != wanted and (made, wanted) != ("loso", "text"):  # the folds come beside the split by text
        raise AaitkError(f"{data_dir} holds the split '{made}', not '{wanted}'; give --split {made}, or run stage 1")


def _hash(folder: Path) -> str:
    return fingerprint({path.name: path.read_text(encoding="latin-1") for path in table_files(folder)})

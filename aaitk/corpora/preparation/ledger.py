"""What stage 1 last wrote in a folder of data directories, so that it replaces its own work and nobody else's."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from aaitk.corpora.preparation.sources import Order
from aaitk.data.directory import DataDir
from aaitk.data.tables import format_table, table_files
from aaitk.data.validate import back_up
from aaitk.errors import AaitkError, logger
from aaitk.io.atomic import write_text
from aaitk.io.derived import fingerprint

FILE = ".prepared"


class Ledger(BaseModel, defer_build=True):
    version: str | None = None  # of the corpora and the options; None while the sets are being replaced
    split: str | None = None
    sets: dict[str, str] = {}  # a hash of each one's tables
    stores: list[str] = []  # the folders in corpora/ that the sets were taken from
    request: Order | None = None

    @classmethod
    def load(cls, data_dir: Path) -> "Ledger":
        return cls.model_validate_json(path.read_bytes()) if (path := data_dir / FILE).exists() else cls()

    def save(self, data_dir: Path) -> None:
        write_text(data_dir / FILE, self.model_dump_json())

    def replace_sets(self, data_dir: Path, sets: dict[str, DataDir], keep_edits: bool) -> dict[str, str]:
        """Writes `sets`, removes the earlier ones and gives the hashes. Tables that a user changed are backed up first.

        A set that comes out as it did last time is left alone, with any edits.
        """
        hashes = {name: _hash_of_tables(data) for name, data in sets.items()}
        same = {name for name, _ in hashes.items() & self.sets.items() if (data_dir / name / "utt2spk").exists()}
        outdated = [data_dir / name for name in sorted({*self.sets, *sets} - (same if self.version else set()))]
        edited = [folder for folder in outdated if _hash(folder) not in (None, self.sets.get(folder.name))]
        if edited and keep_edits:
            raise AaitkError(
                f"{edited[0]} was edited, and its corpus has changed since; "
                "run from --stage 1, which remakes the set and keeps your tables in .backup"
            )
        # Noted first, so that the run after a killed one knows all that it has to replace.
        Ledger(sets=dict.fromkeys(sets, "") | self.sets, request=self.request).save(data_dir)
        for folder in outdated:
            if folder in edited:
                logger.warning("%s was not as stage 1 left it; its tables are kept in %s", folder, back_up(folder))
            if folder.name in sets:
                sets[folder.name].write(folder)
            elif _hash(folder):
                for table in table_files(folder):
                    table.unlink()
                with suppress(OSError):  # other files stay
                    folder.rmdir()
        return hashes


def require_made_with(data_dir: Path, split: str, assignments: Sequence[str]) -> None:
    """Later stages would otherwise pass off the scores of one split, or one setting of the corpus, as another's."""
    made = (last := Ledger.load(data_dir)).split
    if made and split not in ("", made) and (made, split) != ("loso", "text"):  # the folds come beside that split
        raise AaitkError(f"{data_dir} holds the split '{made}', not '{split}'; give --split {made}, or run stage 1")
    if lacking := [each for each in assignments if not last.request or each not in last.request.set]:
        raise AaitkError(
            f"{data_dir} was not made with corpus.{lacking[0]}; run from stage 1, "
            'with a local/data.sh that gives `aaitk prepare` "${prepare_options[@]}"'
        )


def _hash(folder: Path) -> str | None:
    tables = table_files(folder) if folder.is_dir() else []
    return fingerprint({path.name: path.read_text(encoding="latin-1") for path in tables}) if tables else None


def _hash_of_tables(data: DataDir) -> str:
    """What `_hash` will give once they are written."""
    texts = {name: format_table(name, table) for name, table in data.tables.items()}
    return fingerprint({name: text.encode().decode("latin-1") for name, text in texts.items()})

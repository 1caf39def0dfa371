"""The measures of each epoch of training. They lie beside a model file, which holds only what running it needs."""

from pathlib import Path
from typing import Self

from aaitk.config.base import Settings
from aaitk.io.atomic import write_text
from aaitk.io.text import read_text

HISTORY_FILE = "history.json"


class History(Settings):
    epochs: tuple[dict[str, float], ...]
    classifier: dict[str, float] = {}  # the kept epoch of any phone classifier below the network

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls.model_validate_json(read_text(folder / HISTORY_FILE))

    def save(self, folder: Path) -> None:
        write_text(folder / HISTORY_FILE, self.model_dump_json(indent=2))

    @property
    def best(self) -> dict[str, float]:
        return min(self.epochs, key=lambda epoch: epoch["valid_loss"])


def describe_epoch(measures: dict[str, float]) -> str:
    figures = "  ".join(f"{name} {value:.4f}" for name, value in sorted(measures.items()) if name != "epoch")
    return f"epoch {measures['epoch']:3.0f}  {figures}"

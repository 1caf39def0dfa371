"""The measures of each epoch: in the log, as curves for TensorBoard, and in a file beside the model."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from aaitk.config.base import Settings
from aaitk.io.atomic import write_text, writing
from aaitk.io.text import read_text

HISTORY_FILE = "history.json"
Plot = Callable[[int, Mapping[str, float]], None]  # adds the measures of a step to their curves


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


@contextmanager
def curves(folder: Path, steps_done: int) -> Iterator[Plot]:
    """It writes at once. `SummaryWriter` leaves that to a thread, and waits for ever once a full disk has killed it."""
    from tensorboardX.event_file_writer import EventsWriter
    from tensorboardX.proto.event_pb2 import Event, SessionLog
    from tensorboardX.proto.summary_pb2 import Summary

    def write(step: int, **content: object) -> None:
        with writing(folder):
            writer.write_event(Event(step=step, wall_time=time.time(), **content))
            writer.flush()

    def plot(step: int, measures: Mapping[str, float]) -> None:
        write(step, summary=Summary(value=[Summary.Value(tag=name, simple_value=x) for name, x in measures.items()]))

    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        writer = EventsWriter(str(folder.absolute() / "events"))
    try:
        # TensorBoard then forgets what earlier runs wrote from this step on.
        write(steps_done + 1, session_log=SessionLog(status=SessionLog.START))
        yield plot
    finally:
        with writing(folder):
            writer.close()

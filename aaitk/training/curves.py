"""Learning curves, as event files that TensorBoard reads while the training goes on."""

import time
from collections.abc import Mapping
from pathlib import Path

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.proto.summary_pb2 import Summary

from aaitk.io.atomic import writing


class Curves:
    """It writes at once. `SummaryWriter` leaves that to a thread, and waits for ever once a full disk has killed it."""

    def __init__(self, folder: Path, steps_done: int) -> None:
        self.folder = folder
        with writing(self.folder):
            folder.mkdir(parents=True, exist_ok=True)
            self.writer = EventsWriter(str(folder.absolute() / "events"))
        # TensorBoard then forgets what earlier runs wrote from this step on.
        self._write(Event(step=steps_done + 1, session_log=SessionLog(status=SessionLog.START)))

    def add(self, step: int, measures: Mapping[str, float]) -> None:
        values = [Summary.Value(tag=name, simple_value=value) for name, value in measures.items()]
        self._write(Event(step=step, summary=Summary(value=values)))

    def close(self) -> None:
        with writing(self.folder):
            self.writer.close()

    def _write(self, event: Event) -> None:
        event.wall_time = time.time()
        with writing(self.folder):
            self.writer.write_event(event)
            self.writer.flush()

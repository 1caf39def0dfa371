"""A folder's one Kaldi archive of trajectories. Like the folder, it gains recordings from each run and each job."""

import logging
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np

from aaitk.errors import AaitkError
from aaitk.inference.inputs import Input
from aaitk.io.atomic import write_text, writing
from aaitk.io.overwrite import REMEDY, Guard, Overtaken, Source, guarded
from aaitk.io.trajectories import Trajectories
from aaitk.plural import counted

logger = logging.getLogger(__name__)

ARCHIVE = "trajectories.ark"
CHANNELS = "channels.txt"  # for the formats that cannot hold names


def channels_text(names: Sequence[str]) -> str:
    return "".join(f"{name}\n" for name in names)


def names_other_channels(folder: Path, names: Sequence[str]) -> bool:
    return (folder / CHANNELS).is_file() and (folder / CHANNELS).read_bytes() != channels_text(names).encode()


def _channel(key: str, channel: int | None) -> Source:
    return f"{key} channel", str(channel)  # no key holds a space


class Archive:
    """The new matrices wait in a nameless file. At the end they are joined with what the archive holds by then."""

    def __init__(
        self,
        folder: Path,
        inputs: Sequence[Input],
        names: Sequence[str],
        error_bars: bool,
        reads: Sequence[Source | None],
        overwrite: bool,
    ) -> None:
        self._folder, self._names, self._error_bars, self._reads = folder, names, error_bars, reads
        self._overwrite = overwrite
        self._ark, self._scp = folder / ARCHIVE, (folder / ARCHIVE).with_suffix(".scp")
        self._inputs = {each.key: each for each in inputs}
        self._frames: dict[str, int] = {}  # of each matrix that waits
        with self._guarded(self._inputs) as guard:
            self._keys_to_keep(guard, set(self._inputs))

    def files(self) -> dict[Path, Sequence[Source]]:
        return {}  # it guards its own

    def open(self, files: ExitStack) -> None:
        files.enter_context(self._collecting())

    def add(self, recording: Input, talker: str, trajectories: Trajectories) -> None:
        with writing(self._ark):
            self._waiting.write(trajectories.columns(self._error_bars)[1].astype(np.float32).tobytes())
        self._frames[recording.key] = len(trajectories.values)

    @contextmanager
    def _collecting(self) -> Iterator[None]:
        with writing(self._ark):
            self._folder.mkdir(parents=True, exist_ok=True)
            self._waiting = tempfile.TemporaryFile(prefix=".", dir=self._folder)  # noqa: SIM115
        try:
            yield
            while True:
                with suppress(Overtaken), self._guarded(self._frames) as guard, writing(self._ark):
                    self._join(guard)
                    return
        finally:
            with suppress(OSError):  # a full disk has been reported
                self._waiting.close()

    def _guarded(self, keys: Iterable[str]) -> AbstractContextManager[Guard]:
        entries = [self._inputs[key] for key in keys]
        sources = [source for each in entries for source in ((each.key, each.source), _channel(each.key, each.channel))]
        files: list[tuple[Path, Sequence[Source]]]
        files = [(self._ark, sources), (self._scp, [ARCHIVE]), (self._folder / CHANNELS, [CHANNELS])]
        return guarded("invert", files, reads=self._reads, overwrite=self._overwrite, adding=True)

    def _entries(self) -> Iterator[tuple[str, np.ndarray]]:
        from aaitk.io.ark import read_matrices

        return read_matrices(f"ark:{self._ark.absolute()}")

    def _keys_to_keep(self, guard: Guard, new: set[str]) -> set[str]:
        held = {key for key, _ in self._entries()} if guard.is_own(self._ark) else set()
        clashes = [key for key in held & new if not self._is_from_same_input(guard, self._inputs[key])]
        if clashes and not self._overwrite:
            raise AaitkError(f"{self._ark} holds a {min(clashes)} that was made from another input; {REMEDY}")
        if not names_other_channels(self._folder, self._names):
            return held - new
        if (held - self._inputs.keys() or any(self._folder.glob("*.Sound"))) and not self._overwrite:
            raise AaitkError(f"{self._folder} holds other recordings, with other channels; {REMEDY}")
        return set()

    def _is_from_same_input(self, guard: Guard, entry: Input) -> bool:
        """As for a file, a channel that aaitk chose may give way to one that the user chooses."""
        channels = (_channel(entry.key, channel) for channel in (entry.channel, None))
        is_same_channel = any(guard.came_from(self._ark, each) for each in channels)
        return is_same_channel and guard.came_from(self._ark, (entry.key, entry.source))

    def _join(self, guard: Guard) -> None:
        from aaitk.io.ark import MatrixWriter

        kept, existed = self._keys_to_keep(guard, set(self._frames)), self._ark.exists()
        self._waiting.seek(0)
        with MatrixWriter.to_files(self._ark, self._scp) as writer:
            for key, values in self._entries() if kept else ():
                if key in kept:
                    writer.write(key, values)
            for key, frames in self._frames.items():
                content = self._waiting.read(4 * frames * len(self._names))
                writer.write(key, np.frombuffer(content, np.float32).reshape(frames, len(self._names)))
        if not guard.is_own(self._folder / CHANNELS) or names_other_channels(self._folder, self._names):
            write_text(self._folder / CHANNELS, channels_text(self._names))
        if existed:
            others = f", keeping its {counted(len(kept), 'other recording')}" * bool(kept)
            logger.info("Replaced %s%s", self._ark, others)

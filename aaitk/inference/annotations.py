"""What a user says about the recordings: who spoke, what they said, and their TextGrids."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from threading import Lock

import numpy as np

from aaitk.errors import AaitkError
from aaitk.features.front_end import Talker
from aaitk.inference.audio import Audio
from aaitk.inference.inputs import Input, files_under
from aaitk.inference.model import Model
from aaitk.io.ctm import read_ctm
from aaitk.io.delimited import read_by_name
from aaitk.io.interval import Interval
from aaitk.io.textgrid import read_tier
from aaitk.io.trajectory_formats import as_key


def _read_about(path: Path, inputs: Sequence[Input]) -> dict[str, str]:
    """What the table says of these recordings, under the names that `Input.look_up` tries."""
    spellings: dict[str, list[str]] = {each.key: [] for each in inputs}
    for each in inputs:
        spellings.setdefault(as_key(each.stem), []).extend([each.source.name] if isinstance(each.source, Path) else [])
    return read_by_name(path, spellings)


def _read_talkers(path: Path, inputs: Sequence[Input]) -> dict[str, str]:
    table = _read_about(path, inputs)
    first_spellings: dict[str, str] = {}
    for name in table.values():
        if (first := first_spellings.setdefault(name.casefold(), name)) != name:
            raise AaitkError(
                f"{path} has the talkers {first} and {name}, which differ only in letter case; "
                "spell them alike if they are one person, or else rename one"
            )
    return table


class Talkers:
    """A training speaker, unknown talkers grouped by a table, or each recording on its own."""

    def __init__(
        self, model: Model, inputs: Sequence[Input], speaker: str | None, utt2spk: Path | None, channel: int | None
    ) -> None:
        self._model, self._speaker, self._path, self._channel = model, speaker, utt2spk, channel
        self._table = _read_talkers(utt2spk, inputs) if utt2spk else {}
        self._groups = defaultdict(list)
        for each in sorted(inputs, key=lambda each: each.name):
            self._groups[each.look_up(self._table)].append(each)
        self._enrolled: dict[str, Talker] = {}
        self._enrolling = Lock()

    def of(self, recording: Input) -> tuple[str, str | Talker | None]:
        """The talker's name, empty if there is none, and what `Model.invert` takes."""
        if not self._path:
            return self._speaker or "", self._speaker
        if not (name := recording.look_up(self._table)):
            raise AaitkError(f"{self._path} gives it no talker; add the line `{recording.key} TALKER`")
        with self._enrolling:
            if name not in self._enrolled:
                self._enrolled[name] = self._model.enrol(self._groups[name], self._sample)
        return name, self._enrolled[name]

    def _sample(self, recording: Input) -> np.ndarray:
        try:
            return recording.open(self._channel).sample
        except AaitkError:
            return np.empty(0, np.float32)  # it is named when its own turn comes


class TextGrids:
    """Finds a recording's TextGrid: under `folder`, or without one, beside the audio."""

    def __init__(self, folder: Path | None) -> None:
        if folder and not folder.is_dir():
            raise AaitkError(f"there is no folder {folder}; give the one that holds the TextGrids")
        self._folder = folder

    def of(self, recording: Input) -> Path | None:
        source = recording.source
        if not self._folder:
            beside = (source.with_suffix(end) for end in (".TextGrid", ".textgrid")) if isinstance(source, Path) else ()
            return next(filter(Path.is_file, beside), None)
        found = recording.look_up(self._by_stem) or []
        if isinstance(source, Path):
            found = found or self._by_stem.get(source.stem, [])
            if len(found) > 1 or (recording.name != recording.stem and recording.name not in self._by_stem):
                # The stem is shared, so only the name of a folder can tell whose TextGrid is whose.
                found = [path for path in found if path.parent.name == source.absolute().parent.name]
        return found[0] if len(found) == 1 else None

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        by_stem: dict[str, list[Path]] = {}
        for path in files_under(self._folder, [".textgrid"]) if self._folder else []:
            by_stem.setdefault(path.stem, []).append(path)
        return by_stem


class Phones:
    """Timed phones, from one transcript, a table of them, a CTM file, a TextGrid or a folder of TextGrids."""

    def __init__(
        self,
        model: Model,
        inputs: Sequence[Input],
        transcript: str | None,
        transcripts: Path | None,
        alignment: Path | None,
    ) -> None:
        if transcript is None and not (transcripts or alignment):
            raise AaitkError(
                "this model must be told what was said; give --transcript TEXT, --transcripts FILE or --alignment FILE"
            )
        self._model, self._transcript, self._path = model, transcript, transcripts or alignment
        self._texts = _read_about(transcripts, inputs) if transcripts else {}
        self._textgrid = alignment if alignment and alignment.suffix.lower() == ".textgrid" else None
        self._textgrids = TextGrids(alignment) if alignment and alignment.is_dir() else None
        self._timed = read_ctm(alignment) if alignment and not (self._textgrid or self._textgrids) else {}
        self.is_for_one_recording = transcript is not None or self._textgrid is not None

    def of(self, recording: Input, audio: Audio) -> list[Interval]:
        if (text := self._transcript if self._transcript is not None else recording.look_up(self._texts)) is not None:
            return self._model.align(audio.whole(), text)
        if textgrid := self._textgrid or (self._textgrids and self._textgrids.of(recording)):
            return read_tier(textgrid)
        if timed := recording.look_up(self._timed):
            return timed
        raise AaitkError(f"{self._path} has nothing for {recording.key}; add it under that name")

"""What is to be measured: trajectory files, EMA files, data directories or audio, each with its talker and labels."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from aaitk.audio.mview import with_audio
from aaitk.audio.reading import AUDIO_SUFFIXES
from aaitk.data.directory import DataDir
from aaitk.ema.finding import NoEmaFiles, ema_files_under
from aaitk.ema.mouth import TYPICAL
from aaitk.ema.movement import Factors
from aaitk.ema.quality.check import find_glitches
from aaitk.ema.targets import without_stretches
from aaitk.errors import AaitkError
from aaitk.inference.bulk.annotations import TextGrids, read_talkers
from aaitk.inference.bulk.inputs import Input, files_of, find_inputs, named_apart
from aaitk.inference.bulk.inversion import Inversion, Options, Outcome
from aaitk.inference.bulk.outputs import ARCHIVE, CHANNELS
from aaitk.inference.lookup import find_model
from aaitk.inference.model import AVERAGE, Model
from aaitk.io.emu import sensor_files
from aaitk.io.folders import files_under
from aaitk.io.interval import Interval, LabelTier
from aaitk.io.overwrite import was_written_by
from aaitk.io.textgrid import read_every_tier
from aaitk.measures.positions import is_prediction, read_archive, read_positions
from aaitk.trajectories import Trajectories

logger = logging.getLogger(__name__)

ARCHIVE_TABLE = Path(ARCHIVE).with_suffix(".scp").name


class Takes:
    """Files of positions, unless there is audio alone, or audio and a `model`."""

    def __init__(
        self,
        paths: Sequence[Path],
        textgrids: Path | None = None,
        utt2spk: Path | None = None,
        model: str | None = None,
        device: str = "cpu",
        speaker: str | None = None,
        channel: int | None = None,
        palate: str | os.PathLike[str] | None = None,
    ) -> None:
        if missing := [path for path in [*paths, textgrids] if path and not path.exists()]:
            raise AaitkError(f"there is no file or folder {missing[0]}; check the name")
        self._data = cache(DataDir.load)
        self._archive, self._beside = cache(read_archive), cache(TextGrids)
        self._inversion: Inversion | None = None
        self._model: Model | None = None
        self._speaker, self._utt2spk = speaker, utt2spk
        self._textgrid = textgrids if textgrids and textgrids.is_file() else None
        self._label_folder = None if self._textgrid else textgrids
        self._textgrids = TextGrids(self._label_folder)
        self._given = [*paths, *filter(None, [utt2spk])]
        self._no_speech = {Path(each).resolve() for each in (utt2spk, palate) if each}
        heard = {path for path in paths if model and (_has_audio(path) or _has_mview_audio(path))}
        found = {path: [] if path in heard else self._positions_in(path) for path in paths}
        if any(found.values()):
            if audio := [path for path, own in found.items() if not own]:
                raise AaitkError(f"{audio[0]} holds no trajectories, as other inputs do; measure audio on its own")
            if channel or (speaker and not model):
                raise AaitkError("--speaker is for a model, and --channel for audio; add --model, or leave them out")
            if model:
                self._given.append(find_model(model))
                self._model = Model.load(self._given[-1])
                self._model.card.warn_of_limits()
                self._speaker = speaker and self._model.speaker_named(speaker)
            self.inputs = named_apart(list(dict.fromkeys(each for own in found.values() for each in own)))
            self._talkers = read_talkers(utt2spk, self.inputs) if utt2spk else {}
        else:
            file = find_model(model or "general")
            self._inversion = Inversion(
                Options(file, paths, device, channel, False, None, speaker, utt2spk, None, None, None, None, ())
            )
            self.inputs, opened = self._inversion.inputs, self._inversion.model
            opened.card.check_use(model or "general", seen=bool(speaker), error_bars=False)
            opened.card.warn_of_limits()
            mouth = opened.describe_mouth(opened.speaker_named(speaker) if speaker else AVERAGE)
            logger.info("Measuring what %s predicts from the audio, in %s", model or "general", mouth)
            self._model = opened
        if self._textgrid and len(self.inputs) > 1:
            raise AaitkError(f"{textgrids} labels one recording, and there are {len(self.inputs)}; give a folder")

    @property
    def are_predicted(self) -> bool:
        return self._inversion is not None

    @property
    def are_in_own_mouth(self) -> bool:
        """Whether predictions are known to be in the millimetres of the talker's EMA."""
        return bool(self._model and self._speaker and self._model.speakers != (TYPICAL,))

    def factors(self) -> Factors:
        """What the model found on validation data for this kind of talker; none if no model is known."""
        return self._model.card.movement_factors.get("seen" if self._speaker else "unseen", {}) if self._model else {}

    def why_no_factors(self) -> str:
        if not self._model:
            return "if the model that made these files has factors, add its --model and --speaker"
        if not self._speaker and self._model.card.movement_factors.get("seen"):
            return "the model has factors only for its own speakers; name one with --speaker"
        return "the model has no correction factors for this talker"

    def files(self) -> list[Path]:
        """All that may be read."""
        files = [*self._given, *filter(None, map(self._label_file, self.inputs))]
        if self._inversion:
            return files + self._inversion.files()
        return files + [each for take in self.inputs for file in files_of(take.source) for each in sensor_files(file)]

    def talker(self, take: Input) -> str:
        if self._inversion:
            return self._inversion.talkers.name_of(take)
        own = self._data(take.directory).utt2spk[take.stem] if take.directory else self._speaker
        return self._talkers.get(take) or own or ""

    def labels(self, take: Input) -> list[LabelTier]:
        if path := self._label_file(take):
            return read_every_tier(path)
        has_ctm = take.directory and (take.directory / "phones.ctm").is_file()
        if has_ctm and (phones := self._data(take.directory).phones(take.stem)):
            return [LabelTier("phones", phones)]
        if (unread := (self._label_folder or Path(take.source).parent) / f"{take.stem}.lab").is_file():
            raise AaitkError(
                f"{unread} does not begin with a row of `start end label`; delete any lines above those rows, "
                "or if it is an English transcript, run `aaitk align`"
            )
        other = "import them with `aaitk labels`" if take.directory else "put that file beside it"
        other += "; `aaitk align` makes one from an English transcript"
        raise AaitkError(f"no labels match {take}; give --textgrids a folder with {take.stem}.TextGrid, or {other}")

    def tracks(self, takes: Sequence[Input]) -> Iterator[tuple[Input, Outcome]]:
        if self._inversion:
            yield from self._inversion.outcomes(takes)
            return
        for take in takes:
            try:
                yield take, self._read(take)
            except AaitkError as error:
                yield take, error

    def _read(self, take: Input) -> Trajectories:
        if self._utt2spk and not self.talker(take):
            raise AaitkError(f"{self._utt2spk} gives it no talker; add the line `{take.key} TALKER`")
        if take.directory:
            data = self._data(take.directory)
            track = without_stretches(data.ema(take.stem), data.masked(take.stem))
        elif isinstance(take.source, str):
            track = self._archive(Path(take.source))[take.stem]
        else:
            track = read_positions(take.source)
            track = track if is_prediction(track) else _without_glitches(take, track)
        if self._model and not (is_prediction(track) and set(self._model.channels) <= set(track.channels)):
            raise AaitkError("it is neither audio nor a prediction of this model; leave out --model")
        return track

    def _label_file(self, take: Input) -> Path | None:
        found = self._textgrid or self._textgrids.of(take)
        is_archived = not (self._inversion or take.directory or isinstance(take.source, Path))
        return self._beside(Path(take.source).parent).of(take) if is_archived and not found else found

    def _positions_in(self, path: Path) -> list[Input]:
        if (path / "ema.scp").is_file():
            locations = self._data(path).tables["ema.scp"]
            keys = self._data(path).utterances
            return [Input(locations.get(key, ""), key, key.replace("/", "-"), directory=path) for key in keys]
        if not path.is_dir():
            if path.suffix.lower() == ".ark" or path.name == ARCHIVE_TABLE:
                return self._entries(path.with_name(ARCHIVE) if path.name == ARCHIVE_TABLE else path)
            return [] if _has_audio(path) else find_inputs([path])
        files = files_under(path, [".npz", ".sound"])
        with suppress(NoEmaFiles):
            files += ema_files_under(path, lambda file: was_written_by("convert", file))
        files = [
            file for file in sorted(files) if not (file.name.endswith(CHANNELS) or was_written_by("measure", file))
        ]
        takes = find_inputs(file for file in files if file.resolve() not in self._no_speech)
        if not any(map(self._label_file, takes)) and (path / ARCHIVE).is_file():
            return self._entries(path / ARCHIVE)
        # A long table from `aaitk invert` may lie among the recordings. It has no labels of its own.
        are_tables = all(not self._label_file(each) and was_written_by("invert", Path(each.source)) for each in takes)
        if are_tables and files_under(path, AUDIO_SUFFIXES):
            return []
        return takes

    def _entries(self, archive: Path) -> list[Input]:
        return [Input(str(archive), key, key.replace("/", "-")) for key in self._archive(archive)]


def _without_glitches(take: Input, track: Trajectories) -> Trajectories:
    """With gaps in their place, since they would pass for fast movements."""
    glitches = find_glitches(str(take), track)
    for each in glitches:
        logger.warning("%s: part of %s is taken as a gap (%s): %s", take, each.sensor, each.kind.value, each.detail)
    stretches = [Interval(*span, each.sensor) for each in glitches for span in each.unusable]
    return replace(track, values=without_stretches(track, stretches).values) if stretches else track


def _has_mview_audio(path: Path) -> bool:
    return any(with_audio(files_under(path, [".mat"]) if path.is_dir() else [path]))


def _has_audio(path: Path) -> bool:
    if path.is_dir():
        return (path / "wav.scp").is_file() or bool(files_under(path, AUDIO_SUFFIXES))
    return path.suffix.lower() in (*AUDIO_SUFFIXES, ".scp") and path.name != ARCHIVE_TABLE

"""One recording: its audio, trajectories, labels and transcript, and the checks that they belong together."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from aaitk.align.phone_set import LabelsStopEarly, check_fit, is_silence
from aaitk.audio.reading import Reader, Source, WavEntry, duration
from aaitk.audio.speech import Audio
from aaitk.data.directory import DataDir
from aaitk.data.file_kinds import may_hold_words
from aaitk.dsp.clock import SAMPLE_RATE, frame_count
from aaitk.errors import AaitkError, logger, option
from aaitk.io.interval import Interval, LabelTier
from aaitk.io.origin import UNKNOWN, Origin, audio_hash
from aaitk.io.streams import named_files
from aaitk.io.text import read_text
from aaitk.io.textgrid import label_files_among, read_every_tier, read_tier
from aaitk.io.trajectory_files import as_key
from aaitk.trajectories import Trajectories

if TYPE_CHECKING:
    from aaitk.data.visit import Visit


ALIGNED = ".aligned"  # take.aligned.TextGrid has the labels of a recording whose transcript is take.TextGrid
TRANSCRIPT_SUFFIXES = (".txt", ".lab", ".srt", ".vtt", ".eaf", ".tsv", ".csv", ".textgrid")  # the first is preferred
MAX_OVERHANG_S = 1.0  # recorders stop their audio and their sensors a few tenths of a second apart
SAME_LENGTH_S = 0.1  # of one recording in two audio formats
_cutting = Lock()  # segments share the recordings that are held in memory


class Labels(NamedTuple):
    file: Path
    intervals: list[Interval] | None = None  # where the file has the phones of many recordings
    audio: Path | None = None  # that lies beside the file

    def tier(self, name: str | None, hints: Sequence[str] = ()) -> list[Interval]:
        if self.intervals is None:
            return read_tier(self.file, name, hints)
        if name not in (None, "phones"):
            raise AaitkError(f"{self.file} has only phones, and no tier {name!r}; give TextGrids")
        return self.intervals


@dataclass(eq=False, repr=False)
class Recording:
    """One member of a RecordingSet. Its parts are read when they are asked for.

    Attributes:
        name: what every command calls it: its file's stem, or `<folder>-<stem>` if others share that.
        talker: who spoke, or "" if that is not known.
        has_audio, has_trajectories, has_labels: whether it has that part.
    """

    stem: str  # of its files, or its key in a table
    file: Path | None = None  # the one that it was found by, if it has any to itself
    name: str = ""
    talker: str = ""
    home: Path | None = None  # the folder or table that it was found in
    data: DataDir | None = None  # whose tables list the stem
    beside: Sequence[Path] = ()  # the files that share its stem
    audio_source: Path | str | None = None  # a whole file, or else the value in wav.scp
    channel: int | None = None
    is_segment: bool = False
    trajectory_file: Path | None = None
    archive: Path | None = None  # or long table, that holds its trajectories among others
    read: Callable[[], Trajectories] | None = None  # of trajectories that are not a whole file in a known format
    origin: Origin = UNKNOWN  # as its record has it
    is_output: bool = False  # whether aaitk wrote its trajectories
    text: str | None = None  # its transcript, from a table
    fault: str = ""  # what keeps it from being used
    visit: "Visit | None" = field(default=None, init=False)

    def __str__(self) -> str:
        return str(self.trajectory_file or self.file or self.stem)

    def __repr__(self) -> str:
        return f"<aaitk recording {self.name}>"

    @property
    def key(self) -> str:
        """Its name in a Kaldi table."""
        return as_key(self.name)

    @property
    def has_audio(self) -> bool:
        return self.audio_source is not None

    @property
    def has_trajectories(self) -> bool:
        return bool(self.trajectory_file or self.read)

    @property
    def has_labels(self) -> bool:
        return self.label_source is not None

    @cached_property
    def label_source(self) -> Labels | None:
        files = label_files_among(self.beside)
        if file := next((each for each in files if each.stem.endswith(ALIGNED)), files[0] if files else None):
            return Labels(file, audio=next(iter(self.audio_files), None))
        phones = self.data.phones(self.stem) if self.data else None
        return Labels(Path(self.data.where("phones.ctm")), phones) if self.data and phones else None

    @property
    def transcript_files(self) -> list[Path]:
        """Those beside it that may say what was said, the likeliest first."""
        files = (each for suffix in TRANSCRIPT_SUFFIXES for each in self.beside if each.suffix.lower() == suffix)
        return list(filter(may_hold_words, files))

    @property
    def source(self) -> Path | str:
        """What an output is made from."""
        return self.trajectory_file or self.archive or self.audio_source or self.home or self.stem

    @property
    def place(self) -> Path:
        """A path that stands for it, whichever of its parts there are."""
        return (self.file.parent if self.file else self.archive or self.home or Path()) / self.stem

    @property
    def audio_files(self) -> list[Path]:
        """As far as a command in wav.scp shows them."""
        return [self.audio_source] if isinstance(self.audio_source, Path) else named_files(self.audio_source or "|")

    def audio(self, quiet: bool = False) -> Audio:
        """Its audio, of any length. With `quiet`, nothing is said about the file."""
        if self.is_segment:
            return Audio.from_samples(self.samples(), str(self))
        return Audio.from_file(self._audio_source(), self.channel, str(self.file or self.stem), quiet)

    def blocks(self, quiet: bool = True) -> Iterator[np.ndarray]:
        """(samples,) pieces of its audio at 16 kHz."""
        return iter([self.samples()]) if self.is_segment else Reader(self._audio_source(), self.channel, quiet).blocks()

    def samples(self) -> np.ndarray:
        """Read its audio.

        Returns:
            (samples,) floats at 16 kHz.
        """
        source = self._audio_source()
        if self.data and self.is_segment:
            with _cutting:
                return self.data.audio(self.stem, self.channel)
        return Reader(source, self.channel).samples()

    def trajectories(self, checked: bool = True) -> Trajectories:
        """Read its trajectories. A prediction is refused if the audio has changed since.

        Args:
            checked: whether EMA gets the quality check. Faulty stretches are then gaps, and faults that spoil all of a
                talker's recordings are refused.
        """
        self._require(self.has_trajectories, "trajectories")
        assert self.visit
        track = self.visit.checked(self) if checked else self.visit.read(self)
        self._check_prediction(track.origin)
        return track

    def transcript(self) -> str:
        """The words of a table, or of a plain text file beside it."""
        if self.text is not None:
            return self.text
        if files := [each for each in self.transcript_files if each.suffix.lower() in TRANSCRIPT_SUFFIXES[:2]]:
            return read_text(files[0])
        if self.data and "text" in self.data.tables:
            raise AaitkError(f"{self.data.where('text')} has nothing for {self.stem}; add it under that name")
        saving = f"save it as {self.file.stem}.txt beside it, or " if self.file else ""
        raise AaitkError(f"there is no transcript; {saving}list it as {self.key} in a {option('transcripts')} table")

    def labels(
        self, tier: str | None = None, *, hints: Sequence[str] = (), may_stop_early: bool = False
    ) -> list[Interval]:
        """Read one tier of its labels. They are refused unless they fit the audio.

        Args:
            tier: the tier's name. By default the tier of phones, or the only one.
            hints: names to choose from, where that leaves doubt.
            may_stop_early: whether labels that end in a pause, well before the audio does, get only a warning.

        Returns:
            A list of (start, end, label), in seconds.
        """
        labels = self._label_source().tier(tier, hints)
        self._check_labels(labels, may_stop_early)
        return labels

    def tiers(self, may_stop_early: bool = False) -> list[LabelTier]:
        """Every tier, checked as for `labels`."""
        file, intervals, _ = self._label_source()
        tiers = read_every_tier(file) if intervals is None else [LabelTier("phones", intervals)]
        spans = [tier.labels for tier in tiers if not tier.are_points] or [tier.labels for tier in tiers]
        self._check_labels(max(spans, key=lambda each: each[-1].end if each else 0, default=[]), may_stop_early)
        return tiers

    def check_span(self, labels: Sequence[Interval], track: Trajectories) -> None:
        """Refuses labels that are far longer or shorter than the trajectories that they are to be laid on."""
        last, end = max((each.end for each in labels), default=0), track.start + len(track.values) / track.rate
        mismatch = (
            f"the labels end at {last:.2f} s but the trajectories at {end:.2f} s; check that they belong together"
        )
        # Labels that end in a pause are meant to reach the end. Others may list only some of the speech.
        is_early = last < end - MAX_OVERHANG_S and any(each.start < each.end for each in labels)
        if last > end + MAX_OVERHANG_S or (is_early and is_silence(labels[-1].label)):
            raise AaitkError(mismatch)
        if is_early:
            logger.warning("%s: %s", self, mismatch)

    @cached_property
    def seconds(self) -> float | None:
        """The length of its audio, which may be known only from a prediction's record or from beside its labels."""
        with suppress(AaitkError, OSError):  # whoever needs the audio itself will name the fault
            if self.is_segment:
                return len(self.samples()) / SAMPLE_RATE
            if self.has_audio or self._heard:
                return duration(self._heard or self._audio_source())
        return self.origin.audio_seconds or None

    @property
    def _heard(self) -> Path | None:
        if self.has_audio:
            return self.audio_source if isinstance(self.audio_source, Path) else None
        return self.label_source.audio if self.label_source else None

    def _check_prediction(self, origin: Origin) -> None:
        if not (origin.audio_seconds and (audio := self._heard) and audio.is_file() and self.seconds):
            return
        is_changed = audio.name == origin.audio and origin.audio_hash != audio_hash(audio)
        if is_changed or abs(self.seconds - origin.audio_seconds) > SAME_LENGTH_S:
            raise AaitkError(f"{self.archive or self} was predicted from other audio than {audio}; invert that again")

    def _check_labels(self, labels: Sequence[Interval], may_stop_early: bool) -> None:
        """They need not cover the audio: they may mark moments, or only some of the speech."""
        if all(start == end for start, end, _ in labels):
            labels = [Interval(0, end, label) for _, end, label in labels[-1:]]
        may_stop_early = may_stop_early or not labels or not is_silence(labels[-1].label)
        if self.seconds:
            frames = frame_count(round(self.seconds * SAMPLE_RATE))
            checked(self._label_source().file, list(labels), frames, may_stop_early)

    def _label_source(self) -> Labels:
        if self.label_source:
            return self.label_source
        if unread := [each for each in self.beside if each.suffix.lower() == ".lab"]:
            raise AaitkError(
                f"{unread[0]} does not begin with a row of `start end label`; delete any lines above those rows, "
                "or if it is a transcript, run `aaitk align`"
            )
        other = "import them with `aaitk labels`" if self.data else "put that file beside it"
        raise AaitkError(
            f"no labels match {self}; give {option('textgrids')} a folder with {self.name}.TextGrid, or {other}; "
            "`aaitk align` makes one from a transcript"
        )

    def _audio_source(self) -> Source:
        self._require(self.has_audio, "audio")
        return self.audio_source if isinstance(self.audio_source, Path) else WavEntry(self.audio_source or "")

    def _require(self, is_there: bool, part: str) -> None:
        if self.fault or not is_there:
            raise AaitkError(f"{self}: {self.fault or f'no {part} can be found under its name'}")


def checked(source: object, intervals: list[Interval], frames: int, may_stop_early: bool = False) -> list[Interval]:
    """The labels from `source`, if they fit audio of so many frames."""
    try:
        check_fit(intervals, frames)
    except AaitkError as error:
        if not (may_stop_early and isinstance(error, LabelsStopEarly)):
            raise AaitkError(f"{source}: {error}") from error
        logger.warning("%s: %s", source, error)
    return intervals

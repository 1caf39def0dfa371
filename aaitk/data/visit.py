"""The trajectories of one talker's visit. They share a pose of the head, and are checked against each other."""

from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from statistics import median

from aaitk.data.recording import Recording
from aaitk.ema.quality.masks import Mask, by_recording, check_talker
from aaitk.ema.reader import NO_REFERENCE, EmaReader
from aaitk.ema.targets import without_stretches
from aaitk.errors import AaitkError, logger, option
from aaitk.io.interval import Interval
from aaitk.io.origin import record_file
from aaitk.trajectories import Trajectories

JUDGED_SWEEPS = 5
HELD_BYTES = 1 << 28  # of the tracks that have been read for the check; the rest are read again


@dataclass(eq=False)
class Visit:
    name: str  # the talker's, or else the folder's
    reader: EmaReader
    unknown: list[Recording]  # shared by a set's visits, so that it says so only once
    recordings: list[Recording] = field(default_factory=list)
    _held: dict[Recording, Trajectories] = field(default_factory=dict)

    def read(self, recording: Recording) -> Trajectories:
        if recording.read:
            track = recording.read()
            return replace(track, origin=recording.origin) if recording.data and not recording.archive else track
        return self.reader.track(self._sweep(recording), self.first)

    def converted(self, recording: Recording) -> tuple[Trajectories, str]:
        """Its sensors alone, with any references that have names; and how the file was read."""
        if recording.read:
            return self.read(recording), "trajectories"
        reading = self.reader.read(self._sweep(recording), self.first)
        return reading.track, reading.description

    def masked(self, recording: Recording, track: Trajectories) -> Trajectories:
        """Less what its data directory masks, where the user may have chosen between two places of a coil."""
        stretches = recording.data.masked(recording.stem) if recording.data else ()
        return without_stretches(track, stretches) if stretches else track

    def checked(self, recording: Recording) -> Trajectories:
        if not _is_raw(recording):
            return self.read(recording)
        masks = self._masks
        track = self._held.pop(recording, None) or self.masked(recording, self.read(recording))
        if isinstance(masks, AaitkError):
            raise masks
        return without_stretches(track, masks[recording.name]) if masks[recording.name] else track

    def check(
        self,
        tracks: Iterable[tuple[Recording, Trajectories]],
        must_be_one: bool = False,
        decided: Container[tuple[str, str]] = (),
    ) -> list[Mask]:
        """Of a data directory, the recipe has been told whether head movement was removed."""
        first = self.recordings[0]
        may_sway = bool(first.data) or self.reader.reference == NO_REFERENCE
        return check_talker(self.name, self._measured(tracks), not first.talker, must_be_one, may_sway, decided)

    def _sweep(self, recording: Recording) -> Path:
        if self._wrong_rate:
            raise self._wrong_rate
        assert recording.trajectory_file
        return recording.trajectory_file

    def _measured(self, tracks: Iterable[tuple[Recording, Trajectories]]) -> Iterator[tuple[str, Trajectories]]:
        for each, track in tracks:
            if track.origin.kind == "unknown" and each.trajectory_file and not self.unknown:
                self.unknown.append(each)
                logger.warning(
                    "%s does not say whether it was measured or predicted. It is checked as EMA, and its source is "
                    "unknown, as for any table with no %s beside it",
                    *(each, record_file(each.trajectory_file).name),
                )
            if track.origin.kind != "predicted" and not track.origin.cleaned and len(track.values) > 1:
                yield each.name, track

    @cached_property
    def first(self) -> Path | None:
        """The first sweep that can be read, in whose pose the head is held."""
        for each in self.recordings if self.reader.holds_head else ():
            with suppress(AaitkError, OSError):  # it is named when its own turn comes
                if each.trajectory_file and _is_raw(each):
                    self.reader.read(each.trajectory_file)
                    return each.trajectory_file
        return None

    @cached_property
    def _wrong_rate(self) -> AaitkError | None:
        """A rate that the user gives is wrong if it makes all sweeps too long, or too short, by the same factor."""
        sweeps = [each for each in self.recordings if self.reader.rate and each.has_audio and not each.read]
        factors = []
        for each in sweeps[:JUDGED_SWEEPS]:
            with suppress(AaitkError, OSError):  # it is named when its own turn comes
                if each.trajectory_file and each.seconds:
                    track = self.reader.read(each.trajectory_file).track
                    factors.append(len(track.values) / track.rate / each.seconds)
        if len(factors) < 2 or max(factors) > 1.05 * min(factors) or 0.88 < (factor := median(factors)) < 1.12:
            return None
        return AaitkError(
            f"at {self.reader.rate:g} Hz the sweeps of {self.name} last {factor:.2f} times as long as their audio; "
            f"correct {option('rate')}, or move away audio that is not theirs"
        )

    @cached_property
    def _masks(self) -> dict[str, list[Interval]] | AaitkError:
        try:
            return by_recording(self.check(self._tracks()))
        except AaitkError as error:
            return error

    def _tracks(self) -> Iterator[tuple[Recording, Trajectories]]:
        size = 0
        for each in filter(_is_raw, self.recordings):
            try:
                track = self.masked(each, self.read(each))
            except (AaitkError, OSError):
                continue  # it is named when its own turn comes
            if (size := size + track.values.nbytes) < HELD_BYTES:
                self._held[each] = track
            yield each, track


def join_visits(recordings: Iterable[Recording], reader: EmaReader) -> list[Visit]:
    """A talker's recordings in one folder are taken for one visit."""
    visits: dict[tuple[str, Path | None], Visit] = {}
    unknown: list[Recording] = []
    for each in recordings:
        folder = each.trajectory_file.parent if each.trajectory_file else each.archive or each.home
        name = each.talker or (folder.resolve().name if folder else "the EMA")
        each.visit = visits.setdefault((each.talker, folder), Visit(name, reader, unknown))
        each.visit.recordings.append(each)
    return list(visits.values())


def _is_raw(recording: Recording) -> bool:
    return recording.has_trajectories and recording.origin.kind != "predicted" and not recording.origin.cleaned

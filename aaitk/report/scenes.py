"""What `aaitk view` shows: recordings with the signals and the gestures that `aaitk measure` finds in them."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from aaitk.audio.reading import Reader, duration
from aaitk.audio.speech import Audio
from aaitk.data.directory import DataDir
from aaitk.data.ema import stored_palate
from aaitk.data.labels import checked
from aaitk.data.recording import MAX_OVERHANG_S
from aaitk.dsp.clock import SAMPLE_RATE, frame_count
from aaitk.ema.palate import Palate, palate_from_tongue, read_palate, with_constrictions
from aaitk.ema.signals import signals_of
from aaitk.ema.tract_variables import CONSTRICTIONS
from aaitk.errors import AaitkError, about
from aaitk.inference.lookup import find_model
from aaitk.inference.model import AVERAGE, Model, Request
from aaitk.io.interval import Interval, LabelTier
from aaitk.io.overwrite import was_written_by
from aaitk.io.textgrid import read_every_tier, read_tier
from aaitk.measures.positions import read_positions, without_rebuilt
from aaitk.measures.signals import signal_named
from aaitk.measures.study import ENVELOPE, Settings, gestures_in
from aaitk.measures.tables import Columns
from aaitk.measures.tiers import TokenTier
from aaitk.report.anatomy import fit_head, paths_in
from aaitk.report.comparing import Shift
from aaitk.report.lips import HEARD_SECONDS
from aaitk.report.scene import MAX_SECONDS, SENSOR_COLOURS, Gesture, Scene, model_note
from aaitk.report.sounds import Sounds
from aaitk.trajectories import SPEED_SUFFIX, Trajectories

logger = logging.getLogger(__name__)

MAX_CHANNELS = 80
MAX_FRAMES = 250 * MAX_SECONDS  # of a faster track, only so many are shown
EITHER_SUFFIXES = (".csv", ".ssff", ".ark", ".sound")  # these do not say whether they hold predictions
Kind = Literal["predicted", "measured", "unknown"]


@dataclass(frozen=True)
class Inverter:
    """A model that is opened only when all else is known to be fit."""

    name: str
    speaker: str | None = None
    device: str = "cpu"

    @cached_property
    def model(self) -> Model:
        model = Model.load(find_model(self.name), self.device)
        if model.card.system.needs_transcripts:
            raise AaitkError(
                f"{self.name} must be told what was said; run `aaitk invert`, and give its CSV file to `aaitk view`"
            )
        model.card.warn_of_limits()
        return model

    @property
    def note(self) -> str:
        return model_note(self.model, self.name, self.speaker or AVERAGE)


@dataclass(frozen=True)
class Recording:
    """The files of one recording, and the stretch of it to show."""

    audio: Path
    trajectories: Path | Inverter
    measured: Path | None = None
    labels: Path | None = None
    channel: int | None = None
    start: float = 0.0
    end: float = math.inf

    def part(self, start: float, end: float, options: str = "--") -> "Recording":
        """If it can be shown. `options` is how the names of those that chose it begin."""
        seconds = duration(self.audio)
        if not 0 <= start < end:
            raise AaitkError(f"{options}start {start:g} must be at least 0 and before {options}end {end:g}")
        if start >= seconds:
            raise AaitkError(f"{self.audio} ends at {seconds:g} s; choose an earlier {options}start")
        if min(end, seconds) - start > MAX_SECONDS:
            limit = f"a view shows at most {MAX_SECONDS // 60} minutes"
            raise AaitkError(f"{self.audio}: {limit}; choose a part with {options}start and {options}end")
        return replace(self, start=start, end=end)


def read_scene(recording: Recording, settings: Settings, signals: Sequence[str] = ()) -> Scene:
    """All is found in the whole recording, so that a part shows the numbers of `aaitk invert` and `aaitk measure`."""
    start, end = recording.start, min(recording.end, duration(recording.audio))
    tiers, phones = _labels(recording, settings)
    measured = without_rebuilt(_read(recording.measured, recording.audio)) if recording.measured else None
    track, kind, note = _trajectories(recording)

    shift = Shift.between(measured, track) if measured else Shift()
    palate, measured_palate = _palates(recording, settings, track, measured, shift)
    columns, _ = _signals(track, palate, settings)
    found = (
        gestures_in([TokenTier("", "", phones)], with_constrictions(track, palate) if palate else track, settings)
        if phones
        else []
    )
    gestures = [Gesture(*each) for each in found]

    shown = np.flatnonzero((start <= track.times) & (track.times <= end))
    shown = shown[:: 1 + len(shown) // MAX_FRAMES]
    times, channels = track.times[shown], list(columns)
    measurements = deviation = None
    if measured:
        own = _signals(measured, measured_palate, settings)[0]
        if not own.keys() & columns.keys():
            raise AaitkError(f"{recording.measured} has none of the channels {', '.join(track.channels)}; name them so")
        if measured.times[0] > track.times[-1] or measured.times[-1] < track.times[0]:
            span = f"{measured.times[0]:g} to {measured.times[-1]:g} s"
            raise AaitkError(f"{recording.measured} runs from {span}, outside the trajectories; shift its times")
        moved = {name: np.interp(times, measured.times, own[name], np.nan, np.nan) + shift.of(name) for name in own}
        measurements = _table(moved, channels, len(times))
    if track.deviations is not None:
        deviation = _table(dict(zip(track.channels, track.deviations[shown].T, strict=True)), channels, len(times))

    reader = Reader(recording.audio, recording.channel, quiet=not isinstance(recording.trajectories, Path))
    opening, audio = _excerpts(reader, slice(0, HEARD_SECONDS), slice(start, end))
    return Scene(
        _name(recording.audio),
        audio,
        times,
        channels,
        np.column_stack([values[shown] for values in columns.values()]),
        measurements,
        deviation,
        phones,
        note,
        start,
        kind=kind,
        remarks=shift.remarks("The measurements are", "the prediction") + _doubts(recording, measured),
        tiers=tiers,
        gestures=[each for each in gestures if each.times and start < each.times[3] < end],
        missed=[each for each in gestures if not each.times and start < (each.middle or 0) < end],
        signals=list(dict.fromkeys(signal_named(name, channels, "to show") for name in signals)),
        palate=palate,
        head=fit_head(paths_in(columns), track.times, opening, palate, Sounds.of(phones, settings.alphabet)),
        alphabet=settings.alphabet,
    )


def _doubts(recording: Recording, measured: Trajectories | None) -> list[str]:
    """Shifted to the prediction, measurements in cm or with a reversed axis would pass for a poor prediction."""
    if not measured:
        return []
    paths = paths_in({name: measured[name] for name in measured.channels})
    has_sensors = any(np.isfinite(paths[sensor]).any() for sensor in paths.keys() & SENSOR_COLOURS.keys())
    if not has_sensors or fit_head(paths, measured.times, np.empty(0)):
        return []
    doubt = "The measured sensors do not lie as in a mouth; check that they are in mm, with x forward and y up."
    logger.warning("%s: %s", recording.measured, doubt)
    return [doubt]


def _labels(recording: Recording, settings: Settings) -> tuple[list[LabelTier], list[Interval]]:
    """Every tier, and the one whose intervals have gestures, if it can be told."""
    if not (path := recording.labels):
        return [], []
    tiers = read_every_tier(path)
    try:
        phones = read_tier(path, settings.tier)
    except AaitkError as error:
        if settings.tier or settings.gestures or not tiers:
            raise
        logger.info("No gestures are marked, since %s", error)
        phones = []
    longest = max((tier.labels for tier in tiers), key=lambda labels: labels[-1].end if labels else 0)
    checked(path, phones or longest, frame_count(round(duration(recording.audio) * SAMPLE_RATE)), may_stop_early=True)
    return tiers, phones


def _trajectories(recording: Recording) -> tuple[Trajectories, Kind, str]:
    """With what they are, and a sentence on where they come from."""
    if not isinstance(source := recording.trajectories, Path):
        model, audio = source.model, Audio.from_file(recording.audio, recording.channel)
        doubt = f"{_name(recording.audio)} {audio.flaw}. " if model.card.minds(audio.flaw) else ""
        return model.invert_request(Request(audio, source.speaker)), "predicted", doubt + source.note
    track, name = _read(source, recording.audio), _name(source)
    if len(track.channels) > MAX_CHANNELS:
        raise AaitkError(f"{source} has {len(track.channels)} channels; keep at most {MAX_CHANNELS}")
    if track.mouth:
        whose = "an average mouth, not the talker's own" if track.mouth == AVERAGE else f"the mouth of {track.mouth}"
        return track, "predicted", f"Predictions from {name}, in {whose}."
    if source.suffix.lower() not in EITHER_SUFFIXES or was_written_by("convert", source):
        kind: Kind = "unknown" if recording.measured else "measured"  # only one of two can go by that name
        return track, kind, f"Measurements from {name}, in the talker's own mouth."
    if recording.measured or track.deviations is not None or was_written_by("invert", source):
        return track, "predicted", f"Predictions from {name}, which does not say by which model, or in whose mouth."
    return track, "unknown", f"Positions from {name}."


def _name(path: Path) -> str:
    """Without its folder, since a page is shared, and without bytes that are no text."""
    return path.name.encode(errors="replace").decode()


def _read(path: Path, audio: Path) -> Trajectories:
    track, seconds = read_positions(path, audio.stem), duration(audio)
    if abs((end := track.times[-1]) - seconds) > MAX_OVERHANG_S:
        logger.warning("%s ends at %.1f s and the audio at %.1f s; do they belong together?", path, end, seconds)
    return track


def _signals(track: Trajectories, palate: Palate | None, settings: Settings) -> tuple[Columns, Columns]:
    """Those to show, of which only the speeds are filtered; and all filtered, as gestures are found in them."""
    track = with_constrictions(track, palate) if palate else track
    smooth = signals_of(track, settings.lowpass)
    return signals_of(track, 0) | {name: smooth[name] for name in smooth if name.endswith(SPEED_SUFFIX)}, smooth


def _palates(
    recording: Recording, settings: Settings, track: Trajectories, measured: Trajectories | None, shift: Shift
) -> tuple[Palate | None, Palate | None]:
    """Of the trajectories and of the measurements. A trace is in the measurements' mouth, if there are any."""
    if not settings.palate:
        return None, None
    if settings.palate == ENVELOPE:
        with about(recording.audio):
            return palate_from_tongue([track]), _envelope(measured)
    path, source = Path(settings.palate), recording.trajectories
    speaker = None if isinstance(source, Path) else source.speaker
    if not (isinstance(source, Path) or speaker or measured):
        raise AaitkError(f"{path} is not of the mouth that the model predicts; give --palate {ENVELOPE}")
    trace = _stored_trace(path, speaker) if path.is_dir() else read_palate(path, [measured or track])
    return shift.palate(trace), trace


def _envelope(track: Trajectories | None) -> Palate | None:
    """Of the measurements. None for a file that has constrictions of its own."""
    try:
        return palate_from_tongue([track]) if track and CONSTRICTIONS.keys().isdisjoint(track.channels) else None
    except AaitkError:  # there is no tongue, or it hardly moves
        return None


def _stored_trace(folder: Path, speaker: str | None) -> Palate:
    data = DataDir.load(folder)
    talkers = [speaker] if speaker else list(data.tables.get("spk2palate", {}))
    if len(talkers) != 1 or not (trace := stored_palate(data, talkers[0])):
        raise AaitkError(f"{folder} does not hold one palate of this talker; give the trace's own file")
    return trace


def _table(columns: Columns, channels: Sequence[str], frames: int) -> np.ndarray:
    return np.column_stack([columns.get(name, np.full(frames, np.nan)) for name in channels]).astype(np.float32)


def _excerpts(reader: Reader, *seconds: slice) -> list[np.ndarray]:
    """The 16 kHz samples of each stretch, without holding the rest of a long recording."""
    spans = [(round(each.start * SAMPLE_RATE), round(each.stop * SAMPLE_RATE)) for each in seconds]
    parts: list[list[np.ndarray]] = [[] for _ in spans]
    position = 0
    for block in reader.blocks():
        for own, (first, stop) in zip(parts, spans, strict=True):
            own.append(block[max(first - position, 0) : max(stop - position, 0)].copy())
        position += len(block)
        if position >= max(stop for _, stop in spans):
            break
    return list(map(np.concatenate, parts))

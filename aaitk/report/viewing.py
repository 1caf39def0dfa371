"""From a recording's files to a page, a figure or a video."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from aaitk.audio.reading import AUDIO_SUFFIXES
from aaitk.data.ema import palate_of, trace_files
from aaitk.data.names import paired
from aaitk.data.recording import MAX_OVERHANG_S, Recording
from aaitk.data.recording_set import FilePath, RecordingSet
from aaitk.dsp.clock import FRAME_RATE, SAMPLE_RATE
from aaitk.ema.mouth import TYPICAL
from aaitk.ema.palate import ENVELOPE, Palate, palate_from_tongue, with_constrictions
from aaitk.ema.reader import EmaReader
from aaitk.ema.signals import CONSTRICTIONS, signals_of, without_rebuilt
from aaitk.errors import AaitkError, about, logger, option
from aaitk.inference.interface import Model, Request
from aaitk.inference.lookup import find_model
from aaitk.inference.model import AVERAGE, TrainedModel
from aaitk.io.folders import as_path
from aaitk.io.interval import Interval, LabelTier, clip
from aaitk.measures.settings import Settings
from aaitk.measures.signals import Signals, add_differences, signal_named
from aaitk.measures.take import GestureRows
from aaitk.measures.tokens import Tokens, TokenTier, token_tiers
from aaitk.report.anatomy import fit_head, paths_in
from aaitk.report.comparing import Shift, compared
from aaitk.report.scene import MAX_SECONDS, Gesture, Scene, model_note
from aaitk.report.sounds import Sounds
from aaitk.trajectories import SPEED_SUFFIX, Trajectories

WRITERS = {".html": "page", ".htm": "page", ".mp4": "video"}
Track = FilePath | Trajectories | None
MAX_FRAMES = 250 * MAX_SECONDS  # of a faster track, only so many are shown
MARGIN_S = 5  # beside what is shown, so that no filter or gesture in it meets an edge
LONG_S, PIECES, PIECE_S = 180, 8, 15  # the head of a longer recording is fitted to pieces of it


def view(
    audio: FilePath,
    trajectories: Track = None,
    *,
    out: FilePath | None = None,
    model: FilePath | Model | None = None,
    speaker: str | None = None,
    device: str = "cpu",
    measured: Track = None,
    ema: EmaReader | None = None,
    labels: FilePath | None = None,
    channel: int | None = None,
    start: float = 0.0,
    end: float = math.inf,
    signals: Sequence[str] = (),
    title: str | None = None,
    note: str = "",
    model_note: bool = True,
    compare: FilePath | None = None,
    compare_trajectories: Track = None,
    compare_labels: FilePath | None = None,
    compare_start: float = 0.0,
    compare_end: float = math.inf,
    overwrite: bool = False,
    **settings: Any,
) -> Scene:
    """Show the mouth with the sound, as `aaitk view` does. See docs/view.md.

    It also takes the keywords of `measure` for gestures, such as `tier`, `gestures`, `lowpass` and `palate`.

    Args:
        audio: the recording's file.
        trajectories: a file from `invert`, an EMA file, or Trajectories. By default the audio is inverted.
        out: a page (.html), a video (.mp4), or a figure (.png, .pdf or .svg). By default nothing is written.
        model, speaker, device: for inverting, as in `measure`.
        measured: EMA of the same recording, to draw over the trajectories.
        ema: an EmaReader for `measured`, or else for `trajectories`.
        labels: a TextGrid. By default the one beside the audio.
        channel: the audio channel, from 1. By default the one with the speech.
        start, end: the part to show, in seconds.
        signals: those to plot, such as `["LA", "TT_y"]`.
        title, note: the heading, and a line beside it.
        model_note: whether to say where the trajectories come from.
        compare, compare_trajectories, compare_labels, compare_start, compare_end: a second recording.
        overwrite: whether to replace a file that aaitk did not make from this recording.

    Returns:
        The Scene that is shown.
    """
    how, sets = Settings(**settings), list[RecordingSet]()
    first = _recording(sets, audio, trajectories, labels, channel, None if measured else ema)
    ema_of_first = _recording(sets, audio, measured, labels, channel, ema) if measured else None
    second = _recording(sets, compare, compare_trajectories, compare_labels) if compare else None
    if not second and (compare_trajectories or compare_labels or compare_start or compare_end < math.inf):
        raise AaitkError(f"the options of a second recording need its audio; give it with {option('compare')}")
    if (how.tier or how.gestures) and not first.has_labels:
        raise AaitkError(f"tiers and gestures are about labels; give a TextGrid with {option('labels')}")
    if ema and not (trajectories or measured):
        raise AaitkError(f"there is no EMA file to read; give one after the audio, or with {option('measured')}")
    inverts = any(each and not each.has_trajectories for each in (first, second))
    if (model or speaker) and not inverts:
        raise AaitkError(f"a model and a speaker are for inverting the audio; leave them out, or leave out {first}")
    span = _span(first, start, end)
    other_span = second and _span(second, compare_start, compare_end, "compare_")

    model_file = None if isinstance(model, Model) or not inverts else find_model(model or "general")
    reads = [model_file, *trace_files(how.palate), *(file for each in sets for file in each.files())]
    reads += [each.label_source.file for each in (first, second) if each and each.label_source]
    with sets[0].writing("view", lambda _: [as_path(out)], reads=reads, overwrite=overwrite) if out else nullcontext():
        given = TrainedModel.load(model_file, device) if model_file else model
        inverter = TrainedModel.of(given) if isinstance(given, Model) else None
        if inverter and inverter.card.system.needs_transcripts:
            raise AaitkError("this model must be told what was said; invert the audio first, and view the result")
        if inverter:
            inverter.card.warn_of_limits()
        scene = _scene(first, inverter, speaker, how, span, signals, ema_of_first, bool(labels))
        if second and other_span:  # a traced palate is the first talker's
            theirs = replace(how, palate=how.palate and ENVELOPE)
            other = _scene(second, inverter, speaker, theirs, other_span, needs_labels=bool(compare_labels))
            if other.title == scene.title:
                names = [each.name for each in RecordingSet([audio, compare or audio], "audio")]
                names = names if len(names) > 1 else [f"{scene.title} (1)", f"{scene.title} (2)"]
                scene, other = replace(scene, title=names[0]), replace(other, title=names[1])
            other = replace(other, note=other.note * model_note)
            scene = compared(scene, other, one_mouth=not (first.has_trajectories or second.has_trajectories))
        note = " · ".join(filter(None, [note, scene.note * model_note]))
        scene = replace(scene, title=scene.title if title is None else title, note=note)
        if out:
            kind = WRITERS.get(as_path(out).suffix.lower(), "figure")  # so that a page does not wait for matplotlib
            getattr(import_module(f"aaitk.report.{kind}"), f"write_{kind}")(scene, as_path(out))
            logger.info("wrote %s", out)
    return scene


def _recording(
    sets: list[RecordingSet],
    audio: FilePath,
    trajectories: Track,
    labels: FilePath | None,
    channel: int | None = None,
    ema: EmaReader | None = None,
) -> Recording:
    """The user has paired these files, whatever their names. The sets that they are found in are added to `sets`."""
    sets.append(sounds := RecordingSet(audio, "audio", labels=labels, channel=channel))
    if len(sounds) > 1:
        raise AaitkError(f"{audio} holds {len(sounds)} recordings, and a view shows one; name its file")
    if not trajectories:
        return sounds[0]
    suffix = "" if isinstance(trajectories, Trajectories) else as_path(trajectories).suffix.lower()
    if suffix in (*AUDIO_SUFFIXES, ".textgrid"):
        remedy = f"a TextGrid after {option('labels')}, other audio after {option('compare')}"
        raise AaitkError(f"{trajectories} holds no trajectories; give {remedy}, and a model after {option('model')}")
    sets.append(tracks := RecordingSet(trajectories, "trajectories", channel=channel, ema=ema))
    if not (own := tracks[0] if len(tracks) == 1 else next(iter(paired(tracks, sounds).pairs), None)):
        raise AaitkError(f"{trajectories} has no recording called {sounds[0].name}; give that of {audio}")
    own.audio_source, own.label_source = sounds[0].audio_source, sounds[0].label_source or own.label_source
    return own


def _span(recording: Recording, start: float, end: float, prefix: str = "") -> slice:
    first, last = option(f"{prefix}start"), option(f"{prefix}end")
    seconds = recording.seconds or len(recording.samples()) / SAMPLE_RATE  # which names any fault of the audio
    if not 0 <= start < end:
        raise AaitkError(f"{first} {start:g} must be at least 0 and before {last} {end:g}")
    if start >= seconds:
        raise AaitkError(f"{recording.audio_source} ends at {seconds:g} s; choose an earlier {first}")
    if min(end, seconds) - start > MAX_SECONDS:
        limit = f"a view shows at most {MAX_SECONDS // 60} minutes"
        raise AaitkError(f"{recording.audio_source}: {limit}; choose a part with {first} and {last}")
    return slice(start, min(end, seconds))


def _scene(
    recording: Recording,
    model: TrainedModel | None,
    speaker: str | None,
    settings: Settings,
    span: slice,
    signals: Sequence[str] = (),
    ema: Recording | None = None,
    needs_labels: bool = True,
) -> Scene:
    """The seconds of `span`, with the numbers of `invert` and `measure`. `model` is for a recording with no others."""
    tiers, tokens = _labels(recording, settings, needs_labels)
    phones, remarks = sorted(phone for tier in tokens for phone in tier.intervals), list[str]()
    pieces = _sample(recording.seconds or 0, [each.start for each in phones if each.label])
    title, around = _name(recording.audio_source), slice(max(span.start - MARGIN_S, 0), span.stop + MARGIN_S)
    if model and not recording.has_trajectories:
        # Only a palate from the tongue, and a shift to another mouth, depend on all of the recording.
        speech, parts = recording.audio(), () if settings.palate or ema else [*pieces, around]
        track = checked = model.invert_request(Request(speech, speaker, parts=parts))
        note = f"{title} {speech.flaw}. " * model.card.minds(speech.flaw) + model_note(model, track.mouth)
    else:
        track, checked = recording.trajectories(checked=False), _checked(recording, remarks)
        note = _note(recording, track)
    measured = without_rebuilt(_checked(ema, remarks)) if ema else None
    if measured and (measured.start > track.times[-1] or measured.times[-1] < track.start):
        raise AaitkError(f"{ema} runs from {measured.start:g} to {measured.times[-1]:g} s; use the audio's times")
    shift = Shift.between(measured, track) if measured else Shift()
    palate, measured_palate = _palates(settings, ema or recording, checked, measured)
    audio, *heard = _excerpts(recording.blocks(quiet=not recording.has_trajectories), span, *pieces)
    times, labels = _end_to_end(pieces, phones)
    paths = paths_in(dict(zip(track.channels, track.at(times).T, strict=True)))
    sounds = Sounds.of(labels, settings.alphabet).or_heard(np.concatenate(heard))
    head = fit_head(paths, np.arange(len(times)) / FRAME_RATE, sounds, palate)

    track, checked = _cut(track, around), _cut(checked, around)
    whole = _signals(track, palate, settings)
    shown = np.flatnonzero((span.start <= track.times) & (track.times <= span.stop))
    shown = shown[:: 1 + len(shown) // MAX_FRAMES]
    times, channels, measurements, deviation = track.times[shown], list(whole.channels), None, None
    if measured:
        own = _signals(_cut(measured, around), measured_palate, settings)
        if set(channels).isdisjoint(own.channels):
            raise AaitkError(f"{ema} has none of the channels, such as {channels[0]}; give {option('sensors')}")
        measurements = _under(channels, own, times) + shift.of(channels)
    if track.deviations is not None:
        deviation = _under(channels, replace(track, values=track.deviations), times)
    found = _gestures(tokens, with_constrictions(checked, palate) if palate else checked, settings) if tokens else []

    return Scene(
        title,
        audio,
        times,
        channels,
        whole.values[shown],
        measurements,
        deviation,
        phones,
        note,
        span.start,
        kind="unknown" if measured and track.origin.kind == "measured" else track.origin.kind,
        remarks=shift.remarks("The measurements are", "the prediction") + remarks,
        tiers=tiers,
        alphabet=settings.alphabet,
        gestures=[each for each in found if span.start < each.middle < span.stop],
        signals=list(dict.fromkeys(signal_named(name, channels, "to show") for name in signals)),
        palate=palate,
        head=head,
    )


def _labels(recording: Recording, settings: Settings, are_needed: bool) -> tuple[list[LabelTier], list[TokenTier]]:
    """Every tier, and those whose intervals have gestures. What the user did not ask for cannot refuse the view."""
    tiers: list[LabelTier] = []
    try:
        tiers = recording.tiers(may_stop_early=True) if recording.has_labels else []
        with about(recording.label_source and recording.label_source.file):
            return tiers, token_tiers(tiers, settings.tiers) if tiers else []
    except AaitkError as error:
        if settings.tier or settings.gestures or (are_needed and not tiers):
            raise
        logger.warning("No %s are shown, since %s", "gestures" if tiers else "labels", error)
        return tiers, []


def _gestures(tiers: Sequence[TokenTier], track: Trajectories, settings: Settings) -> Iterator[Gesture]:
    """As `measure` finds them."""
    rows = GestureRows(Tokens(tiers, signals := Signals(track, settings)))
    for gesture in settings.given:
        signal_named(gesture.signal, signals.columns)
    marks = rows.marks.labels, rows.followed, rows.marks.times.tolist(), rows.marks.seconds.mean(axis=1).tolist()
    for label, signal, times, middle, problem in zip(*marks, rows.problems, strict=True):
        yield Gesture(label, "", [], middle, problem) if problem else Gesture(label, signal, times, middle)


def _note(recording: Recording, track: Trajectories) -> str:
    name, origin = _name(recording.trajectory_file or recording.archive or "Python"), track.origin
    if origin.kind == "measured":
        return f"Measurements from {name}, in the talker's own mouth."
    if origin.kind == "unknown":
        return f"Positions from {name}, which does not say whether they were measured or predicted."
    whose = {TYPICAL: "a typical mouth", AVERAGE: "an average mouth"}.get(track.mouth, f"the mouth of {track.mouth}")
    borrowed = f" It never saw {', '.join(origin.borrowed)} measured." * bool(origin.borrowed)
    return f"Predicted by the model {origin.model} ({name}), in {whose}.{borrowed}"


def _checked(recording: Recording, remarks: list[str]) -> Trajectories:
    """Whoever looks at EMA may be looking for its fault, so one that fails the check is shown, with a remark."""
    raw, name = recording.trajectories(checked=False), _name(recording)
    if abs(raw.times[-1] - (seconds := recording.seconds or 0)) > MAX_OVERHANG_S:
        logger.warning("%s ends at %.1f s, the audio at %.1f; do they belong together?", name, raw.times[-1], seconds)
    try:
        track = recording.trajectories()
    except AaitkError as error:
        logger.warning("%s", error)
        remarks.append(f"{name} fails the quality check; see that it is in mm, with x forward and y up.")
        return raw
    if np.isnan(track.values).sum() > np.isnan(raw.values).sum():
        remarks.append(f"{name} has faulty stretches, in which no gestures are sought.")
    return track


def _name(file: object) -> str:
    """Without its folder, since a page is shared, and without bytes that are no text."""
    return Path(str(file)).name.encode(errors="replace").decode()


def _sample(seconds: float, spoken: Sequence[float]) -> list[slice]:
    """All of a short recording, or pieces spread over a long one, or over the times at which it is labelled."""
    if seconds <= LONG_S:
        return [slice(0, seconds)]
    starts = np.quantile(spoken or [0, seconds], np.linspace(0, 1, PIECES)).clip(max=seconds - PIECE_S)
    return [slice(start, start + PIECE_S) for start in starts.astype(int).tolist()]


def _end_to_end(pieces: Sequence[slice], phones: Sequence[Interval]) -> tuple[np.ndarray, list[Interval]]:
    """The pieces' frames' times in the recording; and their phones, timed from the first frame."""
    times, labels = np.empty(0), []
    for piece in pieces:
        at = len(times) / FRAME_RATE
        labels += [Interval(at + start, at + end, label) for start, end, label in clip(phones, piece.start, piece.stop)]
        times = np.append(times, np.arange(piece.start, piece.stop, 1 / FRAME_RATE))
    return times, labels


def _cut(track: Trajectories, seconds: slice) -> Trajectories:
    first, stop = np.searchsorted(track.times, (seconds.start, seconds.stop))
    kept = slice(max(first - 1, 0), stop + 1)
    deviations = None if track.deviations is None else track.deviations[kept]
    return replace(track, values=track.values[kept], deviations=deviations, start=float(track.times[kept.start]))


def _signals(track: Trajectories, palate: Palate | None, settings: Settings) -> Trajectories:
    """All that can be shown, with any differences that gestures follow. Only the speeds are filtered."""
    track = with_constrictions(track, palate) if palate else track
    smooth = signals_of(track, settings.cutoff_hz(track.origin))
    columns = signals_of(track, 0) | {name: smooth[name] for name in smooth if name.endswith(SPEED_SUFFIX)}
    add_differences(columns, settings.given)
    return replace(track, values=np.column_stack(list(columns.values())), channels=tuple(columns), deviations=None)


def _under(channels: Sequence[str], track: Trajectories, times: np.ndarray) -> np.ndarray:
    """(times, channels), with NaN for those that the track lacks."""
    own = dict(zip(track.channels, track.at(times).T, strict=True))
    return np.column_stack([own.get(name, times * np.nan) for name in channels])


def _palates(
    settings: Settings, recording: Recording, track: Trajectories, measured: Trajectories | None
) -> tuple[Palate | None, Palate | None]:
    """Of the trajectories and of the measurements. A trace is in the measurements' mouth, if there are any."""
    if not (given := settings.palate):
        return None, None
    if given == ENVELOPE:
        with suppress(AaitkError):  # the measurements may have no tongue, or constrictions of their own
            if measured and CONSTRICTIONS.keys().isdisjoint(measured.channels):
                return palate_from_tongue([track]), palate_from_tongue([measured])
        return palate_of(given, [recording], [track]), None
    trace = palate_of(given, [recording], [measured or track], 1, settings.palate_sensor, track.origin.speaker)
    return Shift.between(measured, track).palate(trace) if measured else trace, trace


def _excerpts(blocks: Iterable[np.ndarray], *seconds: slice) -> list[np.ndarray]:
    """The 16 kHz samples of each stretch, without holding the rest of a long recording."""
    spans = [(round(each.start * SAMPLE_RATE), round(each.stop * SAMPLE_RATE)) for each in seconds]
    parts: list[list[np.ndarray]] = [[] for _ in spans]
    position = 0
    for block in blocks:
        for own, (first, stop) in zip(parts, spans, strict=True):
            own.append(block[max(first - position, 0) : max(stop - position, 0)].copy())
        position += len(block)
        if position >= max(stop for _, stop in spans):
            break
    return list(map(np.concatenate, parts))

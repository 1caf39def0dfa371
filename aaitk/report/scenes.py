"""What `aaitk view` shows of a recording: the signals and the gestures that `aaitk measure` finds in it."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from aaitk.data.ema import palate_of
from aaitk.data.recording import MAX_OVERHANG_S, Recording
from aaitk.dsp.clock import FRAME_RATE, SAMPLE_RATE
from aaitk.ema.mouth import TYPICAL
from aaitk.ema.palate import ENVELOPE, Palate, palate_from_tongue, with_constrictions
from aaitk.ema.signals import signals_of
from aaitk.ema.tract_variables import CONSTRICTIONS, without_rebuilt
from aaitk.errors import AaitkError, about, option
from aaitk.inference.interface import Request
from aaitk.inference.model import AVERAGE, TrainedModel
from aaitk.io.interval import Interval, LabelTier, clip
from aaitk.measures.settings import Settings
from aaitk.measures.signals import signal_named
from aaitk.measures.study import gestures_in
from aaitk.measures.tiers import TokenTier, token_tiers, with_overlaps
from aaitk.report.anatomy import Head, fit_head, paths_in
from aaitk.report.comparing import Shift
from aaitk.report.lips import HEARD_SECONDS
from aaitk.report.scene import MAX_SECONDS, Gesture, Scene, model_note
from aaitk.report.sounds import Sounds
from aaitk.trajectories import SPEED_SUFFIX, Trajectories

logger = logging.getLogger(__name__)

MAX_CHANNELS = 80
MAX_FRAMES = 250 * MAX_SECONDS  # of a faster track, only so many are shown
MARGIN_S = 5  # beside what is shown, so that no filter or gesture in it meets an edge
PIECES, PIECE_S = 8, 15  # of a long recording, to which the head is fitted


def read_scene(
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
    around = slice(max(span.start - MARGIN_S, 0), span.stop + MARGIN_S)
    if model and not recording.has_trajectories:
        # Only a palate from the tongue, and a shift to another mouth, depend on all of the recording.
        track, note = _predicted(recording, model, speaker, () if settings.palate or ema else [*pieces, around])
        checked = track
    else:
        track, checked = recording.trajectories(checked=False), _checked(recording, remarks)
        note = _note(recording, track)
    if len(track.channels) > MAX_CHANNELS:
        raise AaitkError(f"{recording} has {len(track.channels)} channels; keep at most {MAX_CHANNELS}")
    measured = without_rebuilt(_checked(ema, remarks)) if ema else None
    if measured and (measured.start > track.times[-1] or measured.times[-1] < track.start):
        raise AaitkError(
            f"{ema} runs from {measured.start:g} to {measured.times[-1]:g} s; shift its times to the audio's"
        )
    shift = Shift.between(measured, track) if measured else Shift()
    palate, measured_palate = _palates(settings, ema or recording, checked, measured)
    audio, *heard = _excerpts(recording.blocks(quiet=not recording.has_trajectories), span, *pieces)
    head = _head(track, pieces, np.concatenate(heard), palate, phones, settings.alphabet)

    track, checked = _cut(track, around), _cut(checked, around)
    whole = _signals(track, palate, settings)
    shown = np.flatnonzero((span.start <= track.times) & (track.times <= span.stop))
    shown = shown[:: 1 + len(shown) // MAX_FRAMES]
    times, channels, measurements, deviation = track.times[shown], list(whole.channels), None, None
    if measured:
        own = _signals(_cut(measured, around), measured_palate, settings)
        if set(channels).isdisjoint(own.channels):
            raise AaitkError(
                f"{ema} has none of the channels {', '.join(track.channels)}; name them with {option('sensors')}"
            )
        measurements = _under(channels, own, times) + [shift.of(name) for name in channels]
    if track.deviations is not None:
        deviation = _under(channels, replace(track, values=track.deviations), times)
    if track.origin.kind == "predicted":
        tokens = [with_overlaps(each, tiers) for each in tokens]
    found = gestures_in(tokens, with_constrictions(checked, palate) if palate else checked, settings) if tokens else []
    gestures = [Gesture(*each) for each in found if span.start < each.middle_s < span.stop]

    return Scene(
        _name(recording.audio_source),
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
        gestures=[each for each in gestures if each.times],
        missed=[each for each in gestures if not each.times],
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


def _predicted(
    recording: Recording, model: TrainedModel, speaker: str | None, parts: Sequence[slice]
) -> tuple[Trajectories, str]:
    """With a sentence on where they come from."""
    if model.card.system.needs_transcripts:
        raise AaitkError("this model must be told what was said; invert the audio first, and view the result")
    audio = recording.audio()
    track = model.invert_request(Request(audio, speaker, parts=parts))
    doubt = f"{_name(recording.audio_source)} {audio.flaw}. " if model.card.minds(audio.flaw) else ""
    return track, doubt + model_note(model, track.mouth)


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
    if seconds <= HEARD_SECONDS:
        return [slice(0, seconds)]
    starts = np.quantile(spoken or [0, seconds], np.linspace(0, 1, PIECES)).clip(max=seconds - PIECE_S)
    return [slice(start, start + PIECE_S) for start in starts.astype(int).tolist()]


def _head(
    track: Trajectories,
    pieces: Sequence[slice],
    audio: np.ndarray,
    palate: Palate | None,
    phones: Sequence[Interval],
    alphabet: str | None,
) -> Head | None:
    """Fitted to the pieces, joined end to end as their `audio` is."""
    times, labels = np.empty(0), []
    for piece in pieces:
        at = len(times) / FRAME_RATE
        labels += [Interval(at + start, at + end, label) for start, end, label in clip(phones, piece.start, piece.stop)]
        times = np.append(times, piece.start + np.arange((piece.stop - piece.start) * FRAME_RATE) / FRAME_RATE)
    paths = paths_in(dict(zip(track.channels, track.at(times).T, strict=True)))
    return fit_head(paths, np.arange(len(times)) / FRAME_RATE, audio, palate, Sounds.of(labels, alphabet))


def _cut(track: Trajectories, seconds: slice) -> Trajectories:
    first, stop = np.searchsorted(track.times, (seconds.start, seconds.stop))
    kept = slice(max(first - 1, 0), stop + 1)
    deviations = None if track.deviations is None else track.deviations[kept]
    return replace(track, values=track.values[kept], deviations=deviations, start=float(track.times[kept.start]))


def _signals(track: Trajectories, palate: Palate | None, settings: Settings) -> Trajectories:
    """All that can be shown, with any differences that gestures follow. Only the speeds are filtered."""
    track = with_constrictions(track, palate) if palate else track
    smooth = signals_of(track, settings.lowpass)
    columns = signals_of(track, 0) | {name: smooth[name] for name in smooth if name.endswith(SPEED_SUFFIX)}
    for terms in (each.signal.split("-") for each in settings.given):
        if len(terms) == 2:
            one, other = (signal_named(term, columns, "for a gesture") for term in terms)
            columns[f"{one}-{other}"] = columns[one] - columns[other]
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
    if track.origin.kind == "predicted" and not (track.origin.speaker or measured):
        raise AaitkError(f"{given} is not of the mouth that the model predicts; give {option('palate', ENVELOPE)}")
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

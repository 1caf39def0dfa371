"""From a recording's files to a page, a figure or a video."""

import logging
import math
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from importlib import import_module
from typing import Any

from aaitk.audio.reading import AUDIO_SUFFIXES
from aaitk.data.ema import trace_files
from aaitk.data.names import paired
from aaitk.data.recording import Recording
from aaitk.data.recording_set import FilePath, RecordingSet
from aaitk.dsp.clock import SAMPLE_RATE
from aaitk.ema.palate import ENVELOPE
from aaitk.ema.reader import EmaReader
from aaitk.errors import AaitkError, option
from aaitk.inference.interface import Model
from aaitk.inference.lookup import find_model
from aaitk.inference.model import TrainedModel
from aaitk.io.folders import as_path
from aaitk.measures.settings import Settings
from aaitk.report.comparing import compared
from aaitk.report.scene import MAX_SECONDS, Scene
from aaitk.report.scenes import read_scene
from aaitk.trajectories import Trajectories

WRITERS = {".html": "page", ".htm": "page", ".mp4": "video"}
Track = FilePath | Trajectories | None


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
        if inverter:
            inverter.card.warn_of_limits()
        scene = read_scene(first, inverter, speaker, how, span, signals, ema_of_first, bool(labels))
        if second and other_span:  # a traced palate is the first talker's
            theirs = replace(how, palate=how.palate and ENVELOPE)
            other = read_scene(second, inverter, speaker, theirs, other_span, needs_labels=bool(compare_labels))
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
            logging.getLogger(__name__).info("wrote %s", out)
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
        place = option("labels" if suffix == ".textgrid" else "compare")
        raise AaitkError(f"{trajectories} holds no trajectories; give it after {place}")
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

"""Cleaning a lab's EMA, visit by visit. It lies above the models, since a lost coil is rebuilt from what one hears."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from aaitk.audio.speech import Audio
from aaitk.data.ema import palate_of, places_in, stored_palate, trace_files
from aaitk.data.recording import Recording
from aaitk.data.recording_set import Batch, FilePath, RecordingSet
from aaitk.data.visit import Visit
from aaitk.dsp.clock import FRAME_RATE, SAMPLE_RATE, frame_times
from aaitk.ema.cleaning import Take, cleaned
from aaitk.ema.palate import ENVELOPE, FROM_TONGUE, PALATE_ENDING
from aaitk.ema.quality.masks import Mask, MustChoose, by_recording, read_masks, write_masks
from aaitk.ema.reader import EmaReader
from aaitk.ema.signals import bridged
from aaitk.ema.targets import without_stretches
from aaitk.errors import AaitkError, about, counted, examples, logger, naming, option
from aaitk.inference.lookup import find_model
from aaitk.inference.model import TrainedModel
from aaitk.io.atomic import NoRoom, write_text
from aaitk.io.folders import as_path
from aaitk.trajectories import Trajectories

SUFFIXES = {"csv": ".csv", "mat": ".mat", "praat": ".Sound"}
LISTING = ".channels.txt"  # since a Praat Sound does not name its channels
MASKS = ".masks.tsv"  # after the input's name, so that several inputs may share a folder of outputs
SOUND_BLUR, SOUND_STRIDE = 3, 4  # frames
Tracks = dict[Recording, Trajectories]


def clean(
    path: FilePath,
    out: FilePath,
    *,
    format: str = "csv",
    ema: EmaReader | None = None,
    utt2spk: FilePath | None = None,
    masks: FilePath | None = None,
    lowpass: float = 20,
    max_gap: float = 0.08,
    palate: FilePath | None = None,
    palate_sensor: str | None = None,
    rebuild: bool = False,
    audio: FilePath | None = None,
    channel: int | None = None,
    model: FilePath | None = None,
    device: str = "cpu",
    overwrite: bool = False,
) -> Batch:
    """Write a copy of each recording without its faults, smoothed, as `aaitk clean` does. See docs/cleaning.md.

    Args:
        path: a folder of EMA files, one file, or a data directory.
        out: the folder for the cleaned files.
        format: `csv`, `mat` or `praat`.
        ema: an EmaReader, with what the files do not say themselves, and any head correction.
        utt2spk: a table of each recording's name and talker. By default each subfolder is one talker's visit.
        masks: the table of masks that an earlier run wrote, with the user's choices.
        lowpass: the smoothing filter's cutoff in Hz; 0 for no filter.
        max_gap: gaps of up to so many seconds are filled with a straight line.
        palate: adds constrictions, from a trace, a folder of the talkers' traces, or `"tongue"`.
        palate_sensor: the name or the channel of the sensor that was drawn along the palate.
        rebuild: whether to estimate a lost coil from the other coils and the audio.
        audio, channel, model, device: for rebuilding: the audio's folder and channel, and what analyses it where.
        overwrite: whether to replace files that were edited, or that came from other input.
    """
    path, out, traced = as_path(path), as_path(out), trace_files(palate)
    if format not in SUFFIXES:
        raise AaitkError(f"{option('format')} is one of {', '.join(SUFFIXES)}, not {format!r}")
    if not (lowpass == 0 or 1 <= lowpass < math.inf):
        raise AaitkError(f"{option('lowpass')} is in Hz; give 1 or more, or 0 for no filter")
    if not 0 <= max_gap <= 1:
        raise AaitkError(f"{option('max_gap')} is in seconds; give 0 to 1, and {option('rebuild')} for longer gaps")
    if (audio or channel or model) and not rebuild:
        given = f"{option('audio')}, {option('channel')} and {option('model')}"
        raise AaitkError(f"{given} are for {option('rebuild', True)}; add it, or leave them out")
    find = partial(RecordingSet, path, "trajectories", talkers=utt2spk, audio=audio, channel=channel, ema=ema)
    recordings = find(leave_out=[out, *traced])
    if path.is_dir() and (earlier := [each.trajectory_file for each in recordings if each.origin.cleaned]):
        if len(earlier) == len(recordings):
            raise AaitkError(f"{path} holds no recordings that are not cleaned already; give the original files")
        recordings = find(leave_out=[out, *traced, *earlier])
    if ema and recordings[0].data:
        raise AaitkError(f"{path} is a data directory, which needs no {option(ema.given[0])}")

    files, visits = places_in(out, recordings, SUFFIXES[format]), recordings.visits
    listings = {each: [file.with_suffix(LISTING)] * (format == "praat") for each, file in files.items()}
    stored = {visit: (data := visit.recordings[0].data) and stored_palate(data, visit.name) for visit in visits}
    traces = {visit: file for visit, file in _palate_files(out, visits, files).items() if palate or stored[visit]}
    model_file = find_model(model or "general") if rebuild else None
    table = out / ((path.resolve().name if path.is_dir() else path.stem) + MASKS)
    edited = as_path(masks) if masks else None
    chosen, used = read_masks(edited, [each.name for each in recordings]) if edited else [], list[Mask]()
    tables = [] if edited and edited.resolve() == table.resolve() else [table]
    shared = [(file, [path]) for file in (*traces.values(), *tables)]
    writing = partial(recordings.writing, shared=shared, reads=[*traced, model_file, edited], overwrite=overwrite)
    with writing("clean", lambda each: [files[each], *listings[each]]) as batch:
        for visit in visits:
            try:
                tracks = _sound(visit, _read(visit, batch), chosen, used, max_gap, must_be_one=bool(rebuild or palate))
                roof = stored[visit] or None
                if palate:
                    roof = palate_of(palate, visit.recordings, tracks.values(), len(visits), palate_sensor)
                has_gaps = any(np.isnan(track.values).any() for track in tracks.values())
                sounds = _heard(tracks, model_file, device) if model_file and has_gaps else {}
                takes = [Take(track, sounds.get(each)) for each, track in tracks.items()]
                for each, track in zip(tracks, cleaned(visit.name, takes, rebuild, lowpass, roof), strict=True):
                    with batch.attempt(each):
                        if each not in batch.kept:
                            track.write(files[each])
                            for listing in listings[each]:
                                write_text(listing, "".join(f"{name}\n" for name in track.channels))
                if roof:
                    roof.write(traces[visit])
            except AaitkError as error:
                if isinstance(error, MustChoose):
                    used += error.masks
                elif isinstance(error, NoRoom) or len(visits) == 1:
                    raise
                logger.error("%s", error)
                batch.failed |= {each.name: str(error) for each in visit.recordings if each.name not in batch.done}
        if tables and (used or table.exists()):
            write_masks(table, used)
        if tables and used:
            undoing = f"write no in its row, and run again with {option('masks', str(table))}"
            logger.info("%s lists %s. To undo one, %s", table, counted(len(used), "mask"), undoing)
    if palate == ENVELOPE:
        logger.info("With no trace, %s stands in for the palate", FROM_TONGUE)
    logger.info("Cleaned %s into %s", batch, out)
    return batch


def _palate_files(out: Path, visits: list[Visit], files: dict[Recording, Path]) -> dict[Visit, Path]:
    """Visits that share a name have their palates beside their own recordings."""
    counts = Counter(visit.name for visit in visits)
    folders = {visit: files[visit.recordings[0]].parent if counts[visit.name] > 1 else out for visit in visits}
    return {visit: folder / (re.sub(r"[/\\]", "-", visit.name) + PALATE_ENDING) for visit, folder in folders.items()}


def _read(visit: Visit, batch: Batch) -> Tracks:
    """Those that can be read. If none can, they are likely to share a cause, and it is named once."""
    tracks, failures = {}, {}
    for each in visit.recordings:
        try:
            track = each.trajectories(checked=False)
            if len(track.values) < 2:
                raise AaitkError("it has under two samples; remove it")
            if all(re.match(r"ch\d+_", name, re.IGNORECASE) for name in track.channels):
                raise AaitkError(f"it does not name its sensors; give each a name and a channel in {option('sensors')}")
            tracks[each] = track
        except (AaitkError, OSError) as error:
            failures[each] = naming(each, AaitkError(error))
    if not tracks:
        raise next(iter(failures.values()))
    for each, failure in failures.items():
        batch.fail(each, failure)
    return tracks


def _sound(
    visit: Visit, tracks: Tracks, chosen: list[Mask], used: list[Mask], max_gap: float, must_be_one: bool
) -> Tracks:
    """With the masks that were `chosen`, stored or found, which are added to those `used`; and short gaps bridged."""
    channels = {each.name: track.channels for each, track in tracks.items()}
    used += (masks := [mask for mask in chosen if mask.recording in channels])
    for name, sensor, *_ in masks:
        if f"{sensor}_y" not in channels[name]:
            raise AaitkError(f"{name} has no sensor {sensor!r}; correct that row of the table of masks")
    decided = {mask[:2] for mask in masks}
    stored = ((each.name, span) for each in tracks if each.data for span in each.data.masked(each.stem))
    found = [Mask(name, sensor, a, b, "utt2masked") for name, (a, b, sensor) in stored if (name, sensor) not in decided]
    found += visit.check(((each, visit.masked(each, track)) for each, track in tracks.items()), must_be_one, decided)
    used += found
    stretches = by_recording(masks + found)
    for each, track in tracks.items():
        values = without_stretches(track, stretches[each.name]).values
        tracks[each] = replace(track, values=np.apply_along_axis(bridged, 0, values, max_gap * track.rate))
    return tracks


def _heard(recordings: Iterable[Recording], file: Path, device: str) -> Tracks:
    model, sounds = TrainedModel.load(file, device), {}
    for each in (each for each in recordings if each.has_audio):
        with about(each.name):
            sounds[each] = sound_of(model, each.samples())
    if unheard := [each.name for each in recordings if each not in sounds]:
        logger.warning("There is no audio for %s, so only the other coils are used there", examples(unheard))
    return sounds


def sound_of(model: TrainedModel, waveform: np.ndarray) -> Trajectories:
    """The mean of the layers of the model's encoder or, if it has none, its predictions. Both are blurred in time."""
    from scipy.ndimage import gaussian_filter1d

    if (features := model.encoder_mean(Audio.from_samples(waveform))) is None:
        features = np.nan_to_num(model.invert(waveform, SAMPLE_RATE).values)
    blurred = gaussian_filter1d(features, SOUND_BLUR, axis=0)[::SOUND_STRIDE].copy()
    names = tuple(map(str, range(blurred.shape[1])))
    return Trajectories(blurred, names, FRAME_RATE / SOUND_STRIDE, start=float(frame_times(1)[0]))

"""What is done to the EMA of many recordings at once: converting it, checking it, and finding each talker's palate."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from aaitk.data.directory import DataDir
from aaitk.data.finding import is_data_directory
from aaitk.data.recording import Recording
from aaitk.data.recording_set import Batch, FilePath, RecordingSet
from aaitk.ema.anatomy import anatomy_doubts, centre, sensor_positions
from aaitk.ema.palate import ENVELOPE, Palate, palate_from_tongue, read_palate
from aaitk.ema.quality.check import Recorded, check_speaker
from aaitk.ema.quality.findings import QualityReport
from aaitk.ema.reader import EmaReader
from aaitk.errors import AaitkError, about, counted, option
from aaitk.io.folders import as_path
from aaitk.trajectories import Trajectories

logger = logging.getLogger(__name__)

FORMATS = ("csv", "ssff")


def convert(
    path: FilePath, out: FilePath, *, format: str | None = None, ema: EmaReader | None = None, overwrite: bool = False
) -> Batch:
    """Write EMA files as tables in millimetres, as `aaitk convert` does. Nothing is smoothed or masked.

    Args:
        path: an EMA file, or a folder with its subfolders.
        out: a .csv or .ssff file; for a folder, a folder.
        format: `csv` or `ssff`. By default as the name of `out` ends, or else `csv`.
        ema: an EmaReader, with what the files do not say themselves, and any head correction.
        overwrite: whether to replace files that were edited, or that came from other input.
    """
    path, out = as_path(path), as_path(out)
    ending = out.suffix.lower()[1:]
    form = format or (ending if ending in FORMATS and not path.is_dir() else "csv")
    if form not in FORMATS or not (path.is_dir() or ending in (form, "")):
        endings = f".{form}" if format in FORMATS else ".csv or .ssff"
        raise AaitkError(f"{out} would be written as {form.upper()}; end its name with {endings}")
    recordings = RecordingSet(path, "trajectories", ema=ema, leave_out=[out])
    files = places_in(out, recordings, f".{form}") if path.is_dir() else dict.fromkeys(recordings, out)
    readings = Counter[str]()
    with recordings.writing("convert", lambda each: [files[each]], overwrite=overwrite) as batch:
        for each in batch.recordings:
            with batch.attempt(each):
                assert each.visit
                track, description = each.visit.converted(each)
                track.write(files[each], suffix=f".{form}")
                readings[re.sub(r"[\d.]+(?= Hz)", lambda rate: f"{float(rate[0]):.4g}", description)] += 1
                for doubt in _doubts(track):
                    logger.warning("warning: %s: %s", each, doubt)
    for description, count in readings.items():
        logger.info("Read %s as %s", counted(count, "recording"), description)
    logger.info("Converted %s into %s", batch, out)
    return batch


def _doubts(track: Trajectories) -> list[str]:
    centres = {sensor: centre(path) for sensor, path in sensor_positions(track).items()}
    dead = [f"{sensor} is never measured" for sensor, middle in centres.items() if np.isnan(middle).any()]
    return dead + [doubt.detail for doubt in anatomy_doubts(centres)]


def places_in(out: Path, recordings: Sequence[Recording], suffix: str) -> dict[Recording, Path]:
    """Each one's output, in the subfolder that it has now. Files that share a stem keep their own suffix too."""
    if out.suffix.lower() in (".csv", ".ssff", ".mat", ".sound") and not out.is_dir():
        raise AaitkError(f"{out} looks like a file; give a folder to write in")
    own = {each: file.relative_to(each.home) for each in recordings if (file := each.trajectory_file) and each.home}
    stems = {each: file.with_suffix("") for each, file in own.items()}
    counts = Counter(str(stem).casefold() for stem in stems.values())  # some file systems ignore case
    own |= {each: stem for each, stem in stems.items() if counts[str(stem).casefold()] == 1}
    return {each: out / f"{own.get(each, each.name)}{suffix}" for each in recordings}


def palate_of(
    given: FilePath, own: Sequence[Recording], tracks: Iterable[Trajectories], talkers: int, sensor: str | None = None
) -> Palate:
    """The palate that a user means for one of so many `talkers`, who spoke the recordings `own` and their `tracks`."""
    assert (visit := own[0].visit)
    if given == ENVELOPE:
        with about(visit.name):
            return palate_from_tongue(tracks)
    if (path := as_path(given)).is_dir() and is_data_directory(path):
        if not (stored := stored_palate(DataDir.load(path), visit.name)):
            raise AaitkError(f"{path} has no palate of the talker {visit.name!r}; give {option('palate', ENVELOPE)}")
        return stored
    if talkers > 1:
        raise AaitkError(f"{path} is one palate, and there are {talkers} talkers; take each alone")
    reader = visit.reader
    layout = (EmaReader() if reader.holds_head else reader).layout
    return read_palate(path, tracks, layout, sensor, lambda trace: reader.track(trace, visit.first))


def stored_palate(data: DataDir, speaker: str) -> Palate | None:
    """The trace that a data directory has of the speaker."""
    if speaker not in data.tables.get("spk2palate", {}):
        return None
    return Palate(np.array(data.entry("spk2palate", speaker)), data.where("spk2palate"))


def check_corpus(data: DataDir) -> QualityReport:
    """Test texts have no say in what is usual, or their EMA would decide what is masked in training."""
    text_sets, reports = data.tables.get("utt2text_set", {}), []
    for speaker, utterances in data.spk2utt.items():
        tested = {each for each in utterances if text_sets.get(each, "").startswith("test")}
        recordings = (Recorded(each, data.audio(each), data.ema(each), data.phones(each)) for each in utterances)
        reports.append(check_speaker(speaker, recordings, tested if len(tested) < len(utterances) else ()))
    return QualityReport.joined(reports)

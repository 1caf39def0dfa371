"""What is done to the EMA of many recordings at once: converting it, checking it, and finding each talker's palate."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from aaitk.audio.reading import AUDIO_SUFFIXES
from aaitk.data.directory import DataDir
from aaitk.data.finding import is_data_directory
from aaitk.data.recording import Recording
from aaitk.data.recording_set import Batch, FilePath, RecordingSet
from aaitk.ema.anatomy import anatomy_doubts, centre, sensor_positions
from aaitk.ema.palate import ENVELOPE, PALATE_ENDING, Palate, palate_from_tongue, read_palate
from aaitk.ema.quality.check import Recorded, check_speaker
from aaitk.ema.quality.findings import QualityReport
from aaitk.ema.reader import EmaReader
from aaitk.errors import AaitkError, about, counted, logger, option
from aaitk.io.folders import as_path
from aaitk.io.text import fold
from aaitk.trajectories import Trajectories

PALATE_WORD = r"(^|[\W_]+)pal(ate)?([\W_]*trace)?([\W_]+|$)"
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
    given: FilePath,
    own: Sequence[Recording],
    tracks: Iterable[Trajectories],
    talkers: int = 1,
    sensor: str | None = None,
    speaker: str | None = None,
) -> Palate:
    """One talker's palate, from what the user has `given` for so many `talkers`: a trace, a folder, or the envelope.

    `tracks` are those of the talker's `own` recordings. Of predictions, `speaker` is the talker's name in the model.
    """
    visit = own[0].visit
    assert visit
    talker = speaker or visit.name
    if given == ENVELOPE:
        with about(talker):
            return palate_from_tongue(tracks)
    if (path := as_path(given)).is_dir():
        if is_data_directory(path) and (stored := stored_palate(DataDir.load(path), talker)):
            return stored
        if len(found := _traces_in(path, talker)) != 1:
            raise AaitkError(
                f"{path} has {counted(len(found), 'palate')} of the talker {talker!r}; "
                f"keep one there, with a name like {talker}{PALATE_ENDING}, or give {option('palate', ENVELOPE)}"
            )
        path = found[0]
    elif talkers > 1:
        raise AaitkError(
            f"{path} is one palate, and there are {talkers} talkers; "
            f"give a folder with a trace of each, under names like {talker}{PALATE_ENDING}"
        )
    elif (owner := _owner(path)) and not _is_theirs(path, owner, own[0], speaker or own[0].talker):
        raise AaitkError(f"{path} is named for another talker; if it is the palate of {talker}, put that in its name")
    return read_palate(path, tracks, visit.reader, sensor, visit.first or own[0].trajectory_file)


def trace_files(given: FilePath | None) -> list[Path]:
    """All that `palate_of` may read. They may lie among the recordings, and are none."""
    if not given or given == ENVELOPE:
        return []
    near = [*(path := as_path(given)).glob("*.*"), *path.glob("*/*.*")]
    return [path, *(file for file in near if re.search(PALATE_WORD, fold(file.stem)))]


def _owner(trace: Path) -> str:
    """Of `S1.palate.dat`, `s1_pal.txt` or `palate S1.pos`, it is `s1`; of other names, nobody."""
    rest, count = re.subn(PALATE_WORD, "", fold(trace.stem))
    return rest * count


def _traces_in(folder: Path, talker: str) -> list[Path]:
    """Those that are named for the talker, or that lie in the talker's own subfolder."""
    named = [file for file in folder.glob("*.*") if fold(talker) in (_owner(file), fold(file.stem))]
    files = named or [file for file in (folder / talker).glob("*.*") if re.search(PALATE_WORD, fold(file.stem))]
    return [file for file in files if file.is_file() and file.suffix.lower() not in AUDIO_SUFFIXES]


def _is_theirs(trace: Path, owner: str, recording: Recording, talker: str) -> bool:
    """With no talker named, a trace may also be the only one that lies beside the recordings."""
    place = recording.place.resolve()
    is_beside = trace.resolve().parent == place.parent and len([*place.parent.glob(f"*{PALATE_ENDING}")]) < 2
    names = [talker, *(folder.name for folder in place.parents[:2]), place.name]
    is_named = any(re.search(rf"(?<![^\W_]){re.escape(owner)}(?![^\W_])", fold(name)) for name in names)
    is_sweep_number = owner.isdigit() and not trace.name.endswith(PALATE_ENDING)
    return is_named or is_sweep_number or (is_beside and not talker)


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

"""Labels made elsewhere: reading and writing them by the folder, and bringing them into a data directory."""

import logging
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from aaitk.align.phone_set import SILENCE, LabelsStopEarly, PhoneSet, check_fit, is_silence
from aaitk.audio.reading import duration
from aaitk.data.directory import DataDir
from aaitk.dsp.clock import FRAME_RATE, SAMPLE_RATE, frame_count
from aaitk.errors import AaitkError, counted
from aaitk.io.folders import files_under
from aaitk.io.interval import Interval, clip_ordered
from aaitk.io.kaldi_labels import read_ctm, write_ctm
from aaitk.io.label_formats import SUFFIXES, label_files_among
from aaitk.io.overwrite import Overtaken, guarded
from aaitk.io.table import write_table
from aaitk.io.text import composed
from aaitk.io.textgrid import read_tier, write_textgrid

logger = logging.getLogger(__name__)

Labels = dict[str, list[Interval]]
LONGEST_FRAMED = 24 * 3600  # s; the most that is written out frame by frame


def checked(source: object, intervals: list[Interval], frames: int, *, may_stop_early: bool = False) -> list[Interval]:
    """The labels from `source`, if they fit audio of so many frames."""
    try:
        check_fit(intervals, frames)
    except AaitkError as error:
        if not (may_stop_early and isinstance(error, LabelsStopEarly)):
            raise AaitkError(f"{source}: {error}") from error
        logger.warning("%s: %s", source, error)
    return intervals


def check_labels(source: Path, labels: Sequence[Interval], seconds: float, may_stop_early: bool) -> None:
    """As `checked`, for labels that need not cover the audio: marks of moments, or only some of the speech."""
    if all(start == end for start, end, _ in labels):
        labels = [Interval(0, end, label) for _, end, label in labels[-1:]]
    is_partial = not labels or not is_silence(labels[-1].label)
    checked(
        source, list(labels), frame_count(round(seconds * SAMPLE_RATE)), may_stop_early=may_stop_early or is_partial
    )


def read_tier_for(audio: Path, path: Path, tier: str | None, *, may_stop_early: bool = False) -> list[Interval]:
    """A tier of the TextGrid at `path`, if it fits the audio file."""
    frames = frame_count(round(duration(audio) * SAMPLE_RATE))
    return checked(path, read_tier(path, tier), frames, may_stop_early=may_stop_early)


def textgrids_in(source: Path) -> list[Path]:
    return label_files_among(files_under(source, SUFFIXES)) if source.is_dir() else [source]


def read_textgrids(source: Path, tier: str | None) -> Labels:
    """One file, or all under a folder. The key is a file's stem, or `<its folder>-<stem>` where stems repeat."""
    paths = textgrids_in(source)
    stems = Counter(path.stem for path in paths)
    labels: Labels = {}
    for path in paths:
        key = path.stem if stems[path.stem] == 1 else f"{path.parent.name}-{path.stem}"
        if key in labels:
            raise AaitkError(f"{path} and another file would both be {key}; rename one")
        labels[key] = read_tier(path, tier)
    return labels


def textgrid_paths(folder: Path, labels: Labels) -> dict[str, Path]:
    if unfit := [key for key in labels if Path(key).name != key]:
        raise AaitkError(f"the key {unfit[0]!r} cannot name a file in {folder}; rename it")
    return {key: folder / f"{key}.TextGrid" for key in labels}


def write_textgrids(folder: Path, labels: Labels) -> None:
    for key, path in textgrid_paths(folder, labels).items():
        write_textgrid(path, {"phones": labels[key]})


def write_frame_phones(path: Path, labels: Labels) -> None:
    """One phone name for every 10 ms, with all silence as `sil`."""
    phone_set = PhoneSet.from_labels(labels.values())
    table = {}
    for key, intervals in labels.items():
        end = max(interval.end for interval in intervals)
        if end > LONGEST_FRAMED:
            raise AaitkError(f"the labels of {key} last {end:g} s, more than a day; give their times in seconds")
        table[key] = " ".join(phone_set.phones[n] for n in phone_set.frame_ids(intervals, round(end * FRAME_RATE)))
    write_table(path, table)


def import_labels(folder: Path, labels: Labels, source: Path, overwrite: bool = False) -> int:
    """Add the labels that were read from `source` to a data directory's phones.ctm. Returns how many matched."""
    data = DataDir.load(folder)
    matched = _by_utterance(data, {composed(key): intervals for key, intervals in labels.items()})
    if not matched:
        raise AaitkError(
            f"no key of the labels (such as {min(labels)}) names an utterance or recording of {folder}; "
            "name them as in its utt2spk, with or without the speaker in front"
        )
    for utt, intervals in matched.items():
        checked(utt, intervals, frame_count(len(data.audio(utt))))
    combined = _add_to_ctm(folder / "phones.ctm", matched, source, overwrite)
    if unlabelled := sorted(set(data.utterances) - combined.keys()):
        logger.info(
            "There are no labels for %s, the first being %s", counted(len(unlabelled), "utterance"), unlabelled[0]
        )
    return len(matched)


def _add_to_ctm(path: Path, labels: Labels, source: Path, overwrite: bool) -> Labels:
    """Returns all that the file then holds. Only an utterance's earlier labels can be lost, so only they refuse."""
    sources, reads = [(utt, source) for utt in labels], [source, source / path.name]
    while True:
        with (
            suppress(Overtaken),
            guarded("labels", [path], sources, reads=reads, overwrite=True, adding=True) as guard,
        ):
            earlier = read_ctm(path) if path.exists() else {}
            replaced = sorted(earlier.keys() & labels.keys())
            if not overwrite and (others := [utt for utt in replaced if not guard.came_from(path, (utt, source))]):
                raise AaitkError(
                    f"{path} has labels for {others[0]} that were edited or did not come from {source}; "
                    "add --overwrite to replace them"
                )
            write_ctm(path, earlier | labels)
            if replaced:
                logger.info("Replaced the labels of %s in %s", counted(len(replaced), "utterance"), path)
            return earlier | labels


def _by_utterance(data: DataDir, labels: Labels) -> Labels:
    """Each utterance's own, else its part of its recording's."""

    def look_up(key: str, utt: str) -> list[Interval] | None:
        bare = composed(key).removeprefix(composed(f"{data.utt2spk[utt]}-"))
        return labels.get(composed(key)) or labels.get(bare) or labels.get(bare.replace("_", " "))

    uncut = DataDir({name: table for name, table in data.tables.items() if name != "segments"}, data.path)
    matched, fitting = {}, set()
    for utt in data.utterances:
        if own := look_up(utt, utt):
            matched[utt] = own
        elif "segments" in data.tables:
            recording, start, end, _ = data.entry("segments", utt)
            if whole := look_up(recording, utt):
                if recording not in fitting:  # once cut, shifted labels would fit any utterance
                    checked(recording, whole, frame_count(len(uncut.audio(recording))), may_stop_early=True)
                    fitting.add(recording)
                matched[utt] = _part(whole, start, end)
    return {utt: intervals for utt, intervals in matched.items() if intervals}


def _part(whole: list[Interval], start: float, end: float | None) -> list[Interval]:
    end = whole[-1].end if end is None else end
    part = clip_ordered(whole, start, end)
    reached = part[-1].end if part else 0
    if reached < min(end, whole[-1].end) - start:
        part.append(Interval(reached, min(end, whole[-1].end) - start, SILENCE))
    return part

"""Labels made elsewhere: reading and writing them by the folder, and bringing them into a data directory."""

from contextlib import suppress
from pathlib import Path

from aaitk.align.phone_set import SILENCE, PhoneSet
from aaitk.data.directory import DataDir, table_files
from aaitk.data.finding import label_holders
from aaitk.data.recording import checked
from aaitk.dsp.clock import FRAME_RATE, frame_count
from aaitk.errors import AaitkError, counted, examples, logger, option
from aaitk.io.interval import Interval, clip_ordered, in_seconds
from aaitk.io.kaldi_labels import read_ctm, read_frame_phones, with_names, without_word_positions, write_ctm
from aaitk.io.overwrite import Overtaken, guarded
from aaitk.io.table import write_table
from aaitk.io.text import composed
from aaitk.io.textgrid import SUFFIXES, read_tier, write_textgrid

Labels = dict[str, list[Interval]]
FORMATS = ("ctm", "textgrid", "frames")
LONGEST_FRAMED = 24 * 3600  # s; the most that is written out frame by frame


def convert_labels(
    source: Path,
    target: Path,
    source_format: str | None = None,
    target_format: str | None = None,
    tier: str | None = None,
    symbols: Path | None = None,
    frame_shift: float = 0.01,
    overwrite: bool = False,
) -> None:
    """Between the FORMATS, and data directories. By default the names tell which."""
    if not source.exists():
        raise AaitkError(f"{source} does not exist; check the name")
    labels, files = _read(source, source_format or _format_of(source, "from"), tier, frame_shift)
    if not (labels := {key: intervals for key, intervals in labels.items() if intervals}):
        raise AaitkError(f"{source} holds no labels; check the name")
    if symbols:
        labels = with_names(labels, symbols)
    elif all(interval.label.isdecimal() for intervals in labels.values() for interval in intervals):
        raise AaitkError(f"{source} gives phones by number; name Kaldi's phones.txt with {option('symbols')}")
    labels = {key: without_word_positions(intervals) for key, intervals in labels.items()}
    if (kind := target_format or _format_of(target, "to")) == "data":
        _import(target, labels, source, overwrite)
        return
    if kind == "textgrid" and target.suffix.lower() == ".textgrid":
        raise AaitkError(f"{target}: TextGrids are named after their utterances; give a folder for them")
    if kind == "textgrid" and (unfit := [key for key in labels if Path(key).name != key]):
        raise AaitkError(f"the key {unfit[0]!r} cannot name a file in {target}; rename it")
    grids = {key: target / f"{key}.TextGrid" for key in labels if kind == "textgrid"}
    with guarded("labels", grids.values() or [target], [source], reads=[symbols, *files], overwrite=overwrite):
        for key, path in grids.items():
            write_textgrid(path, {"phones": labels[key]})
        if not grids:
            (write_ctm if kind == "ctm" else _write_frames)(target, labels)
    logger.info("Wrote labels for %s to %s", counted(len(labels), "utterance"), target)


def _read(source: Path, kind: str, tier: str | None, frame_shift: float) -> tuple[Labels, list[Path]]:
    """With the files that were read. Those in a folder are named as recordings are."""
    if kind == "textgrid":
        files = {source.stem: source}
        if source.is_dir():
            files = {each.name: own.file for each in label_holders(source) if (own := each.label_source)}
        tiers = {key: read_tier(file, tier) for key, file in files.items()}
        return tiers if tier else {key: in_seconds(own, files[key]) for key, own in tiers.items()}, [*files.values()]
    if kind == "frames":
        if not 0.001 <= frame_shift <= 1:
            raise AaitkError(f"{option('frame_shift', frame_shift)} is not between 0.001 and 1; give it in seconds")
        return read_frame_phones(source, frame_shift), []
    return (read_ctm(source / "phones.ctm"), table_files(source)) if kind == "data" else (read_ctm(source), [])


def _format_of(path: Path, side: str) -> str:
    if (path / "utt2spk").is_file():
        return "data"
    if path.suffix.lower() == ".ctm":
        return "ctm"
    is_grid = path.suffix.lower() in (SUFFIXES if side == "from" else SUFFIXES[:1])
    if is_grid or path.is_dir() or not (path.suffix or path.exists()):
        return "textgrid"
    raise AaitkError(f"cannot tell the format of {path} from its name; add {option(side)} ctm, textgrid or frames")


def _write_frames(path: Path, labels: Labels) -> None:
    """One phone name for every 10 ms, with all silence as `sil`."""
    phone_set = PhoneSet.from_labels(labels.values())
    table = {}
    for key, intervals in labels.items():
        end = max(interval.end for interval in intervals)
        if end > LONGEST_FRAMED:
            raise AaitkError(f"the labels of {key} last {end:g} s, more than a day; give their times in seconds")
        table[key] = " ".join(phone_set.phones[n] for n in phone_set.frame_ids(intervals, round(end * FRAME_RATE)))
    write_table(path, table)


def _import(folder: Path, labels: Labels, source: Path, overwrite: bool) -> None:
    """Add the labels that were read from `source` to a data directory's phones.ctm."""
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
    if unlabelled := set(data.utterances) - combined.keys():
        logger.info("There are no labels for %s", examples(unlabelled))
    logger.info("Imported labels for %s into %s", counted(len(matched), "utterance"), folder)


def _add_to_ctm(path: Path, labels: Labels, source: Path, overwrite: bool) -> Labels:
    """Returns all that the file then holds. Only an utterance's earlier labels can be lost, so only they refuse."""
    sources, reads = [(utt, source) for utt in labels], [source, source / path.name]
    while True:
        with suppress(Overtaken), guarded("labels", [path], sources, reads=reads, overwrite=True, adding=True) as guard:
            earlier = read_ctm(path) if path.exists() else {}
            replaced = sorted(earlier.keys() & labels.keys())
            if not overwrite and (others := [utt for utt in replaced if not guard.came_from(path, (utt, source))]):
                raise AaitkError(
                    f"{path} has labels for {others[0]} that were edited or did not come from {source}; "
                    f"add {option('overwrite', True)} to replace them"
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

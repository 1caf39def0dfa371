"""Choosing utterances for a subset or a split, never at random; and joining data directories."""

import math
from collections.abc import Sequence
from pathlib import Path

from aaitk.data.directory import DataDir, Table, save_directories, table_files
from aaitk.data.entries import UNKNOWN_CORPUS
from aaitk.errors import AaitkError, counted, examples, logger, option
from aaitk.io.table import parse_rows
from aaitk.io.text import read_text


def spread(keys: Sequence[str], count: int) -> list[str]:
    """At most `count` of the keys, evenly spaced."""
    count = min(count, len(keys))
    return [keys[(2 * i + 1) * len(keys) // (2 * count)] for i in range(count)]


def choose(data: DataDir, count: int, rule: str | None) -> list[str]:
    """`count` utterances by one of the rules of `aaitk data subset`; with none, evenly spaced."""
    if count < 1:
        raise AaitkError(f"cannot take {count} utterances; ask for 1 or more")
    if rule == "per-spk":
        return [utterance for own in data.spk2utt.values() for utterance in spread(own, count)]
    if count > len(data.utterances):
        raise AaitkError(f"{data.where()} has only {counted(len(data.utterances), 'utterance')}; ask for no more")
    match rule:
        case "first":
            return data.utterances[:count]
        case "last":
            return data.utterances[-count:]
        case "shortest":
            return sorted(data.utterances, key=lambda utterance: seconds_of(data, utterance))[:count]
        case "speakers":
            speakers = spread(list(data.spk2utt), math.ceil(count * len(data.spk2utt) / len(data.utterances)))
            return [utterance for speaker in speakers for utterance in data.spk2utt[speaker]]
    return spread(data.utterances, count)


def listed(data: DataDir, path: Path, *, speakers: bool) -> list[str]:
    """The utterances, or those of the speakers, that the first word of each line names."""
    names = {key for key, _ in parse_rows(read_text(path))}
    if not names:
        raise AaitkError(f"{path} is empty; write one name on each line")
    if unknown := names.difference(data.spk2utt if speakers else data.utt2spk):
        kind = "speaker" if speakers else "utterance"
        raise AaitkError(f"{path} lists {examples(unknown)}, but {data.where()} has no such {kind}; correct the list")
    return [utterance for speaker in names for utterance in data.spk2utt[speaker]] if speakers else list(names)


def save_split(folder: Path, count: int, per_utterance: bool, overwrite: bool) -> None:
    """Into folder/splitN/1 to N, as Kaldi does. The parts are of similar size, and none is empty."""
    data = DataDir.load(folder)
    data.require_utterances()
    if count < 1:
        raise AaitkError(f"cannot split {folder} into {count} parts; ask for 1 or more")
    groups: list[list[str]] = [[] for _ in range(min(count, len(data.spk2utt)))]
    for own in sorted(data.spk2utt.values(), key=len, reverse=True):
        min(groups, key=len).extend(own)
    parts = data.split(count) if per_utterance else [data.subset(group) for group in sorted(groups, key=min)]
    top = folder / f"split{count}{'utt' * per_utterance}"
    # Earlier parts may be left from when the set was larger.
    earlier = dict.fromkeys(path for path in top.glob("[1-9]*/") if path.name.isdecimal() and int(path.name) <= count)
    places = earlier | {top / str(number): part for number, part in enumerate(parts, 1)}
    save_directories(places, [folder], table_files(folder), overwrite)
    if len(parts) < count:
        shortage = "utterances" if per_utterance else f"speakers ({option('per_utt', True)} divides a speaker)"
        logger.warning("There are too few %s for %d parts", shortage, count)
    logger.info("Wrote parts 1 to %d in %s", len(parts), top)


def seconds_of(data: DataDir, utterance: str) -> float:
    if "utt2dur" in data.tables:
        return data.entry("utt2dur", utterance)
    if "segments" in data.tables and (segment := data.entry("segments", utterance)).end:
        return segment.end - segment.start
    from aaitk.dsp.clock import SAMPLE_RATE  # brings numpy with it

    return len(data.audio(utterance)) / SAMPLE_RATE


def combine(dirs: Sequence[DataDir | Path]) -> DataDir:
    """Every table of every directory. They may overlap, as long as they agree."""
    parts = [part if isinstance(part, DataDir) else DataDir.load(part) for part in dirs]
    parts = [part for part in parts if part.utterances]
    names = {name for part in parts for name in part.tables} - {"spk2utt"}
    for name in sorted(names & {"wav.scp", "ema.scp", "feats.scp"}):
        if lacking := next((part for part in parts if name not in part.tables), None):
            if name != "feats.scp":
                raise AaitkError(f"{lacking.where()} has no {name} but another set has; add it, or leave that set out")
            logger.warning("Left out feats.scp, since %s has none; compute the features again", lacking.where())
            names.remove(name)
    return DataDir({"utt2spk": {}, **{name: _merge(name, parts) for name in sorted(names)}})


def _merge(name: str, parts: Sequence[DataDir]) -> Table:
    merged: Table = {}
    for part in parts:
        for key, value in (part.tables.get(name) or _implied(name, part)).items():
            if merged.setdefault(key, value) != value:
                raise AaitkError(
                    f"{part.where(name)} gives {key} as {value[:80]!r}, but an earlier set gives {merged[key][:80]!r}; "
                    "rename one of the two, or make them agree"
                )
    if name == "frame_shift" and len(merged) > 1:
        raise AaitkError(f"the sets have frame shifts of {' and '.join(merged)} s; compute their features alike")
    return merged


def _implied(name: str, part: DataDir) -> Table:
    """What a directory means by not having this table."""
    if name == "segments":
        return {utterance: f"{utterance} 0 -1" for utterance in part.utterances}
    return dict.fromkeys(part.spk2utt, UNKNOWN_CORPUS) if name == "spk2corpus" else {}

"""Ways of choosing utterances for a subset or a split. None is random."""

import math
from collections.abc import Sequence
from pathlib import Path

from aaitk.data.directory import DataDir
from aaitk.data.validate import examples
from aaitk.errors import AaitkError
from aaitk.io.table import parse_rows
from aaitk.io.text import read_text
from aaitk.plural import counted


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
            return sorted(data.utterances, key=lambda utterance: _seconds(data, utterance))[:count]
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


def split_by_speaker(data: DataDir, parts: int) -> list[DataDir]:
    """At most so many parts of similar size, none empty, with each speaker whole in one of them."""
    groups: list[list[str]] = [[] for _ in range(data.part_count(parts, len(data.spk2utt)))]
    for own in sorted(data.spk2utt.values(), key=len, reverse=True):
        min(groups, key=len).extend(own)
    return [data.subset(group) for group in sorted(groups, key=min)]


def _seconds(data: DataDir, utterance: str) -> float:
    if "utt2dur" in data.tables:
        return data.entry("utt2dur", utterance)
    if "segments" in data.tables and (segment := data.entry("segments", utterance)).end:
        return segment.end - segment.start
    from aaitk.dsp.clock import SAMPLE_RATE  # brings numpy with it

    return len(data.audio(utterance)) / SAMPLE_RATE

"""The values of the tables that have a form of their own."""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from aaitk.io.interval import Interval, first_overlap
from aaitk.io.kaldi_labels import parse_interval


class Segment(NamedTuple):
    recording: str
    start: float  # seconds
    end: float | None  # seconds; None is the recording's end
    channel: int | None = None  # from 1


class CorpusInfo(NamedTuple):
    name: str
    language: str  # "zh", "en", ..., or "und" when unknown
    synthetic: bool
    origin_at_incisors: bool


UNKNOWN_CORPUS = "unknown und real unknown"


def _require(condition: object) -> None:
    if not condition:
        raise ValueError


def _seconds(text: str) -> float:
    _require(0 <= float(text) < math.inf)
    return float(text)


def _word(value: str) -> str:
    (word,) = value.split()
    return word


def _location(value: str) -> str:
    _require(value and "\0" not in value)
    return value


def _segment(value: str) -> Segment:
    recording, start, end, *rest = value.split()
    _require(len(rest) <= 1 and all(map(str.isdecimal, rest)))
    channel = int(rest[0]) + 1 if rest else None  # Kaldi's extract-segments counts from 0
    segment = Segment(recording, _seconds(start), None if float(end) == -1 else _seconds(end), channel)
    _require(segment.end is None or segment.start < segment.end)
    return segment


def _positive(kind: Callable[[str], float], value: str) -> float:
    _require(0 < kind(value) < math.inf)
    return kind(value)


def _channel_names(value: str) -> tuple[str, ...]:
    names = tuple(value.split())
    _require(names and len(set(names)) == len(names))
    return names


def parse_corpus(value: str) -> CorpusInfo:
    name, language, kind, origin = value.split()
    kind, origin = kind.lower(), origin.lower()
    _require(kind in ("real", "synthetic") and origin in ("incisors", "unknown"))
    return CorpusInfo(name, language.lower(), kind == "synthetic", origin == "incisors")


def _masked(value: str) -> list[Interval]:
    fields = value.split()
    triples = zip(fields[::3], fields[1::3], fields[2::3], strict=True)
    stretches = [Interval(_seconds(start), float(end), sensor) for sensor, start, end in triples]
    _require(all(stretch.start <= stretch.end for stretch in stretches))
    return stretches


def _palate(value: str) -> list[tuple[float, float]]:
    numbers = list(map(float, value.split()))
    points = list(zip(numbers[::2], numbers[1::2], strict=True))
    _require(len(points) > 1 and all(map(math.isfinite, numbers)) and all(a[0] > b[0] for a, b in pairwise(points)))
    return points


def _phones(value: str) -> list[Interval]:
    phones = sorted(parse_interval(line.split()) for line in value.split("\n"))
    _require(not first_overlap(phones))
    return phones


# For each table, a parser that raises ValueError, and the form to show when it does.
FORMS: dict[str, tuple[Callable[[str], object], str]] = {
    "utt2spk": (_word, "<utterance> <speaker>"),
    "wav.scp": (_location, "<recording> <path, or command |>"),
    "feats.scp": (_location, "<utterance> <archive>:<offset>"),
    "ema.scp": (_location, "<utterance> <archive>:<offset>"),
    "segments": (_segment, "<utterance> <recording> <start in seconds> <a later end, or -1> [<channel, from 0>]"),
    "reco2audio_channel": (partial(_positive, int), "<recording> <channel, counted from 1>"),
    "utt2dur": (_seconds, "<utterance> <seconds>"),
    "utt2ema_rate": (partial(_positive, float), "<utterance> <rate in Hz>"),
    "utt2ema_channels": (_channel_names, "<utterance> <a different name for each column> ..."),
    "spk2corpus": (parse_corpus, "<speaker> <corpus> <language> real|synthetic incisors|unknown"),
    "spk2person": (_word, "<speaker> <person>"),
    "spk2palate": (_palate, "<speaker> <x> <y> <a smaller x> <y> ..."),
    "utt2masked": (_masked, "<utterance> <sensor> <start in seconds> <end> ..."),
    "phones.ctm": (_phones, "<utterance> <channel> <start in seconds> <duration, not past the next start> <phone>"),
}

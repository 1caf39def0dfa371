"""A Kaldi data directory, and the files of its tables. numpy is imported only once audio or EMA is asked for."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from aaitk.data.entries import FORMS, UNKNOWN_CORPUS, CorpusInfo, parse_corpus
from aaitk.errors import AaitkError, about
from aaitk.io.atomic import whole_file
from aaitk.io.derived import fingerprint
from aaitk.io.interval import Interval
from aaitk.io.overwrite import guarded, remove_if_empty
from aaitk.io.streams import named_files
from aaitk.io.table import format_rows, parse_rows, read_table
from aaitk.io.text import composed, read_text

if TYPE_CHECKING:
    import numpy as np

    from aaitk.trajectories import Trajectories

Table = dict[str, str]
Scope = Literal["utterance", "speaker", "recording", "directory"]

_SCOPES: dict[Scope, re.Pattern[str]] = {
    "directory": re.compile(r"lexicon\.txt|frame_shift"),
    "speaker": re.compile(r"spk2[\w-]+|cmvn\.scp|spk_[\w-]+\.scp"),
    "recording": re.compile(r"reco2[\w-]+|wav\.scp"),
    "utterance": re.compile(r"utt2[\w-]+|text|segments|\w[\w.-]*\.scp|phones\.ctm"),
}
EMA_TABLES = ("ema.scp", "utt2ema_rate", "utt2ema_channels")
# An utterance is of no use without its entry in these, where they exist. Any other table may lack entries.
COMPLETE_TABLES = ("segments", "wav.scp", "feats.scp", *EMA_TABLES)
CACHE_BYTES, CACHE_RECORDINGS = 2**29, 64  # held for their segments; the bytes are 2.3 hours
MAX_OVERSHOOT = 0.5  # seconds that a segment may run past its recording, as in Kaldi's extract-segments


class DataDir:
    """Tables by file name. `utt2spk` says which utterances there are, and `spk2utt` is made from it.

    In `phones.ctm`, a key's value is the rest of each of its lines, joined by newlines. In `lexicon.txt`, whose
    order and spacing matter, each whole line is a key with no value.
    """

    def __init__(self, tables: Mapping[str, Mapping[str, str]], path: Path | None = None):
        self.path = path  # where the tables came from, for messages
        self.tables: dict[str, Table] = {name: dict(table) for name, table in tables.items()}
        _spell_speakers_alike(self.tables)
        self.utt2spk = self.tables["utt2spk"]
        self.utterances = sorted(self.utt2spk)
        self.spk2utt: dict[str, list[str]] = {speaker: [] for speaker in sorted(set(self.utt2spk.values()))}
        for utterance in self.utterances:
            self.spk2utt[self.utt2spk[utterance]].append(utterance)
        self.tables["spk2utt"] = {speaker: " ".join(own) for speaker, own in self.spk2utt.items()}
        self._recordings: dict[tuple[str, int | None], np.ndarray] = {}  # least recently used first

    @classmethod
    def load(cls, path: Path | str) -> DataDir:
        if not ((folder := Path(path)) / "utt2spk").is_file():
            cause = "has no utt2spk; write one, with lines `<utterance> <speaker>`"
            raise AaitkError(f"{folder} {cause if folder.is_dir() else 'is not a directory; check the name'}")
        tables = {file.name: _read(file) for file in table_files(folder) if file.name != "spk2utt"}
        _refuse_spreadsheets(folder, tables)
        return cls(tables, folder)

    @classmethod
    def of_audio(cls, wav_scp: Table, segments: Table | None, folder: Path | None) -> DataDir:
        """Audio with no speakers. Any `reco2audio_channel` is read from `folder`, where the wav.scp lies."""
        tables = {"wav.scp": wav_scp} | ({} if segments is None else {"segments": segments})
        if folder and (channels := folder / "reco2audio_channel").is_file():
            tables[channels.name] = read_table(channels)
        return cls(tables | {"utt2spk": {key: key for key in tables.get("segments", wav_scp)}}, folder)

    def save(self, path: Path | str, *, overwrite: bool = False) -> None:
        """Like `write`; but tables that were edited, or made from another directory, need `overwrite`."""
        save_directories({Path(path): self}, [self.path] if self.path else [], overwrite=overwrite)

    def write(self, folder: Path) -> None:
        """Make the tables in `folder` these and no others. Nothing is replaced until all are written."""
        texts = {name: format_table(name, table) for name, table in self.tables.items()}
        with ExitStack() as stack:
            # utt2spk is entered first and so appears last: without it a folder is not a data directory.
            for name in sorted(texts, key=lambda name: name != "utt2spk"):
                stack.enter_context(whole_file(folder / name)).write_bytes(texts[name].encode())
            for stale in table_files(folder):
                if stale.name not in texts:
                    stale.unlink()

    def subset(self, utterances: Iterable[str]) -> DataDir:
        """These utterances, with what every table says about them, their speakers and their recordings."""
        keys = self.keys(utterances)
        tables = {}
        for name, table in self.tables.items():
            kept = keys.get(scope(name) or "utterance")
            tables[name] = table if kept is None else {key: table[key] for key in kept if key in table}
        part = DataDir(tables, self.path)
        part._recordings = self._recordings
        return part

    def split(self, parts: int) -> list[DataDir]:
        """At most so many runs of consecutive utterances, none empty, their sizes within one of each other."""
        self.require_utterances()
        count = len(self.utterances)
        parts = min(parts, count)
        return [self.subset(self.utterances[count * i // parts : count * (i + 1) // parts]) for i in range(parts)]

    def keys(self, utterances: Iterable[str]) -> dict[Scope, list[str]]:
        """The utterances, their speakers and their recordings, each sorted."""
        chosen = sorted(set(utterances))
        if unknown := [utterance for utterance in chosen if utterance not in self.utt2spk]:
            raise AaitkError(f"{self.where('utt2spk')} has no utterance {unknown[0]}; check the name")
        return {
            "utterance": chosen,
            "speaker": sorted({self.utt2spk[utterance] for utterance in chosen}),
            "recording": sorted({self.recording(utterance) for utterance in chosen}),
        }

    def recording(self, utterance: str) -> str:
        """The utterance's key in `wav.scp`."""
        fields = self.tables.get("segments", {}).get(utterance, "").split()
        return fields[0] if fields else utterance

    def audio_channel(self, recording: str) -> int | None:
        return self._optional("reco2audio_channel", recording)

    def audio(self, utterance: str, channel: int | None = None) -> np.ndarray:
        """(samples,) float32 at 16 kHz. `channel` is for recordings whose channel the tables do not give.

        An entry of `wav.scp` that ends with `|` is run as a command.
        """
        from aaitk.audio.reading import WavEntry, read_audio
        from aaitk.dsp.clock import SAMPLE_RATE

        segment = self.entry("segments", utterance) if "segments" in self.tables else None
        recording = self.recording(utterance)
        source = self.entry("wav.scp", recording)
        channel = (segment and segment.channel) or self.audio_channel(recording) or channel
        with about(utterance if recording == utterance else f"{utterance} of {recording}"):
            if not segment:
                return read_audio(WavEntry(source), channel)
            if (samples := self._recordings.pop((source, channel), None)) is None:
                samples = read_audio(WavEntry(source), channel)
                self._make_room(samples.nbytes)
            self._recordings[source, channel] = samples  # for its other segments
            length = len(samples) / SAMPLE_RATE
            end = length if segment.end is None else segment.end
            if segment.start >= length or end > length + MAX_OVERSHOOT:
                raise AaitkError(
                    f"{segment.start:g} to {end:g} s lies outside {recording}, which lasts {length:g} s; "
                    "correct the times in segments"
                )
        return samples[round(segment.start * SAMPLE_RATE) : round(end * SAMPLE_RATE)].copy()

    def ema(self, utterance: str) -> Trajectories:
        from aaitk.io.ark import load_matrix
        from aaitk.trajectories import Trajectories

        location = self.entry("ema.scp", utterance)
        channels, rate = self.entry("utt2ema_channels", utterance), self.entry("utt2ema_rate", utterance)
        with about(utterance):
            values = load_matrix(location)
        if values.size and values.shape[1:] != (len(channels),):
            raise AaitkError(
                f"{self.where('utt2ema_channels')} names {len(channels)} channels for {utterance}, "
                f"but its EMA has shape {values.shape}; give one name for each column"
            )
        return Trajectories(values.astype("float32", copy=False).reshape(-1, len(channels)), channels, rate)

    def corpus(self, speaker: str) -> CorpusInfo:
        """A directory without `spk2corpus` is taken for real speech of an unknown corpus and language."""
        if "spk2corpus" not in self.tables:
            return parse_corpus(UNKNOWN_CORPUS)
        return self.entry("spk2corpus", speaker)

    def person(self, speaker: str) -> str:
        """One person's visits may be several speakers."""
        return self.tables.get("spk2person", {}).get(speaker, speaker)

    def prompts(self) -> dict[str, str]:
        """What tells each utterance's text from the others'."""
        return self.tables.get("text", {}) | self.tables.get("utt2prompt", {})

    def masked(self, utterance: str) -> list[Interval]:
        """Stretches in which the sensor named by the label is unusable."""
        return self._optional("utt2masked", utterance) or []

    def phones(self, utterance: str) -> list[Interval] | None:
        """The corpus's own labels, timed from the utterance's start."""
        return self._optional("phones.ctm", utterance)

    @cached_property
    def lexicon(self) -> str | None:
        return format_table("lexicon.txt", self.tables["lexicon.txt"]) if "lexicon.txt" in self.tables else None

    def fingerprint(self, *names: str) -> str:
        """A hash of these tables, or of all, and of the size and time of each file that they name."""
        tables = {name: self.tables.get(name) for name in names or self.tables}
        locations = (
            value for name, table in tables.items() if table and name.endswith(".scp") for value in table.values()
        )
        files = {file for location in locations for file in named_files(location)}
        return fingerprint(tables, {str(file): _stamp(file) for file in files})

    def entry(self, name: str, key: str) -> Any:
        """The parsed value of `key` in one of the tables of `FORMS`."""
        parse, form = FORMS[name]
        if key not in self.tables.get(name, {}):
            raise AaitkError(f"{self.where(name)} has no entry for {key}; add a line `{form}`")
        value = self.tables[name][key]
        try:
            return parse(value)
        except ValueError:
            raise AaitkError(f"{self.where(name)}: cannot use {f'{key} {value}'[:100]!r}; write `{form}`") from None

    def require_utterances(self) -> None:
        if not self.utterances:
            raise AaitkError(f"{self.where()} is empty: utt2spk lists no utterances; check the step that made the set")

    def where(self, name: str = "") -> str:
        """What a message calls the directory, or one of its tables."""
        return str(self.path / name) if self.path else name or "the data set"

    def _make_room(self, needed: int) -> None:
        held = self._recordings
        while held and (len(held) >= CACHE_RECORDINGS or needed + sum(x.nbytes for x in held.values()) > CACHE_BYTES):
            del held[next(iter(held))]

    def _optional(self, name: str, key: str) -> Any:
        return self.entry(name, key) if key in self.tables.get(name, {}) else None


def save_directories(
    places: Mapping[Path, DataDir | None],
    sources: Sequence[Path],
    reads: Iterable[Path | None] = (),
    overwrite: bool = False,
) -> None:
    """All or none, under the overwrite guard. None stands for a directory whose tables are to be removed."""
    files = {place / name for place, data in places.items() if data for name in data.tables}
    with guarded("data", sorted(files.union(*map(table_files, places))), sources, reads=reads, overwrite=overwrite):
        for place, data in places.items():
            if data:
                data.write(place)
            else:
                remove_tables(place)


def remove_tables(folder: Path) -> None:
    """Also the folder, unless it has other files."""
    for table in table_files(folder):
        table.unlink()
    with suppress(OSError):  # a link to a folder stays
        remove_if_empty(folder)


def _stamp(file: Path) -> tuple[int, int] | None:
    try:
        status = file.stat()
    except OSError:
        return None  # whoever reads the file will say so
    return status.st_size, status.st_mtime_ns


def scope(name: str) -> Scope | None:
    """What the keys of the table with this file name stand for; None if such a file is not a table."""
    return next((scope for scope, pattern in _SCOPES.items() if pattern.fullmatch(name)), None)


def table_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if scope(path.name) and path.is_file()) if folder.is_dir() else []


def _refuse_spreadsheets(folder: Path, tables: Mapping[str, Table]) -> None:
    """`key,value` would pass for the key of an unused entry, which `fix` deletes."""
    utt2spk = tables["utt2spk"]
    known = {key for entry in utt2spk.items() if entry[1] and not entry[0].startswith('"') for key in entry}
    known.update(segment.split()[0] for segment in tables.get("segments", {}).values() if segment)
    for name, table in tables.items():
        if scope(name) == "directory":
            continue
        for key in sorted(table.keys() - known):
            first = re.split("[,;]", key)[0].strip('"')
            if first != key and (first in known or name == "utt2spk"):
                raise AaitkError(
                    f"{folder / name}: {key[:60]!r} has a spreadsheet's commas, semicolons or quotes; "
                    "save the table with a space or a tab after each key, and no quotes"
                )


def _spell_speakers_alike(tables: dict[str, Table]) -> None:
    """A name whose accents are stored in two ways is one speaker's. Any other name stays as it is."""
    naming: list[str] = [name for name in ("utt2spk", "spk2person") if name in tables]
    keyed = [name for name in tables if scope(name) == "speaker" and name != "spk2utt"]
    spellings = {value for name in naming for value in tables[name].values()}.union(*map(tables.__getitem__, keyed))
    forms = Counter(map(composed, spellings))
    if alike := {spelling: composed(spelling) for spelling in spellings if forms[composed(spelling)] > 1}:
        for name in naming:
            tables[name] = {key: alike.get(value, value) for key, value in tables[name].items()}
        for name in keyed:
            tables[name] = {alike.get(key, key): value for key, value in tables[name].items()}


def _read(path: Path) -> Table:
    if path.name == "lexicon.txt":
        return dict.fromkeys(filter(str.strip, read_text(path).split("\n")), "")
    if path.name != "phones.ctm":
        return read_table(path)
    lines: dict[str, list[str]] = {}
    for key, value in parse_rows(read_text(path)):
        if not key.startswith(";;"):  # a comment
            lines.setdefault(key, []).append(value)
    return {key: "\n".join(values) for key, values in lines.items()}


def format_table(name: str, table: Mapping[str, str]) -> str:
    """The text of the table's file."""
    if name == "lexicon.txt":
        return "".join(f"{line}\n" for line in table)
    rows = sorted(table.items())
    if name == "phones.ctm":
        rows = [(key, line) for key, value in rows for line in value.split("\n")]
    return format_rows(rows, name)

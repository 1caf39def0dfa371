"""A Kaldi data directory in memory. numpy is imported only once audio or EMA is asked for."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aaitk.data.entries import FORMS, UNKNOWN_CORPUS, CorpusInfo, parse_corpus
from aaitk.data.tables import Scope, Table, format_table, read_tables, scope, spell_speakers_alike, table_files
from aaitk.errors import AaitkError, about
from aaitk.io.atomic import whole_file
from aaitk.io.derived import fingerprint
from aaitk.io.interval import Interval
from aaitk.io.overwrite import guarded
from aaitk.io.provenance import remove_if_empty
from aaitk.io.streams import named_files
from aaitk.io.table import read_table

if TYPE_CHECKING:
    import numpy as np

    from aaitk.data.sound import RecordingCache
    from aaitk.trajectories import Trajectories


class DataDir:
    """Tables by file name. `utt2spk` says which utterances there are, and `spk2utt` is made from it.

    In `phones.ctm`, a key's value is the rest of each of its lines, joined by newlines. In `lexicon.txt`, whose
    order and spacing matter, each whole line is a key with no value.
    """

    def __init__(self, tables: Mapping[str, Mapping[str, str]], path: Path | None = None):
        self.path = path  # where the tables came from, for messages
        self.tables: dict[str, Table] = {name: dict(table) for name, table in tables.items()}
        spell_speakers_alike(self.tables)
        self.utt2spk = self.tables["utt2spk"]
        self.utterances = sorted(self.utt2spk)
        self.spk2utt: dict[str, list[str]] = {speaker: [] for speaker in sorted(set(self.utt2spk.values()))}
        for utterance in self.utterances:
            self.spk2utt[self.utt2spk[utterance]].append(utterance)
        self.tables["spk2utt"] = {speaker: " ".join(own) for speaker, own in self.spk2utt.items()}
        self._recordings: RecordingCache = {}

    @classmethod
    def load(cls, path: Path | str) -> DataDir:
        return cls(read_tables(Path(path)), Path(path))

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

    def files_in(self, folder: Path) -> list[Path]:
        """All that `write` would make or remove."""
        return sorted({*(folder / name for name in self.tables), *(table_files(folder) if folder.is_dir() else ())})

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
        count = len(self.utterances)
        parts = self.part_count(parts, count)
        return [self.subset(self.utterances[count * i // parts : count * (i + 1) // parts]) for i in range(parts)]

    def part_count(self, wanted: int, available: int) -> int:
        """How many parts a split gets when there are only so many things to share out."""
        self.require_utterances()
        if wanted < 1:
            raise AaitkError(f"cannot split {self.where()} into {wanted} parts; ask for 1 or more")
        return min(wanted, available)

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
        from aaitk.data.sound import read_segment

        segment = self.entry("segments", utterance) if "segments" in self.tables else None
        recording = self.recording(utterance)
        source = self.entry("wav.scp", recording)
        channel = self.audio_channel(recording) or channel
        with about(utterance if recording == utterance else f"{utterance} of {recording}"):
            if segment:
                return read_segment(source, channel, segment, self._recordings)
            return read_audio(WavEntry(source), channel)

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

    def _optional(self, name: str, key: str) -> Any:
        return self.entry(name, key) if key in self.tables.get(name, {}) else None


def save_directories(
    places: Mapping[Path, DataDir | None],
    sources: Sequence[Path],
    reads: Iterable[Path | None] = (),
    overwrite: bool = False,
) -> None:
    """All or none, under the overwrite guard. None stands for a directory whose tables are to be removed."""
    files = [file for place, data in places.items() for file in (data.files_in(place) if data else table_files(place))]
    with guarded("data", files, sources, reads=reads, overwrite=overwrite):
        for place, data in places.items():
            if data:
                data.write(place)
            else:
                for table in table_files(place):
                    table.unlink()
                remove_if_empty(place)


def _stamp(file: Path) -> tuple[int, int] | None:
    try:
        status = file.stat()
    except OSError:
        return None  # whoever reads the file will say so
    return status.st_size, status.st_mtime_ns

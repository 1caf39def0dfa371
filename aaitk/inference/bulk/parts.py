"""Inverting a corpus in parts, each of which is stored once it is finished.

Jobs share out the parts, and a broken run goes on with those that are missing. A part's file is named by a hash of all
that made it. Its recordings are batched only with each other, so it is the same whoever makes it, and whenever.
"""

import json
import logging
import secrets
import shutil
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from functools import cache, cached_property
from itertools import accumulate, groupby
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from aaitk.data.recording import Recording
from aaitk.dsp.clock import SAMPLE_RATE
from aaitk.errors import AaitkError, counted, logger
from aaitk.inference.bulk.options import Inversion, Options
from aaitk.inference.predictor import Outcome
from aaitk.io.atomic import is_special, write_text
from aaitk.io.bundle import load_bundle, save_bundle
from aaitk.io.derived import file_sha256, fingerprint, locked
from aaitk.io.origin import Record
from aaitk.io.source_code import VERSIONS
from aaitk.trajectories import Trajectories

PART_SECONDS = 300  # of audio, roughly: what a break can lose of each job's work
USUAL_SECONDS = 10  # of a recording that gives no sign of its length
_WHOLE, _FLAWED = ".part", ".flawed"  # a part in which some recording failed is not kept for the next run
Part = tuple[Recording, ...]
_RECORD = TypeAdapter(Record)


def cut(inputs: Sequence[Recording], jobs: int) -> list[Part]:
    """Runs of consecutive recordings. They depend on the number of `jobs` only if some would otherwise be idle."""
    starts = [0, *accumulate(map(_seconds, inputs))]
    size = min(PART_SECONDS, starts[-1] / jobs)
    runs = (list(run) for _, run in groupby(range(len(inputs)), lambda at: (starts[at] + starts[at + 1]) / 2 // size))
    return [tuple(inputs[at] for at in run) for run in runs]


def _seconds(recording: Recording) -> float:
    """A guess that opens no audio: a segment's length, or else that of a 16-bit file of this size."""
    with suppress(AaitkError, OSError, ValueError):
        if not (recording.data and recording.is_segment):
            size = Path(recording.source).stat().st_size
            return size / (2 * SAMPLE_RATE) or USUAL_SECONDS
        if (segment := recording.data.entry("segments", recording.stem)).end is not None:
            return segment.end - segment.start
    return USUAL_SECONDS


class Parts:
    """The parts of one inversion, which are kept in `folder` until its outputs are written."""

    def __init__(self, inversion: Inversion, parts: Sequence[Part], folder: Path) -> None:
        self._inversion, self._folder = inversion, folder
        self._stamp, self._voice = cache(_stamp), cache(self._voice_key)
        self._paths = {part: folder / self._key(part) for part in parts}

    def missing(self) -> list[Part]:
        return [part for part in self._paths if not self._file(part)]

    def resume(self) -> None:
        """Takes up what an earlier run left."""
        for path in self._paths.values():
            path.with_suffix(_FLAWED).unlink(missing_ok=True)
        if finished := len(self._paths) - len(self.missing()):
            logger.info("Going on from an earlier run, which finished %d of the %d parts", finished, len(self._paths))

    def run_jobs(self, cmd: str, jobs: int, log: Path) -> None:
        """Has the missing parts made by at most so many jobs, through the launcher `cmd`."""
        from aaitk.launch.submit import aaitk_command, submit

        options = self._inversion.options
        if pipe := next(filter(is_special, self._inversion.files()), None):
            raise AaitkError(f"{pipe} is a pipe, which jobs cannot share; save it to a file first")
        with locked(self._folder):
            if not (missing := [[each.name for each in part] for part in self.missing()]):
                return
            # Neighbours stay together, since they share recordings and talkers.
            jobs = min(jobs, len(missing))
            shares = [missing[len(missing) * job // jobs : len(missing) * (job + 1) // jobs] for job in range(jobs)]
            listing = json.dumps({"options": asdict(options), "shares": shares}, default=str)
            # Named by content: a task that waits in a queue must not find another run's list.
            write_text(path := self._folder / f"{fingerprint(listing)}.json", listing)
            logger.info("Inverting %s in %s; logs in %s", counted(len(missing), "part"), counted(jobs, "job"), log)
            argv = [*aaitk_command(bool(self._inversion.model.card.system.encoder)), "job", "invert", str(path), "JOB"]
            try:
                submit(cmd, log, argv, jobs=range(1, jobs + 1), gpus=int(options.device.lower().startswith("cuda")))
            except AaitkError as error:
                raise AaitkError(f"{error}; the same command goes on from the finished parts") from error
            if self.missing():
                raise AaitkError(
                    "the jobs saw other files than this command: one was changed meanwhile, or is not the same on "
                    "their machine; run the command again"
                )

    def outcomes(self) -> Iterator[tuple[Recording, Outcome]]:
        """In order. A missing part is made here; of any other, what was said while it was made is said again."""
        for part in self._paths:
            stored = self._file(part)
            path = stored or self.make(part)
            description, arrays = load_bundle(path, "part", "delete it, and run the command again")
            for level, message in description["messages"] if stored else ():
                logger.log(level, "%s", message)
            for number, (recording, entry) in enumerate(zip(part, description["entries"], strict=True)):
                if "error" in entry:
                    yield recording, AaitkError(entry["error"])
                else:
                    yield recording, Trajectories.from_columns(arrays[str(number)], _RECORD.validate_python(entry))

    def make(self, part: Part) -> Path:
        entries: list[dict[str, object]] = []
        arrays: dict[str, np.ndarray] = {}
        with _noting() as messages:
            for number, (_, outcome) in enumerate(self._inversion.outcomes(part)):
                if isinstance(outcome, AaitkError):
                    entries.append({"error": str(outcome)})
                    continue
                error_bars = self._inversion.options.error_bars and outcome.deviations is not None
                entries.append(asdict(outcome.record(error_bars)))
                arrays[str(number)] = outcome.columns(error_bars)[1]
        path = self._paths[part].with_suffix(_FLAWED if any("error" in entry for entry in entries) else _WHOLE)
        save_bundle(path, "part", {"entries": entries, "messages": messages}, arrays)
        return path

    def clear_up(self, keep: bool) -> None:
        """Once the outputs are written. Parts are worth keeping for a run that tries the failed recordings again."""
        if keep and any(self._folder.glob(f"*{_WHOLE}")):
            logger.info("%s keeps the finished parts for a second try; delete it if you want none", self._folder)
        else:
            shutil.rmtree(self._folder, ignore_errors=True)

    def _file(self, part: Part) -> Path | None:
        return next(filter(Path.exists, map(self._paths[part].with_suffix, (_WHOLE, _FLAWED))), None)

    def _key(self, part: Part) -> str:
        keys = []
        for each in part:
            said = self._inversion.said(each)
            said_key = (said.intervals or self._stamp(said.file)) if isinstance(said, tuple) else said
            keys.append([self._audio_key(each), self._voice(each.talker), said_key])
        return fingerprint(self._settings_key, keys)

    @cached_property
    def _settings_key(self) -> str:
        """The model counts by its content, and the other files by what they say of each recording."""
        options = self._inversion.options
        settings = replace(options, audio=(), utt2spk=None, transcripts=None, alignment=None, textgrids=None)
        return fingerprint(asdict(settings) | {"model": file_sha256(options.model)}, VERSIONS)

    def _voice_key(self, talker: str) -> str:
        return fingerprint(talker, [self._audio_key(each) for each in self._inversion.by_talker[talker] if talker])

    def _audio_key(self, recording: Recording) -> list[object]:
        stamps = map(self._stamp, recording.audio_files)
        key: list[object] = [recording.name, str(recording.source), recording.channel, *stamps]
        if recording.is_segment and (data := recording.data):
            channels = data.tables.get("reco2audio_channel", {})
            key += [data.tables["segments"][recording.stem], channels.get(data.recording(recording.stem))]
        return key


def do_job(listing: Path, number: int) -> None:
    """One job's share of the parts. If the queue starts it again, it goes on."""
    plan = json.loads(listing.read_bytes())
    inversion = Inversion(TypeAdapter(Options).validate_python(plan["options"]))
    inversion.model.prepare()
    shares = [tuple(map(inversion.recordings.__getitem__, names)) for names in plan["shares"][number - 1]]
    parts = Parts(inversion, shares, listing.parent)
    missing = parts.missing()
    for count, part in enumerate(missing, 1):
        parts.make(part)
        logger.info("Finished part %d of %d", count, len(missing))


def _stamp(file: Path) -> object:
    """Changes when the file does, even if it keeps its size and date. What comes through a pipe is never the same."""
    try:
        status = file.stat()
    except (OSError, ValueError):
        return None  # whoever reads the file will say so
    is_pipe = stat.S_ISFIFO(status.st_mode) or stat.S_ISCHR(status.st_mode)
    return secrets.token_hex() if is_pipe else (status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@contextmanager
def _noting() -> Iterator[list[tuple[int, str]]]:
    """The level and text of what aaitk logs in the block, such as that a recording holds no speech."""
    messages: list[tuple[int, str]] = []

    class Noter(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            messages.append((record.levelno, record.getMessage()))

    logger.addHandler(noter := Noter())
    try:
        yield messages
    finally:
        logger.removeHandler(noter)

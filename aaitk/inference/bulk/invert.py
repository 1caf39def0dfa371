"""`aaitk invert`: from recordings to files."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from aaitk.data.recording import Recording
from aaitk.data.recording_set import Batch
from aaitk.errors import AaitkError, logger, option
from aaitk.inference.bulk.options import Inversion, Options
from aaitk.inference.bulk.outputs import Archive, Destination, Folder, Table
from aaitk.inference.bulk.parts import Parts, cut
from aaitk.io.atomic import is_stream
from aaitk.io.derived import fingerprint


def invert_to_files(options: Options, to: Destination, jobs: int = 1, launcher: str | None = None) -> Batch:
    """With a `launcher`, or more than one job, the network runs in jobs."""
    if jobs < 1:
        raise AaitkError(f"{option('nj', jobs)} is no number of jobs; give 1 or more")
    if not to.table and (options.textgrids or len(to.tiers) > bool(options.alignment)):
        raise AaitkError(
            f"{option('textgrids')} and {option('tier')} label the long table; add {option('table', 'FILE.csv')}"
        )
    launcher = launcher or ("aaitk run" if jobs > 1 else None)
    # A table's tiers may hold words, so they choose the alignment's only where its TextGrid leaves doubt.
    tier = to.tiers[0] if len(to.tiers) == 1 and not to.table else None
    inversion = Inversion(replace(options, tier=tier, tier_hints=to.tiers), runs_here=not launcher)
    recordings, table = inversion.recordings, Table(to.table, inversion, to.tiers) if to.table else None
    reads = inversion.files() + (table.label_files if table else [])
    folder: Archive | Folder | None = None
    if to.out:
        folder = Archive(to.out, inversion, reads, to) if to.format == "ark" else Folder(to.out, inversion, to)
    own, listing = (folder.files_of, folder.listing) if isinstance(folder, Folder) else (lambda _: (), None)
    with recordings.writing("invert", own, shared=[to.table, listing], reads=reads, overwrite=to.overwrite) as batch:
        _introduce(inversion)
        parts = _parts(inversion, batch.recordings, to, jobs, launcher)
        outcomes = parts.outcomes() if parts else inversion.outcomes(batch.recordings)
        with ExitStack() as files:
            for output in filter(None, [table, folder]):
                files.enter_context(output.opened())
            for _, (recording, outcome) in zip(_with_progress(batch.recordings), outcomes, strict=True):
                with batch.attempt(recording):
                    if isinstance(outcome, AaitkError):
                        raise outcome
                    for output in filter(None, [table, None if recording in batch.kept else folder]):
                        output.add(recording, outcome)
            if not batch.done:
                raise AaitkError("nothing could be inverted")  # so an earlier table or archive stays as it was
    logger.info("Inverted %s into %s", batch, " and ".join(str(path) for path in (to.out, to.table) if path))
    if parts:
        parts.clear_up(keep=len(batch.failed) > len(batch.kept))
    return batch


def _parts(
    inversion: Inversion, recordings: Sequence[Recording], to: Destination, jobs: int, launcher: str | None
) -> Parts | None:
    """None for a run that is too short to be worth going on with. With a `launcher`, all are made when this returns."""
    shares, is_printed = cut(recordings, jobs), bool(not to.out and to.table and is_stream(to.table))
    if not shares or (not launcher and (len(shares) == 1 or is_printed)):
        return None
    # Commands that share a folder of outputs each keep their parts and logs apart.
    name = fingerprint([str(path.resolve()) for path in inversion.options.audio], to.format, to.table and to.table.name)
    folder = to.out or (to.table.parent if to.table and not is_printed else Path())
    parts = Parts(inversion, shares, folder / f".aaitk-parts-{name}")
    parts.resume()
    if launcher:
        parts.run_jobs(launcher, jobs, folder / "log" / f"invert-{name}.JOB.log")
    return parts


def _introduce(inversion: Inversion) -> None:
    """Refuses what would fail for every recording, and says how to read the results."""
    model, options = inversion.model, inversion.options
    mouth = model.mouth_for(options.speaker or None, options.mouth)
    model.card.check_use("this model", seen=bool(options.speaker), error_bars=options.error_bars)
    model.prepare()
    model.card.warn_of_limits()
    logger.info("Millimetres are in %s", model.describe_mouth(mouth))


def _with_progress(recordings: Sequence[Recording]) -> Iterator[Recording]:
    if len(recordings) == 1 or not sys.stderr.isatty():
        yield from recordings
        return
    from tqdm.contrib.logging import tqdm_logging_redirect

    with tqdm_logging_redirect(recordings, unit="file", leave=False) as bar:
        yield from bar

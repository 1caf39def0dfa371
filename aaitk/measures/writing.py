"""Measuring recordings into files."""

import logging
from collections import Counter
from pathlib import Path
from typing import Any

from aaitk.data.recording import Recording
from aaitk.data.recording_set import Batch
from aaitk.errors import AaitkError, counted
from aaitk.io.atomic import is_stream
from aaitk.io.extras import require_extra
from aaitk.measures.corrections import SUFFIX, is_corrected, write_landmarks
from aaitk.measures.figure import draw_tokens
from aaitk.measures.study import Study
from aaitk.measures.tables import length, write_table

logger = logging.getLogger(__name__)


def write_measures(
    out: Path, long: Path | None, landmarks: Path | None, figure: Path | None, overwrite: bool, **options: Any
) -> Batch:
    """`options` are those of `aaitk.measure`. A recording that fails is named, and the rest are measured."""
    for table in filter(None, (out, long)):
        if table.suffix.lower() == ".parquet":
            require_extra("tables", f"writing {table}")
        elif table.suffix.lower() != ".csv" and (not is_stream(table) or (table is out and options.get("lags"))):
            raise AaitkError(f"{table} is no name for a table; end it in .csv or .parquet")
    if figure and figure.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise AaitkError(f"{figure} is no name for a figure; end it in .png, .pdf or .svg")
    if options.get("points") == 0:
        raise AaitkError("a token cannot have 0 points; give 2 or more")
    options |= {} if long or figure else {"points": 0}
    study = Study(**options)
    lags = out.with_suffix(f".lags{out.suffix}") if study.settings.lags else None

    # A TextGrid with corrections is never replaced, and the table always has them.
    grids = {each: landmarks / (each.name + SUFFIX) for each in study.recordings if landmarks}
    if corrected := [each for each, path in grids.items() if is_corrected(path)]:
        logger.info("Keeping %s with your corrections in %s", counted(len(corrected), "TextGrid"), landmarks)
        study.corrections = {each: grids.pop(each) for each in corrected} | study.corrections

    def own(recording: Recording) -> list[Path]:
        return [grids[recording]] if recording in grids else []

    shared = out, long, lags, figure
    with study.recordings.writing("measure", own, shared=shared, reads=study.files(), overwrite=overwrite) as batch:
        measures = study.run(batch.recordings, batch.attempt)
        tokens = measures.columns["tokens"]
        if figure:
            draw_tokens(figure, tokens, measures.columns["long"], study.settings.zscore)
        for path, columns in zip((out, long, lags), measures.columns.values(), strict=True):
            if path:
                write_table(path, columns)
        for recording in grids.keys() & study.landmarks.keys() - batch.kept:
            write_landmarks(grids[recording], *study.landmarks[recording])
    count = f"{len(study.landmarks)} of {counted(len(study.recordings), 'recording')}"
    logger.info("Measured %s in %s, into %s", counted(length(tokens), "token"), count, out)
    for problem, rows in Counter(tokens["problem"]).most_common():
        logger.info("%8d  %s", rows, problem or "with landmarks")
    if lags:
        logger.info("Wrote %s to %s", counted(length(measures.columns["lags"]), "row"), lags)
    logger.info("For your methods section: %s", measures.methods)
    return batch

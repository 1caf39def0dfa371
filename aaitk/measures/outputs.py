"""The measures as tables, as TextGrids of landmarks, and as a figure."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aaitk.errors import AaitkError
from aaitk.io.interval import Interval
from aaitk.io.streams import create_file
from aaitk.io.textgrid import write_textgrid
from aaitk.io.trajectory_files import as_text
from aaitk.measures.landmarks import Landmarks
from aaitk.measures.study import Measures

MOMENTS = Landmarks._fields[:7]
SCHWA = re.compile(r"@[A-Za-z:`~]{0,2}")  # SAMPA's: too little to call anything in a spreadsheet
ROWS_PER_BLOCK = 8192
MOST_PANELS, MOST_CURVES = 36, 200


def write_table(path: Path, table: pa.Table) -> None:
    """Parquet if the name ends in .parquet, and otherwise CSV."""
    from pyarrow import csv, parquet

    with create_file(path) as file:
        if path.suffix.lower() == ".parquet":
            parquet.write_table(table, file)
            return
        names = [as_text(name) for name in table.column_names]
        for first in range(0, len(table), ROWS_PER_BLOCK):
            block = table.slice(first, ROWS_PER_BLOCK).combine_chunks()
            cells = pa.table([_for_csv(column) for column in block.columns], names=names)
            csv.write_csv(cells, file, csv.WriteOptions(include_header=not first))


def _for_csv(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    if pa.types.is_floating(column.type):
        places = 1e6 if column.type == pa.float64() else 1e4
        return pa.array(np.rint(column.to_numpy().astype(float) * places) / places + 0.0, from_pandas=True)
    if pa.types.is_string(column.type):
        texts = column.unique().drop_null()
        guarded = [text if SCHWA.fullmatch(text) else as_text(text) for text in texts.to_pylist()]
        return pa.array(guarded, pa.string()).take(pc.index_in(column, texts))
    return column


def write_landmarks(path: Path, tokens: pa.Table, tier: Sequence[Interval]) -> None:
    """One recording's tokens, with a tier of points for each gesture's signal."""
    points: dict[str, list[tuple[float, str]]] = defaultdict(list)
    for row in tokens.select(["label", "gesture", *MOMENTS]).drop_null().to_pylist():
        points[row["gesture"]] += [(row[moment], f"{row['label']} {moment[:-2]}") for moment in MOMENTS]
    write_textgrid(path, {"tokens": tier}, dict(sorted(points.items())))


def draw_tokens(path: Path, measures: Measures, points: int, zscored: bool) -> None:
    """A panel for each of the commonest labels with a gesture: its tokens, and each talker's mean."""
    from matplotlib.collections import LineCollection
    from matplotlib.lines import Line2D

    from aaitk.io.picture import picture

    panels = _panels(measures)
    talkers = np.array(measures.tokens["talker"].fill_null("").to_pylist())
    colours = {talker: f"C{number % 10}" for number, talker in enumerate(np.unique(talkers))}
    shares, columns = np.linspace(0, 1, points), math.ceil(math.sqrt(len(panels)))
    height = math.ceil(len(panels) / columns)
    with picture(path, 1.5 + 2.4 * columns, 0.6 + 1.9 * height) as figure:
        for number, ((label, signal), rows) in enumerate(panels.items(), 1):
            axes = figure.add_subplot(height, columns, number)
            curves = measures.long[signal].to_numpy().reshape(-1, points)[rows]
            is_whole = np.isfinite(curves).all(axis=1)
            curves, whose = curves[is_whole], talkers[rows][is_whole]
            shown = slice(None, None, max(1, math.ceil(len(curves) / MOST_CURVES)))
            lines = [np.column_stack([shares, curve]) for curve in curves[shown]]
            axes.add_collection(LineCollection(lines, colors=[colours[each] for each in whose[shown]], alpha=0.2, lw=1))
            for talker in np.unique(whose):
                axes.plot(shares, curves[whose == talker].mean(axis=0), color=colours[talker], lw=2.5)
            axes.set(title=f"{label} (n = {len(curves)})", ylabel=f"{signal} ({'z' if zscored else 'mm'})", xlim=(0, 1))
        figure.supxlabel("proportion of the token")
        if 1 < len(colours) <= 10:
            keys = [Line2D([], [], color=colour, lw=2.5) for colour in colours.values()]
            figure.legend(keys, list(colours), loc="outside right upper", frameon=False)


def _panels(measures: Measures) -> Mapping[tuple[str, str], list[int]]:
    """(label, signal) -> rows of the token table"""
    spelling = {name.casefold(): name for name in measures.long.column_names}
    rows = defaultdict(list)
    pairs = zip(measures.tokens["label"].to_pylist(), measures.tokens["gesture"].to_pylist(), strict=True)
    for row, (label, gesture) in enumerate(pairs):
        if gesture and (signal := spelling.get(gesture.partition(":")[0].casefold())):
            rows[label, signal].append(row)
    if not rows:
        raise AaitkError("no label has a gesture, so there is no signal to draw; give one like --gesture 'a=TB_y:min'")
    commonest = sorted(rows, key=lambda key: -len(rows[key]))[:MOST_PANELS]
    return {key: rows[key] for key in sorted(commonest, key=lambda key: key[::-1])}

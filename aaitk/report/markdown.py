"""Markdown tables."""

import re
from collections.abc import Iterable, Sequence


def escape(text: object) -> str:
    """Names stay text: they make no link, tag, emphasis or column."""
    return re.sub(r"([\\`*|&]|<(?!\d)|](?=[(\[])|(?<!\w)_|_(?!\w))", r"\\\1", str(text))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Columns are padded, so that it reads well in a terminal too."""
    cells = [[escape(cell) for cell in row] for row in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells)

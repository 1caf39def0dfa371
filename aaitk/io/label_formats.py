"""Files that stand in for a TextGrid: MOCHA's and HTK's .lab, xlabel, and MVIEW's labels."""

import re
import statistics
from collections.abc import Iterable
from pathlib import Path

from aaitk.errors import AaitkError
from aaitk.io.interval import Interval
from aaitk.io.text import composed, read_text

Tier = tuple[str, list[Interval]]  # its name and intervals

SUFFIXES = (".textgrid", ".lab", ".mau", ".mat")  # looked for under a recording's name; the first goes before the rest
TIME = r"[-+]?(?:\d+[.,]?\d*|\.\d+)(?:[eE][-+]?\d+)?"
SPAN_ROW = re.compile(rf"\s*({TIME})\s+({TIME})\s+(\S.*)")
XLABEL_ROW = re.compile(rf"\s*({TIME})\s+-?\d+(?:\s+(.*))?")  # the second number is a colour
XLABEL_HEADER = re.compile(r"\A(?:.*\n){0,40}?[ \t]*#[ \t]*$", re.MULTILINE)
MVIEW_HEADER = re.compile(r"\s*LABEL\s+OFFSET\b.*", re.IGNORECASE)
MVIEW_ROW = re.compile(rf"([^\t]*)\t *({TIME})(?:\s(?!(?<!\t)\d{{3}}\b).*)?")  # ms, not as in 1 200; a note may follow
HTK_UNITS = 10_000_000  # in a second
SHORTEST_HTK = 100_000  # 10 ms in those units, and more than a day in seconds
SHORTEST_USUAL_S = 0.002  # of a median label
LONGEST_USUAL_S = {True: 3, False: 40}  # by whether all times are whole numbers


def label_files_among(paths: Iterable[Path]) -> list[Path]:
    """Those that hold timed labels; of several with one name in one folder, the first by SUFFIXES."""
    candidates = [path for path in paths if path.suffix.lower() in SUFFIXES]
    chosen: dict[Path, Path] = {}
    for path in sorted(candidates, key=lambda path: SUFFIXES.index(path.suffix.lower())):
        if path.with_suffix("") not in chosen and holds_labels(path):
            chosen[path.with_suffix("")] = path
    return sorted(chosen.values())


def holds_labels(path: Path) -> bool:
    """A .lab may also be a transcript, and a .mat a plain matrix."""
    suffix = path.suffix.lower()
    try:
        return suffix == ".textgrid" or bool(mview_tiers(path) if suffix == ".mat" else has_rows(read_text(path)))
    except (AaitkError, OSError):
        return False


def has_rows(text: str) -> bool:
    return bool(
        XLABEL_HEADER.match(text) or MVIEW_HEADER.match(text) or SPAN_ROW.fullmatch(text.lstrip().partition("\n")[0])
    )


def row_tier(path: Path, text: str) -> Tier:
    """The one tier of a text that `has_rows`. It is named by the file's suffix, but a .lab holds phones."""
    name = "phones" if path.suffix.lower() in (".lab", "") else path.suffix[1:]
    if header := MVIEW_HEADER.match(text):
        rows = _rows(path, _without(header), MVIEW_ROW, "label<tab>milliseconds")
        moments = [(_number(offset) / 1000, label.strip() or "mark") for label, offset in rows]
        return "marks", [Interval(time, time, label) for time, label in moments]
    if header := XLABEL_HEADER.match(text):
        rows = _rows(path, _without(header), XLABEL_ROW, "end colour label")
        ends = [_number(end) for end, _ in rows]
        spans = zip([0.0, *ends], ends, rows, strict=False)
        # EMU marks where the first label starts with H#.
        intervals = [Interval(start, end, "" if label == "H#" else label) for start, end, (_, label) in spans]
        kept = [interval for interval in intervals if interval != (0, 0, "")]
        return name, in_seconds(kept, path) if name == "phones" else kept
    rows = _rows(path, text, SPAN_ROW, "start end label")
    is_whole = all(start.isdecimal() and end.isdecimal() for start, end, _ in rows)
    if is_whole and name == "phones" and any(int(end) >= SHORTEST_HTK for _, end, _ in rows):  # a score may follow
        htk = [Interval(int(a) / HTK_UNITS, int(b) / HTK_UNITS, label.partition(" ")[0]) for a, b, label in rows]
        return name, in_seconds(htk, path)
    return name, in_seconds([Interval(_number(start), _number(end), label) for start, end, label in rows], path)


def in_seconds(phones: list[Interval], source: object) -> list[Interval]:
    """Refuses phones or words whose times must be samples, frames or milliseconds, in a format that does not say."""
    lengths = [end - start for start, end, _ in phones if end > start]
    usual, is_whole = statistics.median(lengths or [0]), all(each % 1 == 0 for each in lengths)
    if len(lengths) > 2 and not SHORTEST_USUAL_S <= usual <= LONGEST_USUAL_S[is_whole]:
        raise AaitkError(
            f"{source}: a usual label would last {usual:.2g} s, so the times cannot be seconds; "
            "convert them, for instance by dividing sample numbers by the sample rate"
        )
    return phones


def mview_tiers(path: Path) -> list[Tier]:
    from aaitk.io.mview import read_mview_tiers  # it brings numpy

    return read_mview_tiers(path)


def _without(header: re.Match[str]) -> str:
    """The rest of the text, with its lines numbered as before."""
    return "\n" * header[0].count("\n") + header.string[header.end() :]


def _rows(path: Path, text: str, pattern: re.Pattern[str], form: str) -> list[tuple[str, ...]]:
    rows = []
    for number, line in enumerate(text.split("\n"), 1):
        if match := pattern.fullmatch(composed(line.rstrip())):
            rows.append(match.groups(""))
        elif line.strip():
            raise AaitkError(f"{path}, line {number} is not `{form}`; correct it, or export the labels again")
    return rows


def _number(text: str) -> float:
    return float(text.replace(",", "."))

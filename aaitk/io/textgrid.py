"""Praat TextGrids in text form, long or short; and files that stand in for one: .lab, xlabel and MVIEW's labels."""

import math
import re
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from aaitk.errors import AaitkError, about, counted, option
from aaitk.io.atomic import write_text
from aaitk.io.interval import Interval, LabelTier, in_order, in_seconds
from aaitk.io.text import composed, read_text

# Both forms are one stream of quoted strings and free-standing numbers. `!` starts a comment; the rest is decoration.
TOKEN = re.compile(r'"(?:[^"]|"")*+"|![^\n]*|(?<![^\s=])[-+]?\.?\d[^\s"!]*')
# Of WebMAUS's tiers, MAU holds phones; ORT-MAU, KAN-MAU and KAS-MAU hold words.
PHONE_TIER = re.compile(r"(.*[\W_])?(phones?|phonemes?|phon|phn|segments?|(?<!ort-|kan-|kas-)mau)", re.IGNORECASE)
DOUBT_TIER = "doubts"  # where `aaitk align` found that the transcript does not fit, for all talkers
SAVE_AGAIN = "in Praat, use 'Save as text file', with UTF-8 chosen in the text writing settings (or preferences)"

SUFFIXES = (".textgrid", ".lab", ".mau", ".mat")  # looked for under a recording's name; the first goes before the rest
TIME = r"[-+]?(?:\d+[.,]?\d*|\.\d+)(?:[eE][-+]?\d+)?"
SPAN_ROW = re.compile(rf"\s*({TIME})\s+({TIME})\s+(\S.*)")
XLABEL_ROW = re.compile(rf"\s*({TIME})\s+-?\d+(?:\s+(.*))?")  # the second number is a colour
XLABEL_HEADER = re.compile(r"\A(?:.*\n){0,40}?[ \t]*#[ \t]*$", re.MULTILINE)
MVIEW_HEADER = re.compile(r"\s*LABEL\s+OFFSET\b.*", re.IGNORECASE)
MVIEW_ROW = re.compile(rf"([^\t]*)\t *({TIME})(?:\s(?!(?<!\t)\d{{3}}\b).*)?")  # ms, not as in 1 200; a note may follow
HTK_UNITS = 10_000_000  # in a second
SHORTEST_HTK = 100_000  # 10 ms in those units, and more than a day in seconds


def tier_name(talker: str, kind: str) -> str:
    """As the Montreal Forced Aligner has it: `Anna - phones`, or with no talker just `phones`."""
    return f"{talker} - {kind}" if talker else kind


def name_parts(name: str) -> tuple[str, str]:
    """The reverse of `tier_name`."""
    talker, _, kind = name.rpartition(" - ")
    return talker, kind


def phone_tiers(names: Iterable[str]) -> dict[str, str]:
    """The names of the phone tiers, each with its talker or "". A TextGrid that has one is never a transcript."""
    return {name: name_parts(name)[0] for name in names if PHONE_TIER.fullmatch(name)}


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
        return suffix == ".textgrid" or bool(_read_tiers(path) if suffix == ".mat" else _has_rows(read_text(path)))
    except (AaitkError, OSError):
        return False


def read_tier(path: Path, tier: str | None = None, hints: Sequence[str] = ()) -> list[Interval]:
    """The intervals of the tier that `choose_tiers` finds, in order of time, empty ones included."""
    tiers = [each for each in _read_tiers(path) if not each.are_points]
    with about(path):
        (chosen,) = choose_tiers(tiers, tier, hints)
    return _in_order(path, chosen).labels


def read_every_tier(path: Path) -> list[LabelTier]:
    """Intervals and points, as the file orders them."""
    return [_in_order(path, tier) for tier in _read_tiers(path)]


def choose_tiers(
    tiers: Sequence[LabelTier], name: str | None, hints: Sequence[str] = (), by_talker: bool = False
) -> list[LabelTier]:
    """The one of that name. With none: the phone tier, or the only one, or where that leaves doubt one of the `hints`.

    With `by_talker` there may be one for each talker, so that `words` finds `Anna - words` and `Bob - words`.
    """
    wanted = {composed(each).casefold() for each in (hints if name is None else [name])}
    likely = [each for each in tiers if name is None and (len(tiers) == 1 or PHONE_TIER.fullmatch(each.name))]
    found = [each for each in likely or tiers if each.name.casefold() in wanted] or likely
    if by_talker and not found:
        found = [each for each in tiers if name_parts(each.name)[1].casefold() in wanted]
    if not found or len(found) > (len({name_parts(each.name)[0] for each in found}) if by_talker else 1):
        sought = "of phones" if name is None else f"named {name!r}"
        names = ", ".join(repr(each.name) for each in tiers) or "none"
        remedy = "choose a name that one tier has" if name else f"choose one with {option('tier')}, or name it 'phones'"
        raise AaitkError(f"it has {len(found) or 'no'} interval tiers {sought} (it has {names}); {remedy}")
    return found


def _in_order(path: Path, tier: LabelTier) -> LabelTier:
    with about(f"{path}, tier {tier.name!r}"):
        return tier._replace(labels=in_order(tier.labels))


def _read_tiers(path: Path) -> list[LabelTier]:
    if path.suffix.lower() == ".mat":
        from aaitk.io.mview import read_mview_tiers  # it brings numpy

        return read_mview_tiers(path)
    text = read_text(path, SAVE_AGAIN)
    if path.suffix.lower() != ".textgrid" and "ooTextFile" not in text[:100]:
        if _has_rows(text):
            return [row_tier(path, text)]
        raise AaitkError(
            f"{path} is not a whole TextGrid, and has no timed labels as in xlabel or `start end label`; "
            "`aaitk align` makes a TextGrid from a transcript"
        )
    tokens = deque(token for token in TOKEN.findall(text) if token[0] != "!")
    try:
        with about(f"{path} is not a whole TextGrid"):
            return _parse_tiers(tokens)
    except (ValueError, IndexError) as error:
        raise AaitkError(f"{path} is not a whole TextGrid; open it in Praat, and use 'Save as text file'") from error


def _parse_tiers(tokens: deque[str]) -> list[LabelTier]:
    """Some programs write wrong sizes, so a tier is read up to the next. A size only tells whether part is lost."""

    def number() -> float:
        return _number(tokens.popleft())

    def string() -> str:
        token = tokens.popleft()
        if token[0] != '"':
            raise ValueError(token)
        return composed(token[1:-1].replace('""', '"').strip())

    if not string().startswith("ooTextFile") or string() != "TextGrid":
        raise ValueError("another kind of file")
    number(), number()  # the time domain, which every interval tier covers
    tiers, missing = [], int(tokens.popleft()) if tokens else 0
    while tokens:
        kind, name, _, end, size = string(), string(), number(), number(), int(tokens.popleft())
        intervals = []
        while tokens and tokens[0][0] != '"':
            start = number()
            intervals.append(Interval(start, number() if kind == "IntervalTier" else start, string()))
        missing -= 1
        is_whole = len(intervals) == size or (intervals and math.isclose(intervals[-1].end, end, abs_tol=1e-3))
        if kind == "IntervalTier" and not is_whole:
            raise AaitkError(f"tier {name!r} has {len(intervals)} intervals, but its size says {size}; export it again")
        tiers.append(LabelTier(name, intervals, kind != "IntervalTier"))
    if missing > 0:
        raise AaitkError(f"its size promises {counted(missing, 'more tier')}; export it again")
    return tiers


def _has_rows(text: str) -> bool:
    return bool(
        XLABEL_HEADER.match(text) or MVIEW_HEADER.match(text) or SPAN_ROW.fullmatch(text.lstrip().partition("\n")[0])
    )


def row_tier(path: Path, text: str) -> LabelTier:
    """The one tier of a text that `_has_rows`. It is named by the file's suffix, but a .lab holds phones."""
    name = "phones" if path.suffix.lower() in (".lab", "") else path.suffix[1:]
    if header := MVIEW_HEADER.match(text):
        rows = _rows(path, text, MVIEW_ROW, "label<tab>milliseconds", header[0])
        moments = [(_number(offset) / 1000, label.strip() or "mark") for label, offset in rows]
        return LabelTier("marks", [Interval(time, time, label) for time, label in moments])
    if header := XLABEL_HEADER.match(text):
        rows = _rows(path, text, XLABEL_ROW, "end colour label", header[0])
        ends = [_number(end) for end, _ in rows]
        spans = zip([0.0, *ends], ends, rows, strict=False)
        # EMU marks where the first label starts with H#.
        intervals = [Interval(start, end, "" if label == "H#" else label) for start, end, (_, label) in spans]
        kept = [interval for interval in intervals if interval != (0, 0, "")]
        return LabelTier(name, in_seconds(kept, path) if name == "phones" else kept)
    rows = _rows(path, text, SPAN_ROW, "start end label")
    is_whole = all(start.isdecimal() and end.isdecimal() for start, end, _ in rows)
    if is_whole and name == "phones" and any(int(end) >= SHORTEST_HTK for _, end, _ in rows):  # a score may follow
        htk = [Interval(int(a) / HTK_UNITS, int(b) / HTK_UNITS, label.partition(" ")[0]) for a, b, label in rows]
        return LabelTier(name, in_seconds(htk, path))
    return LabelTier(
        name, in_seconds([Interval(_number(start), _number(end), label) for start, end, label in rows], path)
    )


def _rows(path: Path, text: str, pattern: re.Pattern[str], form: str, header: str = "") -> list[tuple[str, ...]]:
    rows = []
    for number, line in enumerate(text.removeprefix(header).split("\n"), 1 + header.count("\n")):
        if match := pattern.fullmatch(composed(line.rstrip())):
            rows.append(match.groups(""))
        elif line.strip():
            raise AaitkError(f"{path}, line {number} is not `{form}`; correct it, or export the labels again")
    return rows


def _number(text: str) -> float:
    return float(text.replace(",", "."))


def write_textgrid(
    path: Path, tiers: Mapping[str, Sequence[Interval]], points: Mapping[str, Sequence[tuple[float, str]]] | None = None
) -> None:
    """Write the long form in UTF-8. Praat wants every tier to cover the whole time, so gaps get empty labels.

    `points` are tiers of (seconds, label). Praat keeps one point for each time, so those that coincide are joined.
    """
    joined = {name: _joined(marks) for name, marks in (points or {}).items()}
    ends = [interval.end for intervals in tiers.values() for interval in intervals]
    end = float(max([0, *ends, *(time for marks in joined.values() for time in marks)]))
    if end <= 0:
        raise AaitkError(f"cannot write {path}: there are no labels")
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", "xmin = 0", f"xmax = {end!r}"]
    lines += ["tiers? <exists>", f"size = {len(tiers) + len(joined)}", "item []:"]
    for index, (name, intervals) in enumerate(tiers.items(), 1):
        covering = _covering(intervals, end)
        lines += [f"    item [{index}]:", '        class = "IntervalTier"', f"        name = {_quoted(name)}"]
        lines += ["        xmin = 0", f"        xmax = {end!r}", f"        intervals: size = {len(covering)}"]
        for number, interval in enumerate(covering, 1):
            lines += [f"        intervals [{number}]:", f"            xmin = {interval.start!r}"]
            lines += [f"            xmax = {interval.end!r}", f"            text = {_quoted(interval.label)}"]
    for index, (name, marks) in enumerate(joined.items(), len(tiers) + 1):
        lines += [f"    item [{index}]:", '        class = "TextTier"', f"        name = {_quoted(name)}"]
        lines += ["        xmin = 0", f"        xmax = {end!r}", f"        points: size = {len(marks)}"]
        for number, (time, labels) in enumerate(marks.items(), 1):
            lines += [f"        points [{number}]:", f"            number = {time!r}"]
            lines += [f"            mark = {_quoted(', '.join(labels))}"]
    write_text(path, "\n".join(lines) + "\n")


def _joined(points: Sequence[tuple[float, str]]) -> dict[float, list[str]]:
    joined: dict[float, list[str]] = {}
    for time, label in sorted(points, key=lambda point: point[0]):
        joined.setdefault(round(time, 4), []).append(label)
    return joined


def _covering(intervals: Sequence[Interval], end: float) -> list[Interval]:
    """Intervals that run from 0 to `end` with no gap, overlap or empty span."""
    covering, now = [], 0.0
    for interval in [*intervals, Interval(end, end, "")]:
        for until, label in ((float(interval.start), ""), (float(interval.end), interval.label)):
            if until > now + 1e-9:
                covering.append(Interval(now, until, label))
                now = until
    return covering


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'

"""Praat TextGrids in text form, long or short. The formats of `label_formats` are read as TextGrids too."""

import math
import re
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from aaitk.errors import AaitkError, about, counted, option
from aaitk.io.atomic import write_text
from aaitk.io.interval import Interval, LabelTier, in_order
from aaitk.io.label_formats import Tier, has_rows, mview_tiers, row_tier
from aaitk.io.text import composed, read_text

# Both forms are one stream of quoted strings and free-standing numbers. `!` starts a comment; the rest is decoration.
TOKEN = re.compile(r'"(?:[^"]|"")*+"|![^\n]*|(?<![^\s=])[-+]?\.?\d[^\s"!]*')
# Of WebMAUS's tiers, MAU holds phones; ORT-MAU, KAN-MAU and KAS-MAU hold words.
PHONE_TIER = re.compile(r"(.*[\W_])?(phones?|phonemes?|phon|phn|segments?|(?<!ort-|kan-|kas-)mau)", re.IGNORECASE)
DOUBT_TIER = "doubts"  # where `aaitk align` found that the transcript does not fit, for all talkers
SAVE_AGAIN = "in Praat, use 'Save as text file', with UTF-8 chosen in the text writing settings (or preferences)"


def tier_name(talker: str, kind: str) -> str:
    """As the Montreal Forced Aligner has it: `Anna - phones`, or with no talker just `phones`."""
    return f"{talker} - {kind}" if talker else kind


def phone_tiers(names: Iterable[str]) -> dict[str, str]:
    """The names of the phone tiers, each with its talker or "". A TextGrid that has one is never a transcript."""
    return {name: name.rpartition(" - ")[0] for name in names if PHONE_TIER.fullmatch(name)}


def read_tier(path: Path, tier: str | None = None, hints: Sequence[str] = ()) -> list[Interval]:
    """The intervals of the named tier in order of time, empty ones included.

    With no name: the phone tier, or the only one. Where that leaves doubt, the one that is among `hints`.
    """
    tiers = [(name, intervals) for name, intervals, are_points in _read_every_tier(path) if not are_points]
    return _in_order(path, _choose(path, tiers, tier, hints))


def read_every_tier(path: Path) -> list[LabelTier]:
    """Intervals and points, as the file orders them."""
    return [tier._replace(labels=_in_order(path, tier[:2])) for tier in _read_every_tier(path)]


def _choose(path: Path, tiers: list[Tier], tier: str | None, hints: Sequence[str]) -> Tier:
    def named(choices: Sequence[Tier], *names: str) -> list[Tier]:
        return [each for each in choices if each[0].casefold() in (composed(name).casefold() for name in names)]

    if tier is not None:
        found = named(tiers, tier)
    else:
        found = [each for each in tiers if len(tiers) == 1 or PHONE_TIER.fullmatch(each[0])]
        found = named(found or tiers, *hints) or found
    if len(found) != 1:
        wanted = "of phones" if tier is None else f"named {tier!r}"
        names = ", ".join(repr(name) for name, _ in tiers) or "none"
        remedy = "choose a name that one tier has" if tier else f"choose one with {option('tier')}, or name it 'phones'"
        raise AaitkError(f"{path} has {len(found) or 'no'} interval tiers {wanted} (it has {names}); {remedy}")
    return found[0]


def _in_order(path: Path, tier: Tier) -> list[Interval]:
    name, intervals = tier
    with about(f"{path}, tier {name!r}"):
        return in_order(intervals)


def _read_every_tier(path: Path) -> list[LabelTier]:
    if path.suffix.lower() == ".mat":
        return [LabelTier(*tier) for tier in mview_tiers(path)]
    text = read_text(path, SAVE_AGAIN)
    if path.suffix.lower() != ".textgrid" and "ooTextFile" not in text[:100]:
        if has_rows(text):
            return [LabelTier(*row_tier(path, text))]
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
        return float(tokens.popleft().replace(",", "."))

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

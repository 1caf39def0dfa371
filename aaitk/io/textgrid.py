"""Praat TextGrids in text form, long or short."""

import codecs
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from aaitk.errors import AaitkError
from aaitk.io.atomic import write_text
from aaitk.io.interval import Interval

# Both forms are one stream of quoted strings and free-standing numbers. `!` starts a comment; the rest is decoration.
TOKEN = re.compile(r'"(?:[^"]|"")*+"|![^\n]*|(?<![^\s=])[-+]?\.?\d[^\s"!]*')
PHONE_TIER = re.compile(r"(.*[\W_])?(phones?|phonemes?|phon|phn|segments?|mau)", re.IGNORECASE)


def read_tier(path: Path, tier: str | None = None) -> list[Interval]:
    """The intervals of the named tier, empty ones included. With no name: the phone tier, or the only one."""
    tiers = _read_tiers(path)
    if tier is not None:
        found = [intervals for name, intervals in tiers if name.casefold() == tier.casefold()]
    else:
        found = [intervals for name, intervals in tiers if len(tiers) == 1 or PHONE_TIER.fullmatch(name)]
    if len(found) != 1:
        wanted = "of phones" if tier is None else f"named {tier!r}"
        names = ", ".join(repr(name) for name, _ in tiers) or "none"
        remedy = "choose one, or name exactly one 'phones'" if tier is None else "choose a name that one tier has"
        raise AaitkError(f"{path} has {len(found) or 'no'} interval tiers {wanted} (it has {names}); {remedy}")
    return found[0]


def _read_tiers(path: Path) -> list[tuple[str, list[Interval]]]:
    try:
        data = path.read_bytes()
        # Praat saves UTF-16, with its mark, as soon as one label is not ASCII.
        text = data.decode("utf-16" if data[:2] in (codecs.BOM_UTF16_BE, codecs.BOM_UTF16_LE) else "utf-8-sig")
        return _parse_tiers(token for token in TOKEN.findall(text) if token[0] != "!")
    except OSError as error:
        raise AaitkError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, StopIteration) as error:
        raise AaitkError(
            f"{path} is not a whole TextGrid in UTF-8 or UTF-16 text; in Praat, use 'Save as text file'"
        ) from error


def _parse_tiers(tokens: Iterator[str]) -> list[tuple[str, list[Interval]]]:
    def number() -> float:
        return float(next(tokens).replace(",", "."))

    def string() -> str:
        token = next(tokens)
        if token[0] != '"':
            raise ValueError(token)
        return token[1:-1].replace('""', '"').strip()

    if not string().startswith("ooTextFile") or string() != "TextGrid":
        raise ValueError("another kind of file")
    number(), number()  # the time domain, which every interval tier covers
    tiers = []
    for _ in range(int(next(tokens, "0"))):
        kind, name, _, _, size = string(), string(), number(), number(), int(next(tokens))
        if kind == "IntervalTier":
            tiers.append((name, [Interval(number(), number(), string()) for _ in range(size)]))
        else:
            for _ in range(size):
                number(), string()
    if next(tokens, None) is not None:
        raise ValueError("more entries than the sizes say")
    return tiers


def write_textgrid(path: Path, tiers: Mapping[str, Sequence[Interval]]) -> None:
    """Write the long form in UTF-8. Praat wants every tier to cover the whole time, so gaps get empty labels."""
    end = float(max((interval.end for intervals in tiers.values() for interval in intervals), default=0))
    if end <= 0:
        raise AaitkError(f"cannot write {path}: there are no labels")
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", "xmin = 0", f"xmax = {end!r}"]
    lines += ["tiers? <exists>", f"size = {len(tiers)}", "item []:"]
    for index, (name, intervals) in enumerate(tiers.items(), 1):
        covering = _covering(intervals, end)
        lines += [f"    item [{index}]:", '        class = "IntervalTier"', f"        name = {_quoted(name)}"]
        lines += ["        xmin = 0", f"        xmax = {end!r}", f"        intervals: size = {len(covering)}"]
        for number, interval in enumerate(covering, 1):
            lines += [f"        intervals [{number}]:", f"            xmin = {interval.start!r}"]
            lines += [f"            xmax = {interval.end!r}", f"            text = {_quoted(interval.label)}"]
    write_text(path, "\n".join(lines) + "\n")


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

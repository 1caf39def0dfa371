"""Transcripts as people have them: plain text, subtitles, TextGrids, and ELAN's files and tables."""

import html
import re
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from aaitk.errors import AaitkError, option
from aaitk.io.delimited import split_cells
from aaitk.io.interval import Interval
from aaitk.io.text import composed, read_text
from aaitk.io.textgrid import read_every_tier

NAME = re.compile(r"^[ \t>-]*\[?([^\W\d_][\w.'’-]{0,20}(?: [\w.'’-]{1,20}){0,2})\]?[ \t]*(?::(?!\d)|：)")
SAMPLE_NUMBERS = re.compile(r"\A\s*0 \d{4,} ")  # with which TIMIT's transcripts begin
TIME = re.compile(r"(?:\d+:)*\d+(?:[.,]\d+)?")
NOT_SPOKEN = re.compile(r"(?:^|[\W_])(?:notes?|comments?|translations?|gloss(?:es)?|doubts)(?:$|[\W_])", re.IGNORECASE)


class Turn(NamedTuple):
    talker: str  # "" if none is named
    text: str
    span: tuple[float, float] | None = None  # seconds; either all turns of a transcript have one, or none


class _Tier(NamedTuple):
    name: str
    participant: str
    labels: list[Interval]
    is_dependent: bool = False  # on another, as ELAN's translations and glosses are


def read_transcript(path: Path, tiers: Collection[str] = ()) -> list[Turn]:
    """`tiers` names those that hold what was said, where the file has tiers."""
    suffix = path.suffix.lower()
    if suffix == ".textgrid":
        return _spoken([_Tier(name, "", labels) for name, labels, points in read_every_tier(path) if not points], tiers)
    if suffix == ".eaf":
        return _spoken(_elan_tiers(path), tiers)
    text = read_text(path)
    if suffix in (".srt", ".vtt") or re.search(r"^[\d:.,]+ --> \d", text, re.MULTILINE):
        return _with_names(_cues(text))
    return _spoken(table, tiers) if (table := _table_tiers(text, suffix)) else turns_in(text)


def turns_in(text: str) -> list[Turn]:
    return _with_names([Turn("", SAMPLE_NUMBERS.sub("", text))])


def _with_names(pieces: list[Turn]) -> list[Turn]:
    """A line that begins with `NAME:` starts a turn. A lone `Note:` may as well be speech, and is left to the audio."""
    lines = [
        (line, piece.span, NAME.match(line)) for piece in pieces for line in piece.text.splitlines() if line.strip()
    ]
    uses = Counter(named[1].casefold() for *_, named in lines if named)
    is_dialogue = uses.total() > 1 and lines[0][2]
    spellings: dict[str, str] = {}
    turns, talker = [], ""
    for line, span, named in lines:
        if named and ((name := named[1]).isupper() or uses[name.casefold()] > 2 or (is_dialogue and _is_name(name))):
            talker, line = spellings.setdefault(name.casefold(), composed(name)), line[named.end() :]
        elif named and _is_name(name):
            line = f"({name}) {line[named.end() :]}"
        turns.append(Turn(talker, line, span))
    return turns


def _is_name(words: str) -> bool:
    return not any(word[0].islower() for word in words.split()[1:])


def _cues(text: str) -> list[Turn]:
    from pysubs2 import SSAFile

    # The library would drop WebVTT's voices, and take its notes and the names of cues for speech.
    text = "\n\n".join(re.findall(r".* --> .*(?:\n.+)*", re.sub(r"<v\S* ([^>]+)>", r"\1: ", text)))
    cues = SSAFile.from_string(text, "srt" if re.search(r"\d,\d+ --> ", text) else "vtt")
    return [Turn("", html.unescape(cue.plaintext), (cue.start / 1000, cue.end / 1000)) for cue in cues]


def _elan_tiers(path: Path) -> list[_Tier]:
    from pympi.Elan import Eaf

    try:
        file = Eaf(str(path), suppress_version_warning=True)
        found = {
            name: (file.get_parameters_for_tier(name), file.get_annotation_data_for_tier(name)) for name in file.tiers
        }
    except Exception as error:  # the library raises no narrower class
        raise AaitkError(f"{path} is not a whole ELAN file; open it in ELAN, and save it again") from error
    return [
        _Tier(
            name,
            about.get("PARTICIPANT") or "",
            [Interval(a / 1000, b / 1000, text or "") for a, b, text, *_ in rows if None not in (a, b)],
            bool(about.get("PARENT_REF")),
        )
        for name, (about, rows) in found.items()
    ]


def _table_tiers(text: str, suffix: str) -> list[_Tier]:
    """From rows of `tier, participant, start, end, duration, text`. All but the times and text may be absent."""
    separator = max(",;\t", key=text.partition("\n")[0].count) if suffix == ".csv" else "\t"
    lines = [[cell.strip() for cell in split_cells(line, separator)] for line in text.splitlines() if line.strip()]
    rows = [(row, times) for row in lines if len(times := [cell for cell in row[:-1] if TIME.fullmatch(cell)]) > 1]
    if 2 * len(rows) < len(lines):
        return []
    # ELAN can write each time in several forms, side by side. Where no time has a fraction, they are milliseconds.
    unit = 1 if any(not cell.isdecimal() for _, times in rows for cell in times) else 0.001
    tiers: dict[str, _Tier] = {}
    for row, times in rows:
        forms = ([each for each in times if mark in each] for mark in (":", ".", ""))
        start, end, *_ = next(form for form in forms if len(form) > 1)
        name, participant, *_ = [*row[: row.index(start)], "", ""]
        tier = tiers.setdefault(name, _Tier(name, participant, []))
        tier.labels.append(Interval(unit * _seconds(start), unit * _seconds(end), row[-1]))
    return list(tiers.values())


def _seconds(time: str) -> float:
    return sum(float(part.replace(",", ".")) * 60**place for place, part in enumerate(reversed(time.split(":"))))


def _spoken(tiers: Iterable[_Tier], wanted: Collection[str]) -> list[Turn]:
    """A tier's talker is its participant, if it alone has that one; otherwise its name."""
    tiers = [tier for tier in tiers if any(each.label.strip() for each in tier.labels)]
    if wanted:
        if not (chosen := [tier for tier in tiers if tier.name.casefold() in (composed(w).casefold() for w in wanted)]):
            names = ", ".join(repr(tier.name) for tier in tiers) or "none"
            raise AaitkError(f"no tier that {option('tier')} names has text; those with text are {names}")
    else:
        chosen = [tier for tier in tiers if not tier.is_dependent and not NOT_SPOKEN.search(tier.name)]
        chosen = [tier for tier in chosen if tier.name.casefold() not in ("word", "words")] or chosen
    uses = Counter(tier.participant for tier in chosen)
    return [
        Turn(tier.participant if tier.participant and uses[tier.participant] == 1 else tier.name, text, (start, end))
        for tier in chosen
        for start, end, text in sorted(tier.labels)
        if text.strip()
    ]

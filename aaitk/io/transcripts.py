"""Transcripts as people have them: plain text, subtitles, TextGrids, and ELAN's files and tables."""

import html
import re
from collections import Counter
from collections.abc import Collection, Iterable
from itertools import dropwhile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aaitk.errors import AaitkError, option
from aaitk.io.delimited import split_cells
from aaitk.io.interval import Interval
from aaitk.io.text import composed, fold, read_text
from aaitk.io.textgrid import read_every_tier

CLOCK = r"[\[(]?\d+:\d\d[\d:.,]*[\])]?"  # which transcription services put before or after a name
WORDS = r"[^\W\d_][\w.'’-]{0,20}(?: [\w.'’-]{1,20}){0,2}"
NAME = re.compile(
    rf"[\s>*-]*(?:{CLOCK}\s*)?\[?({WORDS})"
    rf"(?:\]? *(?:{CLOCK} *|[(\[][\w ]+[)\]])?(?::(?!\d)|：)|\s\s+{CLOCK}\s*$|(?<=[A-Z\d])\t)"
    rf"|\s*(?:{CLOCK}\s+|\[)((?i:speaker)[ _]?\w+)(?:\]|\s*$)"
)
NO_WORDS = re.compile(r"^(?:%\w+:.*|@[A-Z].*|\d+:\d\d$|\d+:\d\d:\d\d\S*)|\x15.*?\x15")  # also CHAT's
SAMPLE_NUMBERS = re.compile(r"\A\s*0 \d{4,} ")  # with which TIMIT's transcripts begin
TIME = re.compile(r"(?:\d+:)*\d+(?:[.,]\d+)?")
LONGEST_TURN = 100  # s; whole numbers that make most turns longer are milliseconds
COLUMNS = (
    "(start|begin|onset|tmin).*",
    "(end|stop|offset|tmax).*",
    "(tier|speaker|talker|participant|who)([ _]?(name|id))?",
    "text|annotations?|transcript(ion)?|utterance|sentence|words?",
)
NOT_SPOKEN = re.compile(r"(?i)(?:^|[\W_])(?:notes?|comments?|translations?|gloss(?:es)?|doubts|file)(?:$|[\W_])")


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
    separators = "\t;," if suffix in (".csv", ".tsv") else "\t"
    return _spoken(table, tiers) if (table := _table_tiers(text, separators)) else turns_in(text)


def turns_in(text: str) -> list[Turn]:
    if re.match(r"[A-Z]+\d*: ", text):  # as in one cell of a table
        text = re.sub(r" (?=[A-Z]+\d*: )", "\n", text)
    return _with_names([Turn("", SAMPLE_NUMBERS.sub("", text))])


def _with_names(pieces: list[Turn]) -> list[Turn]:
    """A line that begins with `NAME:` starts a turn. A lone `Note:` may as well be speech, and is left to the audio."""
    lines = [(line, span, NAME.match(line)) for _, text, span in pieces for line in text.splitlines() if line.strip()]
    uses = Counter((named[1] or named[2]).casefold() for *_, named in lines if named)
    is_dialogue = uses.total() > 1 and (lines[0][2] or uses.total() > len(uses))
    spellings: dict[str, str] = {}
    turns, talker = [], ""
    for line, span, named in lines:
        name = named[1] or named[2] if named else ""
        is_name = not any(map(str.islower, name.split()[1:]))
        if named and (name.isupper() or named[2] or uses[name.casefold()] > 2 or (is_dialogue and is_name)):
            talker, line = spellings.setdefault(name.casefold(), composed(name)), line[named.end() :]
        elif named and is_name:
            line = f"({name}) {line[named.end() :]}"
        turns.append(Turn(talker, line if span or len(lines) == 1 else NO_WORDS.sub("", line), span))
    return turns


def _cues(text: str) -> list[Turn]:
    from pysubs2 import SSAFile

    # The library would drop WebVTT's voices, and take its notes and the names of cues for speech.
    text = "\n\n".join(re.findall(r".* --> .*(?:\n.+)*", re.sub(r"<v\S* ([^>]+)>", r"\1: ", text)))
    cues = SSAFile.from_string(text, "srt" if re.search(r"\d,\d+ --> ", text) else "vtt")
    return [Turn("", html.unescape(cue.plaintext), (cue.start / 1000, cue.end / 1000)) for cue in cues]


def _elan_tiers(path: Path) -> list[_Tier]:
    from pympi.Elan import Eaf

    try:
        file, tiers = Eaf(str(path), suppress_version_warning=True), []
        for name in file.tiers:
            about, rows = file.get_parameters_for_tier(name), file.get_annotation_data_for_tier(name)
            labels = [Interval(a / 1000, b / 1000, text or "") for a, b, text, *_ in rows if None not in (a, b)]
            tiers.append(_Tier(name, about.get("PARTICIPANT") or "", labels, bool(about.get("PARENT_REF"))))
    except Exception as error:  # the library raises no narrower class
        raise AaitkError(f"{path} is not a whole ELAN file; open it in ELAN, and save it again") from error
    return tiers


def _table_tiers(text: str, separators: str) -> list[_Tier]:
    """From rows of `tier, participant, start, end, duration, text`, or of the columns that a header names."""
    tables = ([[*map(str.strip, split_cells(line, mark))] for line in text.splitlines()] for mark in separators)
    lines = [row for row in max(tables, key=lambda table: sum(map(bool, map(_times, table)))) if any(row)]
    rows = list(dropwhile(lambda row: len(row) < 3 or not any(map(TIME.fullmatch, row)), lines))
    if 2 * sum(map(bool, map(_times, rows))) < max(1, len(rows)):
        return []
    header, times = [[], *lines][-len(rows) - 1], _times(first := next(filter(_times, rows)))
    starts, ends, names, texts = ([n for n, x in enumerate(header) if re.fullmatch(y, x.lower())] for y in COLUMNS)
    if not (starts and ends):  # ELAN can write each time in several forms, side by side
        forms = [(":" in first[n], first[n].isdecimal() and len(times) > 3) for n in times]
        starts, ends = times, [n for n, form in zip(times, forms, strict=True) if form == forms[0]][1:] or times[1:]
        names, texts = list(range(times[0])), [min(times[-1] + 1, len(first) - 1)]
    tiers: dict[str, _Tier] = {}
    for row in (row + [""] * len(header + first) for row in rows if len(row) > 2):
        if not (TIME.fullmatch(row[starts[0]]) and TIME.fullmatch(row[ends[0]])):
            raise AaitkError(f"the transcript's row `{' '.join(row).strip()[:60]}` lacks a start or an end; add it")
        for column in texts[:1] or sorted({*range(len(header))} - {*times, *names}):  # or each is a tier
            name, participant, *_ = [*(row[n] for n in names), "", ""] if texts else (header[column], "")
            turn = Interval(_seconds(row[starts[0]]), _seconds(row[ends[0]]), row[column])
            tiers.setdefault(name, _Tier(name, participant, [])).labels.append(turn)
    spans = np.array([turn[:2] for tier in tiers.values() for turn in tier.labels])
    unit = 0.001 if tiers and not (spans % 1).any() and np.median(np.diff(spans)) > LONGEST_TURN else 1
    return [t._replace(labels=[Interval(a * unit, b * unit, x) for a, b, x in t.labels]) for t in tiers.values()]


def _times(row: list[str]) -> list[int]:
    """The columns that hold them, if two or more do and there is room for text."""
    times = [n for n, cell in enumerate(row) if TIME.fullmatch(cell)]
    return times if len(times) > 1 and len(row) > 2 else []


def _seconds(time: str) -> float:
    return sum(float(part.replace(",", ".")) * 60**place for place, part in enumerate(reversed(time.split(":"))))


def _spoken(tiers: Iterable[_Tier], wanted: Collection[str]) -> list[Turn]:
    """A tier's talker is its participant, if it alone has that one; otherwise its name."""
    tiers = [tier for tier in tiers if any(each.label.strip() for each in tier.labels)]
    chosen = [tier for tier in tiers if fold(tier.name) in map(fold, wanted)]
    if wanted and not chosen:
        names = ", ".join(repr(tier.name) for tier in tiers) or "none"
        raise AaitkError(f"no tier that {option('tier')} names has text; those with text are {names}")
    if not wanted:
        chosen = [tier for tier in tiers if not tier.is_dependent and not NOT_SPOKEN.search(tier.name)]
        chosen = [tier for tier in chosen if tier.name.casefold() not in ("word", "words")] or chosen
    uses = Counter(tier.participant for tier in chosen)
    return [
        Turn(tier.participant if tier.participant and uses[tier.participant] == 1 else tier.name, text, (start, end))
        for tier in chosen
        for start, end, text in sorted(tier.labels)
        if text.strip()
    ]

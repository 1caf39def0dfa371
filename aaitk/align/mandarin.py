"""Mandarin characters or pinyin to initials and tonal finals."""

import re
import unicodedata
from functools import cache

TONE_MARKS = {"\u0304": "1", "\u0301": "2", "\u030c": "3", "\u0300": "4"}
NEUTRAL_TONE = "5"
# One pinyin syllable with a tone digit, or Latin letters; other letters, which should be characters; digits.
TOKEN = re.compile(r"(?P<pinyin>(?:u:|[a-z\u0300-\u036f])++[0-5]?+(?!\d))|(?P<characters>[^\W\da-z_]+)|[a-z]*\d+")


def syllables(transcript: str) -> list[tuple[str, list[str]]]:
    """Each one's spelling, and phones if it can be read. Pinyin in brackets, as in 弹(tan2), replaces a reading."""
    from pypinyin import Style, lazy_pinyin  # its dictionaries take a while to load

    text = unicodedata.normalize("NFKD", transcript).lower()
    found: list[tuple[str, str]] = []
    characters_end = None
    for match in TOKEN.finditer(text):
        if match["characters"]:
            readings = lazy_pinyin(match[0], Style.TONE3, list, neutral_tone_with_five=True)  # type: ignore[arg-type]
            found += zip(match[0], readings, strict=True)
            characters_end = match.end()
        elif match.start() - 1 == characters_end and text[match.start() - 1] + text[match.end() :][:1] in ("()", "[]"):
            found[-1] = found[-1][0], match[0]
        else:
            found.append((match[0], match[0]))
    return [(unicodedata.normalize("NFC", spelling), _split_syllable(reading)) for spelling, reading in found]


def _split_syllable(syllable: str) -> list[str]:
    """The initial, if any, and the final with its tone. Empty for what is not pinyin."""
    tones = [TONE_MARKS.get(symbol, symbol) for symbol in syllable if symbol in TONE_MARKS or symbol in "012345"]
    letters = re.sub(f"[0-5{''.join(TONE_MARKS)}]", "", syllable).replace("u\u0308", "v").replace("u:", "v")
    # ü is written u after j, q, x and y, and often in lüe and nüe.
    letters = re.sub("^([ln])ue", r"\1ve", re.sub("^([jqxy])v", r"\1u", letters))
    if letters not in _syllables() or len(tones) > 1:
        return []
    *initial, final = _syllables()[letters]
    return [*initial, final + (tones[0] if tones and tones != ["0"] else NEUTRAL_TONE)]


@cache
def _syllables() -> dict[str, list[str]]:
    """Every toneless syllable of the dictionary, with its phones. Finals are spelt in full: wo is uo, liu is l iou."""
    from pypinyin.constants import PINYIN_DICT
    from pypinyin.contrib.tone_convert import to_finals, to_initials, to_normal

    readings = {reading for readings in set(PINYIN_DICT.values()) for reading in readings.split(",")}
    table = {"r": ["er"]}  # the suffix of nar, written apart
    for syllable in set(map(to_normal, readings)):
        initial, final = to_initials(syllable), to_finals(syllable)
        # Interjections such as ng and hm have no final.
        table[syllable] = [initial, final] if initial and final else [final or syllable]
    return table

"""From what is typed to the words that may have been said: numbers, money, abbreviations and punctuation."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from unicode_rbnf import FormatPurpose, RbnfEngine

BRACKETED = r"\[[^][]+\]|\{[^{}]+\}|<[^<>\s][^<>]*>|【[^【】]+】|\([^()]+\)"
TOKEN = re.compile(rf"(?:{BRACKETED}|\S)+")
# Brackets that hold pinyin and follow a Chinese character give its reading.
REMARK = re.compile(rf"((?!(?<=[\u3400-\u9fff])[(\[][a-z:\u00e0-\u01f9]{{1,6}}[0-5]?[)\]])(?:{BRACKETED}))")
# Not \w, which leaves out the vowel signs of Indian scripts.
LETTER = r"[^\s\d\0-@\[-`{-¿×÷\u2000-\u200b\u200e-\u2bff\u3000-\u303f\ufe00-\ufeff،؛؟۔।॥\U0001f000-\U0001faff]"
PIECE = re.compile(
    r"(?P<money>[$£€¥])?(?P<digits>\d+(?:[.,]\d+)*)(?P<ending>(?:st|nd|rd|th|'?s|_[mb]illion|_thousand)\b|[.%])?"
    rf"|(?P<word>(?:[A-Za-z]\.){{2,}}|(?!\u200d){LETTER}+(?:['-]{LETTER}+)*(?:'|-(?!\d))?|[&%+=@°$£€])"
)
# A run of characters, with any pinyin among them or in brackets after one.
MANDARIN = re.compile(rf"((?:(?:u:|[a-zA-Zü])+[0-5](?!\d)|{LETTER}|[(\[]{LETTER}+[0-5]?[)\]])+)")
HYPHEN = re.compile(r"(?i)(\b(\w+)-(?=(?:\2-)*\2\w))|-(?=.)")  # the group keeps that of a stammer
MONEY = {"$": ("dollar", "cents"), "£": ("pound", "pence"), "€": ("euro", "cents"), "¥": ("yuan", "fen")}
ENGLISH = {
    "&": "and", "%": "percent", "+": "plus", "=": "equals", "@": "at", "°": "degrees", "$": "dollars", "£": "pounds",
    "€": "euros", "dr": "doctor|drive", "st": "saint|street", "prof": "professor|prof", "vs": "versus|v.s.",
    "mt": "mount", "rd": "road", "ave": "avenue|ave", "jr": "junior", "sr": "senior", "e.g.": "e.g.|for example",
    "i.e.": "i.e.|that is", "km": "kilometers", "kg": "kilograms", "cm": "centimeters", "mm": "mm|millimeters",
    "ft": "feet", "lb": "pounds", "lbs": "pounds", "approx": "approximately", "mph": "miles per hour|m.p.h.",
}  # fmt: skip
RESPELLINGS = {
    "[’‘`]": "'",
    "‐": "-",
    r"\xad|\b[xX]{3}\b": "",  # a soft hyphen, and CHAT's mark of what cannot be made out
    r"(?<![\w'])([b-df-hj-np-tv-xz]{1,3})(?:[–—]|--+)": r"\1- ",  # Word turns the hyphen of `th-` into a dash
    "--+": " ",
    r"([$£€¥][\d.,]+) ([mb]illion|thousand)\b": r"\1_\2",
    r"^\s*(\d+)[.)]\s": r"(\1) ",  # of a numbered list
    r"(?<!\S)\*([^*]+)\*": r"(\1)",  # *laughs*
}
SENTENCE_MARKS = '.,;:!?"“”„«»'
MOST_FORMS = 16
MOST_DIGITS = 12  # a longer number is read digit by digit
_engine = cache(RbnfEngine.for_language)


class Typed(NamedTuple):
    text: str
    forms: list[str]  # words in lower case, with spaces between them. A word that was cut off ends in a hyphen
    is_optional: bool = False


def read(text: str, language: str, is_known: Callable[[str], bool]) -> Iterator[Typed]:
    """What is in round brackets may have been spoken. What is in other brackets is a remark."""
    text = unicodedata.normalize("NFKC", text.replace("´", "'"))  # which would become a space and an accent
    for pattern, plain in RESPELLINGS.items():
        text = re.sub(pattern, plain, text)
    if language == "en" and text.isupper():  # so capitals are no sign that a known word is said as its letters
        text = re.sub("[A-Z']+", lambda word: word[0].lower() if is_known(word[0]) else word[0], text)
    for token in TOKEN.findall(re.sub(r"(?<=\d)[-–](?=\d)", " (to) ", text) if language == "en" else text):
        bare = token.strip(SENTENCE_MARKS)
        if whole := next(filter(is_known, (bare + "." * ("." in bare), token)), None):  # U.S. keeps its last point
            yield _word(whole, language, is_known)
            continue
        for place, part in enumerate(REMARK.split(token)):
            if place % 2 == 0:
                yield from _pieces(part, language, is_known)
            elif is_known(part):
                yield _word(part, language, is_known)
            elif part[0] == "(":
                yield from (each._replace(is_optional=True) for each in read(part[1:-1], language, is_known))


def _pieces(text: str, language: str, is_known: Callable[[str], bool]) -> Iterator[Typed]:
    if language == "zh" and len(parts := MANDARIN.split(text)) > 1:
        for place, part in enumerate(parts):
            yield from [_word(part, language, is_known)] if place % 2 else _pieces(part, language, is_known)
        return
    for piece in PIECE.finditer(text):
        word = piece[0] if is_known(piece[0]) else piece[0].rstrip("'")
        if piece["digits"]:
            forms = _number_forms(piece["digits"], piece["money"], piece["ending"] or "", language)
            yield Typed(piece[0], list(dict.fromkeys(forms))[:MOST_FORMS], is_optional=piece["digits"] == "00")
        elif "-" in word[:-1] and not is_known(word):  # a compound, or a stammer such as th-th-think
            yield from _pieces(HYPHEN.sub(r"\1 ", piece[0]), language, is_known)
        else:
            yield _word(word, language, is_known)


def _word(typed: str, language: str, is_known: Callable[[str], bool]) -> Typed:
    word = typed.lower()
    if language == "en" and (short := ENGLISH.get(word) or ENGLISH.get(word.rstrip("."))):
        return Typed(word, short.split("|") + [word] * is_known(word), is_optional=word in "°=@+")  # or marks of talk
    is_initials = language == "en" and re.fullmatch("[A-Z]{2,5}", typed)
    return Typed(word, [word, ".".join(word) + "."] if is_initials else [word])


def _number_forms(digits: str, money: str | None, ending: str, language: str) -> list[str]:
    values = [re.sub("[.,]", "", digits)] * bool(re.fullmatch(r"\d+|[1-9]\d{0,2}([.,]\d{3})+", digits))
    if decimal := re.fullmatch(r"([\d.,]+)[.,](\d+)", digits):
        values.append(f"{re.sub('[.,]', '', decimal[1])}.{decimal[2]}")
    forms = [form for value in values for form in _spelt(value, language, FormatPurpose.CARDINAL)]
    ordinals = _spelt(values[0], language, FormatPurpose.ORDINAL)
    if ending in ("st", "nd", "rd", "th"):
        return ordinals or [digits]
    if digits.isdecimal() and len(digits) == 4:
        forms += _spelt(digits, language, FormatPurpose.YEAR)
    if digits.isdecimal() and len(digits) > 1:
        forms += [" ".join((_spelt(digit, language, FormatPurpose.CARDINAL) or [digit])[0] for digit in digits)]
    if language == "en":
        may_be_date = digits.isdecimal() and 0 < int(digits[:3]) <= 31 and not money and ending != "%"
        return _english_forms(forms + ordinals * may_be_date, digits, money, ending) or [digits]
    if language == "zh":
        return [f"{'百分之' * (ending == '%')}{form}{'元' * bool(money)}" for form in forms]
    unit = money or "%" * (ending == "%")
    return [f"{form} {unit}" for form in forms[: MOST_FORMS // 2] + ordinals * (ending == ".") or [digits]]


def _english_forms(forms: list[str], digits: str, money: str | None, ending: str) -> list[str]:
    if re.fullmatch(r"[1-9]\d[1-9]|[1-9][1-9]0", digits):  # one twenty, one oh five
        forms = [*forms, forms[0].replace(" hundred ", " oh " if digits[1] == "0" else " ")]
    for pattern, other in ((r"(hundred|thousand) (?!.*(hundred|thousand))", r"\1 and "), ("zero", "oh")):
        forms = [*forms, *(re.sub(pattern, other, form) for form in forms)]
    forms += [re.sub("^one (?=hundred|thousand|.illion)", "a ", form) for form in forms]
    if ending.endswith("s"):
        return [re.sub("y$", "ie", form) + "s" for form in forms]
    if not money:
        return [f"{form} {'percent' * (ending == '%')}" for form in forms]
    unit, cents = MONEY[money]
    if price := re.fullmatch(r"(.+)\.(\d\d)", digits):
        whole, part = _number_forms(price[1], money, "", "en")[0], _number_forms(str(int(price[2])), None, "", "en")[0]
        said = [f"{whole} {part}", f"{whole} and {part} {cents}", f"{whole.rpartition(' ')[0]} {part}"]
        return [whole] if price[2] == "00" else [*said, f"{part} {cents}"]
    return [f"{form} {ending.strip('_.')} {unit}{s}" for form in forms for s in ("s", "")]


def _spelt(value: str, language: str, purpose: FormatPurpose) -> list[str]:
    """In each gender and case, by Unicode's rules. None where they have no words for it."""
    with suppress(Exception):  # the library has no error class of its own, for a language or a rule that it lacks
        if len(value) <= MOST_DIGITS:
            result = _engine(language).format_number(value if "." in value else int(value), purpose)
            forms = dict.fromkeys([result.text, *result.text_by_ruleset.values()])
            return [form.lower().replace("-", " ").replace(",", "") for form in forms if not re.search(r"\d", form)]
    return []

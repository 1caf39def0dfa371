"""Which gesture a label has: as the user says, or else by a consonant's place."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from functools import cache
from typing import NamedTuple

from aaitk.ema.signals import DEGREE
from aaitk.errors import AaitkError
from aaitk.io.text import composed


class Gesture(NamedTuple):
    signal: str
    extreme: str  # min or max

    def __str__(self) -> str:
        return f"{self.signal}:{self.extreme}"


Rules = dict[str, tuple[Gesture, ...]]  # by label
LIPS, TIP, BODY, DORSUM = Gesture("LA", "min"), Gesture("TT_y", "max"), Gesture("TB_y", "max"), Gesture("TD_y", "max")
TO_PALATE = {LIPS: LIPS} | {each: Gesture(each.signal[:2] + DEGREE, "min") for each in (TIP, BODY, DORSUM)}
_IPA = {
    LIPS: "p b m ɱ ɸ β f v ʋ w ʍ ʙ ɓ ʘ ⱱ ɥ pf",
    TIP: "t d n s z l ɫ ɬ ɮ r ɾ ɹ θ ð ʃ ʒ ts dz tʃ dʒ ʦ ʣ ʧ ʤ ʈ ɖ ɳ ʂ ʐ ɭ ɽ ɻ ɺ ɗ ᶑ ǀ ǁ ǃ ʈʂ tʂ ɖʐ dʐ",
    BODY: "c ɟ ɲ ç ʝ j ʎ ɕ ʑ ȵ ʄ ǂ ʨ ʥ tɕ dʑ",
    DORSUM: "k g ɡ ŋ x ɣ ɰ q ɢ ɴ χ ʁ ʀ ʟ ɧ ɠ ʛ",
}
_SAMPA = {LIPS: "B F P W", TIP: "T D S Z tS dZ K 4 5", BODY: "C J L", DORSUM: "N G X R"}
_ARPABET = {LIPS: "p b m em f v w", TIP: "t d n en nx dx s z l el r th dh sh zh ch jh", BODY: "y", DORSUM: "k g ng"}
PLACES = {
    "arpabet": _ARPABET,
    "pinyin": {LIPS: "b p m f w", TIP: "d t n l z c s zh ch sh r", BODY: "j q x y", DORSUM: "g k h ng"},
    "ipa": _IPA,
    "sampa": {place: f"{_IPA[place]} {more}" for place, more in _SAMPA.items()},
}
_ONLY_IN = {
    "arpabet": re.compile(r"(?i:aa|ae|ah|aw|ax|ay|eh|ey|ih|iy|ow|oy|uh|uw|dh|hh|jh)[012]?|(AO|ER)[012]?|[CSTZ]H|NG"),
    "pinyin": re.compile(r"[aeiouvü]{1,3}(n|ng|r)?[1-5]|[iuv]?[aeio]ng|[iuv][ae]n|iao|iou|uei"),
}
_MARKS = ("Mn", "Lm", "Sk")  # diacritics, length and stress


def parse_gesture(typed: str) -> Gesture:
    if not (match := re.fullmatch(r"\s*([^=:]*[^=:\s])\s*:\s*(min|max)\s*", typed, re.IGNORECASE)):
        raise AaitkError(f"cannot use the gesture {typed!r}; write it like LA:min or TT_y:max")
    return Gesture(re.sub(r"\s*-\s*", "-", match[1]), match[2].lower())


def parse_gestures(typed: Iterable[str]) -> Rules:
    """From rules like `p,b,m=LA:min`."""
    rules: Rules = {}
    for rule in typed:
        labels, _, gesture = rule.rpartition("=")
        if not labels.strip(", "):
            raise AaitkError(f"cannot use the gesture {rule!r}; write it like 'p,b,m=LA:min' or 't,d=TT_y:max'")
        for label in filter(None, (composed(each.strip()) for each in labels.split(","))):
            rules[label] = tuple(dict.fromkeys([*rules.get(label, ()), parse_gesture(gesture)]))
    return rules


def alphabet_of(labels: Collection[str], usual: str | None = None) -> str:
    """Told from all the labels, since one cannot tell: `x` differs in pinyin and the IPA, `N` in ARPAbet and SAMPA.

    `usual` is that of the whole study. One recording keeps it, unless its labels are plainly of another.
    """
    evidence = {name: sum(bool(only.fullmatch(label)) for label in labels) for name, only in _ONLY_IN.items()}
    evidence["ipa"] = sum(not label.replace("ü", "").isascii() for label in labels)
    evidence["sampa"] = sum(bool(re.fullmatch(r"[@{269]\w?|\w:|[aeO][IUY]|[EIOUV]|tS|dZ", label)) for label in labels)
    if usual and (evidence[usual] or max(evidence.values()) < 3):
        return usual
    if not any(evidence.values()):
        return "arpabet" if any(map(str.isupper, labels)) and not set(labels) & set("ptkbdgmnsaeiou") else "sampa"
    return max(evidence, key=evidence.__getitem__)


def gestures_by_place(labels: Iterable[str], alphabet: str) -> dict[str, Gesture]:
    """Label -> gesture, for the consonants among `labels`."""
    places = {label: _place(bare_sound(label, alphabet), alphabet) for label in labels}
    return {label: place for label, place in places.items() if place}


@cache
def _place(sound: str, alphabet: str) -> Gesture | None:
    if alphabet not in PLACES:
        raise AaitkError(f"there is no alphabet {alphabet!r}; choose among {', '.join(PLACES)}")
    known = {bare_sound(each, "ipa"): place for place, sounds in PLACES[alphabet].items() for each in sounds.split()}
    if sound in known or alphabet != "ipa" or sound in ("sp", "spn", "nsn"):
        return known.get(sound)
    # A geminate, an affricate or a prenasalised stop has the place of its last part. The larynx has none.
    parts = re.findall("c\u0327|.", re.sub(r"[hɦʔʕ\d.^-]", "", sound))
    return known[parts[-1]] if 0 < len(parts) <= 3 and known.keys() >= set(parts) else None


def bare_sound(label: str, alphabet: str) -> str:
    """In lower case, or without the marks of the IPA or SAMPA. The cedilla of ç is no mark."""
    if alphabet not in ("ipa", "sampa"):
        return label.lower()
    letters = [c for c in unicodedata.normalize("NFD", label) if c == "\u0327" or unicodedata.category(c) not in _MARKS]
    return re.sub(r"_\w|[:=']", "", "".join(letters))

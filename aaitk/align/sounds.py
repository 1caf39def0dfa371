"""Any language's phones, in terms of the English ones that the aligner's network knows."""

import re
import unicodedata
from functools import cache
from typing import NamedTuple

import numpy as np

from aaitk.align.phone_set import base_phone
from aaitk.io.text import composed

ARPABET = (  # noqa: SIM905
    "AA AE AH AO AW AY B CH D DH EH ER EY F G HH IH IY JH K L M N NG OW OY P R S SH T TH UH UW V W Y Z ZH"
).split()
CLASSES = 1 + 3 * len(ARPABET)  # a pause, and the thirds of each phone
# Children, learners and other languages have sounds that lie between these.
ALIKE = (
    "AA AE AH AO AW AY EH, EH EY IH IY Y AH, AH AO ER L OW R UH UW W, M N NG L, B D G DH V, P T K HH, P B, T D, K G, "
    "CH JH SH ZH T, F S SH TH Z HH"
)
ALIKE_WEIGHT = 0.03

# `spellings=sounds`. `|` parts the English phones that one sound may be heard as, and `+` sounds in a row.
IPA = """
i=IY ɪ,ɨ,ᵻ=IH|IY e=EY|IH|EH ɛ=EH æ=AE a,ä=AA|AE|AH ɐ,ʌ=AH|AA ɑ=AA ɒ,ɔ=AO|AA o=OW|AO u=UW|OW|W ʊ=UH|OW|UW ʉ=UW
y,ʏ=UW|IY|IH ø,œ,ɶ,ɵ=ER|UH|AH|IH ɯ,ɤ=UH|AH|UW ə,ɘ=AH|IH ɜ,ɞ=AH|ER ɚ,ɝ=ER
aɪ,ai,aj,ɑɪ=AY aʊ,au,aw,ɑʊ=AW eɪ,ei,ej,ɛɪ=EY oʊ,ou,ow,əʊ,əw=OW ɔɪ,ɔj,oɪ,oi,ɔø,ɔʏ=OY
p=P|B b,ɓ,ʙ=B t,ʈ=T|D d,ɖ,ɗ=D k,q=K|G c=K|CH ɡ,g,ɢ,ɠ=G ɟ,ʄ=G|JH ʔ,ʡ=T|HH|AH ʘ=P ǀ,ǃ,ǂ,ǁ=T|K
m,ɱ=M n,ɳ=N ɲ=N|NG|Y ŋ,ɴ=NG|N f,ɸ=F v=V ʋ=V|W β=V|B|W θ=TH ð=DH s=S z=Z ʃ,ʂ,ɧ=SH ɕ=SH|S ʒ,ʐ,ʑ=ZH|SH|Z
ç=HH|SH ʝ=Y|ZH x,χ=HH|K|F ɣ,ɰ=G|W|HH ħ,h,ɦ=HH ʕ=AA|HH ʁ,ʀ=R|HH|G|AA ɹ,ɻ=R r,ɾ,ɽ,ɺ=R|D l,ɫ,ɭ=L ʎ=L|Y ɬ,ɮ=SH|TH|L
j=Y|IY w,ʍ=W ɥ=W|Y tʃ,ʧ,tɕ,ʨ,ʈʂ,tʂ,cç=CH|JH dʒ,ʤ,dʑ,ʥ,ɖʐ,dʐ,ɟʝ=JH ʦ=T+S ʣ=D+Z
"""
PINYIN = """
b=B p=P m=M f=F d=D|T t=T n=N l=L g=G|K k=K h=HH j,zh=JH|CH q,ch=CH x=SH|S sh=SH r=R|ZH z=D|T+Z|S c=T+S s=S
a=AA|AE|AH o=AO|OW e,ê=AH|UH i=IY|IH|Y|ER u=UW|W|OW v=IY|UW|Y ai=AY ei=EY ao=AW ou=OW ng=NG|N er=AA|AH+R|ER
ie=Y|IY+EH|EY ve=Y|UW+EH|EY ian=Y|IY+EH|AE+N van=Y|UW+EH|AE+N ong=UH|OW+NG iang=Y|IY+AA|AE+NG
"""


class Phone(NamedTuple):
    label: str
    sounds: tuple[str, ...]  # in order, each such as `AA|AE`; none if the label is not of its alphabet


class Word(NamedTuple):
    spelling: str
    phones: tuple[Phone, ...]


class Token(NamedTuple):
    """A word as it is typed, with the ways to say it: `$4` has a reading of two words."""

    text: str
    readings: tuple[tuple[Word, ...], ...]  # none if it cannot be pronounced
    is_optional: bool = False

    @property
    def fewest_phones(self) -> int:
        return min((sum(len(word.phones) for word in reading) for reading in self.readings), default=0)


@cache
def phone(label: str, alphabet: str) -> Phone:
    """`alphabet` is arpabet, pinyin or ipa. Tone, stress, length and other marks make no difference to the sounds."""
    if alphabet == "arpabet":
        return Phone(label, (bare,) if (bare := base_phone(label).upper()) in ARPABET else ())
    table, pattern = _table(PINYIN if alphabet == "pinyin" else IPA)
    letters = "".join(each if each in table else unicodedata.normalize("NFD", each) for each in composed(label))
    return Phone(label, tuple(sound for found in pattern.findall(letters) for sound in table[found]))


@cache
def heard_as(sound: str) -> np.ndarray:
    """(3, 118) how far each class counts as each third of the sound."""
    own = set(sound.split("|"))
    alike = {each for group in ALIKE.split(", ") if own & set(group.split()) for each in group.split()}
    weights = [1 if each in own else ALIKE_WEIGHT * (each in alike) for each in ARPABET]
    return np.pad(np.kron(weights, np.eye(3)), [(0, 0), (1, 0)])


@cache
def _table(text: str) -> tuple[dict[str, list[str]], re.Pattern[str]]:
    entries = (entry.split("=") for entry in text.split())
    table = {spelling: sounds.split("+") for spellings, sounds in entries for spelling in spellings.split(",")}
    return table, re.compile("|".join(sorted(table, key=len, reverse=True)))

"""Transcripts to phones."""

import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import distribution
from pathlib import Path

from aaitk.align import mandarin, wording
from aaitk.align.lexicon_file import parse_pronunciations
from aaitk.align.phone_set import base_phone
from aaitk.errors import AaitkError
from aaitk.io.text import fold, read_text

LANGUAGES = {"zh": "mandarin", "en": "english"}
ENGLISH_SYMBOLS = {"&": "and", "%": "percent"}
SPELLINGS = (
    "a:AE,b:B,c:K,d:D,e:EH,f:F,g:G,h:HH,i:IH,j:JH,k:K,l:L,m:M,n:N,o:AA,p:P,q:K,r:R,s:S,t:T,u:AH,v:V,w:W,x:K S,y:IY,"
    "z:Z,':,ai:EY,ay:EY,ch:CH,ck:K,ea:IY,ed:D,ee:IY,er:ER,ing:IH NG,ly:L IY,ng:NG,oo:UW,ou:AW,ph:F,qu:K W,sh:SH,th:TH,"
    "ar:AA R,au:AO,aw:AO,ey:IY,ie:IY,igh:AY,oa:OW,oi:OY,or:AO R,ow:OW,oy:OY,sch:SH,tion:SH AH N,ur:ER,'s:Z"
)
LETTERS = dict(entry.split(":") for entry in SPELLINGS.split(","))
LETTERS |= {2 * letter: LETTERS[letter] for letter in "bcdfgklmnprstz"}
ENDINGS = LETTERS | {"a": "AH", "e": "", "es": "Z", "i": "IY", "o": "OW", "s": "Z"}  # after three letters or more
SHORTEST_WORD = 4  # shorter entries are often abbreviations, which are spelt out
LONGEST_WORD = 40


@dataclass(frozen=True)
class Lexicon:
    """A built-in language, the user's entries, or both, when the entries win."""

    language: str | None  # "mandarin" or "english"
    text: str = ""  # lines of `word phone phone ...`

    @cached_property
    def entries(self) -> dict[str, list[list[str]]]:
        return parse_pronunciations(self.text)

    def pronounce(self, transcript: str) -> list[list[str]]:
        """Each word's phones. Punctuation and letter case are ignored; what cannot be read is named in the error."""
        words = list(self.words(transcript))
        if unknown := list(dict.fromkeys(spelling for spelling, phones in words if not phones)):
            raise AaitkError(
                f"the lexicon lacks {', '.join(map(repr, unknown[:10]))}; "
                "check the spelling, write numbers, symbols and foreign words as they are spoken, give timed phones, "
                "or train with a lexicon that has their lines of `word phone phone ...`"
            )
        return [phones for _, phones in words]

    def with_guesses(self, transcripts: Iterable[str]) -> "Lexicon":
        """The same, with an entry for each English word of the transcripts that it lacks."""
        unknown: set[str] = set()
        for transcript in transcripts if self.language == "english" else ():
            with suppress(AaitkError):  # aligning this transcript will say what is wrong with it
                unknown.update(spelling for spelling, phones in self.words(transcript) if not phones)
        lines = [" ".join([word, *phones]) for word in sorted(unknown) if (phones := guess(word, self._look_up))]
        own = [" ".join([word, *ways[0]]) for word, ways in self.entries.items()]
        return Lexicon(self.language, "\n".join([*own, *lines])) if lines else self

    def words(self, transcript: str) -> Iterator[tuple[str, list[str]]]:
        """The spelling and phones of each word. An unknown word has no phones."""
        code = "zh" if self.language == "mandarin" else ""  # English numbers and titles have several readings
        for text, _, is_optional in wording.read(transcript, code, self.has):
            if is_optional and text.isalpha():
                raise AaitkError(
                    f"'({text})' may be speech or a remark; remove the round brackets if it is spoken, "
                    "and write square ones if it is not"
                )
            if code and not self.has(text):
                yield from mandarin.syllables(text) or [(text, [])]
            else:
                word = text if self.has(text) else text.rstrip("-")
                yield from ((part, self._look_up(part)) for part in self.with_clitics_apart(word))

    def has(self, word: str) -> bool:
        return all(map(self._look_up, self.with_clitics_apart(fold(word))))

    def with_clitics_apart(self, word: str) -> list[str]:
        """A word that the lexicon lacks is parted from any clitics that the user's entries have, such as l' or 's."""
        if "'" in word.strip("'") and not self._look_up(word):
            if (first := word[: word.index("'") + 1]) in self.entries:
                return [first, *self.with_clitics_apart(word.removeprefix(first))]
            if (last := word[word.rindex("'") :]) in self.entries:
                return [*self.with_clitics_apart(word.removesuffix(last)), last]
        return [word]

    def _look_up(self, word: str) -> list[str]:
        if (word := fold(word)) in self.entries or self.language != "english":
            return self.entries.get(word, [[]])[0]
        return list(map(base_phone, [*english_pronunciations(ENGLISH_SYMBOLS.get(word, word)), []][0]))


def _without_accents(word: str) -> str:
    """The dictionary spells café and naïve so."""
    return "".join(letter for letter in unicodedata.normalize("NFD", word) if not unicodedata.combining(letter))


def english_pronunciations(word: str) -> list[list[str]]:
    """In the dictionary's order, with stress. It lists further ones under `word(2)`."""
    return [way for ending in " (" for way in english_beginning(word + ending)]


def english_beginning(start: str) -> list[list[str]]:
    """The phones of every line of the dictionary that begins so."""
    lines, start = _cmudict(), _without_accents(start)
    found = lines[bisect_left(lines, start) : bisect_left(lines, start + "~")]
    return [line.partition("#")[0].split()[1:] for line in found]


@cache
def _cmudict() -> list[str]:
    """Its lines, sorted. To parse them all would take longer than to align a sentence."""
    package = distribution("cmudict")  # never imported: the dictionary has a BSD licence, but the code is GPL
    return sorted(read_text(Path(str(package.locate_file("cmudict/data/cmudict.dict")))).splitlines())


def guess(word: str, look_up: Callable[[str], list[str]]) -> list[str]:
    """The phones of the fewest known words and letter groups that spell `word`. None for digits or other scripts."""
    if len(word := _without_accents(word)) > LONGEST_WORD or not set(word) <= LETTERS.keys():
        return []
    best: list[tuple[int, list[str]]] = [(0, [])]  # for each beginning of the word: how many pieces, and their phones
    for end in range(1, len(word) + 1):
        ways = []
        for start, (count, phones) in enumerate(best):
            if (piece := word[start:end]) in (letters := ENDINGS if start > 2 and end == len(word) else LETTERS):
                ways.append((count + 1, phones + letters[piece].split()))
            elif len(piece) >= SHORTEST_WORD and look_up(piece):
                ways.append((count + 1, phones + look_up(piece)))
        best.append(min(ways))
    return best[-1][1]

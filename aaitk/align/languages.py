"""A transcript's words with all their pronunciations: built in, from the user's lexicon, or from espeak-ng."""

import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Sequence
from itertools import chain, filterfalse

from aaitk.align import mandarin, wording
from aaitk.align.lexicon import Lexicon, english_beginning, english_pronunciations, guess
from aaitk.align.phone_set import base_phone, is_silence
from aaitk.align.sounds import Token, Word, phone
from aaitk.errors import AaitkError, option
from aaitk.io.text import fold

ALIASES = {"english": "en", "en-us": "en", "mandarin": "zh", "chinese": "zh", "cmn": "zh", "zh-cn": "zh"}
BUILT_IN = {"en": "arpabet", "zh": "pinyin"}
VOICES = {"en": "en-us", "zh": "cmn"}
FILLERS = {"erm": "um", "uhm": "um", "mm-hmm": "mhm", "mmhmm": "mhm", "mm-hm": "mhm", "yknow": "y'know"}
WEAK_FORMS = {  # that the dictionary lacks
    "and": "AH0 N", "as": "AH0 Z", "at": "AH0 T", "do": "D AH0", "from": "F ER0 M", "had": "HH AH0 D", "he": "IY0",
    "have": "AH0 V", "her": "ER0", "his": "IH0 Z", "of": "AH0", "them": "AH0 M", "you": "Y AH0", "your": "Y ER0",
    "you're": "Y ER0",
}  # fmt: skip
FRAGMENTS = 3  # pronunciations of a word that was cut off
LONGEST_CLITIC = 5  # letters; so short a word may sound different before the next, as in French liaison


class Language:
    """With a lexicon in the IPA and no `code`, only the lexicon's words can be pronounced."""

    def __init__(self, code: str | None = None, lexicon: str = "", stress: bool = False) -> None:
        self.lexicon = Lexicon(None, lexicon)
        self.entries, self.stress = self.lexicon.entries, stress
        labels = sorted(filterfalse(is_silence, {each for ways in self.entries.values() for each in chain(*ways)}))
        code = None if code == "und" else code  # as a data directory says that it does not know
        self.code = ALIASES.get(name := (code or "en").lower().replace("_", "-"), name)
        self.alphabet = BUILT_IN.get(self.code, "ipa")
        if any(not label.replace("ü", "").isascii() or not phone(label, self.alphabet).sounds for label in labels):
            self.alphabet, self.code = "ipa", self.code if code else ""
        if strange := next((label for label in labels if not phone(label, self.alphabet).sounds), None):
            raise AaitkError(
                f"the phone {strange} is not known; write all phones in the IPA, as in `tomato t ə m ɑː t əʊ`, "
                "or for English all in ARPAbet, as in `tomato T AH M AA T OW`"
            )
        self.guesses: dict[str, str] = {}  # the English words that no dictionary has, with their phones
        self._spoken: dict[str, list[list[str]]] = {}  # the phones of each word in what espeak-ng was given
        if self.alphabet == "ipa" and self.code and not self.entries:
            self._ask_espeak(["a"])  # to fail before any audio is read

    def tokens(self, texts: Sequence[str]) -> list[list[Token]]:
        """Of each text."""
        typed = [list(wording.read(text, self.code.partition("-")[0], self._is_known)) for text in texts]
        pairs = [list(zip(own, [*(each.text for each in own[1:]), ""], strict=False)) for own in typed]
        if self.alphabet == "ipa" and self.code:
            words = {word for own in typed for each in own for form in each.forms for word in form.split()}
            lines = {f"{each.text} {after}" for own in pairs for each, after in own if len(each.text) <= LONGEST_CLITIC}
            lines = words | {line for line in lines if not re.search(r"[\d.]", line)}
            lines = {re.sub("-$", "a", line) for line in lines if not self._is_known(line.split()[0])}
            if lines := lines - self._spoken.keys():
                self._ask_espeak(sorted(lines))
        return [[token for each, after in own for token in self._of(each, after)] for own in pairs]

    def _is_known(self, word: str) -> bool:
        is_english = self.alphabet == "arpabet" and not word.endswith("-") and not word[:1].isdigit()
        return self.lexicon.has(word := fold(word)) or (
            is_english and bool(english_pronunciations(FILLERS.get(word, word)))
        )

    def _of(self, typed: wording.Typed, after: str) -> list[Token]:
        readings: list[tuple[Word, ...]] = []
        if self.alphabet == "pinyin" and not self._is_known(typed.text):
            for form in typed.forms:
                syllables = mandarin.syllables(form)
                readings.append(tuple(self._word(text, self.entries.get(text, [own])[0]) for text, own in syllables))
            if len(readings) == 1:
                return [Token(w.spelling, ((w,),) * bool(w.phones), typed.is_optional) for w in readings[0]]
        else:
            is_initials = len(typed.forms) > 1 and typed.forms[0] == typed.text and typed.forms[1].endswith(".")
            for form in typed.forms:
                words = [part for word in form.split() for part in self.lexicon.with_clitics_apart(word)]
                if len(words) == 1:
                    ways = self._ways(words[0], after, quietly=len(typed.forms) > 1)
                    readings += [(self._word(typed.text if is_initials else words[0], way),) for way in ways]
                else:
                    readings.append(tuple(self._word(word, [*self._ways(word, quietly=True), []][0]) for word in words))
        distinct: dict[object, tuple[Word, ...]] = {}
        for reading in readings:
            if reading and all(word.phones for word in reading):
                distinct.setdefault(tuple(each.sounds for word in reading for each in word.phones), reading)
        is_pause = all(map(is_silence, self.entries.get(typed.text, [["speech"]])[0]))
        return [] if is_pause else [Token(typed.text, tuple(distinct.values()), typed.is_optional)]

    def _word(self, spelling: str, labels: Sequence[str]) -> Word:
        keeps_digits = self.stress or self.alphabet != "arpabet"
        labels = [label if keeps_digits else base_phone(label) for label in labels if not is_silence(label)]
        return Word(spelling, tuple(each for label in labels if (each := phone(label, self.alphabet)).sounds))

    def _ways(self, word: str, after: str = "", quietly: bool = False) -> list[list[str]]:
        if fold(word) in self.entries:
            return self.entries[fold(word)]
        if self.alphabet == "arpabet":
            return self._english(word, quietly)
        alone = [label for part in self._spoken.get(re.sub("-$", "a", word), []) for label in part]
        if word.endswith("-"):  # with a vowel after it, since espeak-ng spells out what has none
            return [alone[:-1]]
        pair = self._spoken.get(f"{word} {after}", [])
        return [pair[0], alone] if len(pair) == 2 else [alone]

    def _english(self, word: str, quietly: bool) -> list[list[str]]:
        if word.endswith("-"):  # as the dictionary's words with that beginning most often begin
            guessed = guess(stem := word[:-1], lambda _: [])
            starts = Counter(tuple(way[: len(guessed)]) for way in english_beginning(stem))
            common = [list(start) for start, count in starts.most_common(FRAGMENTS) if 20 * count > starts.total()]
            return english_pronunciations(stem) * bool(re.search("[aeiou]", stem)) + common or [guessed]
        if re.fullmatch(r"([a-z]\.){2,}", word):
            return [[label for letter in word[::2] for label in english_pronunciations(f"{letter}.")[0]]]
        for spelling in (FILLERS.get(word, word), *(re.sub(r"(.)\1\1+", r"\1" * n, word) for n in (1, 2))):  # sooo
            if ways := english_pronunciations(spelling):
                return ways + [WEAK_FORMS[word].split()] if word in WEAK_FORMS else ways
        labels = guess(word, lambda piece: [*english_pronunciations(piece), []][0])
        labels = [label + "1" * bool(re.fullmatch("[AEIOU].", label)) for label in labels]
        if labels and not quietly:
            self.guesses[word] = " ".join(each.label for each in self._word(word, labels).phones)
        return [labels]

    def _ask_espeak(self, lines: Sequence[str]) -> None:
        """The program is run, and never imported: it is under the GPL."""
        command = ["espeak-ng", "-q", "-b", "1", "--ipa", "--sep=_", "-v", VOICES.get(self.code, self.code)]
        instead = f"or give only {option('lexicon')} with the words in the IPA"
        if not shutil.which(command[0]):
            raise AaitkError(
                f"pronouncing {self.code!r} needs the program espeak-ng; install it (`sudo apt install espeak-ng`, "
                f"`brew install espeak-ng`, or on Windows `winget install espeak-ng`), {instead}"
            )
        done = subprocess.run(command, input="\n".join(lines) + "\n", capture_output=True, encoding="utf-8")
        if done.returncode:
            remedy = f"give a code that `espeak-ng --voices` lists, such as de, {instead}"
            raise AaitkError(f"espeak-ng cannot pronounce the language {self.code!r}; {remedy}")
        # Left out: stress, tone, weakening, and where it turns to another language. It has no IPA for German ur.
        said = re.sub(r"\(.*?\)|[ˈˌ\d\-\"^.]", "", done.stdout.replace("??", "ʊɐ")).splitlines()
        if len(said) == len(lines) or len(lines) == 1:
            for line, words in zip(lines, said if len(lines) > 1 else [" ".join(said)], strict=True):
                self._spoken[line] = [re.findall("[^_]+", word) for word in words.split()]
        else:  # it took some line for two clauses
            self._ask_espeak(lines[: len(lines) // 2])
            self._ask_espeak(lines[len(lines) // 2 :])

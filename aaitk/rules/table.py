"""Reading a file of rules, and finding the sounds of a phone label in it."""

import math
import re
import unicodedata
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from aaitk.align.phone_set import SILENCE, base_phone, is_silence
from aaitk.config.loading import read_yaml
from aaitk.errors import AaitkError

BUILT_IN = Path(__file__).with_name("rules.yaml")
IPA = "ipa"
FREE = "."
VOWELS = frozenset("iyɨʉɯuɪʏʊeøɘɵɤoəɚɛœɜɝɞʌɔæɐaɶɑɒ")
CELL = re.compile(r"([-+]?\d*\.?\d+)(?:\((\d*\.?\d+)\))?")
# Diacritics, and the marks of stress, length, tone and syllables. The table has no row for them.
MARK_CATEGORIES = ("Mn", "Lm", "Sk", "Nd", "No", "Po", "Pc")


class Sound(NamedTuple):
    targets: np.ndarray  # (variables,) mm from the neutral posture
    weights: np.ndarray  # (variables,) 0 where the variable follows its neighbours


class Rules:
    """The contents of a file like rules.yaml, which docs/ready-models.md describes."""

    def __init__(self, content: dict) -> None:
        self.variables: list[str] = content["variables"].split()
        self.sounds: dict[str, Sound] = {}
        for symbols, row in content["sounds"].items():
            for symbol in _decomposed(symbols).split():
                if symbol in self.sounds:
                    raise ValueError(f"the sound {symbol} is in two rows, so take it out of one")
                self.sounds[symbol] = self._row(symbols, row or "")
        self.alphabets = {
            name: {_decomposed(label).lower(): sounds or "" for label, sounds in own.items()}
            for name, own in content["alphabets"].items()
        }
        self.channels: tuple[str, ...] = tuple(content["sensors"])
        # (channels, 1 + variables): the neutral position in mm, then the mm that each mm of a variable adds
        self.sensors = np.array([self._sensor(name, own) for name, own in content["sensors"].items()])
        self.stiffness = _number(content["stiffness"], "speed"), _number(content["stiffness"], "acceleration")
        if min(self.stiffness) <= 0:
            raise ValueError("stiffness must be above 0")
        if SILENCE not in self.sounds:
            raise KeyError(SILENCE)

    @classmethod
    def load(cls, path: Path = BUILT_IN) -> Self:
        try:
            return cls(read_yaml(path))
        except KeyError as error:
            raise AaitkError(f"{path} lacks {error}; start from a copy of {BUILT_IN}") from error
        except (ValueError, TypeError, AttributeError) as error:
            cause = error if isinstance(error, ValueError) else "a part is empty, or is wrongly indented"
            raise AaitkError(f"{path}: {cause}; compare it with {BUILT_IN}") from error

    def alphabet_of(self, labels: Collection[str]) -> str:
        """The first that spells all of a corpus's labels. One label cannot tell: `x` differs in pinyin and the IPA."""
        unknown = {
            alphabet: sorted(label for label in set(labels) if not self.spell(label, alphabet))
            for alphabet in (*self.alphabets, IPA)
        }
        # Any word in small letters can be read as IPA, so a few strays must not turn ARPAbet or pinyin into it.
        named = min(self.alphabets, key=lambda name: len(unknown[name]), default=IPA)
        is_near = len(unknown[named]) <= len(set(labels)) / 10
        best = named if is_near or len(unknown[named]) < len(unknown[IPA]) else IPA
        if unknown[best]:
            raise AaitkError(
                f"the rules have no {', '.join(map(repr, unknown[best][:10]))} in {best}; label the phones in "
                f"{', '.join(unknown)}, or add them to a copy of the rules and name it in targets.rules"
            )
        return best

    def spell(self, label: str, alphabet: str, following: str = SILENCE) -> list[str]:
        """The keys in `sounds` of a phone's parts, in order. Empty if the alphabet has no such phone."""
        if is_silence(label):
            return [SILENCE]
        text = label if alphabet == IPA else self.alphabets[alphabet].get(_decomposed(base_phone(label)).lower(), "")
        otherwise, *before_a_vowel = text.split("/") if alphabet != IPA else [text]
        is_onset = before_a_vowel and not VOWELS.isdisjoint(self.spell(following, alphabet)[:1])
        text = before_a_vowel[0] if is_onset else otherwise
        pieces = self._symbols.findall(re.sub("[\u0361\u035c]", "", _decomposed(text)))  # tie bars
        marks = [piece for piece in pieces if piece not in self.sounds]
        if any(unicodedata.category(mark) not in MARK_CATEGORIES or mark in "@?&\\" for mark in marks):
            return []
        return [piece for piece in pieces if piece in self.sounds]

    @cached_property
    def _symbols(self) -> re.Pattern[str]:
        longest_first = sorted(self.sounds.keys() - {SILENCE}, key=len, reverse=True)
        return re.compile("|".join([*map(re.escape, longest_first), "."]))

    def _row(self, symbols: str, row: str) -> Sound:
        cells = [CELL.fullmatch("0(0)" if text == FREE else text) for text in re.sub(r"\s+\(", "(", row).split()]
        if len(cells) != len(self.variables) or not all(cells):
            raise ValueError(f"the row of {symbols} needs {len(self.variables)} values, each like -2, 1.5(3) or {FREE}")
        return Sound(*np.array([(cell[1], cell[2] or 1) for cell in cells if cell], float).T)

    def _sensor(self, name: str, terms: dict[str, str]) -> list[float]:
        if name[-2:] not in ("_x", "_y", "_z") or not {f"{name[:-1]}x", f"{name[:-1]}y"} <= set(self.channels):
            raise ValueError(f"the sensor {name} needs two rows that are named alike, as TT_x and TT_y are")
        if strangers := terms.keys() - {"neutral", *self.variables}:
            raise ValueError(f"the sensor {name} follows {min(strangers)}, which is not one of the variables")
        return [_number(terms, "neutral"), *(_number(terms, each) if each in terms else 0 for each in self.variables)]


def _number(values: dict[str, str], key: str) -> float:
    with suppress(TypeError, ValueError):
        if math.isfinite(number := float(values[key])):
            return number
    raise ValueError(f"{key} needs a number like -1.5, not '{values[key] or ''}'")


def _decomposed(text: str) -> str:
    return unicodedata.normalize("NFD", text)

"""What phones say of the mouth: when the lips or the tongue close it, when it is open, and when the nose is."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from aaitk.align.phone_set import is_silence
from aaitk.align.sounds import ARPABET
from aaitk.dsp.clock import FRAME_LENGTH, FRAME_RATE, frame_times
from aaitk.dsp.indices import runs
from aaitk.inference.phone_network import phone_posteriors
from aaitk.io.interval import Interval
from aaitk.measures.gestures import DORSUM, LIPS, TIP, alphabet_of, bare_sound, gestures_by_place

STOP, NASAL = r"([pbmtdʈɖkgɡq])(\1|cl)?|p[fh]|em", r"[mnŋɲɳɴɱNJF]{1,2}|ng|nx|e[mn]"
HISS, VOWEL = r"[szʃʒʂʐSZ]{1,2}|[sz]h", r"[aeiouvyAEIOUVY@{236789ɑɐɒæɔəɘɚɛɜɝɞɤɨɪɯʉʊʌʏøɵœɶ].{0,4}"
WIDE, ROUND = r"[aA{6ɑɐæʌɛE].*|eh.*", r"[ouOU28ɔʉʊʏøɵ].*|y.?"
SHORTEST_S = 0.025  # of a phone that is heard
GLIDE_S = 0.015  # to either side of a phone's edge, in which the drawing changes

Spans = Sequence[tuple[float, float]]  # seconds


class Sounds(NamedTuple):
    lips_shut: Spans = ()
    lips_open: Spans = ()
    tip_shut: Spans = ()  # stops before a vowel, since others are often not made
    dorsum_shut: Spans = ()
    vowels: Spans = ()
    wide_vowels: Spans = ()
    round_vowels: Spans = ()
    hisses: Spans = ()
    nasals: Spans = ()
    are_labelled: bool = True

    @classmethod
    def of(cls, phones: Sequence[Interval], alphabet: str | None = None) -> Self:
        labels = {phone.label for phone in phones if not is_silence(phone.label)}
        alphabet = alphabet or alphabet_of(labels)
        places = gestures_by_place(labels, alphabet)

        def like(kind: str, among: set[str]) -> set[str]:
            return {label for label in among if re.fullmatch(kind, bare_sound(label, alphabet))}

        def spans(wanted: set[str], among: Sequence[Interval] = phones) -> Spans:
            return [(start, end) for start, end, label in among if label in wanted]

        consonants, vowels = set(places), like(VOWEL, labels - set(places))
        lips, tip, dorsum = ({c for c in like(STOP, consonants) if places[c] == own} for own in (LIPS, TIP, DORSUM))
        released = [phone for phone, after in pairwise(phones) if after.label in vowels]
        closures = spans(lips), spans((consonants | vowels) - lips), spans(tip, released), spans(dorsum, released)
        others = vowels, like(WIDE, vowels), like(ROUND, vowels), like(HISS, consonants), like(NASAL, consonants)
        return cls._make([*closures, *map(spans, others), True])

    def or_heard(self, audio: np.ndarray, start: float = 0.0) -> Self:
        """Unless vowels are labelled, from the likeliest phone in each frame of 16 kHz audio that begins at `start`."""
        if self.vowels or len(audio) < FRAME_LENGTH:
            return self
        classes = phone_posteriors(audio.astype(np.float32))
        chances = np.c_[classes[:, 0], classes[:, 1:].reshape(len(classes), -1, 3).sum(axis=2)]
        best = np.where(np.isin(["", *ARPABET], ["B", "P"]) & (chances < 0.6), 0, chances).argmax(axis=1)  # often a t
        edges = start + frame_times(len(best) + 1) - 0.5 / FRAME_RATE
        phones = [Interval(edges[a], edges[b], name) for n, name in enumerate(ARPABET, 1) for a, b in runs(best == n)]
        # An n is often heard as m, and would shut the lips.
        phones = [each for each in phones if each.end - each.start > SHORTEST_S and each.label != "M"]
        heard = self.of(sorted(phones), "arpabet")
        return heard._replace(lips_shut=[*self.lips_shut, *heard.lips_shut], nasals=self.nasals, are_labelled=False)


UNLABELLED = Sounds()


def share_in(spans: Spans, times: np.ndarray, glide_s: float = GLIDE_S) -> np.ndarray:
    """(frames,) 1 at times within the spans and 0 outside, with a glide at each edge."""
    shares = np.zeros(len(times))
    for start, end in spans:
        near = slice(*np.searchsorted(times, (start - glide_s, end + glide_s)))
        shares[near] += 0.5 + np.minimum(times[near] - start, end - times[near]) / (2 * glide_s)
    return shares.clip(0, 1)

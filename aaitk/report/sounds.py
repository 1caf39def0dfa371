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
from aaitk.measures.gestures import DORSUM, TIP, alphabet_of, bare_sound, gestures_by_place, lips_shut

STOP, NASAL = re.compile(r"([tdʈɖkgɡq])(\1|cl)?"), re.compile(r"[mnŋɲɳɴɱNJF]{1,2}|ng|nx|e[mn]")
HISS, VOWEL = re.compile(r"[szʃʒʂʐSZ]{1,2}|[sz]h"), re.compile(r"[aeiouvyAEIOUVY@{236789ɑɐɒæɔəɘɚɛɜɝɞɤɨɪɯʉʊʌʏøɵœɶ]")
SHORTEST_S = 0.025  # of a phone that is heard
GLIDE_S = 0.015  # to either side of a phone's edge, in which the drawing changes

Spans = Sequence[tuple[float, float]]  # seconds


class Sounds(NamedTuple):
    lips_shut: Spans = ()
    lips_open: Spans = ()
    tip_shut: Spans = ()  # stops before a vowel, since others are often not made
    dorsum_shut: Spans = ()
    vowels: Spans = ()
    hisses: Spans = ()
    nasals: Spans = ()

    @classmethod
    def of(cls, phones: Sequence[Interval], alphabet: str | None = None) -> Self:
        labels = {phone.label for phone in phones if not is_silence(phone.label)}
        alphabet = alphabet or alphabet_of(labels)
        places, lips = gestures_by_place(labels, alphabet), lips_shut(labels, alphabet)
        bare = {label: bare_sound(label, alphabet) for label in labels}
        vowels = {label for label in labels - places.keys() if VOWEL.match(bare[label])}
        stops, hisses, nasals = ({c for c in places if kind.fullmatch(bare[c])} for kind in (STOP, HISS, NASAL))
        released = [phone for phone, after in pairwise(phones) if after.label in vowels]

        def spans(wanted: set[str], among: Sequence[Interval] = phones) -> Spans:
            return [(start, end) for start, end, label in among if label in wanted]

        return cls(
            *(spans({label for label in lips if lips[label] == is_shut}) for is_shut in (True, False)),
            *(spans({label for label in stops if places[label] == place}, released) for place in (TIP, DORSUM)),
            *map(spans, (vowels, hisses, nasals)),
        )

    @classmethod
    def heard(cls, audio: np.ndarray, start: float = 0.0) -> Self:
        """From the likeliest phone in each frame of 16 kHz samples, the first of which is at `start` seconds."""
        if len(audio) < FRAME_LENGTH:
            return cls()
        classes = phone_posteriors(audio.astype(np.float32))
        best = np.c_[classes[:, 0], classes[:, 1:].reshape(len(classes), -1, 3).sum(axis=2)].argmax(axis=1)
        edges = start + frame_times(len(best) + 1) - 0.5 / FRAME_RATE
        spans = [(*edges[[*run]], name) for n, name in enumerate(ARPABET, 1) for run in runs(best == n)]
        return cls.of(sorted(Interval(*each) for each in spans if each[1] - each[0] > SHORTEST_S), "arpabet")


UNLABELLED = Sounds()


def share_in(spans: Spans, times: np.ndarray) -> np.ndarray:
    """(frames,) 1 at times within the spans and 0 outside, with a glide at each edge."""
    shares = np.zeros(len(times))
    for start, end in spans:
        near = slice(*np.searchsorted(times, (start - GLIDE_S, end + GLIDE_S)))
        shares[near] += 0.5 + np.minimum(times[near] - start, end - times[near]) / (2 * GLIDE_S)
    return shares.clip(0, 1)

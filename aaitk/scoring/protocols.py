"""The two ways to turn a speaker's z-scores into the millimetres that are scored. See docs/scoring.md."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from aaitk.ema.mouth import Mouth, completed
from aaitk.ema.signals import DERIVED

ENROLMENT_UTTERANCES = 20
DRIFT_WINDOW = 60  # utterances


@dataclass(frozen=True)
class Protocol:
    name: str
    mouths: dict[str, Mouth]  # for each utterance that is scored
    trims_silence: bool
    counts_tract_variables: bool

    def channels_in_mean(self, channels: Sequence[str]) -> list[str]:
        return [name for name in channels if self.counts_tract_variables or name not in DERIVED]


def strict(
    scored: Mapping[str, Sequence[str]],
    moments: Mapping[str, np.ndarray],
    known: Mapping[str, Mouth],
    average: Mouth,
    channels: Sequence[str],
) -> Protocol:
    """`scored` lists each speaker's utterances. `known` has the mouths of training and enrolled speakers.

    Any other speaker gives up their first utterances to have their mouth measured.
    """
    mouths: dict[str, Mouth] = {}
    for speaker, utterances in scored.items():
        mouth = known.get(speaker)
        if mouth is None:
            count = min(ENROLMENT_UTTERANCES, len(utterances) // 3)
            mouth = Mouth.from_moments(moments[each] for each in utterances[:count]) if count else average
            utterances = utterances[count:]
        mouths |= dict.fromkeys(utterances, completed([mouth, average], channels)[0])
    return Protocol("strict", mouths, trims_silence=False, counts_tract_variables=False)


def paper(everything: Mapping[str, Sequence[str]], moments: Mapping[str, np.ndarray]) -> Protocol:
    """`everything` lists all of each speaker's utterances, in every set, in the order of their keys.

    Centring each utterance on the sliding mean of its neighbours takes slow drift out of the error.
    """
    mouths = {}
    for utterances in everything.values():
        own = np.stack([moments[each] for each in utterances])
        scale = Mouth.from_moments(own).scale
        for place, utterance in enumerate(utterances):
            neighbours = own[max(0, place - DRIFT_WINDOW // 2) : place + DRIFT_WINDOW // 2]
            mouths[utterance] = Mouth(Mouth.from_moments(neighbours).mean, scale)
    return Protocol("paper", mouths, trims_silence=True, counts_tract_variables=True)

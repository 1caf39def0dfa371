"""Which tiers of a recording's labels hold the tokens, who spoke them, and where they cannot be trusted."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from aaitk.align.phone_set import is_silence
from aaitk.io.interval import Interval, LabelTier
from aaitk.io.textgrid import DOUBT_TIER, choose_tiers, name_parts, phone_tiers

DOUBTFUL, OVERLAP = "the alignment is doubtful", "another talker speaks too"
LEVEL = re.compile(r"(?i).*(word|syll|phon|segm|utter|phras|sent|morph|vowel|conson|target|token|ort|mau).*|.*\d")
# A tier with one of these names would pass for a measure.
OWN_COLUMN = re.compile(r"file|talker|source|tier|token|label(_\w+)?|palate|gesture(_\w+)?|problem|corrected|pattern")
OWN_UNIT = re.compile(r".*_(s|mm|hz|db|factor|cv)")


class TokenTier(NamedTuple):
    name: str
    talker: str
    intervals: Sequence[Interval]
    others: Mapping[str, Sequence[Interval]] = {}  # the tiers whose labels go with each token, by their column
    doubtful: Sequence[Interval] = ()  # where a token gets no gesture; the label says why


def token_tiers(tiers: Sequence[LabelTier], names: Sequence[str], talker: str = "") -> list[TokenTier]:
    """Those with these `names`. With none: each talker's phone tier, or the only tier. `talker` is the recording's."""
    doubtful = [
        each._replace(label=DOUBTFUL) for name, own, _ in tiers if name == DOUBT_TIER for each in own if each.label
    ]
    tiers = [each for each in tiers if not each.are_points and each.name != DOUBT_TIER]
    named = (each for name in [*names] or [None] for each in choose_tiers(tiers, name, by_talker=True))
    chosen = list({each.name: each for each in named}.values())
    # Several tiers that are not named for units of speech, as `words` is, are named for their talkers.
    are_talkers = len(chosen) > 1 and not any(LEVEL.fullmatch(each.name) for each in chosen)
    prefixes = {*phone_tiers(each.name for each in tiers).values(), *(name_parts(each.name)[0] for each in chosen)} - {
        ""
    }
    found = []
    for tier in chosen:
        own, others = name_parts(tier.name)[0], dict[str, Sequence[Interval]]()
        for number, each in enumerate(tiers, 1):
            whose, name = name_parts(each.name) if name_parts(each.name)[0] in prefixes else (own, each.name)
            if whose == own and each is not tier and not (are_talkers and each in chosen):
                name = f"tier_{name}" if OWN_COLUMN.fullmatch(name) or OWN_UNIT.fullmatch(name) else name
                others[name if name and name not in others else f"{name}_{number}"] = each.labels
        who = own or (tier.name if are_talkers else talker)
        found.append(TokenTier(tier.name, who, tier.labels, others, doubtful))
    return found


def labels_of(tiers: Iterable[TokenTier]) -> set[str]:
    return {each.label for tier in tiers for each in tier.intervals} - {""}


def with_overlaps(tier: TokenTier, tiers: Sequence[LabelTier]) -> TokenTier:
    """For a prediction, which follows nobody's mouth while two people speak."""
    talkers = phone_tiers(each.name for each in tiers)
    rivals = [each for each in tiers if talkers.get(each.name) not in (None, "", name_parts(tier.name)[0])]
    speech = [each._replace(label=OVERLAP) for rival in rivals for each in rival.labels if not is_silence(each.label)]
    return tier._replace(doubtful=[*speech, *tier.doubtful]) if name_parts(tier.name)[0] else tier

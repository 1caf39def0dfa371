"""Which tiers of a recording's labels hold the tokens, who spoke them, and where they cannot be trusted."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from aaitk.align.phone_set import is_silence
from aaitk.errors import AaitkError, option
from aaitk.io.interval import Interval, LabelTier
from aaitk.io.text import composed
from aaitk.io.textgrid import DOUBT_TIER, phone_tiers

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
    chosen = _chosen(tiers, names)
    # Several tiers that are not named for units of speech, as `words` is, are named for their talkers.
    are_talkers = len(chosen) > 1 and not any(LEVEL.fullmatch(each.name) for each in chosen)
    prefixes = {*phone_tiers(each.name for each in tiers).values(), *(_parts(each.name)[0] for each in chosen)} - {""}
    found = []
    for tier in chosen:
        own, others = _parts(tier.name)[0], dict[str, Sequence[Interval]]()
        for number, each in enumerate(tiers, 1):
            whose, name = _parts(each.name) if _parts(each.name)[0] in prefixes else (own, each.name)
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
    rivals = [each for each in tiers if talkers.get(each.name) not in (None, "", _parts(tier.name)[0])]
    speech = [each._replace(label=OVERLAP) for rival in rivals for each in rival.labels if not is_silence(each.label)]
    return tier._replace(doubtful=[*speech, *tier.doubtful]) if _parts(tier.name)[0] else tier


def _parts(name: str) -> tuple[str, str]:
    """The talker and the rest, of a name like `Anna - words`."""
    talker, _, rest = name.rpartition(" - ")
    return talker, rest


def _chosen(tiers: Sequence[LabelTier], names: Sequence[str]) -> list[LabelTier]:
    has = f"(it has {', '.join(repr(each.name) for each in tiers) or 'none'})"
    if not names:
        talkers = phone_tiers(each.name for each in tiers)
        found = [each for each in tiers if len(tiers) == 1 or each.name in talkers]
        if not found or len({talkers.get(each.name) for each in found}) < len(found):
            remedy = f"choose one with {option('tier')}, or name exactly one 'phones'"
            raise AaitkError(f"it has {len(found) or 'no'} interval tiers of phones {has}; {remedy}")
        return found
    chosen: list[LabelTier] = []
    for name in names:
        wanted = composed(name).casefold()
        found = [each for each in tiers if each.name.casefold() == wanted]
        if len(found) > 1 or not (found := found or [t for t in tiers if _parts(t.name)[1].casefold() == wanted]):
            remedy = "choose a name that one tier has"
            raise AaitkError(f"it has {len(found) or 'no'} interval tiers named {name!r} {has}; {remedy}")
        chosen += [each for each in found if each not in chosen]
    return chosen

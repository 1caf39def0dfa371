"""How gestures are timed: the lags within a pattern of labels, and the rate of repetitions as in pa-pa-pa."""

import re
from collections.abc import Collection
from itertools import pairwise

import numpy as np

from aaitk.align.phone_set import is_silence
from aaitk.errors import AaitkError, logger
from aaitk.io.columns import Columns
from aaitk.io.interval import Interval
from aaitk.io.text import composed
from aaitk.measures.landmarks import DELETED, DOUBTFUL, MOMENTS, Curve

LEAST_SHARE = 0.25  # of the usual gesture's size
LONGEST_S = 1.0  # from a gesture's extremum to either end of its token
PAUSE = 3  # times the median period
SLOT = re.compile(rf"(.+?)(?::({'|'.join(['start', 'end', *MOMENTS])}))?")


class Pattern:
    """Such as `s p,t,k:release *`: for each token in turn, the labels that it may have, and its landmark."""

    def __init__(self, typed: str) -> None:
        self.typed = typed.strip()
        self._slots = [match.groups() for match in map(SLOT.fullmatch, re.sub(r",\s+", ",", typed).split()) if match]
        if not self._slots or any(re.search(r":[a-z_]{3}", labels) for labels, _ in self._slots):
            remedy = f"write it like 'k,g:release l:target *', with landmarks among start, end, {', '.join(MOMENTS)}"
            raise AaitkError(f"cannot use the pattern {typed!r}; {remedy}")

    def lags(self, table: Columns, consonants: Collection[str], any_case: bool) -> Columns:
        """Of one recording's token table."""
        rows = self._matches(table, any_case)  # (matches, parts)
        chosen = [landmark for _, landmark in self._slots] * (rows.shape[1] // len(self._slots))
        usual = np.where(table["gesture"][rows] == "", "end", "target")
        landmarks = np.where([bool(each) for each in chosen], [each or "" for each in chosen], usual)
        times = np.vectorize(lambda landmark, row: table[f"{landmark}_s"][row], [float])(landmarks, rows)
        target, release, labels = table["target_s"][rows], table["release_s"][rows], table["label"][rows]

        # The cluster is the first run of consonants; or if the labels are of no known alphabet, all but the last.
        parts = np.arange(rows.shape[1])
        is_consonant = np.isin(labels, list(consonants))
        is_consonant[~is_consonant.any(axis=1), :-1] = True
        in_cluster = is_consonant & (np.diff(is_consonant, prepend=False).cumsum(axis=1) == 1)
        first, last = in_cluster.argmax(axis=1)[:, None], (in_cluster * parts).argmax(axis=1)[:, None]
        centre = np.where(in_cluster, target + release, 0).sum(axis=1) / (2 * in_cluster.sum(axis=1))
        anchor = np.where(in_cluster[:, -1], np.nan, times[:, -1])

        is_needed = in_cluster | ~np.isin(landmarks, ["start", "end"]) | (table["problem"][rows] == DOUBTFUL)
        problems = np.where(is_needed & (table["problem"][rows] != ""), labels + ": " + table["problem"][rows], "")
        names = list(table)
        columns = {name: table[name][rows[:, 0]] for name in names[: names.index("start_s") + 1]}
        columns |= {"label": _spaced(labels), "label_after": table["label_after"][rows[:, -1]]}
        columns |= {"end_s": table["end_s"][rows[:, -1]], "pattern": np.full(len(rows), self.typed, object)}
        columns |= {"landmarks": _spaced(landmarks), **{f"time{part + 1}_s": times[:, part] for part in parts}}
        for one, other in pairwise(parts):
            columns[f"lag{one + 1}{other + 1}_s"] = times[:, other] - times[:, one]
            columns[f"overlap{one + 1}{other + 1}_s"] = release[:, one] - target[:, other]
        return columns | {
            "c_centre_s": centre,
            "left_to_anchor_s": anchor - np.take_along_axis(target, first, 1)[:, 0],
            "c_centre_to_anchor_s": anchor - centre,
            "right_to_anchor_s": anchor - np.take_along_axis(release, last, 1)[:, 0],
            "corrected": table["corrected"][rows].max(axis=1),
            "problem": np.array(["; ".join(filter(None, each)) for each in problems], object),
        }

    def _matches(self, table: Columns, any_case: bool) -> np.ndarray:
        """Each token's first gesture takes part. A pattern of one token is of its first two."""
        firsts = np.flatnonzero(np.diff(table["token"], prepend=0))
        if len(self._slots) == 1:
            rows: np.ndarray = firsts[np.diff(firsts, append=len(table["token"])) > 1, None] + [0, 1]
        else:
            rows = firsts[np.add.outer(np.arange(len(firsts) - len(self._slots) + 1), np.arange(len(self._slots)))]
            rows = rows[(table["label_after"][rows[:, :-1]] != "").all(axis=1)]
        for part, (labels, _) in enumerate(self._slots):
            choices = "|".join(re.escape(each).replace(r"\*", ".*") for each in composed(labels).split(","))
            fits = [each for each in set(table["label"]) if re.fullmatch(choices, each, re.IGNORECASE * any_case)]
            fits = [each for each in fits if each in labels.split(",") or not is_silence(each)]
            rows = rows[np.isin(table["label"][rows[:, part]], fits)]
        return rows


def cycles(curve: Curve, label: str) -> list[Interval]:
    """A token for each maximum, from the minimum before it to the one after."""
    from scipy.signal import find_peaks  # slow to import

    if not len(known := np.flatnonzero(np.isfinite(curve.height))):
        return []
    height = np.interp(np.arange(len(curve.height)), known, curve.height[known])
    # The first syllable may start with the mouth already shut, so it needs no movement in.
    tops, found = find_peaks(np.append(height.min(), height), prominence=curve.smallest)
    if not len(sizes := found["prominences"]):
        return []
    usual = np.quantile(sizes, 0.5, weights=sizes, method="inverted_cdf")  # so that many ripples count for little
    tops, reach = (tops[sizes >= LEAST_SHARE * usual] - 1).tolist(), round(LONGEST_S * curve.rate)
    tokens = []
    for before, top, after in zip([0, *tops], tops, [*tops[1:], len(height)], strict=False):
        first, last = max(before, top - reach), min(after, top + reach)
        edges = first + height[first : top + 1].argmin(), top + height[top:last].argmin()
        start, end = (curve.first_s + int(each) / curve.rate for each in edges)
        tokens.append(Interval(start, end, label))
    return tokens


def rhythm(name: str, table: Columns) -> Columns:
    """Of one recording's rows: the time to each gesture's next release; and the rate and variation of those times."""
    period, rate, variation = np.full((3, len(table["label"])), np.nan)
    for label in dict.fromkeys(table["label"]):
        own = table["label"] == label
        rows = np.flatnonzero(own & (table["problem"] != DELETED))
        period[rows[:-1]] = np.diff(table["peak_out_s"][rows])
        if len(periods := period[own & np.isfinite(period)]) > 1:
            periods = periods[periods <= PAUSE * np.median(periods)]
            rate[own], variation[own] = 1 / periods.mean(), periods.std(ddof=1) / periods.mean()
            said = "%s: %d of %s, %.2f a second; the period varies by %.0f%%"
            logger.info(said, name, len(rows), label, rate[rows[0]], 100 * variation[rows[0]])
    return {"period_s": period, "rate_per_s": rate, "period_cv": variation}


def _spaced(words: np.ndarray) -> np.ndarray:
    return np.array([" ".join(each) for each in words], object)

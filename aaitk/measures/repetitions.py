"""Repeated gestures, as in pa-pa-pa: finding them with no labels, and their rate and regularity."""

import logging

import numpy as np

from aaitk.io.interval import Interval
from aaitk.measures.gesture_rows import DELETED
from aaitk.measures.landmarks import Curve
from aaitk.measures.tables import Columns

logger = logging.getLogger(__name__)

LEAST_SHARE = 0.25  # of the usual gesture's size
LONGEST_S = 1.0  # from a gesture's extremum to either end of its token
PAUSE = 3  # times the median period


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

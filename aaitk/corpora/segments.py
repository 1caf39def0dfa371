"""Cutting utterances out of long recordings."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from aaitk.corpora.utterance import Utterance
from aaitk.io.interval import Interval, clip, clip_ordered


def cover(phones: Sequence[Interval], duration: float) -> list[Interval]:
    """Labels that span the audio exactly, with `sil` in every gap. No labels stay none."""
    filled, now = [], 0.0
    for start, end, label in phones:
        filled += [Interval(now, start, "sil"), Interval(max(now, start), end, label)]
        now = max(now, end)
    return clip([*filled, Interval(now, duration, "sil")], 0, duration) if phones else []


def cut(whole: Utterance, start: float, end: float) -> Utterance:
    """A part of `whole`. It starts on an EMA sample, so that nothing is interpolated."""
    assert whole.ema is not None
    rate = whole.ema.rate
    first = max(0, round(start * rate))
    start = first / rate
    values = whole.ema.values[first : round(end * rate) + 1]
    if not len(values):  # the EMA stopped before the audio did
        values = np.full((1, len(whole.ema.channels)), np.nan, np.float32)
    return replace(
        whole,
        ema=replace(whole.ema, values=values),
        phones=clip_ordered(whole.phones or [], start, end),
        segment=Interval(start, end, whole.name),
    )

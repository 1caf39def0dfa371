"""From timed phones to the smooth movements that come nearest to their targets."""

from collections.abc import Sequence

import numpy as np

from aaitk.align.phone_set import SILENCE, is_silence
from aaitk.dsp.clock import FRAME_RATE, track_times
from aaitk.dsp.dynamics import mlpg
from aaitk.io.interval import Interval
from aaitk.rules.table import Rules
from aaitk.trajectories import Trajectories

EDGE_PULL = 0.15  # of a sound at its edges, where the pull at its middle is 1 more
LEAST_WEIGHT = 0.01  # a variable that nothing pulls drifts back to the neutral posture
ASPIRATION = "ʰ"


def articulate(rules: Rules, alphabet: str, phones: Sequence[Interval], seconds: float) -> Trajectories:
    """The sensors' paths through a recording of that length. Time without a label is silence."""
    times = track_times(seconds)
    targets, weights = np.zeros((2, len(times), len(rules.variables)))
    phones = _with_pauses(phones, seconds)
    for (start, end, label), following in zip(phones, [*(each.label for each in phones[1:]), SILENCE], strict=False):
        inside = slice(*np.searchsorted(times, [start, end]))
        through = (times[inside] - start) / (end - start)
        targets[inside], weights[inside] = _pull(rules, rules.spell(label, alphabet, following), through)
    # Least squares between the targets and keeping still is MLPG, with weights as precisions.
    totals, still = weights + LEAST_WEIGHT, np.zeros_like(targets)
    means = np.hstack([targets * weights / totals, still, still])
    variables = mlpg(means, 1 / np.hstack([totals, *(still + each for each in rules.stiffness)]))
    positions = rules.sensors[:, 0] + variables @ rules.sensors[:, 1:].T
    return Trajectories(positions.astype(np.float32), rules.channels, FRAME_RATE)


def _pull(rules: Rules, parts: Sequence[str], through: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(samples, variables) targets and weights, at places from 0 to 1 through one phone."""
    part = np.minimum((through * len(parts)).astype(int), len(parts) - 1)
    targets, weights = np.array([rules.sounds[each] for each in parts])[part].transpose(1, 0, 2)
    if parts[-1] == ASPIRATION:  # the closure pulls as much as a whole phone, in less time
        strength = len(parts) * np.sin(np.pi * through * len(parts)) ** 2
    else:
        strength = np.sin(np.pi * through) ** 2
    return targets, weights * (EDGE_PULL + strength[:, None])


def _with_pauses(phones: Sequence[Interval], seconds: float) -> list[Interval]:
    spoken = sorted(phone for phone in phones if not is_silence(phone.label))
    ends, starts = [0, *(phone.end for phone in spoken)], [*(phone.start for phone in spoken), seconds]
    pauses = [Interval(end, start, SILENCE) for end, start in zip(ends, starts, strict=True)]
    return sorted(each for each in (*pauses, *spoken) if each.end > each.start)

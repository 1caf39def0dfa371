"""Time derivatives by regression over five frames, as Kaldi's add-deltas computes them."""

from typing import Any

import numpy as np

ORDERS = 2
REACH = 2  # frames on each side, for each order


def add_deltas(values: Any, xp: Any = np) -> Any:
    """(frames, dim) to (frames, 3 x dim): the values, their deltas, and the deltas of those.

    The end frames are held, once for both orders. `xp` is numpy, or torch for a tensor.
    """
    frames = len(values)
    margin = ORDERS * REACH
    current = xp.concatenate([values[:1]] * margin + [values] + [values[-1:]] * margin)
    streams = [values]
    for _ in range(ORDERS):
        current = 0.1 * (current[3:-1] - current[1:-3]) + 0.2 * (current[4:] - current[:-4])
        margin -= REACH
        streams.append(current[margin : margin + frames])
    return xp.concatenate(streams, axis=1)

"""Time derivatives by regression over five frames, as Kaldi's add-deltas computes them."""

import numpy as np

REACH = 2  # frames on each side, for each order


def add_deltas(values: np.ndarray, order: int = 2) -> np.ndarray:
    """(frames, dim) to (frames, (order + 1) x dim): the values, their deltas, the deltas of those...

    The end frames are held, once for all orders.
    """
    frames = len(values)
    margin = order * REACH
    current = np.concatenate([values[:1]] * margin + [values] + [values[-1:]] * margin)
    streams = [values]
    for _ in range(order):
        current = 0.1 * (current[3:-1] - current[1:-3]) + 0.2 * (current[4:] - current[:-4])
        margin -= REACH
        streams.append(current[margin : margin + frames])
    return np.concatenate(streams, axis=1)

"""How well tokens tell classes apart across talkers.

A and B are one talker's tokens of two classes, and X is another talker's token of A's class. It is an error if X lies
nearer to B than to A, and half an error if it lies equally near.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import permutations

import numpy as np
from pydantic import BaseModel

MOST_TOKENS = 100  # of one talker and class
MOST_TALKER_PAIRS = 200


class Abx(BaseModel):
    error: float  # 0.5 is chance
    by_contrast: dict[str, float]
    tokens: int
    talkers: int


def abx(tokens: np.ndarray, classes: Sequence[str], talkers: Sequence[str]) -> Abx | None:
    """`tokens` is (tokens, dim). None if no two talkers give a triple. Every contrast counts alike."""
    from scipy.spatial.distance import cdist  # slow to import

    rng, rows = np.random.default_rng(0), defaultdict(list)
    for row, cell in enumerate(zip(talkers, classes, strict=True)):
        rows[cell].append(row)
    kept: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for (talker, name), own in sorted(rows.items()):
        kept[talker][name] = tokens[rng.permutation(own)[:MOST_TOKENS]]
    pairs = [(a, x) for a, x in permutations(kept, 2) if len(kept[a]) > 1 and kept[a].keys() & kept[x].keys()]
    pairs = [pairs[each] for each in rng.permutation(len(pairs))[:MOST_TALKER_PAIRS]]

    errors = defaultdict(list)
    for talker, other in pairs:
        for name in sorted(kept[talker].keys() & kept[other].keys()):
            distances = {own: cdist(kept[other][name], each) for own, each in kept[talker].items()}
            to_a = distances.pop(name)
            for rival, to_b in distances.items():
                errors[name, rival].append(_share_nearer(to_b, to_a))
    if not errors:
        return None
    by_contrast = defaultdict(list)
    for names, own_errors in sorted(errors.items()):
        by_contrast[" / ".join(sorted(names))].append(np.mean(own_errors))
    means = {contrast: float(np.mean(each)) for contrast, each in by_contrast.items()}
    heard = {talker for pair in pairs for talker in pair}
    count = sum(len(each) for talker in heard for each in kept[talker].values())
    return Abx(error=float(np.mean(list(means.values()))), by_contrast=means, tokens=count, talkers=len(heard))


def _share_nearer(to_b: np.ndarray, to_a: np.ndarray) -> float:
    """Of all triples, from each X's (Xs, Bs) and (Xs, As) distances."""
    b, a = to_b[:, :, None], to_a[:, None, :]
    return (np.count_nonzero(b < a) + np.count_nonzero(b <= a)) / (2 * to_b.size * to_a.shape[1])

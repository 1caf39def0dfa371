"""The HMM of the recipes' aligner and of the GVP-HMM: its Gaussians, and a Viterbi search of whole batches."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aaitk.dsp.indices import spread

STATES_PER_PHONE = 3
PRIOR_FRAMES = 10.0  # a state's mean is drawn toward the mean of all frames, with the weight of so many
RIDGE = 1e-4  # of the mean variance; keeps a constant feature from making the covariance singular
WINDOW = 512  # states searched at once, about ten seconds of speech; a shorter chain is searched exactly
BLOCK = 32  # frames between moves of the window
BATCH_CELLS = 1 << 23  # frames x states of one batch, which bounds its memory
BATCH_STATES = 1 << 13  # so that one frame's work stays in the cache
LEAP = STATES_PER_PHONE + 1  # from the state before a phone to the state after it

Scorer = Callable[[np.ndarray], np.ndarray]  # (frames, dim) features to (frames, model states) log likelihoods
Positions = np.ndarray | None  # (frames,) the likeliest in a chain; None if its end cannot be reached


class Chain(NamedTuple):
    """Phones in order. Every state of a phone takes a frame or more, unless the whole phone is left out."""

    phones: np.ndarray  # (phones,) numbers in the model
    optional: np.ndarray  # (phones,) bool; no two in a row

    @property
    def states(self) -> np.ndarray:
        """The model's state at each position of the chain."""
        return (STATES_PER_PHONE * self.phones[:, None] + np.arange(STATES_PER_PHONE)).ravel()


@dataclass(frozen=True)
class AcousticModel:
    """One Gaussian a state. All share one full covariance, which makes log likelihoods linear in the features.

    It also stops a broad state from swallowing its neighbours, which ruins alignments on small corpora.
    """

    weights: np.ndarray  # (dim, states)
    biases: np.ndarray  # (states,)

    @classmethod
    def estimate(cls, phones: int, features: np.ndarray, states: np.ndarray) -> "AcousticModel":
        """From (frames, dim) features and their (frames,) states."""
        counts = np.bincount(states, minlength=STATES_PER_PHONE * phones)
        sums = np.stack([np.bincount(states, column, len(counts)) for column in features.T], axis=1)
        means = (sums + PRIOR_FRAMES * sums.sum(axis=0) / len(states)) / (counts[:, None] + PRIOR_FRAMES)
        residuals = features - means.astype(np.float32)[states]
        covariance = (residuals.T @ residuals).astype(np.float64) / len(states)
        covariance += RIDGE * (covariance.diagonal().mean() or 1) * np.eye(len(covariance))
        weights = np.linalg.solve(covariance, means.T)
        return cls(weights.astype(np.float32, order="C"), (-0.5 * (means.T * weights).sum(axis=0)).astype(np.float32))

    def score(self, features: np.ndarray) -> np.ndarray:
        """(frames, states) log likelihoods, up to a constant for each frame."""
        return features @ self.weights + self.biases

    def states_within(self, phones: np.ndarray, lengths: np.ndarray, features: np.ndarray) -> np.ndarray:
        """(frames,) likeliest states when each phone's length in frames is known."""
        chains = [Chain(phone[None], np.zeros(1, bool)) for phone in phones]
        paths = best_paths(chains, np.split(features, np.cumsum(lengths)[:-1]), self.score)
        steps = [spread(STATES_PER_PHONE, n) if path is None else path for path, n in zip(paths, lengths, strict=True)]
        return STATES_PER_PHONE * np.repeat(phones, lengths) + np.concatenate(steps)


def even_states(phones: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """(frames,) states that divide each phone equally."""
    steps = np.concatenate([spread(STATES_PER_PHONE, length) for length in lengths])
    return STATES_PER_PHONE * np.repeat(phones, lengths) + steps


def best_paths(
    chains: Sequence[Chain], features: Sequence[np.ndarray], score: Scorer, window: int = WINDOW
) -> list[Positions]:
    """Only a window of states around the best path so far is searched, so time and memory are linear in length."""
    paths: dict[int, Positions] = {}
    widths = [min(window, STATES_PER_PHONE * len(chain.phones)) for chain in chains]
    fewest = [STATES_PER_PHONE * max(1, int((~chain.optional).sum())) for chain in chains]
    waiting = sorted((n for n in range(len(chains)) if len(features[n]) >= fewest[n]), key=lambda n: len(features[n]))
    while waiting:
        batch = [longest := waiting.pop()]
        width, most = widths[longest], min(BATCH_STATES, BATCH_CELLS // len(features[longest]))
        while waiting and (len(batch) + 1) * (wider := max(width, widths[waiting[-1]])) <= most:
            batch, width = [*batch, waiting.pop()], wider
        found = _search([chains[n] for n in batch], [features[n] for n in batch], score, width)
        paths.update(zip(batch, found, strict=True))
    return list(map(paths.get, range(len(chains))))


def _search(chains: list[Chain], features: list[np.ndarray], score: Scorer, width: int) -> Iterator[Positions]:
    """The utterances come longest first, so those still running are always the first rows."""
    lengths = np.array([len(values) for values in features])
    sizes = np.array([STATES_PER_PHONE * len(chain.phones) for chain in chains])
    running = np.searchsorted(-lengths, -np.arange(lengths[0])).tolist()  # rows, at each frame
    rows, columns = np.arange(len(chains))[:, None], np.arange(width)
    states = np.zeros((len(chains), max(width, sizes.max()) + 1), np.intp)
    leap_costs = np.full(states.shape, -np.inf, np.float32)
    # LEAP columns of impossible states stand before the window, for the steps into its first states.
    totals = np.full((len(chains), LEAP + width), -np.inf, np.float32)
    totals[:, LEAP - 1] = 0
    for row, chain in enumerate(chains):
        states[row, : sizes[row]] = chain.states
        leap_costs[row, STATES_PER_PHONE * (np.flatnonzero(chain.optional) + 1)] = 0

    offsets = np.zeros((lengths[0] // BLOCK + 1, len(chains)), np.intp)  # the window's start, by block
    offset = np.zeros(len(chains), np.intp)
    stepped, leapt = np.empty((2, lengths[0], len(chains), width), bool)
    for block, first in enumerate(range(0, lengths[0], BLOCK)):
        live = running[first]
        if first:
            _follow_best(totals[:live, LEAP:], offset[:live], sizes[:live])
        offsets[block] = offset
        positions = rows[:live], offset[:live, None] + columns
        emissions = _emissions([values[first : first + BLOCK] for values in features[:live]], states[positions], score)
        costs = leap_costs[positions]
        for frame in range(first, min(first + BLOCK, lengths[0])):
            live = running[frame]
            stay, step, leap = totals[:live, LEAP:], totals[:live, LEAP - 1 : -1], totals[:live, :-LEAP] + costs[:live]
            best = np.maximum(stay, step)
            np.greater(step, stay, out=stepped[frame, :live])
            np.greater(leap, best, out=leapt[frame, :live])
            np.add(np.maximum(best, leap, out=best), emissions[frame - first, :live], out=stay)
            totals[:, LEAP - 1] = -np.inf  # a path can begin only at the first frame

    for row, chain in enumerate(chains):
        ends = sizes[row] - 1 - offset[row] - np.array([0, STATES_PER_PHONE] if chain.optional[-1] else [0])
        if ends := [end for end in ends if 0 <= end < width and totals[row, LEAP + end] > -np.inf]:
            end, frames = offset[row] + max(ends, key=totals[row, LEAP:].__getitem__), slice(lengths[row])
            yield _trace_back(stepped[frames, row], leapt[frames, row], offsets[:, row].tolist(), int(end))
        else:
            yield None


def _follow_best(totals: np.ndarray, offset: np.ndarray, sizes: np.ndarray) -> None:
    """Move each window, in place, to centre on its best state. Totals are lowered to keep float32 precise."""
    width = totals.shape[1]
    totals[offset[:, None] + np.arange(width) >= sizes[:, None]] = -np.inf  # padding beyond a short chain
    totals -= totals.max(axis=1, keepdims=True)
    moves = np.minimum(totals.argmax(axis=1) - width // 2, sizes - width - offset)
    for row in np.flatnonzero(moves > 0):
        totals[row] = np.concatenate([totals[row, moves[row] :], np.full(moves[row], -np.inf)])
        offset[row] += moves[row]


def _emissions(blocks: list[np.ndarray], states: np.ndarray, score: Scorer) -> np.ndarray:
    """(BLOCK, utterances, width) log likelihoods of the (utterances, width) states."""
    padded = np.zeros((BLOCK, len(blocks), blocks[0].shape[1]), np.float32)
    for row, values in enumerate(blocks):
        padded[: len(values), row] = values
    scores = score(padded.reshape(BLOCK * len(blocks), -1))
    return scores.reshape(BLOCK, -1).take(states + scores.shape[1] * np.arange(len(blocks))[:, None], axis=1)


def _trace_back(stepped: np.ndarray, leapt: np.ndarray, offsets: list[int], position: int) -> np.ndarray:
    path = []
    for frame in range(len(stepped) - 1, -1, -1):
        path.append(position)
        column = position - offsets[frame // BLOCK]
        position -= LEAP if leapt.item(frame, column) else stepped.item(frame, column)
    return np.array(path[::-1])

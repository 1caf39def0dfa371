"""Placing a transcript's words in a network's phone scores, though some were not said and some speech is not in it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from aaitk.align.sounds import CLASSES, Token, Word, heard_as

PAUSE, OTHER_SPEECH = 0, 1  # columns of the emissions, before those of the sounds
# Costs are in nats, against the class that fits a frame best.
MOST_COST = 7.0  # a frame, so that one odd sound cannot drag its neighbours away
OTHER_SPEECH_COST = 2.2  # a frame; less where the network is unsure, since any text then fits better
LOOP_ENTRIES = 6.0, 50.0  # of a pause, and of other speech
HURRY_COST = 6.0  # of leaving out a sound's middle third
UNSAID_ENTRY, UNSAID_COST = 55.0, 0.7  # of a run of words that were not spoken, and of each phone in it

CHUNK_FRAMES = 2000
CHUNK_TOKENS, MOST_TOKENS = 80, 1000  # looked for in a chunk; and at most, once the place is lost
# So many phones in a row show the place for certain, if they cost so little more than the frames' likeliest classes.
ANCHOR_PHONES, ANCHOR_COST = 24, 0.8
MOST_TOKEN_FRAMES = 3_000_000  # of one search, which takes about 60 bytes for each
PAUSE_KEPT = 30  # frames on either side of a long pause


class Step(NamedTuple):
    token: int  # the number of the one that is spoken, or that comes next
    word: Word | None  # None for speech that is not in the transcript
    edges: np.ndarray  # (phones + 1,) in frames
    costs: np.ndarray  # (phones,) minus the log of each one's mean probability


def place(tokens: Sequence[Token], scores: np.ndarray) -> list[Step]:
    """From the network's (frames, 118) scores. Tokens that were not spoken have no step.

    A chunk's path is kept up to its last anchor. Where it has none, later chunks are searched until one has, and then
    all that lies between. So time grows linearly, and the search's memory not at all.
    """
    is_speech = scores.argmax(axis=1) != PAUSE
    kept = np.flatnonzero(np.convolve(is_speech, np.ones(2 * PAUSE_KEPT + 1))[PAUSE_KEPT:-PAUSE_KEPT])

    def search(first: int, count: int, start: int, end: int, from_start: bool, to_end: bool) -> list[Step]:
        some = tokens[first : first + min(count, MOST_TOKEN_FRAMES // (end - start))]
        found = _Graph(some).best_steps(scores[kept[start:end]], from_start, to_end)
        return [step._replace(token=first + step.token, edges=start + step.edges) for step in found]

    steps: list[Step] = []
    token, done, start, count = 0, 0, 0, CHUNK_TOKENS
    while len(kept) - start > 1.25 * CHUNK_FRAMES:
        is_lost, frames = count > CHUNK_TOKENS, kept[start : start + CHUNK_FRAMES]
        least = np.log(np.exp(scores[frames[is_speech[frames]]], dtype=np.float32).sum(axis=1)).mean()  # more in noise
        found = search(token, count, start, start + CHUNK_FRAMES, not is_lost, False)
        if not (found := _up_to_anchor(found, least + ANCHOR_COST)):
            start, count = start + is_lost * CHUNK_FRAMES * 7 // 8, min(3 * count, MOST_TOKENS)
            continue
        after, start, count = found[-1].token + 1, found[-1].edges[-1], CHUNK_TOKENS
        steps += search(token, after - token, done, start, True, True) if is_lost else found
        token, done = after, start
    if done < len(kept):
        steps += search(token, len(tokens), done, len(kept), True, True)
    frames = np.append(kept, kept[-1:] + 1)
    return [step._replace(edges=frames[step.edges]) for step in steps]


def _up_to_anchor(steps: list[Step], most_cost: float) -> list[Step]:
    """The steps as far as the middle of the last run of words that fit."""
    for last in reversed(range(len(steps))):
        costs: list[float] = []
        for first in range(last, -1, -1):
            if not steps[first].word or steps[min(first + 1, last)].token > steps[first].token + 1:
                break
            costs.extend(steps[first].costs)
            if len(costs) >= ANCHOR_PHONES:
                middle = steps[(first + last) // 2].token
                if np.mean(costs) < most_cost and middle < steps[last].token:
                    return [step for step in steps[: last + 1] if step.token < middle + bool(step.word)]
                break
    return []


class _Graph:
    """Chains of states between junctions. From the nth go token n's readings, and loops of pause and other speech."""

    def __init__(self, tokens: Sequence[Token]) -> None:
        self.sounds: dict[str, int] = {}  # numbered; each has a column for each of its thirds
        self.units: list[tuple[int, Word | None]] = []  # each phone or stretch of other speech, with token and word
        states: list[tuple[int, int, float]] = []  # column, unit, and the cost of a leap over the state before
        chains: list[tuple[int, int, int, float]] = []  # first state, junctions before and after, cost of entry
        for number, token in enumerate([*tokens, None]):
            chains += [(len(states) + n, number, number, cost) for n, cost in enumerate(LOOP_ENTRIES)]
            states += [(PAUSE, -1, np.inf), (OTHER_SPEECH, len(self.units), np.inf)]
            self.units.append((number, None))
            if token and token.is_optional:
                chains.append((len(states), number, number + 1, 0))
                states.append((PAUSE, -1, np.inf))
            for reading in token.readings if token else ():
                chains.append((len(states), number, number + 1, 0))
                for position, word in enumerate(reading):
                    states += [(PAUSE, -1, np.inf)] * bool(position)
                    states += self._states(number, word, may_leap=bool(position))
        self.columns, self.unit_of, leaps = map(np.array, zip(*states, strict=True))
        self.firsts, self.sources, self.targets, entries = map(np.array, zip(*chains, strict=True))
        self.leaps, self.entries = leaps.astype(np.float32), entries.astype(np.float32)
        self.lasts = np.append(self.firsts[1:], len(states)) - 1
        self.arrivals = np.searchsorted(self.targets, np.arange(len(tokens) + 2))  # each junction's first chain
        self.unsaid = UNSAID_COST * np.cumsum([0, *(token.fewest_phones for token in tokens)], dtype=np.float32)

    def _states(self, token: int, word: Word, may_leap: bool) -> Iterator[tuple[int, int, float]]:
        for phone in word.phones:
            for sound in phone.sounds:
                for third, leap in enumerate((0 if may_leap else np.inf, np.inf, HURRY_COST)):
                    yield 2 + 3 * self.sounds.setdefault(sound, len(self.sounds)) + third, len(self.units), leap
                may_leap = False
            self.units.append((token, word))

    def best_steps(self, scores: np.ndarray, from_start: bool, to_end: bool) -> list[Step]:
        """The path may begin at any token unless `from_start`, and stop anywhere unless `to_end`."""
        chances = np.exp(scores, dtype=np.float32)
        thirds = chances @ np.array(list(map(heard_as, self.sounds)), np.float32).reshape(-1, CLASSES).T
        other = 0.9 * chances[:, PAUSE] + np.exp(-OTHER_SPEECH_COST) * np.sqrt(totals := chances.sum(axis=1))
        emissions = np.column_stack([chances[:, PAUSE], other, thirds]) + np.exp(-MOST_COST)
        path = self._best_path(np.log(emissions, dtype=np.float32), from_start, to_end)
        own = ((self.columns[path, None] - 2) // 3 * 3 + [2, 3, 4]) % emissions.shape[1]  # all thirds of each sound
        return list(self._steps(path, np.take_along_axis(emissions, own, 1).sum(axis=1) / totals))

    def _best_path(self, emissions: np.ndarray, from_start: bool, to_end: bool) -> np.ndarray:
        """(frames,) states. Only totals are stored: the way back is found from them again."""
        totals = emissions.take(self.columns, axis=1)
        before, best = np.full((2, len(self.columns)), -np.inf, np.float32)
        junctions = -(passing := self.unsaid + UNSAID_ENTRY) * from_start
        junctions[0] = 0
        firsts, sources, leaps, arrivals = self.firsts, self.sources, self.leaps[2:], self.arrivals[:-1]
        for now in totals:
            best[1:] = before[:-1]
            best[firsts] = junctions.take(sources) - self.entries
            np.maximum(best[2:], before[:-2] - leaps, out=best[2:])
            now += np.maximum(best, before, out=best)
            reached = np.maximum.reduceat(now.take(self.lasts), arrivals)
            before, junctions = now, np.maximum(reached, np.maximum.accumulate(reached + self.unsaid) - passing)

        def arrival(row: np.ndarray, junction: int) -> int:
            """The last state of the chain by which it is best reached."""
            chains = slice(self.arrivals[junction + 1])
            offers = row[self.lasts[chains]] + self.unsaid[self.targets[chains]]
            offers[self.arrivals[junction] :] += UNSAID_ENTRY
            return self.lasts.item(offers.argmax())

        source_of = dict(zip(firsts.tolist(), sources.tolist(), strict=True))
        path = [state := arrival(before, len(self.unsaid) - 1) if to_end else int(before.argmax())]
        for row, after, emitted in zip(totals[-2::-1], totals[::-1], emissions[::-1], strict=False):
            has_moved = row[state] + emitted[self.columns[state]] != after[state]
            if has_moved and state in source_of:
                state = arrival(row, source_of[state])
            elif has_moved:
                state -= 1 + bool(row[state - 2] - self.leaps[state] > row[state - 1])
            path.append(state)
        return np.array(path[::-1])

    def _steps(self, path: np.ndarray, probabilities: np.ndarray) -> Iterator[Step]:
        starts = np.flatnonzero(np.diff(units := self.unit_of[path], prepend=-2))
        costs = -np.log(np.add.reduceat(probabilities, starts) / np.diff(starts, append=len(path)))
        edges, run = np.append(starts, len(path)), 0
        while run < len(starts):
            token, word = self.units[unit := units[starts[run]]]
            end = min(run + (len(word.phones) if word and unit >= 0 else 1), len(starts))
            if unit >= 0:
                yield Step(token, word, edges[run : end + 1], costs[run:end])
            run = end

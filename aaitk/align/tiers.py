"""A recording's words and phones in time, for each talker, and the stretches in which the transcript does not fit."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from aaitk.align.boundaries import sharpened
from aaitk.align.languages import Language
from aaitk.align.search import PAUSE, Step, place
from aaitk.align.sounds import Token
from aaitk.dsp.clock import FRAME_LENGTH, FRAME_RATE, FRAME_SHIFT, SAMPLE_RATE
from aaitk.errors import AaitkError
from aaitk.io.interval import Interval
from aaitk.io.textgrid import DOUBT_TIER, tier_name
from aaitk.io.transcripts import Turn

KINDS = ("words", "phones")
FRAME_EDGE = (FRAME_LENGTH - FRAME_SHIFT) / 2 / SAMPLE_RATE  # s; puts a boundary midway between two frames' centres
MARGIN = 1.0  # s by which a turn's time stamps may be wrong
OUTSIDE_COST = 1.5  # nats a frame, of passing over speech in that margin
# A phone's misfit is minus the log of its mean probability: about 1.5 where it is right, and 4 where it is wrong.
MOST_MISFIT, UNHEARD_MISFIT = 2.9, 5.0  # of a transcript's phones on average; and of one that was not found
MOST_WORD_MISFIT, SPREAD = 2.2, 1.35  # a word of n phones may have SPREAD / sqrt(n) more by chance
FOREIGN_MISFIT = 0.6  # and so much more in a language that the network never heard
SHORTEST_DOUBT = 0.04  # s
UNTYPED = "not in the transcript"
LONGEST_LABEL = 200  # characters of a doubt


class _Passage(NamedTuple):
    turns: list[Turn]
    start: int  # frames
    end: int


class Alignment(NamedTuple):
    tiers: dict[str, list[Interval]]  # each ends with the recording
    misfits: dict[str, list[float]]  # of each phone in each talker's transcript
    unpronounced: list[str]

    @property
    def unheard(self) -> float:
        """The share of the transcript."""
        return float(np.mean(np.concatenate([*self.misfits.values(), [0]]) == UNHEARD_MISFIT))

    def fits(self, *talkers: str) -> bool:
        """Whether most of what these talkers say does; by default, of the whole transcript."""
        return sum(each - MOST_MISFIT for talker in talkers or self.misfits for each in self.misfits[talker]) <= 0


def align_turns(
    turns: Sequence[Turn], language: Language, log_mels: np.ndarray, scores: np.ndarray, duration: float
) -> Alignment:
    """From the network's input and output. With one talker, the tiers are just `words` and `phones`."""
    said = dict(zip(turns, language.tokens([turn.text for turn in turns]), strict=True))
    if not (turns := [turn for turn in turns if said[turn]]):
        raise AaitkError("the transcript has no words; give the text that is spoken")
    if not scores[:, PAUSE].any():
        raise AaitkError("no speech can be heard in it; check the file and its channel")
    most = MOST_WORD_MISFIT + FOREIGN_MISFIT * (language.alphabet != "arpabet")
    misfits: dict[str, list[float]] = {turn.talker: [] for turn in turns}
    tiers: dict[tuple[str, str], list[Interval]] = {(talker, kind): [] for talker in misfits for kind in KINDS}
    doubts, untyped = [], (scores[:, PAUSE] < 0).astype(int)  # 1 for speech, and -1 once it has a word
    for passage in _passages(turns, len(scores)):
        tokens = [token for turn in passage.turns for token in said[turn]]
        whose = [turn.talker for turn in passage.turns for _ in said[turn]]
        steps = _steps(passage, tokens, log_mels, scores)
        for token, word, edges, costs in steps:
            if word:
                talker, times = whose[token], edges.tolist()
                tiers[talker, "words"].append(Interval(times[0], times[-1], word.spelling))
                tiers[talker, "phones"] += map(Interval, times, times[1:], (phone.label for phone in word.phones))
                misfits[talker] += costs.tolist()
                untyped[_frames(times[0], times[-1])] = -1
                if costs.mean() > most + SPREAD / len(costs) ** 0.5:
                    doubts.append(Interval(times[0], times[-1], f"does not fit: {word.spelling}"))
        for token in set(range(len(tokens))) - {step.token for step in steps if step.word}:
            if not tokens[token].is_optional:
                misfits[whose[token]] += [UNHEARD_MISFIT] * (tokens[token].fewest_phones or 3)
        doubts += _left_over(steps, tokens, passage)
    named = {
        tier_name((talker or "unnamed") * (len(misfits) > 1), kind): tier
        for (talker, kind), tier in tiers.items()
        if tier or not any(tiers.values())  # a heading such as `Date:` is no talker
    }
    # Speech that has no text in one talker's turn may be another's words.
    if doubts := [each for each in doubts if each.label != UNTYPED or untyped[_frames(*each[:2])].sum() > 0]:
        named[DOUBT_TIER] = _joined(doubts, duration)
    unpronounced = dict.fromkeys(token.text for tokens in said.values() for token in tokens if not token.readings)
    return Alignment(
        {name: [*tier, Interval(duration, duration, "")] for name, tier in named.items()}, misfits, [*unpronounced]
    )


def _frames(start: float, end: float) -> slice:
    return slice(max(0, int(start * FRAME_RATE)), max(0, int(end * FRAME_RATE)))


def _passages(turns: Sequence[Turn], frames: int) -> Iterator[_Passage]:
    """What is searched as one: a transcript with no times, or those turns of a talker whose margins meet."""
    if not turns[0].span:
        yield _Passage(list(turns), 0, frames)
        return
    for _, own in groupby(sorted(turns, key=lambda turn: (turn.talker, turn.span)), lambda turn: turn.talker):
        passages: list[_Passage] = []
        for turn in own:
            start, end = (np.add(turn.span or 0, [-MARGIN, MARGIN]) * FRAME_RATE).clip(0, frames).astype(int).tolist()
            if passages and start < passages[-1].end:
                passages[-1].turns.append(turn)
                passages[-1] = passages[-1]._replace(end=max(end, passages[-1].end))
            else:
                passages.append(_Passage([turn], start, end))
        yield from passages


def _steps(passage: _Passage, tokens: Sequence[Token], log_mels: np.ndarray, scores: np.ndarray) -> list[Step]:
    """With their edges in seconds. Outside its turns' time stamps, a passage need not account for any speech."""
    scores = scores[passage.start : passage.end]
    if stamps := [turn.span for turn in passage.turns if turn.span]:
        scores, floor = scores.copy(), np.full(len(scores), -OUTSIDE_COST)
        for start, end in np.subtract(stamps, passage.start / FRAME_RATE):
            floor[_frames(start, end)] = -np.inf
        scores[:, PAUSE] = np.maximum(scores[:, PAUSE], floor)
    if not (steps := place(tokens, scores) if len(scores) else []):
        return []
    spans = (passage.start + np.array([span for step in steps for span in pairwise(step.edges)])) / FRAME_RATE
    sounds = [
        sound for step in steps for sound in ([each.sounds[0] for each in step.word.phones] if step.word else "H")
    ]
    moved = np.split(sharpened(spans + FRAME_EDGE, sounds, log_mels), np.cumsum([len(step.costs) for step in steps]))
    return [step._replace(edges=np.append(own[:, 0], own[-1, 1])) for step, own in zip(steps, moved, strict=False)]


def _left_over(steps: list[Step], tokens: Sequence[Token], passage: _Passage) -> Iterator[Interval]:
    """Between one word and the next: speech that has no text, and text that was not heard."""
    others, following, since = [], 0, passage.start / FRAME_RATE
    for step in [*steps, None]:
        if step and not step.word:
            others.append(step.edges)
            continue
        token, until = (step.token, step.edges[0]) if step else (len(tokens), passage.end / FRAME_RATE)
        unheard = " ".join(each.text for each in tokens[following:token] if not each.is_optional)
        if others:
            yield Interval(others[0][0], others[-1][1], f"not heard: {unheard}" if unheard else UNTYPED)
        elif unheard:
            yield Interval(since - SHORTEST_DOUBT / 2, until + SHORTEST_DOUBT / 2, f"not heard: {unheard}")
        others, following, since = [], token + 1, step.edges[-1] if step else 0


def _joined(doubts: list[Interval], duration: float) -> list[Interval]:
    """Those that overlap become one."""
    joined: list[Interval] = []
    for start, end, label in sorted(doubts):
        start, end = np.clip([start, end], 0, [duration - SHORTEST_DOUBT, duration]).tolist()
        if joined and start < joined[-1].end:
            before = joined.pop()
            start, end, label = before.start, max(end, before.end), f"{before.label}; {label}"
        joined.append(Interval(start, end, label[:LONGEST_LABEL]))
    return joined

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
# Noise makes the network unsure, and then no phone costs much. So a phone's misfit is its cost over that of a RIVAL,
# the class in that place among each frame's best. Right phones have about 0.35, and wrong ones 1.
RIVAL = 10
MOST_MISFIT, MOST_WORD_MISFIT, UNHEARD_MISFIT = 0.8, 1.0, 1.25
SHORTEST_DOUBT = 0.04  # s
LONGEST_LABEL = 200  # characters of a doubt


class Alignment(NamedTuple):
    tiers: dict[str, list[Interval]]  # each ends with the recording
    misfits: dict[str, list[float]]  # of each phone in each talker's transcript
    unpronounced: list[str]

    def fits(self, *talkers: str) -> bool:
        """Whether most of what these talkers say does; by default, of the whole transcript."""
        return sum(each - MOST_MISFIT for talker in talkers or self.misfits for each in self.misfits[talker]) <= 0


class _Passage(NamedTuple):
    turns: list[Turn]
    start: int  # frames
    end: int


def align_turns(
    turns: Sequence[Turn], language: Language, log_mels: np.ndarray, scores: np.ndarray, duration: float
) -> Alignment:
    """From the network's input and output. With one talker, the tiers are just `words` and `phones`."""
    said = dict(zip(turns, language.tokens([turn.text for turn in turns]), strict=True))
    if not (turns := [turn for turn in turns if said[turn]]):
        raise AaitkError("the transcript has no words; give the text that is spoken")
    misfits: dict[str, list[float]] = {turn.talker: [] for turn in turns}
    names = {talker: (talker or "unnamed") * (len(misfits) > 1) for talker in misfits}
    tiers: dict[str, list[Interval]] = {tier_name(name, kind): [] for name in names.values() for kind in KINDS}
    doubts, rival = [], _rivals_cost(scores)
    for passage in _passages(turns, len(scores)):
        tokens = [token for turn in passage.turns for token in said[turn]]
        whose = [turn.talker for turn in passage.turns for _ in said[turn]]
        steps = _steps(passage, tokens, log_mels, scores)
        for token, word, edges, costs in steps:
            if word:
                words, phones = (tiers[tier_name(names[whose[token]], kind)] for kind in KINDS)
                words.append(Interval(edges[0].item(), edges[-1].item(), word.spelling))
                phones += map(Interval, edges.tolist(), edges[1:].tolist(), (phone.label for phone in word.phones))
                misfits[whose[token]] += (costs / rival).tolist()
                if costs.mean() > MOST_WORD_MISFIT * rival:
                    doubts.append(words[-1]._replace(label=f"does not fit: {word.spelling}"))
        for token in set(range(len(tokens))) - {step.token for step in steps if step.word}:
            misfits[whose[token]] += (
                [UNHEARD_MISFIT] * (tokens[token].fewest_phones or 3) * (not tokens[token].is_optional)
            )
        doubts += _left_over(steps, tokens, passage)
    tiers |= {DOUBT_TIER: _joined(doubts, duration)} if doubts else {}
    unpronounced = dict.fromkeys(token.text for tokens in said.values() for token in tokens if not token.readings)
    ending = Interval(duration, duration, "")
    return Alignment({name: [*tier, ending] for name, tier in tiers.items()}, misfits, list(unpronounced))


def _rivals_cost(scores: np.ndarray) -> float:
    some = scores[:: 1 + len(scores) // 20_000].astype(np.float32)
    costs = np.sort(-some[some[:, PAUSE] < 0], axis=1)[:, RIVAL]
    return float(costs.mean()) if len(costs) else 1.0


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
        scores, is_outside = scores.copy(), np.ones(len(scores), bool)
        for start, end in (np.array(stamps) * FRAME_RATE - passage.start).clip(0).astype(int):
            is_outside[start:end] = False
        scores[is_outside, PAUSE] = np.maximum(scores[is_outside, PAUSE], -OUTSIDE_COST)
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
            yield Interval(others[0][0], others[-1][1], f"not heard: {unheard}" if unheard else "not in the transcript")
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

"""A recording's words and phones in time, for each talker, and the stretches in which the transcript does not fit."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from aaitk.align.languages import Language
from aaitk.align.search import PAUSE, Step, place
from aaitk.align.sounds import Token
from aaitk.dsp.clock import FRAME_LENGTH, FRAME_RATE, FRAME_SHIFT, SAMPLE_RATE, frame_times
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
SLACK = 2  # more for a whole transcript, so that a single word is not refused lightly
MOST_WORD_MISFIT, SPREAD = 2.2, 1.35  # a word of n phones may have SPREAD / sqrt(n) more by chance
FOREIGN_MISFIT = 0.6  # and so much more in a language that the network never heard
SHORTEST_DOUBT = 0.04  # s
UNTYPED = "not in the transcript"
LONGEST_LABEL = 200  # characters of a doubt

ABRUPT, GRADUAL = 0.03, 0.06  # s on each side of a boundary, within which one sound turns into the next
CLOSED = re.compile("[BCDFGHJKMNPSTVZ]")  # obstruents and nasals in ARPAbet, which begin and end abruptly
POINTS = 13  # at which the change is judged
COMPRESSION = 0.6  # turns log-mels into something like loudness
BLOCK = 2000  # boundaries at a time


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
        return sum(each - MOST_MISFIT for talker in talkers or self.misfits for each in self.misfits[talker]) <= SLACK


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
    for start, end, passage in _passages(turns, duration):
        tokens = [token for turn in passage for token in said[turn]]
        whose = [turn.talker for turn in passage for _ in said[turn]]
        steps = _steps(passage, tokens, _frames(start, end), log_mels, scores)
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
        doubts += _left_over(steps, tokens, start, end)
    named = {
        tier_name((talker or "unnamed") * (len(misfits) > 1), kind): tier
        for (talker, kind), tier in tiers.items()
        if tier or not any(tiers.values())  # a heading such as `Date:` is no talker
    }
    # Speech that has no text in one talker's turn may be another's words.
    if doubts := [each for each in doubts if each.label != UNTYPED or untyped[_frames(*each[:2])].sum() > 0]:
        named[DOUBT_TIER] = _joined(doubts, duration)
    unpronounced = dict.fromkeys(token.text for tokens in said.values() for token in tokens if not token.readings)
    ending = Interval(duration, duration, "")
    return Alignment({name: [*tier, ending] for name, tier in named.items()}, misfits, list(unpronounced))


def _frames(start: float, end: float) -> slice:
    return slice(max(0, int(start * FRAME_RATE)), max(0, int(end * FRAME_RATE)))


def _passages(turns: Sequence[Turn], duration: float) -> list[tuple[float, float, list[Turn]]]:
    """What is searched as one, and when: a transcript with no times, or those turns of a talker whose margins meet."""
    passages: list[tuple[float, float, list[Turn]]] = []
    for talker, (start, end), turn in sorted((turn.talker, turn.span, turn) for turn in turns if turn.span):
        is_near = passages and passages[-1][2][0].talker == talker and start - MARGIN < passages[-1][1]
        first, last, own = passages.pop() if is_near else (max(0, start - MARGIN), 0, [])
        passages.append((first, min(duration, max(last, end + MARGIN)), [*own, turn]))
    return passages or [(0, duration, list(turns))]


def _steps(turns: list[Turn], tokens: list[Token], frames: slice, mels: np.ndarray, scores: np.ndarray) -> list[Step]:
    """With their edges in seconds. Outside its turns' time stamps, a passage need not account for any speech."""
    scores = scores[frames]
    if stamps := [turn.span for turn in turns if turn.span]:
        scores, floor = scores.copy(), np.full(len(scores), -OUTSIDE_COST)
        for start, end in np.subtract(stamps, frames.start / FRAME_RATE):
            floor[_frames(start, end)] = -np.inf
        scores[:, PAUSE] = np.maximum(scores[:, PAUSE], floor)
    if not (steps := place(tokens, scores) if len(scores) else []):
        return []
    spans = (frames.start + np.array([span for step in steps for span in pairwise(step.edges)])) / FRAME_RATE
    sounds = [x for _, word, *_ in steps for x in ([each.sounds[0] for each in word.phones] if word else "H")]
    moved = np.split(sharpened(spans + FRAME_EDGE, sounds, mels), np.cumsum([len(step.costs) for step in steps]))
    return [step._replace(edges=np.append(own[:, 0], own[-1, 1])) for step, own in zip(steps, moved, strict=False)]


def sharpened(spans: np.ndarray, sounds: Sequence[str], log_mels: np.ndarray) -> np.ndarray:
    """(phones, 2) seconds, each moved to where the sound has changed halfway, but never past a phone's middle."""
    edges, places = np.unique(spans, return_inverse=True)
    vowel_like = spans[[not CLOSED.match(sound) for sound in sounds]]
    is_gradual = np.isin(edges, vowel_like[:, 0]) & np.isin(edges, vowel_like[:, 1])
    reach, origin = np.where(is_gradual, GRADUAL, ABRUPT), frame_times(1)[0]
    middles = np.concatenate([[origin], (edges[1:] + edges[:-1]) / 2, [origin + (len(log_mels) - 1) / FRAME_RATE]])
    firsts, lasts = np.maximum(middles[:-1], edges - reach), np.minimum(middles[1:], edges + reach)
    shares = np.empty(len(edges))
    for block in np.split(np.arange(len(edges)), range(BLOCK, len(edges), BLOCK)):
        frames = ((np.linspace(firsts[block], lasts[block], POINTS) - origin) * FRAME_RATE).clip(0, len(log_mels) - 1)
        below, above, part = log_mels[frames.astype(int)], log_mels[np.ceil(frames).astype(int)], frames[..., None] % 1
        spectra = np.exp(COMPRESSION * (below + part * (above - below)))  # (points, boundaries, bands)
        change = spectra[-1] - spectra[0]
        progress = np.vecdot(spectra - spectra[0], change) / (np.vecdot(change, change) + 1e-9)
        shares[block] = np.trapezoid(1 - progress.clip(0, 1), axis=0) / (POINTS - 1)
    return (firsts + shares * (lasts - firsts)).round(4)[places]


def _left_over(steps: list[Step], tokens: Sequence[Token], since: float, end: float) -> Iterator[Interval]:
    """Between one word and the next: speech that has no text, and text that was not heard."""
    others, following = [], 0
    for step in [*steps, None]:
        if step and not step.word:
            others.append(step.edges)
            continue
        token, until = (step.token, step.edges[0]) if step else (len(tokens), max(since, end))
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

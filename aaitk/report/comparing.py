"""Making two tracks comparable: bringing them into one mouth, and matching their timing."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from aaitk.align.phone_set import base_phone, is_silence
from aaitk.dsp.clock import FRAME_RATE, frame_times
from aaitk.ema.anatomy import TONGUE
from aaitk.ema.palate import Palate
from aaitk.ema.signals import CONSTRICTIONS, signals_of
from aaitk.inference.phone_network import phone_posteriors
from aaitk.io.interval import Interval
from aaitk.io.text import composed
from aaitk.report.scene import Match, Scene
from aaitk.trajectories import Trajectories, unit_of

# In one mouth, a signal's means in two tracks differ by less than this.
SAME_SPEECH_MM, OTHER_SPEECH_MM = 5, 15
WORD_TIER = re.compile(r"(.* - )?(words?|ort(-\w+)?)", re.IGNORECASE)
LEAST_SHARED = 0.6  # of the labels, in two readings of one text
MAX_HEARD_S = 60  # matching by sound takes memory by the square of the length
LEAST_FRAMES, SMOOTHED_FRAMES = 10, 7
MOST_SLOWER = 3.5  # times, of one reading of a text than another
# The distance between matched frames, as a share of that between any two; and of that with one's halves swapped.
SURELY_ALIKE, MOST_UNLIKE = 0.47, 0.82


class Shift(dict[str, float]):
    """The mm that are added to each signal of a track, to bring it into another mouth. Sizes and speeds stay."""

    @classmethod
    def between(cls, track: Trajectories, reference: Trajectories, tolerance_mm: float = SAME_SPEECH_MM) -> "Shift":
        """It gives each signal the reference's mean. It is empty if the two lie in one mouth."""
        own, theirs = _means(track), _means(reference)
        mm = {name: theirs[name] - own[name] for name in own if name in theirs}
        return cls(mm if any(abs(each) > tolerance_mm for each in mm.values()) else {})

    def of(self, signals: Sequence[str]) -> np.ndarray:
        return np.array([self.get(name, 0) for name in signals], np.float32)

    def palate(self, palate: Palate | None) -> Palate | None:
        """Moved with the tongue."""
        moves = [self.of([f"{sensor}_x", f"{sensor}_y"]) for sensor in TONGUE if f"{sensor}_y" in self]
        return replace(palate, points=palate.points + np.mean(moves, axis=0)) if palate and moves else palate

    def remarks(self, subject: str, reference: str) -> list[str]:
        shifted = f"{subject} shifted by up to {max(map(abs, self.values()), default=0):.0f} mm"
        return [f"{shifted}, to the means of {reference}: compare movements, not positions."] * bool(self)


def _means(track: Trajectories) -> dict[str, float]:
    """Of the signals that depend on the mouth. A constriction counts from the palate in any."""
    return {
        name: float(np.nanmean(values))
        for name, values in signals_of(track, 0).items()
        if unit_of(name) == "mm" and name not in CONSTRICTIONS and np.isfinite(values).any()
    }


def compared(scene: Scene, other: Scene, one_mouth: bool = False) -> Scene:
    """`scene` with a second recording, which is brought into its mouth unless the two are known to share one."""
    tracks = [Trajectories(each.predicted, tuple(each.channels), FRAME_RATE) for each in (other, scene)]
    shift = Shift() if one_mouth else Shift.between(tracks[0], tracks[1], OTHER_SPEECH_MM)
    if shift:
        moved = other.predicted + shift.of(other.channels)
        other = replace(other, predicted=moved, palate=shift.palate(other.palate), head=None)
    remarks = [*scene.remarks, *shift.remarks(f"{other.title} is", scene.title)]
    return replace(scene, other=other, match=match(scene, other), remarks=remarks)


def match(first: Scene, second: Scene) -> Match:
    """Which moment of one is which of the other: by their labels if both have them, or else by the phones heard."""
    scenes = first, second
    words = [_spoken(s, [w for t in s.tiers if WORD_TIER.fullmatch(t.name) for w in t.labels]) for s in scenes]
    phones = [_spoken(s, [Interval(a, b, base_phone(label)) for a, b, label in s.phones or []]) for s in scenes]
    if all(words):
        return _by_labels(scenes, words, phones)
    if all(phones) and (found := _by_labels(scenes, phones, [[], []])).doubt == "":
        return found  # if not, the two may only be labelled in different alphabets
    if max(each.end - each.start for each in scenes) > MAX_HEARD_S:
        return Match(None, "sound", f"recordings of over {MAX_HEARD_S} s are matched only by their words' labels")
    return _by_sound(scenes)


def _spoken(scene: Scene, labels: Sequence[Interval]) -> list[Interval]:
    """Those within the scene, without pauses, letter case or punctuation."""
    return [
        Interval(start, end, re.sub(r"\W", "", composed(label).casefold()) or label)
        for start, end, label in sorted(labels)
        if scene.start < (start + end) / 2 < scene.end and not is_silence(label)
    ]


def _paired(first: Sequence[Interval], second: Sequence[Interval]) -> list[tuple[Interval, Interval]]:
    places = equal_pairs([each.label for each in first], [each.label for each in second])
    return [(first[own], second[theirs]) for own, theirs in places]


def _by_labels(scenes: Sequence[Scene], words: list[list[Interval]], phones: list[list[Interval]]) -> Match:
    """The edges of each word that both have, and of each phone that both have in it."""
    pairs, knots = _paired(*words), []
    for own, theirs in pairs:
        within = zip(phones, (own, theirs), strict=True)
        inner = _paired(*([each for each in said if word.start <= each.start < word.end] for said, word in within))
        edges = [edge for one, other in inner for edge in ((one.start, other.start), (one.end, other.end))]
        knots.append((own.start, theirs.start))
        knots += [(a, b) for a, b in edges if own.start < a < own.end and theirs.start < b < theirs.end]
        knots.append((own.end, theirs.end))
    counts = list(map(len, words))
    doubt = f"they share only {len(pairs)} of their {counts[0]} and {counts[1]} words"
    return Match(_bounded(scenes, knots), "labels", doubt * (2 * len(pairs) < LEAST_SHARED * sum(counts)))


def _by_sound(scenes: Sequence[Scene]) -> Match:
    """Dynamic time warping of the phones' probabilities, which no voice changes much. Pauses are left out of it."""
    heard = [phone_posteriors(each.audio.astype(np.float32)) for each in scenes]
    spoken = [np.flatnonzero(each[:, 0] < 0.5) for each in heard]
    if min(map(len, spoken)) < LEAST_FRAMES:
        return Match(None, "sound", "one of them seems to hold no speech")
    first, second = (np.sqrt(each[frames]) for each, frames in zip(heard, spoken, strict=True))
    distances = 1 - first @ second.T
    own, theirs = warping_path(distances).T
    # The path is a staircase, which would put steps into smooth curves.
    matches = np.pad(np.bincount(own, theirs) / np.bincount(own), SMOOTHED_FRAMES // 2, "reflect", reflect_type="odd")
    matches = np.convolve(matches, np.full(SMOOTHED_FRAMES, 1 / SMOOTHED_FRAMES), "valid")
    times = [scene.start + frame_times(each[-1] + 1)[each] for scene, each in zip(scenes, spoken, strict=True)]
    knots = _bounded(scenes, np.column_stack([times[0], np.interp(matches, np.arange(len(second)), times[1])]))
    if max(distances.shape) > MOST_SLOWER * min(distances.shape):
        return Match(knots, "sound", "they hold {:.1f} and {:.1f} s of speech".format(*np.divide(distances.shape, 100)))
    matched, swapped = distances[own, theirs], np.roll(distances, len(second) // 2, axis=1)
    is_unlike = matched.mean() > SURELY_ALIKE * distances.mean()
    is_unlike = is_unlike and matched.sum() > MOST_UNLIKE * swapped[tuple(warping_path(swapped).T)].sum()
    return Match(knots, "sound", "they do not sound like the same words" * bool(is_unlike))


def _bounded(scenes: Sequence[Scene], knots: np.ndarray | list[tuple[float, float]]) -> np.ndarray:
    """From both starts to both ends, and never backward, though two talkers' words may overlap."""
    starts, ends = [each.start for each in scenes], [each.end for each in scenes]
    return np.maximum.accumulate(np.array([starts, *knots, ends]).clip(starts, ends))


def warping_path(distances: np.ndarray) -> np.ndarray:
    """(steps, 2) rising pairs of frames, from one corner of the (frames, other frames) distances to the other.

    It is the path with the least sum of distances, on which a diagonal step counts once.
    """
    totals = np.full(np.add(distances.shape, 1), np.inf, np.float32)
    totals[0, 0] = 0
    for row, own in enumerate(distances):
        entered = own + np.minimum(totals[row, :-1], totals[row, 1:])
        # A run along the row costs a difference of running sums, so the best of all runs needs no loop.
        running = own.cumsum(dtype=float)
        totals[row + 1, 1:] = running + np.minimum.accumulate(entered - running)
    path = [distances.shape]
    while path[-1] != (1, 1):
        row, column = path[-1]
        path.append(min((row - 1, column - 1), (row - 1, column), (row, column - 1), key=totals.__getitem__))
    return np.array(path[::-1]) - 1


def equal_pairs(first: Sequence[str], second: Sequence[str]) -> list[tuple[int, int]]:
    """The places of the most labels that both have in one order. Of two like labels, the one in like company wins."""
    same = np.pad(np.array(first, str)[:, None] == np.array(second, str), 1).astype(np.int8)
    gains = same[1:-1, 1:-1] * (4 + same[:-2, :-2] + same[2:, 2:])
    totals = np.zeros(np.add(gains.shape, 1), np.int32)
    for row, own in enumerate(gains):
        totals[row + 1, 1:] = np.maximum.accumulate(np.maximum(totals[row, 1:], totals[row, :-1] + own))
    pairs, (row, column) = [], gains.shape
    while row and column:
        if totals[row, column] == totals[row - 1, column]:
            row -= 1
        elif totals[row, column] == totals[row, column - 1]:
            column -= 1
        else:
            row, column = row - 1, column - 1
            pairs.append((row, column))
    return pairs[::-1]

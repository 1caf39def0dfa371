"""Faults that show across a speaker's utterances: coils that came loose or were glued on again, and a moving head."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from aaitk.dsp.indices import at_most, runs, spread
from aaitk.ema.anatomy import TONGUE, anatomy_doubts, articulators, centre, misplacement, size_doubt
from aaitk.ema.quality.findings import THROUGHOUT, Finding, Kind
from aaitk.io.sweep import ARTICULATORS

PIECE_S = 4  # an utterance of twice this length or more is cut up, since a coil may come off within it
BLOCK_S = 0.5
MIN_PIECES = 5  # to know how much a sensor's position varies
PLACING_MM = 6  # standard deviation of a sound coil's distance from its place in the usual mouth, on each axis
MOST_SEEDS = 200  # positions that are tried as the middle of a group
MOST_NOISE_MM = 4  # from piece to piece; more is a coil that comes and goes
CHANGES_QUARTILE = 0.45  # of the distance between two normal samples, in standard deviations
MIN_SPREAD_MM = 0.7  # a sensor that hardly varies is not held to that standard
DISPLACED_MM, DISPLACED_BLOCK_MM, DISPLACED_SPREADS = 8, 20, 6
STEP_MM, STEP_SPREADS, STEP_WINDOW = 4, 4, 8  # the window is so many utterances on each side
HEAD_MM, HEAD_MIN_BLOCKS = 2.5, 16
DIRECTIONS = (("back", "forward"), ("down", "up"), ("sideways", "sideways"))


@dataclass(frozen=True)
class Whereabouts:
    """Each sensor's median positions in the equal parts of one utterance, in mm; NaN where it was not measured."""

    duration: float  # seconds
    pieces: dict[str, np.ndarray]  # (pieces, 3)
    blocks: dict[str, np.ndarray]  # (blocks, 3), from shorter parts
    start: float  # the first sample's time


def piece_centres(path: np.ndarray, rate: float) -> np.ndarray:
    """(pieces, 3) from (samples, 3)."""
    return np.array([centre(piece) for piece in np.array_split(path, _part_count(len(path) / rate, PIECE_S))])


def block_centres(path: np.ndarray, rate: float) -> np.ndarray:
    """(blocks, 3) from (samples, 3); NaN for a block with a gap."""
    if not len(path):
        return np.full((1, 3), np.nan)
    count = _part_count(len(path) / rate, BLOCK_S)
    starts = np.arange(count) * len(path) // count
    return np.median(path[starts[:, None] + np.arange(len(path) // count)], axis=1)


class Placement:
    """Where one speaker's coils sit, from utterance to utterance. Those `held_out` have no say in what is usual."""

    def __init__(self, speaker: str, utterances: Mapping[str, Whereabouts], held_out: Collection[str]) -> None:
        self.speaker, self.names = speaker, list(utterances)
        self.durations = [each.duration for each in utterances.values()]
        self.starts = [each.start for each in utterances.values()]
        pieces, blocks = ([_part_count(each, part_s) for each in self.durations] for part_s in (PIECE_S, BLOCK_S))
        # The parts of all utterances lie in one array for each sensor.
        self.pieces = _stacked([each.pieces for each in utterances.values()], pieces)
        self.blocks = _stacked([each.blocks for each in utterances.values()], blocks)
        self.utterance_of_piece = np.repeat(np.arange(len(pieces)), pieces)
        firsts = np.cumsum(pieces) - pieces
        self.piece_of_block = np.concatenate([a + spread(b, c) for a, b, c in zip(firsts, pieces, blocks, strict=True)])
        self.utterance_of_block = self.utterance_of_piece[self.piece_of_block]
        self.is_standard = np.array([name not in held_out for name in self.names])[self.utterance_of_piece]
        self.centres = {
            sensor: np.array([centre(own) for own in np.split(rows, firsts[1:])])
            for sensor, rows in self.pieces.items()
        }

    def findings(self) -> Iterator[Finding]:
        yield from self._other_units()
        homes = {sensor: self._home(sensor) for sensor in self.pieces}
        for doubt in anatomy_doubts({sensor: centre(self.pieces[sensor][home]) for sensor, home in homes.items()}):
            yield Finding(Kind.GEOMETRY, self.speaker, doubt.detail, doubt.sensor, THROUGHOUT)
        for sensor, home in homes.items():
            displaced = list(self._displaced(sensor, home))
            yield from displaced
            yield from self._steps(sensor, {finding.subject for finding in displaced})
        yield from self._head_movement()

    def _other_units(self) -> Iterator[Finding]:
        """Utterances in a wrong unit, of a speaker who has others in the right one. They are then left out."""
        mouths = [{name: rows[place] for name, rows in self.centres.items()} for place in range(len(self.names))]
        doubts = {place: size_doubt(mouth) for place, mouth in enumerate(mouths) if len(articulators(mouth)) > 1}
        if all(doubts.values()):
            return
        for place, doubt in doubts.items():
            if doubt:
                for sensor in self.pieces:
                    self.pieces[sensor][self.utterance_of_piece == place] = np.nan
                    self.blocks[sensor][self.utterance_of_block == place] = np.nan
                yield Finding(Kind.GEOMETRY, self.names[place], doubt.detail, unusable=THROUGHOUT)

    def _home(self, sensor: str) -> np.ndarray:
        """(pieces,) bool: those in which the coil is where it belongs.

        Anatomy chooses among the places that the coil has had. How common each is counts only between likely ones.
        """
        standard = self.is_standard & np.isfinite(self.pieces[sensor][:, 0])
        places = _places(self.pieces[sensor], standard)
        if len(places) < 2:
            return standard
        mouths = [{name: centre(rows[place]) for name, rows in self.pieces.items()} for place in places]
        possible = [not any(doubt.sensor in ("", sensor) for doubt in anatomy_doubts(mouth)) for mouth in mouths]
        if all(possible) and standard.sum() < MIN_PIECES:
            return standard
        misplacements = np.array([misplacement(sensor, mouth) for mouth in mouths])
        log_odds = np.log([place.sum() for place in places]) - (misplacements / PLACING_MM) ** 2 / 2
        return places[max(range(len(places)), key=lambda number: (possible[number], log_odds[number]))]

    def _displaced(self, sensor: str, home: np.ndarray) -> Iterator[Finding]:
        """Stretches that lie far from home, in mm and for this speaker. Their blocks are then left out."""
        pieces, blocks = self.pieces[sensor], self.blocks[sensor]
        if not home.any():
            return
        usual = centre(pieces[home])
        pieces, offsets = pieces - usual, blocks - usual
        far = _is_far(pieces, _spread(pieces[home]), DISPLACED_MM, DISPLACED_SPREADS)
        if home.sum() == (self.is_standard & np.isfinite(pieces[:, 0])).sum() < MIN_PIECES:
            far[:] = False  # too few to judge by, unless anatomy has told them apart
        in_far_piece = far[self.piece_of_block]
        offsets[in_far_piece] = pieces[self.piece_of_block[in_far_piece]]
        at_home = _spread(offsets[home[self.piece_of_block]])
        stray = in_far_piece | _is_far(offsets, at_home, DISPLACED_BLOCK_MM, DISPLACED_SPREADS)
        for place in np.unique(self.utterance_of_block[stray]):
            own = np.flatnonzero(self.utterance_of_block == place)
            bad = np.convolve(stray[own], np.ones(3))[1:-1] > 0  # the coil may be on its way in the blocks beside
            stretches = tuple((a, b) for a, b in np.array(runs(bad)) * self.durations[place] / len(own))
            detail = f"{_describe(centre(offsets[own[stray[own]]]))}, from its usual place"
            detail += "" if bad.all() else f", first at {self.starts[place] + stretches[0][0]:.1f} s"
            blocks[own[bad]] = np.nan
            yield Finding(Kind.DISPLACED, self.names[place], detail, sensor, stretches)

    def _steps(self, sensor: str, displaced: Collection[str]) -> Iterator[Finding]:
        """Lasting changes of position, with the utterances taken in the order of their names."""
        measured = np.unique(self.utterance_of_piece[np.isfinite(self.pieces[sensor][:, 0])])
        centres, names = self.centres[sensor][measured], [self.names[place] for place in measured]
        steps = dict(_window_steps(centres))
        # A coil that is off for good, or was until it was mended, makes a step however near the end that is.
        changes = np.flatnonzero(np.diff([name in displaced for name in names])) + 1
        if len(changes) == 1 and len(displaced) > 1:
            first = int(changes[0])
            steps = {place: step for place, step in steps.items() if abs(place - first) >= STEP_WINDOW}
            steps[first] = centre(centres[first:][:STEP_WINDOW]) - centre(centres[:first][-STEP_WINDOW:])
        for place, step in sorted(steps.items()):
            yield Finding(Kind.STEP, names[place], f"moves {_describe(step)}, from here on", sensor)

    def _head_movement(self) -> Iterator[Finding]:
        """Movement that every pair of sensors shares. The jaw takes all but the upper lip up and down with it."""
        standard = self.is_standard[self.piece_of_block]
        blocks = {name: rows[standard] for name, rows in self.blocks.items() if name in ARTICULATORS}
        blocks = {name: rows for name, rows in blocks.items() if np.isfinite(rows[:, 0]).sum() >= HEAD_MIN_BLOCKS}
        if not 0 < len(blocks.keys() & TONGUE) < len(blocks) and not {"UL", "LI"} <= blocks.keys():
            return
        offsets = [rows - np.nanmean(rows, axis=0) for rows in blocks.values()]
        products = [first * second for first, second in combinations(offsets, 2)]
        shared = np.min(
            [np.nansum(each, axis=0) / np.maximum(1, np.isfinite(each).sum(axis=0)) for each in products], axis=0
        )
        millimetres = np.sqrt(np.maximum(shared, 0) @ [1, "UL" in blocks, 1])
        if millimetres > HEAD_MM:
            detail = f"all sensors sway together by {millimetres:.0f} mm: correct for head movement"
            yield Finding(Kind.HEAD, self.speaker, detail)


def _part_count(duration: float, part_s: float) -> int:
    return max(1, int(duration / part_s))


def _stacked(utterances: Sequence[Mapping[str, np.ndarray]], counts: Sequence[int]) -> dict[str, np.ndarray]:
    """Sensor -> (all parts, 3), NaN where an utterance lacks it."""
    gaps = [np.full((count, 3), np.nan) for count in counts]
    return {
        sensor: np.concatenate([own.get(sensor, gap) for own, gap in zip(utterances, gaps, strict=True)], dtype=float)
        for sensor in dict.fromkeys(sensor for own in utterances for sensor in own)
    }


def _places(positions: np.ndarray, chosen: np.ndarray) -> list[np.ndarray]:
    """The `chosen` of (pieces, 3) positions in groups that lie far apart, as (pieces,) bool, the largest first."""
    places, left = [], chosen.copy()
    # A group seems narrower than it is until it has grown, so changes between neighbours give a least width.
    changes = np.abs(np.diff(positions[chosen], axis=0))
    noise = np.quantile(changes, 0.25, axis=0) / CHANGES_QUARTILE if len(changes) >= MIN_PIECES else 0
    least = np.minimum(noise, MOST_NOISE_MM)
    while left.any():
        seeds = positions[left][at_most(left.sum(), MOST_SEEDS)]
        near = np.linalg.norm(positions - seeds[:, None], axis=2) <= DISPLACED_MM
        place = left & near[(near & left).sum(axis=1).argmax()]
        for _ in range(3):  # the group grows to its natural width
            offsets = positions - centre(positions[place])
            width = np.maximum(least, _spread(offsets[place]))
            place |= left & ~_is_far(offsets, width, DISPLACED_MM, DISPLACED_SPREADS)
        places.append(place)
        left &= ~place
    return sorted(places, key=lambda place: (-place.sum(), place.argmax()))


def _window_steps(centres: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Of (utterances, 3) positions: the first utterance after each step, and the (3,) step."""
    if len(centres) < 2 * STEP_WINDOW:
        return
    windows = np.lib.stride_tricks.sliding_window_view(centres, STEP_WINDOW, axis=0)
    medians, means = np.median(windows, axis=2), windows.mean(axis=2)
    steps = medians[STEP_WINDOW:] - medians[:-STEP_WINDOW]
    large = _is_far(steps, _spread(np.diff(centres, axis=0) / np.sqrt(2)), STEP_MM, STEP_SPREADS)
    # The medians say whether there is a step; the means, which peak more sharply, say where.
    sharpness = np.linalg.norm(means[STEP_WINDOW:] - means[:-STEP_WINDOW], axis=1)
    for place in np.flatnonzero(large):
        first = max(0, place - STEP_WINDOW + 1)
        if first + sharpness[first : place + STEP_WINDOW].argmax() == place:
            # The windows stop short of the ends, where the step may lie.
            cut = _best_cut(centres[place : place + 2 * STEP_WINDOW]) if place in (0, len(steps) - 1) else STEP_WINDOW
            yield int(place) + cut, steps[place]


def _best_cut(centres: np.ndarray) -> int:
    """Where to cut (utterances, 3) positions so that each part lies closest to its own median."""
    parts = [np.split(centres, [cut]) for cut in range(1, len(centres))]
    return 1 + int(np.argmin([sum(np.abs(part - centre(part)).sum() for part in both) for both in parts]))


def _spread(offsets: np.ndarray) -> np.ndarray:
    """(3,) standard deviations, from the median absolute offset, which outliers do not inflate."""
    return np.maximum(MIN_SPREAD_MM, 1.4826 * centre(np.abs(offsets)))


def _is_far(offsets: np.ndarray, spread: np.ndarray, millimetres: float, spreads: float) -> np.ndarray:
    return (np.linalg.norm(offsets, axis=1) > millimetres) & (np.linalg.norm(offsets / spread, axis=1) > spreads)


def _describe(offset: np.ndarray) -> str:
    axis = int(np.abs(offset).argmax())
    return f"{np.linalg.norm(offset):.0f} mm, mostly {DIRECTIONS[axis][int(offset[axis] > 0)]}"

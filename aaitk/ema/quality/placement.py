"""Faults that show across a speaker's utterances: coils that came loose or were glued on again, and a moving head."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import combinations, compress
from typing import NamedTuple

import numpy as np

from aaitk.dsp.indices import at_most, runs, spread
from aaitk.ema import anatomy
from aaitk.ema.anatomy import Centres, anatomy_doubts, articulators, centre, misplacement
from aaitk.ema.quality.findings import THROUGHOUT, Finding, Kind, QualityReport
from aaitk.io.sweep import ARTICULATORS

PIECE_S = 4  # an utterance of twice this length or more is cut up, since a coil may come off within it
BLOCK_S = 0.5
MEDIAN_HZ = 50  # enough to know a median
MIN_PIECES = 5  # to know how much a sensor's position varies
MOST_SEEDS = 200  # positions that are tried as the middle of a group
MOST_NOISE_MM = 4  # from piece to piece; more is a coil that comes and goes
CHANGES_QUARTILE = 0.45  # of the distance between two normal samples, in standard deviations
MIN_SPREAD_MM = 0.7  # a sensor that hardly varies is not held to that standard
DISPLACED_MM, DISPLACED_BLOCK_MM, DISPLACED_SPREADS = 8, 20, 6
STEP_SHARE = 0.9  # of the pieces, which must lie on their own side of a step
STEP_MM, STEP_PIECES = 4, 16  # a smaller step, or one among fewer pieces, may be a change of speech
LARGE_STEP_MM = 10  # which is no such change
ALONG = (0.4, 2.5)  # times as far as a coil, for another to have gone along with it
LATE_SHARE = 0.15  # of a visit: a coil that lies elsewhere only in so short an end of it has come off
SAME_PLACE_MM = 6  # a coil's median position varies at least so much with what is said
MOST_ASTRAY = 0.25  # of one visit's recordings
HEAD_MM, HEAD_MIN_BLOCKS = 2.5, 16
DIRECTIONS = (("back", "forward"), ("down", "up"), ("sideways", "sideways"))


class Whereabouts(NamedTuple):
    """Each sensor's median positions in the equal parts of one utterance, in mm; NaN where it was not measured."""

    duration: float  # seconds
    pieces: dict[str, np.ndarray]  # (pieces, 3)
    blocks: dict[str, np.ndarray]  # (blocks, 3), from shorter parts
    start: float  # the first sample's time


class Step(NamedTuple):
    """A lasting change of one coil's place, with the utterances taken in the order of their names."""

    later: np.ndarray  # (pieces,) bool
    first: str  # the utterance
    detail: str
    size: float  # mm
    others: float  # the most that another coil moves there, in mm


def part_centres(paths: np.ndarray, rate: float, part_s: float, least_share: float = 0) -> np.ndarray:
    """(sensors, 3, parts) medians of (sensors, 3, samples); NaN where under `least_share` of a part was measured."""
    samples = paths.shape[2]
    if not samples:
        return np.full((len(paths), 3, 1), np.nan)
    count = _part_count(samples / rate, part_s)
    within = np.arange(0, samples // count, max(1, int(rate / MEDIAN_HZ)))
    parts = np.sort(paths.take(np.arange(count)[:, None] * samples // count + within, axis=2))  # gaps come last
    measured = np.isfinite(parts[:, :1]).sum(axis=3, keepdims=True)
    return np.take_along_axis(parts, np.where(measured < least_share * len(within), -1, measured // 2), 3)[..., 0]


class Placement:
    """Where one speaker's coils sit, from utterance to utterance. Those `held_out` have no say in what is usual."""

    def __init__(self, speaker: str, utterances: Mapping[str, Whereabouts], held_out: Collection[str]) -> None:
        self.speaker, self.names = speaker, list(utterances)
        self.durations, own_pieces, own_blocks, self.starts = zip(*utterances.values(), strict=True)
        pieces, blocks = ([_part_count(each, part_s) for each in self.durations] for part_s in (PIECE_S, BLOCK_S))
        self.pieces, self.blocks = _stacked(own_pieces, pieces), _stacked(own_blocks, blocks)  # of all utterances
        self.utterance_of_piece = np.repeat(np.arange(len(pieces)), pieces)
        firsts = np.cumsum(pieces) - pieces
        self.piece_of_block = np.concatenate([a + spread(b, c) for a, b, c in zip(firsts, pieces, blocks, strict=True)])
        self.utterance_of_block = self.utterance_of_piece[self.piece_of_block]
        self.is_standard = np.array([name not in held_out for name in self.names])[self.utterance_of_piece]
        self.elsewhere: dict[int, set[str]] = {}  # an utterance's number -> the sensors far from their places
        self.stepped: dict[str, bool] = {}  # sensor with a large step -> whether another stepped too
        self.centres = {
            sensor: np.array([centre(own) if len(own) > 1 else own[0] for own in np.split(rows, firsts[1:])])
            for sensor, rows in self.pieces.items()
        }

    def report(self, faults: Sequence[Finding] = ()) -> QualityReport:
        """With the `faults` that were found in single recordings."""
        found = self._findings() if self.pieces.keys() & ARTICULATORS else ()  # points in pictures do not come off
        durations = dict(zip(self.names, self.durations, strict=True))
        return QualityReport([*faults, *found], {self.speaker: durations}, {self.speaker: self.centres})

    def may_be_several(self) -> bool:
        """After the `report`: whether coils that lie elsewhere may as well be sound coils in another mouth.

        Coils come loose by as little as mouths differ. So unless anatomy blames the coil, the others must have stayed
        in their places, and most recordings must agree on those, or else lie on either side of one step.
        """
        if not self.elsewhere or (self.stepped and not any(self.stepped.values())):
            return any(self.stepped.values())
        centres = {sensor: rows for sensor, rows in self.centres.items() if sensor in ARTICULATORS}
        offsets = np.array([np.linalg.norm(rows - centre(rows), axis=1) for rows in centres.values()])
        is_settled = (offsets > DISPLACED_MM).any(axis=0).mean() <= MOST_ASTRAY
        usual = np.nanmax(np.delete(offsets, list(self.elsewhere), axis=1), initial=SAME_PLACE_MM)
        for place, sensors in self.elsewhere.items():
            blamed = {doubt.sensor for doubt in anatomy_doubts({name: own[place] for name, own in centres.items()})}
            moved = sensors | set(compress(centres, offsets[:, place] > usual))
            if sensors - blamed and (len(moved - blamed) > 1 or not is_settled):
                return True
        return False

    def _findings(self) -> Iterator[Finding]:
        yield from self._other_units()
        steps = {sensor: step for sensor in self.pieces if (step := self._step(sensor))}
        large = {sensor: step for sensor, step in steps.items() if step.size > LARGE_STEP_MM}
        self.stepped = {sensor: step.others > max(DISPLACED_MM, ALONG[0] * step.size) for sensor, step in large.items()}
        wrong = dict.fromkeys(self.pieces, np.zeros_like(self.is_standard))
        wrong |= {sensor: self._wrong_side(sensor, step.later) for sensor, step in large.items()}
        homes = {sensor: self._home(sensor, wrong[sensor]) for sensor in self.pieces}
        usual = {sensor: centre(self.pieces[sensor][home]) for sensor, home in homes.items()}
        for doubt in anatomy_doubts(usual):
            yield Finding(Kind.GEOMETRY, self.speaker, doubt.detail, doubt.sensor, THROUGHOUT)
        for sensor, home in homes.items():
            if sensor in large and not wrong[sensor].any():
                yield from self._both_sides(sensor, large[sensor])
            elif home.any():
                yield from self._displaced(sensor, home, wrong[sensor], usual)
            if sensor in steps:
                yield Finding(Kind.STEP, steps[sensor].first, f"moves {steps[sensor].detail}, from here on", sensor)
        yield from self._head_movement()

    def _other_units(self) -> Iterator[Finding]:
        """Utterances in a wrong unit, of a speaker who has others in the right one. They are then left out."""
        mouths = [{name: rows[place] for name, rows in self.centres.items()} for place in range(len(self.names))]
        doubts = {n: anatomy.size_doubt(mouth) for n, mouth in enumerate(mouths) if len(articulators(mouth)) > 1}
        for place, doubt in () if all(doubts.values()) else doubts.items():
            if doubt:
                for sensor in self.pieces:
                    self.pieces[sensor][self.utterance_of_piece == place] = np.nan
                    self.blocks[sensor][self.utterance_of_block == place] = np.nan
                yield Finding(Kind.GEOMETRY, self.names[place], doubt.detail, unusable=THROUGHOUT)

    def _standard(self, sensor: str) -> np.ndarray:
        return self.is_standard & np.isfinite(self.pieces[sensor][:, 0])

    def _mouth(self, chosen: np.ndarray) -> dict[str, np.ndarray]:
        return {name: centre(rows[chosen]) for name, rows in self.pieces.items()}

    def _step(self, sensor: str) -> Step | None:
        """The clearest one, if the coil took it alone and never took it back."""
        standard, places = self._standard(sensor), np.arange(len(self.is_standard))
        rows = self.pieces[sensor][standard]
        if len(rows) < MIN_PIECES or not 1 < (cut := _best_cut(rows)) < len(rows) - 1:
            return None
        later = places >= places[standard][cut]
        before, after = self._mouth(standard & ~later), self._mouth(standard & later)
        moves = {name: (after[name] - before[name])[None] for name in before}
        sizes = {name: float(np.nan_to_num(np.linalg.norm(move))) for name, move in moves.items()}
        is_after = (self.pieces[sensor] - (before[sensor] + after[sensor]) / 2) @ moves[sensor][0] > 0
        later |= is_after & (places > places[standard][cut - 1])  # pieces held out between the two sides
        is_large = (size := sizes.pop(sensor)) > (STEP_MM if len(rows) >= STEP_PIECES else LARGE_STEP_MM)
        if not (is_large and np.mean((is_after == later)[standard]) >= STEP_SHARE and _is_alone(sensor, moves)[0]):
            return None
        first = self.names[self.utterance_of_piece[later.argmax()]]
        return Step(later, first, _describe(moves[sensor][0]), size, max(sizes.values(), default=0))

    def _wrong_side(self, sensor: str, later: np.ndarray) -> np.ndarray:
        """(pieces,) bool: the side of a step on which the coil is out of its place; none, if that cannot be known."""
        standard, sides = self._standard(sensor), (~later, later)
        mouths = [self._mouth(standard & side) for side in sides]
        possible, away = [_is_possible(sensor, mouth) for mouth in mouths], [misplacement(sensor, m) for m in mouths]
        if possible[0] != possible[1]:
            return sides[possible[0]]
        if max(away) > anatomy.WELL_PLACED_MM and abs(away[0] - away[1]) > anatomy.CLEARLY_NEARER_MM:
            return sides[away[1] > away[0]]
        return later & (later[standard].mean() <= LATE_SHARE)

    def _both_sides(self, sensor: str, step: Step) -> Iterator[Finding]:
        for side, word in ((~step.later, "before"), (step.later, "after")):
            for place, stretches in self._stretches(sensor, side[self.piece_of_block]):
                detail = f"{word} a step of {step.detail}, in {step.first}"
                yield Finding(Kind.TWO_PLACES, self.names[place], detail, sensor, stretches)

    def _home(self, sensor: str, wrong: np.ndarray) -> np.ndarray:
        """(pieces,) bool: those in which the coil is in the commonest of its places that anatomy allows."""
        standard = self._standard(sensor) & ~wrong
        if len(places := _places(self.pieces[sensor], standard)) < 2:
            return standard
        possible = [place for place in places if _is_possible(sensor, self._mouth(place))]
        if len(possible) == len(places) and standard.sum() < MIN_PIECES:
            return standard
        likely = [place for place in possible if misplacement(sensor, self._mouth(place)) <= anatomy.WELL_PLACED_MM]
        return (likely or possible or places)[0]

    def _displaced(self, sensor: str, home: np.ndarray, wrong: np.ndarray, usual: Centres) -> Iterator[Finding]:
        """Where the coil lies far from home, in mm and for this speaker, and no other has gone along with it."""
        pieces = {name: rows - usual[name] for name, rows in self.pieces.items()}
        blocks = {name: rows - usual[name] for name, rows in self.blocks.items()}
        far = _is_far(pieces[sensor], _spread(pieces[sensor][home]), DISPLACED_MM, DISPLACED_SPREADS)
        if home.sum() == self._standard(sensor).sum() < MIN_PIECES:
            far[:] = False  # too few to judge by, unless anatomy has told them apart
        for place in self.utterance_of_piece[far | wrong]:
            self.elsewhere.setdefault(place, set()).add(sensor)
        lasting = ((wrong & np.isfinite(pieces[sensor][:, 0])) | (far & _is_alone(sensor, pieces)))[self.piece_of_block]
        offsets = np.where(lasting[:, None], pieces[sensor][self.piece_of_block], blocks[sensor])
        brief = _is_far(offsets, _spread(offsets[home[self.piece_of_block]]), DISPLACED_BLOCK_MM, DISPLACED_SPREADS)
        stray = lasting | (brief & _is_alone(sensor, blocks))
        # The coil may be on its way in the blocks beside, and off for nearly half of a piece that seems sound.
        bad = self._widened(stray, 1) | self._widened(lasting, round(PIECE_S / BLOCK_S / 2))
        for place, stretches in self._stretches(sensor, bad):
            detail = f"{_describe(centre(offsets[stray & (self.utterance_of_block == place)]))}, from its usual place"
            detail += f", first at {self.starts[place] + stretches[0][0]:.1f} s" if stretches[0][0] else ""
            yield Finding(Kind.DISPLACED, self.names[place], detail, sensor, stretches)

    def _widened(self, chosen: np.ndarray, reach: int) -> np.ndarray:
        """(blocks,) bool: with so many on each side, in the same utterance."""
        places = np.arange(len(chosen)) + reach * self.utterance_of_block  # which keeps the utterances apart
        return np.isin(places, places[chosen][:, None] + np.arange(-reach, reach + 1))

    def _stretches(self, sensor: str, bad: np.ndarray) -> Iterator[tuple[int, tuple[tuple[float, float], ...]]]:
        """Each utterance that has `bad` blocks, and their seconds. They are then left out."""
        self.blocks[sensor][bad] = np.nan
        for place in np.unique(self.utterance_of_block[bad]):
            own = bad[self.utterance_of_block == place]
            yield place, tuple((a, b) for a, b in np.array(runs(own)) / len(own) * self.durations[place])

    def _head_movement(self) -> Iterator[Finding]:
        """Movement that every pair of sensors shares. The jaw takes all but the upper lip up and down with it."""
        standard = self.is_standard[self.piece_of_block]
        blocks = {name: rows[standard] for name, rows in self.blocks.items() if name in ARTICULATORS}
        blocks = {name: rows for name, rows in blocks.items() if np.isfinite(rows[:, 0]).sum() >= HEAD_MIN_BLOCKS}
        if not 0 < len(blocks.keys() & anatomy.TONGUE) < len(blocks) and not {"UL", "LI"} <= blocks.keys():
            return
        offsets = [rows - np.nanmean(rows, axis=0) for rows in blocks.values()]
        products = [first * second for first, second in combinations(offsets, 2)]
        shared = (np.nansum(products, axis=1) / np.maximum(1, np.isfinite(products).sum(axis=1))).min(axis=0)
        millimetres = np.sqrt(np.maximum(shared, 0) @ [1, "UL" in blocks, 1])
        if millimetres > HEAD_MM:
            detail = f"all sensors sway together by {millimetres:.0f} mm, so head movement has not been removed"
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


def _best_cut(centres: np.ndarray) -> int:
    """Where to cut (n, 3) positions so that each part lies closest to its own mean. A wild one counts as 20 mm off."""
    offsets, before = np.clip(centres - centre(centres), -20, 20), np.arange(1, len(centres))
    sums = np.cumsum(offsets - offsets.mean(axis=0), axis=0)[:-1]
    return 1 + int(np.argmax((sums**2).sum(axis=1) / (before * before[::-1])))


def _is_possible(sensor: str, mouth: Centres) -> bool:
    return not any(doubt.sensor in ("", sensor) for doubt in anatomy_doubts(mouth))


def _is_alone(sensor: str, offsets: Mapping[str, np.ndarray]) -> np.ndarray:
    """(n,) bool, from each sensor's (n, 3) offsets. A mouth takes a neighbour along; far out, it takes half of all."""
    own, squares = offsets[sensor], (offsets[sensor] ** 2).sum(axis=1)
    along = [(other * own).sum(axis=1) for name, other in offsets.items() if name != sensor]
    companions = sum((ALONG[0] * squares < each) & (each < ALONG[1] * squares) for each in along)
    return companions < np.where(squares > anatomy.OUT_OF_PLACE_MM**2, max(1, len(along) / 2), 1)


def _spread(offsets: np.ndarray) -> np.ndarray:
    """(3,) standard deviations, from the median absolute offset, which outliers do not inflate."""
    return np.maximum(MIN_SPREAD_MM, 1.4826 * centre(np.abs(offsets)))


def _is_far(offsets: np.ndarray, spread: np.ndarray, millimetres: float, spreads: float) -> np.ndarray:
    return (np.linalg.norm(offsets, axis=1) > millimetres) & (np.linalg.norm(offsets / spread, axis=1) > spreads)


def _describe(offset: np.ndarray) -> str:
    axis = int(np.abs(offset).argmax())
    return f"{np.linalg.norm(offset):.0f} mm, mostly {DIRECTIONS[axis][int(offset[axis] > 0)]}"

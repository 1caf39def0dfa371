"""The score that needs no EMA: how well consonants' movements tell their places apart across talkers.

A and B are one talker's tokens of two classes, and X is another talker's token of A's class. It is an error if X lies
nearer to B than to A, and half an error if it lies equally near.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import permutations

import numpy as np

from aaitk.data.recording import Labels, Recording
from aaitk.ema.mouth import Mouth, moments
from aaitk.errors import AaitkError, logger, option
from aaitk.io.interval import Interval
from aaitk.measures.gestures import BODY, DORSUM, LIPS, TIP, alphabet_of, gestures_by_place
from aaitk.scoring.summary import Abx, printable
from aaitk.trajectories import Trajectories

PLACE_NAMES = {LIPS: "labial", TIP: "coronal", BODY: "palatal", DORSUM: "dorsal"}
POINTS = np.linspace(0.1, 0.9, 5)  # of a token's duration
MOST_TOKENS = 100  # of one talker and class
MOST_TALKER_PAIRS = 200
TOO_FEW = "ABX needs two talkers' consonants at two places; check the labels' tier and alphabet"


class PlaceTokens:
    """Each recording may have several tracks, predicted and measured, which are then judged on the same tokens."""

    def __init__(self, labels: Mapping[Recording, Labels | None], tier: str | None, alphabet: str | None) -> None:
        self.unlabelled: dict[str, str] = {}  # each with the cause
        self._labels: dict[Recording, list[Interval]] = {}
        for recording, own in labels.items():
            try:
                if not own:
                    raise AaitkError("no labels have its name")
                if not recording.talker:
                    raise AaitkError(f"its talker is unknown; give {option('utt2spk', 'FILE')}")
                recording.label_source = own
                self._labels[recording] = recording.labels(tier, may_stop_early=True)
            except AaitkError as error:
                self.unlabelled[printable(recording)] = printable(error)
        if len({each.talker for each in self._labels}) < 2:
            first = "".join(f" ({name}: {cause})" for name, cause in list(self.unlabelled.items())[:1])
            raise AaitkError(f"ABX needs labelled recordings of two or more known talkers{first}")
        names = {interval.label for own in self._labels.values() for interval in own}
        alphabet = alphabet or alphabet_of(names)
        self._places = {label: PLACE_NAMES[each] for label, each in gestures_by_place(names, alphabet).items()}
        logger.info("Read the labels as %s, in which %d are consonants with a place", alphabet, len(self._places))
        self._cells: list[tuple[str, str]] = []  # each token's place and talker
        self._points: list[dict[str, np.ndarray]] = []  # for each recording, by channel: (points, tokens, tracks)
        self._moments: dict[tuple[str, str], list[np.ndarray]] = defaultdict(list)  # by talker and channel

    def add(self, recording: Recording, tracks: Sequence[Trajectories], channels: Iterable[str]) -> None:
        if not (labels := self._labels.get(recording)):
            return
        try:
            recording.check_span(labels, max(tracks, key=lambda track: track.times[-1]))
        except AaitkError as error:
            self.unlabelled[printable(recording)] = printable(error)
            return
        tokens = [interval for interval in labels if interval.label in self._places]
        times = np.reshape([start + POINTS * (stop - start) for start, stop, _ in tokens], (-1, len(POINTS))).T
        self._cells += [(self._places[each.label], recording.talker) for each in tokens]
        self._points.append({name: np.dstack([track.at(times, [name]) for track in tracks]) for name in channels})
        for name in self._points[-1]:
            self._moments[recording.talker, name].append(np.hstack([moments(track[name][:, None]) for track in tracks]))

    def scores(self, channels: Sequence[str]) -> list[Abx]:
        """One for each track, on those of the channels that all recordings have, as z-scores of each talker."""
        channels = [name for name in channels if all(name in own for own in self._points)]
        if not (channels and self._cells):
            raise AaitkError(TOO_FEW)
        cells = np.array(self._cells)
        points = {name: np.hstack([each[name] for each in self._points]) for name in channels}
        for (talker, name), sums in self._moments.items():
            if name in points:
                own = np.s_[:, cells[:, 1] == talker]
                points[name][own] = Mouth.from_moments(sums).to_z(points[name][own])
        tracks = np.vstack(list(points.values())).T  # (tracks, tokens, channels x points)
        whole = np.isfinite(tracks).all(axis=(0, 2))
        return [abx(track[whole], *cells[whole].T.tolist()) for track in tracks]


def abx(tokens: np.ndarray, classes: Sequence[str], talkers: Sequence[str]) -> Abx:
    """`tokens` is (tokens, dim). Every contrast counts alike."""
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
        raise AaitkError(TOO_FEW)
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

"""The score that needs no EMA: consonants' movements as tokens, for ABX by place of articulation."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from aaitk.data.recording import Labels, Recording
from aaitk.ema.mouth import Mouth, moments
from aaitk.errors import AaitkError, logger, option
from aaitk.io.interval import Interval
from aaitk.measures.gestures import BODY, DORSUM, LIPS, TIP, alphabet_of, gestures_by_place
from aaitk.scoring.abx import Abx, abx
from aaitk.scoring.summary import printable
from aaitk.trajectories import Trajectories

PLACE_NAMES = {LIPS: "labial", TIP: "coronal", BODY: "palatal", DORSUM: "dorsal"}
POINTS = np.linspace(0.1, 0.9, 5)  # of a token's duration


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
        results: list[Abx | None] = [None]
        if channels and self._cells:
            cells, points = (
                np.array(self._cells),
                {name: np.hstack([x[name] for x in self._points]) for name in channels},
            )
            for (talker, name), sums in self._moments.items():
                if name in points:
                    own = np.s_[:, cells[:, 1] == talker]
                    points[name][own] = Mouth.from_moments(sums).to_z(points[name][own])
            tracks = np.vstack(list(points.values())).T  # (tracks, tokens, channels x points)
            whole = np.isfinite(tracks).all(axis=(0, 2))
            results = [abx(track[whole], *cells[whole].T.tolist()) for track in tracks]
        if None in results:
            raise AaitkError("ABX needs two talkers' consonants at two places; check the labels' tier and alphabet")
        return list(filter(None, results))

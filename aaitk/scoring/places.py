"""The score that needs no EMA: consonants' movements as tokens, for ABX by place of articulation."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from aaitk.data.recording import Labels, Recording
from aaitk.ema.mouth import Mouth, moments
from aaitk.errors import AaitkError, option
from aaitk.io.interval import Interval
from aaitk.measures.gestures import BODY, DORSUM, LIPS, TIP, alphabet_of, gestures_by_place
from aaitk.scoring.abx import Abx, abx
from aaitk.trajectories import Trajectories

logger = logging.getLogger(__name__)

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
                self.unlabelled[str(recording)] = str(error)
        if len({each.talker for each in self._labels}) < 2:
            first = "".join(f" ({name}: {cause})" for name, cause in list(self.unlabelled.items())[:1])
            raise AaitkError(f"ABX needs labelled recordings of two or more known talkers{first}")
        names = {interval.label for own in self._labels.values() for interval in own}
        alphabet = alphabet or alphabet_of(names)
        self._places = {label: PLACE_NAMES[each] for label, each in gestures_by_place(names, alphabet).items()}
        logger.info("Read the labels as %s, in which %d are consonants with a place", alphabet, len(self._places))
        # For each recording: its talker, its tokens' places, and by channel their (tracks, tokens, points) and moments.
        self._held: list[tuple[str, list[str], dict[str, tuple[np.ndarray, np.ndarray]]]] = []

    def add(self, recording: Recording, tracks: Sequence[Trajectories], channels: Sequence[str]) -> None:
        if not (labels := self._labels.get(recording)):
            return
        try:
            recording.check_span(labels, max(tracks, key=lambda track: track.times[-1]))
        except AaitkError as error:
            self.unlabelled[str(recording)] = str(error)
            return
        tokens = [interval for interval in labels if interval.label in self._places]
        times = np.reshape([start + POINTS * (stop - start) for start, stop, _ in tokens], (-1, len(POINTS)))
        by_channel = {
            name: (
                np.stack([track.at(times, [name])[..., 0] for track in tracks]),
                np.hstack([moments(track[name][:, None]) for track in tracks]),
            )
            for name in channels
        }
        self._held.append((recording.talker, [self._places[each.label] for each in tokens], by_channel))

    def scores(self, channels: Sequence[str]) -> list[Abx]:
        """One for each track, on those of the channels that all recordings have, as z-scores of each talker."""
        channels = [name for name in channels if all(name in own for _, _, own in self._held)]
        sums = defaultdict(list)
        for talker, _, own in self._held:
            for name in channels:
                sums[talker, name].append(own[name][1])
        mouths = {key: Mouth.from_moments(each) for key, each in sums.items()}
        results: list[Abx | None] = [None]
        if channels and self._held:
            z = [
                np.vstack([mouths[talker, name].to_z(own[name][0].T) for name in channels])
                for talker, _, own in self._held
            ]
            tracks = np.hstack(z).T  # (tracks, tokens, channels x points)
            whole = np.isfinite(tracks).all(axis=(0, 2))
            cells = np.array([(place, talker) for talker, own, _ in self._held for place in own]).reshape(-1, 2)[whole]
            results = [abx(track[whole], *cells.T.tolist()) for track in tracks]
        if None in results:
            raise AaitkError("ABX needs two talkers' consonants at two places; check the labels' tier and alphabet")
        return list(filter(None, results))

"""The score that needs no EMA: consonants' movements as tokens, for ABX by place of articulation."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from aaitk.data.labels import textgrids_in, without_word_positions
from aaitk.ema.mouth import Mouth, moments
from aaitk.errors import AaitkError
from aaitk.io.interval import Interval
from aaitk.io.kaldi_labels import read_ctm
from aaitk.io.overwrite import spare
from aaitk.io.textgrid import read_tier
from aaitk.measures.gestures import BODY, DORSUM, LIPS, TIP, alphabet_of, gestures_by_place
from aaitk.scoring.abx import Abx, abx
from aaitk.scoring.recordings import Recording, as_data_directory, paired, utterances
from aaitk.trajectories import Trajectories

logger = logging.getLogger(__name__)

PLACE_NAMES = {LIPS: "labial", TIP: "coronal", BODY: "palatal", DORSUM: "dorsal"}
POINTS = np.linspace(0.1, 0.9, 5)  # of a token's duration
MAX_OVERHANG_S = 0.5
Labelled = Recording[list[Interval]]


def labels_in(source: Path, tier: str | None) -> list[Labelled]:
    """A CTM file, a data directory with one, or TextGrids."""
    if not source.exists():
        raise AaitkError(f"there is no file or folder {source}; check the name")
    if (data := as_data_directory(source)) and (phones := data.tables.get("phones.ctm")):
        spare([source / "phones.ctm"])
        return [each for each in utterances(data, lambda key: data.phones(key) or []) if each.name in phones]
    if source.suffix.lower() == ".ctm" or source.name == "ctm":
        labels = read_ctm(source)
        return [Recording(key, partial(without_word_positions, own)) for key, own in labels.items()]
    files = textgrids_in(source)
    spare(files)
    return [Recording(file.stem, partial(read_tier, file, tier), file) for file in files]


class PlaceTokens:
    """Each recording may have several tracks, predicted and measured, which are then judged on the same tokens."""

    def __init__(self, recordings: Sequence[Recording], labels: Sequence[Labelled], alphabet: str | None) -> None:
        self.unlabelled: dict[str, str] = {}  # each with the cause
        self._labels: dict[Recording, list[Interval]] = {}
        self._talkers: dict[Recording, str] = {}
        found = paired(recordings, labels).pairs
        for recording in recordings:
            try:
                if recording not in found:
                    raise AaitkError("no labels have its name")
                if not (talker := recording.talker or found[recording].talker):
                    raise AaitkError("its talker is unknown; give --utt2spk FILE")
                self._labels[recording], self._talkers[recording] = found[recording].read(), talker
            except AaitkError as error:
                self.unlabelled[str(recording)] = str(error)
        if len(set(self._talkers.values())) < 2:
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
        last, end = max(interval.end for interval in labels), max(track.times[-1] for track in tracks)
        if last > end + MAX_OVERHANG_S:
            self.unlabelled[str(recording)] = f"its labels end at {last:.2f} s but its trajectories at {end:.2f} s"
            return
        tokens = [interval for interval in labels if interval.label in self._places]
        times = np.reshape([start + POINTS * (stop - start) for start, stop, _ in tokens], (-1, len(POINTS)))
        by_channel = {
            name: (
                np.stack([np.interp(times, track.times, track[name], right=np.nan) for track in tracks]),
                np.hstack([moments(track[name][:, None]) for track in tracks]),
            )
            for name in channels
        }
        self._held.append((self._talkers[recording], [self._places[each.label] for each in tokens], by_channel))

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
            raise AaitkError("ABX needs two talkers' consonants at two places; check the labels' --tier and --alphabet")
        return list(filter(None, results))

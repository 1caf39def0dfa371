"""One recording, measured: its rows of each table."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from aaitk.data.recording import Recording
from aaitk.dsp.clock import FRAME_RATE, frame_times
from aaitk.dsp.prosody import PROSODY, prosody
from aaitk.ema.palate import Palate, check_constrictions, with_constrictions
from aaitk.ema.tract_variables import DEGREE
from aaitk.errors import AaitkError
from aaitk.io.columns import Columns, joined, length
from aaitk.measures.corrections import read_corrections
from aaitk.measures.gesture_rows import GestureRows
from aaitk.measures.gestures import alphabet_of, gestures_by_place
from aaitk.measures.settings import Settings
from aaitk.measures.signals import Signals, signal_named
from aaitk.measures.tiers import TokenTier, labels_of
from aaitk.measures.timing import cycles, rhythm
from aaitk.measures.tokens import Tokens
from aaitk.trajectories import Trajectories

logger = logging.getLogger(__name__)

FEWEST_CONSTRICTIONS = 3  # among so many consonants of the tongue, one must come near the palate


class Take:
    """It keeps no signals, so a study may hold many. `alphabet` is the study's; with no `tiers`, tokens are found."""

    def __init__(
        self,
        recording: Recording,
        track: Trajectories,
        tiers: Sequence[TokenTier],
        settings: Settings,
        alphabet: str,
        palate: Palate | None,
        corrections: Path | None,
    ) -> None:
        if len(track.values) < 3:
            raise AaitkError("it is too short to measure; leave it out")
        recording.check_span(
            sorted((each for tier in tiers for each in tier.intervals[-1:]), key=lambda x: x.end), track
        )
        labels = labels_of(tiers) or set(settings.given_rules)
        self.origin, self.alphabet = track.origin, settings.alphabet or alphabet_of(labels, alphabet)
        self.rules = settings.rules(labels, self.alphabet)
        if palate:
            track = with_constrictions(track, palate)
        if palate and settings.trace:
            lingual = {label for label, own in self.rules.items() if own[0].signal.endswith(DEGREE)}
            count = sum(each.label in lingual for tier in tiers for each in tier.intervals)
            check_constrictions(track, palate, must_come_near=not settings.given and count >= FEWEST_CONSTRICTIONS)
        signals = Signals(track, settings.cutoff_hz(self.origin), settings.given)
        self.own_rate, self.rate = track.rate, signals.rate
        self.tiers = tiers or _repetitions(recording, signals, settings)
        tokens = Tokens(self.tiers, signals)
        rows = GestureRows(tokens, self.rules, settings)
        self.marks = rows.marks
        for row, times in (read_corrections(corrections, rows.marks) if corrections else {}).items():
            rows.correct(row, times)

        source = {"file": recording.name.encode(errors="replace").decode(), "talker": "", "source": str(self.origin)}
        table = _stamped(source | ({"palate": palate.source} if palate else {}), tokens.context, rows.tokens)
        table |= rows.columns(settings.factors(self.origin))
        consonants = gestures_by_place(labels, self.alphabet)
        lags = [pattern.lags(table, consonants, self.alphabet == "arpabet") for pattern in settings.patterns]
        table |= rhythm(recording.name, table) if settings.every else {}
        within, long = tokens.summary(settings.at), _stamped(source, tokens.curves(settings.points), slice(None))
        if voice := _voice(recording, track):
            within = tokens.voice(voice) | within
            long |= dict(zip(PROSODY, voice.at(long["time_s"], PROSODY).T.astype(np.float32), strict=True))
        self.tables = {"tokens": table | _stamped({}, within, rows.tokens), "long": long, "lags": joined(lags)}
        self.signals, self.moments = list(signals.columns), tokens.moments() if settings.zscore else {}


def _repetitions(recording: Recording, signals: Signals, settings: Settings) -> list[TokenTier]:
    for gesture in settings.given:
        signal_named(gesture.signal, signals.columns, "for a gesture")
    tiers = [TokenTier(str(each), recording.talker, cycles(signals.curve(each), str(each))) for each in settings.given]
    if not labels_of(tiers):
        raise AaitkError(f"it has no {' or '.join(settings.given_rules)} gesture; leave it out")
    return tiers


def _voice(recording: Recording, track: Trajectories) -> Trajectories | None:
    """Pitch and intensity: those that were saved with the trajectories, or else the audio's."""
    if set(PROSODY) <= set(track.channels):
        return track
    try:
        values = prosody(recording.blocks() if recording.has_audio else [])
    except AaitkError as error:
        logger.warning("%s has no pitch or intensity: %s", recording.name, error)
        return None
    return Trajectories(values, PROSODY, FRAME_RATE, start=frame_times(1).item()) if len(values) > 1 else None


def _stamped(source: dict[str, str], table: Columns, rows: np.ndarray | slice) -> Columns:
    """Those rows of the table, after a column for each fact of their recording."""
    whole = {name: np.full(length(table), text, object) for name, text in source.items()} | table
    return {name: values[rows] for name, values in whole.items()}

"""One recording, measured: its rows of each table."""

from collections.abc import Sequence
from operator import itemgetter
from pathlib import Path

import numpy as np

from aaitk.data.recording import Recording
from aaitk.dsp.clock import FRAME_RATE, frame_times
from aaitk.dsp.prosody import PROSODY, prosody
from aaitk.ema.palate import ENVELOPE, Palate, check_constrictions, with_constrictions
from aaitk.ema.signals import DEGREE
from aaitk.errors import AaitkError, logger
from aaitk.io.columns import Columns, joined, length
from aaitk.io.sweep import REBUILT_SUFFIX
from aaitk.measures.corrections import Marks, read_corrections
from aaitk.measures.gestures import alphabet_of, gestures_by_place
from aaitk.measures.landmarks import DELETED, GAP, MOMENTS, SIZES, NoGesture
from aaitk.measures.settings import Settings
from aaitk.measures.signals import Signals
from aaitk.measures.timing import cycles, rhythm
from aaitk.measures.tokens import Tokens, TokenTier, labels_of
from aaitk.trajectories import Trajectories

FEWEST_CONSTRICTIONS = 3  # among so many consonants of the tongue, one must come near the palate
OUTSIDE = "outside the trajectories"
NO_RULE = "no gesture for this label"
FILTER = "Butterworth filter of order 4, run forward and backward"
RESTS_ON = ([0, 3], [3, 6], [1], [5])  # for each of the SIZES, its MOMENTS


class GestureRows:
    """A token with no gesture has a row too. `tokens` is (rows,) the place of each row's token."""

    def __init__(self, tokens: Tokens, usual_alphabet: str | None = None) -> None:
        self._signals = signals = tokens.signals
        self.alphabet = signals.settings.alphabet or alphabet_of(set(tokens.labels), usual_alphabet)
        self.rules = rules = signals.settings.rules(set(tokens.labels), self.alphabet)
        rows = [(place, each) for place, label in enumerate(tokens.labels) for each in rules.get(label, [None])]
        self.tokens = np.array([place for place, _ in rows], int)
        self._gestures = np.array([str(each or "") for _, each in rows], object)
        self.followed = np.array([signals.named(each.signal) if each else "" for _, each in rows], object)
        wanted = {each for own in rules.values() for each in own if signals.named(each.signal)}
        self._curves = {str(each): signals.curve(each) for each in wanted}
        self._found = np.full((len(rows), len(MOMENTS) + len(SIZES)), np.nan)
        self.problems, self._corrected = np.full(len(rows), "", object), np.zeros(len(rows), int)
        has_gap, seconds = tokens.have_gaps(), tokens.seconds.tolist()
        for row, (place, gesture) in enumerate(rows):
            if tokens.outside[place] or tokens.doubts[place]:
                self.problems[row] = tokens.doubts[place] or OUTSIDE
            elif not gesture:
                self.problems[row] = GAP if has_gap[place] else NO_RULE
            elif not self.followed[row]:
                self.problems[row] = f"no signal {gesture.signal}"
            else:
                try:
                    self._found[row] = self._curves[self._gestures[row]].landmarks(*seconds[place])
                except NoGesture as problem:
                    self.problems[row] = str(problem)
        times = self._found[:, : len(MOMENTS)].copy()
        labels, gestures = tokens.labels[self.tokens], np.where(self.followed != "", self._gestures, "")
        self.marks = Marks(labels, gestures, tokens.seconds[self.tokens], times, times.copy(), signals.origin.model)

    def correct(self, row: int, times: np.ndarray) -> None:
        """`times` are the seven MOMENTS in seconds, with NaN for any that the user deleted."""
        found, missing = self._found[row], [name for name, time in zip(MOMENTS, times, strict=True) if np.isnan(time)]
        self.marks.times[row], self._corrected[row] = times, 1
        if (np.diff(times[np.isfinite(times)]) < 0).any():
            found[:], self.problems[row] = np.nan, "corrected landmarks out of order"
            return
        is_kept = np.isclose(times, found[: len(MOMENTS)], rtol=0, atol=1e-4)
        is_same = [is_kept[moments].all() for moments in RESTS_ON]
        sizes = np.where(is_same, found[len(MOMENTS) :], self._curves[self._gestures[row]].sizes(times))
        found[:] = [*np.where(is_kept, found[: len(MOMENTS)], times), *sizes]
        lacking = f"no {missing[0]} in the corrections" if missing else ""
        self.problems[row] = DELETED if len(missing) == len(MOMENTS) else lacking

    def columns(self) -> Columns:
        signals, origin, remarks = self._signals, self._signals.origin, Columns()
        marks = dict(zip([*(f"{each}_s" for each in MOMENTS), *SIZES], self._found.T.copy(), strict=True))
        followed = np.where(np.isfinite(self._found).any(axis=1), self.followed, "")
        if origin.kind == "predicted":
            factors = {"": (np.nan, np.nan), **signals.settings.factors(origin)}
            size, speed = np.array([factors.get(name, (1, 1)) for name in followed], float).reshape(-1, 2).T
            marks |= {name: marks[name] * each for name, each in zip(SIZES, (size, size, speed, speed), strict=True)}
            remarks = {"displacement_factor": size, "peak_speed_factor": speed}
        if any(name.endswith(REBUILT_SUFFIX) for name in signals.columns):
            remarks["gesture_rebuilt"] = self._rebuilt(followed)
        if origin.borrowed:
            marked = [not signals.behind(each).isdisjoint(origin.borrowed) if each else np.nan for each in followed]
            remarks["gesture_borrowed"] = np.array(marked, float)
        with np.errstate(divide="ignore", invalid="ignore"):
            return {
                "gesture": self._gestures,
                **marks,
                "duration_in_s": marks["target_s"] - marks["onset_s"],
                "duration_plateau_s": marks["release_s"] - marks["target_s"],
                "duration_out_s": marks["offset_s"] - marks["release_s"],
                "duration_gesture_s": marks["offset_s"] - marks["onset_s"],
                "stiffness_in_per_s": marks["peak_speed_in_mm_s"] / marks["displacement_in_mm"],
                "stiffness_out_per_s": marks["peak_speed_out_mm_s"] / marks["displacement_out_mm"],
                **remarks,
                "corrected": self._corrected,
                "problem": self.problems,
            }

    def _rebuilt(self, followed: np.ndarray) -> np.ndarray:
        """(rows,) 1 where a sensor of the gesture's signal was rebuilt anywhere from its onset to its offset."""
        signals, rebuilt = self._signals, np.full(len(followed), np.nan)
        for row in np.flatnonzero(followed):
            places = (self._found[row, : len(MOMENTS)] - signals.first_s) * signals.rate
            span = slice(int(np.nanmin(places)), int(np.nanmax(places)) + 2)
            marks = {each.rpartition("_")[0] + REBUILT_SUFFIX for each in signals.behind(followed[row])}
            rebuilt[row] = any(signals.columns[each][span].any() for each in marks if each in signals.columns)
        return rebuilt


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
        recording.check_span(sorted((last for each in tiers for last in each.intervals[-1:]), key=itemgetter(1)), track)
        signals = Signals(track := with_constrictions(track, palate) if palate else track, settings)
        self.tiers = tiers or _repetitions(recording.talker, signals)
        rows = GestureRows(tokens := Tokens(self.tiers, signals), alphabet)
        if palate and settings.palate != ENVELOPE:
            count = sum(name.endswith(DEGREE) for name in rows.followed)
            check_constrictions(track, palate, must_come_near=not settings.given and count >= FEWEST_CONSTRICTIONS)
        self.origin, self.treatment = track.origin, _treatment(signals)
        self.marks, self.alphabet, self.rules = rows.marks, rows.alphabet, rows.rules
        for row, times in (read_corrections(corrections, rows.marks) if corrections else {}).items():
            rows.correct(row, times)

        source = {"file": recording.name.encode(errors="replace").decode(), "talker": "", "source": str(self.origin)}
        table = _stamped(source | ({"palate": palate.source} if palate else {}), tokens.context, rows.tokens)
        table |= rows.columns()
        consonants = gestures_by_place(set(tokens.labels), self.alphabet)
        lags = [pattern.lags(table, consonants, self.alphabet == "arpabet") for pattern in settings.patterns]
        table |= rhythm(recording.name, table) if settings.every else {}
        within, long = tokens.summary(settings.at), _stamped(source, tokens.curves(settings.points), slice(None))
        if voice := _voice(recording, track):
            within = tokens.voice(voice) | within
            long |= dict(zip(PROSODY, voice.at(long["time_s"], PROSODY).T.astype(np.float32), strict=True))
        self.tables = {"tokens": table | _stamped({}, within, rows.tokens), "long": long, "lags": joined(lags)}
        self.signals, self.moments = list(signals.columns), tokens.moments() if settings.zscore else {}


def _repetitions(talker: str, signals: Signals) -> list[TokenTier]:
    tiers = [TokenTier(str(each), talker, cycles(signals.curve(each), str(each))) for each in signals.settings.given]
    if not labels_of(tiers):
        raise AaitkError(f"it has no {' or '.join(each.name for each in tiers)} gesture; leave it out")
    return tiers


def _treatment(signals: Signals) -> str:
    """For a methods section."""
    origin, cutoff_hz = signals.origin, signals.cutoff_hz
    text = ("of unknown origin" if origin.kind == "unknown" else str(origin)) + f" at {signals.own_rate:.4g} Hz"
    text += f" (build {origin.build})" * bool(origin.build) + ", cleaned" * origin.cleaned
    text += ", upsampled by a cubic spline" * (signals.rate > signals.own_rate)
    cutoffs = " and ".join(f"{each:g}" for each in (origin.filtered_hz, cutoff_hz) if 0 < each < signals.rate / 2)
    text += f", and low-passed at {cutoffs} Hz by a {FILTER}" if cutoffs else ", and not filtered"
    if origin.kind == "predicted":
        text += "; displacements and peak speeds were "
        text += "multiplied by the model's factors" if signals.settings.factors(origin) else "not corrected"
    return text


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

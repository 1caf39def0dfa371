"""How to measure: the options that `aaitk measure` and `aaitk.measure` share, checked."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from aaitk.data.recording_set import FilePath
from aaitk.ema.movement import CUTOFF_HZ, Factors
from aaitk.errors import AaitkError, option
from aaitk.io.origin import Origin
from aaitk.measures.gestures import TO_PALATE, Rules, gestures_by_place, parse_gesture, parse_gestures
from aaitk.measures.timing import Pattern
from aaitk.trajectories import SPEED_SUFFIX

SPEEDS = ("signal", "tangential")
MOST_POINTS = 1000
JITTER_SHARE = 0.8  # of the cutoff that a model learnt; with it, `mini` is as fast as `general`


@dataclass
class Settings:
    """`aaitk.measure` explains them."""

    tier: str | Sequence[str] | None = None
    gestures: str | Sequence[str] = ()
    every: str | Sequence[str] = ()
    lags: str | Sequence[str] = ()
    alphabet: str | None = None
    speed: str = "signal"
    threshold: float = 0.2
    at: Sequence[float] = (0.5,)
    points: int = 11  # 0 for no long table
    lowpass: float | None = None
    zscore: bool = False
    palate: FilePath | None = None
    palate_sensor: str | None = None
    corrections: FilePath | None = None

    def __post_init__(self) -> None:
        typed = self.tier or (), self.gestures, self.every, self.lags
        self.tiers, gestures, every, lags = ([each] if isinstance(each, str) else each for each in typed)
        self.patterns = list(map(Pattern, lags))
        # With `every`, each token is labelled with its gesture.
        self.given_rules = parse_gestures(gestures) | {str(each): (each,) for each in map(parse_gesture, every)}
        self.given = sorted({each for own in self.given_rules.values() for each in own})
        if not 0 < self.threshold < 1:
            raise AaitkError(f"a threshold of {self.threshold:g} is no share of the peak speed; give one like 0.2")
        if not all(0 <= share <= 1 for share in self.at):
            raise AaitkError(f"{option('at')} takes proportions of the token, from 0 to 1; give them like 0.2,0.5,0.8")
        if self.points and not 2 <= self.points <= MOST_POINTS:
            raise AaitkError(f"a token cannot have {self.points} points; give from 2 to {MOST_POINTS}")
        if self.lowpass and not self.lowpass >= 1:
            raise AaitkError(f"cannot low-pass at {self.lowpass:g} Hz; give 1 Hz or more, or 0 for no filter")
        if self.speed not in SPEEDS:
            raise AaitkError(f"there is no speed {self.speed!r}; choose {' or '.join(SPEEDS)}")
        if (self.patterns or self.tier or self.gestures) and self.every:
            raise AaitkError(f"{option('every')} uses no labels; leave it out, or leave out tiers, gestures and lags")
        if speeds := [each.signal for each in self.given if each.signal.lower().endswith(SPEED_SUFFIX)]:
            remedy = f"name a position, as in TD_y:max, with {option('speed', 'tangential')}"
            raise AaitkError(f"{speeds[0]} is a speed, and a gesture is an extreme position; {remedy}")

    def factors(self, origin: Origin) -> Factors:
        """A model's were found for the speed of one signal, after the usual low-pass."""
        is_smoother = 0 < (self.lowpass or origin.filtered_hz) < CUTOFF_HZ
        return origin.factors if self.speed == "signal" and not is_smoother else {}

    def cutoff_hz(self, origin: Origin) -> float:
        """By default nothing is filtered twice, but a model's jitter must not pass for speed."""
        if self.lowpass is not None:
            return self.lowpass
        if origin.unsmoothed_hz and not self.factors(origin):
            return min(CUTOFF_HZ, JITTER_SHARE * origin.unsmoothed_hz)
        return 0 if origin.filtered_hz else CUTOFF_HZ

    def rules(self, labels: Collection[str], alphabet: str) -> Rules:
        """As given, or else by each consonant's place."""
        if not (given := self.given_rules):
            places = gestures_by_place(labels, alphabet)
            return {label: (TO_PALATE[each] if self.palate else each,) for label, each in places.items()}
        caseless = {label.lower(): own for label, own in given.items() if alphabet == "arpabet"}
        return {label: own for label in labels if (own := given.get(label) or caseless.get(label.lower()))}

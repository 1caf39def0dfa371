"""What a run did, in sentences for a paper's methods section."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from importlib.metadata import version

from aaitk.dsp.prosody import CEILING_HZ, FLOOR_HZ
from aaitk.ema.palate import Palate
from aaitk.errors import counted
from aaitk.measures.gestures import Rules
from aaitk.measures.repetitions import PAUSE
from aaitk.measures.settings import Settings
from aaitk.trajectories import Trajectories


@dataclass
class Methods:
    """Filled in as the recordings are measured."""

    settings: Settings
    sources: Counter[str] = field(default_factory=Counter)
    rates: set[float] = field(default_factory=set)  # Hz, at which the signals were filtered
    rules: Rules = field(default_factory=dict)
    alphabets: set[str] = field(default_factory=set)
    palates: set[str] = field(default_factory=set)
    corrected: int = 0
    has_voice: bool = False

    def add(
        self,
        track: Trajectories,
        rate: float,
        alphabet: str,
        rules: Rules,
        palate: Palate | None,
        corrected: int,
        has_factors: bool,
    ) -> None:
        """One recording, which was analysed at `rate` Hz."""
        origin = track.origin
        source = "of unknown origin" if origin.kind == "unknown" else str(origin)
        source += f" (build {origin.build})" * bool(origin.build) + " and cleaned" * origin.cleaned
        source += f", at {track.rate:.4g} Hz" + ", upsampled by a cubic spline" * (rate > track.rate)
        if origin.kind == "predicted":
            scaled = "multiplied by the model's factors" if has_factors else "not corrected"
            source += f", with displacements and peak speeds {scaled}"
        self.sources[source] += 1
        self.rates.add(round(rate, 1))
        self.alphabets.add(alphabet)
        self.palates |= {palate.source} if palate else set()
        self.rules |= rules
        self.corrected += corrected

    def __str__(self) -> str:
        settings, labels = self.settings, defaultdict(list)
        for label in sorted(self.rules):
            for gesture in self.rules[label]:
                labels[gesture].append(label)
        sources = "; ".join(f"{counted(count, 'recording')} {source}" for source, count in self.sources.items())
        gestures = "; ".join(
            f"the {extreme}imum of {signal}" + f" for {', '.join(own)}" * (not settings.every)
            for (signal, extreme), own in labels.items()
        )
        speed = "the gesture's signal"
        if settings.speed == "tangential":
            speed = "the sensor in the midsagittal plane, by the method of MVIEW's findgest"
        sentences = {
            f"Trajectories were analysed with aaitk {version('aaitk')}: {sources}.": True,
            self._filter(): True,
            f"Constrictions were measured to {', '.join(sorted(self.palates))}.": self.palates,
            f"Labels were read as {' or '.join(sorted(self.alphabets))}.": not settings.given,
            f"Gestures were {gestures}.": gestures,
            f"Landmarks were set at {100 * settings.threshold:g}% of the peak speed of {speed}.": gestures,
            f"The landmarks of {counted(self.corrected, 'gesture')} were corrected by hand.": self.corrected,
            "Periods ran from one movement out to the next, at peak speed; "
            f"those over {PAUSE} times the median were left out as pauses.": settings.every,
            "Signals were z-scored by talker.": settings.zscore,
            f"Pitch was found by autocorrelation, from {FLOOR_HZ} to {CEILING_HZ} Hz.": self.has_voice,
        }
        return " ".join(sentence for sentence, holds in sentences.items() if holds)

    def _filter(self) -> str:
        cutoff = self.settings.lowpass
        too_slow = " or ".join(f"{rate:g}" for rate in sorted(self.rates) if rate <= 2 * cutoff)
        if not cutoff or max(self.rates) <= 2 * cutoff:
            return "They were not filtered" + f", as they hold nothing above {cutoff:g} Hz" * bool(cutoff) + "."
        which = f"Except for those at {too_slow} Hz, they" if too_slow else "They"
        return f"{which} were low-passed at {cutoff:g} Hz by a Butterworth filter of order 4, run forward and backward."

"""What a run did, in sentences for a paper's methods section."""

from collections import Counter, defaultdict
from collections.abc import Collection
from importlib.metadata import version

from aaitk.dsp.prosody import CEILING_HZ, FLOOR_HZ, PITCH
from aaitk.errors import counted
from aaitk.io.columns import Columns
from aaitk.measures.settings import Settings
from aaitk.measures.take import Take
from aaitk.measures.timing import PAUSE


def methods(settings: Settings, takes: Collection[Take], tokens: Columns) -> str:
    counts = Counter(_treatment(each, settings) for each in takes)
    labels = defaultdict(list)
    for label, gesture in sorted(
        {(label, each) for take in takes for label, own in take.rules.items() for each in own}
    ):
        labels[f"the {gesture.extreme}imum of {gesture.signal}"].append(label)
    gestures = "; ".join(name if settings.every else f"{name} for {', '.join(own)}" for name, own in labels.items())
    speed = "the gesture's signal"
    if settings.speed == "tangential":
        speed = "the sensor in the midsagittal plane (or of a signal with no one sensor), as in MVIEW's findgest"
    corrected = int(sum(tokens.get("corrected", [])))
    sentences = {
        f"Trajectories were analysed with aaitk {version('aaitk')}.": True,
        **{f"Those of {counted(count, 'recording')} were {treatment}.": True for treatment, count in counts.items()},
        f"Constrictions were measured to {', '.join(sorted(set(tokens.get('palate', []))))}.": settings.palate,
        f"Labels were read as {' or '.join(sorted({each.alphabet for each in takes}))}.": not settings.given,
        f"Gestures were {gestures}.": gestures,
        f"Landmarks were set at {100 * settings.threshold:g}% of the peak speed of {speed}.": gestures,
        f"The landmarks of {counted(corrected, 'gesture')} were corrected by hand.": corrected,
        f"Periods ran between the peak speeds of movements out, without those over {PAUSE} medians.": settings.every,
        "A cluster's c-centre was the mean of its consonants' plateau midpoints.": settings.lags,
        "Signals were z-scored by talker.": settings.zscore,
        f"Pitch was found by autocorrelation, from {FLOOR_HZ} to {CEILING_HZ} Hz.": PITCH in tokens,
    }
    return " ".join(sentence for sentence, holds in sentences.items() if holds)


def _treatment(take: Take, settings: Settings) -> str:
    origin, cutoff_hz = take.origin, settings.cutoff_hz(take.origin)
    text = "of unknown origin" if origin.kind == "unknown" else str(origin)
    text += (
        f" (build {origin.build})" * bool(origin.build) + f" at {take.own_rate:.4g} Hz" + ", cleaned" * origin.cleaned
    )
    text += ", upsampled by a cubic spline" * (take.rate > take.own_rate)
    if 0 < cutoff_hz < take.rate / 2:
        text += f", and low-passed at {cutoff_hz:g} Hz by a Butterworth filter of order 4, run forward and backward"
    else:
        text += ", and not filtered" + f", as they hold nothing above {cutoff_hz:g} Hz" * bool(cutoff_hz)
    if origin.kind == "predicted":
        text += "; displacements and peak speeds were "
        text += "multiplied by the model's factors" if settings.factors(origin) else "not corrected"
    return text

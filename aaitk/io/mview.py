"""MATLAB files: MVIEW's struct arrays (IEEE-EMA, USC-TIMIT) and plain matrices (STEM-E2VA)."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from aaitk.errors import AaitkError
from aaitk.io.interval import Interval, LabelTier
from aaitk.io.matlab import load_variable
from aaitk.io.origin import UNKNOWN
from aaitk.io.sweep import Sweep, gather, split_matrix

UP_BY_COLUMNS = {6: "z", 3: "y"}  # as in IEEE-EMA and USC-TIMIT; forward is x in both


@dataclass(frozen=True)
class MviewFile:
    sweep: Sweep  # ema.reading.to_track turns it into the toolkit's coordinates
    audio: np.ndarray | None  # (samples,) or (samples, channels) float32, full scale 1
    audio_rate: int | None  # Hz
    sentence: str | None
    phones: list[Interval]  # labels as in the file


def read_mview(path: Path) -> MviewFile:
    return _parse_mview(path, load_variable(path))


def read_mview_audio(path: Path) -> tuple[np.ndarray, int]:
    """(samples,) or (samples, channels), and their rate in Hz."""
    file = read_mview(path)
    if file.audio is None or file.audio.size < 2 or not file.audio_rate:
        raise AaitkError(f"{path} has no AUDIO signal; give the recording's audio file")
    return file.audio, file.audio_rate


def with_audio(files: Iterable[Path]) -> Iterator[Path]:
    """Those that are MVIEW files and hold audio beside their EMA."""
    for file in files:
        with suppress(AaitkError, OSError):
            if file.suffix.lower() == ".mat" and read_mview_audio(file):
                yield file


def read_mview_tiers(path: Path) -> list[LabelTier]:
    """The `words` and `phones`, as far as the file has them."""
    variable = load_variable(path)
    try:
        sounds = [element for element in variable.ravel() if _text(element["NAME"]).upper() == "AUDIO"]
        tiers = [LabelTier(name, _labels(sound, name.upper())) for sound in sounds for name in ("words", "phones")]
    except (ValueError, TypeError, IndexError, AttributeError) as error:
        raise AaitkError(f"{path} holds no MVIEW labels; it needs AUDIO with WORDS or PHONES") from error
    return [tier for tier in tiers if tier.labels]


def read_mat_sweep(path: Path, columns: int | None) -> Sweep:
    variable = load_variable(path)
    if variable.dtype.names:
        return _parse_mview(path, variable).sweep
    if variable.ndim != 2 or variable.dtype.kind not in "fiu" or not variable.size:
        raise AaitkError(f"{path} holds neither an MVIEW struct nor a matrix of numbers; save one row per sample")
    return Sweep("MATLAB matrix", split_matrix(path, variable, columns), origin=UNKNOWN)


def _parse_mview(path: Path, variable: np.ndarray) -> MviewFile:
    try:
        elements = {_text(element["NAME"]): element for element in variable.ravel()}
        if len(elements) < variable.size:
            raise AaitkError(f"{path} has two signals of the same NAME; rename one")
        sound = next((elements.pop(name) for name in list(elements) if name.upper() == "AUDIO"), None)
        sweep = _sweep(path, elements)
        if sound is None:
            return MviewFile(sweep, None, None, None, [])
        sentence = _text(sound["SENTENCE"]) if "SENTENCE" in sound.dtype.names else ""
        rate = round(float(sound["SRATE"].item()))
        signal = np.squeeze(sound["SIGNAL"])
        full_scale = np.iinfo(signal.dtype).max + 1 if signal.dtype.kind == "i" else 1
        return MviewFile(
            sweep, signal.astype(np.float32) / full_scale, rate, sentence or None, _labels(sound, "PHONES")
        )
    except (ValueError, TypeError, IndexError, AttributeError, OverflowError) as error:
        raise AaitkError(f"{path} is not an MVIEW file; it needs a struct array of NAME, SRATE and SIGNAL") from error


def _sweep(path: Path, elements: dict[str, Any]) -> Sweep:
    signals = {name: np.asarray(element["SIGNAL"], float) for name, element in elements.items()}
    signals = {name: signal for name, signal in signals.items() if signal.ndim == 2 and min(signal.shape) > 1}
    rates = {float(elements[name]["SRATE"].item()) for name in signals}
    if len(rates) != 1:
        raise AaitkError(f"{path} needs sensors that share one SRATE, and has {len(rates)} rates; export it again")
    samples = min(map(len, signals.values()))
    sensors = {name: gather(s[:samples], [0, 1, 2 if s.shape[1] > 2 else -1]) for name, s in signals.items()}
    up = UP_BY_COLUMNS.get(max(signal.shape[1] for signal in signals.values()))
    return Sweep(
        "MVIEW", sensors, rate=rates.pop(), unit="mm", forward="x" if up else None, up=up, axes_may_differ=True
    )


def _labels(sound: Any, field: str) -> list[Interval]:
    if field not in sound.dtype.names:
        return []
    spans = [(entry["OFFS"].ravel(), _text(entry["LABEL"])) for entry in sound[field].ravel()]
    return [Interval(float(times[0]), float(times[1]), label) for times, label in spans]


def _text(value: np.ndarray) -> str:
    return "".join(value.ravel().tolist()).strip()

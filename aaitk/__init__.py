"""Acoustic-to-articulatory inversion: speech in; tongue, lip and jaw trajectories out.

import aaitk

model = aaitk.load("general")
result = model.invert("take.wav")  # Trajectories
result.times, result["TT_y"]  # (frames,) seconds and mm
"""

import importlib
import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from aaitk.data.ema import convert as convert
    from aaitk.data.recording import Recording as Recording
    from aaitk.data.recording_set import RecordingSet as RecordingSet
    from aaitk.ema.reader import EmaReader as EmaReader
    from aaitk.ema.reading import read_ema as read_ema
    from aaitk.errors import AaitkError as AaitkError
    from aaitk.inference.aligning import align_recordings as align_recordings
    from aaitk.inference.interface import Model as Model
    from aaitk.inference.streaming import Stream as Stream
    from aaitk.io.origin import Origin as Origin
    from aaitk.measures.cleaning import clean as clean
    from aaitk.measures.study import measure as measure
    from aaitk.pipeline.adaptation import adapt as adapt
    from aaitk.report.quality_plots import check as check
    from aaitk.report.viewing import view as view
    from aaitk.scoring.scorer import score as score
    from aaitk.trajectories import Trajectories as Trajectories

__version__ = "0.3.0"

# Each is imported on first use, so that importing aaitk costs nothing.
_MODULES = {
    "AaitkError": "errors",
    "EmaReader": "ema.reader",
    "Model": "inference.interface",
    "Origin": "io.origin",
    "Recording": "data.recording",
    "RecordingSet": "data.recording_set",
    "Stream": "inference.streaming",
    "Trajectories": "trajectories",
    "adapt": "pipeline.adaptation",
    "check": "report.quality_plots",
    "align_recordings": "inference.aligning",
    "clean": "measures.cleaning",
    "convert": "data.ema",
    "measure": "measures.study",
    "read_ema": "ema.reading",
    "score": "scoring.scorer",
    "view": "report.viewing",
}
__all__ = [*_MODULES, "__version__", "load"]


def load(path: str | os.PathLike[str], device: str = "cpu", *, int8: bool | None = None) -> "Model":
    """Open a model, whose `invert` turns a recording into trajectories.

    Args:
        path: `general`, `mini`, `hf://OWNER/NAME`, the model.safetensors that training wrote, or an export.
        device: where its network runs: `cpu`, `cuda` (or `cuda:N`), or `mps` for Apple's GPU.
        int8: whether to invert with 8-bit products, which is quicker and a little less exact. It is for the CPU, where
            it is the default for `general` alone.
    """
    from aaitk.inference.interface import Model
    from aaitk.inference.lookup import find_model
    from aaitk.inference.model import TrainedModel

    model = TrainedModel.load(find_model(path), device, int8=int8)
    model.card.warn_of_limits()
    return Model(model)


if not TYPE_CHECKING:  # a type checker would take any name at all for an attribute

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'aaitk' has no attribute '{name}'")
        return getattr(importlib.import_module(f"aaitk.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

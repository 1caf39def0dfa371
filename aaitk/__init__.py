"""Acoustic-to-articulatory inversion: speech in; tongue, lip and jaw trajectories out."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from aaitk.inference.api import LoadedModel


def load(path: str | os.PathLike[str]) -> "LoadedModel":
    """Open `general`, `mini`, `hf://OWNER/NAME`, the model.safetensors that training wrote, or an export."""
    from aaitk.inference.api import LoadedModel  # so that importing aaitk costs nothing

    return LoadedModel(path)

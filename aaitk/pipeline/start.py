"""The trained model that a system starts from (`train.init`)."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from aaitk.config.design import Design
from aaitk.errors import AaitkError, about
from aaitk.inference.lookup import START_WEIGHTS, find_model
from aaitk.io.derived import file_sha256
from aaitk.training.start_weights import needed_changes

if TYPE_CHECKING:
    from aaitk.inference.model import Model

AUTO = "auto"


class Start(NamedTuple):
    name: str
    model: "Model"
    key: str  # of its content


def find_start(name: str | None, system: Design) -> Start | None:
    """`auto` is whichever shipped model fits, if one does. A model that is named must fit."""
    if name is None:
        return None
    if name.lower() == AUTO:
        shipped = (_opened(each, find_model(each)) for each in START_WEIGHTS)
        return next((each for each in shipped if not needed_changes(each.model.card.system, system)), None)
    with about("train.init"):
        start = _opened(name, find_model(name))
    if changes := needed_changes(start.model.card.system, system):
        options = " ".join(f"--set {shlex.quote(each)}" for each in changes)
        raise AaitkError(f"train.init: {name} has another architecture; to start from it, give {options}")
    return start


def _opened(name: str, path: Path) -> Start:
    from aaitk.inference.exported import EXPORTED_SUFFIX
    from aaitk.inference.model import Model

    if path.suffix.lower() == EXPORTED_SUFFIX:
        raise AaitkError(f"{path} is an export, which cannot be trained; give the .safetensors that it came from")
    return Start(name, Model.load(path), file_sha256(path))

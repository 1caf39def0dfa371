"""Everything that a training run needs to go on exactly where it stopped."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from aaitk.errors import AaitkError
from aaitk.io.bundle import load_bundle, nest, save_bundle, unnest
from aaitk.nn.inverter import Inverter

REMEDY = "delete it to train from the start"


@dataclass
class Progress:
    step: int = 0  # steps done in the present epoch
    running_loss: float = 0.0  # their summed losses
    history: list[dict[str, float]] = field(default_factory=list)  # the measures of each finished epoch
    best_weights: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def epochs_since_best(self) -> int:
        losses = [epoch["valid_loss"] for epoch in self.history if "valid_loss" in epoch]
        return len(losses) - 1 - losses.index(min(losses)) if losses else 0


def save_checkpoint(
    path: Path,
    progress: Progress,
    network: Inverter,
    loss: torch.nn.Module,
    optimiser: torch.optim.Optimizer,
    scaler: torch.amp.GradScaler,
) -> None:
    arrays = nest("network", network.weights()) | nest("best", progress.best_weights)
    arrays |= nest("loss", {name: tensor.cpu().numpy() for name, tensor in loss.state_dict().items()})
    for number, state in optimiser.state_dict()["state"].items():
        arrays |= nest(f"optimiser.{number}", {name: tensor.cpu().numpy() for name, tensor in state.items()})
    counters = {"step": progress.step, "running_loss": progress.running_loss, "history": progress.history}
    # As an array, so that the checksum covers it.
    arrays["counters"] = np.frombuffer(json.dumps([counters, scaler.state_dict()]).encode(), np.uint8)
    save_bundle(path, "checkpoint", {}, arrays)


def load_checkpoint(
    path: Path, network: Inverter, loss: torch.nn.Module, optimiser: torch.optim.Optimizer, scaler: torch.amp.GradScaler
) -> Progress:
    _, arrays = load_bundle(path, "checkpoint", REMEDY)
    state: dict[int, dict[str, Any]] = {}
    try:
        counters, scaler_state = json.loads(arrays["counters"].tobytes())
        network.load_weights(unnest("network", arrays))
        loss.load_state_dict({name: torch.tensor(array) for name, array in unnest("loss", arrays).items()})
        for key, array in unnest("optimiser", arrays).items():
            number, name = key.split(".")
            state.setdefault(int(number), {})[name] = torch.tensor(array)
    except (KeyError, ValueError, RuntimeError) as error:
        raise AaitkError(f"{path} is damaged, or belongs to another network; {REMEDY}") from error
    optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
    if scaler_state:
        scaler.load_state_dict(scaler_state)
    return Progress(**counters, best_weights=unnest("best", arrays))

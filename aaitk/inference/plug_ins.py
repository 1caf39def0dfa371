"""Noticing that a user's own core or front end has changed since a model was trained with it.

The model keeps what each one gave for a fixed input. Unlike a hash of the code, that outlasts an edit to a comment or
to how weights start, a move to another computer, and a new version of aaitk.
"""

import importlib
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from aaitk.config.design import Design, NetworkDesign
from aaitk.dsp.clock import SAMPLE_RATE
from aaitk.errors import AaitkError

SHIPPED_FRONT_ENDS, SHIPPED_CORES = {"mfcc"}, {"blstm", "dense", "lstm", "tcn"}  # the file's format covers these
FRAMES, PROJECTIONS = 300, 8
TOLERANCE = 1e-3  # of a response's size; processors differ by far less


def responses_of(system: Design) -> dict[str, tuple[float, ...]]:
    """By the plug-in's file. One that answers at random cannot be known again, and is left out."""
    twice = {file: (_response(probe), _response(probe)) for file, probe in _probes(system, with_cores=True).items()}
    return {file: first for file, (first, second) in twice.items() if _agree(first, second)}


def require_unchanged(system: Design, responses: Mapping[str, Sequence[float]], with_cores: bool) -> None:
    for file, probe in _probes(system, with_cores).items():
        if file in responses and not _agree(responses[file], _response(probe)):
            raise AaitkError(
                f"{file} computes something else than when this model was trained; undo the edit, or train again"
            )


def _probes(system: Design, with_cores: bool) -> dict[str, Callable[[], np.ndarray]]:
    probes: dict[str, Callable[[], np.ndarray]] = {}
    if system.features.type not in SHIPPED_FRONT_ENDS:
        probes[f"aaitk/features/types/{system.features.type}.py"] = partial(_features, system.features.type)
    for network in (*system.networks, *([system.classifier.network] if system.classifier else [])):
        if with_cores and network.type not in SHIPPED_CORES:
            probes.setdefault(f"aaitk/nn/cores/{network.type}.py", partial(_core_output, network))
    return probes


def _features(name: str) -> np.ndarray:
    """Of noise that swells from near silence."""
    samples = np.random.RandomState(0).randn(SAMPLE_RATE) * np.geomspace(1e-5, 0.2, SAMPLE_RATE)
    return importlib.import_module(f"aaitk.features.types.{name}").compute(samples.astype(np.float32), 0.9)


def _core_output(settings: NetworkDesign) -> np.ndarray:
    """With made-up weights, which unlike torch's random ones are the same in every version."""
    import torch

    from aaitk.nn.randomness import OwnRandomness

    build, random = importlib.import_module(f"aaitk.nn.cores.{settings.type}").build, np.random.RandomState(0)
    with OwnRandomness():
        core, _ = build(settings, settings.width, max(1, settings.layers))
    with torch.no_grad():
        for _, tensor in sorted(core.state_dict().items()):
            if tensor.is_floating_point():
                values = random.uniform(0.1, 0.5, tensor.shape)  # a variance must be positive
                if tensor.ndim > 1:
                    values = random.randn(*tensor.shape) * (2 / tensor[0].numel()) ** 0.5
                tensor.copy_(torch.as_tensor(values))
        return core.eval()(torch.from_numpy(random.randn(FRAMES, settings.width)).float()).numpy()


def _response(probe: Callable[[], np.ndarray]) -> tuple[float, ...]:
    """A few numbers that depend on every value that the probe gives."""
    values = np.ravel(probe())
    return tuple((np.random.RandomState(1).randn(PROJECTIONS, len(values)) @ values).tolist())


def _agree(first: Sequence[float], second: Sequence[float]) -> bool:
    return bool(np.linalg.norm(np.subtract(first, second)) <= TOLERANCE * np.linalg.norm(first))

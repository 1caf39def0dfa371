"""The user's own cores and front end that a model needs, and noticing that one has changed since it was trained.

The model keeps what each one gave for a fixed input. Unlike a hash of the code, that outlasts an edit to a comment or
to how weights start, a move to another computer, and a new version of aaitk.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from aaitk.config.design import Design, FrontEndDesign, NetworkDesign
from aaitk.config.plug_ins import CORE, FRONT_END, Kind, find
from aaitk.dsp.clock import SAMPLE_RATE
from aaitk.errors import AaitkError

# The file's format covers these.
SHIPPED_FRONT_ENDS, SHIPPED_CORES = {"mfcc"}, {"blstm", "conformer", "dense", "lstm", "tcn"}
FRAMES, PROJECTIONS = 300, 8
TOLERANCE = 1e-3  # of a response's size; processors differ by far less


def responses_of(system: Design) -> dict[str, tuple[float, ...]]:
    """By role and name. One that answers at random cannot be known again, and is left out."""
    probes = needed_by(system, with_cores=True)
    twice = {f"{kind.role} {name}": (_response(probe), _response(probe)) for (kind, name), probe in probes.items()}
    return {key: first for key, (first, second) in twice.items() if _agree(first, second)}


def require_unchanged(system: Design, responses: Mapping[str, Sequence[float]], with_cores: bool) -> None:
    for (kind, name), probe in needed_by(system, with_cores).items():
        if (then := responses.get(f"{kind.role} {name}")) and not _agree(then, _response(probe)):
            raise AaitkError(
                f"{find(kind, name).path} computes something else than when this model was trained; "
                "undo the edit, or train again"
            )


def needed_by(system: Design, with_cores: bool) -> dict[tuple[Kind, str], Callable[[], np.ndarray]]:
    """Each of the user's own parts, with its probe. A graph holds its cores."""
    probes: dict[tuple[Kind, str], Callable[[], np.ndarray]] = {}
    if system.features.type not in SHIPPED_FRONT_ENDS:
        probes[FRONT_END, system.features.type] = partial(_features, system.features)
    for network in (*system.networks, *([system.classifier.network] if system.classifier else [])):
        if with_cores and network.type not in SHIPPED_CORES:
            probes.setdefault((CORE, network.type), partial(_core_output, network))
    return probes


def _features(settings: FrontEndDesign) -> np.ndarray:
    """Of noise that swells from near silence."""
    samples = np.random.RandomState(0).randn(SAMPLE_RATE) * np.geomspace(1e-5, 0.2, SAMPLE_RATE)
    return find(FRONT_END, settings.type).function("compute", settings.options)(samples.astype(np.float32), 0.9)


def _core_output(settings: NetworkDesign) -> np.ndarray:
    """With made-up weights, which unlike torch's random ones are the same in every version."""
    import torch

    from aaitk.nn.randomness import OwnRandomness

    build, random = find(CORE, settings.type).function("build", settings.options), np.random.RandomState(0)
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

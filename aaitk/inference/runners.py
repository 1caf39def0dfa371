"""The ways to run a model's network on a batch of windows: by torch, or as a graph by ONNX Runtime."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np

from aaitk.config.design import Design
from aaitk.errors import AaitkError, counted
from aaitk.inference.causal_network import RunningNetwork, RunningSplice
from aaitk.inference.graphs import Graph, thread_limit
from aaitk.inference.plug_ins import SHIPPED_CORES
from aaitk.io.extras import require_extra

if TYPE_CHECKING:
    from aaitk.nn.inverter import Inverter

BATCH_FRAMES, GPU_BATCH_FRAMES = 4000, 16000
RECURRENT_CORES = {"blstm", "lstm"}
WIDEST_BATCHED = 256  # on a CPU, a wider network with no recurrent layer is quickest on one window at a time
MOST_SHARING = 4  # threads to one window of a graph; more would each have too little to do
Arrays = Mapping[str, np.ndarray]  # one window's named inputs or outputs


class Runner(Protocol):
    batch_frames: int  # a batch holds at most so many, or else one window
    reads_ahead: bool  # whether the network leaves a core free for the next recording's front end
    workers: int  # so many batches are best run side by side, on a thread each

    def __call__(self, batch: Sequence[Arrays], alone: bool) -> Sequence[Arrays]:
        """A batch that runs `alone` may take all the threads."""


def checked_device(device: object) -> str:
    """The name of a device that torch has here. For the CPU, torch is not imported."""
    name = str(device).strip().lower()
    kind, _, number = name.partition(":")
    if kind not in ("cpu", "cuda", "mps") or not (number or "0").isdecimal():
        raise AaitkError(f"there is no device '{device}'; choose cpu, cuda (or cuda:N, counted from 0) or mps")
    if kind == "cpu":
        return kind
    require_extra("train", f"the device {name}")
    import torch

    # device_count alone also counts a GPU whose driver is too old to start
    found = getattr(torch, kind).is_available() and getattr(torch, kind).device_count()
    if int(number or 0) >= found:
        remedy = f"update the driver for CUDA {torch.version.cuda}" if torch.version.cuda else "install torch for CUDA"
        raise AaitkError(
            f"cannot run on {name}: torch {torch.__version__} finds {counted(int(found), f'{kind} device')}; "
            f"choose the device {kind if found else 'cpu'}" + f", or {remedy}" * (kind == "cuda" and not found)
        )
    return name


def can_batch(system: Design) -> bool:
    """A user's own core may not keep a batch's windows apart."""
    return SHIPPED_CORES.issuperset(system.cores)


def _batch_frames(system: Design, device: str) -> int:
    if not can_batch(system):
        return 0
    if device != "cpu":
        return GPU_BATCH_FRAMES
    if RECURRENT_CORES.intersection(system.cores):
        return BATCH_FRAMES
    return BATCH_FRAMES // 2 if all(each.width <= WIDEST_BATCHED for each in system.networks) else 0


class TorchRunner:
    workers = 1  # torch shares out each operator itself

    def __init__(self, system: Design, network: "Inverter", device: str = "cpu") -> None:
        self.batch_frames, self.reads_ahead = _batch_frames(system, device), device != "cpu"
        self.network, self._device = network.freeze().to(device), device

    def __call__(self, batch: Sequence[Arrays], alone: bool) -> Sequence[Arrays]:
        import torch

        from aaitk.nn.layout import Layout

        lengths = [len(inputs["features"]) for inputs in batch]
        packed = {name: torch.from_numpy(np.concatenate([inputs[name] for inputs in batch])) for name in batch[0]}
        try:
            with torch.inference_mode():
                streams = {name: values.to(self._device) for name, values in packed.items()}
                outputs = self.network(streams, Layout(lengths, self._device) if self.batch_frames else None)
        except RuntimeError as error:
            if not isinstance(error, torch.OutOfMemoryError) and "MPS backend out of memory" not in str(error):
                raise  # MPS has no class of its own for it
            raise AaitkError(f"{self._device} is out of memory; free some of it, or choose the device cpu") from error
        parts = (values.cpu().split(lengths) for values in outputs.values())
        return [dict(zip(outputs, map(torch.Tensor.numpy, own), strict=True)) for own in zip(*parts, strict=True)]


class GraphRunner:
    """A window at a time, so that rounding to 8 bits, which follows a window's range, owes nothing to the others."""

    batch_frames, reads_ahead = 0, False  # while the workers run, the caller's own thread reads

    def __init__(self, graph: Graph) -> None:
        self.graph, self.workers = graph, thread_limit()

    def __call__(self, batch: Sequence[Arrays], alone: bool) -> Sequence[Arrays]:
        return [self._run(inputs, min(self.workers, MOST_SHARING) if alone else 1) for inputs in batch]

    def _run(self, inputs: Arrays, threads: int) -> Arrays:
        return self.graph(inputs, threads)


class CausalRunner(GraphRunner):
    def __init__(self, graph: Graph, offsets: Sequence[int]) -> None:
        super().__init__(graph)
        self._offsets = offsets

    def _run(self, inputs: Arrays, threads: int) -> Arrays:
        splice = RunningSplice(self._offsets, inputs["features"].shape[1])
        spliced = np.concatenate([splice.push(inputs["features"]), splice.finish()])
        return RunningNetwork(self.graph, int(inputs["speakers"][0]), threads).push(spliced)

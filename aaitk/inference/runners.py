"""Running a network over many recordings, by torch or by ONNX Runtime: in batches by length, with results in order.

A runner's batch holds at most `batch_frames`, or else one window. It is best to run `workers` batches side by side, and
to read `queued` more meanwhile. A batch that runs `alone` may take all the threads.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, NamedTuple

import numpy as np

from aaitk.config.design import Design
from aaitk.errors import AaitkError, counted, require_extra
from aaitk.inference.causal_network import RunningNetwork, RunningSplice
from aaitk.inference.graphs import Graph, thread_limit
from aaitk.inference.plug_ins import SHIPPED_CORES
from aaitk.inference.windows import Windows
from aaitk.lazy import Item, Result, started_ahead

if TYPE_CHECKING:
    from aaitk.nn.inverter import Inverter

BATCH_FRAMES, GPU_BATCH_FRAMES = 4000, 16000
RECURRENT_CORES = {"blstm", "lstm"}  # on a CPU, only these gain from batches
MOST_SHARING = 4  # threads to one window of a graph; more would each have too little to do
QUEUED_PER_WORKER = 4  # so that none waits while the caller reads or writes
Arrays = Mapping[str, np.ndarray]  # one window's named inputs or outputs
SORTED_BATCHES = 4  # so many batches' worth of windows are held and sorted, however many recordings there are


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


@contextmanager
def explaining_full_memory(device: object, otherwise: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if "out of memory" not in str(error):  # MPS has no class of its own for it
            raise
        raise AaitkError(f"{device} is out of memory; free some of it, or {otherwise}") from error


def can_batch(system: Design) -> bool:
    """A user's own core may not keep a batch's windows apart."""
    return SHIPPED_CORES.issuperset(system.cores)


def _kept(outputs: Arrays) -> Arrays:
    """No classes are kept, and of a mixture only each frame's likeliest component."""
    kept = {name: values for name, values in outputs.items() if name not in ("classes", "log_weights", "encoded")}
    if "means" in outputs:
        likeliest = np.arange(len(outputs["means"])), outputs["log_weights"].argmax(axis=1)
        kept |= {name: outputs[name][likeliest] for name in ("means", "variances")}
    return kept


class TorchRunner:
    workers = 1  # torch shares out each operator itself

    def __init__(self, system: Design, network: "Inverter", device: str = "cpu") -> None:
        frames = GPU_BATCH_FRAMES if device != "cpu" else BATCH_FRAMES * bool(RECURRENT_CORES & set(system.cores))
        self.batch_frames, self.queued = frames * can_batch(system), int(device != "cpu")
        self.network, self._device = network.requires_grad_(False).eval().to(device), device

    def __call__(self, batch: Sequence[Arrays], alone: bool = False) -> Sequence[Arrays]:
        import torch

        from aaitk.nn.layout import Layout

        lengths = [len(inputs["features"]) for inputs in batch]
        packed = {name: torch.from_numpy(np.concatenate([inputs[name] for inputs in batch])) for name in batch[0]}
        with explaining_full_memory(self._device, "choose the device cpu"), torch.inference_mode():
            streams = {name: values.to(self._device) for name, values in packed.items()}
            outputs = self.network(streams, Layout(lengths, self._device) if self.batch_frames else None)
        parts = (np.split(values.cpu().numpy(), np.cumsum(lengths[:-1], dtype=int)) for values in outputs.values())
        return [_kept(dict(zip(outputs, own, strict=True))) for own in zip(*parts, strict=True)]

    def encoded(self, inputs: Arrays, stride: int) -> np.ndarray:
        """(frames, dim): what the encoder makes of one window."""
        assert self.network.encoder
        return self.network.encoder.encode(inputs["features"])


class GraphRunner:
    """A window at a time, so that rounding to 8 bits, which follows a window's range, owes nothing to the others."""

    batch_frames = 0

    def __init__(self, run: Callable[[Arrays, int], Arrays]) -> None:
        """`run` takes a window and a number of threads."""
        self._run, self.workers = run, thread_limit()
        self.queued = QUEUED_PER_WORKER * self.workers * (self.workers > 1)

    def __call__(self, batch: Sequence[Arrays], alone: bool = False) -> Sequence[Arrays]:
        return [_kept(self._run(inputs, min(self.workers, MOST_SHARING) if alone else 1)) for inputs in batch]

    def encoded(self, inputs: Arrays, stride: int) -> np.ndarray:
        """The graph encodes only every `stride`-th frame, so those between take the mean of their neighbours."""
        values, at = self._run(inputs, self.workers)["encoded"], np.arange(len(inputs["features"])) / stride
        return (values[at.astype(int)] + values.take(np.ceil(at).astype(int), axis=0, mode="clip")) / 2


def run_causal(graph: Graph, offsets: Sequence[int], inputs: Arrays, threads: int) -> Arrays:
    splice = RunningSplice(offsets, inputs["features"].shape[1])
    spliced = np.concatenate([splice.push(inputs["features"]), splice.finish()])
    return RunningNetwork(graph, int(inputs["speakers"][0]), threads).push(spliced)


Runner = TorchRunner | GraphRunner


class Work(NamedTuple, Generic[Result]):
    """One recording: its windows, the network's input for each, and what makes a result of the joined outputs."""

    frames: int
    spans: Sequence[slice]
    inputs: Iterable[Arrays]
    finish: Callable[[Arrays], Result]


class _Step(NamedTuple):
    """One window of an item or, with no inputs, its end."""

    item: Any
    work: Work | AaitkError
    span: slice = slice(0, 0)
    inputs: Arrays = {}


def run_in_batches(
    items: Iterable[Item], work_of: Callable[[Item], Work[Result]], runner: Runner, windows: Windows
) -> Iterator[tuple[Item, Result | AaitkError]]:
    """Each item with its result, or with the error that it alone met. Items are taken as they are needed."""
    groups = _grouped(_steps(items, work_of), SORTED_BATCHES * runner.batch_frames)
    joined: dict[str, Any] = {}
    for group in started_ahead(ThreadPoolExecutor(runner.workers), partial(_run, runner), groups, runner.queued):
        for (item, work, span, inputs), outputs in group.result():
            if isinstance(work, Work) and inputs:
                windows.add(joined, work.frames, span, outputs)
                continue
            try:
                outcome = work.finish(joined) if isinstance(work, Work) else work
            except AaitkError as error:
                outcome = error
            joined = {}
            yield item, outcome


def run_one(work: Work[Result], runner: Runner, windows: Windows) -> Result:
    if work.spans == [slice(0, work.frames)]:
        return work.finish(runner(list(work.inputs), alone=True)[0])
    ((_, outcome),) = run_in_batches([work], lambda same: same, runner, windows)
    if isinstance(outcome, AaitkError):
        raise outcome
    return outcome


def _steps(items: Iterable[Item], work_of: Callable[[Item], Work]) -> Iterator[_Step]:
    for item in items:
        try:
            work = work_of(item)
            yield from map(partial(_Step, item, work), work.spans, work.inputs)
            yield _Step(item, work)
        except AaitkError as error:
            yield _Step(item, error)


def _grouped(steps: Iterable[_Step], frames: int) -> Iterator[list[_Step]]:
    group, held = [], 0
    for step in steps:
        group.append(step)
        if (held := held + step.span.stop - step.span.start) >= frames:
            yield group
            group, held = [], 0
    yield group


def _run(runner: Runner, group: Sequence[_Step]) -> list[tuple[_Step, Arrays]]:
    """A recurrent layer pads each window to its batch's longest, which is what is counted."""
    lengths = {number: step.span.stop - step.span.start for number, step in enumerate(group) if step.inputs}
    waiting, outputs = sorted(lengths, key=lengths.__getitem__, reverse=True), dict[int, Arrays]()
    while waiting:
        size = max(1, runner.batch_frames // lengths[waiting[0]])
        batch, waiting = waiting[:size], waiting[size:]
        outputs.update(zip(batch, runner([group[number].inputs for number in batch]), strict=True))
    return [(step, outputs.get(number, {})) for number, step in enumerate(group)]

"""Running a network over many recordings: their windows are batched by length, and results come back in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import tee
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from aaitk.errors import AaitkError
from aaitk.inference.runners import Arrays, Runner
from aaitk.inference.windows import Windows
from aaitk.lazy import started_ahead

SORTED_BATCHES = 4  # so many batches' worth of windows are held and sorted, however many recordings there are
Item = TypeVar("Item")
Result = TypeVar("Result")


class Work(NamedTuple, Generic[Result]):
    """One recording: its windows, the network's input for each, and what makes a result of the joined outputs."""

    spans: Sequence[slice]
    inputs: Iterable[Arrays]
    finish: Callable[[Arrays], Result]


@dataclass
class _Recording(Generic[Item, Result]):
    item: Item
    frames: int = 0
    outputs: dict[str, np.ndarray] = field(default_factory=dict)
    finish: Callable[[Arrays], Result] | AaitkError | None = None  # known once all its windows have been read

    def outcome(self) -> Result | AaitkError:
        assert self.finish is not None
        try:
            return self.finish if isinstance(self.finish, AaitkError) else self.finish(self.outputs)
        except AaitkError as error:
            return error


class _Window(NamedTuple):
    recording: _Recording
    span: slice
    inputs: Arrays


def run_in_batches(
    items: Iterable[Item], work_of: Callable[[Item], Work[Result]], runner: Runner, windows: Windows
) -> Iterator[tuple[Item, Result | AaitkError]]:
    """Each item with its result, or with the error that it alone met. Items are taken as they are needed."""
    waiting: deque[_Recording[Item, Result]] = deque()
    held: list[_Window] = []
    held_frames = 0

    def run_held() -> None:
        for window, outputs in zip(held, _outputs(held, runner), strict=True):
            windows.add(window.recording.outputs, window.recording.frames, window.span, _kept(outputs))
        held.clear()

    for item, work in _started(items, work_of, runner.reads_ahead):
        waiting.append(_Recording(item))
        for window in _read(waiting[-1], work):
            held.append(window)
            held_frames += window.span.stop - window.span.start
            if held_frames >= SORTED_BATCHES * runner.batch_frames:
                run_held()
                held_frames = 0
        while waiting and not (held and held[0].recording is waiting[0]):
            yield waiting[0].item, waiting.popleft().outcome()
    run_held()
    yield from ((recording.item, recording.outcome()) for recording in waiting)


def _started(
    items: Iterable[Item], work_of: Callable[[Item], Work[Result]], ahead: bool
) -> Iterator[tuple[Item, Callable[[], Work[Result]]]]:
    if not ahead:
        return ((item, partial(work_of, item)) for item in items)
    items, again = tee(items)
    return zip(again, (each.result for each in started_ahead(ThreadPoolExecutor(1), work_of, items, 1)), strict=True)


def _read(recording: _Recording[Item, Result], work: Callable[[], Work[Result]]) -> Iterator[_Window]:
    try:
        spans, inputs, finish = work()
        recording.frames = spans[-1].stop
        yield from map(partial(_Window, recording), spans, inputs)
        recording.finish = finish
    except AaitkError as error:
        recording.finish = error


def _outputs(held: Sequence[_Window], runner: Runner) -> list[Arrays]:
    """In the order of `held`. A recurrent layer pads each window to its batch's longest, which is what is counted."""
    lengths = [window.span.stop - window.span.start for window in held]
    order, outputs = sorted(range(len(held)), key=lengths.__getitem__, reverse=True), dict[int, Arrays]()
    while len(outputs) < len(held):
        first = len(outputs)
        batch = order[first : first + max(1, runner.batch_frames // lengths[order[first]])]
        outputs.update(zip(batch, runner([held[number].inputs for number in batch]), strict=True))
    return [outputs[number] for number in range(len(held))]


def _kept(outputs: Arrays) -> Arrays:
    """No classes are kept, and of a mixture only each frame's likeliest component."""
    kept = {name: values for name, values in outputs.items() if name not in ("classes", "log_weights")}
    if "means" in outputs:
        likeliest = np.arange(len(outputs["means"])), outputs["log_weights"].argmax(axis=1)
        kept |= {name: outputs[name][likeliest] for name in ("means", "variances")}
    return kept

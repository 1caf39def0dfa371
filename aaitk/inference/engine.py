"""Running a network over many recordings: their windows are batched by length, and results come back in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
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
QUEUED_PER_WORKER = 3  # so that none waits while the caller reads or writes
Item = TypeVar("Item")
Result = TypeVar("Result")


class Work(NamedTuple, Generic[Result]):
    """One recording: its windows, the network's input for each, and what makes a result of the joined outputs."""

    spans: Sequence[slice]
    inputs: Iterable[Arrays]
    finish: Callable[[Arrays], Result]
    meanwhile: Callable[[], object] = lambda: None  # a part of `finish` that can be done while the network runs


@dataclass
class _Recording(Generic[Item, Result]):
    item: Item
    frames: int = 0
    unjoined: int = 0  # windows that have been read, and whose outputs are not here yet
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
    with ThreadPoolExecutor(runner.workers) as pool:
        queue = _Queue(runner, windows, pool)
        for item, work in _started(items, work_of, runner.reads_ahead):
            waiting.append(_Recording(item))
            for window in _read(waiting[-1], work):
                queue.add(window)
            while waiting and not waiting[0].unjoined:
                yield waiting[0].item, waiting.popleft().outcome()
        queue.finish()
    yield from ((recording.item, recording.outcome()) for recording in waiting)


def run_one(work: Work[Result], runner: Runner, windows: Windows) -> Result:
    if len(work.spans) == 1 and runner.workers > 1:
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(runner, list(work.inputs), alone=True)
            work.meanwhile()
        return work.finish(_kept(running.result()[0]))
    ((_, outcome),) = run_in_batches([work], lambda same: same, runner, windows)
    if isinstance(outcome, AaitkError):
        raise outcome
    return outcome


class _Queue:
    """Windows on their way through the network. Only a bounded number is ever held, and they are joined in order."""

    def __init__(self, runner: Runner, windows: Windows, pool: ThreadPoolExecutor) -> None:
        self._runner, self._windows, self._pool = runner, windows, pool
        self._held, self._held_frames = list[_Window](), 0
        self._running: deque[tuple[list[_Window], Future[list[Arrays]]]] = deque()

    def add(self, window: _Window) -> None:
        window.recording.unjoined += 1
        self._held.append(window)
        self._held_frames += window.span.stop - window.span.start
        if self._held_frames >= SORTED_BATCHES * self._runner.batch_frames:
            self._start()
        self._collect(QUEUED_PER_WORKER * self._runner.workers)

    def finish(self) -> None:
        self._start()
        self._collect(0)

    def _start(self) -> None:
        held, self._held, self._held_frames = self._held, [], 0
        if self._runner.workers == 1:
            self._join(held, _outputs(held, self._runner))
        else:
            self._running.append((held, self._pool.submit(_outputs, held, self._runner)))

    def _collect(self, leaving: int) -> None:
        while self._running and (len(self._running) > leaving or self._running[0][1].done()):
            held, outputs = self._running.popleft()
            self._join(held, outputs.result())

    def _join(self, held: Sequence[_Window], outputs: Sequence[Arrays]) -> None:
        for (recording, span, _), own in zip(held, outputs, strict=True):
            self._windows.add(recording.outputs, recording.frames, span, _kept(own))
            recording.unjoined -= 1


def _started(
    items: Iterable[Item], work_of: Callable[[Item], Work[Result]], ahead: bool
) -> Iterator[tuple[Item, Callable[[], Work[Result]]]]:
    if not ahead:
        return ((item, partial(work_of, item)) for item in items)
    items, again = tee(items)
    return zip(again, (each.result for each in started_ahead(ThreadPoolExecutor(1), work_of, items, 1)), strict=True)


def _read(recording: _Recording[Item, Result], work: Callable[[], Work[Result]]) -> Iterator[_Window]:
    try:
        spans, inputs, finish, _ = work()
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
        outputs.update(zip(batch, runner([held[number].inputs for number in batch], alone=False), strict=True))
    return [outputs[number] for number in range(len(held))]


def _kept(outputs: Arrays) -> Arrays:
    """No classes are kept, and of a mixture only each frame's likeliest component."""
    kept = {name: values for name, values in outputs.items() if name not in ("classes", "log_weights", "encoded")}
    if "means" in outputs:
        likeliest = np.arange(len(outputs["means"])), outputs["log_weights"].argmax(axis=1)
        kept |= {name: outputs[name][likeliest] for name in ("means", "variances")}
    return kept

"""Running a network over many recordings: their windows are batched by length, and results come back in order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

from aaitk.errors import AaitkError
from aaitk.inference.runners import Arrays, Runner
from aaitk.inference.windows import Windows
from aaitk.lazy import started_ahead

SORTED_BATCHES = 4  # so many batches' worth of windows are held and sorted, however many recordings there are
Item = TypeVar("Item")
Result = TypeVar("Result")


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

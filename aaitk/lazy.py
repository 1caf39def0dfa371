"""Reading items when they are asked for, or just before, so that a corpus need not fit in memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class LazySequence(Sequence[Item]):
    def __init__(self, keys: Sequence[Any], read: Callable[[Any], Item]) -> None:
        self.keys, self.read = keys, read

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, index: int) -> Item:  # type: ignore[override]
        return self.read(self.keys[index])


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def started_ahead(
    pool: ThreadPoolExecutor, work: Callable[[Item], Result], items: Iterable[Item], ahead: int
) -> Iterator[Future[Result]]:
    """Each item's work in order, with so many more under way. `Executor.map` would take in all the items at once."""
    pending: deque[Future[Result]] = deque()
    with pool:
        for item in items:
            pending.append(pool.submit(copy_context().run, work, item))
            if len(pending) > ahead:
                yield pending.popleft()
        yield from pending

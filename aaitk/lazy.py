"""Reading items when they are asked for, or just before, so that a corpus need not fit in memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextvars import copy_context
from threading import Thread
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


def end_with_parent() -> None:
    """For a worker process, which would otherwise wait for ever once its parent is killed."""
    from multiprocessing import parent_process

    if parent := parent_process():
        Thread(target=lambda: parent.join() or os._exit(1), daemon=True).start()  # type: ignore[func-returns-value]


def started_ahead(
    pool: Executor, work: Callable[[Item], Result], items: Iterable[Item], ahead: int
) -> Iterator[Future[Result]]:
    """Each item's work in order, with so many more under way. `Executor.map` would take in all the items at once."""
    pending: deque[Future[Result]] = deque()
    with pool:
        for item in items:
            task: Any = (copy_context().run, work) if isinstance(pool, ThreadPoolExecutor) else (work,)
            pending.append(pool.submit(*task, item))
            if len(pending) > ahead:
                yield pending.popleft()
        yield from pending

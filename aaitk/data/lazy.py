"""A sequence whose items are read when asked for, so that a corpus need not fit in memory."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

Item = TypeVar("Item")


class LazySequence(Sequence[Item]):
    def __init__(self, keys: Sequence[Any], read: Callable[[Any], Item]) -> None:
        self.keys, self.read = keys, read

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, index: int) -> Item:  # type: ignore[override]
        return self.read(self.keys[index])

"""Utterances as named streams, and their packing into batches."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch

from aaitk.lazy import started_ahead
from aaitk.nn.layout import Layout

Example = dict[str, np.ndarray]  # `features` has one row a frame; the task knows the other streams


class Batch(NamedTuple):
    streams: dict[str, torch.Tensor]  # each stream's utterances, end to end
    layout: Layout


def shuffled_batches(count: int, batch_size: int, seed: int, epoch: int) -> list[np.ndarray]:
    """Utterance numbers in batches of nearly equal size, so that no step rests on a small remainder."""
    return np.array_split(np.random.default_rng([seed, epoch]).permutation(count), -(-count // batch_size))


def ordered_batches(count: int, batch_size: int) -> list[np.ndarray]:
    return np.split(np.arange(count), range(batch_size, count, batch_size))


def load_batches(examples: Sequence[Example], batches: Sequence[np.ndarray], device: torch.device) -> Iterator[Batch]:
    """For a GPU, the next batch is read into pinned memory while the present one is computed."""

    def pack(numbers: np.ndarray) -> tuple[dict[str, torch.Tensor], list[int]]:
        chosen = [examples[number] for number in numbers.tolist()]
        streams = {name: torch.from_numpy(np.concatenate([each[name] for each in chosen])) for name in chosen[0]}
        if device.type == "cuda":
            streams = {name: stream.pin_memory() for name, stream in streams.items()}
        return streams, [len(each["features"]) for each in chosen]

    def read_ahead() -> Iterator[tuple[dict[str, torch.Tensor], list[int]]]:
        # A new thread starts on GPU 0, where pinning would make a context for every process.
        reader = ThreadPoolExecutor(1, initializer=torch.cuda.set_device, initargs=(device,))
        return (future.result() for future in started_ahead(reader, pack, batches, ahead=1))

    for streams, lengths in read_ahead() if device.type == "cuda" else map(pack, batches):
        on_device = {name: stream.to(device, non_blocking=device.type == "cuda") for name, stream in streams.items()}
        yield Batch(on_device, Layout(lengths, device))


def sample_batches(examples: Sequence[Example], most: int, device: torch.device) -> Iterator[Batch]:
    """At most so many utterances, evenly spread over the set."""
    numbers = np.arange(0, len(examples), -(-len(examples) // most))
    yield from load_batches(examples, [numbers[each] for each in ordered_batches(len(numbers), 8)], device)

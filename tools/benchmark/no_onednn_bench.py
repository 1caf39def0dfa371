"""Training with oneDNN switched off on both sides, as on Apple Silicon: aaitk's trainer against plain PyTorch.

Features and targets are random, and as long as recordings of the corpus.
"""

from collections.abc import Callable
from functools import partial

from measure import Comparison, Options, compare, measure_call
from random_training import CHANNELS, MFCCS, prepare_epoch, random_examples
from recordings import frame_counts

UTTERANCES = 32
WIDTHS = {"tcn": (128, 256), "blstm": (128, 512)}


def prepare(core: str, width: int, lengths: list[int], threads: int, plain: bool) -> Callable[[], object]:
    import plain_torch
    import torch

    torch.backends.mkldnn.enabled = False  # type: ignore[assignment]
    if not plain:
        sizes = f"network.width={width}", f"network.cells={width}"
        return prepare_epoch("tcn256" if core == "tcn" else core, lengths, threads, sizes)
    pairs = [(each["features"], each["targets"]) for each in random_examples(lengths)]
    network = getattr(plain_torch, core)(MFCCS, CHANNELS, width)
    epoch = partial(plain_torch.train_epoch, network, plain_torch.adam(network))
    epoch(pairs[:1])
    return partial(epoch, pairs)


def run(options: Options) -> list[Comparison]:
    lengths, comparisons = frame_counts(options, UTTERANCES), []
    for core, widths in WIDTHS.items():
        for width in widths:
            arguments = prepare, core, width, lengths, options.threads
            plain, ours = (partial(measure_call, *arguments, each) for each in (True, False))
            work = f"{core.upper()} of width {width} without oneDNN, {UTTERANCES} utterances"
            comparisons.append(compare(work, "plain PyTorch without it", plain, ours, options.repeats))
    return comparisons

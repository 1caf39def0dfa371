"""A minute of speech in 20 ms chunks: `Stream` against the same TCN streamed by torch's conv1d.

The model is conf/streaming.yaml with untrained weights, which cost the same. Both sides use aaitk's front end.
For one core, give --threads 1.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
import soxr
from invert_bench import CHANNELS, untrained
from measure import Comparison, Options, compare, measure_call

from aaitk.audio.reading import read_audio
from aaitk.dsp.clock import SAMPLE_RATE
from aaitk.errors import AaitkError
from aaitk.inference.causal_network import RunningSplice
from aaitk.inference.model import TrainedModel
from aaitk.inference.streaming import LiveResampler, Stream

RECIPES = Path(__file__).resolve().parents[2] / "egs"
SECONDS, CHUNKS_PER_SECOND = 60, 50
RATES = (16000, 48000)
TOLERANCE = 1e-3  # z-scores

Push = Callable[[np.ndarray], np.ndarray]


def speech(corpus: Path) -> np.ndarray:
    sources = sorted(path for path in corpus.rglob("*") if path.suffix.lower() in (".wav", ".flac"))
    if not sources:
        raise AaitkError(f"{corpus} holds no .wav or .flac files; check --corpus-dir")
    return np.resize(np.concatenate([read_audio(path) for path in sources[:30]]), SECONDS * SAMPLE_RATE)


def with_aaitk(model: TrainedModel, rate: int) -> Push:
    stream = Stream(model, rate=rate)
    return lambda chunk: stream.push(chunk).values


def with_torch(model: TrainedModel, rate: int) -> Push:
    """Each convolution keeps its past input, and weight norm is folded in beforehand."""
    import torch
    from torch.nn import functional

    from aaitk.nn.cores.tcn import Kernel, ResidualBlock

    network, resampler = model.network.first, LiveResampler(rate) if rate != SAMPLE_RATE else None
    features = model.front_end.running(model.front_end.enrol([]))
    splice = RunningSplice(network.settings.splice, model.front_end.dim)
    read_out = cast(torch.nn.Linear, network.read_out)

    def with_memory(conv: Kernel, dilation: int) -> Callable[[torch.Tensor], torch.Tensor]:
        weight, past = conv.weight.detach(), torch.zeros(1, len(conv.bias), 2 * dilation)

        def step(x: torch.Tensor) -> torch.Tensor:
            nonlocal past
            rows = torch.cat([past, x], dim=2)
            past = rows[..., x.shape[2] :]
            return functional.conv1d(rows, weight, conv.bias, dilation=dilation)

        return step

    residuals = (module for module in network.modules() if isinstance(module, ResidualBlock))
    blocks = [[with_memory(cast(Kernel, conv), block.dilation) for conv in block.convs] for block in residuals]

    @torch.inference_mode()
    def push(chunk: np.ndarray) -> np.ndarray:
        spliced = splice.push(features.push(resampler.push(chunk) if resampler else chunk))
        if not len(spliced):
            return np.empty((0, len(CHANNELS)), np.float32)
        x = functional.linear(torch.from_numpy(spliced), network.input.weight, network.input.bias).relu().T[None]
        for block in blocks:
            y = x
            for conv in block:
                y = conv(y).relu()
            x = (x + y).relu()
        return functional.linear(x[0].T, read_out.weight, read_out.bias).numpy()

    return push


def prepare(start: Callable[[TrainedModel, int], Push], folder: Path, rate: int) -> Callable[[], np.ndarray]:
    push = start(TrainedModel.load(folder / "model.safetensors"), rate)
    chunks = np.load(folder / f"{rate}.npy").reshape(SECONDS * CHUNKS_PER_SECOND, -1)
    return lambda: np.concatenate([push(chunk) for chunk in chunks])


def check_agreement(model: TrainedModel, waveform: np.ndarray) -> None:
    chunks = np.split(waveform[: 2 * SAMPLE_RATE], 2 * CHUNKS_PER_SECOND)
    ours, plain = (np.concatenate(list(map(start(model, SAMPLE_RATE), chunks))) for start in (with_aaitk, with_torch))
    if not np.allclose(ours, plain, atol=TOLERANCE):
        raise AaitkError("the two streams differ, so their times cannot be compared")


def run(options: Options) -> list[Comparison]:
    waveform = speech(options.corpus_dir or RECIPES / "demo" / "corpus")
    model = untrained("streaming", sorted(RECIPES.glob("demo/corpus/*/*.flac")))
    model.save(options.scratch / "model.safetensors")
    check_agreement(model, waveform)
    comparisons = []
    for rate in RATES:
        np.save(options.scratch / f"{rate}.npy", soxr.resample(waveform, SAMPLE_RATE, rate))
        plain, ours = (
            partial(measure_call, prepare, start, options.scratch, rate) for start in (with_torch, with_aaitk)
        )
        work = f"streaming {SECONDS} s at {rate // 1000} kHz in 20 ms chunks"
        comparisons.append(compare(work, "torch `conv1d`", plain, ours, options.repeats))
    return comparisons

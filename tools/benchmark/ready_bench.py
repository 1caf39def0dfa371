"""Inversion against SPARC's encoder: `general` and `mini` as they run by default, and start-up against torch's import.

AAITK_BENCHMARK_MODELS names further model files, separated like the folders of PATH. They run with `int8=True`.
"""

import importlib.util
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from invert_bench import listed_models
from measure import AAITK, Comparison, Options, Unavailable, best_of, compare, measure_call, measure_command
from recordings import SHORT_SECONDS, write_short_wav, write_wavs

import aaitk
from aaitk.audio.reading import read_audio
from aaitk.inference.lookup import READY

SECONDS = 600
WAVLM_LARGE_TO_LAYER_9: dict[str, Any] = {
    "hidden_size": 1024,
    "num_hidden_layers": 9,
    "num_attention_heads": 16,
    "intermediate_size": 4096,
    "feat_extract_norm": "layer",
    "do_stable_layer_norm": True,
}


def sparc_encoder(wavs: list[Path]) -> Callable[[], object]:
    import torch
    import transformers

    encoder = transformers.WavLMModel(transformers.WavLMConfig(**WAVLM_LARGE_TO_LAYER_9)).eval()
    encode = torch.inference_mode()(lambda wav: encoder(torch.tensor(read_audio(wav))[None]))
    encode(wavs[0])
    return lambda: list(map(encode, wavs))


def loaded(name: str, wavs: list[Path], together: bool) -> Callable[[], object]:
    """Each file is an unknown talker. One untimed call pays for imports and the first use."""
    model = aaitk.load(name, int8=None if name in READY else True)
    invert = model.invert_many if together else lambda paths: list(map(model.invert, paths))
    invert(wavs[:1])
    return partial(invert, wavs)


def run(options: Options) -> list[Comparison]:
    if not importlib.util.find_spec("transformers"):
        raise Unavailable("transformers is not installed")
    files = [path.resolve() for path in listed_models()]
    models = {f"`{name}`": name for name in READY} | {f"`{path.parent.name}` with int8": str(path) for path in files}
    wavs, comparisons = write_wavs(options, SECONDS), []
    encoder = measure_call(sparc_encoder, wavs)  # it is slow, so one run serves every model
    for label, name in models.items():
        measure_call(loaded, name, wavs[:1], True)  # or the first use would set the peak memory
        for how, together in (("`invert` on each", False), ("`invert_many`", True)):
            ours = best_of([measure_call(loaded, name, wavs, together) for _ in range(options.repeats)])
            work = f"{SECONDS / 60:g} minutes of wavs by {label}, once loaded, {how}"
            comparisons.append(Comparison(work, "SPARC's encoder alone", encoder, ours))
    short = write_short_wav(options, wavs)
    one_file = compare(
        f"one {SHORT_SECONDS} s wav by `general`, the whole process, after its first use",
        '`python -c "import torch"`',
        partial(measure_command, [sys.executable, "-c", "import torch"]),
        partial(measure_command, [*AAITK, "invert", "general", short, "--out", options.scratch / "out"]),
        options.repeats,
    )
    return [*comparisons, one_file]

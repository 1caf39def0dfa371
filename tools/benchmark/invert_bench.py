"""Inversion: an exported TCN-256 against librosa with plain torch, and its start-up."""

import importlib.util
import os
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from measure import AAITK, Comparison, Options, Unavailable, compare, measure_call, measure_command
from recordings import SHORT_SECONDS, write_short_wav, write_wavs

import aaitk

if TYPE_CHECKING:
    from aaitk.inference.model import TrainedModel
from aaitk.audio.reading import read_audio
from aaitk.dsp.clock import FRAME_LENGTH, FRAME_SHIFT, SAMPLE_RATE

REPOSITORY = Path(__file__).resolve().parents[2]
FOLDER_SECONDS = 600
CHANNELS = tuple(f"{sensor}_{axis}" for sensor in ("TT", "TB", "TD", "UL", "LL", "LI") for axis in "xy")
Work = Callable[[], object]


def untrained(config: str, wavs: list[Path]) -> "TrainedModel":
    """A shipped config with random weights, since their values make no difference to the time."""
    from aaitk.config.design import design_of
    from aaitk.config.lookup import find_config, load_system
    from aaitk.ema.mouth import Mouth
    from aaitk.features.front_end import FrontEnd
    from aaitk.inference.card import ModelCard
    from aaitk.inference.model import TrainedModel

    system = load_system(find_config(config, []), REPOSITORY / "egs" / "TEMPLATE")
    front_end = FrontEnd.fit(system.features, {"one": list(map(read_audio, wavs[:10]))})
    units = ("mm",) * len(CHANNELS)
    card = ModelCard(
        system=design_of(system),
        channels=CHANNELS,
        units=units,
        speakers=("one",),
        input_dim=front_end.dim,
        trained_on=(),
    )
    model = TrainedModel(card, front_end, {"one": Mouth(np.zeros(len(CHANNELS)), np.ones(len(CHANNELS)))}, {})
    return replace(model, weights=model.untrained_network().weights())


def export_tcn256(wavs: list[Path], path: Path) -> None:
    from aaitk.inference.model_file import export_model

    export_model(untrained("tcn256", wavs), path)


def listed_models() -> list[Path]:
    return [Path(name) for name in os.environ.get("AAITK_BENCHMARK_MODELS", "").split(os.pathsep) if name]


def each_after_the_first(invert: Callable[[Path], object], wavs: list[Path]) -> Work:
    """One untimed file pays for imports and compilation."""
    invert(wavs[0])
    return lambda: [invert(path) for path in wavs]


def librosa_and_plain_torch(out: Path) -> Callable[[Path], None]:
    import librosa
    import plain_torch
    import torch

    network = plain_torch.tcn(39, len(CHANNELS), 256).eval()

    def invert(path: Path) -> None:
        waveform, rate = librosa.load(path, sr=SAMPLE_RATE)
        mfccs = librosa.feature.mfcc(
            y=waveform, sr=rate, n_mfcc=13, n_fft=512, win_length=FRAME_LENGTH, hop_length=FRAME_SHIFT, n_mels=23
        )
        features = np.vstack([mfccs, *(librosa.feature.delta(mfccs, width=5, order=order) for order in (1, 2))]).T
        with torch.inference_mode():
            values = network(torch.from_numpy((features - features.mean(axis=0)) / features.std(axis=0))[None])[0]
        np.savetxt(out / f"{path.stem}.csv", values.numpy(), "%.4f", ",")

    return invert


def loaded_baseline(wavs: list[Path], out: Path) -> Work:
    return each_after_the_first(librosa_and_plain_torch(out), wavs)


def loaded_model(path: Path, wavs: list[Path], out: Path) -> Work:
    """Each file is an unknown talker, whose warp and statistics must be found: the most work."""
    model = aaitk.load(path)
    return each_after_the_first(lambda wav: model.invert(wav).save(out / f"{wav.stem}.csv"), wavs)


def run(options: Options) -> list[Comparison]:
    for library in ("librosa", "onnx", "onnxruntime"):
        if not importlib.util.find_spec(library):
            raise Unavailable(f"{library} is not installed")
    scratch, wavs = options.scratch, write_wavs(options, FOLDER_SECONDS)
    exported, short = scratch / "tcn256.onnx", write_short_wav(options, wavs)
    export_tcn256(wavs, exported)
    folder = f"{FOLDER_SECONDS / 60:g} minutes of wavs to CSV by exported TCN-256"
    contests = [
        (
            f"{folder}, the whole process",
            "librosa and plain torch",
            partial(measure_command, [sys.executable, __file__, scratch, *wavs]),
            partial(measure_command, [*AAITK, "invert", exported, wavs[0].parent, "--out", scratch / "out"]),
        ),
        (
            f"{folder}, one by one once loaded",
            "librosa and plain torch",
            partial(measure_call, loaded_baseline, wavs, scratch),
            partial(measure_call, loaded_model, exported, wavs, scratch / "out"),
        ),
        (
            f"one {SHORT_SECONDS} s wav by exported TCN-256, the whole process",
            '`python -c "import torch"`',
            partial(measure_command, [sys.executable, "-c", "import torch"]),
            partial(measure_command, [*AAITK, "invert", exported, short, "--out", scratch / "out"]),
        ),
    ]
    return [compare(*contest, options.repeats) for contest in contests]


if __name__ == "__main__":  # the baseline as a process of its own: OUT WAV...
    out, *recordings = map(Path, sys.argv[1:])
    list(map(librosa_and_plain_torch(out), recordings))

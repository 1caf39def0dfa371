"""Reading an hour of trajectories from CSV, and making a video against its own length."""

import csv
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from measure import AAITK, Comparison, Measurement, Options, compare, measure_call, measure_command
from recordings import write_wavs

import aaitk
from aaitk.audio.reading import read_audio
from aaitk.dsp.clock import SAMPLE_RATE

VIDEO_SECONDS, COPIES = 20, 180


def with_aaitk(path: Path) -> Callable[[], object]:
    return partial(aaitk.Trajectories.load, path)


def with_csv_module(path: Path) -> Callable[[], object]:
    return lambda: np.array([list(map(float, row)) for row in csv.reader(path.read_text().splitlines()[1:])])


def with_pandas(path: Path) -> Callable[[], object]:
    import pandas

    return partial(pandas.read_csv, path)


def run(options: Options) -> list[Comparison]:
    speech = np.concatenate(list(map(read_audio, write_wavs(options, VIDEO_SECONDS))))[: VIDEO_SECONDS * SAMPLE_RATE]
    soundfile.write(wav := options.scratch / "take.wav", speech, SAMPLE_RATE)
    track, table = aaitk.load("mini").invert(wav), options.scratch / "hour.csv"
    aaitk.Trajectories(np.tile(track.values, (COPIES, 1)), track.channels, track.rate).save(table)
    ours = partial(measure_call, with_aaitk, table)
    reading = [
        compare("an hour of trajectories from CSV", name, partial(measure_call, other, table), ours, options.repeats)
        for name, other in (("Python's csv module", with_csv_module), ("pandas", with_pandas))
    ]
    filming = partial(measure_command, [*AAITK, "view", wav, "--out", options.scratch / "take.mp4"])
    playing = partial(Measurement, VIDEO_SECONDS, math.nan, math.nan)
    return [*reading, compare("`aaitk view` to a video", "its own length", playing, filming, options.repeats)]

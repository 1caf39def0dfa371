"""How much disk stage 2 will take, from the lengths of a sample of each set's utterances."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from aaitk.data.directory import DataDir
from aaitk.data.sets import seconds_of, spread
from aaitk.dsp.clock import FRAME_RATE, FRAME_SHIFT
from aaitk.errors import AaitkError
from aaitk.io.atomic import require_room
from aaitk.io.derived import is_built
from aaitk.nn.encoders.source import layer_width
from aaitk.pipeline.dump import load_front_end, pieces, unfinished_parts
from aaitk.pipeline.experiment import Experiment
from aaitk.pipeline.jobs import Job

SAMPLE = 50  # utterances of a set


def require_room_for(jobs: Sequence[Job]) -> None:
    """What folds and experiments share counts once. Tables, margins and overlaps do not, so it is a lower bound."""
    sizes, mean_seconds = dict[Path, float](), cache(_mean_seconds)
    for job in jobs:
        for dump, kind, part in unfinished_parts(job):
            frames = mean_seconds(job.experiment.data(dump.set_name)) * FRAME_RATE / dump.augmentation.speed
            size = frames * _bytes_a_frame(job.experiment, kind)
            sizes |= {folder: len(utterances) * size for folder, utterances in pieces(job, dump, kind, part).items()}
    needed = sum(size for folder, size in sizes.items() if not is_built(folder))
    require_room("stage 2", needed, jobs[0].experiment.work_dir / "dump", "choose another --work-dir")


def _mean_seconds(data: DataDir) -> float:
    sample = spread(data.utterances, SAMPLE)
    with suppress(AaitkError):  # the job reports it; or only its machine can read the audio
        return sum(seconds_of(data, utterance) for utterance in sample) / len(sample)
    return 0.0


def _bytes_a_frame(experiment: Experiment, kind: str) -> float:
    if kind != "features":
        return 4 * len(experiment.channels) if kind == "targets" else 0
    if not (encoder := experiment.system.encoder):
        return 4 * load_front_end(experiment).dim
    values = layer_width(encoder.name, encoder.revision) * len(encoder.layers)
    return values / experiment.system.network.stride if encoder.frozen else 4 * FRAME_SHIFT

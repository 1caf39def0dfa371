"""How much disk stage 2 will take, from the lengths of a sample of each set's utterances."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from aaitk.data.sets import seconds_of, spread
from aaitk.dsp.clock import FRAME_RATE, FRAME_SHIFT
from aaitk.errors import AaitkError
from aaitk.inference.windows import Windows
from aaitk.io.byte_archive import entry_bytes
from aaitk.io.derived import is_built
from aaitk.io.room import describe_size, free_bytes, require_room
from aaitk.nn.encoders.source import layer_width
from aaitk.pipeline.dump import load_front_end, pieces, unfinished_parts
from aaitk.pipeline.experiment import Dump, Experiment
from aaitk.pipeline.jobs import Job
from aaitk.training.augmentation import MOST_MARGIN_FRAMES

logger = logging.getLogger(__name__)

QUICK_SAMPLE, CLOSE_SAMPLE = 16, 1000  # utterances of a set; the second where the disk is at all tight
TABLE_BYTES = 500  # for an utterance's lines in the tables of its part and of its set


def require_room_for(jobs: Sequence[Job]) -> None:
    folder = jobs[0].experiment.work_dir / "dump"
    needed, free = unwritten_bytes(jobs, QUICK_SAMPLE), free_bytes(folder)
    if 5 * needed > free:
        needed = unwritten_bytes(jobs, CLOSE_SAMPLE)
    require_room("stage 2", needed, folder, "choose another --work-dir")
    logger.info("Features and targets need about %s of the %s free in %s", *map(describe_size, (needed, free)), folder)


def unwritten_bytes(jobs: Sequence[Job], sample: int) -> float:
    """What folds and experiments share counts once."""
    seconds: dict[str, list[float]] = {}
    sizes: dict[Path, float] = {}
    for job in jobs:
        for dump, kind, part in unfinished_parts(job):
            data, size = job.experiment.data(dump.set_name), _size_by_frames(job.experiment, kind)
            if dump.set_name not in seconds:
                own = seconds[dump.set_name] = []
                for utterance in spread(data.utterances, sample):
                    with suppress(AaitkError):  # the job reports it; or only its machine can read the audio
                        own.append(seconds_of(data, utterance))
            each = [size(_frames(dump, length)) for length in seconds[dump.set_name]]
            for folder, utterances in pieces(job, dump, kind, part).items():
                if not is_built(folder):
                    sizes[folder] = len(utterances) * (TABLE_BYTES + sum(each) / max(1, len(each)))
    return sum(sizes.values())


def _frames(dump: Dump, seconds: float) -> int:
    """On average, the two margins of a noisy copy add up to the most that one can have."""
    return round(seconds * FRAME_RATE / dump.augmentation.speed) + MOST_MARGIN_FRAMES * dump.augmentation.noise


def _size_by_frames(experiment: Experiment, kind: str) -> Callable[[int], int]:
    """The bytes of an utterance with so many frames."""
    system, encoder = experiment.system, experiment.system.encoder
    if kind != "features":
        return lambda frames: 4 * frames * len(experiment.channels) * (kind == "targets")
    if not encoder:
        dim = load_front_end(experiment).dim
        return lambda frames: 4 * frames * dim
    windows, width = Windows.of(experiment.design(system)), layer_width(encoder.name, encoder.revision)

    def of_window(frames: int) -> int:
        rows = -(-frames // system.network.stride)
        return entry_bytes(rows, width * len(encoder.layers)) if encoder.frozen else 4 * FRAME_SHIFT * frames

    return lambda frames: sum(of_window(each.stop - each.start) for each in windows.covering(frames))

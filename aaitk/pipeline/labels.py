"""Stage 3: phone labels for every set."""

from collections.abc import Collection, Sequence
from functools import partial

from aaitk.align.aligner import Aligner
from aaitk.errors import AaitkError, logger
from aaitk.io.derived import build_once
from aaitk.io.interval import Interval
from aaitk.io.kaldi_labels import read_ctm
from aaitk.pipeline.experiment import Experiment
from aaitk.pipeline.jobs import Job
from aaitk.pipeline.labelling import label_sets


def label_all_sets(job: Job) -> None:
    experiment = job.experiment
    train, sets = experiment.data(experiment.train_set), [experiment.data(name) for name in experiment.sets]
    build_once(experiment.labels_folder, partial(label_sets, experiment.system.align, train, sets))


def load_labels(experiment: Experiment) -> dict[str, list[Interval]]:
    return read_ctm(experiment.labels_folder / "phones.ctm")


def load_aligner(experiment: Experiment) -> Aligner | None:
    path = experiment.labels_folder / "aligner.safetensors"
    return Aligner.load(path) if path.exists() else None


def transcribed(utterances: Sequence[str], known: Collection[str], set_name: str) -> list[str]:
    """Those utterances that a phone system can use."""
    kept = [utterance for utterance in utterances if utterance in known]
    if not kept:
        raise AaitkError(
            f"no utterance of {set_name} has a transcript or labels; add them, or choose an acoustic system"
        )
    if skipped := len(utterances) - len(kept):
        logger.info("%s: skipping %d of %d utterances, which have no transcript", set_name, skipped, len(utterances))
    return kept

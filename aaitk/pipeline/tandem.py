"""Stage 6: a GVP-HMM driven by the trained network's bottleneck features."""

import dataclasses
import math
from pathlib import Path

import numpy as np

from aaitk.align.phone_set import PhoneSet
from aaitk.audio.speech import Audio
from aaitk.data.sets import spread
from aaitk.dsp.clock import FRAME_RATE
from aaitk.gvp.model import GvpHmm
from aaitk.inference.model import Model, Request
from aaitk.io.derived import build_once
from aaitk.io.interval import Interval
from aaitk.lazy import LazySequence
from aaitk.pipeline.assembly import traceable, validated
from aaitk.pipeline.dataset import Dataset
from aaitk.pipeline.experiment import MODEL_FILE
from aaitk.pipeline.jobs import Job
from aaitk.pipeline.labels import load_aligner, load_labels, transcribed

MOST_FRAMES = 1_200_000  # fitting holds about 1 kB for each


def fit_gvp(job: Job) -> None:
    experiment, system = job.experiment, job.experiment.system
    model = Model.load(experiment.trained_folder(system.network_system()) / MODEL_FILE)
    train, labels = Dataset(experiment, experiment.train_set), load_labels(experiment)
    utterances = transcribed(train.data.utterances, labels, train.name)
    frames = sum(labels[utterance][-1].end for utterance in utterances) * FRAME_RATE
    utterances = spread(utterances, math.ceil(len(utterances) * MOST_FRAMES / frames))

    def read(utterance: str) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, list[Interval]]:
        waveform, speaker, phones = train.data.audio(utterance), train.data.utt2spk[utterance], labels[utterance]
        acoustic = model.front_end(waveform, model.talker(speaker))
        z = model.mouths[speaker].to_z(train.targets(utterance, len(acoustic)))
        bottleneck = model.run_network(Request(Audio.from_samples(waveform), speaker, phones=phones))["bottleneck"]
        return acoustic, bottleneck, np.nan_to_num(z), np.isfinite(z), phones

    def build(folder: Path) -> None:
        assert system.gvp is not None
        phone_set = PhoneSet.from_labels(labels[utterance] for utterance in utterances)
        gvp = GvpHmm.fit(system.gvp, phone_set, LazySequence(utterances, read))
        tandem = model.with_card(system=experiment.design(system), phones=tuple(phone_set.phones))
        tandem = traceable(experiment, system, tandem)
        dataclasses.replace(tandem, gvp=gvp, aligner=load_aligner(experiment)).save(folder / MODEL_FILE)

    fitted = build_once(experiment.network_folder(system), build) / MODEL_FILE
    build_once(
        experiment.trained_folder(system),
        lambda folder: validated(experiment, Model.load(fitted)).save(folder / MODEL_FILE),
    )

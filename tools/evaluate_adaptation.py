"""For each finished leave-one-speaker-out fold, compare three ways to use one minute of the left-out speaker.

The minute comes from that speaker's training texts, and the scores from their test texts.
"""

import argparse
import dataclasses
import time
from pathlib import Path

import numpy as np
import torch

import aaitk
from aaitk.data.directory import DataDir
from aaitk.dsp.clock import SAMPLE_RATE
from aaitk.ema.targets import without_stretches
from aaitk.inference.model import AVERAGE, Model
from aaitk.pipeline.experiment import MODEL_FILE, Experiment
from aaitk.scoring.results import table
from aaitk.training.adaptation import SETTINGS, Recordings, adapt
from aaitk.training.process import tuned_for_training

SECONDS = 60
EPOCHS_FROM_NOTHING = 40


def one_minute(data: DataDir) -> Recordings:
    chosen, samples = {}, 0
    for utterance in np.random.default_rng(0).permutation(data.utterances).tolist():
        audio = data.audio(utterance)
        samples += len(audio)
        if samples > SECONDS * SAMPLE_RATE:
            break
        chosen[utterance] = audio, without_stretches(data.ema(utterance), data.masked(utterance))
    return chosen


def untrained(model: Model) -> Model:
    """Only the pretrained encoder and the standardising of its output are kept."""
    torch.manual_seed(0)
    fresh = model.with_card(encoder=None).untrained_network().weights()
    fresh = {name: array for name, array in fresh.items() if "standardised_input" not in name}
    return dataclasses.replace(model, weights=model.weights | fresh)


def score(model: Model, speaker: str | None, test: DataDir) -> str:
    result = aaitk.score(model, test, speaker=speaker, rmse="always")
    return f"{result.rmse:.3f} / {result.pcc:.3f}"


def evaluate(folder: Path) -> list[str]:
    experiment, model = Experiment.load(folder), Model.load(folder / MODEL_FILE)
    enrolment = experiment.data(f"{experiment.test_sets[0]}_enrol")
    person, minute, source = experiment.fold, one_minute(enrolment), model.card.trained_on[0]
    test = experiment.data(experiment.test_sets[0])
    start = time.perf_counter()
    adapted = adapt(model, person, minute, source)
    seconds = time.perf_counter() - start
    rescaled = dataclasses.replace(model, mouths={AVERAGE: adapted.mouths[person]})
    longer = experiment.system.train.model_copy(
        update={"max_epochs": EPOCHS_FROM_NOTHING, "patience": EPOCHS_FROM_NOTHING, "batch_size": SETTINGS.batch_size}
    )
    alone = adapt(untrained(model), person, minute, source, settings=longer)
    cells = score(rescaled, None, test), score(alone, person, test), score(adapted, person, test)
    return [person, *cells, f"{seconds:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folds", metavar="EXP", type=Path, nargs="+")
    with tuned_for_training():
        rows = [evaluate(folder) for folder in parser.parse_args().folds]
    print("RMSE mm / PCC\n")
    print(table(["left out", "unadapted, rescaled", "trained on the minute", "adapted", "seconds to adapt"], rows))


if __name__ == "__main__":
    main()

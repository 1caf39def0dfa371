"""Compare three ways to use one minute of a speaker's EMA, for each speaker of DATA whom MODEL does not know.

DATA is a recipe's data folder. The minute comes from the speaker's training texts, and the scores from other texts.
"""

import argparse
import dataclasses
import time
from pathlib import Path

import numpy as np

import aaitk
from aaitk.data.directory import DataDir
from aaitk.dsp.clock import SAMPLE_RATE
from aaitk.ema.targets import without_stretches
from aaitk.inference.lookup import find_model
from aaitk.inference.model import TrainedModel
from aaitk.pipeline.tuning import TUNING, Take, Tuner, members_of, tuned
from aaitk.scoring.results import table
from aaitk.training.workers import tuned_for_training

SECONDS = 60
LONGER = TUNING.model_copy(update={"max_epochs": 40, "patience": 40})


def one_minute(data: DataDir) -> list[Take]:
    chosen, samples = [], 0
    for name in np.random.default_rng(0).permutation(data.utterances).tolist():
        audio = data.audio(name)
        if (samples := samples + len(audio)) > SECONDS * SAMPLE_RATE:
            break
        chosen.append(Take(name, audio, without_stretches(data.ema(name), data.masked(name)), data.prompts()[name]))
    return chosen


def alone(model: TrainedModel, speaker: str, minute: list[Take]) -> TrainedModel:
    """The networks that adapting gives, from random weights. Any encoder is kept, with its output's statistics."""
    members = [
        (design, {k: v for k, v in weights.items() if "standardised_input" in k}, LONGER if how == TUNING else how)
        for design, weights, how in members_of(model)
    ]
    return Tuner(model, speaker, False, None).trained(members, minute)


def evaluate(model: TrainedModel, speaker: str, train: DataDir, test: DataDir) -> list[str]:
    minute, start = one_minute(train), time.process_time()
    adapted = tuned(model, speaker, minute, model.card.trained_on[0])
    seconds, held_out = time.process_time() - start, adapted.card.scores["after"]
    rescaled = dataclasses.replace(model, mouths=dict.fromkeys(model.speakers, adapted.mouths[speaker]))
    scores = [aaitk.score(rescaled, test, rmse="always")]
    scores += [aaitk.score(each, test, speaker=speaker) for each in (alone(model, speaker, minute), adapted)]
    cells = [f"{each.rmse:.3f} / {each.pcc:.3f}" for each in scores]
    return [speaker, *cells, f"{held_out.rmse:.3f} / {held_out.pcc:.3f}", f"{seconds:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("data", metavar="DATA", type=Path)
    parser.add_argument("--set", default="test", help="to score on; choose settings on `valid`")
    args = parser.parse_args()
    model, sets = TrainedModel.load(find_model(args.model)), [DataDir.load(args.data / n) for n in ("train", args.set)]
    with tuned_for_training():
        rows = [
            evaluate(model, speaker, *(each.subset(each.spk2utt[speaker]) for each in sets))
            for speaker in sets[0].spk2utt
            if speaker not in model.speakers
        ]
    print("RMSE mm / PCC\n")
    print(table(["speaker", "only rescaled", "the minute alone", "adapted", "adapt's own score", "CPU seconds"], rows))


if __name__ == "__main__":
    main()

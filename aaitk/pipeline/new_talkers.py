"""Error bars for a talker whom the model never met, calibrated by leaving training speakers out.

Training the networks again for each left-out speaker would take several times as long as the recipe. A linear map
loses about as much as they do when a speaker is left out, so the loss is measured on that.
"""

from collections.abc import Iterator

import numpy as np

from aaitk.data.directory import DataDir
from aaitk.inference.model import AVERAGE, Model
from aaitk.io.bundle import unnest
from aaitk.pipeline.dataset import Dataset
from aaitk.pipeline.experiment import Experiment
from aaitk.pipeline.predictions import invert_set
from aaitk.pipeline.probes import MOST_UTTERANCES, STEP, Pair, Sums, paired, some_of
from aaitk.scoring.metrics import calibration

MOST_GROUPS = 5  # more people than this are left out several at a time


def with_bars_for_unknown_talkers(experiment: Experiment, model: Model) -> Model:
    """For a model that was validated on its own speakers alone. It needs two people, so that one can be left out."""
    train = Dataset(experiment, experiment.train_set)
    people = sorted(set(map(train.data.person, train.data.spk2utt)))
    if set(model.card.deviation_scales) != {"seen"} or len(people) < 2:
        return model
    valid = Dataset(experiment, experiment.valid_set)
    groups = [set(people[first::MOST_GROUPS]) for first in range(min(MOST_GROUPS, len(people)))]
    errors, deviations = _errors_with_speakers_hidden(model, valid)
    met = np.nansum(errors**2, axis=0) / np.maximum(np.isfinite(errors).sum(axis=0), 1)
    widening = np.sqrt(1 + _added_variance(model, train, valid, groups) / np.where(met > 0, met, 1))
    scales = calibration(widening * errors / deviations)
    return model.with_card(deviation_scales=model.card.deviation_scales | {"unseen": scales})


def _errors_with_speakers_hidden(model: Model, valid: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """The errors and the unscaled deviations, as (frames, channels) z-scores, when no one is named to the model."""
    unscaled, average = model.with_card(deviation_scales={"unseen": (1.0,) * len(model.channels)}), model.mouth(AVERAGE)
    errors, deviations = [], []
    for utterance, predicted in invert_set(valid.experiment, unscaled, valid.name, all_unknown=True):
        speaker = valid.data.utt2spk[utterance]
        if predicted.deviations is not None and speaker in model.mouths:
            measured = model.mouths[speaker].to_z(valid.targets(utterance, len(predicted.values)))
            errors.append((average.to_z(predicted.values) - measured)[::STEP])
            deviations.append(predicted.deviations[::STEP] / average.scale)
    return np.concatenate(errors), np.concatenate(deviations)


def _added_variance(model: Model, train: Dataset, valid: Dataset, groups: list[set[str]]) -> np.ndarray:
    """(channels,) by how much a linear map's mean squared z-score error grows when it has not met the speaker."""

    def pairs(dataset: Dataset, group: set[str]) -> Iterator[Pair]:
        for utterance in some_of(_spoken_by(dataset.data, group, model), MOST_UTTERANCES // 2):
            measured = dataset.targets(utterance, dataset.frames(utterance))
            yield from paired(model, dataset, utterance, model.mouths[dataset.data.utt2spk[utterance]].to_z(measured))

    sums = [Sums.of(pairs(train, group)) for group in groups]
    everyone, guide = sum(sums[1:], sums[0]), unnest("guide", model.weights)
    with_all, added, count = everyone.fit(), *np.zeros((2, len(model.channels)))
    for group, own in zip(groups, sums, strict=True):
        without = (everyone - own).fit()
        for inputs, z in pairs(valid, group):
            both = np.stack([without(inputs), with_all(inputs)])
            if guide:
                both += guide["shares"][0] * (inputs @ guide["map.weight"].T + guide["map.bias"] - both)
            left_out, met = np.nansum((both - z) ** 2, axis=1)
            added, count = added + left_out - met, count + np.isfinite(z).sum(axis=0)
    return np.maximum(added / np.maximum(count, 1), 0)


def _spoken_by(data: DataDir, people: set[str], model: Model) -> list[str]:
    return [
        each for each, speaker in data.utt2spk.items() if speaker in model.mouths and data.person(speaker) in people
    ]

"""What a model needs for unknown talkers: its guide, and wider error bars.

Linear maps give the guide, and the error bars for unknown talkers, in seconds. Running the guiding model beside our own
would cost a second encoder. So it labels the training speech once, and a map learns those labels from the features that
our networks hear anyway.

Training the networks again for each left-out speaker would take several times as long as the recipe. A map loses about
as much as they do when a speaker is left out, so the error bars are widened by that.
"""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import solve

from aaitk.config.design import GuideDesign
from aaitk.config.system import GuideSettings
from aaitk.data.sets import spread
from aaitk.ema.mouth import Mouth, completed, moments
from aaitk.ema.targets import fit_to_frames, make_targets
from aaitk.errors import logger
from aaitk.inference.model import AVERAGE, TrainedModel
from aaitk.io.bundle import nest, unnest
from aaitk.pipeline.dataset import Dataset
from aaitk.pipeline.experiment import Experiment
from aaitk.pipeline.predictions import invert_set
from aaitk.scoring.metrics import calibration
from aaitk.training.augmentation import Augmenter
from aaitk.trajectories import Trajectories

RIDGE = 0.03  # of each input's variance
MOST_UTTERANCES = 300  # of a set; a linear map gains nothing from more
STEP = 2  # neighbouring frames say nearly the same
CONTEXT = (-10, -5, 0, 5, 10)  # frames of MFCCs; an encoder's output has its context already
ROWS_AT_ONCE = 4000
MOST_COPIES = 3
MOST_GROUPS = 5  # more people than this are left out several at a time

Pair = tuple[np.ndarray, np.ndarray]  # (rows, inputs) and (rows, channels)


def paired(model: TrainedModel, dataset: Dataset, utterance: str, targets: np.ndarray) -> Iterator[Pair]:
    """For each window, its inputs beside those rows of the utterance's (frames, channels) `targets`."""
    system = model.card.system
    step = STEP if system.network.stride == 1 else system.network.stride  # only those frames were stored
    for window in dataset.windows(utterance, system):
        inputs = dataset.features(utterance, window)
        if system.encoder is None:
            around = np.add.outer(np.arange(len(inputs)), CONTEXT).clip(0, len(inputs) - 1)
            inputs = inputs[around].reshape(len(inputs), -1)
        elif dataset.experiment.system.tunes_encoder and model.network.encoder:
            inputs = model.network.encoder.encode(inputs)
        yield inputs[::step], targets[window][::step]


class LinearMap(NamedTuple):
    weight: np.ndarray  # (channels, inputs)
    bias: np.ndarray  # (channels,)

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return inputs @ self.weight.T + self.bias

    @classmethod
    def fit(cls, products: np.ndarray, channels: int) -> Self:
        mean = products[0, 1:] / products[0, 0]
        covariance = products[1:, 1:] / products[0, 0] - np.outer(mean, mean)
        with_targets, of_inputs = np.hsplit(covariance[channels:], [channels])
        variances = of_inputs.diagonal()
        penalty = RIDGE * np.maximum(variances, 1e-3 * variances.mean() + 1e-12)  # an input may be constant
        weight = solve(of_inputs + np.diag(penalty), with_targets, assume_a="pos").T
        return cls(weight.astype(np.float32), (mean[:channels] - weight @ mean[channels:]).astype(np.float32))


def products_of(pairs: Iterable[Pair]) -> np.ndarray:
    """All that a ridge regression needs of its rows: the summed products of the columns 1, targets and inputs.

    Targets are z-scores, so a gap counts as the mean.
    """
    products, waiting = np.zeros(()), []
    for inputs, targets in pairs:
        waiting.append(np.hstack([np.ones((len(inputs), 1), np.float32), np.nan_to_num(targets), inputs]))
        if sum(map(len, waiting)) >= ROWS_AT_ONCE:
            products, waiting = products + _squared(waiting), []
    return products + _squared(waiting) if waiting else products


def _squared(blocks: list[np.ndarray]) -> np.ndarray:
    """About their own mean in float32, which is quick, and then moved back in float64, which loses nothing."""
    rows = np.concatenate(blocks, dtype=np.float32)
    mean = rows.mean(axis=0, dtype=np.float64)
    rows -= mean.astype(np.float32)
    return rows.T @ rows + len(rows) * np.outer(mean, mean)


def guided(experiment: Experiment, model: TrainedModel, settings: GuideSettings) -> TrainedModel:
    teacher, data, channels = experiment.guide, experiment.data(experiment.train_set), model.card.channels
    assert teacher is not None
    logger.info("Learning from the guide %s, for unknown talkers", teacher.name)
    tracks = {utterance: teacher.track(data, utterance) for utterance in spread(data.utterances, MOST_UTTERANCES)}

    def labels(track: Trajectories) -> np.ndarray:
        return make_targets(track, channels, experiment.system.targets)

    # Like a speaker, the guide is z-scored in the mouth that it shows on this speech.
    mouth = Mouth.from_moments(moments(labels(track)) for track in tracks.values())

    def pairs() -> Iterator[Pair]:
        for augmentation in (None, *(each for each in experiment.system.augment if not each.excerpts))[:MOST_COPIES]:
            copy = Dataset(experiment, experiment.train_set, augmentation)
            for utterance, track in tracks.items():
                millimetres = labels(Augmenter(copy.augmentation, utterance).of_ema(track))
                z = mouth.to_z(fit_to_frames(millimetres, copy.frames(utterance)))
                yield from paired(model, copy, utterance, z)

    fitted = LinearMap.fit(products_of(pairs()), len(channels))
    is_borrowed = np.isin(channels, experiment.borrowed_channels)
    shares = np.stack([np.where(is_borrowed, 1, settings.weight * np.isfinite(mouth.mean)), is_borrowed])
    weights = {"map.weight": fitted.weight, "map.bias": fitted.bias, "shares": shares.astype(np.float32)}
    design = GuideDesign(name=teacher.name, weight=settings.weight, borrowed=experiment.borrowed_channels)
    model = model.with_card(
        system=model.card.system.model_copy(update={"guide": design}),
        parameters=model.card.parameters + fitted.weight.size + fitted.bias.size,
        guided_by=teacher.earlier_sources(),
    )
    mouths = model.mouths
    if is_borrowed.any():  # such a sensor lies among the speaker's own as it does among the guide's
        mouths = {name: completed([own, mouth], channels)[0] for name, own in mouths.items()}
    return dataclasses.replace(model, weights=model.weights | nest("guide", weights), mouths=mouths)


def with_bars_for_unknown_talkers(experiment: Experiment, model: TrainedModel) -> TrainedModel:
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


def _errors_with_speakers_hidden(model: TrainedModel, valid: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """The errors and the unscaled deviations, as (frames, channels) z-scores, when no one is named to the model."""
    unscaled, average = model.with_card(deviation_scales={"unseen": (1.0,) * len(model.channels)}), model.mouth(AVERAGE)
    errors, deviations = [], []
    for utterance, predicted in invert_set(valid, unscaled, all_unknown=True):
        speaker = valid.data.utt2spk[utterance]
        if predicted.deviations is not None and speaker in model.mouths:
            measured = model.mouths[speaker].to_z(valid.targets(utterance, len(predicted.values)))
            errors.append((average.to_z(predicted.values) - measured)[::STEP])
            deviations.append(predicted.deviations[::STEP] / average.scale)
    return np.concatenate(errors), np.concatenate(deviations)


def _added_variance(model: TrainedModel, train: Dataset, valid: Dataset, groups: list[set[str]]) -> np.ndarray:
    """(channels,) by how much a linear map's mean squared z-score error grows when it has not met the speaker."""

    def pairs(dataset: Dataset, group: set[str]) -> Iterator[Pair]:
        data = dataset.data
        own = [each for each, who in data.utt2spk.items() if who in model.mouths and data.person(who) in group]
        for utterance in spread(own, MOST_UTTERANCES // 2):
            measured = dataset.targets(utterance, dataset.frames(utterance))
            yield from paired(model, dataset, utterance, model.mouths[data.utt2spk[utterance]].to_z(measured))

    sums = [products_of(pairs(train, group)) for group in groups]
    everyone, guide = sum(sums[1:], sums[0]), unnest("guide", model.weights)
    with_all, added, count = LinearMap.fit(everyone, len(model.channels)), *np.zeros((2, len(model.channels)))
    for group, own in zip(groups, sums, strict=True):
        without = LinearMap.fit(everyone - own, len(model.channels))
        for inputs, z in pairs(valid, group):
            both = np.stack([without(inputs), with_all(inputs)])
            if guide:
                both += guide["shares"][0] * (inputs @ guide["map.weight"].T + guide["map.bias"] - both)
            left_out, met = np.nansum((both - z) ** 2, axis=1)
            added, count = added + left_out - met, count + np.isfinite(z).sum(axis=0)
    return np.maximum(added / np.maximum(count, 1), 0)

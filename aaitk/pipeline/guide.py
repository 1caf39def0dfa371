"""A guide: knowledge from outside the corpus, which a model mixes in for talkers whom it does not know.

Running the guiding model beside our own would cost a second encoder. So it labels the training speech once, and a
linear map learns those labels from the features that our networks hear anyway.
"""

import dataclasses
import logging
from collections.abc import Iterator

import numpy as np

from aaitk.config.design import GuideDesign
from aaitk.config.system import GuideSettings
from aaitk.ema.mouth import Mouth, completed, moments
from aaitk.ema.targets import fit_to_frames, make_targets
from aaitk.inference.model import Model
from aaitk.io.bundle import nest
from aaitk.pipeline.dataset import Dataset
from aaitk.pipeline.experiment import Experiment
from aaitk.pipeline.probes import Pair, Sums, paired, some_of
from aaitk.training.augmentation import Augmenter
from aaitk.trajectories import Trajectories

logger = logging.getLogger(__name__)

MOST_COPIES = 3


def guided(experiment: Experiment, model: Model, settings: GuideSettings) -> Model:
    teacher, data, channels = experiment.guide, experiment.data(experiment.train_set), model.card.channels
    assert teacher is not None
    logger.info("Learning from the guide %s, for unknown talkers", teacher.name)
    tracks = {utterance: teacher.track(data, utterance) for utterance in some_of(data.utterances)}

    def labels(track: Trajectories) -> np.ndarray:
        return make_targets(track, channels, experiment.system.targets)

    # Like a speaker, the guide is z-scored in the mouth that it shows on this speech.
    mouth = Mouth.from_moments(moments(labels(track)) for track in tracks.values())

    def pairs() -> Iterator[Pair]:
        for augmentation in (None, *experiment.system.augment)[:MOST_COPIES]:
            copy = Dataset(experiment, experiment.train_set, augmentation)
            for utterance, track in tracks.items():
                millimetres = labels(Augmenter(copy.dump.augmentation, utterance).of_ema(track))
                z = mouth.to_z(fit_to_frames(millimetres, copy.frames(utterance)))
                yield from paired(model, copy, utterance, z)

    fitted, is_borrowed = Sums.of(pairs()).fit(), np.isin(channels, experiment.borrowed_channels)
    shares = np.stack([np.where(is_borrowed, 1, settings.weight * np.isfinite(mouth.mean)), is_borrowed])
    weights = {"map.weight": fitted.weight, "map.bias": fitted.bias, "shares": shares.astype(np.float32)}
    design = GuideDesign(name=teacher.name, weight=settings.weight, borrowed=experiment.borrowed_channels)
    model = model.with_card(
        system=model.card.system.model_copy(update={"guide": design}),
        parameters=model.card.parameters + fitted.weight.size + fitted.bias.size,
        guided_by=teacher.earlier_sources(),
    )
    mouths = {name: _with_borrowed(own, mouth, is_borrowed, channels) for name, own in model.mouths.items()}
    return dataclasses.replace(model, weights=model.weights | nest("guide", weights), mouths=mouths)


def _with_borrowed(own: Mouth, guides: Mouth, is_borrowed: np.ndarray, channels: tuple[str, ...]) -> Mouth:
    """A borrowed sensor lies among the speaker's own as it does among the guide's."""
    return completed([own, guides], channels)[0] if is_borrowed.any() else own

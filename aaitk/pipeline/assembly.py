"""From trained networks to a whole model: an ensemble, its encoder, and its validation scores."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from aaitk.audio.marks import MARKS_A_SPEAKER
from aaitk.config.system import EncoderSettings, System
from aaitk.data.ema import stored_palate
from aaitk.data.sets import spread
from aaitk.dsp.voice import is_narrow_band
from aaitk.ema.mouth import TYPICAL, Mouth, moments
from aaitk.ema.movement import Shortfall
from aaitk.ema.targets import without_stretches
from aaitk.inference.card import Score, Source, scored_against
from aaitk.inference.model import TrainedModel
from aaitk.inference.plug_ins import responses_of
from aaitk.io.bundle import nest, unnest
from aaitk.io.derived import fingerprint
from aaitk.nn.encoders.encoder import Encoder
from aaitk.pipeline.dataset import Dataset
from aaitk.pipeline.experiment import Experiment, training_code
from aaitk.pipeline.leaks import marks
from aaitk.pipeline.predictions import invert_set, seen_in_training, strict_protocol
from aaitk.pipeline.strangers import guided, with_bars_for_unknown_talkers
from aaitk.scoring.metrics import calibration, score_channels, summarise
from aaitk.scoring.summary import describe_texts

CALIBRATION_FRAMES = 1_000_000
BANDWIDTH_UTTERANCES = 9


def assemble(experiment: Experiment, system: System, members: Sequence[TrainedModel]) -> TrainedModel:
    weights = dict(members[0].weights)
    for number, member in enumerate(members):
        weights |= nest(f"members.{number}", unnest("members.0", member.weights))
    parameters = sum(member.card.parameters for member in members)
    design = experiment.design(system)
    model = members[0].with_card(system=design, parameters=parameters, plug_ins=responses_of(design))
    model = traceable(experiment, system, dataclasses.replace(model, weights=weights))
    if system.encoder and system.encoder.frozen:
        model = with_encoder(model, system.encoder)
    if not system.targets.measured:
        return validated(experiment, at_full_size(experiment, model))
    if system.guide:
        model = guided(experiment, model, system.guide)
    return with_bars_for_unknown_talkers(experiment, validated(experiment, model))


def traceable(experiment: Experiment, system: System, model: TrainedModel) -> TrainedModel:
    """With what lets `compare` pool its seeds, and lets a later recipe know its speakers under other names."""
    train = experiment.data(experiment.train_set)

    def with_sounds(source: Source) -> Source:
        own = (train.spk2utt.get(each, ()) for each in source.speakers if source.targets == "ema")
        chosen = (each for utterances in own for each in spread(utterances, MARKS_A_SPEAKER))
        heard = tuple(marks(train, experiment.work_dir)[each] for each in chosen)
        return source.model_copy(update={"sounds": source.sounds or heard})

    settings = system.model_dump(mode="json", exclude={"seed"})
    training = fingerprint(settings, training_code(system), experiment.training_data_key)
    sources = tuple(dict.fromkeys(map(with_sounds, model.card.trained_on)))  # a start may have met the same
    return model.with_card(seed=system.seed, training=training, trained_on=sources)


def at_full_size(experiment: Experiment, model: TrainedModel) -> TrainedModel:
    """A network that is unsure stays near the mean. Its mouth is widened until validation speech moves as it should."""
    valid = Dataset(experiment, experiment.valid_set)
    predicted = Mouth.from_moments(moments(each.values) for _, each in invert_set(valid, model))
    mouth, wanted = model.mouths[TYPICAL], valid.mouths[TYPICAL]
    gain = wanted.scale / predicted.scale
    widened = Mouth(predicted.mean + gain * (mouth.mean - predicted.mean), gain * mouth.scale)  # about its own mean
    return dataclasses.replace(model, mouths={TYPICAL: widened})


def with_encoder(model: TrainedModel, settings: EncoderSettings) -> TrainedModel:
    """The model with its pretrained encoder described, and inside unless it is only to be named."""
    encoder = Encoder.pretrained(settings)
    weights = nest("encoder", {name: tensor.numpy() for name, tensor in encoder.state_dict().items()})
    parameters = model.card.parameters + sum(parameter.numel() for parameter in encoder.parameters())
    model = model.with_card(encoder=encoder.architecture, input_dim=encoder.dim, parameters=parameters)
    return model if settings.by_reference else dataclasses.replace(model, weights=model.weights | weights)


def validated(experiment: Experiment, model: TrainedModel) -> TrainedModel:
    """The model with its validation score, and with error bars and movement factors for seen or unseen talkers."""
    valid, channels = Dataset(experiment, experiment.valid_set), model.card.channels
    protocol, scores, ratios = strict_protocol(valid, model), {}, defaultdict(list)
    shortfalls: dict[str, Shortfall] = defaultdict(lambda: Shortfall(channels))
    kinds = ("seen", "unseen") if model.card.system.output.error_bars else ()
    unscaled = model.with_card(deviation_scales=dict.fromkeys(kinds, (1.0,) * len(channels)))
    stride = 1 + int(sum(each[0].max() for each in valid.moments.values())) // CALIBRATION_FRAMES
    for utterance, predicted in invert_set(valid, unscaled):
        if mouth := protocol.mouths.get(utterance):
            given_in, measured = model.mouth(predicted.mouth), valid.targets(utterance, len(predicted.values))
            z = given_in.to_z(predicted.values)
            scores[utterance] = score_channels(mouth.to_mm(z), measured)
            speaker = valid.data.utt2spk[utterance]
            kind = "seen" if speaker in model.mouths else "unseen"
            if experiment.system.targets.measured:
                ema = without_stretches(valid.data.ema(utterance), valid.data.masked(utterance))
                shortfalls[kind].add(mouth.to_mm(z), ema, stored_palate(valid.data, speaker))
            if predicted.deviations is not None:
                ratio = (z - mouth.to_z(measured)) * given_in.scale / predicted.deviations
                ratios[kind].append(ratio[::stride])
    summary = summarise(scores, valid.data.utt2spk, channels, protocol.channels_in_mean(channels))
    speakers, texts = seen_in_training(valid)
    conditions = f"{speakers} speakers, {describe_texts(texts)}{scored_against(experiment.system.targets.source)}"
    sample = valid.data.utterances[:: max(1, len(valid.data.utterances) // BANDWIDTH_UTTERANCES)]
    return model.with_card(
        narrow_band=2 * sum(is_narrow_band(valid.data.audio(each)) for each in sample) > len(sample),
        scores={valid.name: Score(rmse=summary.rmse, pcc=summary.pcc, conditions=conditions)},
        deviation_scales={kind: calibration(np.concatenate(own)) for kind, own in ratios.items()},
        movement_factors={kind: own.factors() for kind, own in shortfalls.items()},
    )

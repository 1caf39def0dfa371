"""Stage 7: the model's trajectories for the scored sets, as `aaitk invert` gives them; and reading them back."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache

import numpy as np

from aaitk.audio.speech import Audio
from aaitk.errors import AaitkError, naming
from aaitk.inference.model import AVERAGE, Request, TrainedModel
from aaitk.io.ark import MatrixWriter, load_matrix
from aaitk.io.atomic import write_text
from aaitk.io.derived import fingerprint, has_stamp, stamped
from aaitk.io.origin import Record, recording_origin
from aaitk.io.source_code import VERSIONS
from aaitk.pipeline.dataset import Dataset, dumped_sets
from aaitk.pipeline.experiment import MODEL_FILE, Experiment
from aaitk.scoring.metrics import Protocol
from aaitk.scoring.summary import Seen, how_seen
from aaitk.trajectories import Trajectories


def _key(dataset: Dataset) -> str:
    experiment, system = dataset.experiment, dataset.experiment.system
    labels = experiment.labels_folder.name if system.needs_transcripts else ""
    return fingerprint(experiment.trained_folder(system).name, dataset.features_folder.name, labels)


def scores_key(experiment: Experiment) -> str:
    predictions = {name: _key(Dataset(experiment, name)) for name in experiment.scored_sets}
    targets = [each.targets_folder.name for each in dumped_sets(experiment)]
    return fingerprint(VERSIONS["scores"], predictions, targets, list(map(experiment.data_key, experiment.sets)))


def unpredicted(experiment: Experiment) -> list[Dataset]:
    sets = (Dataset(experiment, name) for name in experiment.scored_sets)
    return [each for each in sets if not has_stamp(each.predicted_scp, _key(each))]


def predict_sets(experiment: Experiment) -> None:
    model = TrainedModel.load(experiment.folder / MODEL_FILE, experiment.resources.device)
    if scales := model.card.deviation_scales:
        # Users get no bars for a kind of talker that validation lacked. Scoring shows how the other kind's would do.
        borrowed = dict.fromkeys(("seen", "unseen"), next(iter(scales.values()))) | scales
        model = model.with_card(deviation_scales=borrowed)
    for dataset in unpredicted(experiment):
        with stamped(dataset.predicted_scp, _key(dataset)):
            _predict_set(dataset, model)


def _predict_set(dataset: Dataset, model: TrainedModel) -> None:
    table = dataset.predicted_scp
    write_text(table.with_name("channels"), " ".join(model.card.channels) + "\n")
    records: dict[str, Record] = {}
    with recording_origin(table.with_suffix(".ark"), records), ExitStack() as files:
        places = [table, table.with_stem("deviations")] if model.card.deviation_scales else [table]
        writers = [files.enter_context(MatrixWriter.to_files(scp.with_suffix(".ark"), scp)) for scp in places]
        for utterance, predicted in invert_set(dataset, model):
            records[utterance] = predicted.record()
            for writer, matrix in zip(writers, (predicted.values, predicted.deviations), strict=False):
                if matrix is not None:
                    writer.write(utterance, matrix)


def invert_set(dataset: Dataset, model: TrainedModel, all_unknown: bool = False) -> Iterator[tuple[str, Trajectories]]:
    """Training speakers are inverted as with `--speaker`, and others, or all, as with `--utt2spk`."""
    data, utterances, labels = dataset.data, dataset.data.utterances, {}
    enrolled = cache(lambda speaker: model.enrol_from(data.spk2utt[speaker], data.audio))
    if model.card.system.needs_transcripts:
        labels = dataset.experiment.phones
        utterances = dataset.transcribed(labels)

    def request_of(utterance: str) -> Request:
        speaker, audio = data.utt2spk[utterance], Audio.from_samples(data.audio(utterance))
        is_known = speaker in model.mouths and not all_unknown
        return Request(audio, speaker if is_known else enrolled(speaker), phones=labels.get(utterance))

    for utterance, predicted in model.invert_each(utterances, request_of):
        if isinstance(predicted, AaitkError):
            raise naming(utterance, predicted)
        yield utterance, predicted


def strict_protocol(dataset: Dataset, model: TrainedModel) -> Protocol:
    experiment, enrolment = dataset.experiment, f"{dataset.name}_enrol"
    known = (Dataset(experiment, enrolment).mouths if experiment.has_set(enrolment) else {}) | model.mouths
    if not experiment.system.targets.measured:
        known = dict.fromkeys(dataset.data.spk2utt, model.mouth(AVERAGE))
    return Protocol.strict(dataset.data.spk2utt, dataset.moments, known, model.mouth(AVERAGE), model.card.channels)


def seen_in_training(dataset: Dataset) -> tuple[Seen, Seen]:
    """Whether the set's speakers were, and whether its texts were. A person's other visit counts as seen."""
    both = dataset.data, dataset.experiment.data(dataset.experiment.train_set)
    people = (set(map(data.person, data.spk2utt)) for data in both)
    texts = ({*(dict.fromkeys(data.utterances, "") | data.prompts()).values()} for data in both)
    return how_seen(*people), how_seen(*texts)


class ScoredSet(Dataset):
    """One set's predictions beside its measurements."""

    def __init__(self, experiment: Experiment, model: TrainedModel, name: str) -> None:
        super().__init__(experiment, name)
        self.model, self.strict, self.locations = model, strict_protocol(self, model), self.table(self.predicted_scp)
        self._given_in = {name: model.mouth(name if name in model.mouths else AVERAGE) for name in self.data.spk2utt}

    def pair(self, utterance: str, protocol: Protocol) -> tuple[np.ndarray, np.ndarray]:
        """Predicted and measured (frames, channels) mm."""
        z = self._given_in[self.data.utt2spk[utterance]].to_z(load_matrix(self.locations[utterance]))
        frames = self.speech[utterance] if protocol.name == "paper" else slice(None)
        return protocol.mouths[utterance].to_mm(z)[frames], self.targets(utterance, len(z))[frames]

    def deviations(self, utterance: str) -> np.ndarray | None:
        """(frames, channels) mm under the strict protocol, where the model has error bars."""
        if not self.model.card.deviation_scales:
            return None
        rescale = self.strict.mouths[utterance].scale / self._given_in[self.data.utt2spk[utterance]].scale
        return load_matrix(self.table(self.predicted_scp.with_stem("deviations"))[utterance]) * rescale

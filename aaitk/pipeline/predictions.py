"""Stage 7: the model's trajectories for the scored sets, as `aaitk invert` gives them; and reading them back."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from aaitk.audio.speech import Audio
from aaitk.ema.mouth import Mouth
from aaitk.errors import AaitkError, naming
from aaitk.inference.model import AVERAGE, Request, TrainedModel
from aaitk.io.ark import MatrixWriter, load_matrix
from aaitk.io.atomic import write_text
from aaitk.io.derived import fingerprint, has_stamp, stamped
from aaitk.io.origin import Record, recording_origin
from aaitk.io.table import read_table
from aaitk.pipeline.dataset import Dataset
from aaitk.pipeline.experiment import MODEL_FILE, Dump, Experiment
from aaitk.pipeline.jobs import Job
from aaitk.pipeline.labels import load_labels, transcribed
from aaitk.scoring import protocols
from aaitk.scoring.metrics import Z_90
from aaitk.scoring.summary import Seen, how_seen
from aaitk.trajectories import Trajectories


def predictions_key(experiment: Experiment, set_name: str) -> str:
    system = experiment.system
    labels = experiment.labels_folder.name if system.needs_transcripts else ""
    return fingerprint(experiment.trained_folder(system).name, experiment.features_folder(Dump(set_name)).name, labels)


def predictions_table(experiment: Experiment, set_name: str) -> Path:
    return experiment.folder / set_name / "predicted.scp"


def is_predicted(experiment: Experiment, set_name: str) -> bool:
    return has_stamp(predictions_table(experiment, set_name), predictions_key(experiment, set_name))


def predict_sets(job: Job) -> None:
    experiment = job.experiment
    model = TrainedModel.load(experiment.folder / MODEL_FILE, job.resources.device)
    if scales := model.card.deviation_scales:
        # Users get no bars for a kind of talker that validation lacked. Scoring shows how the other kind's would do.
        borrowed = dict.fromkeys(("seen", "unseen"), next(iter(scales.values()))) | scales
        model = model.with_card(deviation_scales=borrowed)
    for name in experiment.scored_sets:
        if not is_predicted(experiment, name):
            with stamped(predictions_table(experiment, name), predictions_key(experiment, name)):
                _predict_set(experiment, model, name)


def _predict_set(experiment: Experiment, model: TrainedModel, name: str) -> None:
    table = predictions_table(experiment, name)
    write_text(table.with_name("channels"), " ".join(model.card.channels) + "\n")
    records: dict[str, Record] = {}
    with recording_origin(table.with_suffix(".ark"), records), ExitStack() as files:
        places = [table, table.with_stem("deviations")] if model.card.deviation_scales else [table]
        writers = [files.enter_context(MatrixWriter.to_files(scp.with_suffix(".ark"), scp)) for scp in places]
        for utterance, predicted in invert_set(experiment, model, name):
            records[utterance] = predicted.record()
            for writer, matrix in zip(writers, (predicted.values, predicted.deviations), strict=False):
                if matrix is not None:
                    writer.write(utterance, matrix)


def invert_set(
    experiment: Experiment, model: TrainedModel, name: str, all_unknown: bool = False
) -> Iterator[tuple[str, Trajectories]]:
    """Training speakers are inverted as with `--speaker`, and others, or all, as with `--utt2spk`."""
    data = experiment.data(name)
    utterances, labels = data.utterances, {}
    enrolled = cache(lambda speaker: model.enrol_from(data.spk2utt[speaker], data.audio))
    if model.card.system.needs_transcripts:
        labels = load_labels(experiment)
        utterances = transcribed(utterances, labels, name)

    def request_of(utterance: str) -> Request:
        speaker, audio = data.utt2spk[utterance], Audio.from_samples(data.audio(utterance))
        is_known = speaker in model.mouths and not all_unknown
        return Request(audio, speaker if is_known else enrolled(speaker), phones=labels.get(utterance))

    for utterance, predicted in model.invert_each(utterances, request_of):
        if isinstance(predicted, AaitkError):
            raise naming(utterance, predicted)
        yield utterance, predicted


def strict_protocol(dataset: Dataset, model: TrainedModel) -> protocols.Protocol:
    enrolment = dataset.experiment.enrolment_set(dataset.name)
    known = (Dataset(dataset.experiment, enrolment).mouths if enrolment else {}) | model.mouths
    if not dataset.experiment.system.targets.measured:
        known = dict.fromkeys(dataset.data.spk2utt, model.mouth(AVERAGE))
    return protocols.strict(dataset.data.spk2utt, dataset.moments, known, model.mouth(AVERAGE), model.card.channels)


def seen_in_training(dataset: Dataset) -> tuple[Seen, Seen]:
    """Whether the set's speakers were, and whether its texts were. A person's other visit counts as seen."""
    both = dataset.data, dataset.experiment.data(dataset.experiment.train_set)
    people = (set(map(data.person, data.spk2utt)) for data in both)
    texts = ({*(dict.fromkeys(data.utterances, "") | data.prompts()).values()} for data in both)
    return how_seen(*people), how_seen(*texts)


class ScoredSet:
    """One set's predictions beside its measurements."""

    def __init__(self, experiment: Experiment, model: TrainedModel, name: str) -> None:
        self.model, self.dataset = model, Dataset(experiment, name)
        self.locations = read_table(predictions_table(experiment, name))
        self.strict = strict_protocol(self.dataset, model)

    def pair(self, utterance: str, protocol: protocols.Protocol) -> tuple[np.ndarray, np.ndarray]:
        """Predicted and measured (frames, channels) mm."""
        z = self._predicted_in(utterance).to_z(load_matrix(self.locations[utterance]))
        frames = self.dataset.speech[utterance] if protocol.trims_silence else slice(None)
        return protocol.mouths[utterance].to_mm(z)[frames], self.dataset.targets(utterance, len(z))[frames]

    def deviations(self, utterance: str) -> np.ndarray | None:
        """(frames, channels) mm under the strict protocol, where the model has error bars."""
        if not self.model.card.deviation_scales:
            return None
        rescale = self.strict.mouths[utterance].scale / self._predicted_in(utterance).scale
        return load_matrix(self._deviation_locations[utterance]) * rescale

    def coverage(self) -> float | None:
        """The share of measured values that lie inside the 90% intervals."""
        inside = known = 0
        for utterance in filter(self.strict.mouths.__contains__, self.locations):
            if (deviations := self.deviations(utterance)) is None:
                return None
            errors = np.abs(np.subtract(*self.pair(utterance, self.strict)))
            inside += (errors <= Z_90 * deviations).sum()
            known += np.isfinite(errors + deviations).sum()  # a borrowed channel has no bars
        return float(inside / known)

    @cached_property
    def _deviation_locations(self) -> dict[str, str]:
        return read_table(predictions_table(self.dataset.experiment, self.dataset.name).with_stem("deviations"))

    def _predicted_in(self, utterance: str) -> Mouth:
        speaker = self.dataset.data.utt2spk[utterance]
        return self.model.mouth(speaker if speaker in self.model.mouths else AVERAGE)

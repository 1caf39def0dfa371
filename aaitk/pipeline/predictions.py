"""Stage 7: the model's trajectories for the validation and test sets, by the code behind `aaitk invert`."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from aaitk.audio.speech import Audio
from aaitk.errors import AaitkError, naming
from aaitk.inference.model import Model, Request
from aaitk.io.ark import MatrixWriter
from aaitk.io.atomic import write_text
from aaitk.io.derived import fingerprint, has_stamp, stamped
from aaitk.io.origin import Record, recording_origin
from aaitk.pipeline.experiment import MODEL_FILE, Dump, Experiment
from aaitk.pipeline.jobs import Job
from aaitk.pipeline.labels import load_labels, transcribed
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
    model = Model.load(experiment.folder / MODEL_FILE, job.resources.device)
    if scales := model.card.deviation_scales:
        # Users get no bars for a kind of talker that validation lacked. Scoring shows how the other kind's would do.
        borrowed = dict.fromkeys(("seen", "unseen"), next(iter(scales.values()))) | scales
        model = model.with_card(deviation_scales=borrowed)
    for name in experiment.scored_sets:
        if not is_predicted(experiment, name):
            with stamped(predictions_table(experiment, name), predictions_key(experiment, name)):
                _predict_set(experiment, model, name)


def _predict_set(experiment: Experiment, model: Model, name: str) -> None:
    table = predictions_table(experiment, name)
    write_text(table.with_name("channels"), " ".join(model.card.channels) + "\n")
    records: dict[str, Record] = {}
    with recording_origin(table.with_suffix(".ark"), records), ExitStack() as files:
        values, deviations = (
            files.enter_context(MatrixWriter.to_files(scp.with_suffix(".ark"), scp)) if wanted else None
            for scp, wanted in ((table, True), (table.with_stem("deviations"), model.card.deviation_scales))
        )
        for utterance, predicted in invert_set(experiment, model, name):
            records[utterance] = predicted.record()
            for writer, matrix in ((values, predicted.values), (deviations, predicted.deviations)):
                if writer and matrix is not None:
                    writer.write(utterance, matrix)


def invert_set(
    experiment: Experiment, model: Model, name: str, all_unknown: bool = False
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

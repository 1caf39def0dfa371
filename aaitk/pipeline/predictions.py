"""Stage 7: the model's trajectories for the validation and test sets, by the code behind `aaitk invert`."""

from pathlib import Path

from aaitk.errors import AaitkError
from aaitk.inference.model import AVERAGE, Model
from aaitk.io.ark import MatrixWriter
from aaitk.io.atomic import write_text
from aaitk.io.derived import fingerprint, has_stamp, stamped
from aaitk.pipeline.dump import DumpedSet
from aaitk.pipeline.experiment import MODEL_FILE, Experiment
from aaitk.pipeline.jobs import Job
from aaitk.pipeline.labels import load_labels, transcribed


def predictions_key(experiment: Experiment, set_name: str) -> str:
    system = experiment.system
    labels = experiment.labels_folder.name if system.needs_transcripts else ""
    return fingerprint(experiment.trained_folder(system).name, experiment.features_folder(set_name).name, labels)


def predictions_table(experiment: Experiment, set_name: str) -> Path:
    return experiment.folder / set_name / "predicted.scp"


def is_predicted(experiment: Experiment, set_name: str) -> bool:
    return has_stamp(predictions_table(experiment, set_name), predictions_key(experiment, set_name))


def predict_sets(job: Job) -> None:
    experiment = job.experiment
    model = Model.load(experiment.folder / MODEL_FILE)
    labels = load_labels(experiment) if experiment.system.needs_transcripts else {}
    for name in experiment.scored_sets:
        if is_predicted(experiment, name):
            continue
        dumped, table = DumpedSet(experiment, name), predictions_table(experiment, name)
        utterances = dumped.data.utterances
        if experiment.system.needs_transcripts:
            utterances = transcribed(utterances, labels, name)
        write_text(table.with_name("channels"), " ".join(model.card.channels) + "\n")
        with (
            stamped(table, predictions_key(experiment, name)),
            MatrixWriter.to_files(table.with_suffix(".ark"), table) as writer,
        ):
            for utterance in utterances:
                speaker = dumped.data.utt2spk[utterance]
                mouth = speaker if speaker in model.mouths else AVERAGE
                try:
                    predicted = model.predict(dumped.features(utterance), mouth, labels.get(utterance))
                except AaitkError as error:
                    raise AaitkError(f"{utterance}: {error}") from error
                writer.write(utterance, predicted.values)

"""Stage 8: an experiment's scores under both protocols, its RESULTS.md and its pictures."""

from collections import defaultdict

import numpy as np

from aaitk.errors import AaitkError
from aaitk.inference.model import TrainedModel
from aaitk.io.atomic import write_text
from aaitk.io.derived import file_sha256, fingerprint, has_stamp, stamped
from aaitk.io.source_code import VERSIONS
from aaitk.pipeline.dataset import Dataset
from aaitk.pipeline.experiment import MODEL_FILE, Experiment
from aaitk.pipeline.jobs import Job
from aaitk.pipeline.predictions import ScoredSet, predictions_key, seen_in_training
from aaitk.scoring import protocols
from aaitk.scoring.metrics import score_channels
from aaitk.scoring.results import results_page
from aaitk.scoring.summary import Scores, SetScores, UtteranceScore, summarise, utterance_accuracy, write_scores
from aaitk.training.history import History

Row = tuple[UtteranceScore, list[float]]  # with each channel's RMSE, and then its PCC


def _key(experiment: Experiment) -> str:
    predictions = {name: predictions_key(experiment, name) for name in experiment.scored_sets}
    targets = [experiment.targets_folder(dump).name for dump in experiment.dumps]
    tables = [experiment.data(name).fingerprint() for name in experiment.sets]
    return fingerprint(VERSIONS["scores"], predictions, targets, tables)


def is_evaluated(experiment: Experiment) -> bool:
    return has_stamp(experiment.folder / "scores.json", _key(experiment))


def evaluate(job: Job) -> None:
    from aaitk.pipeline.pictures import draw_experiment  # matplotlib is slow to import

    experiment, folder = job.experiment, job.experiment.folder
    model, history = TrainedModel.load(folder / MODEL_FILE), History.load(folder)
    paper, rows = _paper_protocol(experiment), list[Row]()
    scores = Scores(
        experiment=experiment.name,
        model_sha256=file_sha256(folder / MODEL_FILE),
        training_data=experiment.training_data_key,
        parameters=model.card.parameters,
        uses_transcripts=experiment.system.needs_transcripts,
        classifier_frame_accuracy=history.classifier.get("valid_frame_accuracy"),
        sets={name: _score_set(ScoredSet(experiment, model, name), paper, rows) for name in experiment.scored_sets},
    )
    with stamped(folder / "scores.json", _key(experiment)):
        write_text(folder / "experiment.json", experiment.model_dump_json(indent=2))
        write_scores(folder / "utterance_scores.csv", model.card.channels, rows)
        links = [picture.relative_to(folder) for picture in draw_experiment(experiment, model, history)]
        page = results_page(scores, model.card, int(history.best["epoch"]), len(history.epochs), links)
        write_text(folder / "RESULTS.md", page)
        write_text(folder / "scores.json", scores.model_dump_json(indent=2))


def _paper_protocol(experiment: Experiment) -> protocols.Protocol:
    everything = defaultdict(set)
    moments: dict[str, np.ndarray] = {}
    for name in experiment.sets_with_targets:
        dataset = Dataset(experiment, name)
        moments |= dataset.moments
        for speaker, utterances in dataset.data.spk2utt.items():
            everything[speaker].update(utterances)
    return protocols.paper({speaker: sorted(utterances) for speaker, utterances in everything.items()}, moments)


def _score_set(scored: ScoredSet, paper: protocols.Protocol, rows: list[Row]) -> SetScores:
    """Also appends each utterance's scores to `rows`."""
    data, name, channels = scored.dataset.data, scored.dataset.name, scored.model.card.channels
    experiment, prompts, summaries, masked = scored.dataset.experiment, data.prompts(), {}, 0
    for protocol in (scored.strict, paper):
        in_mean = protocol.channels_in_mean(channels)
        columns, by_utterance = [channels.index(channel) for channel in in_mean], {}
        for utterance in filter(protocol.mouths.__contains__, scored.locations):
            predicted, measured = scored.pair(utterance, protocol)
            if protocol is scored.strict:
                kept = scored.dataset.speech[utterance] if experiment.system.targets.trim_silence else slice(None)
                masked += int(np.isnan(measured[kept, columns]).sum())
            own = score_channels(predicted, measured)
            rmse, pcc = utterance_accuracy(own, columns)
            if np.isfinite(rmse):
                by_utterance[utterance] = own
                names = name, protocol.name, utterance, data.utt2spk[utterance], prompts.get(utterance, "")
                rows.append((UtteranceScore(*names, rmse, pcc), [*own.rmse, *own.pcc]))
        if not by_utterance:
            raise AaitkError(f"the set {name} has no EMA to score against; check it with `aaitk check`")
        summaries[protocol.name] = summarise(by_utterance, data.utt2spk, channels, in_mean)
    speakers, texts = seen_in_training(scored.dataset)
    return SetScores(
        speakers=speakers,
        texts=texts,
        trained_on=len(data.utt2spk.keys() & experiment.data(experiment.train_set).utt2spk.keys()),
        synthetic=any(data.corpus(speaker).synthetic for speaker in data.spk2utt),
        against=experiment.system.targets.source,
        silence_scored=not experiment.system.targets.trim_silence,
        masked_values=masked,
        coverage=scored.coverage(),
        **summaries,
    )

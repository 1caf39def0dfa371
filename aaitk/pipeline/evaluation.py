"""Stage 8: an experiment's scores under both protocols, its RESULTS.md and its pictures."""

from collections import defaultdict
from functools import cached_property

import numpy as np

from aaitk.data.directory import DataDir
from aaitk.ema.mouth import Mouth
from aaitk.errors import AaitkError
from aaitk.inference.model import AVERAGE, Model
from aaitk.io.ark import load_matrix
from aaitk.io.atomic import write_text
from aaitk.io.derived import fingerprint, has_stamp, stamped
from aaitk.io.score_table import UtteranceScore, write_scores
from aaitk.io.table import read_table
from aaitk.pipeline.dumped import DumpedSet
from aaitk.pipeline.experiment import MODEL_FILE, Experiment
from aaitk.pipeline.jobs import Job
from aaitk.pipeline.predictions import predictions_key, predictions_table
from aaitk.report.results import results_page
from aaitk.scoring import protocols
from aaitk.scoring.intervals import Z_90
from aaitk.scoring.metrics import score_channels
from aaitk.scoring.summary import Scores, SetScores, how_seen, mean_of_known, summarise


class ScoredSet:
    """One set's predictions beside its measurements."""

    def __init__(self, experiment: Experiment, model: Model, name: str) -> None:
        self.model, self.dumped = model, DumpedSet(experiment, name)
        self.locations = read_table(predictions_table(experiment, name))
        enrolment = experiment.enrolment_set(name)
        known = (DumpedSet(experiment, enrolment).mouths if enrolment else {}) | model.mouths
        self.strict = protocols.strict(self.dumped.data.spk2utt, self.dumped.moments, known, model.mouth(AVERAGE))

    def pair(self, utterance: str, protocol: protocols.Protocol) -> tuple[np.ndarray, np.ndarray]:
        """Predicted and measured (frames, channels) mm."""
        z = self._predicted_in(utterance).to_z(load_matrix(self.locations[utterance]))
        frames = self.dumped.speech[utterance] if protocol.trims_silence else slice(None)
        return protocol.mouths[utterance].to_mm(z)[frames], self.dumped.targets(utterance, len(z))[frames]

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
            inside, known = inside + (errors <= Z_90 * deviations).sum(), known + np.isfinite(errors).sum()
        return float(inside / known)

    @cached_property
    def _deviation_locations(self) -> dict[str, str]:
        return read_table(predictions_table(self.dumped.experiment, self.dumped.name).with_stem("deviations"))

    def _predicted_in(self, utterance: str) -> Mouth:
        speaker = self.dumped.data.utt2spk[utterance]
        return self.model.mouth(speaker if speaker in self.model.mouths else AVERAGE)


def _key(experiment: Experiment) -> str:
    predictions = {name: predictions_key(experiment, name) for name in experiment.scored_sets}
    targets = [experiment.targets_folder(dump).name for dump in experiment.dumps]
    return fingerprint(predictions, targets, [experiment.data(name).fingerprint() for name in experiment.sets])


def is_evaluated(experiment: Experiment) -> bool:
    return has_stamp(experiment.folder / "scores.json", _key(experiment))


def evaluate(job: Job) -> None:
    from aaitk.pipeline.pictures import draw_experiment  # matplotlib is slow to import

    experiment, folder = job.experiment, job.experiment.folder
    model = Model.load(folder / MODEL_FILE)
    paper = _paper_protocol(experiment)
    rows: list[tuple[UtteranceScore, list[float]]] = []
    sets = {
        name: _score_set(experiment, ScoredSet(experiment, model, name), paper, rows) for name in experiment.scored_sets
    }
    scores = Scores(
        experiment=experiment.name,
        parameters=model.card.parameters,
        uses_transcripts=experiment.system.needs_transcripts,
        classifier_frame_accuracy=model.card.classifier_measures.get("valid_frame_accuracy"),
        sets=sets,
    )
    with stamped(folder / "scores.json", _key(experiment)):
        write_text(folder / "experiment.json", experiment.model_dump_json(indent=2))
        write_scores(folder / "utterance_scores.csv", model.card.channels, rows)
        pictures = draw_experiment(experiment, model)
        write_text(folder / "RESULTS.md", results_page(scores, model.card, [p.relative_to(folder) for p in pictures]))
        write_text(folder / "scores.json", scores.model_dump_json(indent=2))


def _paper_protocol(experiment: Experiment) -> protocols.Protocol:
    everything, moments = defaultdict(set), {}
    for name in experiment.sets_with_targets:
        dumped = DumpedSet(experiment, name)
        moments |= dumped.moments
        for speaker, utterances in dumped.data.spk2utt.items():
            everything[speaker].update(utterances)
    return protocols.paper({speaker: sorted(utterances) for speaker, utterances in everything.items()}, moments)


def _score_set(
    experiment: Experiment, scored: ScoredSet, paper: protocols.Protocol, rows: list[tuple[UtteranceScore, list[float]]]
) -> SetScores:
    """Also appends each utterance's scores to `rows`."""
    data, name, channels = scored.dumped.data, scored.dumped.name, scored.model.card.channels
    prompts, summaries, masked = _prompts(data), {}, 0
    for protocol in (scored.strict, paper):
        in_mean = protocol.channels_in_mean(channels)
        columns, by_utterance = [channels.index(channel) for channel in in_mean], {}
        for utterance in filter(protocol.mouths.__contains__, scored.locations):
            predicted, measured = scored.pair(utterance, protocol)
            masked += int(np.isnan(measured).sum()) if protocol is scored.strict else 0
            own = score_channels(predicted, measured)
            rmse, pcc = (float(mean_of_known(each[columns])) for each in (own.rmse, own.pcc))
            if np.isfinite(rmse):
                by_utterance[utterance] = own
                names = name, protocol.name, utterance, data.utt2spk[utterance], prompts.get(utterance, utterance)
                rows.append((UtteranceScore(*names, rmse, pcc), [*own.rmse, *own.pcc]))
        if not by_utterance:
            raise AaitkError(f"the set {name} has no EMA to score against; check it with `aaitk check`")
        summaries[protocol.name] = summarise(by_utterance, data.utt2spk, channels, in_mean)
    train = experiment.data(experiment.train_set)
    return SetScores(
        speakers=how_seen(_people(data), _people(train)),
        texts=how_seen(set(prompts.values()), set(_prompts(train).values())),
        synthetic=any(data.corpus(speaker).synthetic for speaker in data.spk2utt),
        silence_scored=not experiment.system.targets.trim_silence,
        masked_values=masked,
        coverage=scored.coverage(),
        **summaries,
    )


def _prompts(data: DataDir) -> dict[str, str]:
    return data.tables.get("text", {}) | data.tables.get("utt2prompt", {})


def _people(data: DataDir) -> set[str]:
    return {data.tables.get("spk2person", {}).get(speaker, speaker) for speaker in data.spk2utt}

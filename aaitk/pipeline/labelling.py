"""Stage 3: phone labels for whole data directories."""

import random
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import chain
from pathlib import Path

from aaitk.align.aligner import UNFINISHED, Aligner, Transcribed
from aaitk.align.languages import Language
from aaitk.align.lexicon import LANGUAGES, Lexicon
from aaitk.align.lexicon_file import parse_pronunciations
from aaitk.align.tiers import align_turns
from aaitk.config.system import AlignSettings
from aaitk.data.directory import DataDir
from aaitk.dsp.clock import SAMPLE_RATE
from aaitk.errors import AaitkError, about, examples, logger
from aaitk.inference.phone_network import phone_scores, spectrogram
from aaitk.io.derived import build_once
from aaitk.io.interval import Interval
from aaitk.io.kaldi_labels import write_ctm
from aaitk.io.text import read_text
from aaitk.io.transcripts import Turn
from aaitk.pipeline.experiment import Experiment

TRAINING_FRAMES = 400_000  # about an hour, drawn at random; more does not improve so small a model
BATCH_FRAMES = 50_000
NAMED_FAILURES = 10


def label_all_sets(experiment: Experiment) -> None:
    train, sets = experiment.data(experiment.train_set), [experiment.data(name) for name in experiment.sets]
    build_once(experiment.labels_folder, partial(label_sets, experiment.system.align, train, sets))


def load_aligner(experiment: Experiment) -> Aligner | None:
    path = experiment.labels_folder / "aligner.safetensors"
    return Aligner.load(path) if path.exists() else None


def label_sets(settings: AlignSettings, train: DataDir, sets: Sequence[DataDir], folder: Path) -> None:
    """Write `folder/phones.ctm` for `train` and `sets`, and `folder/aligner.safetensors` if `train` has transcripts.

    An utterance with neither labels nor a usable transcript is left out, and the log says so.
    """
    sources = {utt: data for data in (*sets, train) for utt in data.utterances}
    labels = {utt: own for utt, data in sources.items() if (own := data.phones(utt))}
    kept = labels if settings.prefer_corpus_labels else {}
    wanted = {utt: data for utt, data in sources.items() if _transcript(data, utt) and utt not in kept}
    aligned: dict[str, list[Interval]] = {}
    if settings.method == "ready":
        aligned, wanted = _by_ready_aligner(settings.lexicon, wanted), {}
    (file := folder / "aligner.safetensors").unlink(missing_ok=True)
    if any(_transcript(train, utt) for utt in train.utterances):
        try:
            lexicon = choose_lexicon(settings.lexicon, train, sets)
            if settings.guess_words:
                lexicon = lexicon.with_guesses(_transcript(data, utt) for utt, data in sources.items())
            job = _Job(lexicon)
            aligner = job.train(train, settings.passes)
        except AaitkError as error:
            if wanted or settings.lexicon != "auto":
                raise
            logger.warning("These labels will do, but the model will not take transcripts: %s", error)
        else:
            aligner.save(file)
            aligned |= job.align(aligner, wanted)

    labels |= aligned
    if not labels.keys() & set(train.utterances):
        raise AaitkError(
            "the training set has neither phone labels nor transcripts; add a `text` table, "
            "import labels with `aaitk labels`, or choose a system that needs no phones"
        )
    write_ctm(folder / "phones.ctm", labels)
    summary = "Labelled %d utterances: %d by alignment, %d by the corpus. Skipped %d with no labels and no usable text"
    logger.info(summary, len(labels), len(aligned), len(labels) - len(aligned), len(sources) - len(labels))


def choose_lexicon(choice: str, train: DataDir, sets: Sequence[DataDir]) -> Lexicon:
    """A named file stands alone. The data's own lexicon.txt does too, unless a language is named, which it amends."""
    built_in = choice in LANGUAGES.values()
    if built_in or choice == "auto":
        source, text = "lexicon.txt", "\n".join(dict.fromkeys(data.lexicon for data in (train, *sets) if data.lexicon))
    else:
        source, text = choice, read_text(Path(choice).expanduser())
    with about(source):
        parse_pronunciations(text)
    if built_in or text or choice != "auto":
        return Lexicon(choice if built_in else None, text)
    languages = {train.corpus(train.utt2spk[utt]).language for utt in train.utterances if _transcript(train, utt)}
    if len(languages) > 1 or not languages <= LANGUAGES.keys():
        raise AaitkError(
            f"no lexicon is built in for the training set's language ({', '.join(sorted(languages))}); "
            "set align.lexicon to mandarin, english or a file of `word phone phone ...` lines"
        )
    return Lexicon(LANGUAGES[languages.pop()])


def _by_ready_aligner(choice: str, utterances: dict[str, DataDir]) -> dict[str, list[Interval]]:
    """An utterance whose transcript mostly does not fit is left out."""
    aligned, languages, is_built_in = {}, cache(Language), choice in LANGUAGES.values()
    own = "" if is_built_in or choice == "auto" else read_text(Path(choice).expanduser())
    for utt, data in utterances.items():
        code, samples = choice if is_built_in else data.corpus(data.utt2spk[utt]).language, data.audio(utt)
        language, features = languages(code, own or data.lexicon or ""), spectrogram([samples])
        heard = features, phone_scores(features), len(samples) / SAMPLE_RATE
        with suppress(AaitkError):  # it has no words
            if (alignment := align_turns([Turn("", _transcript(data, utt))], language, *heard)).fits():
                aligned[utt] = [phone for phone in alignment.tiers["phones"] if phone.label]
    if left_out := utterances.keys() - aligned.keys():
        logger.warning("Cannot align %s: the transcripts do not fit the speech", examples(left_out))
    return aligned


def _transcript(data: DataDir, utt: str) -> str:
    return data.tables.get("text", {}).get(utt, "").strip()


class _Job:
    """Trains, then aligns, preparing each utterance once and remembering why any could not be used."""

    def __init__(self, lexicon: Lexicon) -> None:
        self.lexicon, self.sample, self.failures = lexicon, dict[str, Transcribed](), dict[str, str]()

    def train(self, data: DataDir, passes: int) -> Aligner:
        by_recording = defaultdict(list)  # a recording's segments stay together, so that it is decoded once
        for utt in filter(partial(_transcript, data), data.utterances):
            by_recording[data.recording(utt)].append(utt)
        random.Random(0).shuffle(groups := list(by_recording.values()))
        self.sample = next(self._batches(candidates := dict.fromkeys(chain(*groups), data), TRAINING_FRAMES))
        self._failed([*self.sample, *self.failures])
        logger.info("Training the aligner on %d of %d transcribed utterances", len(self.sample), len(candidates))
        return Aligner.train(self.lexicon, list(self.sample.values()), passes)

    def align(self, aligner: Aligner, utterances: dict[str, DataDir]) -> dict[str, list[Interval]]:
        aligned: dict[str, list[Interval]] = {}
        for batch in self._batches(utterances, BATCH_FRAMES):
            found = zip(batch, aligner.align_all(list(batch.values())), strict=True)
            aligned |= {utt: intervals for utt, intervals in found if intervals}
            self.failures |= dict.fromkeys(batch.keys() - aligned.keys(), UNFINISHED)
        for utt in self._failed(utterances)[:NAMED_FAILURES]:  # the summary counts the rest
            logger.warning("Cannot align %s: %s", utt, self.failures[utt])
        return aligned

    def _batches(self, utterances: dict[str, DataDir], most_frames: int) -> Iterator[dict[str, Transcribed]]:
        batch, frames = {}, 0
        for utt, data in utterances.items():
            waveform = None if utt in self.sample else data.audio(utt)  # unreadable audio stops the stage
            try:
                words = self.lexicon.pronounce(_transcript(data, utt))
                batch[utt] = self.sample[utt] if waveform is None else Transcribed.of(waveform, words)
                frames += len(batch[utt].features)
            except AaitkError as error:
                self.failures[utt] = str(error)
            if frames >= most_frames:
                yield batch
                batch, frames = {}, 0
        yield batch

    def _failed(self, tried: Collection[str]) -> list[str]:
        """Those of them that did. It is an error if most did."""
        if 2 * len(failed := sorted(self.failures.keys() & tried)) > len(tried):
            cause = f"in {failed[0]}, {self.failures[failed[0]]}"
            raise AaitkError(f"{len(failed)} of {len(tried)} utterances cannot be aligned; {cause}")
        return failed

"""Train the network of `aaitk align`.

    python ready_aligner.py data/train data/valid aligner.onnx [cuda]

The recipes' HMM labels the speech for a first, small network. That labels it again, choosing among each word's
pronunciations, for the one that ships.
"""

import logging
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from aligner_examples import Copies, Labelled, with_releases

from aaitk.align.aligner import Aligner, Transcribed
from aaitk.align.languages import Language
from aaitk.align.lexicon import Lexicon
from aaitk.align.sounds import ARPABET, CLASSES
from aaitk.align.tiers import FRAME_EDGE, align_turns, sharpened
from aaitk.config.design import design_of
from aaitk.config.system import AlignSettings, LossSettings, NetworkSettings, System, TrainSettings
from aaitk.data.directory import DataDir
from aaitk.dsp.clock import SAMPLE_RATE
from aaitk.inference.graphs import Graph
from aaitk.inference.phone_network import BANDS, WINDOW_FRAMES, phone_scores, spectrogram
from aaitk.io.interval import Interval
from aaitk.io.transcripts import Turn
from aaitk.nn.export import to_onnx
from aaitk.nn.export_weights import finished
from aaitk.nn.inverter import Inverter
from aaitk.nn.network import Sizes
from aaitk.training.tasks import Task
from aaitk.training.trainer import Trainer
from aaitk.training.workers import Worker

Spoken = tuple[np.ndarray, str]  # 16 kHz samples, and their transcript

PRIOR_WEIGHT = 0.3  # scores are posteriors over this power of the priors, or pauses would swallow their neighbours


def system(width: int, dropout: float, batch_size: int) -> System:
    return System(
        network=NetworkSettings(
            width=width, layers=4, splice=(-1, 0, 1), dense_layers=1, dropout=dropout, post_filter=False
        ),
        loss=LossSettings(type="phones"),
        train=TrainSettings(
            max_epochs=1,
            batch_size=batch_size,
            optimiser="adamw",
            learning_rate=0.003,
            weight_decay=0.05,
            schedule="one_cycle",
            clip_norm=2,
        ),
    )


FIRST, FIRST_COPIES = system(width=128, dropout=0.05, batch_size=4), 7
FINAL, FINAL_COPIES = system(width=160, dropout=0.05, batch_size=8), 48


def by_hmm(sets: Sequence[Sequence[Spoken]]) -> list[list[Labelled]]:
    """It is trained on the first set."""
    lexicon = Lexicon("english").with_guesses(text for each in sets for _, text in each)
    prepared = [Transcribed.of(samples, lexicon.pronounce(text)) for samples, text in sets[0]]
    aligner = Aligner.train(lexicon, prepared, AlignSettings().passes)

    def labelled(samples: np.ndarray, text: str) -> Labelled:
        phones = [phone for phone in aligner.align(samples, text) if phone.label in ARPABET]
        labels = [phone.label for phone in phones]
        spans = sharpened(np.array([phone[:2] for phone in phones]) + FRAME_EDGE, labels, spectrogram([samples]))
        return samples, list(map(Interval, *spans.T, labels))

    return [[labelled(*spoken) for spoken in each] for each in sets]


def by_network(sets: Sequence[Sequence[Spoken]], network: Graph) -> list[list[Labelled]]:
    english = Language()

    def labelled(samples: np.ndarray, text: str) -> Labelled:
        features, duration = spectrogram([samples]), len(samples) / SAMPLE_RATE
        alignment = align_turns([Turn("", text)], english, features, phone_scores(features, network), duration)
        return samples, with_releases(alignment.tiers["phones"], features)

    return [[labelled(*spoken) for spoken in each] for each in sets]


def trained(settings: System, train: Sequence[dict], valid: Sequence[dict], device: str) -> Inverter:
    torch.manual_seed(settings.seed)
    network = Inverter(design_of(settings), Sizes(BANDS, 0, phones=CLASSES))
    Trainer(network, Task(settings.loss), settings.train, settings.seed, Worker(torch.device(device))).fit(train, valid)
    counts = (
        np.bincount(np.concatenate([train[number]["phones"] for number in range(len(train))[:1000]]), minlength=CLASSES)
        + 1
    )
    network.cpu().first.classes.bias.data -= PRIOR_WEIGHT * torch.tensor(np.log(counts))
    return network


def exported(network: Inverter) -> bytes:
    return finished(to_onnx(network, BANDS, WINDOW_FRAMES), int8=True, metadata={})


def main(train: str, valid: str, out: str, device: str = "cpu") -> None:
    folders = [DataDir.load(Path(path)) for path in (train, valid)]
    sets = [[(data.audio(key), data.tables["text"][key]) for key in data.utterances] for data in folders]
    training, validation = by_hmm(sets)
    first = trained(FIRST, Copies(training, FIRST_COPIES), Copies(validation, 1), device)
    training, validation = by_network(sets, Graph(exported(first)))
    final = trained(FINAL, Copies(training, FINAL_COPIES), Copies(validation, 3), device)
    Path(out).write_bytes(exported(final))


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("aaitk").setLevel(logging.INFO)
    main(*sys.argv[1:])

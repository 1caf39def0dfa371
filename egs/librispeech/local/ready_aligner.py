"""Make the ready aligners: stage 3's, without the pronunciations that were guessed, and two for poorer audio.

python ready_aligner.py exp/align/HASH/aligner.safetensors data/train FOLDER
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import soxr

from aaitk.align.aligner import Aligner, Transcribed
from aaitk.align.hmm import AcousticModel
from aaitk.align.lexicon import Lexicon
from aaitk.align.viterbi import best_paths
from aaitk.cli.align import ALIGNERS
from aaitk.data.directory import DataDir
from aaitk.dsp.clock import SAMPLE_RATE
from aaitk.features.level import speech_power
from aaitk.training.augmentation import over_the_telephone, with_background

SNR_DB = (5, 18)


def noisy(waveform: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    noise = with_background(waveform, rng) - waveform if rng.random() < 0.5 else rng.standard_normal(len(waveform))
    level = speech_power(waveform) ** 0.5 * 10 ** (-rng.uniform(*SNR_DB) / 20)
    return (waveform + noise * level / noise.std()).astype(np.float32)


def narrow(waveform: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if rng.random() < 0.5:
        return over_the_telephone(waveform, rng)
    padded = np.pad(waveform, (0, 2))  # halving the rate may lose a sample
    return soxr.resample(soxr.resample(padded, SAMPLE_RATE, 8000), 8000, SAMPLE_RATE)[: len(waveform)]


def main(source: Path, train: Path, folder: Path) -> None:
    """The altered speech is taught the states that were found in the clean speech."""
    aligner, data = replace(Aligner.load(source), lexicon=Lexicon("english")), DataDir.load(train)
    lexicon, rng = aligner.lexicon.with_guesses(data.tables["text"].values()), np.random.default_rng(0)
    states, altered = [], []
    for utterance in data.utterances:
        waveform, words = data.audio(utterance), lexicon.pronounce(data.tables["text"][utterance])
        clean = Transcribed.of(waveform, words)
        chain = clean.chain(aligner.phone_set)
        [path] = best_paths([chain], [clean.features], aligner.model.score)
        states.append(chain.states[path])
        altered.append([Transcribed.of(alter(waveform, rng), words).features for alter in (noisy, narrow)])
    phones, all_states = len(aligner.phone_set.phones), np.concatenate(states)
    models = [AcousticModel.estimate(phones, np.concatenate(each), all_states) for each in zip(*altered, strict=True)]
    for model, ready in zip([aligner.model, *models], ALIGNERS, strict=True):
        replace(aligner, model=model).save(folder / ready.name)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))

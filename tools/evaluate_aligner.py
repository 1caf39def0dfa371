"""Measure the ready aligner, for docs/transcripts.md.

python tools/evaluate_aligner.py egs/librispeech/data/test [IEEE-EMA .mat files]
"""

import random
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from pathlib import Path

import numpy as np
import soxr

from aaitk.align.aligner import Aligner
from aaitk.align.phone_set import base_phone, is_silence
from aaitk.align.words import align_words
from aaitk.audio.reading import read_audio, to_model_rate
from aaitk.cli.align import ALIGNERS
from aaitk.config.installed import recipes_folder
from aaitk.data.directory import DataDir
from aaitk.dsp.clock import SAMPLE_RATE
from aaitk.errors import AaitkError
from aaitk.features.level import speech_power
from aaitk.io.interval import Interval
from aaitk.io.kaldi_labels import read_ctm
from aaitk.io.mview import read_mview
from aaitk.io.table import read_table

Labelled = tuple[np.ndarray, str, list[Interval]]  # 16 kHz samples, the transcript, and the phones to compare with


def demo() -> Iterator[Labelled]:
    corpus = recipes_folder() / "demo" / "corpus"
    phones = read_ctm(corpus / "phones.ctm")
    for key, text in read_table(corpus / "text").items():
        yield read_audio(corpus / key.partition("_")[0] / f"{key}.flac"), text, phones[key]


def ieee_ema(paths: Iterable[str]) -> Iterator[Labelled]:
    for file in map(read_mview, map(Path, paths)):
        assert file.audio is not None and file.audio_rate and file.sentence
        yield to_model_rate(file.audio, file.audio_rate), file.sentence, file.phones


def report_boundaries(aligners: list[Aligner], name: str, recordings: Iterable[Labelled]) -> None:
    """Of the starts and ends of the phones that both have."""
    errors, doubts = [], []
    for waveform, text, given in recordings:
        alignment = align_words(aligners, waveform, text)
        doubts.append(bool(alignment.doubt))
        ours, theirs = ([each for each in tier if not is_silence(each.label)] for tier in (alignment.phones, given))
        names = [[base_phone(each.label) for each in tier] for tier in (ours, theirs)]
        for a, b, size in SequenceMatcher(None, names[0], names[1], autojunk=False).get_matching_blocks():
            errors += [np.subtract(ours[a + n][:2], theirs[b + n][:2]) for n in range(size)]
    sizes = 1000 * np.abs(errors)
    print(
        f"{name}: {len(errors)} phones, median {np.median(sizes):.0f} ms, {np.mean(sizes <= 25):.0%} within 25 ms, "
        f"{np.mean(sizes <= 50):.0%} within 50 ms; {sum(doubts)} of {len(doubts)} recordings doubted"
    )


def is_refused(aligners: list[Aligner], waveform: np.ndarray, transcript: str) -> bool:
    try:
        return bool(align_words(aligners, waveform, transcript).doubt)
    except AaitkError:
        return True


def report_refusals(aligners: list[Aligner], data: DataDir) -> None:
    texts = {utt: text.split() for utt, text in data.tables["text"].items()}
    refused, chance = defaultdict(list), random.Random(0)
    rng = np.random.default_rng(0)
    for utt, words in texts.items():
        waveform, count = data.audio(utt), len(words)
        others = [word for other in texts if other != utt for word in texts[other]]
        foreign = others[chance.randrange(len(others) - count - 4) :]
        before, after = words[: count // 3], words[count // 3 :]
        versions = {
            "right": words,
            "other words, as many": foreign[:count],
            "first half": words[: count // 2],
            "three words left out": before + after[3:],
            "four words added at the end": words + foreign[:4],
            "one word replaced": before + foreign[:1] + after[1:],
        }
        sounds = {
            "as recorded": waveform,
            "10 dB SNR": waveform + (speech_power(waveform) / 10) ** 0.5 * rng.standard_normal(len(waveform), "f"),
            "8 kHz": to_model_rate(soxr.resample(waveform, SAMPLE_RATE, 8000), 8000),
        }
        for name, version in versions.items():
            for sound, samples in sounds.items():
                refused[f"{name}, {sound}"].append(is_refused(aligners, samples, " ".join(version)))
        spoken = align_words(aligners, waveform, " ".join(words)).words
        for start, end, word in [each for each in spoken if each.label and each.end - each.start > 0.25][:4]:
            alone = np.pad(waveform[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)], SAMPLE_RATE // 5)
            alike = [other for other in others if abs(len(other) - len(word)) <= 1 and other != word]
            refused["one word cut out, right"].append(is_refused(aligners, alone, word))
            refused["one word cut out, another"].append(is_refused(aligners, alone, rng.choice(alike)))
    for name, each in refused.items():
        print(f"{name}: {sum(each)} of {len(each)} refused")


if __name__ == "__main__":
    ready = list(map(Aligner.load, ALIGNERS))
    report_boundaries(ready, "demo", demo())
    if sys.argv[2:]:
        report_boundaries(ready, "IEEE-EMA", ieee_ema(sys.argv[2:]))
    report_refusals(ready, DataDir.load(Path(sys.argv[1])))

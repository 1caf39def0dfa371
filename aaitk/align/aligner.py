"""Forced alignment with a monophone HMM that is trained from audio and transcripts alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from aaitk.align.hmm import STATES_PER_PHONE, AcousticModel, Chain, best_paths
from aaitk.align.lexicon import Lexicon
from aaitk.align.phone_set import SILENCE, PhoneSet, base_phone, is_silence
from aaitk.dsp.clock import FRAME_RATE
from aaitk.dsp.dynamics import add_deltas
from aaitk.dsp.indices import spread
from aaitk.errors import AaitkError
from aaitk.features.level import SPEECH_RMS, normalise_level, speech_frames
from aaitk.features.mfcc import CEPSTRA, mfcc
from aaitk.io.bundle import load_bundle, save_bundle
from aaitk.io.interval import Interval

NOISE_FLOOR = SPEECH_RMS * 10 ** (-45 / 20)  # added, so that pauses look alike whether digital or from a quiet room
UNFINISHED = "the audio ends long before its transcript does; check that they belong together"


class Transcribed(NamedTuple):
    """An utterance that is ready to be aligned."""

    features: np.ndarray  # (frames, 39)
    speech: np.ndarray  # (frames,) bool, judged by energy
    labels: list[str]  # phones, with an optional silence around every word

    @classmethod
    def of(cls, waveform: np.ndarray, words: Sequence[Sequence[str]]) -> "Transcribed":
        spoken = ([phone for phone in word if not is_silence(phone)] for word in words)
        labels = [SILENCE, *(label for phones in spoken if phones for label in (*phones, SILENCE))]
        if len(labels) == 1:
            raise AaitkError("the transcript has no words; give the text that is spoken")
        if not (speech := speech_frames(waveform)).any():
            raise AaitkError("the audio is silent; give the recording in which the transcript is spoken")
        if len(speech) < STATES_PER_PHONE * (count := len(labels) - labels.count(SILENCE)):
            cause = f"{len(speech) / FRAME_RATE:.2f} s of audio is too short for the transcript's {count} phones"
            raise AaitkError(f"{cause}; check that they belong together")
        noise = np.random.default_rng(0).standard_normal(len(waveform), np.float32)
        cepstra = mfcc(normalise_level(waveform) + NOISE_FLOOR * noise)
        return cls(add_deltas(cepstra - cepstra[speech].mean(axis=0)), speech, labels)

    def chain(self, phone_set: PhoneSet) -> Chain:
        return Chain(phone_set.ids([base_phone(label) for label in self.labels]), np.array(self.labels) == SILENCE)


@dataclass(frozen=True)
class Aligner:
    lexicon: Lexicon
    phone_set: PhoneSet  # without tones or stress, which MFCCs hardly show
    model: AcousticModel

    @classmethod
    def train(cls, lexicon: Lexicon, utterances: Sequence[Transcribed], passes: int) -> "Aligner":
        """Viterbi training. It starts with the quiet frames as silence and the phones spread evenly over the rest.

        Deltas join after a third of the passes and double deltas after two: with them, a wrong boundary hardly moves.
        """
        phone_set = PhoneSet.from_labels([Interval(0, 0, base_phone(x)) for x in each.labels] for each in utterances)
        chains = [utterance.chain(phone_set) for utterance in utterances]
        features = np.concatenate([utterance.features for utterance in utterances])
        states = [_first_guess(chain, utterance.speech) for chain, utterance in zip(chains, utterances, strict=True)]
        for done in range(passes):
            used = CEPSTRA * (1 + 3 * done // passes)
            model = AcousticModel.estimate(len(phone_set.phones), features[:, :used], np.concatenate(states))
            paths = best_paths(chains, [utterance.features[:, :used] for utterance in utterances], model.score)
            states = [states[n] if path is None else chains[n].states[path] for n, path in enumerate(paths)]
        return cls(lexicon, phone_set, AcousticModel.estimate(len(phone_set.phones), features, np.concatenate(states)))

    def align(self, waveform: np.ndarray, transcript: str) -> list[Interval]:
        """The phones and pauses of 16 kHz audio. Frame t spans t x 10 to (t + 1) x 10 ms, as in Kaldi."""
        [intervals] = self.align_all([Transcribed.of(waveform, self.lexicon.pronounce(transcript))])
        if intervals is None:
            raise AaitkError(UNFINISHED)
        return intervals

    def align_all(self, utterances: Sequence[Transcribed]) -> list[list[Interval] | None]:
        """Faster than one at a time. None stands for audio in which the end of the transcript was not reached."""
        chains = [utterance.chain(self.phone_set) for utterance in utterances]
        paths = best_paths(chains, [utterance.features for utterance in utterances], self.model.score)
        return list(map(_intervals, paths, (utterance.labels for utterance in utterances)))

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        description = {"language": self.lexicon.language, "lexicon": self.lexicon.text, "phones": self.phone_set.phones}
        return description, {"weights": self.model.weights, "biases": self.model.biases}

    @classmethod
    def from_state(cls, description: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> "Aligner":
        lexicon = Lexicon(description["language"], description["lexicon"])
        return cls(lexicon, PhoneSet(description["phones"]), AcousticModel(arrays["weights"], arrays["biases"]))

    def save(self, path: Path) -> None:
        save_bundle(path, "aligner", *self.state())

    @classmethod
    def load(cls, path: Path) -> "Aligner":
        return cls.from_state(*load_bundle(path, "aligner", f"delete {path.parent} and run stage 3"))


def _first_guess(chain: Chain, speech: np.ndarray) -> np.ndarray:
    """(frames,) model states."""
    spoken = chain.states[np.repeat(~chain.optional, STATES_PER_PHONE)]
    states = np.empty(len(speech), np.intp)
    states[speech] = spoken[spread(len(spoken), int(speech.sum()))]
    for run in np.split(np.arange(len(speech)), np.flatnonzero(np.diff(speech)) + 1):
        if not speech[run[0]]:
            states[run] = spread(STATES_PER_PHONE, len(run))
    return states


def _intervals(path: np.ndarray | None, labels: list[str]) -> list[Interval] | None:
    if path is None:
        return None
    phones, starts = np.unique(path // STATES_PER_PHONE, return_index=True)
    times = (np.append(starts, len(path)) / FRAME_RATE).tolist()
    return list(map(Interval, times, times[1:], (labels[phone] for phone in phones)))

"""From a waveform to what a network hears: level, VTLN, features, deltas and CMVN."""

import importlib
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from aaitk.config.features import FeatureSettings
from aaitk.dsp.clock import FRAME_LENGTH, frame_count
from aaitk.dsp.deltas import add_deltas
from aaitk.dsp.spread import at_most
from aaitk.errors import AaitkError
from aaitk.features import cmvn, vtln
from aaitk.features.cmvn import VARIANCE_FLOOR
from aaitk.features.level import (
    NOISE_POWER,
    SPEECH_RMS,
    levelled_with_speech,
    normalise_level,
    require_a_frame,
    speech_power,
)
from aaitk.features.mfcc import cepstra
from aaitk.features.running import RunningFeatures
from aaitk.features.spectrum import frame_view

SAMPLED_RECORDINGS = 100  # of each talker, at most
VTLN_FRAMES = 3000  # of each talker, at most
VTLN_FRAMES_IN_ALL = 100_000  # shared among the training speakers, which bounds the memory
ENROLMENT_STEP = 3  # an unknown talker's warp is judged from every third frame; their neighbours add little
PRIOR_FRAMES = 200  # with this much speech, an unknown talker's own statistics weigh as much as the training set's


@dataclass(frozen=True)
class Talker:
    """What the front end knows of one voice."""

    warp: float
    stats: np.ndarray  # (2, dim + 1) CMVN statistics of the warped speech frames
    power: float = SPEECH_RMS**2  # of the speech as recorded, where a causal front end's level starts


@dataclass(frozen=True)
class FrontEnd:
    """Fitted once on the training speakers, and stored in the model file."""

    settings: FeatureSettings
    speakers: dict[str, Talker]
    mixture: vtln.Mixture | None

    @classmethod
    def fit(cls, settings: FeatureSettings, talkers: Mapping[str, Sequence[np.ndarray]]) -> "FrontEnd":
        """Learn from each training speaker's waveforms, of which an evenly spread sample is read."""
        for name, waveforms in talkers.items():
            if not any(speech.any() for _, speech in _sample(waveforms)):
                raise AaitkError(f"the recordings of speaker {name} hold no speech; check the audio and its channel")
        mixture, warps = None, [1.0] * len(talkers)
        if settings.vtln:
            frames = min(VTLN_FRAMES, VTLN_FRAMES_IN_ALL // len(talkers))
            mixture, warps = vtln.train([_candidates(_sample(own), _share(frames, own)) for own in talkers.values()])
        speakers = {
            name: Talker(warp, _speech_stats(settings, waveforms, warp))
            for (name, waveforms), warp in zip(talkers.items(), warps, strict=True)
        }
        if settings.causal:
            speakers = {name: replace(each, power=_usual_power(talkers[name])) for name, each in speakers.items()}
        return cls(settings, speakers, mixture)

    def with_one_speaker(self, name: str) -> "FrontEnd":
        """The training speakers' average is all that is kept of them, so everyone is an unknown talker."""
        return replace(self, speakers={name: self.enrol([])})

    def enrol(self, waveforms: Sequence[np.ndarray]) -> Talker:
        """An unknown talker: the less speech there is, the nearer to the training speakers' average.

        A causal front end may not listen ahead, so it starts every unknown talker at that average.
        """
        if self.settings.causal:
            return Talker(1.0, self._prior, float(np.median([each.power for each in self.speakers.values()])))
        warp = self._unknown_warp(_sample(waveforms), _share(VTLN_FRAMES, waveforms))
        return Talker(warp, _speech_stats(self.settings, waveforms, warp) + self._prior)

    def __call__(self, waveform: np.ndarray, talker: Talker | None = None) -> np.ndarray:
        """(frames, dim) float32 from 16 kHz samples. With no talker, the recording enrols its own."""
        if self.settings.causal:
            require_a_frame(len(waveform))
            return self.running(talker or self.enrol([])).push(waveform)
        if talker:
            return self.of_levelled(normalise_level(waveform), talker)
        levelled, speech = levelled_with_speech(waveform)  # as `enrol` would, but with nothing computed twice
        features = _features(self.settings, levelled, self._unknown_warp([(levelled, speech)], VTLN_FRAMES))
        return cmvn.standardise(features, cmvn.accumulate(features[speech]) + self._prior, VARIANCE_FLOOR)

    def of_levelled(self, levelled: np.ndarray, talker: Talker) -> np.ndarray:
        """(frames, dim) float32 from samples that are already at the standard level."""
        return cmvn.standardise(_features(self.settings, levelled, talker.warp), talker.stats, VARIANCE_FLOOR)

    @cached_property
    def _prior(self) -> np.ndarray:
        return PRIOR_FRAMES * np.mean(
            [each.stats / cmvn.frames_in(each.stats) for each in self.speakers.values()], axis=0
        )

    def _unknown_warp(self, sample: Iterable[tuple[np.ndarray, np.ndarray]], most_of_each: int) -> float:
        if self.mixture is None:
            return 1.0
        candidates = _candidates(sample, most_of_each, ENROLMENT_STEP)
        frames = ENROLMENT_STEP * candidates.shape[1]
        return 1 + frames / (frames + PRIOR_FRAMES) * (vtln.best_warp(self.mixture, candidates) - 1) if frames else 1.0

    def running(self, talker: Talker) -> RunningFeatures:
        """A causal front end at the start of a recording."""
        return RunningFeatures(talker.warp, talker.stats, talker.power)

    @property
    def dim(self) -> int:
        return _dim(self.settings)

    def state(self) -> dict[str, np.ndarray]:
        """The arrays for the model file; speakers are in the order of `speakers`."""
        powers = np.array([talker.power for talker in self.speakers.values()])
        return {
            "warps": np.array([talker.warp for talker in self.speakers.values()]),
            "stats": np.stack([talker.stats for talker in self.speakers.values()]),
            **({"powers": powers} if self.settings.causal else {}),
            **(vars(self.mixture) if self.mixture else {}),
        }

    @classmethod
    def from_state(
        cls, settings: FeatureSettings, speaker_names: Sequence[str], arrays: Mapping[str, np.ndarray]
    ) -> "FrontEnd":
        powers = [arrays["powers"].tolist()] if settings.causal else []
        talkers = map(Talker, arrays["warps"].tolist(), arrays["stats"], *powers)
        mixture = vtln.Mixture(*(arrays[field.name] for field in fields(vtln.Mixture))) if settings.vtln else None
        return cls(settings, dict(zip(speaker_names, talkers, strict=True)), mixture)


def _dim(settings: FeatureSettings) -> int:
    return _features(settings, np.zeros(FRAME_LENGTH, np.float32), 1.0).shape[1]


def _features(settings: FeatureSettings, levelled: np.ndarray, warp: float) -> np.ndarray:
    statics = importlib.import_module(f"aaitk.features.types.{settings.type}").compute(levelled, warp)
    return add_deltas(statics) if settings.deltas else statics


def _some(waveforms: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    for index in at_most(len(waveforms), SAMPLED_RECORDINGS).tolist():
        waveform = waveforms[index]
        if frame_count(len(waveform)):
            yield waveform


def _sample(waveforms: Sequence[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Some of a talker's recordings at the standard level, each with its speech frames."""
    return map(levelled_with_speech, _some(waveforms))


def _usual_power(waveforms: Sequence[np.ndarray]) -> float:
    return float(np.median([speech_power(waveform) for waveform in _some(waveforms)]))


def _speech_stats(settings: FeatureSettings, waveforms: Sequence[np.ndarray], warp: float) -> np.ndarray:
    stats = np.zeros((2, _dim(settings) + 1))
    for levelled, speech in _sample(waveforms):
        stats += cmvn.accumulate(_features(settings, levelled, warp)[speech])
    return stats


def _share(frames: int, waveforms: Sequence[np.ndarray]) -> int:
    """Each sampled recording's part of so many frames."""
    return math.ceil(frames / max(1, min(len(waveforms), SAMPLED_RECORDINGS)))


def _candidates(sample: Iterable[tuple[np.ndarray, np.ndarray]], most_of_each: int, step: int = 1) -> np.ndarray:
    """(warps, frames, 13) cepstra of an even sample of a talker's speech frames."""
    frames = [np.empty((0, FRAME_LENGTH), np.float32)]
    for levelled, speech in sample:
        positions = np.flatnonzero(speech)
        frames.append(frame_view(levelled)[positions[at_most(len(positions), most_of_each)[::step]]])
    return cepstra(np.concatenate(frames), vtln.WARPS.tolist(), NOISE_POWER)

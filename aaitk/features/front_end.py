"""From a waveform to what a network hears: level, VTLN, features, deltas and CMVN."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property, partial

import numpy as np

from aaitk.config.features import FeatureSettings
from aaitk.config.plug_ins import FRONT_END, find
from aaitk.dsp.clock import FRAME_LENGTH, frame_count
from aaitk.dsp.dynamics import add_deltas
from aaitk.dsp.indices import at_most
from aaitk.errors import AaitkError
from aaitk.features import cmvn, vtln
from aaitk.features.cmvn import VARIANCE_FLOOR
from aaitk.features.level import (
    NOISE_POWER,
    SPEECH_RMS,
    levelled_with_speech,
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


class _Levelled:
    """A recording at the standard level, with its (frames,) bool speech. Its features are computed once for a warp."""

    def __init__(self, settings: FeatureSettings, waveform: np.ndarray) -> None:
        self.samples, self.speech = levelled_with_speech(waveform)
        self.features = cache(partial(_features, settings, self.samples))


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
            if not any(each.speech.any() for each in _sample(settings, waveforms)):
                raise AaitkError(f"the recordings of speaker {name} hold no speech; check the audio and its channel")
        mixture, warps = None, [1.0] * len(talkers)
        if settings.vtln:
            frames = min(VTLN_FRAMES, VTLN_FRAMES_IN_ALL // len(talkers))
            candidates = [_candidates(_sample(settings, own), _share(frames, own)) for own in talkers.values()]
            mixture, warps = vtln.train(candidates)
        speakers = {
            name: Talker(warp, _speech_stats(_sample(settings, waveforms), warp))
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
        return self._enrolled(partial(_sample, self.settings, waveforms), _share(VTLN_FRAMES, waveforms))

    def _enrolled(self, sample: Callable[[], Iterable[_Levelled]], most_of_each: int) -> Talker:
        """The sample is gone through twice, so that it need not be held."""
        warp = self._unknown_warp(sample(), most_of_each)
        return Talker(warp, _speech_stats(sample(), warp) + self._prior)

    def __call__(self, waveform: np.ndarray, talker: Talker | None = None) -> np.ndarray:
        """(frames, dim) float32 from 16 kHz samples. With no talker, the recording enrols its own."""
        if self.settings.causal:
            require_a_frame(len(waveform))
            return self.running(talker or self.enrol([])).push(waveform)
        own = _Levelled(self.settings, waveform)
        talker = talker or self._enrolled(lambda: [own], VTLN_FRAMES)
        return cmvn.standardise(own.features(talker.warp), talker.stats, VARIANCE_FLOOR)

    def of_levelled(self, levelled: np.ndarray, talker: Talker) -> np.ndarray:
        """(frames, dim) float32 from samples that are already at the standard level."""
        return cmvn.standardise(_features(self.settings, levelled, talker.warp), talker.stats, VARIANCE_FLOOR)

    @cached_property
    def _prior(self) -> np.ndarray:
        return PRIOR_FRAMES * np.mean(
            [each.stats / cmvn.frames_in(each.stats) for each in self.speakers.values()], axis=0
        )

    def _unknown_warp(self, sample: Iterable[_Levelled], most_of_each: int) -> float:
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
        return _features(self.settings, np.zeros(FRAME_LENGTH, np.float32), 1.0).shape[1]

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


def _features(settings: FeatureSettings, levelled: np.ndarray, warp: float) -> np.ndarray:
    plug_in, frames = find(FRONT_END, settings.type), frame_count(len(levelled))
    statics = np.asarray(plug_in.function("compute", settings.options)(levelled, warp), np.float32)
    if statics.ndim != 2 or len(statics) != frames:
        raise AaitkError(f"{plug_in.path} gave the shape {statics.shape}, not ({frames}, dim); cut with `frame_view`")
    return add_deltas(statics) if settings.deltas else statics


def _some(waveforms: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    for index in at_most(len(waveforms), SAMPLED_RECORDINGS).tolist():
        waveform = waveforms[index]
        if frame_count(len(waveform)):
            yield waveform


def _sample(settings: FeatureSettings, waveforms: Sequence[np.ndarray]) -> Iterator[_Levelled]:
    return (_Levelled(settings, waveform) for waveform in _some(waveforms))


def _usual_power(waveforms: Sequence[np.ndarray]) -> float:
    return float(np.median([speech_power(waveform) for waveform in _some(waveforms)]))


def _speech_stats(sample: Iterable[_Levelled], warp: float) -> np.ndarray:
    return sum((cmvn.accumulate(each.features(warp)[each.speech]) for each in sample), np.zeros(()))


def _share(frames: int, waveforms: Sequence[np.ndarray]) -> int:
    """Each sampled recording's part of so many frames."""
    return math.ceil(frames / max(1, min(len(waveforms), SAMPLED_RECORDINGS)))


def _candidates(sample: Iterable[_Levelled], most_of_each: int, step: int = 1) -> np.ndarray:
    """(warps, frames, 13) cepstra of an even sample of a talker's speech frames."""
    frames = [np.empty((0, FRAME_LENGTH), np.float32)]
    for each in sample:
        positions = np.flatnonzero(each.speech)
        frames.append(frame_view(each.samples)[positions[at_most(len(positions), most_of_each)[::step]]])
    return cepstra(np.concatenate(frames), vtln.WARPS.tolist(), NOISE_POWER)

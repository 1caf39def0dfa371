"""From a waveform to what a network hears: level, VTLN, features, deltas and CMVN.

Vocal tract length normalisation (VTLN) finds the frequency warp that makes a talker most like the training speakers.
"""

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
from aaitk.features import cmvn
from aaitk.features.cmvn import VARIANCE_FLOOR
from aaitk.features.level import NOISE_POWER, SPEECH_RMS, levelled_with_speech, require_a_frame, speech_power
from aaitk.features.mfcc import cepstra
from aaitk.features.running import RunningFeatures
from aaitk.features.spectrum import frame_view

SAMPLED_RECORDINGS = 100  # of each talker, at most
VTLN_FRAMES = 3000  # of each talker, at most
VTLN_FRAMES_IN_ALL = 100_000  # shared among the training speakers, which bounds the memory
ENROLMENT_STEP = 3  # an unknown talker's warp is judged from every third frame; their neighbours add little
PRIOR_FRAMES = 200  # with this much speech, an unknown talker's own statistics weigh as much as the training set's
WARPS = np.linspace(0.8, 1.2, 21).round(2)
# Gaussians in each round. Many at the start would model each speaker apart, and no warp would move.
COMPONENTS_BY_ROUND = (2, 4, 8, 16, 16)
EM_STEPS = 8
SMALLEST_VARIANCE = 0.02  # of standardised cepstra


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
    mixture: "Mixture | None"  # of VTLN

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
            mixture, warps = _train_vtln(candidates)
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
        best = float(WARPS[_likeliest(self.mixture, candidates)]) if frames else 1.0
        return 1 + frames / (frames + PRIOR_FRAMES) * (best - 1)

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
        mixture = Mixture(*(arrays[field.name] for field in fields(Mixture))) if settings.vtln else None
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
    """(warps, frames, 13) cepstra of an even sample of a talker's speech frames, under each of WARPS."""
    frames = [np.empty((0, FRAME_LENGTH), np.float32)]
    for each in sample:
        positions = np.flatnonzero(each.speech)
        frames.append(frame_view(each.samples)[positions[at_most(len(positions), most_of_each)[::step]]])
    return cepstra(np.concatenate(frames), WARPS.tolist(), NOISE_POWER)


@dataclass(frozen=True)
class Mixture:
    """Diagonal Gaussians over standardised cepstra."""

    weights: np.ndarray  # (components,)
    means: np.ndarray  # (components, dim)
    variances: np.ndarray  # (components, dim)

    def densities(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For (..., frames, dim): (..., components, frames) densities over each frame's greatest, and its log."""
        offsets = np.log(self.weights) - 0.5 * (np.log(self.variances) + self.means**2 / self.variances).sum(axis=1)
        slopes = np.hstack([self.means / self.variances, -0.5 / self.variances]).astype(frames.dtype)
        joint = slopes @ np.concatenate([frames, frames**2], axis=-1).mT + offsets[:, None].astype(frames.dtype)
        peak = joint.max(axis=-2, keepdims=True)
        return np.exp(joint - peak), peak

    @classmethod
    def fit(cls, frames: np.ndarray, components: int) -> "Mixture":
        frames = frames.astype(np.float64)
        seeds = frames[np.linspace(0, len(frames) - 1, components).astype(int)]
        mixture = cls(np.full(components, 1 / components), seeds, np.ones_like(seeds))
        for _ in range(EM_STEPS):
            relative = mixture.densities(frames)[0]
            shares = (relative / relative.sum(axis=0)).T
            counts = shares.sum(axis=0)[:, None] + 1e-6
            means = shares.T @ frames / counts
            variances = np.maximum(shares.T @ frames**2 / counts - means**2, SMALLEST_VARIANCE)
            mixture = cls(counts[:, 0] / counts.sum(), means, variances)
        return mixture


def _standardise(frames: np.ndarray) -> np.ndarray:
    """Without this, a warp could win just by shrinking the cepstra, or by mimicking a microphone."""
    centred = frames - frames.mean(axis=-2, keepdims=True)
    return centred / (np.sqrt(np.mean(centred**2, axis=-2, keepdims=True)) + 1e-6)


def _likeliest(mixture: Mixture, candidates: np.ndarray) -> int:
    relative, peak = mixture.densities(_standardise(candidates))
    return int(np.argmax((peak + np.log(relative.sum(axis=1, keepdims=True))).mean(axis=(1, 2), dtype=np.float64)))


def _train_vtln(speakers: Sequence[np.ndarray]) -> tuple[Mixture, list[float]]:
    """The mixture and each speaker's warp, estimated in turn from the speakers' `_candidates`."""
    unwarped = len(WARPS) // 2
    choices = np.full(len(speakers), unwarped)
    for components in COMPONENTS_BY_ROUND:
        # Only differences between speakers are determined, so the average is held at no warp.
        choices = np.clip(choices + unwarped - round(choices.mean()), 0, len(WARPS) - 1)
        chosen = [_standardise(each[choice]) for each, choice in zip(speakers, choices, strict=True)]
        mixture = Mixture.fit(np.concatenate(chosen), components)
        choices = np.array([_likeliest(mixture, each) for each in speakers])
    return mixture, WARPS[choices].tolist()

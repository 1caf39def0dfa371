"""From a waveform to what a network hears: level, VTLN, MFCCs, deltas and CMVN."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from aaitk.config.features import MfccSettings
from aaitk.dsp.clock import FRAME_LENGTH, frame_count
from aaitk.dsp.deltas import add_deltas
from aaitk.errors import AaitkError
from aaitk.features import cmvn, vtln
from aaitk.features.cmvn import VARIANCE_FLOOR
from aaitk.features.level import NOISE_POWER, SPEECH_RMS, normalise_level, require_a_frame, speech_frames, speech_power
from aaitk.features.mfcc import CEPSTRA, cepstra, mfcc
from aaitk.features.running import RunningFeatures
from aaitk.features.spectrum import frame_view

SAMPLED_RECORDINGS = 100  # of each talker, at most
VTLN_FRAMES = 3000  # of each talker, at most
VTLN_FRAMES_IN_ALL = 100_000  # shared among the training speakers, which bounds the memory
PRIOR_FRAMES = 200  # with this much speech, an unknown talker's own statistics weigh as much as the training set's


@dataclass(frozen=True)
class Talker:
    """What the front end knows of one voice."""

    warp: float
    stats: np.ndarray  # (2, dim + 1) CMVN statistics of the warped speech frames
    power: float = SPEECH_RMS**2  # of the speech as recorded, where a causal front end's level starts


@dataclass(frozen=True)
class MfccFrontEnd:
    """Fitted once on the training speakers, and stored in the model file."""

    settings: MfccSettings
    speakers: dict[str, Talker]
    mixture: vtln.Mixture | None

    @classmethod
    def fit(cls, settings: MfccSettings, talkers: Mapping[str, Sequence[np.ndarray]]) -> "MfccFrontEnd":
        """Learn from each training speaker's waveforms, of which an evenly spread sample is read."""
        for name, waveforms in talkers.items():
            if not any(speech.any() for _, speech in _sample(waveforms)):
                raise AaitkError(f"the recordings of speaker {name} hold no speech; check the audio and its channel")
        mixture, warps = None, [1.0] * len(talkers)
        if settings.vtln:
            frames = min(VTLN_FRAMES, VTLN_FRAMES_IN_ALL // len(talkers))
            mixture, warps = vtln.train([_candidates(waveforms, frames) for waveforms in talkers.values()])
        speakers = {
            name: Talker(warp, _speech_stats(settings, waveforms, warp))
            for (name, waveforms), warp in zip(talkers.items(), warps, strict=True)
        }
        if settings.causal:
            speakers = {name: replace(each, power=_usual_power(talkers[name])) for name, each in speakers.items()}
        return cls(settings, speakers, mixture)

    def enrol(self, waveforms: Sequence[np.ndarray]) -> Talker:
        """An unknown talker: the less speech there is, the nearer to the training speakers' average.

        A causal front end may not listen ahead, so it starts every unknown talker at that average.
        """
        average = np.mean([each.stats / cmvn.frames_in(each.stats) for each in self.speakers.values()], axis=0)
        if self.settings.causal:
            power = float(np.median([each.power for each in self.speakers.values()]))
            return Talker(1.0, PRIOR_FRAMES * average, power)
        warp = 1.0
        if self.mixture:
            candidates = _candidates(waveforms, VTLN_FRAMES)
            if frames := candidates.shape[1]:
                warp += frames / (frames + PRIOR_FRAMES) * (vtln.best_warp(self.mixture, candidates) - 1)
        return Talker(warp, _speech_stats(self.settings, waveforms, warp) + PRIOR_FRAMES * average)

    def __call__(self, waveform: np.ndarray, talker: Talker) -> np.ndarray:
        """(frames, dim) float32 from 16 kHz samples."""
        if self.settings.causal:
            require_a_frame(len(waveform))
            return self.running(talker).push(waveform)
        return cmvn.standardise(
            _features(self.settings, normalise_level(waveform), talker.warp), talker.stats, VARIANCE_FLOOR
        )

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
        cls, settings: MfccSettings, speaker_names: Sequence[str], arrays: Mapping[str, np.ndarray]
    ) -> "MfccFrontEnd":
        powers = [arrays["powers"].tolist()] if settings.causal else []
        talkers = map(Talker, arrays["warps"].tolist(), arrays["stats"], *powers)
        mixture = vtln.Mixture(*(arrays[field.name] for field in fields(vtln.Mixture))) if settings.vtln else None
        return cls(settings, dict(zip(speaker_names, talkers, strict=True)), mixture)


def _dim(settings: MfccSettings) -> int:
    return CEPSTRA * (3 if settings.deltas else 1)


def _features(settings: MfccSettings, levelled: np.ndarray, warp: float) -> np.ndarray:
    statics = mfcc(levelled, warp, NOISE_POWER)
    return add_deltas(statics) if settings.deltas else statics


def _spread(count: int, most: int) -> np.ndarray:
    """At most so many indices, evenly spread over range(count) and clear of its ends."""
    chosen = min(count, most)
    return ((np.arange(chosen) + 0.5) * count / chosen).astype(int)


def _some(waveforms: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    for index in _spread(len(waveforms), SAMPLED_RECORDINGS).tolist():
        waveform = waveforms[index]
        if frame_count(len(waveform)):
            yield waveform


def _sample(waveforms: Sequence[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Some of a talker's recordings at the standard level, each with its speech frames."""
    return ((normalise_level(waveform), speech_frames(waveform)) for waveform in _some(waveforms))


def _usual_power(waveforms: Sequence[np.ndarray]) -> float:
    return float(np.median([speech_power(waveform) for waveform in _some(waveforms)]))


def _speech_stats(settings: MfccSettings, waveforms: Sequence[np.ndarray], warp: float) -> np.ndarray:
    stats = np.zeros((2, _dim(settings) + 1))
    for levelled, speech in _sample(waveforms):
        stats += cmvn.accumulate(_features(settings, levelled, warp)[speech])
    return stats


def _candidates(waveforms: Sequence[np.ndarray], most: int) -> np.ndarray:
    """(warps, frames, 13) cepstra of an even sample of a talker's speech frames."""
    frames = [np.empty((0, FRAME_LENGTH), np.float32)]
    for levelled, speech in _sample(waveforms):
        share = math.ceil(most / min(len(waveforms), SAMPLED_RECORDINGS))
        positions = np.flatnonzero(speech)
        frames.append(frame_view(levelled)[positions[_spread(len(positions), share)]])
    return cepstra(np.concatenate(frames), vtln.WARPS.tolist(), NOISE_POWER)

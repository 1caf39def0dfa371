"""From a waveform to what a network hears: level, VTLN, MFCCs, deltas and CMVN."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields

import numpy as np

from aaitk.config.features import MfccSettings
from aaitk.dsp.deltas import add_deltas
from aaitk.errors import AaitkError
from aaitk.features import cmvn, vtln
from aaitk.features.level import SPEECH_RMS, normalise_level, speech_frames
from aaitk.features.mfcc import CEPSTRA, cepstra, mfcc
from aaitk.features.spectrum import frame_view

SAMPLED_RECORDINGS = 100
VTLN_FRAMES = 3000
PRIOR_FRAMES = 300
NOISE_POWER = SPEECH_RMS**2 * 1e-6


@dataclass(frozen=True)
class Talker:
    """What the front end knows of one voice."""

    warp: float
    stats: np.ndarray  # (2, dim + 1) CMVN statistics of the warped speech frames


@dataclass(frozen=True)
class MfccFrontEnd:
    settings: MfccSettings
    speakers: dict[str, Talker]
    mixture: vtln.Mixture | None

    @classmethod
    def fit(cls, settings: MfccSettings, talkers: Mapping[str, Sequence[np.ndarray]]) -> "MfccFrontEnd":
        """Learn from each training speaker's waveforms, of which an evenly spread sample is read."""
        mixture, warps = None, [1.0] * len(talkers)
        if settings.vtln:
            mixture, warps = vtln.train([_candidates(waveforms) for waveforms in talkers.values()])
        speakers = {}
        for (name, waveforms), warp in zip(talkers.items(), warps, strict=True):
            speakers[name] = Talker(warp, _speech_stats(settings, waveforms, warp))
            if not cmvn.frames_in(speakers[name].stats):
                raise AaitkError(f"the recordings of speaker {name} are silent; check the audio and its channel")
        return cls(settings, speakers, mixture)

    def enrol(self, waveforms: Sequence[np.ndarray]) -> Talker:
        """An unknown talker: the less speech there is, the nearer to the training speakers' average."""
        warp = 1.0
        if self.mixture:
            candidates = _candidates(waveforms)
            if frames := candidates.shape[1]:
                warp += frames / (frames + PRIOR_FRAMES) * (vtln.best_warp(self.mixture, candidates) - 1)
        average = np.mean([each.stats / cmvn.frames_in(each.stats) for each in self.speakers.values()], axis=0)
        return Talker(warp, _speech_stats(self.settings, waveforms, warp) + PRIOR_FRAMES * average)

    def __call__(self, waveform: np.ndarray, talker: Talker) -> np.ndarray:
        """(frames, dim) float32 from 16 kHz samples."""
        return cmvn.normalise(_features(self.settings, waveform, talker.warp), talker.stats)

    @property
    def dim(self) -> int:
        return CEPSTRA * (3 if self.settings.deltas else 1)

    def state(self) -> dict[str, np.ndarray]:
        """The arrays for the model file; speakers are in the order of `speakers`."""
        return {
            "warps": np.array([talker.warp for talker in self.speakers.values()]),
            "stats": np.stack([talker.stats for talker in self.speakers.values()]),
            **(vars(self.mixture) if self.mixture else {}),
        }

    @classmethod
    def from_state(
        cls, settings: MfccSettings, speaker_names: Sequence[str], arrays: Mapping[str, np.ndarray]
    ) -> "MfccFrontEnd":
        talkers = map(Talker, arrays["warps"].tolist(), arrays["stats"])
        mixture = vtln.Mixture(*(arrays[field.name] for field in fields(vtln.Mixture))) if settings.vtln else None
        return cls(settings, dict(zip(speaker_names, talkers, strict=True)), mixture)


def _spread(count: int, most: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def _sample(waveforms: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    return (waveforms[index] for index in _spread(len(waveforms), SAMPLED_RECORDINGS).tolist())


def _features(settings: MfccSettings, waveform: np.ndarray, warp: float) -> np.ndarray:
    return add_deltas(mfcc(normalise_level(waveform), warp, NOISE_POWER), 2 if settings.deltas else 0)


def _speech_stats(settings: MfccSettings, waveforms: Sequence[np.ndarray], warp: float) -> np.ndarray:
    return np.sum(
        [cmvn.accumulate(_features(settings, w, warp)[speech_frames(w)]) for w in _sample(waveforms)],
        axis=0,
    )


def _candidates(waveforms: Sequence[np.ndarray]) -> np.ndarray:
    """(warps, frames, 13) cepstra of an evenly spread sample of the speech frames."""
    share = VTLN_FRAMES // min(len(waveforms), SAMPLED_RECORDINGS)
    frames = []
    for waveform in _sample(waveforms):
        speech = np.flatnonzero(speech_frames(waveform))
        frames.append(frame_view(normalise_level(waveform))[speech[_spread(len(speech), share)]])
    return cepstra(np.concatenate(frames), vtln.WARPS, NOISE_POWER)

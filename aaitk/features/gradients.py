"""The front end on torch tensors, so that gradients reach the waveform.

Every choice is made by the numpy front end: the speech frames, those that set the level, and the talker's warp. Only
the arithmetic that follows from them is done here, on the CPU, where those choices need the samples anyway.
"""

import numpy as np
import torch
from torch import Tensor

from aaitk.config.features import FeatureSettings
from aaitk.config.plug_ins import FRONT_END, find
from aaitk.dsp.clock import FRAME_LENGTH, FRAME_SHIFT
from aaitk.dsp.dynamics import add_deltas
from aaitk.errors import AaitkError
from aaitk.features import mfcc
from aaitk.features.cmvn import VARIANCE_FLOOR
from aaitk.features.front_end import FrontEnd, Talker
from aaitk.features.level import NOISE_POWER, SPEECH_RMS, frame_powers, level_frames
from aaitk.features.running import RunningCmvn, RunningLevel
from aaitk.features.spectrum import FFT_SIZE, PREEMPHASIS, WHITE_NOISE_SPECTRUM, WINDOW


def levelled_with_speech(waveform: Tensor) -> tuple[Tensor, np.ndarray]:
    """As `level.levelled_with_speech`, for (samples,) float32."""
    speech, counted = level_frames(frame_powers(waveform.detach().numpy()))
    gain = SPEECH_RMS * frames_of(waveform).square().mean(1).double()[counted].mean().rsqrt() if len(counted) else 1.0
    return (waveform - waveform.mean()) * gain, speech


def features(front_end: FrontEnd, waveform: Tensor, talker: Talker | None) -> Tensor:
    """As `front_end(waveform, talker)`: (samples,) float32 to (frames, dim)."""
    own, settings = talker is None, front_end.settings
    talker = talker or front_end.enrol([waveform.detach().numpy()])
    if settings.causal:
        return _running_features(waveform, talker)
    levelled, speech = levelled_with_speech(waveform)
    values = statics(settings, levelled, talker.warp)
    values = (add_deltas(values, torch) if settings.deltas else values).double()
    sums = torch.tensor(talker.stats[:, :-1])
    if own:  # the recording's speech is in these sums, so its gradient goes through them too
        added = torch.stack([values[speech].sum(0), values[speech].square().sum(0)])
        sums = sums + (added - added.detach())
    mean, mean_square = sums / talker.stats[0, -1]
    return ((values - mean) * (mean_square - mean**2).clamp(min=VARIANCE_FLOOR).rsqrt()).float()


def statics(settings: FeatureSettings, levelled: Tensor, warp: float) -> Tensor:
    if settings.type == "mfcc":
        return cepstra(frames_of(levelled), warp)
    plug_in = find(FRONT_END, settings.type)
    if "compute_tensor" not in plug_in.defined:
        raise AaitkError(f"{plug_in.path} gives no gradient; add `compute_tensor` to it, which is `compute` in torch")
    return plug_in.function("compute_tensor", settings.options)(levelled, warp)


def _running_features(waveform: Tensor, talker: Talker) -> Tensor:
    frames, level = frames_of(waveform.double()), RunningLevel(talker.power)
    powers = frames.square().mean(1)
    levels, speech = zip(*map(level.hear, powers.tolist(), powers.unbind()), strict=True)
    gains = SPEECH_RMS * torch.stack([torch.as_tensor(each, dtype=torch.float64) for each in levels]).rsqrt()
    values = cepstra((frames * gains[:, None]).float(), talker.warp)
    return RunningCmvn(torch.tensor(talker.stats)).standardise(values, speech, torch).float()


def frames_of(waveform: Tensor) -> Tensor:
    """(frames, 400), each less its mean."""
    frames = waveform.unfold(0, FRAME_LENGTH, FRAME_SHIFT)
    return frames - frames.mean(1, keepdim=True)


def cepstra(frames: Tensor, warp: float) -> Tensor:
    """As `mfcc.cepstra`, with the front end's noise floor: (frames, 400) to (frames, 13)."""
    emphasised = frames - PREEMPHASIS * torch.cat([frames[:, :1], frames[:, :-1]], dim=1)
    parts = torch.fft.rfft(emphasised * torch.tensor(WINDOW), FFT_SIZE, norm="forward")
    spectra = parts.real.square() + parts.imag.square() + NOISE_POWER * torch.tensor(WHITE_NOISE_SPECTRUM)
    bands = (mfcc.POWER_SCALE * spectra @ torch.tensor(mfcc.mel_filters(warp))).log()
    energies = (mfcc.POWER_SCALE * (frames.square().sum(1, keepdim=True) + NOISE_POWER * FRAME_LENGTH)).log()
    return torch.cat([energies, bands @ torch.tensor(mfcc.COSINE_TRANSFORM[:, 1:])], dim=1)

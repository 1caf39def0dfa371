"""Inverting live audio: chunks in, frames out, with the numbers that the whole recording would give."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from aaitk.audio.reading import HIGHEST_RATE, LOWEST_RATE, as_floats, as_numbers, sample_bits, to_model_rate
from aaitk.dsp.clock import FRAME_LENGTH, FRAME_SHIFT, SAMPLE_RATE, frame_times
from aaitk.dsp.voice import Flaw, find_flaw
from aaitk.errors import AaitkError
from aaitk.inference import interface
from aaitk.inference.causal_network import RunningNetwork, RunningSplice, why_not_causal
from aaitk.inference.model import TrainedModel
from aaitk.inference.runners import Arrays

PIECE_SAMPLES = 4 * SAMPLE_RATE  # a longer chunk is taken in pieces, which bounds the working memory
JUDGED_SAMPLES = 2 * SAMPLE_RATE  # the audio is judged so much at a time, until there has been speech
NARROW_RATE = 12000  # Hz, up to which audio is narrow-band whatever it holds
NAME = "the stream"
RATE_STEP = 25  # Hz; rates that are multiples of this need at most 640 filters
LOOK_AHEAD_S = 0.007  # of the resampler
RESAMPLER_CUTOFF = 0.957  # of the lower rate's Nyquist frequency; it and the window were fitted to soxr's output
KAISER_BETA = 17.0
BLOCK_SAMPLES = 128  # few enough that their windows stay in the cache


@dataclass(frozen=True)
class Frames:
    """The next frames of a stream. `len` gives their number, which may be 0.

    Attributes:
        times: (frames,) seconds from the stream's start.
        values: (frames, channels) float32, in the stream's `units`.
        deviations: (frames, channels) standard deviations, or None if the model has no error bars for this talker.
            They are NaN once the audio has a `flaw`.
    """

    times: np.ndarray
    values: np.ndarray
    deviations: np.ndarray | None

    def __len__(self) -> int:
        return len(self.times)


class Stream:
    """One recording, inverted on the CPU as it arrives. Give each chunk to `push`, and then call `finish`.

    Args:
        model: a causal model from `aaitk.load`, such as `mini`. See docs/using-a-model.md.
        speaker: one of the model's `speakers`. By default the talker is unknown.
        mouth: whose millimetres to give, as for `Model.invert`.
        rate: the audio's sample rate in Hz: a multiple of 25, from 4000 to 384000.

    Attributes:
        channels, units: a name and a unit for each column of its frames.
        look_ahead: how many seconds of audio a frame needs after its own time.
        flaw: what has been found wrong with the audio, such as that it is narrow-band; or None.
    """

    def __init__(
        self, model: interface.Model, speaker: str | None = None, mouth: str | None = None, rate: int = SAMPLE_RATE
    ) -> None:
        if not isinstance(model, interface.Model):
            raise AaitkError("a Stream takes a loaded model, as in Stream(aaitk.load(MODEL))")
        model = TrainedModel.of(model)
        if why := why_not_causal(model.card.system):
            raise AaitkError(f"this model cannot stream, since {why}; use mini, or train one with conf/streaming.yaml")
        if model.exported:
            raise AaitkError("an exported model cannot stream; give its model.safetensors, which streams without torch")
        if not LOWEST_RATE <= rate <= HIGHEST_RATE or rate % RATE_STEP:
            raise AaitkError(
                f"cannot stream at {rate} Hz; give a multiple of {RATE_STEP} from {LOWEST_RATE} to {HIGHEST_RATE}"
            )
        card, network, speaker = model.card, model.card.system.network, speaker or None
        self.channels, self.units, self.mouth = card.channels, card.units, model.mouth_for(speaker, mouth)
        self._features = model.front_end.running(model.voice(speaker) or model.front_end.enrol([]))
        self._in_mm = model.mouth(self.mouth)
        scales = card.deviation_scales.get("seen" if isinstance(speaker, str) else "unseen")
        self._deviation_scale = (self._in_mm.scale * scales).astype(np.float32) if scales else None
        self._resampler = None if rate == SAMPLE_RATE else LiveResampler(int(rate))
        self._splice = RunningSplice(network.splice, card.input_dim)
        self._network = RunningNetwork(model.causal_graph, model.speaker_number(speaker))
        self.look_ahead = (FRAME_LENGTH / 2 + FRAME_SHIFT * self._splice.ahead) / SAMPLE_RATE
        self.look_ahead += LOOK_AHEAD_S if self._resampler else 0.0
        self._frames, self._finished = 0, False
        self._bits: int | None = None  # of integer samples in a type wider than 16 bits, once one has not been 0
        self._card, self._unjudged, self._unjudged_samples = card, list[np.ndarray](), 0
        self.flaw, self._is_judged = Flaw.NARROW_BAND if rate <= NARROW_RATE else None, rate <= NARROW_RATE
        self._is_warned = False

    def push(self, samples: ArrayLike) -> Frames:
        """Take the next chunk of audio.

        Args:
            samples: (samples,) floats with full scale 1, or integers. A chunk may have any length.

        Returns:
            The Frames that this chunk completes.
        """
        self._require_open()
        samples = as_numbers(samples)
        if samples.ndim != 1:
            raise AaitkError(f"a chunk has shape {samples.shape}; give one channel, as in chunk[:, 0]")
        samples = to_model_rate(as_floats(samples, self._sample_bits(samples)), SAMPLE_RATE)  # only checks them
        pieces = (samples[first : first + PIECE_SAMPLES] for first in range(0, max(1, len(samples)), PIECE_SAMPLES))
        return self._emit([self._hear(self._resampler.push(each) if self._resampler else each) for each in pieces])

    def finish(self) -> Frames:
        """End the recording.

        Returns:
            The last Frames, which were waiting for more audio.
        """
        self._require_open()
        self._finished = True
        outputs = [self._hear(self._resampler.finish())] if self._resampler else []
        self._judge()
        return self._emit([*outputs, self._network.push(self._splice.finish())])

    def _require_open(self) -> None:
        if self._finished:
            raise AaitkError("this stream is finished; make a new Stream for the next recording")

    def _sample_bits(self, samples: np.ndarray) -> int:
        """The width that the first sound showed, so that the scale stays the same."""
        bits = sample_bits(samples)
        if samples.dtype.kind == "f" or samples.itemsize <= 2 or not samples.any():
            return bits
        if self._bits is None:
            # However quiet, 24-bit samples stored in 32 bits show themselves by their empty lowest byte.
            is_padded = np.count_nonzero(samples) > 2 and not (samples % 256).any()
            self._bits = max(bits, 32) if is_padded else bits
        if bits > self._bits:
            raise AaitkError(f"these integers began as {self._bits}-bit samples and are now larger; give floats")
        return self._bits

    def _judge(self) -> None:
        """Silence may yet be followed by speech, so it is a flaw only at the end."""
        if not self._is_judged and self._unjudged_samples >= FRAME_LENGTH:
            flaw = find_flaw(heard := np.concatenate(self._unjudged))
            self._is_judged = self._finished or flaw != Flaw.NO_SPEECH
            self.flaw = flaw if self._is_judged else None
            # The last second is kept, or the end of the stream could be too short to judge.
            self._unjudged = [heard[-SAMPLE_RATE:]]
            self._unjudged_samples = len(self._unjudged[0])

    def _hear(self, samples: np.ndarray) -> Arrays:
        if not self._is_judged:
            self._unjudged.append(samples.copy())
            self._unjudged_samples += len(samples)
            if self._unjudged_samples >= JUDGED_SAMPLES:
                self._judge()
        return self._network.push(self._splice.push(self._features.push(samples)))

    def _emit(self, outputs: list[Arrays]) -> Frames:
        joined = {name: np.concatenate([each[name] for each in outputs]) for name in outputs[0]}
        times = frame_times(len(joined["trajectories"]), self._frames)
        self._frames += len(times)
        deviations = None if self._deviation_scale is None else joined["deviations"] * self._deviation_scale
        self._is_warned = self._is_warned or self._card.warn_of(self.flaw, NAME)
        if self._is_warned and deviations is not None:
            deviations[:] = np.nan
        return Frames(times, self._in_mm.to_mm(joined["trajectories"]), deviations)


class LiveResampler:
    """To 16 kHz with a small, fixed delay. soxr, which files go through, holds back 40 ms or more.

    It is a windowed sinc centred on each output sample, so that times do not shift.
    """

    def __init__(self, rate: int) -> None:
        self._up, self._down = (each // math.gcd(rate, SAMPLE_RATE) for each in (SAMPLE_RATE, rate))
        self._reach = int(LOOK_AHEAD_S * rate)  # input samples on each side
        distances = np.arange(1 - self._reach, self._reach + 1) - np.arange(self._up)[:, None] / self._up
        window = np.i0(KAISER_BETA * np.sqrt(1 - (distances / self._reach) ** 2))
        filters = window * np.sinc(distances * RESAMPLER_CUTOFF * min(1, SAMPLE_RATE / rate))
        self._filters = (filters / filters.sum(axis=1, keepdims=True)).astype(np.float32)  # (up, 2 x reach)
        self._held = np.zeros(self._reach - 1, np.float32)
        self._taken = self._given = 0

    def push(self, samples: np.ndarray) -> np.ndarray:
        """The 16 kHz samples that these float32 ones complete."""
        self._taken += len(samples)
        return self._resample(samples, -((self._reach - self._taken) * self._up // self._down))

    def finish(self) -> np.ndarray:
        """The rest, as if silence followed."""
        total = (2 * self._taken * self._up + self._down) // (2 * self._down)
        return self._resample(np.zeros(self._reach, np.float32), total)

    def _resample(self, samples: np.ndarray, total: int) -> np.ndarray:
        """Output samples until `total` have been given."""
        held = self._held = np.concatenate([self._held, samples])
        output = np.empty(max(0, total - self._given), np.float32)
        if not len(output):
            return output
        windows = np.lib.stride_tricks.sliding_window_view(held, 2 * self._reach)
        dropped = self._given * self._down // self._up
        for first in range(0, len(output), BLOCK_SAMPLES):
            block = output[first : first + BLOCK_SAMPLES]
            starts, phases = np.divmod((self._given + first + np.arange(len(block))) * self._down, self._up)
            np.vecdot(windows[starts - dropped], self._filters[phases], out=block)
        self._given = total
        self._held = held[total * self._down // self._up - dropped :].copy()
        return output

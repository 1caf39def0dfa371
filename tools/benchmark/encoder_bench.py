"""aaitk's Whisper encoder against transformers', on the same layers of Whisper-base."""

import importlib.util
import sys
from collections.abc import Callable
from functools import partial

import numpy as np
from measure import Comparison, Options, Unavailable, compare, measure_call, measure_command

from aaitk.dsp.clock import FRAME_SHIFT, SAMPLE_RATE
from aaitk.errors import AaitkError
from aaitk.nn.encoders import source

NAME, LAYERS = "openai/whisper-base", 4
CLIPS, SECONDS = 10, 3
Encode = Callable[[np.ndarray], np.ndarray]  # samples to (frames of 20 ms, width)


def with_aaitk() -> Encode:
    from aaitk.config.system import EncoderSettings
    from aaitk.nn.encoders.encoder import Encoder

    encoder = Encoder.pretrained(EncoderSettings(name=NAME, layers=(LAYERS,), lora_rank=0, tuned_layers=0))
    # Its rows are centred 5 ms after Whisper's frames: every second one is a quarter of the way to the next frame.
    return lambda samples: encoder.encode(samples.reshape(-1, FRAME_SHIFT))[::2]


def with_transformers() -> Encode:
    """At its best: the clip is not padded to 30 s, as transformers would have it, and later layers are dropped."""
    import torch
    from transformers import WhisperFeatureExtractor, WhisperModel

    encoder = WhisperModel.from_pretrained(source.locate(NAME), encoder_layers=LAYERS, decoder_layers=0).encoder
    extractor = WhisperFeatureExtractor()

    @torch.no_grad()
    def encode(samples: np.ndarray) -> np.ndarray:
        mel = extractor(samples, sampling_rate=SAMPLE_RATE, padding="longest", return_tensors="pt").input_features
        x = torch.nn.functional.gelu(encoder.conv2(torch.nn.functional.gelu(encoder.conv1(mel)))).mT
        x = x + encoder.embed_positions.weight[: x.shape[1]]
        for layer in encoder.layers:
            x = layer(x, None)
        return torch.lerp(x[0], torch.cat([x[0, 1:], x[0, -1:]]), 0.25).numpy()

    return encode


SIDES = {"transformers": with_transformers, "aaitk": with_aaitk}


def clips() -> np.ndarray:
    return 0.05 * np.random.default_rng(0).standard_normal((CLIPS, SECONDS * SAMPLE_RATE), np.float32)


def prepare(side: str) -> Callable[[], object]:
    encode, noises = SIDES[side](), clips()
    encode(noises[0])
    return lambda: list(map(encode, noises))


def run(options: Options) -> list[Comparison]:
    if importlib.util.find_spec("transformers") is None:
        raise Unavailable("it needs transformers")
    source.fetch(NAME)
    theirs, ours = (start()(clips()[0]) for start in SIDES.values())
    if not np.allclose(ours, theirs, atol=0.01):
        raise AaitkError("the two encoders differ, so their times cannot be compared")
    loaded = [partial(measure_call, prepare, side) for side in SIDES]
    whole = [partial(measure_command, [sys.executable, __file__, side]) for side in SIDES]
    return [
        compare(f"{CLIPS} clips of {SECONDS} s, once loaded", "transformers", loaded[0], loaded[1], options.repeats),
        compare("one clip, the whole process", "transformers", whole[0], whole[1], options.repeats),
    ]


if __name__ == "__main__":
    SIDES[sys.argv[1]]()(clips()[0])

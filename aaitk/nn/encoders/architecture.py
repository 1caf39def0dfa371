"""The sizes and variants that describe an encoder: all that is needed, beside its weights, to run it."""

from typing import Annotated

from pydantic import Field, PositiveFloat

from aaitk.config.base import Settings

Size = Annotated[int, Field(ge=1, le=2**15)]


class MelStemShape(Settings):
    """Whisper's input layers."""

    mel_bands: Size
    positions: Size


class WaveStemShape(Settings):
    """The input layers of wav2vec2, HuBERT and WavLM."""

    standardise: bool  # the samples, to zero mean and unit variance
    convolutions: tuple[tuple[Size, Size, Size], ...] = Field(min_length=1, max_length=32)  # channels, kernel, stride
    norm_each_frame: bool  # after every convolution; otherwise each channel over time, after the first only
    projection_norm: bool
    position_kernel: Size
    position_groups: Size


class DistanceBuckets(Settings):
    """How WavLM groups the distances between frames."""

    count: int = Field(ge=4, le=2**15)
    max_distance: Size


class Architecture(Settings):
    stem: MelStemShape | WaveStemShape
    width: Size
    heads: Size
    inner_width: Size
    layers: int = Field(ge=1, le=256)  # in the published model, however many are run
    pre_norm: bool
    norm_epsilon: PositiveFloat
    buckets: DistanceBuckets | None = None

"""An encoder's architecture and weights, read from what transformers saves. The usual files need no torch."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import ml_dtypes  # noqa: F401  it gives numpy bfloat16
import numpy as np
import safetensors
from pydantic import Field, PositiveFloat

from aaitk.config.base import Settings
from aaitk.dsp.clock import FRAME_LENGTH, SAMPLE_RATE
from aaitk.errors import AaitkError
from aaitk.nn.encoders import source

Weights = dict[str, np.ndarray]
Config = Mapping[str, Any]
Size = Annotated[int, Field(ge=1, le=2**15)]

FAMILIES = ("whisper", "wav2vec2", "hubert", "wavlm")
# Options of transformers that no widely used model changes, and the one value that each may have here.
FIXED_OPTIONS = {
    "activation_function": "gelu",
    "hidden_act": "gelu",
    "feat_extract_activation": "gelu",
    "adapter_attn_dim": None,
    "conv_pos_batch_norm": False,
}
# The modules of a layer: our name, Whisper's, and that of the other families.
LAYER = (
    ("attention.query", "self_attn.q_proj", "attention.q_proj"),
    ("attention.key", "self_attn.k_proj", "attention.k_proj"),
    ("attention.value", "self_attn.v_proj", "attention.v_proj"),
    ("attention.out", "self_attn.out_proj", "attention.out_proj"),
    ("attention_norm", "self_attn_layer_norm", "layer_norm"),
    ("expand", "fc1", "feed_forward.intermediate_dense"),
    ("contract", "fc2", "feed_forward.output_dense"),
    ("dense_norm", "final_layer_norm", "final_layer_norm"),
)
KNEE_HZ, KNEE_MELS, MELS_PER_LOG = 1000, 15, 27 / np.log(6.4)  # Slaney's scale: linear, then logarithmic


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


def read_published(name: str, depth: int, revision: str | None = None) -> tuple[Architecture, Weights]:
    """The architecture, and the weights down to layer `depth` under the names of Encoder's state dict."""
    folder = source.locate(name, revision)
    config = source.read_json(folder / source.CONFIG)
    if (family := config.get("model_type")) not in FAMILIES:
        raise AaitkError(f"{name}: this is a {family} model; choose a Whisper, wav2vec2, HuBERT or WavLM one")
    for option, value in FIXED_OPTIONS.items():
        if config.get(option, value) != value:
            raise AaitkError(f"{name}: {option} = {config[option]} is not supported; choose another encoder")
    try:
        return (_whisper if family == "whisper" else _wave_model)(config, depth, _Published(folder))
    except Exception as error:  # each of safetensors, torch and pydantic has its own errors for a bad file
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
        raise AaitkError(f"{folder}: cannot read this encoder ({cause}); delete it and download it again") from error


class _Published:
    """A folder's tensors, read on demand. A model that was saved with a head has one more word before their names."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.readers = folder, dict[str, Any]()
        for path in source.weight_files(folder):
            if path.suffix == ".safetensors":
                file = safetensors.safe_open(path, "numpy")
                self.readers |= dict.fromkeys(file.offset_keys(), file.get_tensor)
            else:
                import torch

                stored = torch.load(path, "cpu", weights_only=True)
                self.readers |= dict.fromkeys(stored, lambda name, stored=stored: stored[name].float().numpy())

    def tensor(self, *names: str) -> np.ndarray:
        """By any of its names."""
        for stored, read in self.readers.items():
            if stored in names or stored.partition(".")[2] in names:
                return read(stored).astype(np.float32)
        raise KeyError(names[0])

    def module(self, own: str, published: str, has_bias: bool = True) -> Weights:
        """A convolution's (out, in, kernel) becomes a matrix over spliced frames. An absent bias becomes zeros."""
        weight = self.tensor(f"{published}.weight")
        weight = weight.mT.reshape(len(weight), -1) if weight.ndim == 3 else weight
        bias = self.tensor(f"{published}.bias") if has_bias else np.zeros(len(weight), np.float32)
        return {f"{own}.weight": weight, f"{own}.bias": bias}


def _whisper(config: Config, depth: int, published: _Published) -> tuple[Architecture, Weights]:
    shape = Architecture(
        stem=MelStemShape(mel_bands=config["num_mel_bins"], positions=config["max_source_positions"]),
        width=config["d_model"],
        heads=config["encoder_attention_heads"],
        inner_width=config["encoder_ffn_dim"],
        layers=config["encoder_layers"],
        pre_norm=True,
        norm_epsilon=1e-5,
    )
    weights = {
        "stem.positions": published.tensor("encoder.embed_positions.weight"),
        "stem.log_mel.filters": _mel_filters(config["num_mel_bins"]).astype(np.float32),
        **published.module("stem.convolutions.0", "encoder.conv1"),
        **published.module("stem.convolutions.1", "encoder.conv2"),
        **published.module("final_norm", "encoder.layer_norm"),
    }
    for layer in range(min(depth, shape.layers)):
        for own, name, _ in LAYER:
            weights |= published.module(f"layers.{layer}.{own}", f"encoder.layers.{layer}.{name}", "key" not in own)
    return shape, weights


def _mel_filters(bands: int) -> np.ndarray:
    """(bins, bands) triangles of equal area, up to 8 kHz."""
    mels = np.linspace(0, KNEE_MELS + MELS_PER_LOG * np.log(SAMPLE_RATE / 2 / KNEE_HZ), bands + 2)
    edges = KNEE_HZ * np.where(mels < KNEE_MELS, mels / KNEE_MELS, np.exp((mels - KNEE_MELS) / MELS_PER_LOG))
    bins = np.fft.rfftfreq(FRAME_LENGTH, 1 / SAMPLE_RATE)
    triangles = [np.interp(bins, edges[band : band + 3], [0, 1, 0]) for band in range(bands)]
    return np.stack(triangles, axis=1) * 2 / (edges[2:] - edges[:-2])


def _wave_model(config: Config, depth: int, published: _Published) -> tuple[Architecture, Weights]:
    """wav2vec2, HuBERT or WavLM."""
    preprocessor, is_wavlm = published.folder / source.PREPROCESSOR, config["model_type"] == "wavlm"
    stem = WaveStemShape(
        standardise=not preprocessor.exists() or source.read_json(preprocessor).get("do_normalize", True),
        convolutions=tuple(zip(config["conv_dim"], config["conv_kernel"], config["conv_stride"], strict=True)),
        norm_each_frame=config["feat_extract_norm"] == "layer",
        projection_norm=config["model_type"] != "hubert" or config.get("feat_proj_layer_norm", True),
        position_kernel=config["num_conv_pos_embeddings"],
        position_groups=config["num_conv_pos_embedding_groups"],
    )
    buckets = DistanceBuckets(count=config.get("num_buckets", 320), max_distance=config.get("max_bucket_distance", 800))
    shape = Architecture(
        stem=stem,
        width=config["hidden_size"],
        heads=config["num_attention_heads"],
        inner_width=config["intermediate_size"],
        layers=config["num_hidden_layers"],
        pre_norm=config["do_stable_layer_norm"],
        norm_epsilon=config["layer_norm_eps"],
        buckets=buckets if is_wavlm else None,
    )
    weights = _wave_stem(stem, published, config["conv_bias"])
    weights |= published.module("final_norm" if shape.pre_norm else "stem.norm", "encoder.layer_norm")
    for number in range(min(depth, shape.layers)):
        layer, theirs = f"layers.{number}", f"encoder.layers.{number}"
        for own, _, name in LAYER:
            weights |= published.module(f"{layer}.{own}", f"{theirs}.{name}")
        if is_wavlm:
            weights |= published.module(f"{layer}.attention.gate.linear", f"{theirs}.attention.gru_rel_pos_linear")
            weights[f"{layer}.attention.gate.scale"] = published.tensor(f"{theirs}.attention.gru_rel_pos_const").ravel()
            weights["distance_bias.weight"] = published.tensor("encoder.layers.0.attention.rel_attn_embed.weight")
    return shape, weights


def _wave_stem(shape: WaveStemShape, published: _Published, has_bias: bool) -> Weights:
    positions = "encoder.pos_conv_embed.conv"  # under weight norm, whose two parts torch has renamed
    lengths = published.tensor(f"{positions}.weight_g", f"{positions}.parametrizations.weight.original0")
    directions = published.tensor(f"{positions}.weight_v", f"{positions}.parametrizations.weight.original1")
    norms = np.linalg.norm(directions.astype(np.float64), axis=(0, 1))
    weights = {
        "stem.positions.weight": (lengths * directions / norms).astype(np.float32),
        "stem.positions.bias": published.tensor(f"{positions}.bias"),
        **published.module("stem.projection", "feature_projection.projection"),
    }
    if shape.projection_norm:
        weights |= published.module("stem.projection_norm", "feature_projection.layer_norm")
    for number in range(len(shape.convolutions)):
        block = f"feature_extractor.conv_layers.{number}"
        weights |= published.module(f"stem.convolutions.{number}", f"{block}.conv", has_bias)
        if shape.norm_each_frame or not number:
            weights |= published.module(f"stem.norms.{number}", f"{block}.layer_norm")
    return weights

"""Reads Whisper's encoder from its published files. The usual ones need neither transformers nor torch."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  it gives numpy bfloat16
import numpy as np
import safetensors

from aaitk.dsp.clock import FRAME_LENGTH, SAMPLE_RATE
from aaitk.nn.encoders.architecture import Architecture, MelStemShape
from aaitk.nn.encoders.source import weight_files

# The names of Encoder's modules, and the published ones.
_OUTER = {"stem.convolutions.0": "conv1", "stem.convolutions.1": "conv2", "final_norm": "layer_norm"}
_IN_A_LAYER = {
    "attention.query": "self_attn.q_proj",
    "attention.key": "self_attn.k_proj",
    "attention.value": "self_attn.v_proj",
    "attention.out": "self_attn.out_proj",
    "attention_norm": "self_attn_layer_norm",
    "expand": "fc1",
    "contract": "fc2",
    "dense_norm": "final_layer_norm",
}
_KNEE_HZ, _KNEE_MELS, _MELS_PER_LOG = 1000, 15, 27 / np.log(6.4)  # Slaney's scale: linear, then logarithmic


def describe_whisper(config: Mapping[str, Any]) -> Architecture:
    return Architecture(
        stem=MelStemShape(mel_bands=config["num_mel_bins"], positions=config["max_source_positions"]),
        width=config["d_model"],
        heads=config["encoder_attention_heads"],
        inner_width=config["encoder_ffn_dim"],
        layers=config["encoder_layers"],
        pre_norm=True,
        norm_epsilon=1e-5,
    )


def whisper_weights(folder: Path, config: Mapping[str, Any], depth: int) -> dict[str, np.ndarray]:
    """Down to layer `depth`, under the names of Encoder's state dict. A missing one is a KeyError."""
    modules = _OUTER | {
        f"layers.{layer}.{own}": f"layers.{layer}.{published}"
        for layer in range(min(depth, config["encoder_layers"]))
        for own, published in _IN_A_LAYER.items()
    }
    stored = _read(folder, {f"encoder.{module}" for module in (*modules.values(), "embed_positions")})
    weights = {
        "stem.positions": stored["encoder.embed_positions.weight"],
        "stem.log_mel.filters": _mel_filters(config["num_mel_bins"]).astype(np.float32),
    }
    for own, published in modules.items():
        weight = stored[f"encoder.{published}.weight"]
        weights[f"{own}.weight"] = weight.mT.reshape(len(weight), -1) if weight.ndim == 3 else weight  # as a splice
        has_bias = own.rpartition(".")[2] != "key"
        weights[f"{own}.bias"] = stored[f"encoder.{published}.bias"] if has_bias else np.zeros(len(weight), np.float32)
    return weights


def _read(folder: Path, modules: set[str]) -> dict[str, np.ndarray]:
    """The tensors of these modules. A model that was saved with a head has `model.` before their names."""

    def is_wanted(name: str) -> bool:
        return name.removeprefix("model.").rpartition(".")[0] in modules

    found: dict[str, np.ndarray] = {}
    for path in weight_files(folder):
        if path.suffix == ".safetensors":
            with safetensors.safe_open(path, "numpy") as file:
                found |= {name: file.get_tensor(name) for name in filter(is_wanted, file.offset_keys())}
        else:
            import torch

            stored = torch.load(path, "cpu", weights_only=True)
            found |= {name: stored[name].float().numpy() for name in filter(is_wanted, stored)}
    return {name.removeprefix("model."): values.astype(np.float32) for name, values in found.items()}


def _mel_filters(bands: int) -> np.ndarray:
    """(bins, bands) triangles of equal area, up to 8 kHz."""
    mels = np.linspace(0, _KNEE_MELS + _MELS_PER_LOG * np.log(SAMPLE_RATE / 2 / _KNEE_HZ), bands + 2)
    edges = _KNEE_HZ * np.where(mels < _KNEE_MELS, mels / _KNEE_MELS, np.exp((mels - _KNEE_MELS) / _MELS_PER_LOG))
    bins = np.fft.rfftfreq(FRAME_LENGTH, 1 / SAMPLE_RATE)
    triangles = [np.interp(bins, edges[band : band + 3], [0, 1, 0]) for band in range(bands)]
    return np.stack(triangles, axis=1) * 2 / (edges[2:] - edges[:-2])

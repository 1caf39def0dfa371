"""Reads a published model through transformers, and restates it in this package's terms."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn

from aaitk.errors import AaitkError
from aaitk.nn.encoders import source
from aaitk.nn.encoders.architecture import Architecture, DistanceBuckets, MelStemShape, WaveStemShape

Weights = dict[str, Tensor]
_MODEL_CLASSES = {
    "whisper": "WhisperModel",
    "wav2vec2": "Wav2Vec2Model",
    "hubert": "HubertModel",
    "wavlm": "WavLMModel",
}
# Options of transformers that no widely used model changes, and the one value that each may have here.
_FIXED_OPTIONS = {
    "activation_function": "gelu",
    "hidden_act": "gelu",
    "feat_extract_activation": "gelu",
    "adapter_attn_dim": None,
    "conv_pos_batch_norm": False,
}


def read_checkpoint(name: str, depth: int) -> tuple[Architecture, Weights]:
    """The architecture, and the weights down to layer `depth` under the names of Encoder's state dict."""
    folder = source.locate(name)
    transformers = source.import_extra("transformers")
    try:
        with _quiet(transformers), torch.no_grad(), torch.random.fork_rng(devices=[]):
            return _read(transformers, name, folder, depth)
    except AaitkError:
        raise
    except Exception as error:  # each of transformers, safetensors and torch has its own errors for a bad file
        cause = str(error).partition("\n")[0]
        raise AaitkError(f"{folder}: cannot read this encoder ({cause}); delete it and download it again") from error


@contextmanager
def _quiet(transformers: ModuleType) -> Iterator[None]:
    """Leaving layers out is intended, so the table of unused weights would only alarm."""
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield
    finally:
        transformers.logging.set_verbosity(verbosity)


def _read(transformers: ModuleType, name: str, folder: Path, depth: int) -> tuple[Architecture, Weights]:
    options = json.loads((folder / source.CONFIG).read_bytes())
    family = options.get("model_type")
    if family not in _MODEL_CLASSES:
        raise AaitkError(f"{name}: this is a {family} model; choose a Whisper, wav2vec2, HuBERT or WavLM one")
    for option, value in _FIXED_OPTIONS.items():
        if options.get(option, value) != value:
            raise AaitkError(f"{name}: {option} = {options[option]} is not supported; choose another encoder")
    model_class = getattr(transformers, _MODEL_CLASSES[family])
    config = model_class.config_class.from_dict(options)
    architecture = _describe_whisper(config) if family == "whisper" else _describe_wave_model(config, folder)
    config.num_hidden_layers = min(depth, architecture.layers)
    config.decoder_layers = 0
    model, report = model_class.from_pretrained(
        folder, config=config, dtype=torch.float32, local_files_only=True, weights_only=True, output_loading_info=True
    )
    if missing := sorted(key for key in report["missing_keys"] if key.startswith(("encoder.", "feature_"))):
        raise AaitkError(f"{name}: the weights lack {missing[0]}; delete the encoder and download it again")
    if family == "whisper":
        filters = transformers.WhisperFeatureExtractor(feature_size=config.num_mel_bins).mel_filters
        return architecture, _whisper_weights(model.encoder) | {"stem.log_mel.filters": torch.from_numpy(filters)}
    return architecture, _wave_model_weights(model)


def _describe_whisper(config: Any) -> Architecture:
    return Architecture(
        stem=MelStemShape(mel_bands=config.num_mel_bins, positions=config.max_source_positions),
        width=config.d_model,
        heads=config.encoder_attention_heads,
        inner_width=config.encoder_ffn_dim,
        layers=config.encoder_layers,
        pre_norm=True,
        norm_epsilon=1e-5,
    )


def _describe_wave_model(config: Any, folder: Path) -> Architecture:
    path = folder / source.PREPROCESSOR
    preprocessor = json.loads(path.read_bytes()) if path.exists() else {}
    stem = WaveStemShape(
        standardise=preprocessor.get("do_normalize", True),
        convolutions=tuple(zip(config.conv_dim, config.conv_kernel, config.conv_stride, strict=True)),
        norm_each_frame=config.feat_extract_norm == "layer",
        projection_norm=config.model_type != "hubert" or config.feat_proj_layer_norm,
        position_kernel=config.num_conv_pos_embeddings,
        position_groups=config.num_conv_pos_embedding_groups,
    )
    is_wavlm = config.model_type == "wavlm"
    return Architecture(
        stem=stem,
        width=config.hidden_size,
        heads=config.num_attention_heads,
        inner_width=config.intermediate_size,
        layers=config.num_hidden_layers,
        pre_norm=config.do_stable_layer_norm,
        norm_epsilon=config.layer_norm_eps,
        buckets=DistanceBuckets(count=config.num_buckets, max_distance=config.max_bucket_distance)
        if is_wavlm
        else None,
    )


def _whisper_weights(encoder: Any) -> Weights:
    parts = {
        "stem.convolutions.0": encoder.conv1,
        "stem.convolutions.1": encoder.conv2,
        "final_norm": encoder.layer_norm,
    }
    for index, layer in enumerate(encoder.layers):
        parts |= _layer_parts(index, layer, layer.self_attn, layer.self_attn_layer_norm, layer.fc1, layer.fc2)
    return _weights_of(parts) | {"stem.positions": encoder.embed_positions.weight}


def _wave_model_weights(model: Any) -> Weights:
    encoder = model.encoder
    positions = encoder.pos_conv_embed.conv
    weights = {"stem.positions.weight": positions.weight, "stem.positions.bias": positions.bias}
    parts = {
        "stem.projection_norm": getattr(model.feature_projection, "layer_norm", None),
        "stem.projection": model.feature_projection.projection,
        "final_norm" if model.config.do_stable_layer_norm else "stem.norm": encoder.layer_norm,
    }
    for index, block in enumerate(model.feature_extractor.conv_layers):
        parts |= {f"stem.convolutions.{index}": block.conv, f"stem.norms.{index}": getattr(block, "layer_norm", None)}
    for index, layer in enumerate(encoder.layers):
        attention, dense = layer.attention, layer.feed_forward
        parts |= _layer_parts(index, layer, attention, layer.layer_norm, dense.intermediate_dense, dense.output_dense)
        if model.config.model_type == "wavlm":
            parts[f"layers.{index}.attention.gate.linear"] = attention.gru_rel_pos_linear
            weights[f"layers.{index}.attention.gate.scale"] = attention.gru_rel_pos_const.flatten()
            weights["distance_bias.weight"] = encoder.layers[0].attention.rel_attn_embed.weight
    return weights | _weights_of(parts)


def _layer_parts(index: int, layer: Any, attention: Any, norm: Any, expand: Any, contract: Any) -> dict[str, Any]:
    parts = {
        "attention.query": attention.q_proj,
        "attention.key": attention.k_proj,
        "attention.value": attention.v_proj,
        "attention.out": attention.out_proj,
        "attention_norm": norm,
        "expand": expand,
        "contract": contract,
        "dense_norm": layer.final_layer_norm,
    }
    return {f"layers.{index}.{name}": part for name, part in parts.items()}


def _weights_of(parts: dict[str, Any]) -> Weights:
    """A convolution's (out, in, kernel) becomes a matrix over spliced frames. An absent bias becomes zeros."""
    weights = {}
    for name, part in parts.items():
        if part is not None:
            weights[f"{name}.weight"] = part.weight.mT.flatten(1) if isinstance(part, nn.Conv1d) else part.weight
            weights[f"{name}.bias"] = torch.zeros(len(part.weight)) if part.bias is None else part.bias
    return weights

"""Restates a published model in this package's terms. All but Whisper are read through transformers."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from aaitk.errors import AaitkError
from aaitk.io.extras import require_extra
from aaitk.nn.encoders import source
from aaitk.nn.encoders.architecture import Architecture, DistanceBuckets, WaveStemShape
from aaitk.nn.encoders.whisper import describe_whisper, whisper_weights

Weights = dict[str, np.ndarray]
_MODEL_CLASSES = {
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


def read_checkpoint(name: str, depth: int, revision: str | None = None) -> tuple[Architecture, dict[str, Any]]:
    """As tensors."""
    import torch

    architecture, weights = read_published(name, depth, revision)
    return architecture, {key: torch.from_numpy(values) for key, values in weights.items()}


def read_published(name: str, depth: int, revision: str | None = None) -> tuple[Architecture, Weights]:
    """The architecture, and the weights down to layer `depth` under the names of Encoder's state dict."""
    folder = source.locate(name, revision)
    try:
        options = source.read_config(folder)
        _require_supported(name, options)
        if options["model_type"] == "whisper":
            return describe_whisper(options), whisper_weights(folder, options, depth)
        require_extra("encoders", name)
        import transformers

        from aaitk.nn.randomness import OwnRandomness

        with _quiet(transformers), OwnRandomness():
            return _read_wave_model(transformers, name, folder, options, depth)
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
    try:
        yield
    finally:
        transformers.logging.set_verbosity(verbosity)


def _require_supported(name: str, options: dict[str, Any]) -> None:
    family = options.get("model_type")
    if family not in ("whisper", *_MODEL_CLASSES):
        raise AaitkError(f"{name}: this is a {family} model; choose a Whisper, wav2vec2, HuBERT or WavLM one")
    for option, value in _FIXED_OPTIONS.items():
        if options.get(option, value) != value:
            raise AaitkError(f"{name}: {option} = {options[option]} is not supported; choose another encoder")


def _read_wave_model(
    transformers: ModuleType, name: str, folder: Path, options: dict[str, Any], depth: int
) -> tuple[Architecture, Weights]:
    model_class = getattr(transformers, _MODEL_CLASSES[options["model_type"]])
    # Only the family's own keys: others, such as `attn_implementation`, make transformers fetch code and run it.
    own_keys = model_class.config_class().to_dict().keys() - transformers.PreTrainedConfig().to_dict().keys()
    config = model_class.config_class(**{key: options[key] for key in own_keys & options.keys()})
    architecture = _describe_wave_model(config, folder)
    config.num_hidden_layers = min(depth, architecture.layers)
    model, report = model_class.from_pretrained(
        folder, config=config, dtype="float32", local_files_only=True, weights_only=True, output_loading_info=True
    )
    if missing := sorted(key for key in report["missing_keys"] if key.startswith(("encoder.", "feature_"))):
        raise AaitkError(f"{name}: the weights lack {missing[0]}; delete the encoder and download it again")
    return architecture, _wave_model_weights(model)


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
        attention = layer.attention
        parts |= _layer_parts(index, layer)
        if model.config.model_type == "wavlm":
            parts[f"layers.{index}.attention.gate.linear"] = attention.gru_rel_pos_linear
            weights[f"layers.{index}.attention.gate.scale"] = attention.gru_rel_pos_const.flatten()
            weights["distance_bias.weight"] = encoder.layers[0].attention.rel_attn_embed.weight
    return {name: tensor.detach().numpy() for name, tensor in (weights | _weights_of(parts)).items()}


def _layer_parts(index: int, layer: Any) -> dict[str, Any]:
    attention, dense = layer.attention, layer.feed_forward
    parts = {
        "attention.query": attention.q_proj,
        "attention.key": attention.k_proj,
        "attention.value": attention.v_proj,
        "attention.out": attention.out_proj,
        "attention_norm": layer.layer_norm,
        "expand": dense.intermediate_dense,
        "contract": dense.output_dense,
        "dense_norm": layer.final_layer_norm,
    }
    return {f"layers.{index}.{name}": part for name, part in parts.items()}


def _weights_of(parts: dict[str, Any]) -> dict[str, Any]:
    """A convolution's (out, in, kernel) becomes a matrix over spliced frames. An absent bias becomes zeros."""
    weights = {}
    for name, part in parts.items():
        if part is not None:
            weights[f"{name}.weight"] = part.weight.mT.flatten(1) if part.weight.ndim == 3 else part.weight
            weights[f"{name}.bias"] = part.weight.new_zeros(len(part.weight)) if part.bias is None else part.bias
    return weights

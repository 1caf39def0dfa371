"""Small random models of each encoder family, saved as transformers saves them."""

import torch

from aaitk.config.system import EncoderSettings
from aaitk.nn.encoders.encoder import Encoder

_WAVE = {
    "hidden_size": 16,
    "num_hidden_layers": 3,
    "num_attention_heads": 2,
    "intermediate_size": 24,
    "conv_dim": (8,) * 7,
    "num_conv_pos_embeddings": 6,
    "num_conv_pos_embedding_groups": 2,
}
_LARGE = {"do_stable_layer_norm": True, "feat_extract_norm": "layer", "conv_bias": True}
_BUCKETS = {"num_buckets": 16, "max_bucket_distance": 20}
_WHISPER = {
    "d_model": 16,
    "encoder_layers": 3,
    "decoder_layers": 1,
    "encoder_attention_heads": 2,
    "decoder_attention_heads": 2,
    "encoder_ffn_dim": 24,
    "decoder_ffn_dim": 24,
    "max_source_positions": 200,
}
# variant: (class in transformers, its options, whether samples are standardised)
VARIANTS = {
    "whisper": ("WhisperForConditionalGeneration", _WHISPER, False),
    "wav2vec2": ("Wav2Vec2ForCTC", _WAVE, True),
    "wav2vec2-pre-norm": ("Wav2Vec2Model", _WAVE | _LARGE, False),
    "hubert": ("HubertModel", _WAVE | {"feat_proj_layer_norm": False, "num_conv_pos_embeddings": 5}, False),
    "hubert-pre-norm": ("HubertModel", _WAVE | _LARGE, True),
    "wavlm": ("WavLMModel", _WAVE | _BUCKETS, False),
    "wavlm-pre-norm": ("WavLMModel", _WAVE | _LARGE | _BUCKETS, True),
}


def save_tiny_encoder(folder, variant="whisper", **saving):
    """Returns transformers' own model. Every weight is disturbed, so that none can be left out unnoticed."""
    import transformers

    name, options, standardise = VARIANTS[variant]
    model_class = getattr(transformers, name)
    torch.manual_seed(0)
    model = model_class(model_class.config_class(**options)).eval()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.2 * torch.randn_like(parameter)
    model.save_pretrained(folder, **saving)
    if variant != "whisper":
        transformers.Wav2Vec2FeatureExtractor(do_normalize=standardise).save_pretrained(folder)
    return model


def load_encoder(folder, layers=(1, 3), **settings):
    return Encoder.pretrained(EncoderSettings(name=str(folder), layers=layers, **settings))


def noise_rows(frames):
    return 0.01 + 0.1 * torch.randn(frames, 160, generator=torch.Generator().manual_seed(frames))

"""Small untrained models of any system, made without running a recipe."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import torch

from aaitk.align.aligner import Aligner, Transcribed
from aaitk.align.lexicon import Lexicon
from aaitk.audio.reading import read_audio
from aaitk.audio.speech import Audio
from aaitk.config.design import design_of
from aaitk.config.lookup import merge
from aaitk.config.system import System
from aaitk.ema.mouth import Mouth
from aaitk.features.front_end import FrontEnd
from aaitk.gvp import GvpHmm
from aaitk.inference.card import ModelCard, Source
from aaitk.inference.model import Request, TrainedModel
from aaitk.io.table import read_table

CORPUS = Path(__file__).resolve().parents[1] / "egs" / "demo" / "corpus"
SPEAKERS = ("small", "large")
CHANNELS = ("TT_x", "TT_y", "LA", "TTCL")
_NETWORK = {"width": 16, "layers": 2, "cells": 12, "projection": 8}
_LSTM = {"type": "lstm", "splice": (-1, 0, 1), "post_filter": False}
_DENSE = {"type": "dense", "splice": (-4, 0, 4), "post_filter": False}
_WHISPER = {
    "width": 16,
    "layers": 2,
    "heads": 2,
    "inner_width": 24,
    "pre_norm": True,
    "norm_epsilon": 1e-5,
    "stem": {"mel_bands": 8, "positions": 400},
}
_WAVLM = _WHISPER | {
    "buckets": {"count": 16, "max_distance": 20},
    "stem": {
        "standardise": True,
        "convolutions": [[8, 40, 20], [8, 19, 16]],
        "norm_each_frame": False,
        "projection_norm": True,
        "position_kernel": 6,
        "position_groups": 2,
    },
}
ENCODERS = {"whisper": _WHISPER, "wavlm": _WAVLM}
SYSTEMS = {
    "tcn": {},
    "blstm": {"network": {"type": "blstm"}},
    "conformer": {"network": {"type": "conformer", "layers": 1, "options": {"heads": 3, "context": 10}}},
    "dnn": {"network": _DENSE, "loss": {"type": "mse", "phone_weight": 1}},
    "rnn": {"network": _LSTM, "loss": {"type": "mse"}},
    "mdn": {"network": _DENSE, "loss": {"type": "mdn", "components": 2}},
    "hierarchical": {"network": _LSTM, "classifier": {"network": _NETWORK | _DENSE | {"bottleneck": 4}}},
    "ensemble": {
        "ensemble": 2,
        "network": {"stride": 2, "speaker_input": True, "offset_reach": 150},
        "second_network": _NETWORK | {"stride": 2, "type": "blstm"},
        "loss": {"error_bars": True},
    },
    "causal": {"features": {"causal": True, "deltas": False}, "network": {"causal": True, "post_filter": False}},
    "encoder": {"encoder": {"name": "whisper", "layers": (1, 2)}, "network": {"speaker_input": True}},
    "wavlm": {"encoder": {"name": "wavlm", "layers": (1, 2), "lora_rank": 2}},
    "gvp": {"network": _DENSE | {"bottleneck": 3}, "gvp": {}},
    "phones": {"network": _DENSE | {"phone_input": True}},
}


def recordings(speaker, count=3):
    return sorted((CORPUS / speaker).glob("*.flac"))[:count]


def transcript(recording):
    return read_table(CORPUS / "text")[recording.stem]


@cache
def _front_end(settings):
    return FrontEnd.fit(settings, {name: list(map(read_audio, recordings(name))) for name in SPEAKERS})


def _aligner():
    lexicon = Lexicon(None, (CORPUS / "lexicon.txt").read_text())
    heard = [Transcribed.of(read_audio(path), lexicon.pronounce(transcript(path))) for path in recordings("small")]
    return Aligner.train(lexicon, heard, passes=3)


@cache
def tiny_model(name="tcn"):
    """Its weights are random and large, so that its output moves by millimetres and depends on the input."""
    system = System.model_validate(merge({"network": _NETWORK}, SYSTEMS[name]))
    front_end, aligner = _front_end(system.features), _aligner() if system.needs_transcripts else None
    card = ModelCard(
        system=design_of(system),
        channels=CHANNELS,
        units=("mm", "mm", "mm", "1"),
        speakers=SPEAKERS,
        input_dim=32 if system.encoder else front_end.dim,
        encoder=ENCODERS[system.encoder.name] if system.encoder else None,
        trained_on=(Source(corpus="demo", language="en", synthetic=True, utterances=6),),
        phones=tuple(aligner.phone_set.phones) if aligner else ("sil", "a", "i"),
        deviation_scales={"seen": (1.0, 2.0, 1.0, 1.0)} if system.loss.error_bars else {},
    )
    mouths = {each: Mouth(np.full(4, 10.0 * n), np.full(4, 3.0 + n)) for n, each in enumerate(SPEAKERS)}
    model = TrainedModel(card, front_end, mouths, {}, aligner)
    torch.manual_seed(0)
    network = model.untrained_network()
    with torch.no_grad():
        for parameter in network.parameters():
            parameter.normal_(std=1.2 * parameter[0].numel() ** -0.5 if parameter.dim() > 1 else 0.3)
        if card.encoder == _WHISPER:
            network.encoder.stem.log_mel.filters.uniform_().pow_(30)
    model = replace(model.with_card(parameters=network.parameter_count()), weights=network.weights())
    return replace(model, gvp=_gvp(model, system.gvp)) if system.gvp else model


def in_short_windows(name):
    """So that a sentence takes several."""
    system = tiny_model(name).card.system
    windows = system.windows.model_copy(update={"longest": 150, "margin": 10, "fade": 30})
    return tiny_model(name).with_card(system=system.model_copy(update={"windows": windows}))


def _gvp(model, settings):
    """Fitted to copy a few of the MFCCs."""
    utterances = []
    for path in recordings("small"):
        waveform = read_audio(path)
        mfccs, bottleneck = (
            model.front_end(waveform, model.talker("small")),
            model.run_network(Request(Audio.from_samples(waveform), "small"))["bottleneck"],
        )
        z = mfccs[:, : len(CHANNELS)]
        utterances.append((mfccs, bottleneck, z, np.isfinite(z), model.align(waveform, transcript(path))))
    return GvpHmm.fit(settings, model.phone_set, utterances)


def save_tiny_model(folder, name="tcn"):
    path = folder / f"{name}.safetensors"
    tiny_model(name).save(path)
    return path

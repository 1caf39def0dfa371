"""What `aaitk info` says about a model, with how well the ready ones followed real EMA in tools/evaluate_ready.py."""

import json
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from aaitk.config.design import Design, NetworkDesign
from aaitk.config.plug_ins import VARIABLE
from aaitk.ema.mouth import TYPICAL
from aaitk.errors import AaitkError, counted
from aaitk.inference.card import Score
from aaitk.inference.model import TrainedModel
from aaitk.inference.plug_ins import needed_by
from aaitk.io.derived import file_sha256
from aaitk.io.text import read_text
from aaitk.scoring.results import conditions
from aaitk.scoring.summary import Scores
from aaitk.trajectories import unit_of

RECORD = Path(__file__).resolve().parents[1] / "ready" / "accuracy.json"
IN_A_LINE = 6  # channels
TALKERS = {"seen": "training speakers", "unseen": "unknown talkers"}
NO_SPEAKERS = "none; millimetres are in a typical mouth"
UNMEASURED = [
    "the articulation that typically makes this sound, learnt from rules of phonetics that a",
    "language model wrote, and from no measurement. It cannot reveal what the sound does not carry.",
]


def accuracy_of(model: Path) -> list[dict[str, Any]]:
    """On each test set. Empty unless the file is a ready model, or a copy of one."""
    return json.loads(RECORD.read_bytes()).get(file_sha256(model), [])


def summarise_model(path: Path) -> str:
    model = TrainedModel.load(path, to_run=False)
    form = "safetensors" if not model.exported else "ONNX, int8" if model.int8 else "ONNX"
    facts = {"file": [f"{path} ({form}, {path.stat().st_size / 1e6:.1f} MB)"], **model_facts(model, path)}
    return "\n".join(f"{name:<15}" + f"\n{'':<15}".join(lines) for name, lines in facts.items())


def model_facts(model: TrainedModel, path: Path) -> dict[str, list[str]]:
    """Lines by heading. A published card shows them too, so they name no path."""
    card, encoder, guide, facts = model.card, model.card.system.encoder, model.card.system.guide, defaultdict(list)
    facts["system"] = [f"{_describe_system(card.system)}; {card.parameters:,} parameters"]
    facts["needs"] = ["audio, and a transcript or an alignment" if card.system.needs_transcripts else "audio alone"]
    if encoder and encoder.revision:
        facts["needs"] += [f"{encoder.name}@{encoder.revision[:7]}, downloaded on first use"]
    for kind, name in needed_by(card.system, with_cores=not (model.exported or model.outline)):
        remedy = f"install it, or name {name}.py in {VARIABLE}"
        facts["needs"] += [f"the {kind.role} '{name}', which is not part of aaitk: {remedy}"]
    facts["needs"] += ["torch, from aaitk[train]"] * model.needs_torch
    facts["trained on"] = [*map(str, card.trained_on)]
    facts["trained on"] += ["SYNTHETIC speech: do not trust it with real voices"] * card.synthetic
    facts["shows"] = UNMEASURED * card.unmeasured
    if guide:
        facts["guide"] = [f"{guide.name} gives {guide.weight:.0%} of an unknown talker's trajectories"]
        facts["guide"] += [f"from {each}" for each in card.guided_by]
    if guide and guide.borrowed:
        facts["guide"] += [f"{' '.join(guide.borrowed)} are the guide's alone, and were NEVER MEASURED"]
    facts["speakers"] = [", ".join(card.speakers) if card.speakers != (TYPICAL,) else NO_SPEAKERS]
    for unit in dict.fromkeys(card.units):
        names = " ".join(name for name in card.channels if unit_of(name) == unit)
        facts["channels"] += [f"{names} ({'no unit' if unit == '1' else unit})"]
    bars = " and ".join(who for kind, who in TALKERS.items() if kind in card.deviation_scales)
    facts["error bars"] = [f"for {bars}" if bars else "none"]
    for name, score in (card.scores | scores_beside(path)).items():
        line = f"{name}: RMSE {score.rmse:.2f} mm, PCC {score.pcc:.3f}"
        facts["strict scores"] += [f"{line} ({score.conditions})" if score.conditions else line]
    facts.setdefault("strict scores", ["none recorded; stage 8 of a recipe measures them"])
    for each in accuracy_of(path):
        size = f"{counted(each['recordings'], 'recording')} of {counted(each['talkers'], 'new talker')}"
        cells = [f"  {channel} {pcc:.2f}" for channel, pcc in each["pcc_by_channel"].items()]
        facts["against EMA"] += [f"{each['name']} ({size}, {each['seconds']:.0f} s): PCC {each['pcc']:.3f}"]
        facts["against EMA"] += ["".join(cells[first : first + IN_A_LINE]) for first in range(0, len(cells), IN_A_LINE)]
    return {heading: lines for heading, lines in facts.items() if lines}


def scores_beside(path: Path) -> dict[str, Score]:
    """Those of the experiment whose folder the model is in, if they were measured with this very file."""
    try:
        scored = Scores.model_validate_json(read_text(path.with_name("scores.json")))
    except (AaitkError, ValueError):
        return {}
    if scored.model_sha256 != file_sha256(path):
        return {}
    return {
        name: Score(rmse=own.strict.rmse, pcc=own.strict.pcc, conditions=conditions(own, scored.uses_transcripts))
        for name, own in scored.sets.items()
    }


def _describe_system(system: Design) -> str:
    networks = Counter(map(_describe_network, system.networks))
    features = "MFCCs" if system.features.type == "mfcc" else system.features.type
    parts = [
        f"{system.encoder.name} to layer {system.encoder.depth}" if system.encoder else features,
        f"phone classifier ({_describe_network(system.classifier.network)})" if system.classifier else "",
        " + ".join(f"{count} x " * (count > 1) + name for name, count in networks.items()),
        "MDN" * (system.output.kind == "mixture"),
        "GVP-HMM" if system.gvp else "",
    ]
    return " > ".join(filter(None, parts))


def _describe_network(network: NetworkDesign) -> str:
    if not network.layers and not network.dense_layers:
        return "linear map"
    if network.type in ("blstm", "lstm"):
        return f"{network.type.upper()}-{network.cells}"
    names = {"conformer": "Conformer", "dense": "DNN", "tcn": "causal TCN" if network.causal else "TCN"}
    return f"{names.get(network.type, network.type)}-{network.width}"

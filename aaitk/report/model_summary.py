"""What `aaitk info` says about a model, with how well the ready ones followed real EMA in tools/evaluate_ready.py."""

from collections import Counter
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from aaitk.config.design import Design, GuideDesign, NetworkDesign
from aaitk.config.plug_ins import VARIABLE
from aaitk.ema.mouth import TYPICAL
from aaitk.errors import AaitkError, counted
from aaitk.inference.card import Score, Source
from aaitk.inference.model import TrainedModel
from aaitk.inference.plug_ins import needed_by
from aaitk.io.derived import file_sha256
from aaitk.io.text import read_text
from aaitk.scoring.results import conditions
from aaitk.scoring.summary import Scores

RECORD = Path(__file__).resolve().parents[1] / "ready" / "accuracy.json"
CHANNELS_IN_A_LINE = 6

UNMEASURED = [
    "the articulation that typically makes this sound, learnt from rules of phonetics that a",
    "language model wrote, and from no measurement. It cannot reveal what the sound does not carry.",
]


class SetAccuracy(BaseModel):
    name: str
    recordings: int
    talkers: int
    seconds: float
    pcc: float  # over the tongue's and the lips' channels
    range_ratio: float  # the median of the predicted standard deviation over the measured one
    pcc_by_channel: dict[str, float]


BY_MODEL = TypeAdapter(dict[str, list[SetAccuracy]])  # by the SHA-256 of the model's file


def accuracy_of(model: Path) -> list[SetAccuracy]:
    """Empty unless the file is a ready model, or a copy of one."""
    return BY_MODEL.validate_json(RECORD.read_bytes()).get(file_sha256(model), [])


def accuracy_lines(model: Path) -> list[str]:
    lines = []
    for each in accuracy_of(model):
        size = f"{counted(each.recordings, 'recording')} of {counted(each.talkers, 'new talker')}, {each.seconds:.0f} s"
        cells = [f"{channel} {pcc:.2f}" for channel, pcc in each.pcc_by_channel.items()]
        rows = (cells[first : first + CHANNELS_IN_A_LINE] for first in range(0, len(cells), CHANNELS_IN_A_LINE))
        lines += [f"{each.name} ({size}): PCC {each.pcc:.3f}", *("  " + "  ".join(row) for row in rows)]
    return lines


def summarise_model(path: Path) -> str:
    model = TrainedModel.load(path, to_run=False)
    form = "safetensors" if not model.exported else "ONNX, int8" if model.int8 else "ONNX"
    facts = {"file": [f"{path} ({form}, {path.stat().st_size / 1e6:.1f} MB)"], **model_facts(model, path)}
    return "\n".join(
        f"{'' if number else name:<15}{line}" for name, lines in facts.items() for number, line in enumerate(lines)
    )


def model_facts(model: TrainedModel, path: Path) -> dict[str, list[str]]:
    """Lines by heading. A published card shows them too, so they name no path."""
    card, encoder = model.card, model.card.system.encoder
    bars = [
        who
        for kind, who in (("seen", "training speakers"), ("unseen", "unknown talkers"))
        if kind in card.deviation_scales
    ]
    by_unit = {
        unit: [name for name, own in zip(card.channels, card.units, strict=True) if own == unit] for unit in card.units
    }
    is_typical, against_ema = card.speakers == (TYPICAL,), accuracy_lines(path)
    scores = card.scores | scores_beside(path)
    return {
        "system": [f"{_describe_system(card.system)}; {card.parameters:,} parameters"],
        "needs": [
            "audio, and a transcript or an alignment" if card.system.needs_transcripts else "audio alone",
            *(
                [f"{encoder.name}@{encoder.revision[:7]}, downloaded on first use"]
                if encoder and encoder.revision
                else []
            ),
            *(
                f"the {kind.role} '{name}', which is not part of aaitk: install it, or name {name}.py in {VARIABLE}"
                for kind, name in needed_by(card.system, with_cores=not (model.exported or model.outline))
            ),
            *["torch, from aaitk[train]"] * model.needs_torch,
        ],
        "trained on": [
            *map(str, card.trained_on),
            *["SYNTHETIC speech: do not trust it with real voices"] * card.synthetic,
        ],
        **({"shows": UNMEASURED} if card.unmeasured else {}),
        **({"guide": _describe_guide(card.system.guide, card.guided_by)} if card.system.guide else {}),
        "speakers": ["none; millimetres are in a typical mouth" if is_typical else ", ".join(card.speakers)],
        "channels": [f"{' '.join(names)} ({'no unit' if unit == '1' else unit})" for unit, names in by_unit.items()],
        "error bars": [f"for {' and '.join(bars)}" if bars else "none"],
        "strict scores": [
            f"{name}: RMSE {score.rmse:.2f} mm, PCC {score.pcc:.3f}" + f" ({score.conditions})" * bool(score.conditions)
            for name, score in scores.items()
        ]
        or ["none recorded; stage 8 of a recipe measures them"],
        **({"against EMA": against_ema} if against_ema else {}),
    }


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


def _describe_guide(guide: GuideDesign, sources: tuple[Source, ...]) -> list[str]:
    lines = [
        f"{guide.name} gives {guide.weight:.0%} of an unknown talker's trajectories",
        *(f"from {each}" for each in sources),
    ]
    return lines + [f"{' '.join(guide.borrowed)} are the guide's alone, and were NEVER MEASURED"] * bool(guide.borrowed)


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

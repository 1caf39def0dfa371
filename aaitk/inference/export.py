"""Writing a model as one ONNX file, which runs without torch."""

from dataclasses import replace
from pathlib import Path

from aaitk.errors import AaitkError, option
from aaitk.inference.exported import EXPORTED_SUFFIX, Exported
from aaitk.inference.model import TrainedModel
from aaitk.inference.networks import as_graph, why_no_graph, with_encoder_inside
from aaitk.io.onnx_graph import with_checksum
from aaitk.io.streams import create_file


def export_model(
    model: TrainedModel,
    path: Path,
    int8: bool = False,
    standalone: bool = False,
    speaker: str | None = None,
    mouth: str | None = None,
) -> None:
    """An ordinary export is for aaitk to run. A `standalone` one has its front end inside, for one talker and mouth."""
    if path.suffix.lower() != EXPORTED_SUFFIX:
        raise AaitkError(f"{path} must end in {EXPORTED_SUFFIX}, which is how aaitk knows an exported model")
    if model.exported:
        raise AaitkError("this model is already exported; give the model.safetensors that it came from")
    if obstacle := why_no_graph(model.card):
        raise AaitkError(f"this model cannot be exported, since {obstacle}; run it from its model.safetensors")
    if standalone:
        from aaitk.inference.standalone import standalone_graph  # it imports torch

        content = standalone_graph(model, int8, speaker, mouth)
    elif speaker or mouth:
        raise AaitkError(f"an export serves every speaker and mouth, unless you add {option('standalone', True)}")
    else:
        card, weights = with_encoder_inside(model.card, model.weights)
        metadata = Exported.metadata(*replace(model, card=card).state(), int8)
        content = with_checksum(as_graph(card, weights, int8, metadata))
    with create_file(path) as file:
        file.write(content)

"""Writing a model as one ONNX file, which runs without torch."""

from pathlib import Path

from aaitk.dsp.clock import FRAME_SHIFT
from aaitk.errors import AaitkError
from aaitk.inference.model import EXPORTED_SUFFIX, Model
from aaitk.inference.runners import OnnxRunner, with_checksum
from aaitk.io.streams import create_file

LARGEST = 450_000_000  # parameters; a protobuf holds 2 GiB


def export_model(model: Model, path: Path, int8: bool = False) -> None:
    card = model.card
    if path.suffix.lower() != EXPORTED_SUFFIX:
        raise AaitkError(f"{path} must end in {EXPORTED_SUFFIX}, which is how aaitk knows an exported model")
    if model.exported:
        raise AaitkError("this model is already exported; give the model.safetensors that it came from")
    if card.system.needs_transcripts:
        raise AaitkError("only models that need audio alone can be exported; run this one from its model.safetensors")
    if card.parameters > LARGEST:
        raise AaitkError(f"an ONNX file holds at most {LARGEST:,} parameters; use fewer of the encoder's layers")
    from aaitk.nn.export import to_onnx  # torch takes seconds to import

    model = model.with_encoder_inside()
    network = model.trained_network()
    metadata = OnnxRunner.metadata(*model.state(), int8)
    input_dim = FRAME_SHIFT if network.encoder else card.input_dim
    content = with_checksum(to_onnx(network, input_dim, card.system.windows.longest, metadata, int8))
    with create_file(path) as file:
        file.write(content)

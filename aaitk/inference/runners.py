"""The two ways to run a model's network on one stretch of frames: by torch, or exported, by ONNX Runtime."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from aaitk.errors import AaitkError
from aaitk.io.bundle import FORMAT_VERSION

if TYPE_CHECKING:
    from aaitk.nn.inverter import Inverter

METADATA_KEY = "aaitk"
INSTALL_EXPORT = "exported models need ONNX; run: pip install onnx onnxruntime"


class TorchRunner:
    def __init__(self, network: "Inverter") -> None:
        from aaitk.nn.frozen import freeze

        freeze(network)
        self.network = network
        self.encoder_limit = network.encoder.max_frames if network.encoder else None

    def __call__(self, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        import torch

        with torch.inference_mode():
            streams = {name: torch.from_numpy(values) for name, values in inputs.items()}
            outputs = self.network(streams)
        return {name: output.numpy() for name, output in outputs.items()}


class OnnxRunner:
    """Also holds the rest of the model, which the file carries as one metadata entry."""

    def __init__(self, path: Path) -> None:
        try:
            import onnxruntime
        except ImportError as error:
            raise AaitkError(f"{path}: {INSTALL_EXPORT}") from error
        if not path.is_file():
            raise AaitkError(f"there is no model file {path}; give the file that `aaitk export` wrote")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = thread_limit()
        options.add_session_config_entry("session.force_spinning_stop", "1")  # leave the cores to the front end
        options.enable_mem_pattern = False  # its plans are for one length, and lengths do not recur
        options.log_severity_level = 4  # failures reach the user as one line
        try:
            self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
            entry = json.loads(self._session.get_modelmeta().custom_metadata_map[METADATA_KEY])
        except Exception as error:  # ONNX Runtime's errors share no narrower class
            raise AaitkError(f"{path} is damaged, or is not from `aaitk export`; export the model again") from error
        if entry["format_version"] > FORMAT_VERSION:
            raise AaitkError(f"{path} has format {entry['format_version']}, from a newer aaitk; upgrade aaitk")
        self.description: dict[str, Any] = entry["description"]
        self.arrays = {name: np.array(values, dtype) for name, (dtype, values) in entry["arrays"].items()}
        self.encoder_limit: int | None = entry["encoder_limit"]
        self.int8: bool = entry["int8"]
        self._inputs = [each.name for each in self._session.get_inputs()]
        self._outputs = [each.name for each in self._session.get_outputs()]

    @staticmethod
    def metadata(
        description: Mapping[str, Any], arrays: Mapping[str, np.ndarray], encoder_limit: int | None, int8: bool
    ) -> dict[str, str]:
        """What an exported file must carry for this class to open it."""
        listed = {name: (array.dtype.name, array.tolist()) for name, array in arrays.items()}
        entry = {"description": description, "arrays": listed, "encoder_limit": encoder_limit, "int8": int8}
        return {METADATA_KEY: json.dumps({**entry, "format_version": FORMAT_VERSION}, sort_keys=True)}

    def __call__(self, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        outputs = self._session.run(None, {name: inputs[name] for name in self._inputs})
        return dict(zip(self._outputs, outputs, strict=True))


def thread_limit() -> int:
    """OMP_NUM_THREADS, as torch and numpy obey it; else 0, which leaves the choice to ONNX Runtime."""
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    return int(wanted) if wanted.isdecimal() else 0

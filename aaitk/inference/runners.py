"""The ways to run a model's network on a batch of windows: by torch, in numpy if it is causal, or by ONNX Runtime."""

import json
import os
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from aaitk.config.design import Design
from aaitk.errors import AaitkError, counted
from aaitk.inference.causal_network import CausalEnsemble, RunningSplice
from aaitk.inference.migration import MIGRATIONS
from aaitk.inference.plug_ins import SHIPPED_CORES
from aaitk.io.bundle import FORMAT_VERSION, migrated

if TYPE_CHECKING:
    from aaitk.nn.inverter import Inverter

METADATA_KEY = "aaitk"
# A protobuf may be continued by appending fields. These bytes open one more of ONNX's `metadata_props` (field 14, of
# 26 bytes): a key (field 1), and a value (field 2) of 8 bytes, which is the CRC-32 of all before it, in hexadecimal.
CHECKSUM_ENTRY = b"\x72\x1a\x0a\x0eaaitk_checksum\x12\x08"
CHECKSUM_BYTES = 8
BATCH_FRAMES, GPU_BATCH_FRAMES = 4000, 16000
RECURRENT_CORES = {"blstm", "lstm"}
WIDEST_BATCHED = 256  # on a CPU, a wider network with no recurrent layer is quickest on one window at a time
Arrays = Mapping[str, np.ndarray]  # one window's named inputs or outputs


class Runner(Protocol):
    batch_frames: int  # a batch holds at most so many, or else one window
    reads_ahead: bool  # whether the network leaves a core free for the next recording's front end

    def __call__(self, batch: Sequence[Arrays]) -> Sequence[Arrays]: ...


def checked_device(device: object) -> str:
    """The name of a device that torch has here. For the CPU, torch is not imported."""
    name = str(device).strip().lower()
    kind, _, number = name.partition(":")
    if kind not in ("cpu", "cuda", "mps") or not (number or "0").isdecimal():
        raise AaitkError(f"there is no device '{device}'; choose cpu, cuda (or cuda:N, counted from 0) or mps")
    if kind == "cpu":
        return kind
    import torch

    found = torch.cuda.device_count() if kind == "cuda" else int(torch.backends.mps.is_available())
    if int(number or 0) >= found:
        remedy = ", or install a build of torch for CUDA" if kind == "cuda" and not torch.version.cuda else ""
        raise AaitkError(
            f"cannot run on {name}: torch {torch.__version__} finds {counted(found, f'{kind} device')}; "
            f"choose the device {kind if found else 'cpu'}{remedy}"
        )
    return name


def can_batch(system: Design) -> bool:
    """A user's own core may not keep a batch's windows apart."""
    return SHIPPED_CORES.issuperset(system.cores)


def _batch_frames(system: Design, device: str) -> int:
    if not can_batch(system):
        return 0
    if device != "cpu":
        return GPU_BATCH_FRAMES
    if RECURRENT_CORES.intersection(system.cores):
        return BATCH_FRAMES
    return BATCH_FRAMES // 2 if all(each.width <= WIDEST_BATCHED for each in system.networks) else 0


class TorchRunner:
    def __init__(self, system: Design, network: "Inverter", device: str = "cpu") -> None:
        self.batch_frames, self.reads_ahead = _batch_frames(system, device), device != "cpu"
        self.network, self._device = network.freeze().to(device), device

    def __call__(self, batch: Sequence[Arrays]) -> Sequence[Arrays]:
        import torch

        from aaitk.nn.layout import Layout

        lengths = [len(inputs["features"]) for inputs in batch]
        packed = {name: torch.from_numpy(np.concatenate([inputs[name] for inputs in batch])) for name in batch[0]}
        try:
            with torch.inference_mode():
                streams = {name: values.to(self._device) for name, values in packed.items()}
                outputs = self.network(streams, Layout(lengths, self._device) if self.batch_frames else None)
        except torch.OutOfMemoryError as error:
            raise AaitkError(f"{self._device} is out of memory; free some of it, or choose the device cpu") from error
        parts = (values.cpu().split(lengths) for values in outputs.values())
        return [dict(zip(outputs, map(torch.Tensor.numpy, own), strict=True)) for own in zip(*parts, strict=True)]


class CausalRunner:
    """Spares a model that can stream the seconds that torch takes to import."""

    batch_frames, reads_ahead = 0, False

    def __init__(self, system: Design, weights: Mapping[str, np.ndarray]) -> None:
        self._system, self._weights = system, weights

    def __call__(self, batch: Sequence[Arrays]) -> Sequence[Arrays]:
        return list(map(self._run, batch))

    def _run(self, inputs: Arrays) -> Arrays:
        features, number, error_bars = inputs["features"], int(inputs["speakers"][0]), self._system.output.error_bars
        splice = RunningSplice(self._system.network.splice, features.shape[1])
        network = CausalEnsemble(self._system, self._weights, number - 1 if number else None, error_bars)
        outputs = network.push(np.concatenate([splice.push(features), splice.finish()]))
        if not error_bars:
            return {"trajectories": outputs}
        trajectories, log_deviations = np.hsplit(outputs, 2)
        return {"trajectories": trajectories, "deviations": np.exp(log_deviations)}


class OnnxRunner:
    """Also holds the rest of the model, which the file carries as one metadata entry."""

    batch_frames = 0

    def __init__(self, path: Path) -> None:
        import onnxruntime

        if not path.is_file():
            raise AaitkError(f"there is no model file {path}; give the file that `aaitk export` wrote")
        damaged = AaitkError(f"{path} is damaged, or is not from `aaitk export`; export the model again")
        is_intact = _matches_checksum(path)
        if is_intact is False:
            raise damaged
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, self.reads_ahead = thread_limit(), thread_limit() != 1
        options.add_session_config_entry("session.force_spinning_stop", "1")  # leave the cores to the front end
        options.enable_mem_pattern = False  # its plans are for one length, and lengths do not recur
        options.log_severity_level = 4  # failures reach the user as one line
        try:
            self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
            entry = json.loads(self._session.get_modelmeta().custom_metadata_map[METADATA_KEY])
        except Exception as error:  # ONNX Runtime's errors share no narrower class
            raise damaged from error
        self.description = migrated(path, entry["description"], entry["format_version"], MIGRATIONS)
        if not is_intact and entry["format_version"] > 1:  # the first format had no checksum
            raise damaged
        self.arrays = {name: np.array(values, dtype) for name, (dtype, values) in entry["arrays"].items()}
        self.int8: bool = entry["int8"]
        self._inputs = [each.name for each in self._session.get_inputs()]
        self._outputs = [each.name for each in self._session.get_outputs()]

    @staticmethod
    def metadata(description: Mapping[str, Any], arrays: Mapping[str, np.ndarray], int8: bool) -> dict[str, str]:
        """What an exported file must carry for this class to open it."""
        listed = {name: (array.dtype.name, array.tolist()) for name, array in arrays.items()}
        entry = {"description": description, "arrays": listed, "int8": int8}
        return {METADATA_KEY: json.dumps({**entry, "format_version": FORMAT_VERSION + len(MIGRATIONS)}, sort_keys=True)}

    def __call__(self, batch: Sequence[Arrays]) -> Sequence[Arrays]:
        runs = (self._session.run(None, {name: inputs[name] for name in self._inputs}) for inputs in batch)
        return [dict(zip(self._outputs, outputs, strict=True)) for outputs in runs]


def with_checksum(graph: bytes) -> bytes:
    return b"%b%b%08x" % (graph, CHECKSUM_ENTRY, zlib.crc32(CHECKSUM_ENTRY, zlib.crc32(graph)))


def _matches_checksum(path: Path) -> bool | None:
    """None if the file does not end in one."""
    content = path.read_bytes()
    if not content.endswith(CHECKSUM_ENTRY, 0, -CHECKSUM_BYTES):
        return None
    return content[-CHECKSUM_BYTES:] == b"%08x" % zlib.crc32(memoryview(content)[:-CHECKSUM_BYTES])


def thread_limit() -> int:
    """OMP_NUM_THREADS, as torch and numpy obey it; else 0, which leaves the choice to ONNX Runtime."""
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    return int(wanted) if wanted.isdecimal() else 0

"""ONNX graphs as bytes: a checksum at their end, and the library that runs them."""

import os
import sys
import zlib
from pathlib import Path
from typing import Any

# A protobuf may be continued by appending fields. These bytes open one more of ONNX's `metadata_props` (field 14, of
# 26 bytes): a key (field 1), and a value (field 2) of 8 bytes, which is the CRC-32 of all before it, in hexadecimal.
CHECKSUM_ENTRY = b"\x72\x1a\x0a\x0eaaitk_checksum\x12\x08"
CHECKSUM_BYTES = 8
NO_TELEMETRY = "ORT_DISABLE_TELEMETRY"
SPIN_MICROSECONDS = 200  # enough to bridge the gap between two products, and too little to hold up another program


def with_checksum(graph: bytes) -> bytes:
    return b"%b%b%08x" % (graph, CHECKSUM_ENTRY, zlib.crc32(CHECKSUM_ENTRY, zlib.crc32(graph)))


def matches_checksum(content: bytes) -> bool | None:
    """None if it does not end in one."""
    if not content.endswith(CHECKSUM_ENTRY, 0, -CHECKSUM_BYTES):
        return None
    return content[-CHECKSUM_BYTES:] == b"%08x" % zlib.crc32(memoryview(content)[:-CHECKSUM_BYTES])


def onnx_runtime() -> Any:
    """The module `onnxruntime`. It reports its use to its makers, unless it is told not to when first imported."""
    is_ours_to_set = "onnxruntime" not in sys.modules and NO_TELEMETRY not in os.environ
    if is_ours_to_set:
        os.environ[NO_TELEMETRY] = "1"
    try:
        import onnxruntime
    finally:
        if is_ours_to_set:
            os.environ.pop(NO_TELEMETRY, None)
    return onnxruntime


def open_session(graph: bytes, threads: int = 1, folded: Path | None = None) -> Any:
    """To run it on the CPU. `folded` is where to write it with its constants folded, in standard operators only."""
    runtime = onnx_runtime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.spin_duration_us", str(SPIN_MICROSECONDS))
    options.add_session_config_entry("session.force_spinning_stop", "1")  # and none at all between runs
    options.enable_mem_pattern = False  # its plans are for one length, and lengths do not recur
    options.log_severity_level = 4  # failures reach the user as one line
    if folded:
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(folded)
    return runtime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

"""ONNX graphs as bytes: a checksum at their end, and the library that runs them."""

import os
import sys
import zlib
from typing import Any

# A protobuf may be continued by appending fields. These bytes open one more of ONNX's `metadata_props` (field 14, of
# 26 bytes): a key (field 1), and a value (field 2) of 8 bytes, which is the CRC-32 of all before it, in hexadecimal.
CHECKSUM_ENTRY = b"\x72\x1a\x0a\x0eaaitk_checksum\x12\x08"
CHECKSUM_BYTES = 8
NO_TELEMETRY = "ORT_DISABLE_TELEMETRY"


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

"""What `aaitk export` writes: a graph that carries the rest of its model as one metadata entry."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from aaitk.errors import AaitkError
from aaitk.inference.graphs import Graph
from aaitk.inference.migration import MIGRATIONS
from aaitk.io.bundle import FORMAT_VERSION, migrated
from aaitk.io.onnx_graph import matches_checksum

EXPORTED_SUFFIX = ".onnx"
METADATA_KEY = "aaitk"


class Exported:
    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise AaitkError(f"there is no model file {path}; give the file that `aaitk export` wrote")
        damaged = AaitkError(f"{path} is damaged, or is not from `aaitk export`; export the model again")
        content = path.read_bytes()
        is_intact, self.graph = matches_checksum(content), Graph(content)
        if is_intact is False:
            raise damaged
        try:
            metadata = self.graph.session().get_modelmeta().custom_metadata_map
            entry = None if "channels" in metadata else json.loads(metadata[METADATA_KEY])
        except Exception as error:  # ONNX Runtime's errors share no narrower class
            raise damaged from error
        if entry is None:
            raise AaitkError(f"{path} is a standalone export, for other programs; give aaitk the model it came from")
        self.description = migrated(path, entry["description"], entry["format_version"], MIGRATIONS)
        if not is_intact and entry["format_version"] > 1:  # the first format had no checksum
            raise damaged
        self.arrays = {name: np.array(values, dtype) for name, (dtype, values) in entry["arrays"].items()}
        self.int8: bool = entry["int8"]

    @staticmethod
    def metadata(description: Mapping[str, Any], arrays: Mapping[str, np.ndarray], int8: bool) -> dict[str, str]:
        """What a file must carry for this class to open it."""
        listed = {name: (array.dtype.name, array.tolist()) for name, array in arrays.items()}
        entry = {"description": description, "arrays": listed, "int8": int8}
        return {METADATA_KEY: json.dumps({**entry, "format_version": FORMAT_VERSION + len(MIGRATIONS)}, sort_keys=True)}

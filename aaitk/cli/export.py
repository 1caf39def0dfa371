"""Write a model as one ONNX file, which starts faster and runs without torch.

aaitk export exp/fast/model.safetensors fast.onnx
aaitk invert fast.onnx take.wav --out out
"""

import argparse
import logging
from pathlib import Path

from aaitk.inference.export import export_model
from aaitk.inference.model import Model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a model.safetensors that needs audio alone")
    parser.add_argument("out", type=Path, metavar="OUT.onnx")
    parser.add_argument("--int8", action="store_true", help="8-bit weights: smaller and faster, slightly less exact")


def run(args: argparse.Namespace) -> None:
    export_model(Model.load(args.model), args.out, args.int8)
    logging.getLogger(__name__).info("Wrote %s (%.1f MB)", args.out, args.out.stat().st_size / 1e6)

"""Write a model as one ONNX file, which runs without torch.

    aaitk export exp/fast/model.safetensors fast.onnx
    aaitk invert fast.onnx take.wav --out out

An export starts sooner, and runs on the CPU only.
"""

import argparse
import logging
from pathlib import Path

from aaitk.cli import add_model, add_overwrite
from aaitk.inference.export import export_model
from aaitk.inference.lookup import find_model
from aaitk.inference.model import Model
from aaitk.io.overwrite import guarded


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("out", type=Path, metavar="OUT.onnx", help="the file to write")
    parser.add_argument("--int8", action="store_true", help="8-bit weights: smaller and faster, slightly less exact")
    add_overwrite(parser)


def run(args: argparse.Namespace) -> None:
    model_file = find_model(args.model)
    with guarded("export", [args.out], [model_file], overwrite=args.overwrite):
        export_model(Model.load(model_file), args.out, args.int8)
    logging.getLogger(__name__).info("Wrote %s (%.1f MB)", args.out, args.out.stat().st_size / 1e6)

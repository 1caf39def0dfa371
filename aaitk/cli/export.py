"""Write a model as one ONNX file, which runs without torch.

    aaitk export exp/fast/model.safetensors fast.onnx
    aaitk export mini mini.onnx --standalone

aaitk runs the first kind, and starts sooner with it. The second needs no aaitk: samples go in, millimetres come out.
"""

import argparse
from pathlib import Path

from aaitk.cli import Plan, add, add_shared
from aaitk.errors import logger
from aaitk.inference.lookup import find_model
from aaitk.inference.model import TrainedModel
from aaitk.inference.model_file import export_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_shared(parser, "MODEL")
    add(parser, "OUT.onnx", "the file to write", dest="out", type=Path)
    add(parser, "--int8", "8-bit weights: smaller and faster, slightly less exact")
    add(parser, "--standalone", "for any program that has ONNX Runtime")
    add_shared(parser, "--speaker", "--mouth", "--overwrite")


def plan(args: argparse.Namespace) -> Plan:
    return Plan([args.out], [find_model(args.model)])


def run(args: argparse.Namespace) -> None:
    model = TrainedModel.load(find_model(args.model))
    export_model(model, args.out, args.int8, args.standalone, args.speaker, args.mouth)
    logger.info("Wrote %s (%.1f MB)", args.out, args.out.stat().st_size / 1e6)

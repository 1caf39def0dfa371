"""Fit a model to a new speaker, from a minute of their audio and EMA.

    aaitk adapt general anna/ --out anna.safetensors

The new model gives positions in that speaker's own mouth. It is scored before and after, on recordings held out.
"""

import argparse

from aaitk.cli import add, add_shared, call
from aaitk.cli._ema_options import add_reading_options, reader_from
from aaitk.pipeline.adaptation import adapt, model_file


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_shared(parser, "MODEL")
    add(parser, "DATA", "a data directory, or a folder of audio files with their EMA", dest="recordings")
    add(parser, "--out FILE", "the new model, such as anna.safetensors", required=True)
    add(parser, "--speaker NAME", "which speaker of the data directory to use; for a folder, the name to give them")
    add(parser, "--palate FILE", "a trace of it, to learn constrictions from (default: the data directory's)")
    add_shared(parser, "--channel", "--palate-sensor", "--overwrite", "--device")
    add_reading_options(parser, compact=True)


def run(args: argparse.Namespace) -> None:
    from aaitk.training.workers import tuned_for_training  # torch takes seconds to import

    out = model_file(args.out)
    with tuned_for_training():
        model = call(adapt, args, ema=reader_from(args))
    for name, score in model.card.scores.items():
        print(f"{name:<6}  RMSE {score.rmse:.2f} mm  PCC {score.pcc:.3f}  ({score.conditions})")
    print(f"Wrote {out}. Use it with: aaitk invert {out} AUDIO --speaker {model.speakers[0]} --out DIR")

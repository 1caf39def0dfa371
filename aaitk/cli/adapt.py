"""Fit a trained model to a new speaker, from a minute or so of their audio and EMA.

DATA is a data directory, or a folder of audio files that each have a CSV of the same name from `aaitk convert`.
The new model gives that speaker's own millimetres.
"""

import argparse
from pathlib import Path

from aaitk.cli import add_model
from aaitk.errors import AaitkError
from aaitk.inference.lookup import find_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("data", metavar="DATA", type=Path)
    parser.add_argument(
        "--out", metavar="FILE", type=Path, required=True, help="the new model, such as anna.safetensors"
    )
    parser.add_argument("--speaker", help="which speaker of a data directory, or what to call the folder's")


def run(args: argparse.Namespace) -> None:
    from aaitk.corpora.one_speaker import read_speaker
    from aaitk.inference.card import Source
    from aaitk.inference.model import EXPORTED_SUFFIX, Model
    from aaitk.nn.fast.process import tuned_for_training
    from aaitk.training.adaptation import adapt

    model_file = find_model(args.model)
    out = args.out / "model.safetensors" if args.out.is_dir() or not args.out.suffix else args.out
    if out.resolve() == model_file.resolve():
        raise AaitkError(f"{out} is the model to start from; give --out another name")
    if out.suffix.lower() == EXPORTED_SUFFIX:
        raise AaitkError(f"{out} would not be an ONNX file; end --out in .safetensors, then run aaitk export")
    model = Model.load(model_file)
    speaker, corpus, recordings = read_speaker(args.data, args.speaker)
    source = Source(
        corpus=corpus.name, language=corpus.language, synthetic=corpus.synthetic, utterances=len(recordings)
    )
    with tuned_for_training():
        adapt(model, speaker, recordings, source, corpus.origin_at_incisors).save(out)
    print(f"Wrote {out}. Use it with: aaitk invert {out} AUDIO --speaker {speaker} --out DIR")

"""Fit a model to a new speaker, from a minute of their audio and EMA.

    aaitk adapt general anna/ --out anna.safetensors

The new model gives positions in that speaker's own mouth.
"""

import argparse
from pathlib import Path

from aaitk.cli import add_channel, add_device, add_model, add_overwrite
from aaitk.data.tables import scope
from aaitk.errors import AaitkError
from aaitk.inference.lookup import find_model
from aaitk.io.overwrite import channel_sources, guarded
from aaitk.io.streams import named_files
from aaitk.io.table import read_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument(
        "data",
        metavar="DATA",
        type=Path,
        help="a data directory; or a folder of audio files, each with a CSV of the same name from `aaitk convert`",
    )
    parser.add_argument(
        "--out", metavar="FILE", type=Path, required=True, help="the new model, such as anna.safetensors"
    )
    parser.add_argument(
        "--speaker",
        metavar="NAME",
        help="which speaker of the data directory to use; for a folder, the name to give the speaker",
    )
    add_channel(parser)
    parser.add_argument(
        "--palate",
        type=Path,
        metavar="FILE",
        help="a trace of the palate, to learn constrictions from (default: the data directory's)",
    )
    add_overwrite(parser)
    add_device(parser)


def run(args: argparse.Namespace) -> None:
    from aaitk.data.directory import DataDir
    from aaitk.data.ema import stored_palate
    from aaitk.ema.palate import read_palate
    from aaitk.inference.card import Source
    from aaitk.inference.exported import EXPORTED_SUFFIX
    from aaitk.inference.model import Model
    from aaitk.training.adaptation import adapt
    from aaitk.training.one_speaker import read_speaker
    from aaitk.training.process import tuned_for_training

    model_file = find_model(args.model)
    out = args.out / "model.safetensors" if args.out.is_dir() or not args.out.suffix else args.out
    if out.suffix.lower() == EXPORTED_SUFFIX:
        raise AaitkError(f"{out} would not be an ONNX file; end --out in .safetensors, then run aaitk export")
    sources = [args.data, args.speaker] if args.speaker and (args.data / "utt2spk").is_file() else [args.data]
    sources += channel_sources(args.channel)
    reads = [model_file, args.palate, *_files_of(args.data)]
    with guarded("adapt", [out], sources, reads=reads, overwrite=args.overwrite):
        model = Model.load(model_file, args.device)
        speaker, corpus, recordings = read_speaker(args.data, args.speaker, args.channel)
        source = Source(
            corpus=corpus.name, language=corpus.language, synthetic=corpus.synthetic, utterances=len(recordings)
        )
        palate = None
        if (args.data / "utt2spk").is_file():
            data = DataDir.load(args.data)
            source, palate = source.with_ema_of(data, [speaker]), stored_palate(data, speaker)
        if args.palate:
            palate = read_palate(args.palate, (track for _, track in recordings.values()))
        with tuned_for_training():
            adapt(model, speaker, recordings, source, corpus.origin_at_incisors, palate=palate).save(out)
    print(f"Wrote {out}. Use it with: aaitk invert {out} AUDIO --speaker {speaker} --out DIR")


def _files_of(folder: Path) -> list[Path]:
    """The recordings and tables in it, and the files that its tables name."""
    from aaitk.audio.reading import AUDIO_SUFFIXES

    own = [path for path in folder.glob("*") if scope(path.name) or path.suffix.lower() in (*AUDIO_SUFFIXES, ".csv")]
    tables = [read_table(path) for path in own if path.name in ("wav.scp", "ema.scp")]
    return own + [file for table in tables for location in table.values() for file in named_files(location)]

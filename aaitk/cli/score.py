"""Score predictions, or a model, against measured EMA.

    aaitk score predicted/ ema/ --out scores.json
    aaitk score sparc/ ema/ --channels sparc --out sparc.json
    aaitk score general data/test --out general.json
    aaitk score predicted/ --labels phones.ctm --utt2spk talkers.csv

Recordings are matched by name. RMSE is given only for millimetres in the talker's own mouth. With labels and no
EMA, the score is how well the predictions tell phones apart (ABX). `aaitk compare` takes the JSON files.
See docs/scoring.md.
"""

import argparse
from dataclasses import fields, replace
from pathlib import Path

from aaitk.cli import Plan, add_channel, add_device, add_overwrite, add_utt2spk
from aaitk.cli._ema_options import add_reading_options, reader_from
from aaitk.io.atomic import is_stream, write_text
from aaitk.measures.gestures import PLACES
from aaitk.scoring.results import assessment_text
from aaitk.scoring.scorer import RMSE_CHOICES, Scorer, Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "predicted", metavar="PREDICTED", help="a file, folder or data directory of trajectories; or a MODEL"
    )
    parser.add_argument(
        "measured",
        metavar="MEASURED",
        nargs="?",
        help="a file, folder or data directory of EMA; for a MODEL, also of audio",
    )
    parser.add_argument("--out", type=Path, metavar="FILE", help="write all the scores to this JSON file")
    add_overwrite(parser)
    add_utt2spk(parser)
    add_reading_options(parser, compact=True)
    how = parser.add_argument_group("how to score")
    how.add_argument(
        "--rmse",
        choices=RMSE_CHOICES,
        default=Settings.rmse,
        help="when to give RMSE (default: auto, when both sides are in the same mouth)",
    )
    how.add_argument(
        "--mean-of",
        default=(),
        metavar="TT_x,TT_y",
        help="the channels to average over (default: x and y of the tongue, lips and jaw)",
    )
    how.add_argument(
        "--lowpass",
        type=float,
        default=Settings.lowpass,
        metavar="HZ",
        help="the cutoff of the filter that smooths the EMA; 0 for no filter (default: 10)",
    )
    bare = parser.add_argument_group(
        "for .npy files and archives that another program wrote",
        "Also give --rate HZ, and --forward -x if the predictions' x points backward. Together with --up, "
        "--forward is an axis of the EMA.",
    )
    bare.add_argument("--channels", metavar="TT_x,TT_y,...|sparc", help="a name for each column, or a file of them")
    bare.add_argument("--start", type=float, metavar="SECONDS", help="the first frame's time (default: 0.0125)")
    abx = parser.add_argument_group("ABX by place of articulation, which needs no EMA")
    abx.add_argument("--labels", type=Path, metavar="PATH", help="a CTM file, TextGrids, or a data directory")
    abx.add_argument("--tier", metavar="NAME", help="the TextGrids' tier (default: the phone tier)")
    abx.add_argument("--alphabet", type=str.lower, choices=PLACES, help="the labels' alphabet (default: detected)")
    model = parser.add_argument_group("for a MODEL")
    model.add_argument("--audio", type=Path, metavar="DIR", help="where the audio is (default: in MEASURED)")
    model.add_argument(
        "--speaker", metavar="NAME", help="who spoke in all the recordings, if the model was trained on them"
    )
    model.add_argument(
        "--spoil",
        type=Path,
        metavar="DIR",
        help="also score in noise, in a room and at 8 kHz; babble is mixed from the speech in DIR",
    )
    add_channel(model)
    add_device(parser)


def plan(args: argparse.Namespace) -> Plan:
    named = filter(None, (args.predicted, args.measured))
    return Plan(
        [args.out], [Path(each) if Path(each).exists() else each for each in named], [args.utt2spk, args.labels]
    )


def run(args: argparse.Namespace) -> int:
    # Two options may be about either side.
    ema = reader_from(argparse.Namespace(**vars(args) | {"rate": None, "forward": args.up and args.forward}))
    ema = replace(ema, rate=args.rate) if ema and not args.channels else ema
    given = vars(args) | {"ema": ema, "forward": None if args.up else args.forward}
    settings = Settings(**{field.name: given[field.name] for field in fields(Settings)})
    result = Scorer(args.predicted, args.measured, settings).run()
    if args.out:
        write_text(args.out, result.model_dump_json(indent=2) + "\n")
    if not (args.out and is_stream(args.out)):
        print(assessment_text(result))
    return int(bool(result.left_out))

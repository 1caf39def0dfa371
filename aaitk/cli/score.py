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
from dataclasses import replace
from pathlib import Path

from aaitk.cli import Plan, add, add_shared, call
from aaitk.cli._ema_options import add_reading_options, reader_from
from aaitk.io.atomic import is_stream, write_text
from aaitk.measures.gestures import PLACES
from aaitk.scoring.results import assessment_lines
from aaitk.scoring.scorer import RMSE_CHOICES, Scorer, Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add(parser, "PREDICTED", "a file, folder or data directory of trajectories; or a MODEL")
    add(parser, "MEASURED", "a file, folder or data directory of EMA; for a MODEL, also of audio", nargs="?")
    add(parser, "--out FILE", "write all the scores to this JSON file")
    add_shared(parser, "--utt2spk", "--overwrite", "--device")
    add_reading_options(parser, compact=True)
    how = parser.add_argument_group("how to score")
    add(how, "--rmse", "when to give it; auto is when both sides are in the same mouth", "auto", choices=RMSE_CHOICES)
    add(how, "--mean-of TT_x,TT_y", "the channels to average over (default: x and y of the tongue, lips and jaw)", ())
    add(how, "--lowpass HZ", "the cutoff of the filter that smooths the EMA; 0 for no filter", Settings.lowpass)
    bare = parser.add_argument_group(
        "for .npy files and archives that another program wrote",
        "Also give --rate HZ, and --forward -x if the predictions' x points backward. Together with --up, "
        "--forward is an axis of the EMA.",
    )
    add(bare, "--channels TT_x,TT_y,...|sparc", "a name for each column, or a file of them")
    add(bare, "--start SECONDS", "the first frame's time (default: 0.0125)")
    abx = parser.add_argument_group("ABX by place of articulation, which needs no EMA")
    add(abx, "--labels PATH", "a CTM file, TextGrids, or a data directory")
    add(abx, "--tier NAME", "the TextGrids' tier (default: the phone tier)")
    add(abx, "--alphabet", "the labels' alphabet (default: detected)", choices=PLACES)
    model = parser.add_argument_group("for a MODEL")
    add(model, "--audio DIR", "where the audio is (default: in MEASURED)")
    add(model, "--speaker NAME", "who spoke in all the recordings, if the model was trained on them")
    add(model, "--spoil DIR", "also score in noise, in a room and at 8 kHz; babble is mixed from the speech in DIR")
    add_shared(model, "--channel")


def plan(args: argparse.Namespace) -> Plan:
    sources = [Path(each) if Path(each).exists() else each for each in (args.predicted, args.measured) if each]
    return Plan([args.out], sources, [args.utt2spk, args.labels])


def run(args: argparse.Namespace) -> int:
    # Two options may be about either side.
    ema = reader_from(argparse.Namespace(**vars(args) | {"rate": None, "forward": args.up and args.forward}))
    ema = replace(ema, rate=args.rate) if ema and not args.channels else ema
    settings = call(Settings, args, ema=ema, forward=None if args.up else args.forward)
    result = Scorer(args.predicted, args.measured, settings).run()
    if args.out:
        write_text(args.out, result.model_dump_json(indent=2) + "\n")
    if not (args.out and is_stream(args.out)):
        print(*assessment_lines(result), sep="\n")
    return int(bool(result.left_out))

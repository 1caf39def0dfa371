"""The options that say how to find gestures, which `aaitk measure` and `aaitk view` share."""

import argparse
from dataclasses import fields

from aaitk.ema.palate import ENVELOPE
from aaitk.measures.gestures import PLACES
from aaitk.measures.settings import SPEEDS, Settings


def add_gesture_options(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--tier", action="append", metavar="NAME", help="a tier of tokens; repeatable (default: each talker's phones)"
    )
    parser.add_argument(
        "--gesture",
        dest="gestures",
        action="append",
        default=[],
        metavar="p,b,m=LA:min",
        help="for these labels, find this signal's min or max; repeatable (default: by each consonant's place)",
    )
    parser.add_argument("--alphabet", type=str.lower, choices=PLACES, help="the labels' alphabet (default: detected)")
    parser.add_argument(
        "--speed",
        choices=SPEEDS,
        default=Settings.speed,
        help="set landmarks by the speed of the gesture's signal (the default), or of its sensor in the plane",
    )
    parser.add_argument(
        "--threshold",
        type=float,
        default=Settings.threshold,
        metavar="SHARE",
        help="a movement starts and ends at this share of its peak speed (default: %(default)s)",
    )
    parser.add_argument(
        "--lowpass",
        type=float,
        default=Settings.lowpass,
        metavar="HZ",
        help="the smoothing filter's cutoff; 0 for no filter (default: %(default)g)",
    )
    parser.add_argument(
        "--palate",
        metavar=f"FILE|DIR|{ENVELOPE}",
        help="add constrictions, from a trace, a folder of each talker's trace, or the tongue's highest reach",
    )
    parser.add_argument(
        "--palate-sensor", metavar="NAME|N", help="the sensor or channel that was drawn along the palate (default: TT)"
    )


def settings_from(args: argparse.Namespace) -> Settings:
    return Settings(**{each.name: getattr(args, each.name) for each in fields(Settings) if each.name in args})

"""The options that say how to find gestures, which `aaitk measure` and `aaitk view` share."""

import argparse
from dataclasses import fields

from aaitk.cli import add
from aaitk.ema.palate import ENVELOPE
from aaitk.measures.gestures import PLACES
from aaitk.measures.settings import SPEEDS, Settings


def add_gesture_options(parser: argparse._ActionsContainer) -> None:
    add(parser, "--tier NAME...", "a tier of tokens (default: each talker's phones)")
    add(
        parser,
        "--gesture p,b,m=LA:min...",
        "for these labels, find this signal's min or max (default: by each consonant's place)",
        [],
        dest="gestures",
    )
    add(parser, "--alphabet", "the labels' alphabet (default: detected)", choices=PLACES)
    add(
        parser,
        "--speed",
        "set landmarks by the speed of the gesture's signal, or of its sensor in the plane",
        Settings.speed,
        choices=SPEEDS,
    )
    add(
        parser,
        "--threshold SHARE",
        "a movement starts and ends at this share of its peak speed",
        Settings.threshold,
        type=float,
    )
    add(parser, "--lowpass HZ", "the smoothing filter's cutoff; 0 for no filter", Settings.lowpass)
    add(
        parser,
        f"--palate FILE|DIR|{ENVELOPE}",
        "add constrictions, from a trace, a folder of each talker's trace, or the tongue's highest reach",
    )
    add(parser, "--palate-sensor NAME|N", "the sensor or channel that was drawn along the palate (default: TT)")


def settings_from(args: argparse.Namespace) -> Settings:
    return Settings(**{each.name: getattr(args, each.name) for each in fields(Settings) if each.name in args})

"""The options that say how to read EMA files, how to hold the head still, and how to find gestures."""

import argparse
import re
from dataclasses import fields
from typing import Any, get_args

from aaitk.cli import add, add_shared, words
from aaitk.config.ema_layout import Axis, Unit
from aaitk.ema.reader import BY_DEVICE, NO_REFERENCE, EmaReader
from aaitk.errors import AaitkError, option


def add_reading_options(parser: argparse.ArgumentParser, compact: bool = False) -> None:
    """With `compact`, the help shows only `--sensors`, and points to that of `convert` for the rest."""
    parser._negative_number_matcher = re.compile(r"-([xyz]|[\d.]+)$")  # `--forward -x` is a value, not an option
    more = "; the other options of `aaitk convert` for reading EMA work here too" * compact
    add(parser, "--sensors TT=7,UL=8", f"each sensor's number, from 1, or its name in the file (default: all){more}")

    layout = parser.add_argument_group("what the file holds, if it does not say so itself")
    add(layout, "--rate HZ", "samples a second")
    add(layout, "--unit", "the unit of the positions", choices=get_args(Unit))
    add(layout, "--forward", "the file's axis that points out of the mouth", choices=get_args(Axis))
    add(layout, "--up", "the file's axis that points up", choices=get_args(Axis))
    add(layout, "--columns N", "how many values each sensor has, in a matrix without a header")

    head = parser.add_argument_group("head correction, for raw recordings")
    others = f"`{BY_DEVICE}`, if the device has removed head movement; or `{NO_REFERENCE}`, to accept it"
    add(head, "--reference 1,2,3", f"three or more sensors on the skull, by channel or by name; or {others}")
    add(head, "--rest FILE", "hold the head as in this sweep (default: the first)")
    add(head, "--bite-plate FILE", "a sweep with a bite plate, which sets the axes and the origin")
    add(head, "--plate-sensors front=10,left=11,right=12", "the channels of the plate's sensors")
    add(head, "--plate-offset MM", "how far the plate's front sensor is in front of the incisors (default: 0)")
    for action in (*layout._group_actions, *head._group_actions) if compact else ():
        action.help = argparse.SUPPRESS


def add_gesture_options(how: argparse._ActionsContainer) -> None:
    from aaitk.measures.gestures import PLACES  # the commands that only read EMA start sooner without these
    from aaitk.measures.settings import SPEEDS, Settings

    add(how, "--tier NAME...", "a tier of tokens (default: each talker's phones)")
    add(how, "--gesture p,b,m=LA:min...", "the gesture of these labels (default: by place)", [], dest="gestures")
    add(how, "--alphabet", "the labels' alphabet (default: detected)", choices=PLACES)
    add(how, "--speed", "that of the gesture's signal, or of its sensor in the plane", Settings.speed, choices=SPEEDS)
    add(how, "--threshold SHARE", "of a movement's peak speed, at its start and end", Settings.threshold, type=float)
    add(how, "--lowpass HZ", "the filter's cutoff; 0 for none (default: 20, or 8 for mini, and none after clean's)")
    add_shared(how, "--palate", "--palate-sensor")


def reader_from(args: argparse.Namespace) -> EmaReader:
    given: dict[str, Any] = {each.name: getattr(args, each.name) for each in fields(EmaReader)}
    given |= {name: _pairs(option(name), given[name]) or None for name in ("sensors", "plate_sensors")}
    if args.reference and args.reference not in (BY_DEVICE, NO_REFERENCE):
        given["reference"] = words(args.reference)
    return EmaReader(**given)


def _pairs(flag: str, text: str | None) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for item in filter(None, map(str.strip, (text or "").split(","))):
        name, equals, source = (part.strip() for part in item.partition("="))
        if name in pairs or not name or (equals and not source):
            raise AaitkError(f"{flag}: cannot use {item!r}; give each name once, as NAME=CHANNEL, with commas between")
        pairs[name] = source or name
    return pairs

"""The options that say how to find gestures, which `aaitk measure` and `aaitk view` share."""

import argparse

from aaitk.cli import add, add_shared
from aaitk.measures.gestures import PLACES
from aaitk.measures.settings import SPEEDS, Settings


def add_gesture_options(how: argparse._ActionsContainer) -> None:
    add(how, "--tier NAME...", "a tier of tokens (default: each talker's phones)")
    add(how, "--gesture p,b,m=LA:min...", "the gesture of these labels (default: by place)", [], dest="gestures")
    add(how, "--alphabet", "the labels' alphabet (default: detected)", choices=PLACES)
    add(how, "--speed", "that of the gesture's signal, or of its sensor in the plane", Settings.speed, choices=SPEEDS)
    add(how, "--threshold SHARE", "of a movement's peak speed, at its start and end", Settings.threshold, type=float)
    add(how, "--lowpass HZ", "the filter's cutoff; 0 for none (default: 20, or 8 for mini, and none after clean's)")
    add_shared(how, "--palate", "--palate-sensor")

"""Invert live audio, from a microphone or from standard input.

    aaitk stream --page
    sox -q --buffer 640 -d -t raw -r 16000 -c 1 -b 16 -e signed -L - | aaitk stream

With --page, a mouth in the browser moves as you speak. Otherwise standard input is one channel of 16-bit little-endian
samples, raw or as a wav. Each CSV row is then written as soon as it is known.
The model must be causal, as mini and those from --conf streaming are.
"""

import argparse
import sys
import threading
from collections.abc import Iterator
from io import BufferedIOBase
from typing import cast

import numpy as np

from aaitk.audio.live import LiveAudio
from aaitk.cli import add, add_shared
from aaitk.dsp.clock import SAMPLE_RATE
from aaitk.errors import AaitkError, about, logger
from aaitk.inference.lookup import find_model
from aaitk.inference.model import TrainedModel
from aaitk.inference.streaming import NAME, Frames, Stream
from aaitk.io.columns import csv_blocks
from aaitk.io.trajectory_files import as_columns
from aaitk.trajectories import column_names


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add(parser, "MODEL", "a model file, or hf://OWNER/NAME", "mini", nargs="?")
    add(parser, "--rate HZ", f"the sample rate of raw input (default: {SAMPLE_RATE})", type=int)
    add_shared(parser, "--speaker", "--mouth", "--error-bars")
    add(parser, "--device", "a stream always runs on the CPU", choices=["cpu"])
    page = parser.add_argument_group("the live page")
    add(page, "--page", "open the page in a browser, which supplies the microphone")
    add(page, "--port N", "serve it on this port, to this computer only (default: any free port)")
    add(page, "--no-browser", "only print the page's address")


def run(args: argparse.Namespace) -> None:
    if not args.page and (args.port is not None or args.no_browser):
        raise AaitkError("--port and --no-browser are about the live page; add --page")
    if args.page and args.rate is not None:
        raise AaitkError("--rate is about standard input, and the page knows its microphone's; leave it out")
    model = TrainedModel.load(find_model(args.model))
    with about(args.model):
        stream = Stream(model, args.speaker, args.mouth, SAMPLE_RATE if args.rate is None else args.rate)
    model.card.check_use(args.model, seen=bool(args.speaker), error_bars=args.error_bars)
    if args.error_bars:
        model.card.check_error_bars(stream.flaw, NAME)
    model.card.warn_of_limits()
    if args.page:
        _serve_page(model, args)
        return
    if sys.stdin.isatty():
        raise AaitkError("standard input is a terminal; add --page to use the microphone, or pipe raw audio in")
    audio = LiveAudio(cast(BufferedIOBase, sys.stdin.buffer), "standard input")
    if audio.rate and args.rate not in (None, audio.rate):
        raise AaitkError(f"standard input is a wav at {audio.rate} Hz; leave out --rate")
    stream = Stream(model, args.speaker, args.mouth, audio.rate) if audio.rate else stream
    logger.info("Mouth: %s. Each row needs %.1f ms of audio after its time", stream.mouth, 1000 * stream.look_ahead)
    _write_rows(stream, audio, args.error_bars)


def _serve_page(model: TrainedModel, args: argparse.Namespace) -> None:
    import webbrowser

    from aaitk.report.live import LiveMouth, LiveServer

    mouth = LiveMouth(model, args.model, args.speaker, args.mouth, args.error_bars)
    with LiveServer(mouth, args.port or 0) as server:
        logger.info("The live page is at this address until you press Ctrl+C:")
        print(server.address, flush=True)
        if not args.no_browser:  # some browsers' commands return only when they are closed
            threading.Thread(target=webbrowser.open, args=[server.invitation], daemon=True).start()
        server.serve_forever()


def _write_rows(stream: Stream, audio: LiveAudio, error_bars: bool) -> None:
    names = column_names(stream.channels, error_bars)
    print(b"".join(csv_blocks(as_columns(np.empty(0), np.empty((0, len(names))), names))).decode(), end="", flush=True)
    rows = 0
    for frames in _frames(stream, audio):
        bars = [frames.deviations] if error_bars and frames.deviations is not None else []
        table = as_columns(frames.times, np.hstack([frames.values, *bars]), names)
        print(b"".join(csv_blocks(table, header=False)).decode(), end="", flush=True)
        rows += len(frames)
    if not rows:
        raise AaitkError("standard input held less than one 25 ms frame of audio; check the command that feeds it")


def _frames(stream: Stream, audio: LiveAudio) -> Iterator[Frames]:
    yield from map(stream.push, audio)
    yield stream.finish()

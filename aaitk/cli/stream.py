"""Turn live audio on standard input into CSV rows on standard output.

    sox -q --buffer 640 -d -t raw -r 16000 -c 1 -b 16 -e signed -L - | aaitk stream mini

The audio is raw PCM: one channel of 16-bit little-endian samples, with no header. Each row is written as soon as
it is known. The model must be causal, as mini and those from --conf streaming are.
"""

import argparse
import logging
import sys
from collections.abc import Iterator
from io import BufferedIOBase
from typing import cast

import numpy as np

from aaitk.cli import add_model
from aaitk.dsp.clock import SAMPLE_RATE
from aaitk.errors import AaitkError, about
from aaitk.inference.lookup import find_model
from aaitk.inference.model import Model
from aaitk.inference.streaming import NAME, Frames, Stream
from aaitk.io.trajectory_files import write_header, write_rows
from aaitk.trajectories import column_names

logger = logging.getLogger(__name__)

SAMPLE = np.dtype("<i2")
READ_BYTES = 65536  # at most; a read takes whatever has arrived
FILE_MARKS = (b"RIFF", b"RF64", b"FORM", b"fLaC", b"OggS", b"NIST")
MARK_BYTES = 4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("--rate", type=int, default=SAMPLE_RATE, help="of the audio, in Hz (default: %(default)s)")
    parser.add_argument("--speaker", metavar="NAME", help="a speaker that the model was trained on (default: unknown)")
    parser.add_argument("--mouth", metavar="NAME", help="whose millimetres (default: --speaker's, or the average)")
    parser.add_argument("--error-bars", action="store_true", help="add a standard deviation, <channel>_sd, for each")


def run(args: argparse.Namespace) -> None:
    model = Model.load(find_model(args.model))
    with about(args.model):
        stream = Stream(model, args.speaker, args.mouth, args.rate)
    model.card.check_use(args.model, seen=bool(args.speaker), error_bars=args.error_bars)
    if args.error_bars:
        model.card.check_error_bars(stream.flaw, NAME)
    model.card.warn_if_synthetic()
    if sys.stdin.isatty():
        raise AaitkError("standard input is a terminal; pipe raw audio in, as `aaitk stream --help` shows")
    logger.info("Mouth: %s. Each row needs %.1f ms of audio after its time", stream.mouth, 1000 * stream.look_ahead)
    _write_rows(stream, args.error_bars)


def _write_rows(stream: Stream, error_bars: bool) -> None:
    write_header(sys.stdout, column_names(stream.channels, error_bars))
    sys.stdout.flush()
    rows = 0
    for frames in _frames(stream, cast(BufferedIOBase, sys.stdin.buffer)):
        bars = [frames.deviations] if error_bars and frames.deviations is not None else []
        write_rows(sys.stdout, frames.times, np.hstack([frames.values, *bars]))
        sys.stdout.flush()
        rows += len(frames)
    if not rows:
        raise AaitkError("standard input held less than one 25 ms frame of audio; check the command that feeds it")


def _frames(stream: Stream, source: BufferedIOBase) -> Iterator[Frames]:
    pending = source.read(MARK_BYTES)
    if pending.startswith(FILE_MARKS):
        raise AaitkError("standard input is an audio file, not raw PCM; drop its header, or use `aaitk invert`")
    while received := source.read1(READ_BYTES):
        pending += received
        samples = np.frombuffer(pending, SAMPLE, len(pending) // SAMPLE.itemsize)
        pending = pending[samples.nbytes :]
        yield stream.push(samples)
    yield stream.finish()
    if len(pending) % SAMPLE.itemsize:
        logger.warning("Standard input ended in the middle of a sample; check that it is 16-bit PCM")

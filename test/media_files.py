"""Compressed audio and videos, made with FFmpeg's encoders."""

from fractions import Fraction

import av
import numpy as np
import soxr

PICTURE_RATE = 10


def encode(path, pieces, codec, rate=48000, picture=0, options=None, tracks=1):
    """`pieces` is 16 kHz (samples,) or (samples, channels), or some of those by their start in seconds.

    `picture` is the seconds of video.
    """
    pieces = pieces if isinstance(pieces, dict) else {0: pieces}
    layout = {1: "mono", 2: "stereo", 6: "5.1", 8: "7.1"}[np.c_[next(iter(pieces.values()))].shape[1]]
    with av.open(str(path), "w", options=options) as file:
        video = file.add_stream("libvpx" if path.suffix == ".webm" else "mpeg4", PICTURE_RATE) if picture else None
        if video:
            video.width = video.height = 16
        sounds = [
            file.add_stream(codec, rate, {"strict": "experimental"}, layout=layout, bit_rate=64000)
            for _ in range(tracks)
        ]
        packets = []
        for start, samples in pieces.items():
            samples = soxr.resample(np.c_[samples].astype(np.float32), 16000, rate)
            for first in range(0, len(samples), 1024):
                for sound in sounds:
                    frame = av.AudioFrame.from_ndarray(samples[first : first + 1024].reshape(1, -1), "flt", layout)
                    frame.rate, frame.time_base, frame.pts = rate, Fraction(1, rate), round(start * rate) + first
                    packets += sound.encode(frame)
        for number in range(round(picture * PICTURE_RATE)):
            frame = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))
            frame.pts = number
            packets += video.encode(frame)
        for stream in file.streams:
            packets += stream.encode(None)
        file.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path


def lag(samples, original):
    """By how many samples `original` comes late in `samples`."""
    size = 2 * max(len(samples), len(original))
    correlation = np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(original, size).conj())
    return (correlation.argmax() + size // 2) % size - size // 2

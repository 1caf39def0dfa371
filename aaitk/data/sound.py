"""The audio behind the entries of `wav.scp` and `segments`."""

import numpy as np

from aaitk.audio.reading import WavEntry, read_audio
from aaitk.data.entries import Segment
from aaitk.dsp.clock import SAMPLE_RATE
from aaitk.errors import AaitkError

CACHE_BYTES = 2**29  # 2.3 hours
MAX_OVERSHOOT = 0.5  # seconds that a segment may run past its recording, as in Kaldi's extract-segments

RecordingCache = dict[tuple[str, int | None], np.ndarray]  # least recently used first


def read_segment(source: str, channel: int | None, segment: Segment, cache: RecordingCache) -> np.ndarray:
    """(samples,) at 16 kHz. The recording stays in `cache` for its other segments."""
    channel = segment.channel or channel
    samples = cache.pop((source, channel), None)
    if samples is None:
        samples = read_audio(WavEntry(source), channel)
        size = samples.nbytes + sum(kept.nbytes for kept in cache.values())
        while cache and (size > CACHE_BYTES or len(cache) >= 64):
            size -= cache.pop(next(iter(cache))).nbytes
    cache[source, channel] = samples
    length = len(samples) / SAMPLE_RATE
    end = length if segment.end is None else segment.end
    if segment.start >= length or end > length + MAX_OVERSHOOT:
        raise AaitkError(
            f"{segment.start:g} to {end:g} s lies outside {segment.recording}, which lasts {length:g} s; "
            "correct the times in segments"
        )
    return samples[round(segment.start * SAMPLE_RATE) : round(end * SAMPLE_RATE)].copy()

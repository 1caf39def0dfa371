"""Audio as the models take it: one channel at 16 kHz, float32, with full scale at 1.

Channels are counted from 1, and never averaged, since one is often a sync signal.
A path is only ever a file's name; a `WavEntry` alone can run anything.
"""

import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from aaitk.audio.recording import OpenFile, Sound, lossless
from aaitk.dsp.clock import SAMPLE_RATE
from aaitk.dsp.voice import holds_speech
from aaitk.errors import AaitkError, logger, option
from aaitk.io.streams import is_command, open_file, open_input, parse_location

LOWEST_RATE, HIGHEST_RATE = 4_000, 384_000  # Hz
IN_MEMORY = "the audio"  # in messages
MAX_CHANNELS = 64  # of an array, which with more is likely to be (channels, samples)
# Lossless, then compressed, then video: of two files with one stem, the earlier kind is the better.
AUDIO_SUFFIXES = tuple(
    f".{suffix}"
    for kind in (
        "wav wave bwf rf64 w64 flac aif aiff aifc caf sph nist au snd nsp wv ape",
        "m4a m4b aac mp3 mp2 mpga ogg oga opus spx weba mka wma amr awb 3ga ac3 dss ra",
        "mp4 m4v mov qt 3gp 3gpp 3g2 webm mkv ogv avi wmv asf flv mpg mpeg vob ts mts m2ts mxf dv rm",
    )
    for suffix in kind.split()
)
# For choosing a channel.
FRAME_SAMPLES = SAMPLE_RATE // 20
PIECE_SAMPLES = 600 * FRAME_SAMPLES
BAND_EDGES = (5, 20, 35, 55, 80, 110, 150, 200)  # in bins of 20 Hz
LOUD_SHARE = 0.02  # of a band's level
LEAD = 12  # how many times stronger a talker is on their own microphone than on another's, at least
LEADING_CELLS, LEADING_SHARE = 4, 0.005  # in how many of a channel's loud bands and frames that must be so
CLEANER_DB = 6  # by which a later channel must beat an earlier one that has the same speech


@dataclass(frozen=True)
class WavEntry:
    """A value of a `wav.scp`: a path, `archive:offset`, or a shell command that prints a file and ends with `|`."""

    value: str

    def __str__(self) -> str:
        return f"the output of `{self.value}`" if is_command(self.value) else self.value

    @property
    def is_file(self) -> bool:
        return bool(self.value) and not (is_command(self.value) or parse_location(self.value).offset)


Source = Path | str | WavEntry


class Choice(NamedTuple):
    channel: int  # from 1
    reason: str  # empty when any channel would have done


class Reader:
    """Reads one channel of a recording, as often as needed: the given one, or else the one with the speech.

    What the user should know of the recording is logged, once, unless the reader is `quiet`.
    """

    def __init__(self, source: Source | Sound, channel: int | None = None, quiet: bool = False) -> None:
        self._source, self._quiet, self._name = source, quiet, IN_MEMORY if isinstance(source, Sound) else str(source)
        self._choice = None if channel is None else Choice(channel, "")
        self._content: bytes | None = None  # of what is not a file that can be read again
        self._said: set[str] = set()

    def blocks(self) -> Iterator[np.ndarray]:
        """(samples,) pieces at 16 kHz, so that memory does not grow with the recording."""
        with self._opened(self._note) as sound:
            yield from _resampled(self._one_channel(sound), sound.rate)

    def samples(self) -> np.ndarray:
        """(samples,) at 16 kHz."""
        return _joined(self.blocks())

    def native(self) -> tuple[np.ndarray, int]:
        """(samples,) at the file's own rate, and that rate in Hz."""
        with self._opened(self._note) as sound:
            return _joined(self._one_channel(sound)), int(sound.rate)

    def duration(self) -> float:
        """Seconds. The file is decoded only if its header cannot be relied on."""
        with self._opened() as sound:
            return (sum(map(len, sound.blocks())) if sound.length is None else sound.length) / sound.rate

    def choice(self) -> Choice | None:
        """The channel that is read; None if there is only one."""
        with self._opened() as sound:
            choice = self._choose(sound)
            return choice if sound.channels > 1 else None

    def _one_channel(self, sound: Sound) -> Iterator[np.ndarray]:
        channel, reason = self._choose(sound)
        if reason:
            self._note(f"has {sound.channels} channels; using channel {channel}, {reason}")
        for block in sound.blocks():
            if not np.isfinite(samples := np.ascontiguousarray(block[:, channel - 1])).all():
                raise AaitkError(f"{self._name} has samples that are NaN or infinite; export it again, or make them 0")
            yield samples

    def _choose(self, sound: Sound) -> Choice:
        if not self._choice and sound.channels > 1:
            self._choice = choose_channel(_resampled(sound.blocks(), sound.rate, sound.channels), self._name)
        choice = self._choice or Choice(1, "")
        if not 1 <= choice.channel <= sound.channels:
            raise AaitkError(f"{self._name} has no channel {choice.channel}; it has {sound.channels}, counted from 1")
        return choice

    def _note(self, predicate: str) -> None:
        if not self._quiet and predicate not in self._said:
            self._said.add(predicate)
            logger.warning("%s %s", self._name, predicate)

    @contextmanager
    def _opened(self, note: Callable[[str], object] = lambda _: None) -> Iterator[Sound]:
        with ExitStack() as files:
            if not isinstance(sound := self._source, Sound):
                sound = _sound_in(OpenFile(files.enter_context(self._stream(sound)), self._name, note))
            if not LOWEST_RATE <= sound.rate <= HIGHEST_RATE:
                needed = f"speech at {LOWEST_RATE} to {HIGHEST_RATE} Hz is needed"
                raise AaitkError(f"{self._name} has a rate of {sound.rate:g} Hz; {needed}")
            yield sound

    def _stream(self, source: Source) -> IO[bytes]:
        if self._content is None and isinstance(source, WavEntry) and not source.is_file:
            self._content = _entry_content(source.value)
        if self._content is None:
            stream = open_file(str(source))
            if stream.seekable():
                return stream
            with stream:
                self._content = stream.read()
        return io.BytesIO(self._content)


def _sound_in(file: OpenFile) -> Sound:
    if file.label.lower().endswith(".mat"):
        from aaitk.io.mview import read_mview_audio

        return Sound.of(*read_mview_audio(Path(file.label)))
    if sound := lossless(file):
        return sound
    from aaitk.audio.media import Media  # FFmpeg's libraries take a while to load

    media = Media(file)
    return Sound(media.rate, media.channels, None, media.blocks)


def read_audio(source: Source, channel: int | None = None) -> np.ndarray:
    """(samples,) at 16 kHz, from the given channel or else the one with the speech."""
    return Reader(source, channel).samples()


def duration(source: Source) -> float:
    return Reader(source).duration()


def to_model_rate(samples: ArrayLike, rate: float, channel: int | None = None) -> np.ndarray:
    """(n,) or (n, channels) samples in memory to (samples,) at 16 kHz."""
    array = as_numbers(samples)
    if array.ndim not in (1, 2) or (array.ndim == 2 and not 0 < array.shape[1] <= MAX_CHANNELS):
        raise AaitkError(f"{IN_MEMORY} has shape {array.shape}; give (samples,) or (samples, channels)")
    return Reader(Sound.of(as_floats(array, sample_bits(array)), rate), channel).samples()


def as_numbers(samples: ArrayLike) -> np.ndarray:
    tensor: Any = samples
    if hasattr(tensor, "detach"):  # torch's, which may have a gradient, lie on a GPU, or be of a type that numpy lacks
        samples = (tensor.float() if tensor.is_floating_point() and tensor.itemsize < 4 else tensor).numpy(force=True)
    try:
        array = np.asarray(samples)
    except (ValueError, TypeError, RuntimeError):  # rows of different lengths, or a list of tensors
        array = np.empty(0, object)
    if array.dtype.kind not in "fiu":
        raise AaitkError("the audio is not an array of real numbers; give (samples,) floats or integers")
    return array.astype(np.int64) if array.dtype.kind == "f" and _holds_integers(array) else array


def _holds_integers(floats: np.ndarray) -> bool:
    """As after `pcm.astype(float)`. A clipped stretch, which holds only 1 and -1, does not count."""
    if not all(np.array_equal(part, np.rint(part)) for part in (floats.flat[::101], floats)):  # a glance, then all
        return False
    sizes = np.abs(floats)
    return float(sizes.max(initial=0)) <= 2**31 and not (sizes == 1).all()


def sample_bits(samples: np.ndarray) -> int:
    """How wide integer samples are. A type of over 16 bits may only be a box for narrower ones, as Python's int is."""
    bits = 8 * samples.dtype.itemsize
    if samples.dtype.kind == "f" or bits <= 16:
        return bits
    peak = max(int(samples.max(initial=0)), ~int(samples.min(initial=0)))
    return next((width for width in (16, 32) if peak < 2 ** (width - 1)), bits)


def as_floats(samples: np.ndarray, bits: int) -> np.ndarray:
    """float32 with full scale at 1. Integers count as `bits` wide."""
    if samples.dtype.kind != "f":
        samples = samples / 2.0 ** (bits - 1) - (samples.dtype.kind == "u" and bits == 8 * samples.dtype.itemsize)
    return np.asarray(samples, np.float32)


def _entry_content(value: str) -> bytes:
    """What a command prints, or the file at an offset in an archive from Kaldi's `wav-copy` or from ESPnet."""
    if not value:
        raise AaitkError("wav.scp names no audio; write `<recording> <path, or command |>`")
    if is_command(value):
        with open_input(value) as output:
            return output.read()
    location = parse_location(value)
    with open_file(location.name) as archive:
        room = archive.seek(0, io.SEEK_END) - location.offset
        archive.seek(location.offset)
        head = archive.read(14)
        if head.startswith(b"RIFF"):
            skipped, size = 0, 8 + int.from_bytes(head[4:8], "little")
        elif head.startswith(b"AUDIO") and len(head) > 5:  # then the width of the size, and the size
            skipped = 6 + head[5]
            size = int.from_bytes(head[6:skipped], "little")
        else:
            raise AaitkError(f"{value} is not the start of a recording; use the scp that was written with the archive")
        archive.seek(location.offset + skipped)
        return archive.read(min(size, room))


def _resampled(blocks: Iterable[np.ndarray], rate: float, channels: int = 1) -> Iterator[np.ndarray]:
    """Blocks are (samples,), or (samples, channels) when there are several."""
    if rate == SAMPLE_RATE:
        yield from blocks
        return
    import soxr

    resampler = soxr.ResampleStream(rate, SAMPLE_RATE, channels)
    for block in blocks:
        yield resampler.resample_chunk(np.ascontiguousarray(block))
    yield resampler.resample_chunk(np.zeros((0, channels) if channels > 1 else 0, np.float32), last=True)


def _joined(blocks: Iterable[np.ndarray]) -> np.ndarray:
    parts = list(blocks) or [np.zeros(0, np.float32)]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def choose_channel(blocks: Iterable[np.ndarray], name: str) -> Choice:
    """From (samples, channels) blocks at 16 kHz. Different speech on two channels is refused."""
    spoken: set[int] = set()
    parts = []
    for block in blocks:
        for piece in np.array_split(block, len(block) // PIECE_SAMPLES + 1):
            rows = np.nan_to_num(piece.T.copy(), nan=0, posinf=0, neginf=0)
            spoken |= {number for number, row in enumerate(rows) if number not in spoken and holds_speech(row)}
            parts.append(_band_powers(rows))
    if not sum(part.shape[1] for part in parts):
        return Choice(1, "")
    powers = np.concatenate(parts, axis=1)
    candidates = sorted(spoken) or list(range(len(powers)))
    noise, level = np.quantile(powers.sum(axis=2), [0.05, 0.9], axis=1) + 1e-20
    # Without a pause to judge by, the louder channel counts as the cleaner.
    merit = 10 * np.log10(np.minimum(level / noise, 1e6)) + 2 * np.log10(level)
    best = next(number for number in candidates if merit[number] > merit[candidates].max() - CLEANER_DB)
    for other in sorted(spoken - {best}):
        if _leads(powers[best], powers[other]) and _leads(powers[other], powers[best]):
            first, second = sorted([best + 1, other + 1])
            raise AaitkError(
                f"{name} has different speech on channels {first} and {second}; "
                f"choose one with {option('channel')} "
                "(or `audio_channel` in a corpus's YAML, or reco2audio_channel beside a wav.scp)"
            )
    if len(spoken) == len(powers) and not best:
        return Choice(1, "")
    reasons = ["though none seems to have speech", "which has the speech", "which has the clearest speech"]
    return Choice(best + 1, reasons[min(len(spoken), 2)])


def _band_powers(rows: np.ndarray) -> np.ndarray:
    """(channels, samples) to (channels, frames, bands)."""
    frames = rows[:, : rows.shape[1] // FRAME_SAMPLES * FRAME_SAMPLES].reshape(len(rows), -1, FRAME_SAMPLES)
    spectra = np.fft.rfft(frames * np.hanning(FRAME_SAMPLES).astype(np.float32), norm="forward")
    return np.add.reduceat(np.abs(spectra[..., : BAND_EDGES[-1]]) ** 2, BAND_EDGES[:-1], axis=2, dtype=np.float64)


def _leads(own: np.ndarray, other: np.ndarray) -> bool:
    """Whether one channel's (frames, bands) powers are often far above the other's, each against its own level."""
    own, other = (powers / (np.quantile(powers, 0.99, axis=0) + 1e-20) for powers in (own, other))
    loud = own > np.maximum(LOUD_SHARE, LEAD * np.quantile(own, 0.1, axis=0))
    # The same sound may reach the other microphone a little sooner or later.
    nearby = (np.maximum(other, np.roll(other, shift, axis=0)) for shift in (-1, 1))
    leading = min(np.count_nonzero(loud & (own > LEAD * powers)) for powers in nearby)
    return bool(leading >= max(LEADING_CELLS, LEADING_SHARE * loud.sum()))

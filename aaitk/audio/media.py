"""Compressed audio and the sound of videos, decoded by FFmpeg and laid on the file's own time axis."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import UUID

import av
import numpy as np
from av.container import InputContainer

from aaitk.audio.recording import BLOCK_VALUES, RECORDING_MARKS, OpenFile
from aaitk.errors import AaitkError

# Only formats that hold their own sound: FFmpeg also knows playlists, which would open other files and hosts.
DEMUXERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dss,dv,eac3,flac,flv,matroska,mov,mp3,mpeg,mpegts,mxf,nsp,ogg,rm,w64,wav,wv"
)
# Formats whose length FFmpeg reads from the header, and by how many seconds that may exceed what they hold: it may
# count the codec's delay and padding, or come from a browser's clock. In the others it may be an estimate.
STATED_LENGTHS = dict.fromkeys(["ape", "flac", "mp3", "mxf", "wv"], 0.15) | {"flv": 0.5, "matroska": 0.5}
# Samples that encoding and decoding put before the sound, for files that cannot say so or do not. LAME adds 576 and
# an MP3 decoder 529; AAC needs at least one frame.
USUAL_DELAYS = {"mp3": 1105, "aac": 1024}
JITTER_S = 0.02  # time stamps are rounded, or come from another clock than the samples
RESTART_S = 0.5  # time stamps that go back further than this belong to a second file, joined to the first
MAX_GAP_S = 600
OUR_VIDEO = "made by aaitk view"  # its comment

# Before version 19, PyAV refuses a file whose title is not in UTF-8, unless it is given this.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
_OGG_PAGE_BYTES = 65307  # at most (RFC 3533)
_OGG_LAST_PAGE = 4  # a flag
_ASF_FILE_PROPERTIES = UUID("8CABDCA1-A947-11CF-8EE4-00C00C205365").bytes_le


class Media:
    """Time 0 is where the sound or the picture begins, whichever is first. Gaps in the sound become silence."""

    def __init__(self, file: OpenFile):
        self._file, name = file, file.label
        with self._opened() as container:
            tracks = container.streams.audio
            if not tracks or not tracks[0].codec_context:
                raise AaitkError(f"{name} has no sound track that can be decoded; give the recording of the sound")
            if len(tracks) > 1:
                file.note(f"has {len(tracks)} sound tracks, of which the first is used; export another to use that")
            self._format = container.format.name.partition(",")[0]
            first = next(self._frames(container), None)
            if first is None:
                raise file.truncated("none of its sound can be decoded")
            self.rate, self._layout, self.channels = first.sample_rate, first.layout, first.layout.nb_channels
            self._origin = min([first.time or 0.0, *_picture_starts(container)])
            kind = tracks[0].codec_context.codec.canonical_name if self._format == "wav" else self._format
            self._delay = 0 if tracks[0].start_time else USUAL_DELAYS.get(kind, 0)
            indexed = max((entry.pos + entry.size for entry in tracks[0].index_entries[-1:]), default=0)
        if self._delay:
            milliseconds = 1000 * self._delay / self.rate
            file.note(f"does not state its encoder's delay; the usual {milliseconds:.0f} ms are taken off its start")
        if max(indexed, _stated_size(file, self._format)) > file.size:
            raise file.truncated("it ends in the middle of its data")

    def blocks(self) -> Iterator[np.ndarray]:
        held, count = [], 0
        for piece in self._pieces():
            held.append(piece)
            count += len(piece)
            if count >= BLOCK_VALUES // self.channels:
                yield np.concatenate(held)
                held, count = [], 0
        if held:
            yield np.concatenate(held)

    @contextmanager
    def _opened(self) -> Iterator[InputContainer]:
        # FFmpeg gets the open file and no protocol, so it can open nothing by itself.
        options = {"format_whitelist": DEMUXERS, "protocol_whitelist": "none"}
        if self._file.at(0).read(4) == b"RIFF" and self._file.at(8).read(4) == b"WAVE":
            options["ignore_length"] = "1"  # which `lossless` has compared with the file
        try:
            container = av.open(self._file.at(0), "r", container_options=options, **_ANY_TAGS)
        except av.FFmpegError as error:
            if RECORDING_MARKS.match(self._file.at(0).read(16)):
                raise self._file.truncated("its header or its index cannot be read") from error
            raise AaitkError(
                f"cannot read {self._file.label} as audio (its format is unknown); convert it to wav"
            ) from error
        with container:
            try:
                yield container
            except av.FFmpegError as error:
                raise self._file.truncated(str(error.strerror)) from error

    def _frames(self, container: InputContainer) -> Iterator[av.AudioFrame]:
        """Those of the first sound track. Meanwhile `_packets` counts its packets, and `_end` is the time reached."""
        self._end, self._packets, self._undecoded = 0.0, 0, 0
        track = container.streams.audio[0]
        if self._format == "caf" and track.codec_context.name == "alac":
            track.codec_context.options = {"flags2": "+skip_manual"}  # or a last frame with no padding is trimmed
        for packet in container.demux():
            if packet.pts is not None and packet.time_base and not packet.is_corrupt:
                self._end = max(self._end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            if packet.stream_index != track.index:
                continue
            if packet.is_corrupt and self._format == "caf":  # its length is cut to fit, so this is the only sign
                raise self._file.truncated("it ends in the middle of its data")
            self._packets += 1
            try:
                yield from track.decode(packet)
            except av.FFmpegError:
                self._undecoded += 1

    def _pieces(self) -> Iterator[np.ndarray]:
        """(samples, channels) pieces that follow each other without a break, from time 0."""
        with self._opened() as container:
            origin, position, surplus, filled = self._origin, 0, self._delay, 0
            for number, (time, samples) in enumerate(self._converted(self._frames(container))):
                gap = 0 if time is None else round((time - origin) * self.rate) - position
                if gap < -RESTART_S * self.rate:
                    origin += gap / self.rate
                elif gap > MAX_GAP_S * self.rate:
                    raise self._file.truncated(
                        f"its sound stops for {gap / self.rate:.0f} s at {position / self.rate:.1f} s"
                    )
                elif abs(gap) > JITTER_S * self.rate or not number:
                    yield np.zeros((max(gap, 0), self.channels), np.float32)
                    position, surplus = position + gap, surplus + max(-gap, 0)
                    filled += max(gap, 0) if number else 0
                yield samples[surplus : self._unpadded(container, position, len(samples))]
                position, surplus = position + len(samples), max(surplus - len(samples), 0)
            self._check_length(container)
        if self._undecoded:
            self._file.note(f"has damage, or a join, in {self._undecoded} of its frames; that much is read as silence")
        elif filled:
            self._file.note(f"has gaps of {filled / self.rate:.2f} s in all in its sound, which are read as silence")

    def _converted(self, frames: Iterable[av.AudioFrame]) -> Iterator[tuple[float | None, np.ndarray]]:
        """Each frame's time and its (samples, channels), as the first frame has them: joined files may differ."""
        form, converter, is_timed = None, av.AudioResampler(), True
        for frame in frames:
            if form != (form := (frame.format.name, frame.layout.name, frame.sample_rate)):
                converter = av.AudioResampler("flt", self._layout, self.rate)
            # A bare MP3 or AAC stream has no time stamps. FFmpeg makes some up, which go wrong if the rate changes.
            is_timed &= self._format not in USUAL_DELAYS or frame.sample_rate == self.rate
            time = frame.time if is_timed else None
            for converted in converter.resample(frame):
                yield time, converted.to_ndarray().reshape(-1, self.channels)
                time = None

    def _unpadded(self, container: InputContainer, position: int, samples: int) -> int:
        """How many of a frame's samples are sound. An MP4 states where that ends, and its last frame runs past."""
        track = container.streams.audio[0]
        # The frames of a fragmented file are not counted, and its stated length is rough.
        if self._format != "mov" or not (track.frames and track.duration and track.time_base):
            return samples
        end = float(((track.start_time or 0) + track.duration) * track.time_base)
        left = round((end - self._origin) * self.rate) - position
        return left if 0 < left < samples and self._packets >= track.frames else samples

    def _check_length(self, container: InputContainer) -> None:
        track = container.streams.audio[0]
        # FFmpeg's estimate, for a file that states no length, goes by the bit rate and is given to the track.
        is_estimate = self._delay or (self._format in ("flv", "matroska") and track.duration)
        stated = (container.duration or 0) / av.time_base
        if not is_estimate and self._end < stated - STATED_LENGTHS.get(self._format, stated):
            raise self._file.truncated(f"it holds {self._end:.2f} of its {stated:.2f} s")


def is_our_video(path: Path) -> bool:
    with suppress(av.FFmpegError, OSError), path.open("rb") as file, av.open(file, "r", "mp4", **_ANY_TAGS) as video:
        return video.metadata.get("comment") == OUR_VIDEO
    return False


def _stated_size(file: OpenFile, kind: str) -> int:
    """Bytes, for the formats in which FFmpeg gives no sign that a file is cut; otherwise 0."""
    head = file.at(0).read(2**16)
    if kind == "avi" and head[4:8] != b"\xff" * 4:
        return 8 + int.from_bytes(head[4:8], "little")
    if kind == "asf":
        return int.from_bytes(head.partition(_ASF_FILE_PROPERTIES)[2][24:32], "little")
    if kind != "ogg":
        return 0
    rest = file.at(file.size - _OGG_PAGE_BYTES).read().rpartition(b"OggS\0")[2]  # the last page, from its flags on
    page = rest.ljust(22, b"\0")
    if not page[0] & _OGG_LAST_PAGE:  # some messaging apps never write one
        file.note("has no mark at its end, so it may be truncated; all that it holds is read")
    return file.size - len(rest) + 22 + page[21] + sum(page[22 : 22 + page[21]])


def _picture_starts(container: InputContainer) -> Iterator[float]:
    for track in container.streams.video:
        is_cover = track.disposition & av.stream.Disposition.attached_pic
        if track.start_time is not None and track.time_base and not is_cover:
            yield float(track.start_time * track.time_base)

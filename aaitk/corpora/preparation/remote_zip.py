"""Reading some members of a zip where it is published, in few requests."""

import io
import zipfile
from collections.abc import Sequence
from itertools import pairwise

from aaitk.corpora.preparation.transfer import Blocks, Client

Span = tuple[int, int]  # the first byte, and the one after the last

NEAR = 1 << 20  # bytes; a smaller gap between wanted members is quicker to read through than to ask again
MOST_SPANS = 16  # of one zip, however its members are scattered
TAIL = 1 << 17  # bytes; holds a zip's end records and its comment, which zipfile reads in several steps


def joined(spans: Sequence[Span]) -> list[Span]:
    """Sorted spans, joined across all but the widest gaps."""
    gaps = [(before[1], after[0]) for before, after in pairwise(spans) if after[0] - before[1] > NEAR]
    widest = sorted(gaps, key=lambda gap: gap[0] - gap[1])[: MOST_SPANS - 1]
    edges = [spans[0][0], *(edge for gap in sorted(widest) for edge in gap), spans[-1][1]] if spans else []
    return list(zip(edges[::2], edges[1::2], strict=True))


class RemoteZip(zipfile.ZipFile):
    def __init__(self, file: "RemoteFile") -> None:
        self._remote = file
        super().__init__(file)

    def expect(self, members: Sequence[zipfile.ZipInfo]) -> None:
        """These will be read, in the order in which they lie in the zip."""
        ends = dict(pairwise([*sorted(member.header_offset for member in self.infolist()), self.start_dir]))
        self._remote.spans = joined([(member.header_offset, ends[member.header_offset]) for member in members])


class RemoteFile(io.BufferedIOBase):
    """Reads that go forward within one of `spans` share a request. Any other read is a request of its own."""

    def __init__(self, client: Client, url: str, size: int) -> None:
        self.spans: list[Span] = []
        self._client, self._url, self._size, self._position = client, url, size, 0
        self._blocks: Blocks | None = None
        self._held, self._held_from, self._span_end = bytearray(), 0, 0
        self._open(max(0, size - TAIL), size)
        self._tail_from, self._tail = self._held_from, self._take(self._held_from, size)

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        start = self._position
        end = self._size if size is None or size < 0 else min(start + size, self._size)
        if not 0 <= start < end:
            return b""
        self._position = end
        if start >= self._tail_from:
            return self._tail[start - self._tail_from : end - self._tail_from]
        if not self._held_from <= start < end <= self._span_end:
            self._open(start, max([end, *(last for first, last in self.spans if first <= start < last)]))
        return self._take(start, end)

    def close(self) -> None:
        self._hang_up()
        super().close()

    def _open(self, start: int, end: int) -> None:
        self._hang_up()
        self._blocks = self._client.blocks(self._url, start, end)
        self._held, self._held_from, self._span_end = bytearray(), start, end

    def _hang_up(self) -> None:
        if self._blocks:
            self._blocks.close()

    def _take(self, start: int, end: int) -> bytes:
        assert self._blocks
        while True:
            passed = min(start - self._held_from, len(self._held))
            del self._held[:passed]
            self._held_from += passed
            if self._held_from + len(self._held) >= end:
                return bytes(self._held[: end - start])
            if not (block := next(self._blocks, b"")):
                raise EOFError("it is shorter than the site said")
            self._held += block

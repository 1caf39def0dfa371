"""Whatever the bytes, a reader gives a track or a one-line error."""

import struct

import numpy as np
import pytest
from ema_files import ag501, carstens_frames, est_binary, mat, mview, ndi, ssff
from hypothesis import given, settings
from hypothesis import strategies as st

from aaitk.config.ema_layout import EmaLayout
from aaitk.ema.reading import read_ema
from aaitk.errors import AaitkError

SIGNALS = ("AUDIO", 16000, np.ones((9, 1))), ("TT", 100, np.ones((4, 6)))
ROWS = [[0, 1, 5, 6], [0.002, 1, 7, 8], [0.004, 1, 7, 8]]
BINARY = {
    "ag501.pos": ag501(carstens_frames(2)),
    "ag500.pos": carstens_frames(2, 12).tobytes(),
    "binary.ema": est_binary(ROWS, ["tt_x", "tt_y"]),
    "sweep.t_tip": ssff({f"tt_pos{axis}": [1, 2, 3] for axis in "xyz"}),
    "mview.mat": mview(*SIGNALS),
    "packed.mat": mview(*SIGNALS, compressed=True),
    "matrix.mat": mat({"m": np.ones((2, 42))}),
    "old.mat": struct.pack("<5i", 0, 2, 42, 0, 2) + b"m\0" + np.ones(84).tobytes(),
}
FILES = BINARY | {
    "text.ema": b"EST_File Track\nDataType ascii\nNumFrames 2\nNumChannels 2\nBreaksPresent true\n"
    b"Channel_0 tt_x\nChannel_1 tt_y\nEST_Header_End\n0 1 5 6\n0.002 1 7 8\n",
    "ndi.tsv": ndi([0.01, 0.02, 0.03], np.ones((3, 2, 3))),
    "plain.csv": b"time_s,TT_x,TT_y\n0,1,2\n0.01,3,4\n0.02,5,6\n",
    "record.txy": b"0" + b"\t1500" * 16 + b"\n6866" + b"\t1000000" * 16 + b"\n",
    "export.txt": b"\t".join([b"1.5"] * 56) + b"\n",
}
PIECES = [b"\xff\xff\xff\x7f", b"\0", b"\x0e", b"9" * 12, b"1e308", b"nan", b"inf", b"-", b"\n", b"\t", b",", b'"']
EDITS = st.tuples(st.integers(0, 2000), st.sampled_from(PIECES) | st.binary(min_size=1, max_size=4), st.booleans())


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("damaged")

    def write_and_read(name, content):
        (folder / name).write_bytes(content)
        rate = 250 if name in ("matrix.mat", "old.mat", "export.txt") else None
        return read_ema(folder / name, EmaLayout(rate=rate, unit="mm", forward="x", up="y"))

    return write_and_read


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", FILES)
@settings(max_examples=120)
@given(edits=st.lists(EDITS, max_size=4), kept=st.none() | st.integers(0, 2000))
def test_fuzz(read, name, edits, kept):
    content = bytearray(FILES[name])
    for place, piece, overwrite in edits:
        place %= len(content)
        content[place : place + overwrite * len(piece)] = piece
    try:
        track = read(name, content[:kept])
    except AaitkError as error:
        assert edits or kept is not None
        assert name in str(error) and "\n" not in str(error)
    else:
        assert track.values.shape[1] == len(track.channels) and track.values.dtype == np.float32
        assert not np.isinf(track.values).any()


@pytest.mark.parametrize("name", BINARY)
def test_a_truncated_file_is_refused(read, name):
    for kept in (0, 3, 60, 130, len(FILES[name]) - 9):
        with pytest.raises(AaitkError):
            read(name, FILES[name][:kept])


def test_a_wrong_type_code_never_reaches_scipy(read):
    """scipy 1.17 ends with a segmentation fault on this file."""
    numbers = struct.pack("<II", 9, 4 * 6 * 8)
    assert numbers in FILES["mview.mat"]
    with pytest.raises(AaitkError, match="damaged"):
        read("mview.mat", FILES["mview.mat"].replace(numbers, struct.pack("<II", 0, 4 * 6 * 8)))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.pos", ag501(carstens_frames(), channels=2**40), "8, 16 or 24"),
        ("a.pos", ag501(carstens_frames(), length=99999999), "header"),
        ("a.ema", est_binary(ROWS, ["tt_x", "tt_y"], frames=10**15), "promises"),
        ("a.mat", mview(*SIGNALS).replace(struct.pack("<4I", 5, 8, 1, 2), struct.pack("<4I", 5, 8, 1, 2**30)), "dam"),
        ("a.mat", mat({"a": "words"}), "neither"),
        ("a.mat", mat({"a": {"field": 1}}), "not an MVIEW"),
        ("a.mat", mat({"b": 1, "c": 2}), "2 variables"),
        ("a.mat", b"MATLAB 7.3 MAT-file".ljust(600), "damaged"),
        ("a.mat", FILES["plain.csv"], "not a MATLAB"),
        ("a.pos", b"RIFF" + bytes(332), "audio"),
        ("a.pos", np.random.default_rng(0).bytes(3360), "no AG500 positions"),
        ("a.pos", b"some words, " * 28, "no AG500 positions"),
        ("a.csv", b"<html><body>Not found</body></html>", "not a table"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_absurd_and_mislabelled_files(read, name, content, message):
    with pytest.raises(AaitkError, match=message):
        read(name, content)


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.pos").open("wb") as file:
        file.truncate(1 << 31)
    with pytest.raises(AaitkError, match="limit of 1 GiB"):
        read_ema(tmp_path / "huge.pos")

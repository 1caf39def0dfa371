import shutil
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from aaitk.errors import AaitkError
from aaitk.io.ssff import read_ssff, read_ssff_header
from aaitk.trajectories import Trajectories

VALUES = np.array([[-40.5, 0.25], [np.nan, 0.5], [7.125, 0.75]], np.float32)
RESULT = Trajectories(VALUES, ("TT_x", "LA"), 100, start=0.0125, deviations=np.abs(VALUES))


def test_the_bytes_are_a_header_and_little_endian_records(tmp_path):
    RESULT.save(tmp_path / "take.ssff")
    header, body = (tmp_path / "take.ssff").read_bytes().split(b"\n" + b"-" * 17 + b"\n")
    assert header.decode().split("\n")[:6] == [
        *("SSFF -- (c) SHLRC", "Machine IBM-PC", "Record_Freq 100.000000000", "Start_Time 0.012500000"),
        *("Column TT_x DOUBLE 1", "Column LA DOUBLE 1"),
    ]
    assert_array_equal(np.frombuffer(body, "<f8"), VALUES[[0, 1, 2, 2, 2]].ravel())


@pytest.mark.parametrize("samples", [720, 799, 879])
def test_emur_finds_a_record_at_every_step_up_to_the_recordings_end(tmp_path, samples):
    RESULT.save(tmp_path / "take.ssff")  # each of these lengths gives three frames
    header = read_ssff_header(tmp_path / "take.ssff")
    records = ((tmp_path / "take.ssff").stat().st_size - header.size) // header.record.itemsize
    assert records >= 1 + (samples / 16000 - header.start) * header.rate // 1  # as its get_trackdata counts
    assert_array_equal(Trajectories.load(tmp_path / "take.ssff").values, VALUES)


def test_frames_before_time_0_are_left_out(tmp_path):
    Trajectories(VALUES, RESULT.channels, 100, start=-0.015).save(tmp_path / "take.ssff")
    header, columns = read_ssff(tmp_path / "take.ssff")
    assert (header.start, columns["LA"].tolist()) == (0.005, [[0.75]])
    with pytest.raises(AaitkError, match="from time 0 on"):
        Trajectories(VALUES, RESULT.channels, 100, start=-1).save(tmp_path / "early.ssff")


@pytest.mark.skipif(not shutil.which("ch_track"), reason="speech-tools is not installed")
def test_ch_track_reads_what_is_written_and_writes_what_is_read(tmp_path):
    RESULT.save(tmp_path / "take.ssff", error_bars=True)
    names, values = RESULT.columns(error_bars=True)
    values = values[[0, 1, 2, 2, 2]]
    text = subprocess.run(["ch_track", tmp_path / "take.ssff", "-otype", "ascii"], capture_output=True, check=True)
    assert_allclose(list(map(float, text.stdout.split())), values.ravel())

    subprocess.run(["ch_track", tmp_path / "take.ssff", "-otype", "ssff", "-o", tmp_path / "back.ssff"], check=True)
    header, columns = read_ssff(tmp_path / "back.ssff")
    assert (header.rate, header.start, header.names) == (100, 0.0125, names)
    assert_array_equal(np.hstack(list(columns.values())), values)

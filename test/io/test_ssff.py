import shutil
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from aaitk.errors import AaitkError
from aaitk.io.ssff import read_ssff
from aaitk.trajectories import Trajectories

VALUES = np.array([[-40.5, 0.25], [np.nan, 0.5], [7.125, 0.75]], np.float32)
RESULT = Trajectories(VALUES, ("TT_x", "LA"), 100, start=0.0125, deviations=np.abs(VALUES))
R_SCRIPT = """
if (!requireNamespace("wrassp", quietly = TRUE)) quit(status = 77)
x <- wrassp::read.AsspDataObj(commandArgs(TRUE))
cat(names(x), "\\n")
cat(format(c(attr(x, "sampleRate"), attr(x, "startTime"), unlist(x)), digits = 10))
"""


def as_wrassp_reads(path):
    """The columns' names; then the rate, the start, and one column's values after another."""
    if not shutil.which("Rscript"):
        pytest.skip("R is not on the PATH")
    said = subprocess.run(["Rscript", "-e", R_SCRIPT.strip().replace("\n", "; "), path], capture_output=True, text=True)
    if said.returncode == 77:
        pytest.skip("R has no wrassp")
    assert said.returncode == 0, said.stderr
    names, numbers = said.stdout.split("\n")
    return names.split(), list(map(float, numbers.split()))


def test_the_bytes_are_a_header_and_little_endian_records(tmp_path):
    RESULT.save(tmp_path / "take.ssff")
    header, body = (tmp_path / "take.ssff").read_bytes().split(b"\n" + b"-" * 17 + b"\n")
    assert header.decode().split("\n")[:6] == [
        *("SSFF -- (c) SHLRC", "Machine IBM-PC", "Record_Freq 100.000000000", "Start_Time 0.012500000"),
        *("Column TT_x FLOAT 1", "Column LA FLOAT 1"),
    ]
    assert_array_equal(np.frombuffer(body, "<f4"), VALUES.ravel())


def test_frames_before_time_0_are_left_out(tmp_path):
    Trajectories(VALUES, RESULT.channels, 100, start=-0.015).save(tmp_path / "take.ssff")
    header, columns = read_ssff(tmp_path / "take.ssff")
    assert (header.start, columns["LA"].tolist()) == (0.005, [[0.75]])
    with pytest.raises(AaitkError, match="from time 0 on"):
        Trajectories(VALUES, RESULT.channels, 100, start=-1).save(tmp_path / "early.ssff")


def test_wrassp_reads_what_is_written(tmp_path):
    RESULT.save(tmp_path / "take.ssff", error_bars=True)
    names, numbers = as_wrassp_reads(tmp_path / "take.ssff")
    assert names == ["TT_x", "LA", "TT_x_sd", "LA_sd"]
    assert_allclose(numbers, [100, 0.0125, *VALUES.T.ravel(), *np.abs(VALUES).T.ravel()])


def test_a_real_file_is_read_as_wrassp_reads_it(real_data):
    path = real_data / "emu/dfg91_s1em_0666.t_tip"
    names, numbers = as_wrassp_reads(path)
    header, columns = read_ssff(path)
    assert list(columns) == names
    assert_allclose([header.rate, header.start, *np.concatenate(list(columns.values())).ravel()], numbers, rtol=1e-6)

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from aaitk.errors import AaitkError
from aaitk.io.trajectory_files import read_csv, write_csv


def test_the_exact_text(tmp_path):
    write_csv(tmp_path / "a.csv", np.array([0.0125, 0.0225]), np.array([[1.5, np.nan], [np.nan, -2]]), ["nan_x", "=1"])
    assert (tmp_path / "a.csv").read_bytes() == b"time_s,nan_x,'=1\n0.012500,1.5000,\n0.022500,,-2.0000\n"


@given(
    arrays(
        np.float32, st.tuples(st.integers(1, 9), st.just(2)), elements=st.floats(-99, 99, width=32) | st.just(np.nan)
    )
)
def test_round_trip(tmp_path_factory, values):
    path = tmp_path_factory.getbasetemp() / "round_trip.csv"
    write_csv(path, np.arange(len(values)) / 250, values, ["TT_x", "LA"])
    times, read, channels = read_csv(path)
    assert channels == ("TT_x", "LA")
    np.testing.assert_allclose(times, np.arange(len(values)) / 250)
    np.testing.assert_allclose(read, values, atol=1e-4)


def test_long_files_lose_no_rows(tmp_path):
    write_csv(tmp_path / "a.csv", np.arange(9000) / 100, np.arange(9000)[:, None], ["LA"])
    assert read_csv(tmp_path / "a.csv")[1].ravel().tolist() == list(range(9000))


@pytest.mark.parametrize(("text", "message"), [("0,1\n1,2\n", "no header"), ("time_s,LA,LA\n0,1,2\n", "two columns")])
def test_channels_need_one_name_each(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(AaitkError, match=message):
        read_csv(tmp_path / "a.csv")


def test_a_column_of_text_is_passed_over(tmp_path):
    (tmp_path / "a.csv").write_text('file,time_s,LA,phone\na.wav,0,1.5,\na.wav,0.01,,"a, b"\na.wav,0.02,2,E\n')
    _, values, channels = read_csv(tmp_path / "a.csv")
    assert channels == ("LA",)
    np.testing.assert_array_equal(values[:, 0], [1.5, np.nan, 2])


@pytest.mark.parametrize("text", ["time_s,LA\n0,1\n1,oops\n2,3\n", "time_s,TT_x,TT_y\n0,1 mm,2\n1,2 mm,2\n"])
def test_a_channel_with_text_in_it_is_not(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(AaitkError, match="is not a number"):
        read_csv(tmp_path / "a.csv")

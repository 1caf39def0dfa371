"""Each format, from files made to its description."""

import shutil
import struct
import subprocess
import zlib
from dataclasses import replace
from pathlib import Path

import hdf5storage
import numpy as np
import pytest
import scipy.io
from ema_files import MOUTH, MOUTH_CHANNELS, ag501, carstens_frames, carstens_mouth, est_binary, mat, mview, ndi
from numpy.testing import assert_allclose, assert_array_equal

from aaitk.config.ema_layout import EmaLayout
from aaitk.ema.reader import EmaReader
from aaitk.ema.reading import read_ema
from aaitk.errors import AaitkError
from aaitk.io.devices import MOCHA_CHANNELS
from aaitk.io.matlab import load_variable
from aaitk.io.mview import read_mview

UPRIGHT = {"unit": "mm", "forward": "x", "up": "y"}
CLEAN = "time_s,TT_x,TT_y\n0.00,1.5,-2\n0.01,,\n0.02,3,4.25\n"


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="sweep", **layout):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_ema(tmp_path / name, EmaLayout(**layout))

    return write_and_read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",,", ",NA,NaN").replace(",", "  "),
        CLEAN.replace("\n", ",\n") + ",,,\n\n",
        CLEAN.lower(),
        "TT_x and TT_y of speaker 3\n" + CLEAN,
        "# " + CLEAN.replace(",,", ",nan,nan").replace(",", " "),
        "# TT_x,TT_y,time_s\n1.5,-2,0\n,,0.01\n3,4.25,0.02\n",
        "Sweep 12, speaker 3\n\n" + CLEAN.upper(),
        'index,TT_y,word,"Time (s)",TT_x\n1,-2,"a, b",0,1.5\n2,,c,0.01,\n3,4.25,d,0.02,3\n',
        CLEAN.replace("0.01,,\n", "") + "0.03,0,0\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, text):
    track = read(text)
    assert (track.channels, track.rate) == (("TT_x", "TT_y"), 100)
    assert_array_equal(track.values[:3], [[1.5, -2], [np.nan, np.nan], [3, 4.25]])


@pytest.mark.parametrize(
    ("forward", "up", "expected"), [("x", "y", [1, 2, 3]), ("x", "z", [1, 3, -2]), ("-y", "-x", [-2, -1, -3])]
)
def test_axes_stay_right_handed(read, forward, up, expected):
    track = read("a_x,a_y,a_z\n1,2,3\n", rate=100, unit="cm", forward=forward, up=up)
    assert_array_equal(track.values, 10 * np.array([expected]))


def test_units_come_from_the_names_of_columns(read):
    track = read("time_ms,TT_x (cm),TT_z (cm)\n0,1,2\n4,1,2\n", forward="x", up="z")
    assert (track.channels, track.rate, track.values[0].tolist()) == (("TT_x", "TT_y"), 250, [10, 20])


@pytest.mark.parametrize("start", [0.0125, 0.03, -0.0125])
def test_sample_zero_lies_at_time_zero(read, start):
    times = start + np.arange(9) / 100
    track = read("time_s,TT_x,TT_y\n" + "".join(f"{time:.4f},{100 * time},0\n" for time in times))
    known = np.isfinite(track.values[:, 0])
    assert known.argmax() == max(0, np.ceil(100 * start))
    assert_allclose(track.values[known, 0], np.flatnonzero(known), atol=1e-4)


def test_rounded_times_give_the_true_rate(read):
    assert read("time_s,TT_x,TT_y\n" + "".join(f"{n / 400:.3f},1,1\n" for n in range(401))).rate == 400


def test_a_sensor_that_lacks_a_column_has_gaps(read):
    track = read("time_s,TT_x,TT_y,TB_x\n0,1,2,3\n0.01,1,2,3\n")
    assert_array_equal(track.values[0], [1, 2, 3, np.nan])


@pytest.mark.parametrize(
    ("text", "layout", "message"),
    [
        ("TT_x,TT_y\n1,2\n", {}, "rate=, unit=, forward=, up="),
        ("time,TT_x,TT_y\n0,1,2\n10,1,2\n", UPRIGHT, "time_ms"),
        (CLEAN, {"rate": 250}, "100 Hz, not 250"),
        (CLEAN, {"up": "z"}, "no values on its z axis"),
        (CLEAN, {"forward": "y"}, "same axis"),
        (CLEAN, {"sensors": {"UL": 8}}, "no sensor 8.*among TT"),
        (CLEAN, {"sensors": {"A": "TT", "B": "tt"}}, "same sensor"),
        (CLEAN.replace("\n", "\ns,cm,cm\n", 1), {}, "line 2: 'cm'.*row of units"),
        (CLEAN.replace("\n", "\n0,1\n", 1) + CLEAN, {}, "line 2: 2 cells"),
        (CLEAN + "0.03,1", {}, "line 5: 2 cells"),
        (CLEAN + "0.03,1,oops", {}, "line 5: 'oops'"),
        (CLEAN + '0.03,1,"1,234"', {}, "points and commas"),
        (CLEAN + "0.02,1,1", {}, "does not advance"),
        (CLEAN + "1e9,1,1", {}, "leaps ahead"),
        (CLEAN.replace("0.0", "1700000000.0"), {}, "start of the audio"),
        (CLEAN.replace("\n", ",tt_x\n", 1), {}, "two columns"),
        ("a,b,c\n1,2,3\n", {"columns": 3}, "needs a header"),
        ("1 2 3 4 5 6\n", {"rate": 100, **UPRIGHT}, "columns="),
        ("time_s,TT_x,TT_y\n", {}, "no rows"),
        ("", {}, "empty"),
    ],
)
def test_a_doubtful_table_is_refused(read, text, layout, message):
    with pytest.raises(AaitkError, match=message):
        read(text, **layout)


@pytest.mark.parametrize(("channels", "encode", "rate"), [(16, ag501, 250), (12, np.ndarray.tobytes, 200)])
def test_carstens_files(read, channels, encode, rate):
    frames = carstens_frames(channels=channels)
    axes = {"forward": "x"} if channels == 12 else {}
    track = read(encode(frames), "0001.POS", sensors={"TT": 7, "UL": "10"}, **axes)
    assert track.rate == rate
    assert_array_equal(track.values[:, :3], frames[:, 6, [0, 2, 1]] * [1, 1, -1])
    assert np.isnan(track.values[:, 3:]).all()
    assert read(encode(frames), "0001.pos", **axes).channels[-1] == "ch9_z"


@pytest.mark.parametrize("forward", ["x", "-x", "y", "-y"])
@pytest.mark.parametrize(("channels", "encode"), [(16, ag501), (12, np.ndarray.tobytes)])
def test_the_mouth_shows_which_way_a_lab_turned_it(read, channels, encode, forward):
    frames = carstens_mouth(forward, channels)
    track = read(encode(frames), "0001.pos", sensors=MOUTH_CHANNELS)
    assert_array_equal(track.values[0].reshape(-1, 3), list(MOUTH.values()))
    told = read(encode(frames), "0001.pos", sensors=MOUTH_CHANNELS, forward="x")
    assert_array_equal(told.values[0, ::3], frames[0, :5, 0])


@pytest.mark.parametrize("sensors", [{}, {"TD": 1, "TB": 2, "TT": 3}, {"TT": 3, "UL": 4}])
def test_an_ag500_file_that_does_not_show_its_forward_axis_is_refused(read, sensors):
    with pytest.raises(AaitkError, match="give forward="):
        read(carstens_mouth("-y", 12).tobytes(), "0001.pos", sensors=sensors)


def test_swapped_lips_do_not_turn_a_file_upside_down(read):
    track = read(ag501(carstens_mouth("x", 16)), "0001.pos", sensors=MOUTH_CHANNELS | {"UL": 5, "LL": 4})
    assert_array_equal(track.values[0, :9].reshape(-1, 3), list(MOUTH.values())[:3])


def test_mview_with_z_up_where_y_is_usual(read):
    track = read(mview(*((name, 100, np.tile([x, -z, y], (4, 1))) for name, (x, y, z) in MOUTH.items())))
    assert_array_equal(track.values[0].reshape(-1, 3), list(MOUTH.values()))


def test_ndi_states_and_skipped_frames_are_gaps(read):
    positions = np.arange(24.0).reshape(4, 2, 3)
    content = ndi([0.01, 0.02, 0.03, 0.05], positions, {(1, 1): "Bad Fit"})
    track = read(content, sensors={"TT": 2}, forward="x", up="y")
    assert_array_equal(track.values[:, 0], [np.nan, 3, np.nan, 15, np.nan, 21])
    with pytest.raises(AaitkError, match="forward=, up="):
        read(content)


@pytest.mark.parametrize(("columns", "expected"), [(3, [1, 2, 3]), (6, [1, 3, -2])])
def test_mview_axes_follow_the_corpus(read, columns, expected):
    signal = np.tile(np.arange(1.0, 1 + columns), (4, 1))
    track = read(mview(("AUDIO", 22050, np.zeros((9, 1))), ("JAW", 100.08, signal), ("TR", 100.08, signal)))
    assert (track.channels[::3], track.rate) == (("LI_x", "TD_x"), 100.08)
    assert track.values[0, :3].tolist() == expected


def test_a_file_with_tr_and_td_keeps_both(read):
    assert read(mview(("TR", 100, np.ones((4, 3))), ("TD", 100, np.ones((4, 3))))).channels[::3] == ("TR_x", "TD_x")


def test_a_plain_matrix_needs_everything_said(read):
    content = mat({"positions": np.arange(12.0).reshape(2, 6)}, compressed=True)
    assert read(content, columns=2, sensors={"LL": 3}, rate=50, **UPRIGHT).values.tolist() == [[4, 5], [10, 11]]
    with pytest.raises(AaitkError, match="rate=, unit="):
        read(content, columns=3)


def test_an_unfinished_compressed_stream_loads(read):
    plain = mat({"positions": np.array([[1.0, 2.0]])})
    packer = zlib.compressobj()
    stream = packer.compress(plain[128:]) + packer.flush(zlib.Z_SYNC_FLUSH)
    content = plain[:128] + struct.pack("<II", 15, len(stream)) + stream
    assert read(content, columns=2, rate=50, **UPRIGHT).values.tolist() == [[1, 2]]


@pytest.mark.parametrize(
    "name", ["testhdf5_7.4_GLNX86.mat", "testdouble_4.2c_SOL2.mat"], ids=["version 7.3", "version 4"]
)
def test_files_that_matlab_wrote(name):
    path = Path(scipy.io.__file__).parent / "matlab/tests/data" / name
    if not path.is_file():
        pytest.skip("scipy was installed without its test data")
    assert_allclose(load_variable(path), [np.linspace(0, 2 * np.pi, 9)])


@pytest.mark.parametrize("version", ["4", "7.3"])
def test_a_matrix_in_other_versions_of_matlab(tmp_path, version):
    save = hdf5storage.savemat if version == "7.3" else scipy.io.savemat
    save(str(tmp_path / "sweep.mat"), {"notes": np.ones(3), "sweep": np.arange(12.0).reshape(2, 6)}, format=version)
    track = read_ema(tmp_path / "sweep.mat", EmaLayout(columns=2, sensors={"LL": 3}, rate=50, **UPRIGHT))
    assert track.values.tolist() == [[4, 5], [10, 11]]
    (tmp_path / "cut.mat").write_bytes((tmp_path / "sweep.mat").read_bytes()[:-9])
    with pytest.raises(AaitkError, match="cut short"):
        read_ema(tmp_path / "cut.mat")


def test_mview_in_matlab_7_3(tmp_path):
    phones = np.array([[("AA1", np.array([[0, 0.5]]))]], [("LABEL", "O"), ("OFFS", "O")])
    signal, nothing = np.arange(24.0).reshape(4, 6), np.empty((0, 0))
    signals = [("AUDIO", 16000.0, np.full((9, 1), 0.5), "Ah, café", phones), ("TT", 100.0, signal, nothing, nothing)]
    fields = [(name, "O") for name in ("NAME", "SRATE", "SIGNAL", "SENTENCE", "PHONES")]
    hdf5storage.savemat(str(tmp_path / "a.mat"), {"a": np.array([signals], fields)}, store_python_metadata=False)
    file = read_mview(tmp_path / "a.mat")
    assert (file.audio.tolist(), file.audio_rate, file.sentence) == ([0.5] * 9, 16000, "Ah, café")
    assert file.phones == [(0, 0.5, "AA1")] and file.sweep.rate == 100
    assert_array_equal(file.sweep.sensors["TT"], signal[:, :3])


@pytest.mark.parametrize("end", [b"\n", b"\0", b"\r\n"])
def test_a_byte_after_the_last_est_frame(read, end):
    content = est_binary([[0, 1, 5, 6], [0.002, 1, 7, 8]], ["tt_x", "tt_y"])
    assert read(content + end, **UPRIGHT).values.tolist() == [[5, 6], [7, 8]]
    with pytest.raises(AaitkError, match="cut short"):
        read(content[:-1], **UPRIGHT)


def test_ndi_with_a_plain_time_column(read):
    header = "Time[s],MeasId,WavId,Sensor 3 Id,Sensor 3 Status,X[mm],Y[mm],Z[mm],Q0,Qx,Qy,Qz\n"
    rows = "0,2,341,2,63,1,2,3,1,0,0,0\n0.01,3,561,2,63,4,5,6,1,0,0,0\n"
    track = read((header + rows).replace(",", "\t"), sensors={"TT": 3}, **UPRIGHT)
    assert track.values.tolist() == [[1, 2, 3], [4, 5, 6]]


def test_big_endian_est(read):
    content = est_binary([[0, 1, 5, 6], [0.002, 0, 7, 8]], ["tt_x", "tt_y"], order="10")
    assert_array_equal(read(content, **UPRIGHT).values, [[5, 6], [np.nan, np.nan]])


@pytest.mark.skipif(not shutil.which("ch_track"), reason="speech-tools is not installed")
@pytest.mark.parametrize("kind", ["est", "est_binary"])
def test_tracks_written_by_ch_track(tmp_path, kind):
    values = np.random.default_rng(0).integers(-5000, 5000, (30, 20))
    np.savetxt(tmp_path / "values", values, "%d")
    (tmp_path / "names").write_text("\n".join(MOCHA_CHANNELS) + "\n")
    command = f"ch_track values -itype ascii -s 0.002 -track_names names -otype {kind} -o sweep.ema"
    subprocess.run(command.split(), cwd=tmp_path, check=True)
    track = read_ema(tmp_path / "sweep.ema", EmaLayout(sensors={"TD": "td", "UL": "ul"}))
    assert track.rate == 500
    assert_allclose(track.values[-30:], values[:, [11, 16, 2, 7]] * [-0.01, 0.01, -0.01, 0.01], atol=1e-4)


def test_a_tables_other_columns_are_kept_for_measuring_and_its_origin_is_unknown(tmp_path):
    path = tmp_path / "mri.csv"
    path.write_text("time_s,velum_x,velum_y,word,nasalance,LA\n0,1,2,ma,0.5,9\n0.04,1,3,ma,0.6,9\n0.12,1,4,pa,0.7,9\n")
    track = EmaReader().track(path)
    assert track.channels == ("velum_x", "velum_y", "nasalance", "LA") and track.origin.kind == "unknown"
    assert_allclose(track["nasalance"], [0.5, 0.6, np.nan, 0.7])
    assert EmaReader(unit="cm").track(path).channels == ("velum_x", "velum_y", "nasalance")


@pytest.mark.parametrize("ending", [".csv", ".npz", ".mat", ".Sound"])
def test_a_saved_file_is_read_as_it_was_saved(tmp_path, ending):
    (tmp_path / "in.pos").write_bytes(ag501(carstens_frames()))
    track = replace(read_ema(tmp_path / "in.pos", EmaLayout(sensors={"TT": 7})), start=0.0125)
    replace(track, channels=("TT_x", "TT_y", "LA")).save(path := tmp_path / f"out{ending}")
    again = read_ema(path)
    assert (again.channels[-1], again.start, again.origin.kind) == ("LA", 0.0125, "measured")
    assert_allclose(EmaReader(sensors={"TB": "TT"}).track(path)["TB_y"], track["TT_y"], atol=1e-3)


@pytest.mark.parametrize("header", ["LA,velum", "TT_y,TTCD"])
def test_a_table_of_signals_needs_no_points(tmp_path, header):
    (tmp_path / "a.csv").write_text(f"time_s,{header}\n0,1,2\n0.04,1,3\n")
    assert ",".join(EmaReader().track(tmp_path / "a.csv").channels) == header

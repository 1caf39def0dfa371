import numpy as np
import pytest
from ema_files import MOUTH, ag501, carstens_frames, carstens_mouth, ndi
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from aaitk.__main__ import main
from aaitk.io.trajectory_files import read_csv


@pytest.fixture(autouse=True)
def sweeps(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.pos").write_bytes(ag501(carstens_frames()))


def convert(arguments):
    return main(["convert", *arguments.split()])


def test_chosen_sensors_and_what_is_said_of_them(tmp_path, caplog):
    assert convert("in.pos out.csv --sensors TT=7,UL=12 --forward -x") == 0
    times, values, channels = read_csv(tmp_path / "out.csv")
    assert channels == ("TT_x", "TT_y", "TT_z", "UL_x", "UL_y", "UL_z")
    assert_allclose(times, np.arange(5) / 250)
    assert_allclose(values[:, :3], carstens_frames()[:, 6, [0, 2, 1]] * [-1, 1, 1], atol=1e-4)
    assert "AG501, 250 Hz, in mm, with -x forward and z up" in caplog.text and "UL is never measured" in caplog.text


def test_axes_taken_from_the_mouth_are_said_and_serve_head_correction_too(tmp_path, caplog):
    frames = carstens_mouth("-y", 12)
    frames[:, 5:8, :3] = (-60, 130, -3), (70, 130, 5), (3, 0, 45)
    (tmp_path / "in.pos").write_bytes(frames.tobytes())
    assert convert("in.pos out.csv --sensors TD=1,TB=2,TT=3,UL=4,LL=5,A=6,B=7,C=8 --reference A,B,C") == 0
    assert_allclose(read_csv(tmp_path / "out.csv")[1][0, :15].reshape(-1, 3), list(MOUTH.values()), atol=1e-3)
    assert "-y forward and z up, as the places of the sensors show" in caplog.text and "warning" not in caplog.text


def test_references_may_be_given_by_their_channels_as_in_a_recipe(tmp_path):
    frames = carstens_mouth("x", 16)
    frames[:, 5:8, :3] = (-130, 60, -3), (-130, -70, 5), (0, 3, 45)
    (tmp_path / "rest.pos").write_bytes(ag501(frames))
    frames[:, :8, :3] += 7  # the head has moved
    (tmp_path / "in.pos").write_bytes(ag501(frames))
    assert convert("in.pos named.csv --sensors TT=3,A=6,B=7,C=8 --reference A,B,C --rest rest.pos") == 0
    assert convert("in.pos numbered.csv --sensors TT=3 --reference 6,7,8 --rest rest.pos") == 0
    assert convert("in.pos all.csv --reference 6,7,8 --rest rest.pos") == 0
    assert convert("in.pos raw.csv --sensors TT=3") == 0
    _, tongue, channels = read_csv(tmp_path / "numbered.csv")
    assert channels == ("TT_x", "TT_y", "TT_z") and np.abs(tongue - read_csv(tmp_path / "raw.csv")[1]).max() > 1
    assert_allclose(tongue, read_csv(tmp_path / "named.csv")[1][:, :3])
    assert_allclose(tongue, read_csv(tmp_path / "all.csv")[1][:, 6:9])


def test_the_files_own_times_are_kept(tmp_path):
    (tmp_path / "in.tsv").write_bytes(ndi([0.0193, 0.0293, 0.0493], np.arange(9.0).reshape(3, 1, 3)))
    assert convert("in.tsv out.csv --sensors TT=1 --forward x --up y") == 0
    assert (tmp_path / "out.csv").read_text().splitlines()[2:4] == ["0.029300,3.0000,4.0000,5.0000", "0.039300,,,"]


def test_upside_down_lips_get_a_warning(tmp_path, caplog):
    (tmp_path / "in.csv").write_text("time_s,UL_x,UL_y,LL_x,LL_y\n0,0,-9,0,9\n0.01,0,-9,0,9\n")
    assert convert("in.csv out.csv") == 0
    assert "UL is not above LL" in caplog.text


def test_a_6d_reference_and_a_bite_plate(tmp_path):
    def record(name, points, turn):
        times = np.arange(50) / 100
        head = Rotation.from_rotvec(np.outer(1 + times / 5, turn))
        positions = np.array([(0, 70, 0), *points]) @ head.as_matrix().swapaxes(1, 2) + 20 * times[:, None, None]
        quaternions = np.zeros((*positions.shape[:2], 4))
        quaternions[:, 0] = head.as_quat()[:, [3, 0, 1, 2]]
        (tmp_path / name).write_bytes(ndi(times, positions, quaternions=quaternions))

    record("plate.tsv", [(5, 0, 0), (-30, 0, -20), (-30, 0, 20)], (1, 0.5, 0.2))
    record("speech.tsv", [(-12, -4, 1)], (-0.4, 1, 0.8))
    head = "--reference H,HX,HY --bite-plate plate.tsv --plate-sensors front=2,left=3,right=4 --plate-offset 5"
    assert convert(f"speech.tsv out.csv --sensors TT=2,H=1,HX=1x,HY=1y {head}") == 0
    assert_allclose(read_csv(tmp_path / "out.csv")[1][:, :3], np.tile([-12, -4, 1], (50, 1)), atol=0.02)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.pos out.csv", "absent.pos"),
        ("in.pos out.pos", ".csv"),
        ("in.pos out.csv --sensors TT=7,TT=8", "each name once"),
        ("in.pos out.csv --sensors TT=0", "no sensor '0'"),
        ("in.pos out.csv --rate nan", "rate"),
        ("in.pos out.csv --columns 0", "columns"),
        ("in.pos out.csv --forward x --up -x", "different axes"),
        ("in.pos out.csv --reference ch1,ch2", "at least 3"),
        ("in.pos out.csv --rest in.pos", "--reference"),
        ("in.pos out.csv --reference ch1,ch2,ch3 --bite-plate in.pos", "--plate-sensors"),
    ],
)
def test_mistakes_get_one_line_and_no_output(tmp_path, capsys, arguments, message):
    assert convert(arguments) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and [path.name for path in tmp_path.iterdir()] == ["in.pos"]

import shutil
from pathlib import Path

import numpy as np
import pytest
from ema_files import MOUTH, ag501, carstens_frames, emu_recording, mview, ndi, ssff
from numpy.testing import assert_allclose

from aaitk.__main__ import main
from aaitk.ema.reading import read_ema

TABLE = "time_s,TT_x,TT_y\n0,1,2\n0.01,3,4\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in/visit 2").mkdir(parents=True)
    Path("in/a.POS").write_bytes(ag501(carstens_frames()))


def convert(arguments):
    return main(["convert", *arguments.split()])


def listed(folder):
    files = (path for path in Path(folder).rglob("[!.]*") if path.is_file() and path.suffix != ".json")
    return {path.relative_to(folder).as_posix() for path in files}


def test_each_recording_is_converted_once_and_the_rest_is_passed_over(caplog):
    emu_recording(Path("in/visit 2/a"))
    Path("in/visit 2/a.fms").write_bytes(ssff({"fm": [500]}))
    Path("in/visit 2/a.palxyz").write_bytes(ssff({f"palate_{axis}": [1, 2] for axis in "xyz"}))
    Path("in/b.1.tsv").write_text(TABLE, "utf-16")
    Path("in/a.txt").write_text("1.5\t2.5\t3.5\n")
    Path("in/b.1.txt").write_text("0 46797 Süße 2 Äpfel\n", "latin-1")
    for name in ("a.wav", "a.TextGrid", "._a.pos"):
        Path("in", name).write_bytes(b"RIFF")
    assert convert("in out") == 0
    assert listed("out") == {"a.csv", "b.1.csv", "visit 2/a.csv"}
    assert "Converted 3 of 3" in caplog.text
    assert convert("in/a.POS alone.csv") == 0
    assert Path("alone.csv").read_bytes() == Path("out/a.csv").read_bytes()
    assert_allclose(read_ema("out/visit 2/a.csv")["TD_x"], MOUTH["TD"][0])


def test_recordings_that_share_a_stem_keep_their_suffixes():
    Path("in/a.mat").write_bytes(mview(("TT", 100, np.ones((4, 6)))))
    assert convert("in out") == 0
    assert listed("out") == {"a.POS.csv", "a.mat.csv"}


def test_a_faulty_file_is_named_and_the_others_are_converted(caplog):
    Path("in/0.pos").write_bytes(ag501(carstens_frames())[:-3])
    Path("in/1.pos").symlink_to("nowhere")
    assert convert("in out") == 1
    assert listed("out") == {"a.csv"}
    assert "in/0.pos" in caplog.text and "in/1.pos" in caplog.text and "Converted 1 of 2" in caplog.text


@pytest.mark.parametrize("out", ["in", "in/out"])
def test_outputs_among_the_inputs_are_not_converted_again(out):
    Path("in/b.tsv").write_text(TABLE)
    for form in ("csv", "ssff", "csv", "ssff"):
        assert convert(f"in {out} --format {form}") == 0
    assert listed(out) - {"a.POS", "b.tsv"} == {"a.csv", "b.csv", "a.ssff", "b.ssff"}


def test_no_input_and_no_file_of_the_users_is_replaced(capsys):
    Path("in/a.csv").write_text(TABLE)
    assert convert("in in") == 1
    Path("in/a.POS").unlink()
    assert convert("in in --overwrite") == 1
    assert Path("in/a.csv").read_text() == TABLE
    emu_recording(Path("in/e"))
    shutil.move("in/e.t_mid", "in/e.ssff")
    assert convert("in/e.t_tip in/e.ssff --overwrite") == 1
    assert capsys.readouterr().err.count("is also an input") == 2


def test_a_folders_sweeps_share_the_first_ones_pose_of_the_head():
    head = np.array([(0, 70, 0), (-60, 30, 60), (-60, 30, -60), (-12, -4, 1)], float)
    for name, shift in (("1", 0), ("2", 25)):
        Path(f"in/visit 2/{name}.tsv").write_bytes(ndi(np.arange(50) / 100, np.tile(head + shift, (50, 1, 1))))
    options = "--sensors A=1,B=2,C=3,TT=4 --reference A,B,C --forward x --up y"
    assert main(["convert", "in/visit 2", "out", *options.split()]) == 0
    assert_allclose(read_ema("out/2.csv")["TT_x"], -12, atol=0.01)


def test_ssff_holds_what_the_csv_holds():
    assert convert("in/a.POS a.csv --sensors TT=7,UL=12") == convert("in/a.POS a.SSFF --sensors TT=7,UL=12") == 0
    table, binary = read_ema("a.csv"), read_ema("a.SSFF")
    assert Path("a.SSFF").read_bytes().startswith(b"SSFF")
    assert (binary.channels, binary.rate) == (table.channels, table.rate)
    assert_allclose(binary.values, table.values, atol=1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("in out.csv", "give a folder"),
        ("in/a.POS out.csv --format ssff", "end its name with .ssff"),
        ("in out --sensors TT=1,TT=2", "each name once"),
        ("in out --reference A,B", "at least 3"),
        ("empty out", "holds no EMA files"),
    ],
)
def test_mistakes_get_one_line_and_no_output(capsys, arguments, message):
    Path("empty").mkdir()
    assert convert(arguments) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and listed(".") == {"in/a.POS"}

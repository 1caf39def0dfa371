import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas
import pytest
import scipy.io

import aaitk
from aaitk.errors import AaitkError
from aaitk.io.trajectory_files import read_csv
from aaitk.trajectories import Trajectories

VALUES = np.array([[-40.5, 0.25], [3, 0.5], [7.125, 0.75]], np.float32)
RESULT = Trajectories(VALUES, ("TT_x", "TBCL"), 100, start=0.0125, mouth="张", deviations=np.abs(VALUES))
PRAAT_SCRIPT = """
Read from file: "take.Sound"
channels = Get number of channels
samples = Get number of samples
end = Get end time
last = Get time from sample number: samples
writeInfo: channels, " ", end, " ", last
for sample to samples
    for channel to channels
        value = Get value at sample number: channel, sample
        appendInfo: " ", value
    endfor
endfor
"""


def test_csv_has_error_bars_only_on_request(tmp_path):
    RESULT.save(str(tmp_path / "take.csv"))
    assert (tmp_path / "take.csv").read_text().splitlines()[:2] == ["time_s,TT_x,TBCL", "0.012500,-40.5000,0.2500"]
    RESULT.save(tmp_path / "take.csv", error_bars=True, overwrite=True)
    _, values, names = read_csv(tmp_path / "take.csv")
    assert names == ("TT_x", "TBCL", "TT_x_sd", "TBCL_sd")
    assert np.array_equal(values[:, 2:], RESULT.deviations)


def test_npz_opens_without_pickle(tmp_path):
    RESULT.save(tmp_path / "take.npz", error_bars=True)
    saved = np.load(tmp_path / "take.npz", allow_pickle=False)
    for name in ("times", "values", "deviations", "channels", "units", "mouth"):
        assert np.array_equal(saved[name], getattr(RESULT, name))


def test_mat_has_unpadded_names(tmp_path):
    RESULT.save(tmp_path / "take.mat")
    saved = scipy.io.loadmat(tmp_path / "take.mat", squeeze_me=True)
    assert (list(saved["channels"]), list(saved["units"]), saved["mouth"]) == (["TT_x", "TBCL"], ["mm", "1"], "张")
    assert np.array_equal(saved["values"], VALUES)
    assert np.array_equal(saved["times"], RESULT.times)


def test_kaldi_reads_the_ark(tmp_path, kaldi):
    RESULT.save(tmp_path / "take.ark")
    key, _, *numbers, _ = kaldi(f"copy-feats scp:{tmp_path}/take.scp ark,t:-").split()
    assert (key, list(map(float, numbers))) == (b"take", VALUES.ravel().tolist())


@pytest.mark.skipif(not shutil.which("praat"), reason="Praat is not on the PATH")
def test_praat_reads_the_millimetres_at_their_times(tmp_path):
    RESULT.save(tmp_path / "take.Sound")
    (tmp_path / "read.praat").write_text(PRAAT_SCRIPT)
    said = subprocess.run(
        ["praat", "--no-pref-files", "--run", tmp_path / "read.praat"], capture_output=True, check=True
    )
    assert list(map(float, said.stdout.split())) == pytest.approx([2, 0.045, 0.0325, *VALUES.ravel()])


def test_what_cannot_be_saved_is_explained(tmp_path):
    with pytest.raises(AaitkError, match="cannot tell the format"):
        RESULT.save(tmp_path / "take.xlsx")
    with pytest.raises(AaitkError, match="no error bars"):
        Trajectories(VALUES, RESULT.channels, 100).save(tmp_path / "take.csv", error_bars=True)
    assert not list(tmp_path.iterdir())


def test_a_dataframe_is_the_csv_file(tmp_path, monkeypatch):
    RESULT.save(tmp_path / "take.csv", error_bars=True)
    frame = RESULT.to_dataframe(error_bars=True)
    pandas.testing.assert_frame_equal(frame, pandas.read_csv(tmp_path / "take.csv"), check_dtype=False)
    assert list(RESULT.to_dataframe()) == ["time_s", "TT_x", "TBCL"]
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(AaitkError, match="pip install pandas"):
        RESULT.to_dataframe()


def test_measured_trajectories_keep_their_own_clock_and_replace_no_others(tmp_path):
    (tmp_path / "ema.csv").write_text("time_s,TT_x,TT_y\n0,1,2\n0.004,3,4\n0.008,5,6\n")
    measured = aaitk.read_ema(str(tmp_path / "ema.csv"))
    assert isinstance(measured, aaitk.Trajectories) and measured.units == ("mm", "mm")
    np.testing.assert_allclose(measured.to_dataframe(), [[0, 1, 2], [0.004, 3, 4], [0.008, 5, 6]])
    measured.save(tmp_path / "copy.npz")
    np.testing.assert_allclose(np.load(tmp_path / "copy.npz")["times"], [0, 0.004, 0.008])
    with pytest.raises(AaitkError, match="overwrite"):
        replace(measured, values=measured.values + 1).save(tmp_path / "copy.npz")


FORMATS = [".csv", ".npz", ".mat", ".ark", ".ssff", ".Sound"]


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(("rate", "start", "frames"), [(100, 0.0125, 3), (100.08, 10.0, 3), (250, 0.0, 1)])
def test_every_format_comes_back_as_saved(tmp_path, suffix, rate, start, frames):
    origin = aaitk.Origin("predicted", "mini", "ab12", borrowed=("TT_x",), factors={"TT_x": (1.5, 2.0)})
    values = np.where(VALUES == 3, np.nan, VALUES)[:frames]
    saved = replace(RESULT, values=values, deviations=np.abs(values), rate=rate, start=start, origin=origin)
    saved.save(tmp_path / f"my take{suffix}", error_bars=True)
    loaded = Trajectories.load(str(tmp_path / f"my take{suffix}"))
    for name in ("values", "deviations", "channels", "rate", "start", "origin", "mouth"):
        np.testing.assert_equal(getattr(loaded, name), getattr(saved, name), err_msg=name)


def test_an_edited_prediction_stays_one_only_with_its_record(tmp_path):
    replace(RESULT, origin=aaitk.Origin("predicted", "mini")).save(path := tmp_path / "take.csv")
    header, _, *rows = path.read_text().splitlines()
    path.write_text("\n".join([header, *rows]))
    loaded = Trajectories.load(path)
    assert (str(loaded.origin), loaded.start, len(loaded.values)) == ("predicted by mini", 0.0225, 2)
    (tmp_path / "take.csv.origin.json").write_text('{"kind": "guessed"}')
    with pytest.raises(AaitkError, match="take.csv.origin.json is damaged"):
        Trajectories.load(path)
    (tmp_path / "take.csv.origin.json").unlink()
    assert Trajectories.load(path).origin.kind == "unknown"


def test_values_at_other_times_are_interpolated_but_not_across_gaps_or_past_the_ends():
    track = Trajectories(np.array([[0, 0], [2, np.nan], [6, 1]], np.float32), ("a", "b"), 10, start=1.0)
    expected = [[np.nan] * 2, [0, 0], [1, np.nan], [5, np.nan], [6, 1], [np.nan] * 2]
    np.testing.assert_allclose(track.at([0.8, 1, 1.05, 1.175, 1.25, 1.4]), expected)
    assert track.at(np.ones((4, 5)), ["b"]).shape == (4, 5, 1)


def test_a_respelt_header_keeps_its_channels_and_a_damaged_record_names_the_cause(tmp_path):
    path, record = tmp_path / "a.csv", tmp_path / "a.csv.origin.json"
    Trajectories(np.ones((3, 2)), ("TT_x", "LA"), 100).save(path)
    path.write_text(path.read_text().replace("TT_x,LA", "tt x,la"))
    assert Trajectories.load(path).channels == ("TT_x", "LA")
    record.write_text(record.read_text().replace("100.0", "NaN"))
    with pytest.raises(AaitkError, match="rate: Input should be a finite number"):
        Trajectories.load(path)

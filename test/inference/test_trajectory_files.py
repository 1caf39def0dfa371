import shutil
import subprocess

import numpy as np
import pytest
import scipy.io

from aaitk.errors import AaitkError
from aaitk.inference.trajectories import Trajectories
from aaitk.io.trajectories import read_csv

VALUES = np.array([[-40.5, 0.25], [3, 0.5], [7.125, 0.75]], np.float32)
RESULT = Trajectories(VALUES, ("TT_x", "TBCL"), "张", np.abs(VALUES))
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
        Trajectories(VALUES, RESULT.channels, "a").save(tmp_path / "take.csv", error_bars=True)
    assert not list(tmp_path.iterdir())

import csv

import matplotlib.image
import numpy as np
from ema_corpus import data_directory, demo_speaker

from aaitk.__main__ import main


def test_the_report_folder(demo_corpus, tmp_path, capsys):
    audio, tracks, _ = demo_speaker(demo_corpus, "small")
    loose = list(tracks)[5]
    tracks[loose].values[:, tracks[loose].channels.index("TD_y")] += 20
    for track in tracks.values():
        track.values[:, track.channels.index("LI_x")] = np.nan
    data_directory(tmp_path / "data", audio, tracks)
    out = tmp_path / "out"

    assert main(["check", str(tmp_path / "data"), "--out", str(out)]) == 0
    assert f"{loose} TD: " in capsys.readouterr().out
    assert (out / "utt2masked").read_text().startswith(f"{loose} TD 0.000 ")
    assert not (tmp_path / "data" / "utt2masked").exists()
    kinds = [row["kind"] for row in csv.DictReader((out / "findings.csv").read_text().splitlines())]
    assert kinds == ["dead channel"] * len(tracks) + ["displaced coil"]
    drift = matplotlib.image.imread(out / "small.png")[:, 600:, :3]
    assert (np.abs(drift - [0.96, 0.79, 0.79]).max(axis=2) < 0.02).sum() > 300  # the red band


def test_a_directory_without_ema(tmp_path, capsys):
    (tmp_path / "utt2spk").write_text("a-1 a\n")
    assert main(["check", str(tmp_path)]) == 1
    assert "no ema.scp" in capsys.readouterr().err


def test_a_folder_of_sweeps_is_sent_to_the_commands_that_take_one(demo_corpus, run_main):
    assert "`aaitk clean`" in run_main("check", demo_corpus / "small", code=1)

"""`measure` takes the right file of each recording, checks it, and says where it came from."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from tiny_models import CORPUS

import aaitk
from aaitk.inference.model import TrainedModel
from aaitk.io.interval import Interval
from aaitk.io.kaldi_labels import read_ctm
from aaitk.io.textgrid import write_textgrid

pytestmark = pytest.mark.usefixtures("run_main", "ready")


def record(stem, number=1, ema=False):
    source = CORPUS / "small" / f"small_00{number}"
    Path(stem).parent.mkdir(parents=True, exist_ok=True)
    for suffix in (".flac", ".csv")[: 1 + ema]:
        shutil.copyfile(source.with_suffix(suffix), stem + suffix)
    phones = next(each for key, each in read_ctm(CORPUS / "phones.ctm").items() if key.endswith(source.name))
    write_textgrid(Path(f"{stem}.TextGrid"), {"phones": phones})


@pytest.fixture
def run(run_main):
    return lambda words, code=0: run_main(*words.split(), code=code)


def read(path="t.csv"):
    return pd.read_csv(path, keep_default_na=False, na_values=[""])


def sources():
    return read().groupby("file").source.first().to_dict()


def test_every_recording_in_a_mixed_folder_is_measured_with_its_source(run):
    for number, name in enumerate("abcd", 1):
        record(f"rec/{name}", number, ema=name == "d")
    Path("rec/participants.csv").write_text("id,age,height\n1,25,170\n2,31,182\n3,28,165\n")
    run("invert mini rec/a.flac --out rec")
    said = run("measure rec --out t.csv")
    assert sources() == {
        "a": "predicted by mini",
        "b": "predicted by general",
        "c": "predicted by general",
        "d": "unknown",
    }
    assert "4 of 4" in said and said.count("does not say whether") == 1
    run("measure rec --model general --out t.csv")
    assert set(sources().values()) == {"predicted by general"}


def test_a_prediction_of_an_earlier_take_is_named(run):
    record("rec/a")
    run("invert general rec --out rec")
    record("rec/a", 2)
    assert "a.csv was predicted from other audio" in run("measure rec --out t.csv", code=1)


def test_predictions_find_their_labels_in_talkers_folders(run):
    record("rec/anna/01"), record("rec/bob/01", 2)
    run("invert general rec --out out")
    run("measure out --textgrids rec --out t.csv")
    run("measure rec --out direct.csv")
    assert list(sources()) == ["anna-01", "bob-01"] and list(read().label) == list(read("direct.csv").label)


def test_labels_of_audio_that_was_trimmed_since_are_refused(run):
    record("rec/a")
    samples, rate = soundfile.read("rec/a.flac")
    soundfile.write("rec/a.flac", samples[int(0.4 * rate) :], rate)
    assert "a.TextGrid" in run("measure rec --out t.csv", code=1)


@pytest.mark.parametrize("fault", ["centimetres", "y down", "swapped"])
def test_ema_that_clean_refuses_is_refused(run, fault):
    for number in (1, 2, 3):
        record(f"rec/t{number}", number, ema=True)
        table = pd.read_csv(path := f"rec/t{number}.csv")
        if fault == "swapped":
            table = table.rename(
                columns={f"{a}_{axis}": f"{b}_{axis}" for a, b in (("TT", "UL"), ("UL", "TT")) for axis in "xyz"}
            )
        else:
            table[list(table.filter(regex="_y" if fault == "y down" else "_[xyz]"))] *= -1 if fault == "y down" else 0.1
        table.to_csv(path, index=False)
    run("clean rec out", code=1)
    run("measure rec --out t.csv", code=1)
    assert not Path("t.csv").exists()


def test_a_coil_that_is_off_gives_no_measures(run):
    for number in range(1, 6):
        record(f"rec/t{number}", number, ema=True)
    table = pd.read_csv("rec/t3.csv")
    table.assign(TT_x=table.TT_x + 30, TT_y=table.TT_y - 20).to_csv("rec/t3.csv", index=False)
    assert "Masked t3 TT" in run("measure rec --out t.csv")
    assert read().groupby("file").TT_y_mean.count().eq(0).tolist() == [False, False, True, False, False]


def test_a_prediction_is_known_by_its_record_alone(run):
    record("rec/a")
    run("invert general rec --out out")
    lines = Path("out/a.csv").read_text().splitlines(keepends=True)
    Path("out/a.csv").write_text("".join(lines[:1] + lines[11:]))
    run("measure out --textgrids rec --out t.csv")
    assert sources() == {"a": "predicted by general"}
    shutil.copyfile(CORPUS / "small" / "small_001.csv", "out/a.csv")
    Path("out/a.csv.origin.json").unlink()
    assert "a.csv does not say" in run("measure out --textgrids rec --out t.csv") and sources() == {"a": "unknown"}


def test_factors_and_borrowed_channels_follow_the_record(run):
    record("rec/a")
    track = aaitk.read_ema(CORPUS / "small" / "small_001.csv")
    origin = aaitk.Origin("predicted", "theirs", borrowed=("UL_y",), factors={"TT_y": (1.25, 1.5)})
    Path("out").mkdir()
    replace(track, origin=origin).save("out/a.csv")
    mini = TrainedModel.of(aaitk.load("mini"))
    mini.with_card(movement_factors={"unseen": {"TT_y": (3, 3)}}).save(Path("other.safetensors"))
    assert "is not used" in run("measure out --textgrids rec --model other.safetensors --out t.csv")
    found = read().dropna(subset="onset_s").groupby("gesture")[["peak_speed_factor", "gesture_borrowed"]].mean()
    assert found.loc[["LA:min", "TT_y:max"]].to_numpy().tolist() == [[1, 1], [1.5, 0]]


def test_a_file_with_landmarks_for_every_token_joins_one_without(run):
    record("rec/a"), record("rec/b")
    whole = aaitk.measure("rec/a.flac").tokens.to_pandas()
    token = whole.dropna(subset="onset_s").iloc[0]
    write_textgrid(Path("rec/a.TextGrid"), {"phones": [Interval(token.start_s, token.end_s, token.label)]})
    run("measure rec --out t.parquet")
    assert len(pd.read_parquet("t.parquet")) == 1 + len(whole)


def test_a_table_of_recordings_that_have_gone_is_kept(run):
    record("rec/a")
    run("measure rec --out t.csv")
    shutil.rmtree("rec")
    record("rec/b", 2)
    assert "another input" in run("measure rec --out t.csv", code=1) and list(sources()) == ["a"]


def test_a_raw_sweep_is_measured_with_the_options_of_clean(real_data, run):
    run(f"measure {real_data}/ag501/0023.pos --sensors TD=5,TB=6,TT=7,UL=8,LL=9 --every LA:min --out t.csv")
    assert sources() == {23: "measured"} and np.isfinite(read().TT_y_mean).all()


def test_the_jitter_of_a_model_that_cannot_smooth_is_no_speed(run):
    times = np.arange(400) / 100
    height = 5 * np.cos(2 * np.pi * 3 * times) + np.random.default_rng(0).normal(0, 0.5, 400)
    origin = aaitk.load("mini").invert(CORPUS / "small" / "small_001.flac").origin
    origin = replace(origin, audio_seconds=0.0)
    aaitk.Trajectories(height[:, None].astype("f"), ("TT_y",), 100, origin=origin).save("a.csv")
    assert "at 8 Hz" in run("measure a.csv --every TT_y:max --out t.csv")
    assert read().peak_speed_in_mm_s.median() == pytest.approx(30 * np.pi, rel=0.06)
    assert "at 30 Hz" in run("measure a.csv --every TT_y:max --lowpass 30 --out t.csv")
    assert read().TT_y_peak_speed.median() > 1.2 * 30 * np.pi

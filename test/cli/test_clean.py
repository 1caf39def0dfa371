"""aaitk clean, on the demo corpus with faults planted in it."""

import csv
import shutil
from dataclasses import replace
from pathlib import Path

import miniatures
import numpy as np
import pytest
from ema_corpus import data_directory, demo_speaker
from scipy.io import loadmat
from scipy.spatial.transform import Rotation
from tiny_models import CORPUS, save_tiny_model

from aaitk.data.recording_set import RecordingSet
from aaitk.ema.palate import read_palate, with_constrictions
from aaitk.ema.reading import read_ema
from aaitk.errors import AaitkError
from aaitk.io.origin import Origin
from aaitk.io.trajectory_files import read_csv, write_csv
from aaitk.measures.cleaning import clean

SWEEPS = sorted((CORPUS / "small").glob("*.csv"))
FIRST, SECOND = (path.stem for path in SWEEPS[:2])


def visit(folder, count=None, audio=False):
    Path(folder).mkdir(parents=True)
    for path in SWEEPS[:count]:
        for file in [path, *[path.with_suffix(".flac")] * audio]:
            shutil.copyfile(file, Path(folder, file.name))


def spoil(path, samples, by, sensor="TB"):
    """Returns the track as it was."""
    track = read_ema(path)
    values = track.values.copy()
    values[samples, [name.startswith(sensor) for name in track.channels]] += by
    write_csv(Path(path), track.times, values, track.channels)
    return track


def columns(path):
    _, values, names = read_csv(Path(path))
    return dict(zip(names, values.T, strict=True))


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


def test_noise_and_spikes_go_and_only_short_gaps_are_bridged(run_main):
    visit("in", 2)
    truth = spoil(f"in/{FIRST}.csv", slice(30, 33), np.nan)
    spoil(f"in/{FIRST}.csv", slice(150, 200), np.nan)
    spoil(f"in/{FIRST}.csv", slice(80, 81), 12, "UL")
    spoil(f"in/{FIRST}.csv", slice(None), 0.3 * np.sin(2 * np.pi * 40 * truth.times)[:, None], "LL")
    said = run_main("clean", "in", "out")
    assert f"Masked {FIRST} UL (spike)" in said and "gaps remain in 0.50 s of TB;" in said
    found = columns(f"out/{FIRST}.csv")
    assert np.flatnonzero(np.isnan(found["TB_y"])).tolist() == list(range(150, 200))
    for name in ("TB_y", "UL_y", "LL_y"):
        assert rmse(found[name][:150], truth[name][:150]) < 0.1
    assert found["LA"] == pytest.approx(np.hypot(*(found[f"UL_{a}"] - found[f"LL_{a}"] for a in "xy")), abs=1e-3)
    assert "TT_speed" in found and "TB_rebuilt" not in found


def test_a_lost_coil_is_rebuilt_and_marked_and_never_read_as_measured(run_main):
    visit("in", audio=True)
    whole = spoil(f"in/{FIRST}.csv", slice(None), 30)  # which the quality check must find
    part = spoil(f"in/{SECOND}.csv", slice(100, 200), np.nan)
    spoil(f"in/{SECOND}.csv", slice(150, 250), np.nan, "UL")
    Path(f"in/{SECOND}.flac").unlink()
    said = run_main("clean", "in", "out", "--rebuild", "--model", save_tiny_model(Path()), "--lowpass", 0)
    assert "s of TB; on good stretches held out, the error is" in said and f"no audio for {SECOND}" in said

    found = columns(f"out/{FIRST}.csv")
    assert found["TB_rebuilt"].all() and not found["TT_rebuilt"].any()
    assert rmse(found["TB_y"], whole["TB_y"]) < 0.3 * whole["TB_y"].std()
    found = columns(f"out/{SECOND}.csv")
    marked = found["TB_rebuilt"] > 0
    assert np.flatnonzero(marked).tolist() == list(range(100, 200))
    assert np.abs(found["TB_y"] - part["TB_y"])[~marked].max() < 1e-3
    assert np.abs(found["TB_y"] - part["TB_y"])[[100, 199]].max() < 0.15
    assert rmse(found["TB_y"][marked], part["TB_y"][marked]) < 0.4 * part["TB_y"].std()
    assert np.array_equal(np.isnan(read_ema(f"out/{SECOND}.csv")["TB_y"]), marked)

    Path("labels.lab").write_text(f"0 0.98 a\n0.98 1.2 a\n1.2 {part.times[-1]} a\n")
    for options in ([], ["--zscore"]):
        run_main("measure", f"out/{SECOND}.csv", "--textgrids", "labels.lab", "--out", "tokens.csv", *options)
        rows = csv.DictReader(Path("tokens.csv").read_text().splitlines())
        assert [float(row["TB_rebuilt_max"]) for row in rows] == [0, 1, 1]


def test_with_too_little_to_learn_from_a_gap_stays(run_main):
    visit("in", 3)
    spoil(f"in/{FIRST}.csv", slice(100, 200), np.nan)
    assert "20 s of good speech" in run_main("clean", "in", "out", "--rebuild", "--model", "mini")
    found = columns(f"out/{FIRST}.csv")
    assert np.isnan(found["TB_x"][100:200]).all() and not found["TB_rebuilt"].any()


def test_two_talkers_in_one_folder_must_be_named(run_main):
    visit("in", 12)
    for path in SWEEPS[:3]:
        spoil(f"in/{path.name}", slice(None), 40, "")
    assert "--utt2spk" in run_main("clean", "in", "out", "--palate", "tongue", code=1)
    assert not list(Path().glob("out/*.csv"))
    Path("talkers").write_text("".join(f"{path.stem},{'ab'[n < 3]}\n" for n, path in enumerate(SWEEPS[:12])))
    assert "Masked" not in run_main("clean", "in", "out", "--utt2spk", "talkers")


@pytest.mark.parametrize(
    ("count", "shifts", "is_masked"),
    [
        (1, {"TD_y": -15}, True),  # as a real loose coil
        (5, {"TD": 40}, True),  # where no mouth has it
        (2, {"TD_y": -15, "TB_y": -7.5}, False),
        (2, {"": 40}, False),
    ],
)
def test_a_coil_that_may_be_another_talkers_is_not_masked(run_main, count, shifts, is_masked):
    visit("in", 12)
    for path in SWEEPS[:count]:
        for sensor, shift in shifts.items():
            spoil(f"in/{path.name}", slice(None), shift, sensor)
    assert ("--utt2spk" in run_main("clean", "in", "out")) != is_masked
    lost = [path for path in SWEEPS[:12] if np.isnan(read_ema(f"out/{path.name}").values).any()]
    assert lost == SWEEPS[: count * is_masked]


def test_real_talkers_in_one_folder_lose_nothing(run_main, real_data):
    said = run_main("clean", real_data / "other_labs", "out")
    assert "Masked" not in said and "gaps remain" not in said and "Cleaned 5 of 5" in said


def test_subfolders_are_kept_and_a_bad_file_stops_no_other(run_main):
    visit("in/a", 2)
    visit("in/b", 1)
    Path("in/a/empty.pos").touch()
    for _ in range(2):  # the first run's outputs are no inputs of the second
        said = run_main("clean", "in", "in/clean", code=1)
        assert "empty.pos is empty" in said and "Cleaned 3 of 4 recordings" in said
    assert Path(f"in/clean/b/{FIRST}.csv").is_file()


def test_all_sweeps_and_the_palates_trace_share_one_pose_of_the_head(run_main):
    skull = {1: [-100, 70, 30], 2: [-100, -70, 30], 3: [10, 0, 60]}
    tip = miniatures.clip(1).left_up("TT", 250)
    roof = np.linspace(tip.max(axis=0) + [5, 0, 2], tip.max(axis=0) + [-40, 0, 2], len(tip))
    for name, path, at, degrees in (("1", tip, 4, 0), ("2", tip, 4, 12), ("trace", roof, 15, -9)):
        turn = Rotation.from_euler("y", degrees, degrees=True)
        sensors = {channel: np.tile(place, (len(tip), 1)) for channel, place in skull.items()} | {at: path}
        miniatures.write_pos(Path(f"in/{name}.pos"), {key: turn.apply(each) for key, each in sensors.items()})
    head = "--sensors", "A=1,B=2,C=3,TT=4", "--reference", "A,B,C", "--palate-sensor", 15
    assert "Cleaned 2 of 2" in run_main("clean", "in", "out", *head, "--palate", "in/trace.pos", "--lowpass", 0)
    found = columns("out/2.csv")
    assert "A_x" not in found
    assert found["TT_y"] == pytest.approx(tip[:, 2], abs=0.01)
    assert found["TTCD"] == pytest.approx(roof[0, 2] - tip[:, 2], abs=0.01)


def test_a_data_directory_keeps_its_masks_and_gives_matlab_and_praat_files(run_main):
    audio, tracks, _ = demo_speaker(CORPUS, "small")
    keys = list(audio)[:6]
    data_directory(Path("data"), {key: audio[key] for key in keys}, {key: tracks[key] for key in keys})
    Path("data/utt2masked").write_text(f"{keys[0]} TT 0.5 1\n")
    assert "stands in for the palate" in run_main("clean", "data", "out", "--format", "mat", "--palate", "tongue")
    stored = loadmat(f"out/{keys[0]}.mat", squeeze_me=True)
    units, values = (dict(zip(stored["channels"], stored[key].T, strict=True)) for key in ("units", "values"))
    assert read_ema(f"out/{keys[0]}.mat").origin == Origin("measured", cleaned=True, filtered_hz=20)
    assert (units["TTCD"], units["TT_speed"]) == ("mm", "mm/s")
    assert np.flatnonzero(np.isnan(values["TTCD"])).tolist() == list(range(50, 101))
    again = with_constrictions(tracks[keys[0]], read_palate("out/small.palate.dat", tracks.values()))
    assert values["TBCD"] == pytest.approx(again["TBCD"], abs=0.5)
    run_main("clean", "data", "praat", "--format", "praat")
    assert Path(f"praat/{keys[0]}.channels.txt").read_text().split() == list(values)[:-6]
    assert "needs no --sensors" in run_main("clean", "data", "out", "--sensors", "TT", code=1)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("nowhere out", "no file or folder nowhere"),
        ("in out.csv", "looks like a file"),
        ("in in --overwrite", "also an input"),
        ("in out --max-gap 50", "in seconds"),
        ("in out --lowpass nan", "in Hz"),
        ("in out --model mini", "for --rebuild"),
        ("in out --unit cm", "check the unit"),
        ("in out --sensors ch1=TT", "does not name its sensors"),
        ("in out --rebuild --audio in", "holds no audio"),
    ],
)
def test_slips_get_one_line(run_main, words, cause):
    visit("in", 2)
    assert cause in run_main("clean", *words.split(), code=1)


@pytest.mark.usefixtures("run_main")
def test_from_python_an_edited_output_is_left_alone_and_origins_are_kept():
    visit("in", 2)
    replace(read_ema(SWEEPS[2]), origin=Origin("predicted", "mini")).save("in/guess.mat")
    assert clean("in", "out").done == ["guess", FIRST, SECOND]
    Path(f"out/{FIRST}.csv").write_text("corrected")
    batch = clean("in", "out", lowpass=5)
    assert (batch.done, list(batch.failed)) == (["guess", SECOND], [FIRST])
    assert Path(f"out/{FIRST}.csv").read_text() == "corrected"
    origins = [read_ema(f"out/{name}.csv").origin for name in batch.done]
    assert origins == [Origin(*each, cleaned=True, filtered_hz=5) for each in (["predicted", "mini"], [])]
    with pytest.raises(AaitkError, match="max_gap= is in seconds"):
        clean("in", "out", max_gap=80)


def test_what_was_filtered_is_not_filtered_again_unless_that_is_asked_for(run_main):
    visit("in", 1)
    run_main("clean", "in", "out", "--lowpass", 6)
    run_main("clean", "in", "raw", "--lowpass", 0)
    speeds = []
    for words in ("out", "raw --lowpass 6", "out --lowpass 6"):
        said = run_main("measure", *words.split(), "--every", "LA:min", "--out", "t.csv", "--overwrite")
        speeds.append([float(row["LL_y_peak_speed"]) for row in csv.DictReader(Path("t.csv").read_text().splitlines())])
        assert "low-passed at 6" in said
    assert speeds[0] == pytest.approx(speeds[1], abs=0.05) and max(speeds[2]) < 0.98 * max(speeds[0])
    assert "low-passed at 20 Hz" in run_main("measure", "raw", "--every", "LA:min", "--out", "u.csv")


def test_a_mask_can_be_seen_undone_and_added(run_main):
    visit("in", 2)
    Path(f"in/{FIRST}.csv").rename("in/007.csv")
    spoil("in/007.csv", slice(80, 81), 12, "UL")
    assert "--masks out/in.masks.tsv" in run_main("clean", "in", "out", "--max-gap", 0)
    table = Path("out/in.masks.tsv")
    assert table.read_text().splitlines()[1].startswith("007\tUL\t0.7800\t0.8400\tyes\tspike")
    edited = f"Recording;sensor;start_s;end_s;mask;cause\n7;UL;0,78;0,83;No;\n{SECOND};TT;;;yes\n"  # Excel's, added to
    table.write_text(edited, "utf-16")
    assert "Masked" not in run_main("clean", "in", "out", "--masks", table, "--lowpass", 0)
    assert columns("out/007.csv")["UL_y"] == pytest.approx(columns("in/007.csv")["UL_y"], abs=1e-3)
    assert np.isnan(columns(f"out/{SECOND}.csv")["TT_y"]).all() and table.read_text("utf-16") == edited
    assert np.isfinite(RecordingSet("out")["007"].trajectories().values).all()
    assert "has been changed" in run_main("clean", "in", "out", code=1)


def test_a_data_directorys_masks_can_be_seen_and_undone(run_main):
    audio, tracks, _ = demo_speaker(CORPUS, "small")
    keys = list(audio)[:2]
    data_directory(Path("data"), {key: audio[key] for key in keys}, {key: tracks[key] for key in keys})
    Path("data/utt2masked").write_text("".join(f"{key} TT 0.5 1\n" for key in keys))
    assert "lists 2 masks" in run_main("clean", "data", "out")
    table = Path("out/data.masks.tsv")
    table.write_text(table.read_text().replace("yes", "no", 1))
    run_main("clean", "data", "out", "--masks", table)
    assert [np.isnan(columns(f"out/{key}.csv")["TT_y"]).sum() for key in keys] == [0, 51]


def test_the_user_chooses_between_two_places_of_a_coil(run_main):
    visit("in", 12)
    for path in SWEEPS[6:12]:
        spoil(f"in/{path.name}", slice(None), 15, "UL_x")
    assert "choose the side" in run_main("clean", "in", "out", code=1) and not list(Path().glob("out/*.csv"))
    assert "yes or no" in run_main("clean", "in", "out", "--masks", "out/in.masks.tsv", code=1)
    rows = Path("out/in.masks.tsv").read_text().splitlines()
    Path("chosen.tsv").write_text("\n".join(row.replace("?", "no" if "before" in row else "yes") for row in rows))
    run_main("clean", "in", "out", "--masks", "chosen.tsv")
    assert [path for path in SWEEPS[:12] if np.isnan(columns(f"out/{path.name}")["LA"]).all()] == SWEEPS[6:12]


def test_a_trace_is_tied_to_its_talker(run_main):
    visit("in/S1", 3)
    visit("in/S10", 3)
    run_main("clean", "in", "first", "--palate", "tongue")
    assert "another talker" in run_main("clean", "in/S10", "out", "--palate", "first/S1.palate.dat", code=1)
    assert "one palate" in run_main("clean", "in", "out", "--palate", "first/S1.palate.dat", code=1)
    for talker in ("S1", "S10"):
        shutil.copyfile(f"first/{talker}.palate.dat", f"in/{talker}/palate.txt")
    assert "Cleaned 6 of 6" in run_main("clean", "in", "both", "--palate", "in")
    run_main("clean", "in/S1", "one", "--palate", "first/S1.palate.dat")
    Path("first/S10.palate.dat").unlink()
    for talker in ("S1", "S10"):
        Path(f"in/{talker}/palate.txt").unlink()
    assert "0 palates of the talker 'S10'" in run_main("clean", "in", "out", "--palate", "first", code=1)
    assert "TTCD" in columns(f"out/S1/{FIRST}.csv")


def test_points_from_video_need_no_sensor_names(run_main):
    Path("in").mkdir()
    for number in range(8):
        times = np.arange(100) / 25
        velum = np.outer(np.sin(12 * times), [2, 6]) + [0, 12 * (number > 3)]  # as in nasal words, and then oral ones
        names = ["velum_x", "velum_y", "line3_x", "line3_y", "nasality"]
        write_csv(Path(f"in/{number}.csv"), times, np.column_stack([velum, 0 * times, np.cos(times), times]), names)
    assert "Masked" not in run_main("clean", "in", "out")
    assert list(columns("out/0.csv")) == [*names, "velum_speed", "line3_speed"]

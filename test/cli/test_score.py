"""The movements are slow sines, so every score has a closed form."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from ema_corpus import data_directory, demo_speaker
from scipy.io import savemat
from scipy.ndimage import gaussian_filter1d
from tiny_models import CORPUS, save_tiny_model, tiny_model

import aaitk
from aaitk import AaitkError, Trajectories
from aaitk.__main__ import main
from aaitk.audio.marks import mark_of
from aaitk.audio.reading import read_audio
from aaitk.io.ark import MatrixWriter
from aaitk.io.columns import writing_table
from aaitk.io.interval import Interval
from aaitk.io.kaldi_labels import write_ctm
from aaitk.io.textgrid import write_textgrid
from aaitk.io.trajectory_files import as_columns, long_rows

CHANNELS = tuple(f"{sensor}_{axis}" for sensor in ("TT", "TB", "TD", "UL", "LL", "LI") for axis in "xy")
PLACES = np.array([-14, -7, -30, 0, -49, -2, 10, 4, 9, -21, -2, -22])
NAMES = ("one", "two", "three")


def moving(number=0, rate=200, start=0.0, seconds=4, size=4.0, lag=0.0, shift=0.0):
    """Each channel and recording has its own phase. `lag` is in radians, so the PCC is its cosine."""
    times = start + np.arange(round((seconds - 2 * start) * rate)) / rate
    sines = np.sin(2 * np.pi * 2 * times[:, None] + np.arange(len(CHANNELS)) + 2 * number - lag)
    return Trajectories((PLACES + shift + size * sines).astype(np.float32), CHANNELS, rate, start=start)


def predicted(number=0, **changes):
    """With an RMSE of RMSE, a PCC of 0.5 and a range ratio of 0.5."""
    return moving(number, **{"rate": 100, "start": 0.0125, "size": 2.0, "lag": np.pi / 3} | changes)


RMSE = np.sqrt((4**2 + 2**2 - 2 * 4 * 2 * 0.5) / 2)
RIGHT = pytest.approx((RMSE, 0.5, 0.5), abs=0.015)


def each(make, **changes):
    return {name: make(number, **changes) for number, name in enumerate(NAMES)}


def save(folder, tracks, suffix=".csv"):
    for name, track in tracks.items():
        track.write(Path(folder, name + suffix))


def figures(result):
    return result.rmse, result.pcc, result.range_ratio


def stored(name="scores.json"):
    return json.loads(Path(name).read_text())


@pytest.fixture
def run(run_main):
    save("ema", each(moving))
    return run_main


@pytest.mark.parametrize("suffix", [".csv", ".mat"])
def test_a_rebuilt_coil_is_not_scored_as_truth(run, suffix):
    for name, track in each(moving).items():
        marks = (track.times >= 1) & (track.times < 2)
        values = track.values + 20 * np.outer(marks, [channel.startswith("TT") for channel in CHANNELS])
        Trajectories(np.c_[values, marks], (*CHANNELS, "TT_rebuilt"), track.rate).write(Path("clean", name + suffix))
    assert figures(aaitk.score(each(predicted), "clean")) == RIGHT


@pytest.mark.parametrize("suffix", [".csv", ".npz", ".mat", ".ssff", ".Sound", ".ark"])
def test_every_format_gives_the_closed_form(run, suffix):
    save("out", each(predicted), suffix)
    Path("out/channels.txt").write_text("\n".join(CHANNELS))
    run("score", "out", "ema", "--out", "scores.json")
    assert tuple(stored()[name] for name in ("rmse", "pcc", "range_ratio")) == RIGHT
    assert list(stored()["by_recording"]) == sorted(NAMES) and not stored()["not_measured"]


@pytest.mark.parametrize("name", ["all.csv", "all.parquet"])
def test_a_long_table(run, name):
    with writing_table(Path(name)) as add:
        for key, track in each(predicted).items():
            add(
                long_rows(
                    key, "anna", as_columns(track.times, track.values, CHANNELS), {"label": [Interval(0, 1, "p")]}
                )
            )
    result = aaitk.score(name, "ema")
    assert figures(result) == RIGHT and list(result.by_speaker) == ["anna"]
    save("both", each(predicted), ".ark")
    shutil.move(name, "both")
    assert aaitk.score("both", "ema", channels=CHANNELS, rate=100).utterances == 3


def test_a_data_directory_matches_files_with_or_without_the_speaker(run):
    tracks = {f"anna-{name}": track for name, track in each(moving).items()}
    tracks["anna-one"].values[:, :2] += 30
    data_directory(Path("data"), dict.fromkeys(tracks, "none.wav"), tracks)
    Path("data/utt2masked").write_text("anna-one TT 0 4\n")
    assert figures(aaitk.score(each(predicted), "data")) == RIGHT
    with MatrixWriter.to_files(Path("a.ark"), Path("a.scp")) as writer:
        for name, track in each(predicted).items():
            writer.write(f"anna-{name}", track.values)
    for source, measured in (("a.ark", "data"), ("a.scp", "ema")):
        assert figures(aaitk.score(source, measured, channels=CHANNELS, rate=100)) == RIGHT
    with pytest.raises(AaitkError, match="no name in"):
        aaitk.score({"ben-one": predicted()}, "data")


def test_talkers_who_read_the_same_list_are_told_apart_by_their_folders(run):
    for number, talker in enumerate(("anna", "ben")):
        save(f"lab/{talker}", {"take": moving(number)})
        save(f"out/{talker}", {"take": predicted(number)})
        save("flat", {f"{talker}-take": predicted(number)})
    assert figures(aaitk.score("out", "lab")) == figures(aaitk.score("flat", "lab")) == RIGHT
    with pytest.raises(AaitkError, match="fits more than one"):
        aaitk.score({"take": predicted()}, "lab")
    save("lab/ben", {"extra": moving()})
    save("out/anna", {"extra": predicted()})
    assert aaitk.score("out", "lab").not_measured == ["out/anna/extra.csv"]


@pytest.mark.parametrize("prediction", ["anna-{}", "anna/{}", "anna/csv/{}"])
@pytest.mark.parametrize("measurement", ["{}/{}", "{}/pos/{}", "{}-{}"])
def test_a_prediction_whose_ema_is_missing_is_not_given_another_talkers(run, prediction, measurement):
    save("out", {prediction.format(name): predicted() for name in ("one", "two")})
    save("lab", {measurement.format(*own): moving() for own in (("anna", "one"), ("ben", "two"))})
    result = aaitk.score("out", "lab")
    assert (result.utterances, result.not_measured) == (1, [f"out/{prediction.format('two')}.csv"])


def test_a_known_corpus_is_read_in_its_own_layout(run):
    raw = np.zeros((1000, 7, 6))
    for place, sensor in {0: "UL", 1: "LL", 4: "TD", 5: "TB", 6: "TT"}.items():
        raw[:, place, 0], raw[:, place, 2] = (moving(rate=250)[f"{sensor}_{axis}"] for axis in "xy")
    savemat("DPMNE01.mat", {"DPMNE01": raw.reshape(1000, 42)})
    result = aaitk.score({"DPMNE01": predicted()}, "DPMNE01.mat")
    assert figures(result) == RIGHT and list(result.by_speaker) == ["DPM"]


def save_as_sparc(change=lambda matrix: matrix):
    Path("sparc").mkdir(exist_ok=True)
    for name, track in each(predicted, rate=50).items():
        order = [f"{sensor}_{axis}" for sensor in ("TD", "TB", "TT", "LI", "UL", "LL") for axis in "xy"]
        matrix = np.column_stack([track[channel] for channel in order])
        np.save(f"sparc/{name}.npy", change((matrix - matrix.mean(axis=0)) / matrix.std(axis=0)))


@pytest.mark.parametrize(
    "change", [np.asarray, np.transpose, lambda z: z[None], lambda z: np.hstack([z, np.full((len(z), 3), 200)])]
)
def test_z_scores_at_50_hz_get_a_pcc_alone(run, change, capsys):
    save_as_sparc(change)
    assert main(["score", "sparc", "ema", "--channels", "SPARC", "--out", "scores.json"]) == 0
    assert "no RMSE, since the predictions look like z-scores" in capsys.readouterr().out
    assert (stored()["rmse"], stored()["range_ratio"], stored()["by_channel"]["TT_x"]["rmse"]) == (None, None, None)
    assert stored()["pcc"] == pytest.approx(0.5, abs=0.01)


def test_what_is_said_of_a_bare_matrix_is_checked(run):
    save_as_sparc()
    typed = "['TDX','TDY','TBX','TBY','TTX','TTY','jaw_x','jaw_y','ULX','ULY','LLX','LLY']"
    assert aaitk.score("sparc", "ema", channels=typed, rate=50).pcc == pytest.approx(0.5, abs=0.01)
    late = aaitk.score("sparc", "ema", channels="sparc", start=0.0125 + 1 / 24)
    assert late.pcc == pytest.approx(0, abs=0.03)
    for words, cause in (
        ([], "give --channels"),
        (["--channels", typed], "--rate HZ"),
        (["--channels", "TT_x,TT_y", "--rate", 50], "not numbers for 2 channels"),
        (["--channels", "TT_x,ttx", "--rate", 50], "TT_x twice"),
        (["--channels", typed, "--rate", 62.5], "check the rate"),
        (["--channels", "sparc", "--rate", 0], "outside"),
        (["--channels", ",".join("abcdefghijkl"), "--rate", 50], "no channel in common"),
    ):
        assert cause in run("score", "sparc", "ema", *words, code=1)
    np.save("sparc/one.npy", {"ema": np.zeros((200, 12))})
    assert "one.npy is not a whole, plain array" in run("score", "sparc", "ema", "--channels", "sparc", code=1)


def test_channels_as_they_are_typed_or_listed_and_a_table_with_no_header(run):
    names = [f"{sensor}_{axis}" for sensor in ("TD", "TB", "TT", "LI", "UL", "LL") for axis in "xy"]
    save_as_sparc()
    Path("names.txt").write_text("\n".join(names), encoding="utf-16")
    Path("text").mkdir()
    for name in NAMES:
        np.savetxt(f"text/{name}.csv", np.load(f"sparc/{name}.npy"), delimiter=",")
    for folder, channels in (("sparc", "names.txt"), ("sparc", "，".join(f"‘{x}’" for x in names)), ("text", names)):
        result = aaitk.score(folder, "ema", channels=channels, rate=50)
        assert result.pcc == pytest.approx(0.5, abs=0.01) and len(result.channels_in_mean) == 12


def test_a_misnamed_channel_does_not_shrink_the_mean_unnoticed(run):
    save_as_sparc()
    words, names = (
        ("score", "sparc", "ema", "--rate", 50, "--channels"),
        "TDX TDY TBX TBY TTX TTY LIX LIY ULX ULY LLX LLY",
    )
    assert "call the height y" in run(*words, names.replace("Y", "Z"), code=1)
    assert "has T1X, T1Y, but not the EMA's TT_x, TT_y" in run(*words, names.replace("TT", "T1"), code=1)
    run(*words, names.replace("TT", "T1"), "--mean-of", "TB_x,TB_y")


def test_an_x_that_points_backward_is_noticed(run):
    save_as_sparc(lambda z: z * ([-1, 1] * 6))
    assert "--forward -x" in run("score", "sparc", "ema", "--channels", "sparc", code=1)
    pccs = [aaitk.score("sparc", "ema", channels="sparc", forward=forward).pcc for forward in ("-x", "x")]
    assert pccs == pytest.approx([0.5, 0], abs=0.01)


def test_a_y_that_points_down_is_noticed(run):
    save_as_sparc(lambda z: z * ([1, -1] * 6))
    assert "y must point up" in run("score", "sparc", "ema", "--channels", "sparc")


def test_a_wrong_rate_or_start_that_the_lengths_allow_is_noticed(caplog):
    wander = gaussian_filter1d(np.random.default_rng(0).standard_normal((300, len(CHANNELS))), 4, axis=0)
    measured = Trajectories((PLACES + 10 * wander).astype(np.float32), CHANNELS, 100)
    aaitk.score(measured, measured)
    assert "far better" not in caplog.text
    for wrong, clock in (({"rate": 112}, "about 100 frames a second"), ({"start": 0.1}, "about 0.10 s earlier")):
        aaitk.score(replace(measured, **wrong), measured)
        assert clock in caplog.text


def test_centimetres_are_not_taken_for_millimetres():
    in_cm, measured_in_cm = (replace(own, values=own.values / 10 + 5) for own in (predicted(), moving()))
    result = aaitk.score(in_cm, moving())
    assert "look like centimetres" in result.why_no_rmse and np.isnan([result.rmse, result.range_ratio]).all()
    with pytest.raises(AaitkError, match="check the unit"):
        aaitk.score(in_cm, measured_in_cm)


def test_rmse_is_given_only_in_the_talkers_own_mouth():
    measured = each(moving)
    assert aaitk.score(each(predicted, shift=2), measured).rmse == pytest.approx(np.hypot(RMSE, 2), abs=0.02)
    for tracks, cause in (
        (each(predicted, shift=5), "5.0 mm apart"),
        (each(predicted) | {"one": predicted(shift=40)}, "in 1 of the recordings"),
        ({name: replace(track, mouth="typical") for name, track in each(predicted).items()}, "typical mouth"),
    ):
        result = aaitk.score(tracks, measured)
        assert np.isnan(result.rmse) and cause in result.why_no_rmse
        assert figures(result)[1:] == pytest.approx((0.5, 0.5), abs=0.01)
    assert aaitk.score(each(predicted, shift=5), measured, rmse="always").rmse == pytest.approx(np.hypot(RMSE, 5), 0.01)


def test_the_jaw_counts_only_if_every_recording_has_it():
    jawless = Trajectories(moving().values[:, :10], CHANNELS[:10], 200)
    assert aaitk.score(each(predicted), each(moving)).channels_in_mean == list(CHANNELS)
    result = aaitk.score(each(predicted), each(moving) | {"one": jawless})
    assert result.channels_in_mean == list(CHANNELS[:10]) and "LI_y" in result.by_channel
    assert aaitk.score(predicted(), moving(), mean_of="tty, LL_y").channels_in_mean == ["TT_y", "LL_y"]


def test_a_prediction_cannot_skip_a_channel_that_the_others_have():
    result = aaitk.score(
        each(predicted) | {"one": Trajectories(predicted().values[:, 1:], CHANNELS[1:], 100)}, each(moving)
    )
    assert result.utterances == 2 and "lacks TT_x" in result.left_out["one"]


def test_a_ready_model_never_gets_an_rmse_even_where_its_mouth_fits(demo_corpus):
    take = demo_corpus / "small" / "small_001.flac"
    result = aaitk.score("mini", {take.stem: aaitk.load("mini").invert(take)}, audio=take)
    assert "typical mouth" in result.why_no_rmse and result.pcc > 0.9


def test_every_recording_is_scored_or_named_and_none_is_stretched(run):
    holed, lost = predicted(), moving(1)
    holed.values[100:200, 3] = lost.values[200:400, :2] = np.nan
    save("ema", {"two": lost, "holed": moving(), "empty": moving(), "forgotten": moving()})
    # A stream that runs on a little is cut, which keeps the closed form. Squeezing it would not.
    save("out", each(predicted, seconds=4.3) | {"one": predicted(seconds=3), "holed": holed, "stray": predicted()})
    Path("out/empty.npz").touch()
    said = run("score", "out", "ema", "--out", "scores.json", code=1)
    for part in ("one.csv: the prediction lasts 2.99 s", "lacks 1.0", "empty.npz", "stray.csv", "forgotten.csv"):
        assert part in said
    assert set(stored()["left_out"]) == {"out/one.csv", "out/holed.csv", "out/empty.npz"}
    assert (stored()["not_measured"], stored()["not_predicted"]) == (["out/stray.csv"], ["ema/forgotten.csv"])
    assert (stored()["utterances"], stored()["pcc"]) == (2, pytest.approx(0.5, abs=0.01))


def test_compare_tests_the_rmse_or_else_the_pcc(run, capsys):
    for name, changes in {"a": {}, "b": {"shift": 2}, "c": {"shift": 9, "lag": 0}}.items():
        save(name, each(predicted, **changes))
        run("score", name, "ema", "--out", f"{name}.json")
    run("score", "a", "ema", "--mean-of", "TT_x", "--out", "tip.json")
    renamed = json.loads(Path("a.json").read_text())
    renamed["by_recording"] = {f"{name}2": own for name, own in renamed["by_recording"].items()}
    Path("others.json").write_text(json.dumps(renamed))
    for other, parts in {
        "others.json": ["others.json and a.json share no recording"],
        "b.json": ["RMSE difference", f"| +{np.hypot(RMSE, 2) - RMSE:.2f}"],
        "c.json": ["PCC difference", "| +0.50"],
        "tip.json": ["different channels are not tested"],
    }.items():
        assert main(["compare", "a.json", other]) == 0
        table = capsys.readouterr().out
        assert all(part in table for part in parts), table
        assert ("share no" in table) == (other == "others.json")
    assert "under strict" in run("compare", "a.json", "--protocol", "paper", code=1)
    assert "not as `aaitk score` writes it" in run("compare", "a/one.csv", code=1)


@pytest.fixture
def lab(run_main):
    """Three recordings of the demo's speaker `small`: as a folder, and as a data directory."""
    audio, tracks, _ = demo_speaker(CORPUS, "small")
    keys = list(audio)[:3]
    data_directory(Path("data"), *({key: each[key] for key in keys} for each in (audio, tracks)))
    Path("lab").mkdir()
    for path in (audio[key].with_suffix(suffix) for key in keys for suffix in (".flac", ".csv")):
        shutil.copyfile(path, Path("lab", path.name))
    return save_tiny_model(Path())


def test_a_model_scores_as_its_files_do(run_main, lab):
    for words, measured in ((["--speaker", "small"], "data"), ([], "lab")):
        run_main("invert", lab, "lab", "--out", f"{measured}-out", *words)
        direct, stepwise = (aaitk.score(source, measured, rmse="always") for source in (lab, f"{measured}-out"))
        assert direct.utterances == 3 and figures(direct) == pytest.approx(figures(stepwise), abs=1e-3)
    assert "--audio DIR" in run_main("score", lab, "lab-out", code=1)


def test_a_recording_that_the_model_has_learnt_is_named_under_any_name(lab, caplog):
    model, first = tiny_model("tcn"), min(Path("lab").glob("*.flac"))
    source = model.card.trained_on[0].model_copy(update={"sounds": (mark_of(read_audio(first)),)})
    for suffix in (".flac", ".csv"):
        first.with_suffix(suffix).rename(f"lab/new{suffix}")
    aaitk.score(model.with_card(trained_on=(source,)), "lab")
    assert "TRAINED ON lab/new.flac, and maybe" in caplog.text


def test_spoilt_audio_stays_in_step_with_the_ema(lab):
    """The model's own predictions stand in for the EMA, so only the spoiling lowers the PCC."""
    model = tiny_model("tcn")
    own = {path.stem: model.invert(path) for path in Path("lab").glob("*.flac")}
    result = aaitk.score(model, own, audio="lab", spoil="data", lowpass=0)
    spoilt = {name: each.pcc for name, each in result.spoilt.items()}
    assert result.pcc > 0.99 and spoilt["3 s of noise at -70 dBFS before and after"] > 0.8
    assert spoilt["six-voice babble at 10 dB SNR"] < spoilt["six-voice babble at 20 dB SNR"] < result.pcc


def closures(seed, size):
    """A track in a mouth of its own, in which each consonant moves its own sensor by `size`; and its labels."""
    rng = np.random.default_rng(seed)
    values, labels = rng.standard_normal((1200, len(CHANNELS))), []
    for number, phone in enumerate(rng.permutation(["P", "T", "K", "AA"] * 30)):
        values[10 * number : 10 * number + 10, {"P": 9, "T": 1, "K": 5, "AA": 0}[phone]] += size
        labels.append(Interval(number / 10, (number + 1) / 10, phone))
    return Trajectories((PLACES + 30 * seed + (1 + seed) * values).astype(np.float32), CHANNELS, 100), labels


def test_abx_needs_no_ema_and_ignores_each_talkers_mouth(run):
    labels = {}
    for seed, name in enumerate(NAMES):
        for folder, size in (("clear", 1000), ("noise", 0)):
            track, labels[name] = closures(seed, size)
            unchecked = aaitk.Origin("measured", cleaned=True)  # such jumps would be masked
            save(
                folder,
                {name: Trajectories(track.values[:, [1, 5, 9]], ("TT_y", "TD_y", "LL_y"), 100, origin=unchecked)},
            )
        write_textgrid(Path("clear", f"{name}.TextGrid"), {"phones": labels[name]})
    save("clear", {"unlabelled": moving()})
    write_ctm(Path("phones.ctm"), labels)
    Path("talkers.csv").write_text("file,talker\n" + "".join(f"{name},{name}\n" for name in NAMES))
    assert "unlabelled.csv" in run("score", "clear", "--utt2spk", "talkers.csv", "--out", "scores.json")
    assert stored()["pcc"] is None
    assert stored()["abx"]["by_contrast"] == {"coronal / dorsal": 0, "coronal / labial": 0, "dorsal / labial": 0}
    both = aaitk.score("noise", "clear", labels="phones.ctm", utt2spk="talkers.csv")
    assert (both.abx.error, both.measured_abx.error, both.abx.tokens) == (pytest.approx(0.5, abs=0.02), 0, 270)
    assert "give --utt2spk" in run("score", "clear", code=1)
    assert "give --labels" in run("score", "noise", code=1)
    assert "no scores against EMA" in run("compare", "scores.json", code=1)


def test_scoring_files_imports_no_torch(run):
    script = "import sys, aaitk.__main__ as m; print(m.main(), 'torch' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", script, "score", "ema", "ema"], capture_output=True, text=True)
    assert done.stdout.endswith("0 False\n"), done.stderr


def test_predictions_in_the_place_of_the_ema_get_a_warning(run_main, tmp_path):
    take = CORPUS / "medium" / "medium_001.flac"
    run_main("invert", "mini", take, "--out", "out")
    assert "predictions first" in run_main("score", take.with_suffix(".csv"), "out")
    assert "predictions first" not in run_main("score", "out", take.with_suffix(".csv"))


@pytest.mark.parametrize(
    ("given", "cause"), [("exp/light/model.safetensors", "is a model; give its"), ("exp/lihgt", "no file or folder")]
)
def test_compare_names_what_is_no_experiment(run_main, given, cause):
    assert cause in run_main("compare", given, code=1)

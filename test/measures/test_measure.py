import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from ema_corpus import data_directory
from miniatures import write_mview
from praatio import textgrid
from tiny_models import CORPUS

import aaitk
from aaitk.audio.reading import read_audio
from aaitk.ema.palate import palate_from_tongue, read_palate
from aaitk.inference.model import TrainedModel
from aaitk.io.interval import Interval
from aaitk.io.kaldi_labels import read_ctm
from aaitk.io.textgrid import write_textgrid

PHONES = [
    (0.3, 0.45, "@"),
    (0.45, 0.55, "p"),
    (0.55, 0.7, "=1+1"),
    (0.95, 1.05, "m"),
    (1.05, 1.052, 'ʃ,"'),
    (1.9, 2, ""),
]


def take(name="take", scale=1.0, gap=(0, 0), phones=PHONES):
    """LA is 10 - 4 cos(4 pi t), and the tongue tip moves in a straight line at 5 mm/s."""
    times = np.arange(500) / 250
    lower = np.where((gap[0] < times) & (times < gap[1]), np.nan, 4 * np.cos(4 * np.pi * times) - 10)
    sway = np.sin(times)
    values = scale * np.c_[sway, sway, sway, sway + lower, 3 * times - 30, 4 * times]
    track = aaitk.Trajectories(values.astype("f"), ("UL_x", "UL_y", "LL_x", "LL_y", "TT_x", "TT_y"), 250)
    track.write(Path(f"{name}.csv"))
    tiers = {"words": [Interval(0.3, 0.7, "apa")], "phones": [Interval(*each) for each in phones]}
    write_textgrid(Path(f"{name}.TextGrid"), tiers)
    return track


@pytest.fixture
def measure(run_main):
    return lambda words, code=0: run_main("measure", *words.split(), code=code)


def read(path="t.csv"):
    return pd.read_csv(path, keep_default_na=False, na_values=[""])


def test_the_tables_hold_closed_form_values(measure):
    take()
    said = measure("take.csv --out t.csv --long l.parquet --at 0,.5 --points 5 --landmarks o")
    assert "5 tokens" in said and "20 Hz" in said
    tokens = read()
    assert list(tokens.label) == ["@", "p", "'=1+1", "m", 'ʃ,"'] and list(tokens.token) == [1, 2, 3, 4, 5]
    p, turn = tokens.iloc[1], 0.2 * np.pi
    assert (p.file, p.label_before, p.words, p.gesture) == ("take", "@", "apa", "LA:min") and pd.isna(p.problem)
    slow = np.arcsin(0.2) / (4 * np.pi)
    expected = {"onset_s": 0.25 + slow, "peak_in_s": 0.375, "target_s": 0.5 - slow, "extremum_s": 0.5}
    expected |= {"release_s": 0.5 + slow, "peak_out_s": 0.625, "offset_s": 0.75 - slow, "duration_plateau_s": 2 * slow}
    np.testing.assert_allclose(p[list(expected)].astype(float), list(expected.values()), atol=0.002)
    expected = {"LA_at50": 6, "LA_at0": 10 - 4 * np.cos(turn), "LA_min": 6, "LA_max": 10 - 4 * np.cos(turn)}
    expected |= {"LA_mean": 10 - 4 * np.sin(turn) / turn, "LA_peak_speed": 16 * np.pi * np.sin(turn)}
    expected |= {"TT_speed_mean": 5, "displacement_in_mm": 8, "stiffness_out_per_s": 2 * np.pi}
    np.testing.assert_allclose(p[list(expected)].astype(float), list(expected.values()), rtol=0.002)
    short = tokens.iloc[4]
    np.testing.assert_allclose([short.TT_y_min, short.TT_y_mean, short.TT_y_max], [4.2, 4.204, 4.208], atol=2e-4)
    assert "no gesture" in short.problem and pd.isna(short.onset_s)

    long = pd.read_parquet("l.parquet")
    assert len(long) == 25 and long.label[10] == "=1+1"
    np.testing.assert_allclose(long.LA, 10 - 4 * np.cos(4 * np.pi * long.time_s), atol=0.01)
    points = textgrid.openTextgrid("o/take.landmarks.TextGrid", False).getTier("LA:min").entries
    assert len(points) == 14 and tuple(points[3]) == (0.5, "p extremum")
    in_python = aaitk.measure("take.csv", at=[0, 0.5]).tokens.to_pandas()
    np.testing.assert_allclose(
        in_python.select_dtypes("number"), tokens[in_python.select_dtypes("number").columns], atol=1e-4
    )


def test_gaps_and_ends_give_problems_and_no_numbers(measure):
    take(gap=(0.42, 0.47), phones=[*PHONES[:-1], (1.95, 2.3, "b")])
    measure(". --out t.csv --figure t.png")
    measure(". --out t.csv")  # its own table is no recording
    tokens = read()
    assert list(tokens.problem[[0, 1, 5]]) == ["gap in the token"] * 2 + ["outside the trajectories"]
    assert tokens.loc[[0, 1, 5], ["onset_s", "LA_at50", "LA_mean", "LA_min"]].isna().all(axis=None)
    assert tokens.TT_y_mean[1] == pytest.approx(2) and tokens.extremum_s[3] == pytest.approx(1, abs=0.001)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("take.csv --tier syllables", "no interval tiers named 'syllables'"),
        ("take.csv --gesture p=VEL:min", "choose among UL_x"),
        ("take.csv --gesture p=LA", "write it like"),
        ("take.csv --threshold 20", "like 0.2"),
        ("take.csv --at 50", "from 0 to 1"),
        ("take.csv --long l.xlsx", ".csv or .parquet"),
        ("take.csv late.csv --zscore", "--utt2spk"),
        ("late.csv", "labels end at 9.00 s"),
        ("early.csv", "labels end at 0.80 s"),
        ("bare.csv", "no labels match bare.csv"),
        ("none.csv", "no file or folder"),
    ],
)
def test_mistakes_get_one_line_and_no_table(measure, words, said):
    take().write(Path("bare.csv"))
    take("late", phones=[(8, 9, "p")])
    take("early", phones=[(0.45, 0.55, "p"), (0.55, 0.8, "sil")])
    assert said in measure(f"{words} --out t.csv", code=1) and not Path("t.csv").exists()


def test_a_recording_that_fails_is_named_and_the_rest_are_measured(measure):
    take().write(Path("bare.csv"))
    assert "bare.csv" in measure(". --out t.csv", code=1) and set(read().file) == {"take"}
    with pytest.raises(aaitk.AaitkError, match="bare.csv"):
        aaitk.measure(".")
    assert list(aaitk.measure(".", out="t.csv", landmarks="check").failed) == ["bare"]


def test_a_folder_with_no_labels_gets_one_line(measure):
    for name in "abc":
        take(name), Path(f"{name}.TextGrid").unlink()
    assert measure(". --out t.csv", code=1).count("no labels match") == 1


def test_z_scores_remove_a_talkers_size(measure):
    for name, scale in (("a", 1), ("b", 2), ("c", 4)):
        replace(take(name, scale), origin=aaitk.Origin(cleaned=True)).write(Path(f"{name}.csv"))
    Path("who.txt").write_text("a anna\nb ben\nc ben\n")
    measure(". --out t.csv --long l.csv --utt2spk who.txt --zscore --points 200")
    measure("b.csv --out b2.csv --zscore")
    anna, columns = read().query("talker == 'anna'"), ["LA_mean", "LA_at50", "LA_peak_speed", "TT_y_max"]
    np.testing.assert_allclose(anna[columns], read("b2.csv")[columns], atol=3e-3)
    lengths = (tokens := read().query("talker == 'ben'")).end_s - tokens.start_s
    assert np.average(tokens.LA_mean, weights=lengths) == pytest.approx(0, abs=0.02)
    assert tokens.displacement_in_mm.max() == pytest.approx(32, rel=0.01) and read("l.csv").LA.abs().max() < 3


def test_a_data_directory_gives_its_talkers_labels_and_masks(measure):
    data_directory(Path("data"), {"small-1": CORPUS / "small" / "small_001.flac"}, {"small-1": take()})
    Path("data/phones.ctm").write_text("small-1 1 0.45 0.1 p\nsmall-1 1 0.95 0.1 m\n")
    Path("data/utt2masked").write_text("small-1 LL 0.9 1.1\n")
    measure("data --out t.csv")
    tokens = read()
    assert list(tokens.talker) == ["small"] * 2 and tokens.LA_min[0] == pytest.approx(6, abs=0.01)
    assert tokens.problem[1] == "gap in the token"


def test_audio_gives_what_its_saved_trajectories_give(run_main, ready):
    shutil.copyfile(CORPUS / "small" / "small_001.flac", "take.flac")
    phones = next(each for key, each in read_ctm(CORPUS / "phones.ctm").items() if key.endswith("small_001"))
    write_textgrid(Path("take.TextGrid"), {"phones": phones})
    direct = aaitk.measure(".").tokens.to_pandas()
    assert len(direct) == len(phones) and direct.LA_mean.notna().all()
    for form in ("csv", "npz", "mat", "ssff", "praat", "ark"):
        run_main("invert", "general", "take.flac", "--out", form, "--format", form)
        saved = aaitk.measure(form, "take.TextGrid").tokens.to_pandas()
        assert list(saved.columns) == list(direct.columns.drop(["pitch_hz", "intensity_db"]))
        np.testing.assert_allclose(saved.filter(like="_mean"), direct.filter(like="_mean"), atol=0.01)


def test_a_models_factors_correct_its_gestures_from_audio_and_from_files(run_main, measure):
    shutil.copyfile(CORPUS / "small" / "small_001.flac", "take.flac")
    phones = next(each for key, each in read_ctm(CORPUS / "phones.ctm").items() if key.endswith("small_001"))
    write_textgrid(Path("take.TextGrid"), {"phones": phones})
    model = TrainedModel.of(aaitk.load("mini")).with_card(movement_factors={"seen": {"TT_y": (1.25, 1.5)}})
    model.save(Path("m.safetensors"))
    options = "--textgrids take.TextGrid --out t.csv --overwrite"
    said = measure(f"take.flac --model m.safetensors {options}")
    assert "not corrected" in said and "docs/measures.md" in said and set(read().peak_speed_factor.dropna()) == {1}
    run_main("invert", "m.safetensors", "take.flac", "--speaker", "typical", "--out", "saved")
    for source in ("take.flac --model m.safetensors --speaker typical", "saved"):
        assert "not corrected" in measure(f"{source} --lowpass 19.999 {options}")
        plain = read()
        assert "multiplied" in measure(f"{source} {options}")
        is_tip = plain.gesture == "TT_y:max"
        assert plain.onset_s[is_tip].count() and plain.onset_s[~is_tip].count()
        gains = {"displacement_in_mm": 1.25, "peak_speed_out_mm_s": 1.5, "stiffness_in_per_s": 1.2, "onset_s": 1}
        for column, gain in (gains | {"peak_speed_factor": 1.5, "TT_y_max": 1}).items():
            np.testing.assert_allclose(read()[column], plain[column] * np.where(is_tip, gain, 1), rtol=1e-3, atol=1e-3)
    assert "not filtered" in measure(f"saved --lowpass 60 {options}")


def test_a_prediction_in_a_typical_mouth_takes_no_trace(run_main, measure):
    shutil.copyfile(CORPUS / "small" / "small_001.flac", "take.flac")
    write_textgrid(Path("take.TextGrid"), {"phones": [Interval(0.5, 0.6, "t")]})
    run_main("invert", "mini", "take.flac", "--out", "saved")
    np.savetxt("palate.dat", palate_from_tongue([aaitk.load("mini").invert("take.flac")]).points)
    for source in ("take.flac --model mini", "saved"):
        said = measure(f"{source} --textgrids take.TextGrid --palate palate.dat --out t.csv", code=1)
        assert "not of the mouth" in said


def test_a_gesture_is_marked_if_it_reaches_a_rebuilt_stretch(measure):
    track = take()
    marks = np.c_[(track.times > 0.28) & (track.times < 0.32), track.times > 0.9]
    channels = (*track.channels, "LL_rebuilt", "TT_rebuilt")
    aaitk.Trajectories(np.c_[track.values, marks], channels, 250, origin=aaitk.Origin(cleaned=True)).write(
        Path("take.csv")
    )
    measure("take.csv --out t.csv")
    tokens = read().set_index("label")
    assert tokens.LL_rebuilt_max["p"] == 0 and tokens.gesture_rebuilt.dropna().to_dict() == {"p": 1, "m": 0}
    assert "peak_speed_factor" not in tokens


@pytest.mark.parametrize(("samples", "value"), [(slice(110, 135), 0), (slice(125, 126), -30)])
def test_a_spike_or_a_dropout_filled_with_zeros_is_no_gesture(measure, samples, value):
    track = take()
    track.values[samples, 2:4] = value
    track.write(Path("take.csv"))
    assert "Masked take LL" in measure("take.csv --out t.csv")
    tokens = read().set_index("label")
    assert tokens.problem["p"] == "gap in the token" and np.isnan(tokens.LA_peak_speed["p"])
    assert tokens.extremum_s["m"] == pytest.approx(1, abs=0.002)


def test_a_recording_that_the_table_of_talkers_lacks_is_named(measure):
    take("a"), take("b")
    Path("talkers").write_text("a anna\n")
    assert "add the line `b TALKER`" in measure("a.csv b.csv --utt2spk talkers --out t.csv", code=1)
    assert set(read().talker) == {"anna"}


def test_the_audio_inside_mview_files_is_heard(run_main, measure):
    audio, phones = read_audio(CORPUS / "small" / "small_001.flac"), [(0.5, 0.6, "T")]
    Path("in").mkdir()
    write_mview(Path("in/take.mat"), audio, 16000, {"TT": np.ones((len(audio) // 160, 6))}, 100, "a text", phones)
    Path("in/damaged.mat").write_bytes(Path("in/take.mat").read_bytes()[:999])
    np.testing.assert_allclose(read_audio("in/take.mat"), audio, atol=1e-3)
    said = measure("in --model mini --out t.csv", code=1)
    assert "predicts from the audio" in said and "damaged.mat" in said and read().LA_mean.notna().all()
    assert "damaged" in run_main("invert", "mini", "in/damaged.mat", "--out", "out", code=1)


def test_a_trace_among_the_recordings_is_no_recording(measure):
    Path("in").mkdir()
    shutil.copyfile(CORPUS / "small" / "small_001.csv", "in/take.csv")
    track = aaitk.read_ema("in/take.csv")
    write_textgrid(Path("in/take.TextGrid"), {"phones": [Interval(0.5, 0.6, "t")]})
    points = palate_from_tongue([track]).points
    np.savetxt("in/palate.txt", np.c_[points, 0 * points[:, 0]])
    for palate in ("in/palate.txt", "."):
        assert "in 1 of 1 recording" in measure(f"in --palate {palate} --out t.csv")


def test_what_is_no_files_name_gets_a_message(measure):
    for call in (aaitk.read_ema, aaitk.measure, take().save, lambda name: read_palate(name, [])):
        with pytest.raises(aaitk.AaitkError, match="NoneType is not a file's name"):
            call(None)


def test_moments_marked_in_mview_are_tokens(measure, run_main):
    take()
    Path("take.TextGrid").unlink()
    Path("take.lab").write_bytes(b"LABEL\tOFFSET\tNOTE\r\np\t480.0\tfirst try\r\n\t750.0\t\r\n")
    assert "labels end" not in measure("take.csv --out t.csv --landmarks check")
    tokens = read()
    assert list(tokens.label) == ["p", "mark"] and tokens.extremum_s[0] == pytest.approx(0.5, abs=0.001)
    assert tokens.LA_at50[1] == pytest.approx(14, abs=0.01)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Label\tOffset\np\t480\nb\t1 200.5\n", "line 3 is not"),
        ("start end label\n0 1 p\n", "does not begin with a row"),
    ],
)
def test_a_lab_file_that_cannot_be_read_is_named(run_main, text, cause):
    take()
    Path("take.TextGrid").unlink()
    Path("take.lab").write_text(text)
    assert cause in run_main("measure", "take.csv", "--out", "t.csv", code=1)


def test_labels_of_speech_alone_that_stop_early_are_remarked_on(measure):
    take(phones=PHONES[:3])
    assert "labels end at 0.70 s" in measure("take.csv --out t.csv")


def test_another_talkers_palate_is_refused(real_data, measure):
    for palate in ("xrmb/jw11_pal.dat", "emu/dfg91_s1em_0666.palxyz"):
        trace = shutil.copyfile(real_data / palate, f"trace{Path(palate).suffix}")
        assert "does not lie over" in measure(f"{real_data}/mocha --palate {trace} --out t.csv", code=1)
        Path(trace).unlink()
    shutil.copyfile(real_data / "mocha" / "fsew0_pal.dat", "palate.dat")
    track = aaitk.read_ema(real_data / "mocha" / "fsew0_001.ema")
    for name, shift in (("own", 0), ("lower", -12)):
        moved = track.values + [shift * channel.endswith("_y") for channel in track.channels]
        aaitk.Trajectories(moved, track.channels, track.rate).write(Path(f"{name}.csv"))
        shutil.copyfile(real_data / "mocha" / "fsew0_001.lab", f"{name}.lab")
    assert "lower.csv" in measure(". --palate palate.dat --out t.csv", code=1)
    assert set(read().file) == {"own"}


@pytest.mark.parametrize(("folder", "palate"), [("mocha", "fsew0_pal.dat"), ("emu", "dfg91_s1em_0666.palxyz")])
def test_real_recordings_with_their_palates(real_data, folder, palate):
    for source in (real_data / folder / palate, "tongue"):
        tokens = aaitk.measure(real_data / folder, palate=source).tokens.to_pandas()
        is_tip = tokens.gesture == "TTCD:min"
        assert tokens.TTCD_min[is_tip].median() < tokens.TTCD_min[~is_tip].median()
        assert tokens.onset_s.count() > 0.7 * tokens.gesture.count()
        assert ("envelope" in tokens.palate[0]) == (source == "tongue")


@pytest.mark.parametrize(("vowel", "found"), [("AH", ["LA:min"]), ("@", [])])
def test_a_gestures_letter_case_matters_in_sampa_but_not_in_arpabet(measure, vowel, found):
    take(phones=[(0.3, 0.45, vowel), (0.45, 0.55, "P"), (1.9, 2, "")])
    measure("take.csv --out t.csv --gesture p=LA:min")
    assert list(read().gesture.dropna()) == found

"""What a lab does after its first table: corrections, coordination, repeated syllables and interviews."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from praatio import textgrid

import aaitk
from aaitk.io.columns import write_table
from aaitk.io.interval import Interval
from aaitk.io.textgrid import write_textgrid

pytestmark = pytest.mark.usefixtures("run_main")  # for its empty folder

EDGE = 0.1 * np.arcsin(0.2) / np.pi  # from either end of a movement to where its speed is 20% of the peak
PHONES = [(0.5, 0.6, "k"), (0.6, 0.7, "l"), (0.7, 0.9, "a"), (1.5, 1.6, "l"), (1.6, 1.8, "a"), (2.4, 2.5, "t")]


def bump(times, arrives, leaves):
    """10 mm up and down again, each in 0.1 s."""
    return 5 * (
        np.cos(np.pi * np.clip((times - leaves) / 0.1, 0, 1))
        - np.cos(np.pi * np.clip((times - arrives) / 0.1 + 1, 0, 1))
    )


def cluster(rate=250, phones=PHONES, **more):
    times = np.arange(3 * rate) / rate
    dorsum, tip = bump(times, 0.52, 0.58) + bump(times, 1.5, 1.53), bump(times, 0.6, 0.68) + bump(times, 1.53, 1.57)
    columns = {"TT_x": tip * 0.75, "TT_y": tip, "TD_x": dorsum / 5 - 35, "TD_y": dorsum + 3}
    columns |= {name: make(times) for name, make in more.items()}
    pd.DataFrame({"time_s": times} | columns).to_csv("take.csv", index=False)
    write_textgrid(Path("take.TextGrid"), {"phones": [Interval(*each) for each in [*phones, (2.5, 3, "")]]})


@pytest.fixture
def measure(run_main):
    return lambda words, *more, code=0: run_main("measure", *words.split(), *more, code=code)


def read(path="t.csv"):
    return pd.read_csv(path, keep_default_na=False, na_values=[""])


def edit(change, path="lm/take.landmarks.TextGrid", tier="TT_y:max"):
    grid = textgrid.openTextgrid(path, True)
    points = change([tuple(each) for each in grid.getTier(tier).entries])
    grid.replaceTier(tier, grid.getTier(tier).new(entries=points))
    grid.save(path, "short_textgrid", True)


@pytest.mark.parametrize("speed", ["signal", "tangential"])
def test_lags_overlap_and_the_c_centre(measure, speed):
    cluster()
    measure(f"take.csv --out t.csv --speed {speed} --lowpass 0", "--lags", "k,g:release l *", "--lags", "l a:start")
    lags = read("t.lags.csv")
    assert list(lags.label) == ["k l a", "l a", "l a"] and list(lags.token) == [1, 2, 4] and lags.problem.isna().all()
    expected = {"time1_s": 0.58 + EDGE, "time3_s": 0.9, "lag12_s": 0.02 - 2 * EDGE, "overlap12_s": 2 * EDGE - 0.02}
    expected |= {"c_centre_s": 0.595, "c_centre_to_anchor_s": 0.305}
    expected |= {"left_to_anchor_s": 0.38 + EDGE, "right_to_anchor_s": 0.22 - EDGE}
    np.testing.assert_allclose(lags.loc[0, list(expected)].astype(float), list(expected.values()), atol=0.002)
    np.testing.assert_allclose(lags.c_centre_to_anchor_s[1:], [0.06, 0.05], atol=0.002)
    assert read().displacement_in_mm[1] == pytest.approx(10 if speed == "signal" else 12.5 * 0.99, abs=0.05)


def test_a_label_may_have_two_gestures(measure):
    cluster(phones=PHONES[3:])
    options = "--gesture l=TD_y:max --gesture l,t=TT_y:max --lags l --long l.csv --figure f.png"
    measure(f"take.csv --out t.csv {options}")
    assert list(read().token) == [1, 1, 2, 3] and list(read().gesture[:2]) == ["TD_y:max", "TT_y:max"]
    assert len(read("l.csv")) == 33 and read("t.lags.csv").lag12_s.item() == pytest.approx(0.03, abs=0.002)
    assert "No tokens match" in measure("take.csv --out t.csv --overwrite", "--lags", "a t")  # they do not touch
    assert "landmarks among" in measure("take.csv --out t.csv", "--lags", "l:middle a", code=1)


def test_a_gesture_may_follow_a_difference_or_any_column(measure):
    def jaw(times):
        return 0.4 * bump(times, 0.6, 0.68) - 20

    cluster(LI_x=lambda times: 12 - jaw(times) / 9, LI_y=jaw, nasalance=lambda times: bump(times, 0.78, 0.8) / 50)
    measure("take.csv --out t.csv --gesture l=tt_y-li_y:max --gesture a=nasalance:max")
    tokens = read()
    np.testing.assert_allclose(tokens.displacement_in_mm[1:3], [6, 0.2], rtol=0.02)
    assert tokens["TT_y-LI_y_max"][1] == pytest.approx(26, abs=0.1)
    assert "--speed tangential" in measure("take.csv --out u.csv --gesture k=TD_speed:min", code=1)


@pytest.mark.parametrize("rate", [23, 30])
def test_named_points_at_the_rates_of_video(rate):
    times = np.arange(3 * rate) / rate
    wave = 5 * np.cos(2 * np.pi * 4 * (times - 1.01))
    pd.DataFrame({"time_s": times, "velum_x": wave * 0.75, "velum_y": wave}).to_csv("take.csv", index=False)
    write_textgrid(Path("take.TextGrid"), {"phones": [Interval(0.95, 1.05, "n"), Interval(1.05, 3, "")]})
    row = aaitk.measure("take.csv", gestures="n=velum_y:max", speed="tangential").tokens.to_pandas().iloc[0]
    np.testing.assert_allclose([row.peak_in_s, row.extremum_s], [1.01 - 1 / 16, 1.01], atol=0.008)
    assert row.peak_speed_in_mm_s == pytest.approx(50 * np.pi, rel=0.03)


def test_corrections_are_read_back_and_never_lost(measure):
    cluster()
    measure("take.csv --out t.csv --landmarks lm")
    before = read()
    added = [(2.3, "t onset"), (2.35, "peak in"), (2.4, "Target"), (2.45, "t extremum"), (2.5, "t release")]
    edit(lambda points: [(0.55, "l onset"), *points[1:7], *added])
    edited = Path("lm/take.landmarks.TextGrid").read_bytes()
    for options in (
        "--corrections lm",
        "--landmarks lm --overwrite",
        "--corrections lm --landmarks new",
        "--landmarks new",
    ):
        assert "3 gestures were corrected" in measure(f"take.csv --out t.csv {options}")
        after = read()
        assert list(after.corrected) == [0, 1, 0, 1, 0, 1] and Path("lm/take.landmarks.TextGrid").read_bytes() == edited
        moved = after.iloc[1]
        np.testing.assert_allclose([moved.displacement_in_mm, moved.duration_in_s], [5, 0.05 - EDGE], rtol=0.04)
        assert moved.stiffness_in_per_s == pytest.approx(2 * before.stiffness_in_per_s[1], rel=0.02)
        assert moved.displacement_out_mm == before.displacement_out_mm[1] and after.onset_s[0] == before.onset_s[0]
        assert list(after.problem[[3, 5]]) == ["deleted by hand", "no peak_out in the corrections"]
        assert np.isnan(after.onset_s[3]) and after.duration_plateau_s[5] == pytest.approx(0.1)

    measure("take.csv --out t.csv --corrections lm --threshold 0.4")  # other settings are no correction
    assert list(read().corrected) == [0, 1, 0, 1, 0, 1] and read().onset_s[0] > before.onset_s[0]
    assert read().onset_s[1] == 0.55
    replace(aaitk.read_ema("take.csv"), origin=aaitk.Origin("predicted", "mini")).save("take.csv", overwrite=True)
    assert "other movements" in measure("take.csv --out t.csv --landmarks lm", code=1)


def test_points_that_cannot_be_used_are_named(measure):
    cluster()
    measure("take.csv --out t.csv --landmarks lm")
    edit(lambda points: [(0.66, "l onset"), *points[1:], (2.0, "hmm")])
    cluster(phones=PHONES[1:])
    said = measure("take.csv --out t.csv --corrections lm")
    assert "'l' at 0.60 s are out of order" in said and "8 points (k onset at 0.42" in said
    assert "out of order" in read().problem[0] and np.isnan(read().target_s[0]) and read().corrected.sum() == 1
    Path("empty").mkdir()
    assert "take.landmarks.TextGrid" in measure("take.csv --out t.csv --corrections empty", code=1)


def test_every_gesture_is_found_without_labels_and_pauses_are_no_irregularity(measure):
    times, shut = np.arange(1500) / 250, np.cumsum([0.5, *[0.22, 0.28] * 4, 1.5, 0.22, 0.28])
    lip = sum(bump(times, each, each) * size for each, size in zip(shut, np.linspace(1, 0.5, 12), strict=True))
    lip += np.random.default_rng(0).normal(0, 0.05, len(times))
    pd.DataFrame({"time_s": times, "LL_x": lip / 9, "LL_y": lip}).to_csv("take.csv", index=False)
    assert "4.00 a second" in measure("take.csv --every LL_y:max --out t.csv")
    tokens = read()
    np.testing.assert_allclose(tokens.peak_out_s, shut + 0.05, atol=0.008)
    np.testing.assert_allclose(tokens.period_cv, np.std([0.22, 0.28] * 5, ddof=1) / 0.25, atol=0.015)


def test_real_syllables_are_counted_within_one(real_data):
    for take, gesture in (("pa", "LA:min"), ("ta", "TT_y:max"), ("ka", "TD_y:max"), ("pataka", "TD_y:max")):
        said = (real_data / "syllables" / f"{take}.txt").read_text().split().count(take[-2:])
        for model in ("general", "mini")[: 1 if take == "pataka" else 2]:  # mini's dorsum rises twice in each round
            tokens = aaitk.measure(real_data / "syllables" / f"{take}.flac", model=model, every=gesture).tokens
            assert abs(len(tokens) - said) <= 1, (take, model)


def test_a_table_comes_back_from_its_csv_file():
    random = np.random.default_rng(0)
    numbers = np.r_[
        random.normal(size=3000) * 10.0 ** random.integers(-8, 8, 3000), np.nan, 0, -1e-9, 100, -0.5, 9.99999999
    ]
    texts = np.resize(np.array(["a", "", 'ʃ,"', "two\nlines", "NA"], object), len(numbers))
    write_table(Path("t.csv"), {"n": np.arange(len(numbers)), "x": numbers, "t": texts, "y": numbers.astype("f")})
    table = read()
    np.testing.assert_allclose(table.x, numbers, atol=5.1e-7, rtol=1e-12)
    np.testing.assert_allclose(table.y, numbers, atol=5.1e-5, rtol=1e-6)
    assert list(table.t.fillna("")) == list(texts) and list(table.n) == list(range(len(numbers)))
    assert Path("t.csv").read_text().splitlines()[-1] == "3005,10.000000,a,10.0000"


def interview(**more):
    """Anna says `kla`, and then Bob says `la`."""
    cluster()
    tiers = {"Anna - words": [(0.5, 0.9, "kla")], "Anna - phones": PHONES[:3]}
    tiers |= {"Bob - words": [(1.5, 1.8, "la"), (1.8, 3, "")], "Bob - phones": PHONES[3:5]} | more
    write_textgrid(Path("take.aligned.TextGrid"), {name: [Interval(*each) for each in tiers[name]] for name in tiers})


def test_each_talkers_phones_are_taken_and_doubtful_ones_get_no_gesture(measure):
    interview(doubts=[(0.6, 0.9, "does not fit: kla")])
    measure("take.csv --out t.csv --landmarks lm")
    tokens = read()
    assert list(tokens.talker + " " + tokens.words) == ["Anna kla"] * 3 + ["Bob la"] * 2 and "doubts" not in tokens
    assert list(tokens.onset_s.notna()) == [True, False, False, True, False] and "doubtful" in tokens.problem[1]
    assert list(aaitk.measure("take.csv", tier="words").columns["tokens"]["talker"]) == ["Anna", "Bob"]


def test_several_tiers_are_measured_with_the_talker_of_each(measure):
    cluster()
    write_textgrid(
        Path("take.TextGrid"), {"A": [Interval(*PHONES[0])], "B": [Interval(*PHONES[3]), Interval(2, 3, "")]}
    )
    measure("take.csv --tier A --tier B --out t.csv")
    assert list(read().talker + read().label) == ["Ak", "Bl"] and read().onset_s.notna().all()


def test_a_prediction_has_no_gestures_while_two_talkers_speak():
    interview(**{"Bob - phones": [(0.6, 0.7, "m"), *PHONES[3:5]]})
    replace(aaitk.read_ema("take.csv"), origin=aaitk.Origin("predicted")).save("take.csv", overwrite=True)
    problems = aaitk.measure("take.csv").columns["tokens"]["problem"]
    assert list(np.flatnonzero(problems == "another talker speaks too")) == [1, 3]


def test_tokens_have_their_duration_pitch_and_intensity(measure):
    cluster()
    times = np.arange(3 * 22050) / 22050
    hertz, level = np.where(times < 1.2, 120, 210), np.select([times < 0.65, times < 1.2], [0, 0.2], 0.02)
    soundfile.write("take.wav", level * np.sin(2 * np.pi * hertz * times), 22050)
    measure(". --out t.csv --long l.csv")
    vowels = read().query("label == 'a'")
    expected = [[0.2, 120, 10 * np.log10(0.02 / 4e-10)], [0.2, 210, 10 * np.log10(0.0002 / 4e-10)]]
    np.testing.assert_allclose(vowels[["duration_s", "pitch_hz", "intensity_db"]], expected, rtol=0.005)
    assert np.isnan(read().pitch_hz[0]) and read("l.csv").query("token == 5").pitch_hz.round().eq(210).all()
    Path("take.wav").write_bytes(b"")
    assert "no pitch" in measure(". --out t.csv") and "pitch_hz" not in read()

"""The page in Chromium and in Firefox, used with a mouse, keys and fingers."""

import re

import numpy as np
import pytest
import soundfile
from pages import APERTURE, AWKWARD, PHONE_TIER, RULER, SENTENCE, SPECTROGRAM, TIP, TONES, WAVEFORM, WORDS, short_scene
from scenes import crossings, mended_scene, moving_scene

import aaitk
from aaitk.__main__ import main
from aaitk.corpora.stem_e2va import LAYOUT
from aaitk.io.trajectory_files import write_csv
from aaitk.report.head_drawing import IDLE, MUSCLE
from aaitk.report.midsagittal import Midsagittal
from aaitk.report.page import write_page
from aaitk.report.scene import REBUILT_COLOUR, SENSOR_COLOURS


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    scenes = {
        "short": short_scene(),
        "long": moving_scene(seconds=100),
        "steep": moving_scene(
            seconds=4,
            times=np.arange(2000) / 500,
            channels=["LA"],
            predicted=np.abs(np.arange(2000)[:, None] % 40 - 20.0),
        ),
        "ten minutes": moving_scene(seconds=600),
        "mended": mended_scene(),
        "no mouth": moving_scene(channels=["LA"], predicted=np.ones((100, 1))),
    }
    for name, scene in scenes.items():
        write_page(scene, folder / f"{name}.html")
    return folder


@pytest.fixture(scope="module")
def real_pages(pages, real_data):
    """One talker's Mandarin. The first sentence has an m at 0.71 s and at 1.29 s, and an a at 0.52 s and at 2.25 s."""
    folder, sounds, tracks = real_data / "stem_e2va", [], []
    for file in sorted(folder.glob("matfiles/DPM[NM][EJ]*.mat"), key=lambda file: (file.stem != "DPMNE03", file)):
        (sound, rate), track = soundfile.read(folder / f"wavfiles/{file.stem}.wav"), aaitk.read_ema(file, LAYOUT)
        frames = min(len(track.times), int(len(sound) / rate * track.rate))
        sounds.append(sound[: round(frames / track.rate * rate)])
        tracks.append(track.values[:frames])
    for name, count in {"one": 1, "joined": len(tracks)}.items():
        values = np.vstack(tracks[:count])
        soundfile.write(pages / f"{name}.wav", np.concatenate(sounds[:count]), rate)
        write_csv(pages / f"{name}.csv", np.arange(len(values)) / track.rate, values, track.channels)
    for name, words in {
        "measured": "one.wav one.csv",
        "measured part": "one.wav one.csv --start 0.5 --end 2.3",
        "measured and joined": "joined.wav joined.csv",
        "predicted": "one.wav --model mini --measured one.csv",
    }.items():
        arguments = [str(pages / word) if word.endswith((".wav", ".csv")) else word for word in words.split()]
        assert main(["view", *arguments, "--out", str(pages / f"{name}.html")]) == 0


def test_the_page_names_no_other_file(pages):
    assert not re.search(r"https?:|\b(src|href)=[\"']|url\(", (pages / "short.html").read_text("utf-8"))


def test_names_and_labels_stay_text(show, browser):
    page = show("short")
    page.go_to(11.2)
    browser.point(page.at(11.2, PHONE_TIER))
    assert (
        page.texts("h1, #note, .readout dt:first-child, .readout dd:nth-of-type(2), .tip p:nth-child(2)")
        == [AWKWARD] * 5
    )
    assert page("[document.title, document.images.length]") == [AWKWARD, 0]


def test_keys_step_within_the_recording_and_there_is_no_value_past_the_trajectories(show, browser):
    page, clocks = show("short"), []
    for key in ("Left", "Shift Right", "Left", "End", "Right"):
        browser.press(key)
        clocks.append(page.clock)
    assert clocks == [10, 10.1, 10.09, 14, 14]
    page.go_to("12,99")
    assert page.texts("tbody tr:first-child td") == ["30.0 ± 0.5", "31.0"]
    page.go_to("0:13.02")
    assert page.texts("tbody td") == ["–"] * 4
    page.go_to(15)
    assert page.texts("#status") == ["Type a time from 10.00 to 14.00 s"] and page("pane.time") == 13.02


def test_the_plots_stay_still_under_the_pointer(show, browser):
    page = show("long")
    page.go_to(73)
    (x, y), view, pixel = page.at(73, -1), page.view, 1 / page("pane.plots.axis.scale")
    browser.drag((x, y), (x + 20, y), (x + 43, y))
    assert page.clock == pytest.approx(73 + 43 * pixel, abs=pixel) == pytest.approx(73.2, abs=0.01)
    assert page("pane.selection") is None
    edge, times = page.at(view[1] - 0.02), []
    for _ in range(2):
        browser.drag(edge)
        times.append(page.clock)
        browser.press("Left")
    assert times[0] == times[1] == pytest.approx(view[1] - 0.02, abs=2 * pixel) and page.view == view


def test_wheel_keys_and_overview_zoom_and_pan(show, browser):
    page = show("long")
    place = page.at(3)
    browser.wheel(place, down=-240)
    assert np.ptp(page.view) < 3 and page.at(3) == pytest.approx(place, abs=1.5)
    before = page.view
    browser.wheel(place, across=200)
    assert page.view[0] > before[0] and np.ptp(page.view) == pytest.approx(np.ptp(before))
    browser.press(*"+" * 8)
    assert np.ptp(page.view) == pytest.approx(0.05)
    browser.press("a")
    assert page.view == [0, 100]
    browser.press("Home", *"+++", "PageDown")
    assert page.view == [10, 22.5]
    page.click(".overview")
    assert np.mean(page.view) == pytest.approx(50, abs=0.2) and page.clock == 0


def test_ten_minutes_zoom_from_the_whole_to_50_ms_and_play_to_their_end(show, browser):
    page = show("ten minutes")
    browser.press("a")
    assert page.view == [0, 600]
    page.go_to("9:59.25")
    browser.press(*"+" * 14)
    assert np.ptp(page.view) == pytest.approx(0.05) and page.texts("tbody td")[0] == "8.0"  # 5 + 3 sin(2 pi t)
    browser.press("Space")
    page.until("byId('audio').ended")
    assert page.clock == 600


def test_sound_is_sharp_and_in_its_place_at_50_ms(show, browser):
    page = show("short")
    browser.point((0, 0))
    browser.press(*"+" * 8)
    page.go_to(10.5)
    start, end = page.view
    page("pane.part('cursor').style.opacity = 0")
    spectrogram, waveform = page.ink(start, end, SPECTROGRAM), page.ink(start, end, WAVEFORM)
    rows, columns = spectrogram.shape
    assert 5000 * (1 - np.average(np.arange(rows), weights=spectrogram.sum(axis=1)) / rows) == pytest.approx(
        2000, abs=60
    )
    times = np.linspace(start, end, columns)
    assert np.average(times, weights=spectrogram.sum(axis=0)) == pytest.approx(10.5, abs=0.0005)
    assert spectrogram[:, np.abs(times - 10.5) > 0.013].max() == 0
    peaks = times[waveform[: len(waveform) // 4].max(axis=0) > 60]  # each period that passes half the height
    assert np.diff(peaks)[np.diff(peaks) > 0.0002].size in (11, 12, 13)
    assert peaks.mean() == pytest.approx(10.5, abs=0.0005)


def test_a_selection_or_a_label_is_played_alone_or_looped(show, browser):
    page = show("short")
    browser.drag(page.at(12.3), page.at(12.2), page.at(12.1))
    assert page("pane.selection") == pytest.approx([12.1, 12.3], abs=0.005)
    browser.drag(page.at(10.9, PHONE_TIER))
    assert page("pane.selection") == [10.8, 11] and page.texts(".duration") == ["200 ms"]
    browser.press("Space")
    page.until("byId('audio').ended")
    assert page.clock == 10.9 and page.texts(".readout dd:nth-of-type(2), #play") == ["Play", "T"]
    assert page.texts(".details") == ["T: 10.800 to 11.000 s. No landmarks: no closing movement."]
    assert page("byId('audio').duration - REST_SAMPLES / SAMPLE_RATE") == pytest.approx(0.2, abs=0.001)
    page("byId('audio').addEventListener('seeked', () => window.turns = (window.turns ?? 0) + 1)")
    page.click("#loop")
    browser.press("Space")
    page.until("window.turns > 2")
    assert page.texts("#play") == ["Pause"] and 10.8 <= page.clock <= 11
    browser.press("Space", "z")
    assert page.view == pytest.approx([10.78, 11.02]) and page.texts("#play") == ["Play"]


def test_the_plots_turn_with_the_sound(show, browser):
    page = show("long")
    page.go_to(50)
    browser.press(*"++++", "Space")
    page.until("pane.time > 50.4")
    browser.press("Space")
    (start, end), heard = page.view, page("byId('audio').currentTime")
    assert 50 < start <= page.clock <= end and page.clock == pytest.approx(heard, abs=0.3)


def test_labels_are_found_by_search_and_by_keys(show, browser):
    page, found = show("short"), []
    browser.press("f", "t")
    for key in ("Enter", "Enter", "Enter", "Shift Enter"):
        browser.press(key)
        found.append((*page("pane.selection"), *page.texts("#status")))
    assert found == [(10.44, 10.8, "1 of 2"), (11.5, 12, "2 of 2")] * 2
    browser.press("Enter", "Space")
    page.until("byId('audio').ended")
    landmarks = page.texts(".details")[0].replace("\xa0", " ")
    assert page("viewer.player.from") == 10.44 and "target 10.550, extremum 10.600" in landmarks
    browser.press("f", *"too", "Enter")
    assert page.texts("#status") == ["No such label"]
    browser.press("Escape", "n")
    assert page("pane.selection") == [10.8, 11]
    browser.press("Escape", "[", "Shift Right", "Shift Right", "]")
    assert page("pane.selection") == pytest.approx([10.9, 11.1])
    browser.press("[")
    browser.drag(page.at(12))
    page.go_to(12.5)
    browser.press("]")
    assert page("pane.selection") == pytest.approx([11.1, 12.5])


def test_zooming_in_rescales_the_curves(show, browser):
    page, scale = show("short"), f"pane.plots.rows[{APERTURE}].range"
    assert page(scale) == pytest.approx(
        [19.5 - 1.15, 31 + 1.15], abs=0.05
    )  # the band and the measurement, with a margin
    browser.press(*"+++")
    assert page(scale) == pytest.approx([19.5 - 1, 22.7 + 1], abs=0.05)


def test_the_pointer_reads_values_landmarks_and_points(show, browser):
    page = show("short")
    browser.point(page.at(11.5, APERTURE))
    assert page.texts(".tip p")[1:] == ["lip aperture", "predicted 25.0 ± 0.5 mm", "measured 26.0 mm"]
    browser.point(page.at(10.55, TIP))
    assert page.texts(".tip p")[-1] == "target of t at 10.550 s"
    browser.point(page.at(12.51, TONES))
    assert page.texts(".tip p")[1:] == ["H*", "at 12.500 s"] and page.clock == 10


def test_a_label_is_legible_or_shows_that_it_is_not(show, browser):
    page = show("short")
    assert page.ink(10.4, 10.44, PHONE_TIER).max() > 120 > 20 > page.ink(12.1, 12.4, PHONE_TIER).max()
    cut = page(f"fitted(make('canvas').getContext('2d'), {SENTENCE!r}, 100)")
    assert cut.endswith("…") and SENTENCE.startswith(cut[:-1])
    shown = "((dd) => [dd.scrollWidth > dd.clientWidth, getComputedStyle(dd).textOverflow, dd.title])"
    assert page(f"{shown}(pane.readout.labels[0].element)") == [True, "ellipsis", SENTENCE]
    browser.point(page.at(10.5, WORDS))
    assert page.texts(".tip p")[1] == SENTENCE


def test_a_steep_curve_with_more_samples_than_pixels_is_unbroken(show):
    ink = show("steep").ink(1.995, 2.04, 2)  # one fall
    assert ink[len(ink) // 3 : -len(ink) // 3].sum(axis=1).min() > 200  # as much as a line 1.3 pixels wide


def test_controls_match_the_state_after_leaving_and_coming_back(show, browser, pages):
    page = show("short")
    state = """[
      [+byId("speed").value, [...document.querySelectorAll("[name=signal]:checked")].map((box) => box.value).sort()],
      [byId("audio").playbackRate, pane.plots.rows.flatMap((row) => row.channel?.name ?? []).sort()]]"""
    page.click("[popovertarget=signals]")
    page.click("[value=TD_x]")
    page.click("[value=LA]")
    page("byId('speed').focus()")
    browser.press("Down")
    assert page(state) == [[0.5, ["TD_x", "TT_y"]]] * 2
    browser.open(pages / "no mouth.html")
    assert page("[byId('mouth-only').hidden, pane.plots.rows.length]") == [True, 4]
    browser.back()
    shown, in_effect = page(state)
    assert shown == in_effect


def test_the_last_tick_is_whole_and_text_has_contrast(show):
    page = show("short")
    assert page.view == [10, 14]
    ticks = page.ink(13.8, 14 + 12 / page("pane.plots.axis.scale") + 0.005, RULER)
    assert ticks[6:].max() > 100 and ticks[:, -1].max() < 10
    colours = page(
        "[...document.querySelectorAll('header *, footer > *, .readout *')].map((each) => getComputedStyle(each).color)"
    )
    for colour in [*set(colours), page("getComputedStyle(byId('play')).backgroundColor")]:
        levels = np.array(re.findall(r"\d+", colour), float) / 255
        luminance = np.where(levels < 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4) @ [
            0.2126,
            0.7152,
            0.0722,
        ]
        assert 1.05 / (luminance + 0.05) > 5  # on white; WCAG asks for 4.5


def test_the_browser_draws_the_same_outlines_as_the_figure(show):
    drawn, scene = show("short")("Object.values(pane.tract.shapes(50))"), short_scene()
    head = Midsagittal.of(scene).head
    pose = head.pose(scene.paths(scene.predicted), scene.sounds, scene.times)[50]
    expected = [outline.at(pose) for outline in head.outlines]
    np.testing.assert_allclose(np.concatenate(drawn) @ (1, 1j), np.concatenate(expected), atol=0.05)


@pytest.mark.usefixtures("real_pages")
@pytest.mark.parametrize("name", ["measured", "measured part", "measured and joined", "predicted"])
def test_real_lips_leave_no_air_between_them_in_an_m(show, browser, name):
    page, has_air = show(name), []
    browser.press("m")
    for seconds in (0.71, 1.29, 0.52, 2.25):
        page.go_to(seconds)
        upper, lower = page.outline("upper lip"), page.outline("lower lip")
        way = np.linspace(upper.mean(axis=0), lower.mean(axis=0), 100)
        has_air.append("#ffffff" in page.mouth_colours(way.tolist()))
    assert has_air == [False, False, True, True]


@pytest.mark.usefixtures("real_pages")
def test_a_long_real_page_has_a_palate_that_does_not_cross_itself(show):
    page = show("measured and joined")
    assert page("pane.take.end") > 99
    assert [crossings(page.outline(part) @ (1, 1j)) for part in ("upper head", "hard palate")] == [0, 0]


@pytest.mark.usefixtures("real_pages")
def test_real_measurements_lie_beside_a_prediction_and_say_that_they_are_shifted(show):
    page = show("predicted")
    page.go_to(1.29)
    rows = np.array([text.replace("−", "-") for text in page.texts("tbody td")]).reshape(-1, 2)
    assert (
        page.texts("tbody .short") == ["LA", "LI_y", "TT_y", "TB_y", "TD_y"] and "shifted" in page.texts("#remarks")[0]
    )
    assert np.abs(np.diff(rows[[0, 2, 3, 4]].astype(float))).max() < 10


def test_a_gap_greys_only_the_part_that_lost_its_sensor(show):
    page, colours = show("mended"), []
    for seconds in (0.2, 1.7):
        page.go_to(seconds)
        middles = [page.outline(part).mean(axis=0).tolist() for part in ("upper lip", "lower lip")]
        colours.append(page.mouth_colours([*middles, [-40, -30]]))
    lip = colours[0][0]
    assert colours == [[lip, lip, MUSCLE[0]], [lip, IDLE[0], MUSCLE[0]]] and lip != IDLE[0]


def test_a_rebuilt_stretch_does_not_pass_for_a_measurement(show, browser):
    page, seen = show("mended"), []
    for seconds in (0.75, 1.25):
        page.go_to(seconds)
        browser.point(page.at(seconds, 2))
        dot = page.mouth_colours("[pane.tract.position('TT', 'predicted', pane.take.frameAt(pane.time))]")
        seen.append([*dot, page.texts("tbody td")[0][0], page.texts(".tip p")[2].split()[0]])
    assert seen == [[REBUILT_COLOUR, "≈", "rebuilt"], [SENSOR_COLOURS["TT"], "−", "measured"]]
    browser.point((0, 0))
    page.go_to(0)
    assert [np.median(page.ink(*place)) > 20 for place in [(0.55, 0.95, 2), (1.05, 1.2, 2), (0.55, 0.95, 3)]] == [
        1,
        0,
        0,
    ]
    assert "rebuilt, not measured: tongue tip" in page.texts("#remarks")[0]
    assert "Only the coloured dots" in page.texts("#mouth-caption")[0]


def test_playing_moves_the_cursor_without_drawing_the_curves_again(show, browser):
    page = show("short")
    page("(window.drawn = 0, pane.plots.rows.forEach((row) => (row.draw = () => window.drawn++)))")
    browser.press("Space")
    page.until("pane.time > 10.5")
    browser.press("Space")
    assert page("window.drawn") == 0
    browser.press("+")
    assert page("window.drawn") > 0

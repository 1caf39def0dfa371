"""The page in a real browser. One launch drives it and gathers what it showed."""

import base64
import html
import io
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from scenes import moving_scene

from aaitk.io.interval import Interval
from aaitk.report.midsagittal import Midsagittal, sensor_paths
from aaitk.report.page import describe, write_page

AWKWARD = '</script><img src=x> <!-- $style &amp; "你好" \\'

BEFORE = "<script>const errors = []; addEventListener('error', (e) => errors.push(e.message));</script>"
AFTER = """<script>addEventListener("load", () => {
  const text = (id) => element(id).textContent;
  const shown = () => ({
    clock: text("clock"), phone: text("phone"), audio: audio.currentTime, picture: element("tract").toDataURL(),
    rows: [...element("positions").rows].map((row) => [...row.cells].map((cell) => cell.textContent)),
  });
  const press = (key, shiftKey) => {
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key, shiftKey, bubbles: true }));
    return shown();
  };
  const scrub = (value) => {
    Object.assign(element("scrub"), { value }).dispatchEvent(new Event("input"));
    return shown();
  };
  const choose = (value) => {
    Object.assign(element("group"), { value }).dispatchEvent(new Event("change"));
    return timeline.channels.map(({ name }) => name);
  };
  const seen = {
    title: [document.title, text("title"), text("note")], images: document.images.length,
    keys: [shown(), press("ArrowRight", true), press("ArrowLeft"), press("End"), press("ArrowRight"), press("Home")],
    scrubbed: scrub(10.5), inGap: scrub(10.72), groups: [choose("Tract variables"), choose("Lateral (z)")],
    all: choose("All").length, outlines: Object.values(tract.shapes(50)),
    playing: [press(" ") && !audio.paused], spectrogram: spectrogram.naturalHeight, errors,
  };
  document.body.replaceChildren(Object.assign(document.createElement("pre"), { textContent: JSON.stringify(seen) }));
});</script></body>"""


@pytest.fixture(scope="module")
def scene():
    plain = moving_scene()
    predicted = np.column_stack([plain.predicted, np.ones((100, 2))])
    measured = predicted + 1
    predicted[70:75, :2] = measured[45:55, 2:] = np.nan
    return replace(
        plain,
        title=AWKWARD,
        note=AWKWARD,
        start=10,
        times=plain.times + 10,
        channels=[*plain.channels, "TTCL", "TT_z"],
        predicted=predicted,
        measured=measured,
        deviation=np.ones_like(predicted),
        phones=[Interval(10, 10.4, "a"), Interval(10.4, 10.6, AWKWARD)],
    )


@pytest.fixture(scope="module")
def seen(scene, tmp_path_factory):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if not browser:
        pytest.skip("chromium is not on the PATH")
    page = tmp_path_factory.mktemp("page") / "page.html"
    write_page(scene, page)
    page.write_text(page.read_text("utf-8").replace("<body>", "<body>" + BEFORE).replace("</body>", AFTER), "utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    flags += " --disable-component-update --autoplay-policy=no-user-gesture-required --mute-audio --dump-dom"
    flags += " --no-sandbox" if os.geteuid() == 0 else ""
    command = [browser, *flags.split(), f"--user-data-dir={page.parent / 'profile'}", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
    return json.loads(html.unescape(re.search("<pre>(.*)</pre>", dom, re.DOTALL)[1]))


def test_it_loads_and_plays_without_errors(seen):
    assert seen["errors"] == []
    assert seen["spectrogram"] == 129
    assert seen["playing"] == [True]


def test_names_and_labels_stay_text(seen):
    assert seen["title"] == [AWKWARD] * 3
    assert seen["scrubbed"]["phone"] == AWKWARD
    assert seen["images"] == 0


def test_keys_move_the_cursor_within_the_recording(seen):
    assert [s["clock"] for s in seen["keys"]] == ["10.00 s", "10.10 s", "10.09 s", "11.00 s", "11.00 s", "10.00 s"]
    first, moved, *_, home = (state["picture"] for state in seen["keys"])
    assert first == home != moved


def test_scrubbing_moves_the_audio_and_the_sensors(seen):
    assert seen["scrubbed"]["audio"] == pytest.approx(0.5)
    assert seen["scrubbed"]["rows"][0] == ["UL", "9.0", "5.0"]
    assert seen["inGap"]["rows"][0] == ["UL", "–", "–"]


def test_channels_come_in_groups(seen):
    assert seen["groups"] == [["TTCL"], ["TT_z"]]
    assert seen["all"] == 14


def test_the_browser_draws_the_same_outlines_as_the_figure(seen, scene):
    head = Midsagittal.of(scene).head
    expected = [outline.at(head.pose(sensor_paths(scene, scene.predicted))[50]) for outline in head.outlines]
    np.testing.assert_allclose(np.concatenate(seen["outlines"]) @ (1, 1j), np.concatenate(expected), atol=0.05)


def test_the_page_holds_its_audio_and_names_no_other_file(tmp_path):
    scene = moving_scene()
    write_page(scene, tmp_path / "page.html")
    assert not re.search(r"https?:|\b(src|href)=|url\(", (tmp_path / "page.html").read_text("utf-8"))
    audio, rate = soundfile.read(io.BytesIO(base64.b64decode(describe(scene)["audio"].partition(",")[2])))
    assert rate == 16000
    np.testing.assert_allclose(audio, 9 * scene.audio, atol=1e-4)

"""The viewer's page as its tests use it."""

import base64
import io
import time
from dataclasses import replace

import numpy as np
from PIL import Image
from scenes import moving_scene

from aaitk.io.interval import Interval, LabelTier
from aaitk.report.scene import Gesture

AWKWARD = '</script><img src=x> <!-- $style &amp; "你好" \\'
SENTENCE = "she did not say that he stole the money, only that it was gone when he had left the house"
PHONES = [Interval(10, 10.4, "a"), Interval(10.4, 10.44, "tʃʰːw"), Interval(10.44, 10.8, "t"), Interval(10.8, 11, "T")]
PHONES += [Interval(11, 11.5, AWKWARD), Interval(11.5, 12, "t"), Interval(12, 14, "")]
WAVEFORM, SPECTROGRAM, WORDS, PHONE_TIER, TONES, APERTURE, TIP, RULER = range(8)


def short_scene():
    """Sound from 10 to 14 s, with a burst of 2 kHz at 10.5 s. The trajectories end at 13 s."""
    plain, seconds = moving_scene(seconds=3), np.arange(64000) / 16000
    predicted = np.column_stack([plain.predicted, np.linspace(20, 30, 300)])
    words = [Interval(10, 11, SENTENCE), Interval(11, 14, "two")]
    return replace(
        plain,
        title=AWKWARD,
        note=AWKWARD,
        start=10,
        audio=np.sin(2 * np.pi * 2000 * seconds) * np.exp(-(((seconds - 0.5) / 0.004) ** 2)),
        times=plain.times + 10,
        channels=[*plain.channels, "LA"],
        predicted=predicted,
        measured=predicted + 1,
        deviation=np.full_like(predicted, 0.5),
        phones=PHONES,
        tiers=[
            LabelTier(AWKWARD, words),
            LabelTier("phones", PHONES),
            LabelTier("tones", [Interval(12.5, 12.5, "H*")], True),
        ],
        gestures=[
            Gesture("t", "TT_y", [10.45, 10.5, 10.55, 10.6, 10.65, 10.7, 10.75], 10.62),
            Gesture("T", "", [], 10.9, "no closing movement"),
        ],
        signals=["LA", "TT_y"],
    )


class Page:
    """Finds places on the screen, and reads what is shown there."""

    def __init__(self, browser):
        self.browser = browser

    def __call__(self, expression):
        """Its value after the next picture is drawn. `viewer` and `pane` may be used."""
        drawn = "await new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
        return self.browser.value(f"opened.then(async (viewer) => ({drawn}, (({{pane}}) => {expression})(viewer)))")

    def until(self, expression):
        deadline = time.monotonic() + 30
        while not self(expression):
            assert time.monotonic() < deadline, expression

    def box(self, selector):
        return self(f"document.querySelector({selector!r}).getBoundingClientRect()")

    def middle(self, selector):
        box = self.box(selector)
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def click(self, selector):
        self.browser.drag(self.middle(selector))

    def texts(self, selector):
        return self(f"[...document.querySelectorAll({selector!r})].map((each) => each.textContent)")

    def at(self, seconds, row=SPECTROGRAM, height=0.5):
        corner = "pane.plots.element.getBoundingClientRect()"
        x, box, plots = self(f"[pane.plots.axis.x({seconds}), pane.plots.layout().at({row}).box, {corner}]")
        return plots["x"] + x, plots["y"] + box["top"] + (1 - height) * box["height"]

    def go_to(self, typed):
        self.browser.press("g", *str(typed), "Enter")

    def ink(self, start, end, row):
        """(rows, columns) darkness from 0 to 255 of a part of a row, on the screen."""
        (left, top), (right, bottom) = self.at(start, row, 1), self.at(end, row, 0)
        screen = Image.open(io.BytesIO(self.browser.screenshot())).convert("L")
        return 255 - np.array(screen.crop((left + 2, top + 2, right - 1, bottom - 1)), float)

    def mouth_colours(self, places):
        """Such as "#ffffff", in the picture of the mouth. `places` is JavaScript for a list of [x, y] in mm."""
        copy = "make('canvas', {width: pane.part('tract').width, height: pane.part('tract').height})"
        pixels = f"({places}).map(new TractPen({copy}, pane.take.mouth).pixel)"
        address, pixels = self(f"[pane.part('tract').toDataURL(), {pixels}]")
        picture = Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))).convert("RGB")
        return ["#" + bytes(picture.getpixel((int(x), int(y)))).hex() for x, y in pixels]

    def outline(self, part):
        """(points, 2) mm at the cursor."""
        return np.array(self(f"pane.tract.shapes(pane.take.frameAt(pane.time))[{part!r}]"))

    def saved(self, name):
        """The frame that S saves, and all the text that is written into it."""
        self("(window.written = [], write = ((plain) => (...all) => (written.push(all[1]), plain(...all)))(write), 0)")
        self.browser.press("s")
        file, deadline = self.browser.downloads / name, time.monotonic() + 30
        while not (file.exists() and file.read_bytes()[-8:-4] == b"IEND"):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        return Image.open(file), "".join(self("written"))

    @property
    def clock(self):
        return float(self("byId('clock').value").removesuffix(" s"))

    @property
    def view(self):
        return self("[pane.viewport.from, pane.viewport.to]")

"""How soon a 10-minute page opens in Chromium and in Firefox, and how many frames a second it plays at.

The page has all that slows one: error bars, measurements, and a label with a gesture for every few frames.
"""

import argparse
import runpy
import tempfile
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np
import soundfile
from measure import Options
from recordings import write_wavs

import aaitk
from aaitk.__main__ import main as run_aaitk
from aaitk.dsp.clock import SAMPLE_RATE
from aaitk.io.interval import Interval
from aaitk.io.textgrid import write_textgrid

BROWSERS = runpy.run_path(str(Path(__file__).parents[1] / "browsers.py"))
SECONDS, PHONE_S, PLAYED_S = 600, 0.08, 6
OPENED = """opened.then(() => new Promise((done) => {
  requestAnimationFrame(() => setTimeout(() => done(performance.now())));
}))"""
PICTURES = f"""opened.then((viewer) => new Promise((done) => {{
  let [count, draw] = [0, viewer.onDraw];
  viewer.onDraw = () => (count++, draw());
  setTimeout(() => done(count), {1000 * PLAYED_S});
}}))"""
VIEWS = {"as opened": "", "whole recording": "a", "50 ms": "+" * 16, "mouth alone": "m"}  # and the keys that give each


def make_page(options: Options, page: Path) -> None:
    wav, predicted, measured, grid = (options.scratch / name for name in ("a.wav", "a.npz", "b.csv", "a.TextGrid"))
    audio = np.concatenate([soundfile.read(path, dtype="float32")[0] for path in write_wavs(options, SECONDS)])
    soundfile.write(wav, audio[: SECONDS * SAMPLE_RATE], SAMPLE_RATE)
    track = aaitk.load("mini").invert(wav)
    replace(track, deviations=1 + np.abs(np.gradient(track.values, axis=0))).write(predicted, error_bars=True)
    replace(track, values=np.roll(track.values, 3, axis=0)).write(measured)
    phones = zip(np.arange(round(SECONDS / PHONE_S)) * PHONE_S, cycle("pataka"))
    write_textgrid(grid, {"phones": [Interval(start, start + PHONE_S, label) for start, label in phones]})
    if run_aaitk(["view", str(wav), str(predicted), f"--measured={measured}", f"--labels={grid}", f"--out={page}"]):
        raise SystemExit(1)


def timings(name: str, page: Path) -> list[str]:
    with tempfile.TemporaryDirectory() as folder, BROWSERS["launched"](name, Path(folder)) as browser:
        browser.resize(1300, 900)
        openings, rates = [], []
        for keys in VIEWS.values():
            browser.open(page)
            openings.append(browser.value(OPENED) / 1000)
            browser.press("g", *"300", "Enter", *keys, "Space")
            rates.append(browser.value(PICTURES) / PLAYED_S)
    return [name, f"{openings[0]:.1f}", f"{min(openings[1:]):.1f}", *(f"{rate:.0f}" for rate in rates)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus-dir", type=Path, help="any recordings (default: the bundled synthetic corpus)")
    parser.add_argument("--page", type=Path, help="keeps the page there, or times the one that is there")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="aaitk-benchmark-") as scratch:
        page = args.page or Path(scratch) / "page.html"
        if not page.exists():
            make_page(Options(args.corpus_dir, 1, 1, Path(scratch)), page)
        rows = [["browser", "first opens, s", "again, s", *(f"{view}, frames/s" for view in VIEWS)]]
        rows += [["---"] * len(rows[0]), *(timings(name, page) for name in BROWSERS["NAMES"])]
        print(f"The page takes {page.stat().st_size / 1e6:.0f} MB.\n")
    print("\n".join(f"| {' | '.join(row)} |" for row in rows))


if __name__ == "__main__":
    main()

"""Draw the manual's pictures. Each tutorial is followed as it is written, so this needs R.

`view` needs Chromium, and LibriSpeech's utterance 1688-142285-0009 somewhere under $AAITK_TEST_DATA.

python tools/make_manual_pictures.py SCRATCH_DIR [glossary] [view] [recordings] [ema-lab] [experiment]
"""

import argparse
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

REPOSITORY = Path(__file__).resolve().parents[1]
TUTORIALS, IMAGES = REPOSITORY / "docs" / "tutorials", REPOSITORY / "docs" / "images"
PICTURES = {  # by tutorial: each picture's name in the manual, and where the commands leave it
    "recordings": {"plot": "plot.png", "figure": "figure.png"},
    "ema-lab": {"quality": "quality/S2.png", "sweep": "sweep.png"},
    "experiment": {"comparison": "comparison/trajectories.png"},
}
WIDTH, COLOURS = 1000, 128
# What a reader would wait for: nothing is installed, and TensorBoard says what it would show.
STAND_INS = 'pip() { :; }\ntensorboard() { command tensorboard --inspect "$@"; }\n'


def script_of(tutorial: str) -> str:
    """Its blocks of code as one bash script. A Python or YAML block is saved as the file that its first line names."""
    steps = [STAND_INS]
    page = (TUTORIALS / f"{tutorial}.md").read_text("utf-8")
    for language, block in re.findall(r"^```(sh|r|python|yaml)\n(.*?)\n```$", page, re.MULTILINE | re.DOTALL):
        if language == "sh":
            steps.append(block)
        elif language == "r":
            steps.append(f"Rscript - <<<{shlex.quote(block)}")
        else:
            steps.append(f"echo {shlex.quote(block)} >{block.splitlines()[0].removeprefix('# ')}")
    return "\n".join(steps)


def draw_sensors(path: Path) -> None:
    import numpy as np
    from matplotlib.figure import Figure

    import aaitk
    from aaitk.audio.reading import read_audio
    from aaitk.report.mouth_plot import INK, MouthPlot
    from aaitk.report.scene import SENSOR_NAMES, Scene, colour

    take = REPOSITORY / "egs" / "demo" / "corpus" / "medium" / "medium_001.flac"
    track = aaitk.load("mini").invert(take)
    figure = Figure(figsize=(7, 4.6), layout="constrained")
    axes = figure.add_subplot(xlabel="x: forward (mm)", ylabel="y: up (mm)")
    plot = MouthPlot(axes, Scene("", read_audio(take), track.times, track.channels, track.values), 1, 9)
    axes.set(xlim=(-85, 65), ylim=(-50, 42))
    for name in list(axes.texts):
        name.remove()
    at = {sensor: (np.median(track[f"{sensor}_x"]), np.median(track[f"{sensor}_y"])) for sensor in plot.mouth.paths}
    names_at = {"TD": (-62, 32), "TB": (-32, 32), "TT": (-3, 32), "UL": (44, 14), "LL": (44, -28), "LI": (-30, -42)}
    for sensor, place in at.items():
        axes.plot(*place, "o", color=colour(sensor), markersize=10, markeredgecolor="white", zorder=5)
        box, line = {"facecolor": "white", "edgecolor": colour(sensor)}, {"arrowstyle": "-", "color": colour(sensor)}
        label = f"{sensor}\n{SENSOR_NAMES[sensor]}"
        axes.annotate(label, place, names_at[sensor], ha="center", va="center", bbox=box, arrowprops=line)
    axes.annotate("", at["UL"], at["LL"], arrowprops={"arrowstyle": "<->", "color": INK, "shrinkA": 5, "shrinkB": 5})
    axes.annotate(
        "LA: lip aperture", np.mean([at["UL"], at["LL"]], axis=0), (28, -7), arrowprops={"arrowstyle": "-", "lw": 0.5}
    )
    figure.savefig(path, dpi=200)


def draw_view(scratch: Path) -> None:
    """The page with a phone selected, and the mouth in three phones."""
    import numpy as np
    from browsers import launched
    from matplotlib.figure import Figure

    import aaitk
    from aaitk.report.mouth_plot import STILL, MouthPlot

    take = Path(shutil.copy(next(Path(os.environ["AAITK_TEST_DATA"]).rglob("1688-142285-0009.flac")), scratch))
    take.with_suffix(".txt").write_text("Why, it might have been in the workhouse.")
    aaitk.align_recordings(take, overwrite=True)
    scene = aaitk.view(take, out=scratch / "view.html", signals=["LA", "TT_y", "TB_y", "TD_y"], overwrite=True)
    middles = {phone.label: (phone.start + phone.end) / 2 for phone in scene.phones or ()}
    with TemporaryDirectory() as profile, launched("chromium", Path(profile)) as browser:
        browser.resize(1400, 800)
        browser.open(scratch / "view.html")
        browser.value("opened.then(() => null)")
        browser.press("f", "K", "Enter")
        browser.value("new Promise((done) => setTimeout(done, 500))")
        (scratch / "view.png").write_bytes(browser.screenshot())
    figure = Figure(figsize=(10, 3), layout="constrained")
    for axes, (label, sound) in zip(figure.subplots(1, 3), {"M": "m", "AW": "a", "K": "k"}.items(), strict=True):
        plot = MouthPlot(axes, scene, 0.8, 8)
        plot.marks = [part for name, part in plot.own.parts(None).items() if name.startswith(STILL)]
        plot.marks += plot.moment(int(np.abs(scene.times - middles[label]).argmin()))
        axes.text(0.97, 0.04, f"[{sound}]", size=17, ha="right", transform=axes.transAxes)
        axes.set_axis_off()
    figure.savefig(scratch / "mouth.png", dpi=200)
    for name in ("view", "mouth"):
        keep_small(scratch / f"{name}.png", name)


def keep_small(source: Path, name: str) -> None:
    picture = Image.open(source).convert("RGB")
    picture.thumbnail((WIDTH, 2 * WIDTH), Image.Resampling.LANCZOS)
    picture.quantize(COLOURS, Image.Quantize.FASTOCTREE).save(IMAGES / f"{name}.png", optimize=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("pages", nargs="*", default=["glossary", "view", *PICTURES])
    args = parser.parse_args()
    args.scratch.mkdir(parents=True, exist_ok=True)
    if not (args.scratch / "tools").exists():
        (args.scratch / "tools").symlink_to(REPOSITORY / "tools")
    for page in args.pages:
        if page == "glossary":
            draw_sensors(args.scratch / "sensors.png")
            keep_small(args.scratch / "sensors.png", "sensors")
            continue
        if page == "view":
            draw_view(args.scratch)
            continue
        subprocess.run(["bash", "-ec", script_of(page)], cwd=args.scratch, check=True)
        for name, place in PICTURES[page].items():
            keep_small(args.scratch / "practice" / place, f"tutorial_{name}")


if __name__ == "__main__":
    main()

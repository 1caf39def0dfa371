"""Draw the pictures of the glossary and the tutorials. Each tutorial is followed as it is written, so this needs R.

python tools/make_manual_pictures.py SCRATCH_DIR [glossary] [recordings] [ema-lab] [experiment]
"""

import argparse
import re
import shlex
import subprocess
from pathlib import Path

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
    for name in plot.names:
        name.remove()
    at = {sensor: (np.median(track[f"{sensor}_x"]), np.median(track[f"{sensor}_y"])) for sensor in plot.paths}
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


def keep_small(source: Path, name: str) -> None:
    picture = Image.open(source).convert("RGB")
    picture.thumbnail((WIDTH, 2 * WIDTH), Image.Resampling.LANCZOS)
    picture.quantize(COLOURS, Image.Quantize.FASTOCTREE).save(IMAGES / f"{name}.png", optimize=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("pages", nargs="*", default=["glossary", *PICTURES])
    args = parser.parse_args()
    args.scratch.mkdir(parents=True, exist_ok=True)
    if not (args.scratch / "tools").exists():
        (args.scratch / "tools").symlink_to(REPOSITORY / "tools")
    for page in args.pages:
        if page == "glossary":
            draw_sensors(args.scratch / "sensors.png")
            keep_small(args.scratch / "sensors.png", "sensors")
            continue
        subprocess.run(["bash", "-ec", script_of(page)], cwd=args.scratch, check=True)
        for name, place in PICTURES[page].items():
            keep_small(args.scratch / "practice" / place, f"tutorial_{name}")


if __name__ == "__main__":
    main()

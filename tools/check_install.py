"""Installs aaitk's wheel in a fresh environment, as a user would, and runs the README's first commands there.

    python tools/check_install.py newest floors
    python tools/check_install.py floors --train    # also trains the demo; on Linux, torch takes several GB

`newest` takes the libraries that a user gets today, and `floors` the oldest that setup.py allows.
"""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import zipfile
from email import message_from_bytes
from pathlib import Path

import av
import numpy as np
import soundfile

REPOSITORY = Path(__file__).resolve().parents[1]
SPEECH = "She sells sea shells by the sea shore, and the boy ran home."
LARGEST_BYTES = 800e6
# What reaches the libraries that the README's commands do not. The second list needs the small extras.
FURTHER = [
    "aaitk invert mini take.wav --out out --format mat",
    "aaitk view take.wav --out take.png",
    "aaitk view take.wav --end 0.3 --out take.mp4",
    "python -c 'import h5py, pympi, pypinyin, pysubs2'",
]
WITH_EXTRAS = ["aaitk invert mini take.wav --out arks --format ark", "aaitk measure recordings --out tokens.parquet"]
TRAINING = [
    "aaitk new-recipe --from demo recipe",
    "bash recipe/run.sh --set train.max_epochs=1",
    "aaitk export general general.onnx --int8",
    "aaitk invert general.onnx take.wav --out exported",
]


def uv(*words: object) -> None:
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *map(str, words)], check=True)


def readme_commands() -> list[str]:
    first_block = (REPOSITORY / "README.md").read_text("utf-8").split("```")[1]
    return [line for line in first_block.splitlines() if line.startswith("aaitk ")]


def floors(wheel: Path) -> list[str]:
    with zipfile.ZipFile(wheel) as archive:
        metadata = archive.read(next(name for name in archive.namelist() if name.endswith(".dist-info/METADATA")))
    declared = (each for each in message_from_bytes(metadata).get_all("Requires-Dist", []) if "dev" not in each)
    return ["==".join(match) for each in declared for match in re.findall(r"^([\w-]+).*>=([\d.]+)", each)]


def record(folder: Path, suffix: str) -> None:
    """The README's files, spoken by espeak-ng."""
    (folder / "recordings").mkdir(parents=True)
    subprocess.run(["espeak-ng", "-v", "en-us", "-s", "140", "-w", folder / "take.wav", SPEECH], check=True)
    if suffix == ".m4a":
        samples, rate = soundfile.read(folder / "take.wav", dtype="float32")
        (folder / "take.wav").unlink()
        with av.open(folder / "take.m4a", "w") as file:
            stream, frame = (
                file.add_stream("aac", rate, layout="mono"),
                av.AudioFrame.from_ndarray(samples[None], "flt", "mono"),
            )
            frame.rate, frame.pts = rate, 0
            file.mux([*stream.encode(frame), *stream.encode(None)])
    shutil.copy(folder / f"take{suffix}", folder / "recordings")
    (folder / "recordings" / "take.txt").write_text(SPEECH)


def check(wheel: Path, pins: list[str], folder: Path, train: bool) -> None:
    venv = folder / "venv"
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    variables |= {"PATH": f"{venv / 'bin'}{os.pathsep}{os.environ['PATH']}", "AAITK_CACHE": str(folder / "cache")}

    def install(extras: str, *options: str) -> None:
        uv("pip", "install", "--python", venv, "--constraint", folder / "pins.txt", *options, f"{wheel}{extras}")

    def run(commands: list[str], suffix: str = ".wav") -> None:
        for command in commands:
            words = shlex.split(command.replace(".wav", suffix), comments=True)
            done = subprocess.run(words, cwd=folder / suffix[1:], env=variables, capture_output=True, text=True)
            if done.returncode or "Warning: " in done.stderr:  # a library's warning would reach users
                sys.exit(f"With the {folder.name} libraries, `{shlex.join(words)}` failed:\n{done.stderr}")

    uv("venv", "--python", sys.executable, venv)
    (folder / "pins.txt").write_text("\n".join(pins))
    install("", *["--compile-bytecode"] * (not pins))  # as pip does
    if (size := sum(path.lstat().st_blocks * 512 for path in venv.rglob("*"))) > LARGEST_BYTES:
        sys.exit(f"With the {folder.name} libraries, the plain install takes {size / 1e6:.0f} MB")
    for suffix in (".wav", ".m4a"):
        record(folder / suffix[1:], suffix)
        run(readme_commands(), suffix)
    wav, m4a = (np.loadtxt(folder / kind / "out" / "take.csv", delimiter=",", skiprows=1) for kind in ("wav", "m4a"))
    if not np.abs(wav - m4a[: len(wav)]).mean() < 0.3:
        sys.exit(f"With the {folder.name} libraries, a wav and its m4a give different movements")
    run(FURTHER)
    install("[train]" if train else "[kaldi,tables]")
    run(WITH_EXTRAS + TRAINING * train)
    print(f"The {folder.name} libraries work. The plain install takes {size / 1e6:.0f} MB.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("libraries", nargs="+", choices=["newest", "floors"])
    parser.add_argument("--train", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        uv("build", "--out-dir", scratch, REPOSITORY)  # by way of an sdist, so that no earlier build gets in
        (wheel,) = Path(scratch).glob("*.whl")
        for name in args.libraries:
            check(wheel, floors(wheel) if name == "floors" else [], Path(scratch, name), args.train)


if __name__ == "__main__":
    main()

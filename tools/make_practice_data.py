"""Write the files that the tutorials work on. They are made from the demo corpus, so they are synthetic.

    python tools/make_practice_data.py practice

recordings/  audio with transcripts, from three talkers
talkers.csv  who speaks in each of those
sweeps/      two visits as a Carstens AG501 records them: raw, with a moving head, a bite plate, and some faults
"""

import argparse
from pathlib import Path

import numpy as np
import soundfile
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

CORPUS = Path(__file__).resolve().parents[1] / "egs" / "demo" / "corpus"
TEXTS = dict(line.split(maxsplit=1) for line in (CORPUS / "text").read_text().splitlines())
RECORDINGS_EACH = 10
VISITS = {"S1": "medium", "S2": "small"}

RATE, CHANNELS, VALUES_PER_CHANNEL = 250, 16, 7
ARTICULATORS = {4: "LI", 5: "TD", 6: "TB", 7: "TT", 8: "UL", 9: "LL"}
# By channel: mm forward, to the left and up from the upper incisors, as a Carstens has its axes.
SKULL = {1: (-95, 65, 25), 2: (-95, -65, 25), 3: (15, 0, 55)}  # behind the ears, and on the nose
PLATE = {10: (0, 0, 0), 11: (-35, 22, 0), 12: (-35, -22, 0)}  # front, left and right


def write_recordings(folder: Path) -> None:
    (folder / "recordings").mkdir(parents=True)
    rows = ["file,talker"]
    for path in sorted(CORPUS.glob("*/*.flac")):
        if int(path.stem[-3:]) <= RECORDINGS_EACH:
            write_speech(path, folder / "recordings" / path.stem)
            rows.append(f"{path.stem},{path.parent.name}")
    (folder / "talkers.csv").write_text("\n".join(rows) + "\n")


def write_visit(folder: Path, speaker: str, random: np.random.Generator) -> None:
    folder.mkdir(parents=True)
    write_sweep(folder / "plate.pos", in_the_device(SKULL | PLATE, RATE, random))
    for number, path in enumerate(sorted((CORPUS / speaker).glob("*.flac")), 1):
        table = np.genfromtxt(path.with_suffix(".csv"), delimiter=",", names=True)
        times = np.arange(round(soundfile.info(path).duration * RATE)) / RATE
        in_head = dict[int, object](SKULL)
        for channel, sensor in ARTICULATORS.items():
            positions = np.column_stack([table[f"{sensor}_x"], np.zeros(len(table)), table[f"{sensor}_y"]])
            in_head[channel] = CubicSpline(table["time_s"], positions)(np.minimum(times, table["time_s"][-1]))
        frames = in_the_device(in_head, len(times), random)
        if folder.name == "S1" and number == 5:
            frames[200:203, 9 - 1, 2] += 12  # a spike in the lower lip
        if folder.name == "S2" and number > 27:
            frames[:, 7 - 1, :3] += (22, 8, -18)  # the tongue tip's coil has come off
        write_sweep(folder / f"{number:04d}.pos", frames)
        write_speech(path, folder / f"{number:04d}")


def in_the_device(in_head: dict, samples: int, random: np.random.Generator) -> np.ndarray:
    """(samples, channels, values), from each channel's (3,) or (samples, 3) mm in a head that now turns and sways."""
    times = np.arange(samples)[:, None] / RATE
    turn, sway = np.sin(2 * np.pi * (0.3 * times + random.random((2, 1, 3))))
    head = Rotation.from_euler("xyz", (3, 12, -8) + 2 * turn, degrees=True)
    frames = np.zeros((samples, CHANNELS, VALUES_PER_CHANNEL), "<f4")
    for channel, positions in in_head.items():
        noise = random.normal(0, 0.05, (samples, 3))
        frames[:, channel - 1, :3] = head.apply(positions) + (60, 5, -20) + 4 * sway + noise
    return frames


def write_sweep(path: Path, frames: np.ndarray) -> None:
    header = f"AG50xDATA_V003\n00000128\nNumberOfChannels={CHANNELS}\nSamplingFrequencyHz={RATE}\n"
    path.write_bytes(header.encode().ljust(128, b"\0") + frames.tobytes())


def write_speech(original: Path, stem: Path) -> None:
    soundfile.write(stem.with_suffix(".wav"), *soundfile.read(original, dtype="int16"))
    stem.with_suffix(".txt").write_text(TEXTS[original.stem] + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    if present := [name for name in ("recordings", "talkers.csv", "sweeps") if (folder / name).exists()]:
        print(f"{folder / present[0]} is already there, so nothing was written. For fresh files, name a new folder.")
        return
    write_recordings(folder)
    for seed, (visit, speaker) in enumerate(VISITS.items()):
        write_visit(folder / "sweeps" / visit, speaker, np.random.default_rng(seed))
    print(f"Wrote SYNTHETIC recordings and sweeps in {folder}")


if __name__ == "__main__":
    main()

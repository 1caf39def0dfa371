"""Every command finds the same recordings in a folder, and calls them by the same names."""

import json
import random
import shutil
from pathlib import Path

import pandas as pd
import pytest
import soundfile
from tiny_models import CORPUS, transcript

import aaitk

TAKES = sorted((CORPUS / "small").glob("*.flac"))[:4]
STEMS = ["01", "take 2", "Ånd", "s.1", "a-b"]
FOLDERS = ["", "anna", "bob", "bob/day 2"]
CLUTTER = {"participants.csv": "name,age\nanna,31\n", "SPEAKERS.TXT": "1 | F\n", "._01.wav": "", "notes.md": "notes"}


def generated(seed):
    """Gives the seconds of each EMA file's audio, which tell the takes apart."""
    rng, seconds = random.Random(seed), {}
    is_sorted_by_kind, used = rng.random() < 0.4, rng.sample(STEMS, 2)
    places = rng.sample([(folder, stem) for folder in FOLDERS for stem in used], len(TAKES))
    for take, (folder, stem) in zip(TAKES, places, strict=True):
        audio, ema = (Path("rec", folder, kind * is_sorted_by_kind) for kind in ("wav", "ema"))
        audio.mkdir(parents=True, exist_ok=True)
        ema.mkdir(exist_ok=True)
        samples, rate = soundfile.read(take)
        soundfile.write(audio / (stem + rng.choice([".wav", ".WAV", ".flac"])), samples, rate)
        (audio / f"{stem}.txt").write_text(transcript(take))
        shutil.copyfile(take.with_suffix(".csv"), ema / f"{stem}.csv")
        seconds[ema / f"{stem}.csv"] = len(samples) / rate
    for name in rng.sample(sorted(CLUTTER), 2):
        Path("rec", name).write_text(CLUTTER[name])
    return seconds


def stems(folder, ending):
    return sorted(file.name.removesuffix(ending) for file in Path(folder).rglob(f"*{ending}"))


@pytest.mark.parametrize("seed", [0, 4, 8, 13])
def test_all_commands_agree(run_main, seed):
    def run(command):
        run_main(*command.split())

    seconds = generated(seed)
    found = {each.name: seconds[each.trajectory_file] for each in aaitk.RecordingSet("rec")}
    names = sorted(found)
    assert len(names) == len(TAKES)

    run("invert mini rec --out out")
    assert stems("out", ".csv") == names
    for name in names:
        assert aaitk.Trajectories.load(f"out/{name}.csv").times[-1] == pytest.approx(found[name], abs=0.03)

    run("align rec --out grids --keep-doubtful")
    assert stems("grids", ".TextGrid") == names

    assert sorted(aaitk.clean("rec", "clean").done) == names
    for source in ("rec", "out", "clean"):
        run(f"measure {source} --textgrids grids --out {source}.csv")
        ends = pd.read_csv(f"{source}.csv", dtype={"file": str}).groupby("file")["end_s"].max()
        assert sorted(ends.index) == names and all(ends[name] <= found[name] for name in names)

    for truth in ("rec", "clean"):
        run(f"score out {truth} --out {truth}.json")
        scores = json.loads(Path(f"{truth}.json").read_text("utf-8"))
        assert sorted(scores["by_recording"]) == names

"""Print how predicted gestures compare with measured ones.

    python tools/gesture_accuracy.py egs/mandarin_ema/data WORK_DIR --seen egs/mandarin_ema/exp/fast/model.safetensors

DATA holds the recipe's train, valid and test. WORK_DIR keeps the labels and any adapted models.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import aaitk
from aaitk.__main__ import main as run
from aaitk.config.system import AlignSettings
from aaitk.data.directory import DataDir
from aaitk.data.labels import convert_labels
from aaitk.dsp.indices import at_most
from aaitk.pipeline.labelling import label_sets

GESTURES = {"lips": "b,p,m,f=LA:min", "tongue tip": "d,t,n,l,z,c,s,zh,ch,sh,r=TT_y:max", "dorsum": "g,k,h=TD_y:max"}
LANDMARKS = ["onset_s", "peak_in_s", "target_s", "release_s", "peak_out_s", "offset_s"]
SIZES = {
    "displacement": ["displacement_in_mm", "displacement_out_mm"],
    "peak speed": ["peak_speed_in_mm_s", "peak_speed_out_mm_s"],
    "duration": ["duration_gesture_s"],
}
FACTORS = {"displacement": "displacement_factor", "peak speed": "peak_speed_factor"}
ADAPTATION_UTTERANCES = 24


def prepare(sets: dict[str, DataDir], work: Path, adapts: bool) -> None:
    if not (work / "textgrids").exists():
        label_sets(AlignSettings(), sets["train"], list(sets.values()), work)
        convert_labels(work / "phones.ctm", work / "textgrids")
    for speaker, own in sets["train"].spk2utt.items():
        for name, data in sets.items():
            chosen = [own[each] for each in at_most(len(own), ADAPTATION_UTTERANCES)]
            data.subset(chosen if name == "train" else data.spk2utt[speaker]).write(work / name / speaker)
        if adapts and not (adapted := work / f"{speaker}.safetensors").exists():
            run(["adapt", "general", str(work / "train" / speaker), "--out", str(adapted)])


def tokens(work: Path, set_name: str, system: str, seen: Path) -> pd.DataFrame:
    tables = []
    for folder in sorted((work / set_name).iterdir()):
        systems: dict[str, dict[str, Any]] = {
            "measured": {},
            "seen": {"model": seen, "speaker": folder.name},
            "adapted": {"model": work / f"{folder.name}.safetensors", "speaker": folder.name},
        }
        options = systems.get(system, {"model": system})
        tables.append(aaitk.measure(folder, work / "textgrids", gestures=list(GESTURES.values()), **options).tokens)
    return pd.concat([table.to_pandas() for table in tables]).set_index(["file", "token"])


def pairs(measured: pd.DataFrame, predicted: pd.DataFrame, rule: str) -> tuple[pd.DataFrame, pd.DataFrame, int]:
    """The tokens that have this gesture's landmarks in both, and how many have them in the measurement."""
    measured = measured[(measured.gesture == rule.partition("=")[2]) & measured.problem.isna()]
    both = measured.index.intersection(predicted.index[predicted.problem.isna()])
    return measured.loc[both], predicted.loc[both], len(measured)


def compared(measured: pd.DataFrame, predicted: pd.DataFrame, size: str) -> str:
    truth, guess = (each[SIZES[size]].to_numpy() for each in (measured, predicted))
    cell = f"{guess.mean() / truth.mean():.2f} (r {np.corrcoef(truth.ravel(), guess.ravel())[0, 1]:.2f})"
    if size in FACTORS and ((factors := predicted[[FACTORS[size]]].to_numpy()) != 1).any():
        return f"{(guess / factors).mean() / truth.mean():.2f} → {cell}"
    return cell


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "work_dir"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--seen", type=Path, help="a model that was trained on these talkers")
    parser.add_argument("--adapt", action="store_true", help="also adapt general to each talker")
    args = parser.parse_args()
    prepare({name: DataDir.load(args.data / name) for name in ("train", "valid", "test")}, args.work_dir, args.adapt)
    for name in ("valid", "test"):
        measured = tokens(args.work_dir, name, "measured", args.seen)
        print(f"\n{name}\n\n| model | gesture | found | landmark error | {' | '.join(SIZES)} |\n{'| --- ' * 7}|")
        for system in (*["seen"] * bool(args.seen), *["adapted"] * args.adapt, "general", "mini"):
            predicted = tokens(args.work_dir, name, system, args.seen)
            for gesture, rule in GESTURES.items():
                truth, guess, count = pairs(measured, predicted, rule)
                error = np.median(np.abs(guess[LANDMARKS] - truth[LANDMARKS]))
                cells = [system, gesture, f"{len(truth)} of {count}", f"{1000 * error:.0f} ms"]
                cells += [compared(truth, guess, size) for size in SIZES]
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

"""Print the table of docs/measures.md: how predicted gestures compare with measured ones.

    python tools/gesture_accuracy.py egs/mandarin_ema/data egs/mandarin_ema/exp/fast/model.safetensors WORK_DIR

DATA holds the recipe's train, valid and test. WORK_DIR keeps the labels and the adapted models.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import aaitk
from aaitk.__main__ import main as run
from aaitk.align.label_files import write_textgrids
from aaitk.align.labelling import label_sets
from aaitk.config.system import AlignSettings
from aaitk.data.directory import DataDir
from aaitk.dsp.indices import at_most
from aaitk.io.kaldi_labels import read_ctm

GESTURES = {"lips": "b,p,m,f=LA:min", "tongue tip": "d,t,n,l,z,c,s,zh,ch,sh,r=TT_y:max", "dorsum": "g,k,h=TD_y:max"}
LANDMARKS = ["onset_s", "peak_in_s", "target_s", "release_s", "peak_out_s", "offset_s"]
SIZES = {
    "displacement": ["displacement_in_mm", "displacement_out_mm"],
    "peak speed": ["peak_speed_in_mm_s", "peak_speed_out_mm_s"],
    "duration": ["duration_gesture_s"],
}
ADAPTATION_UTTERANCES = 24


def prepare(sets: dict[str, DataDir], work: Path) -> None:
    if not (work / "textgrids").exists():
        label_sets(AlignSettings(), sets["train"], list(sets.values()), work)
        write_textgrids(work / "textgrids", read_ctm(work / "phones.ctm"))
    for speaker, own in sets["train"].spk2utt.items():
        for name, data in sets.items():
            chosen = [own[each] for each in at_most(len(own), ADAPTATION_UTTERANCES)]
            data.subset(chosen if name == "train" else data.spk2utt[speaker]).write(work / name / speaker)
        if not (adapted := work / f"{speaker}.safetensors").exists():
            run(["adapt", "general", str(work / "train" / speaker), "--out", str(adapted)])


def tokens(work: Path, set_name: str, system: str, seen: Path) -> pd.DataFrame:
    tables = []
    for folder in sorted((work / set_name).iterdir()):
        systems: dict[str, dict[str, Any]] = {
            "measured": {},
            "seen": {"model": seen, "speaker": folder.name},
            "adapted": {"model": work / f"{folder.name}.safetensors", "speaker": folder.name},
            "`general`": {"model": "general"},
        }
        options = systems[system]
        tables.append(aaitk.measure(folder, work / "textgrids", gestures=list(GESTURES.values()), **options).tokens)
    return pd.concat([table.to_pandas() for table in tables]).set_index(["file", "token"])


def pairs(measured: pd.DataFrame, predicted: pd.DataFrame, rule: str) -> tuple[pd.DataFrame, pd.DataFrame, int]:
    """The tokens that have this gesture's landmarks in both, and how many have them in the measurement."""
    measured = measured[(measured.gesture == rule.partition("=")[2]) & measured.problem.isna()]
    both = measured.index.intersection(predicted.index[predicted.problem.isna()])
    return measured.loc[both], predicted.loc[both], len(measured)


def ratio(measured: pd.DataFrame, predicted: pd.DataFrame, size: str) -> float:
    return predicted[SIZES[size]].to_numpy().mean() / measured[SIZES[size]].to_numpy().mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "seen_model", "work_dir"):
        parser.add_argument(name, type=Path)
    args = parser.parse_args()
    prepare({name: DataDir.load(args.data / name) for name in ("train", "valid", "test")}, args.work_dir)
    measured = {name: tokens(args.work_dir, name, "measured", args.seen_model) for name in ("valid", "test")}
    print(f"| model | gesture | found | landmark error | {' | '.join(SIZES)} | factors | corrected |\n{'| --- ' * 9}|")
    for system in ("seen", "adapted", "`general`"):
        predicted = {name: tokens(args.work_dir, name, system, args.seen_model) for name in measured}
        for gesture, rule in GESTURES.items():
            truth, guess, count = pairs(measured["test"], predicted["test"], rule)
            error = np.median(np.abs(guess[LANDMARKS] - truth[LANDMARKS]))
            cells = [system, gesture, f"{len(truth)} of {count}", f"{1000 * error:.0f} ms"]
            for size, columns in SIZES.items():
                correlation = np.corrcoef(*(each[columns].to_numpy().ravel() for each in (truth, guess)))[0, 1]
                cells.append(f"{ratio(truth, guess, size):.2f} (r {correlation:.2f})")
            validation = pairs(measured["valid"], predicted["valid"], rule)[:2]
            factors = {size: 1 / ratio(*validation, size) for size in ("displacement", "peak speed")}
            cells.append(", ".join(f"{factor:.2f}" for factor in factors.values()))
            cells.append(", ".join(f"{factor * ratio(truth, guess, size):.2f}" for size, factor in factors.items()))
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

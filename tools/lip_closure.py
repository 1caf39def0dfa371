"""How often the drawn lips are shut in p, b and m, and open in vowels.

    aaitk align speech/ --transcripts transcripts.tsv --out speech/
    python tools/lip_closure.py speech/ general mini

The folder holds recordings as FLAC, each with a TextGrid of phones in ARPAbet or pinyin. In place of a model,
`measured` reads the CSV file beside each recording.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np

from aaitk.data.labels import read_tier_for
from aaitk.measures.study import Settings
from aaitk.report.midsagittal import sensor_paths
from aaitk.report.scenes import Inverter, Recording, read_scene

VOWEL_LETTERS = tuple("aeiou")
SLACK_S = 0.02  # around a consonant, for the aligner's error


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="+")
    args = parser.parse_args()
    for model, sees_labels in product(map(Inverter, args.models), (False, True)):
        shut, opened = [], []
        for labels in sorted(args.folder.glob("*.TextGrid")):
            audio = labels.with_suffix(".flac")
            source = labels.with_suffix(".csv") if model.name == "measured" else model
            scene = read_scene(Recording(audio, source, labels=labels if sees_labels else None), Settings())
            assert scene.head
            upper, lower, *_ = scene.head.pose(sensor_paths(scene, scene.predicted)).T
            gap = ((upper - lower) / scene.head.turn).imag
            for start, end, label in read_tier_for(audio, labels, None):
                if label.lower() in ("p", "b", "m"):
                    shut.append(gap[(start - SLACK_S <= scene.times) & (scene.times <= end + SLACK_S)].min() <= 0)
                elif label.lower().startswith(VOWEL_LETTERS):
                    opened.append(np.interp((start + end) / 2, scene.times, gap) > 0)
        print(
            f"{model.name}, {'with' if sees_labels else 'without'} labels: "
            f"shut in {np.mean(shut):.0%} of {len(shut)} tokens of p, b and m; "
            f"open in the middle of {np.mean(opened):.1%} of {len(opened)} vowels"
        )


if __name__ == "__main__":
    main()

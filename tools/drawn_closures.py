"""How often the drawn lips and tongue close the mouth in stops, and leave it open in vowels.

    aaitk align speech/
    python tools/drawn_closures.py speech/ general mini

The folder holds recordings, each with a TextGrid of phones. In place of a model, `measured` takes their own EMA.
"""

import argparse
import logging
from collections import defaultdict
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile

import aaitk
from aaitk.report.scene import Scene
from aaitk.report.sounds import Sounds
from aaitk.report.viewing import view

SLACK_S = 0.02  # around a consonant, for the aligner's error


def gaps(scene: Scene) -> tuple[np.ndarray, np.ndarray]:
    """(frames,) mm between the drawn lips, and between the tongue's drawn outline and the roof."""
    assert (head := scene.head)
    poses, tongue = head.pose(scene.paths(scene.predicted), scene.sounds, scene.times), head.outlines[0]
    points = head.level({"tongue": tongue.offsets + poses @ tongue.weights.T})["tongue"]
    room = np.where(points.real > head.roof[-1].real, head.room(points), np.inf)
    return ((poses[:, 0] - poses[:, 1]) / head.turn).imag, room.min(axis=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="+")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    for name in args.models:
        model, shut = None if name == "measured" else aaitk.load(name), defaultdict(list)
        for each in aaitk.RecordingSet(args.folder):
            if not (source := each.label_source):
                continue
            track, sounds = (
                model.invert(each.samples(), 16000) if model else each.trajectories(),
                Sounds.of(each.labels()),
            )
            with TemporaryDirectory() as alone:  # so that no labels lie beside the audio
                soundfile.write(audio := Path(alone, "take.wav"), each.samples(), 16000)
                scenes = {"without": view(audio, track), "with": view(audio, track, labels=source.file)}
            for (labels, scene), part in product(scenes.items(), ("lips", "tongue")):
                gap = gaps(scene)[part == "tongue"]
                for start, end in sounds.lips_shut if part == "lips" else [*sounds.tip_shut, *sounds.dorsum_shut]:
                    near = (start - SLACK_S <= scene.times) & (scene.times <= end + SLACK_S)
                    shut[part, labels, "stops"].append(gap[near].min(initial=np.inf) <= 0)
                for kind in ("vowels", "hisses")[: 1 + (part == "tongue")]:
                    middles = [(start + end) / 2 for start, end in getattr(sounds, kind)]
                    shut[part, labels, f"middles of {kind}"] += list(np.interp(middles, scene.times, gap) <= 0)
        for (part, labels, kind), own in sorted(shut.items()):
            print(f"{name}, {part}, {labels} labels: shut in {np.mean(own):.1%} of {len(own)} {kind}")


if __name__ == "__main__":
    main()

"""Hide each coil for whole utterances of STEM-E2VA, rebuild it, and print the RMSE in mm.

The maps learn from each speaker's training texts. An error is pooled over a speaker's samples, then averaged over x, y
and the speakers.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

from aaitk.audio.reading import read_audio
from aaitk.corpora import stem_e2va
from aaitk.ema.cleaning import Cues, Rebuilder, Take
from aaitk.ema.quality.masks import by_recording, check_talker
from aaitk.ema.targets import without_stretches
from aaitk.inference.lookup import find_model
from aaitk.inference.model import TrainedModel
from aaitk.io.interval import Interval
from aaitk.measures.cleaning import sound_of
from aaitk.scoring.results import table

SENSORS = ("TT", "TB", "TD", "UL", "LL")


def estimates(rebuilder: Rebuilder, take: Take, sensor: str) -> dict[str, np.ndarray]:
    """(samples, 2) mm, by what they were made from."""
    hidden, found = without_stretches(take.track, [Interval(0, len(take.track.values), sensor)]), {}
    for name, sound in (("coils and audio", take.sound), ("coils alone", None)):
        rebuilt = rebuilder.rebuilt(Take(hidden, sound))
        found[name] = np.column_stack([rebuilt[f"{sensor}_x"], rebuilt[f"{sensor}_y"]])
    by_ear = Cues((), sound=True)
    inversion = rebuilder.map_for(sensor, by_ear)
    assert inversion
    return found | {"audio alone": inversion(by_ear.at(take, np.arange(len(hidden.values))))[:, :2]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--texts", choices=("valid", "test", "test2"), default="test")
    parser.add_argument("--model", default="general")
    args = parser.parse_args()
    model, utterances = TrainedModel.load(find_model(args.model)), list(stem_e2va.read(args.corpus))
    errors: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for speaker in sorted({each.speaker for each in utterances}):
        own = [each for each in utterances if each.speaker == speaker and each.text_set in ("train", args.texts)]
        tracks = {each.name: each.ema for each in own if each.ema}
        masks = by_recording(check_talker(speaker, tracks.items()))
        tracks = {name: without_stretches(track, masks[name]) for name, track in tracks.items()}
        takes = defaultdict(list)
        for each in own:
            assert isinstance(each.audio, Path)
            takes[each.text_set].append(Take(tracks[each.name], sound_of(model, read_audio(each.audio))))
        rebuilder = Rebuilder(takes["train"])
        for sensor in SENSORS:
            misses = defaultdict(list)
            for take in takes[args.texts]:
                for name, estimate in estimates(rebuilder, take, sensor).items():
                    misses[name].append((estimate - take.paths[sensor][:, :2])[take.measured[sensor]])
            for name, parts in misses.items():
                errors[name][sensor].append(np.sqrt((np.vstack(parts) ** 2).mean(axis=0)).mean())
    means = {name: [np.mean(by_sensor[sensor]) for sensor in SENSORS] for name, by_sensor in errors.items()}
    rows = [[name, *(f"{error:.2f}" for error in (*own, np.mean(own)))] for name, own in means.items()]
    print(table(["from", *SENSORS, "mean"], rows))


if __name__ == "__main__":
    main()

"""How often the page of two recordings pairs a word with the same word, with labels and without them.

    aaitk align speech/
    python tools/paired_words.py speech/

Each English recording is compared with one of espeak-ng's voices saying its words, with a pause put in at random. It is
also compared with the next recording of the same words, if there is one, and with one of other words.
"""

import argparse
import logging
import subprocess
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import aaitk
from aaitk.io.interval import Interval
from aaitk.report.comparing import match
from aaitk.report.scene import Scene

VOICES = ("en-us+f3", "en-gb", "en-gb-scotland+m3", "en-us+m7", "en-029+f2", "en-gb-x-rp+f5")


def scene_of(recording: aaitk.Recording) -> Scene:
    still = np.zeros((1, 1))  # matching does not use the trajectories
    return Scene(recording.name, recording.samples(), np.zeros(1), ["LA"], still, tiers=recording.tiers())


def words_of(scene: Scene) -> list[Interval]:
    return [word for tier in scene.tiers if tier.name == "words" for word in tier.labels if word.label]


def synthesised(scenes: list[Scene], folder: Path) -> dict[str, Scene]:
    random = np.random.default_rng(0)
    for scene in scenes:
        words, stem = [word.label for word in words_of(scene)], folder / scene.title
        Path(f"{stem}.txt").write_text(" ".join(words))
        words.insert(random.integers(len(words)), f'<break time="{random.integers(300, 2000)}ms"/>')
        voice = ["-v", random.choice(VOICES), "-s", str(random.integers(120, 190))]
        subprocess.run(["espeak-ng", "-m", *voice, "-w", f"{stem}.wav", " ".join(words)], check=True)
    aaitk.align_recordings(folder)
    return {each.name: scene_of(each) for each in aaitk.RecordingSet(folder) if each.has_labels}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    logging.disable(logging.ERROR)
    scenes = [scene_of(each) for each in aaitk.RecordingSet(parser.parse_args().folder) if each.has_labels]
    texts, right = [[word.label for word in words_of(each)] for each in scenes], defaultdict[str, list[bool]](list)
    with TemporaryDirectory() as folder:
        spoken = synthesised(scenes, Path(folder))
    for number, (scene, text) in enumerate(zip(scenes, texts, strict=True)):
        again = next((scenes[n] for n in range(number + 1, len(scenes)) if texts[n] == text), None)
        for kind, other in (("espeak-ng", spoken.get(scene.title)), ("another talker", again)):
            for labels in ("with", "without") if other and len(words_of(other)) == len(text) else ():
                assert other
                pair = replace(scene, match=match(scene if labels == "with" else replace(scene, tiers=()), other))
                middles = pair.counterparts(np.mean([word[:2] for word in words_of(scene)], axis=1))
                found = [word.start <= time <= word.end for word, time in zip(words_of(other), middles, strict=True)]
                right[f"words paired rightly with {kind}, {labels} labels"] += found
        if texts[number - 1] != text:
            doubt = match(replace(scene, tiers=()), scenes[number - 1]).doubt
            right["pairs of different sentences open as spoken, without labels"].append(bool(doubt))
    for name, own in right.items():
        print(f"{sum(own)} of {len(own)} {name}: {np.mean(own):.1%}")


if __name__ == "__main__":
    main()

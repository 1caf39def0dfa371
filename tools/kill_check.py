"""Kill the demo recipe at random moments, and check that rerunning it ends with an unbroken run's model.

python tools/kill_check.py 20 --seed 0 [-- more options of run.sh]
"""

import argparse
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

RUN_SH = Path(__file__).resolve().parents[1] / "egs" / "demo" / "run.sh"
# Small, but with work in stages 3, 4 and 6, a parent network, dropout and a schedule.
CONFIG = """
features: {vtln: false}
align: {prefer_corpus_labels: false, passes: 3}
network: {width: 16, layers: 2, bottleneck: 4}
classifier: {network: {width: 16, layers: 2, bottleneck: 4}}
gvp: {max_order: 1, passes: 1}
train: {max_epochs: 6, batch_size: 8, learning_rate: 0.01, schedule: one_cycle}
"""
MARK = re.compile(r"Stage \d|\w+(?=: \d+ of \d+ tasks)|epoch +\d+ +train_loss \S+")
COMPARED = ("model.safetensors", "scores.json")
LEAVINGS = (".*.partial*", "checkpoint-*", ".tasks-*", ".slurm-*")


class Mark(NamedTuple):
    """A line of output that tells how far the work has come. Unlike a time, it holds on a busy machine."""

    stage: int
    text: str


class Kill(NamedTuple):
    marks: Sequence[Mark]  # it comes at the latest with the second of these, or any later one
    delay: float  # seconds after the first


class Recipe:
    def __init__(self, options: Sequence[str], work_dir: Path) -> None:
        self.argv = [str(RUN_SH), *options, "--tag", "check", "--checkpoint-seconds", "0", "--work-dir", str(work_dir)]
        self.work_dir, self.was_killed = work_dir, False

    def run(self, kill: Kill | None = None) -> dict[Mark, float]:
        """The seconds from each mark that was reached to the next, or to the end."""
        times, said, stage = {}, [], -1
        recipe = subprocess.Popen(
            self.argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, process_group=0
        )

        def kill_group() -> None:
            with suppress(ProcessLookupError):
                os.killpg(recipe.pid, signal.SIGKILL)

        timer = threading.Timer(kill.delay if kill else 0, kill_group)
        with recipe:
            for line in recipe.stdout or ():
                said.append(line)
                if found := MARK.match(line):
                    stage += line.startswith("Stage")
                    mark = Mark(stage, found[0])
                    times[mark] = time.monotonic()
                    if kill and mark == kill.marks[0]:
                        timer.start()
                    elif kill and mark in kill.marks:
                        kill_group()
            timer.cancel()
        if recipe.returncode > 0:
            sys.exit(f"{''.join(said)}\nThe recipe failed.")
        self.was_killed = recipe.returncode == -signal.SIGKILL
        gaps = pairwise([*times.values(), time.monotonic()])
        return {mark: end - start for mark, (start, end) in zip(times, gaps, strict=True)}

    def result(self, name: str) -> bytes:
        (path,) = self.work_dir.glob(f"exp/*_check/{name}")
        return path.read_bytes()


def choose_kills(seconds: Mapping[Mark, float], count: int, rng: random.Random) -> list[Kill]:
    """One in each stage from 1 as far as they go, and the rest anywhere, in the order of the work."""
    marks = list(seconds)
    by_stage = [[mark for mark in marks if mark.stage == stage] for stage in range(1, marks[-1].stage + 1)]
    chosen = [rng.choice(own) for own in rng.sample(by_stage, min(count, len(by_stage)))]
    chosen += rng.choices(marks[1:], k=count - len(chosen))
    moments = sorted((marks.index(mark), rng.uniform(0, 0.9) * seconds[mark]) for mark in chosen)
    return [Kill(marks[index:], delay) for index, delay in moments]


def check(unbroken: Recipe, broken: Recipe, count: int, seed: int) -> list[str]:
    """What is wrong after `count` kills."""
    for kill in choose_kills(unbroken.run(), count, random.Random(seed)):
        last, seconds = broken.run(kill).popitem()
        where = f"killed in stage {last.stage}, {seconds:.1f} s after `{last.text}`"
        print(where if broken.was_killed else "it ended before the kill", flush=True)
    broken.run()
    faults = [f"{name} differs" for name in COMPARED if unbroken.result(name) != broken.result(name)]
    return faults + [f"{path} was left" for pattern in LEAVINGS for path in broken.work_dir.rglob(pattern)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("count", type=int, help="how many kills")
    parser.add_argument("options", nargs="*", help="for run.sh, after --")
    parser.add_argument("--seed", type=int, default=0, help="chooses the moments")
    args = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory(prefix="kill-check-") as folder:
        config = Path(folder, "tandem.yaml")
        config.write_text(CONFIG)
        options = ["--conf", str(config), "--nj", "2", "--threads", "1", *args.options]
        unbroken, broken = (Recipe(options, Path(folder, name)) for name in ("unbroken", "broken"))
        faults = check(unbroken, broken, args.count, args.seed)
    print("\n".join(faults) or "The model and its scores are those of the unbroken run, byte for byte.")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())

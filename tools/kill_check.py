"""Kill the demo recipe at random moments, and check that rerunning it ends with an unbroken run's model.

python tools/kill_check.py 20 --seed 0 [-- more options of run.sh]
"""

import argparse
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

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
COMPARED = ("model.safetensors", "scores.json")
LEAVINGS = (".*.partial*", "checkpoint-*", ".tasks-*", ".slurm-*")


class Recipe:
    def __init__(self, options: Sequence[str], work_dir: Path) -> None:
        self.argv = [str(RUN_SH), *options, "--tag", "check", "--checkpoint-seconds", "0", "--work-dir", str(work_dir)]
        self.work_dir = work_dir

    def run(self, kill_stage: int | None = None, delay: float = 0.0) -> dict[int, float]:
        """The seconds that each finished stage took. SIGKILL comes `delay` seconds after `kill_stage` has begun."""
        starts, said = [], []
        with subprocess.Popen(
            self.argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, process_group=0
        ) as recipe:
            assert recipe.stdout is not None
            for line in recipe.stdout:
                said.append(line)
                if line.startswith("Stage "):
                    starts.append(time.monotonic())
                if line.startswith(f"Stage {kill_stage}:"):
                    with suppress(subprocess.TimeoutExpired):
                        recipe.wait(delay)
                    with suppress(ProcessLookupError):
                        os.killpg(recipe.pid, signal.SIGKILL)
        if recipe.returncode > 0:
            sys.exit(f"{''.join(said)}\nThe recipe failed.")
        starts += [time.monotonic()] * (recipe.returncode == 0)
        return {stage: end - start for stage, (start, end) in enumerate(pairwise(starts))}

    def result(self, name: str) -> bytes:
        (path,) = self.work_dir.glob(f"exp/*_check/{name}")
        return path.read_bytes()


def choose_moments(seconds: Mapping[int, float], count: int, rng: random.Random) -> list[tuple[int, float]]:
    """(stage, delay) pairs: a kill for each stage from 1 as far as they go, and the rest by the stages' lengths."""
    stages = [stage for stage in seconds if stage > 0]
    chosen = rng.sample(stages, min(count, len(stages)))
    chosen += rng.choices(stages, [seconds[stage] for stage in stages], k=count - len(chosen))
    # In order, so that an early rerun seldom finishes a stage for the later ones.
    return sorted((stage, rng.uniform(0.1, 0.9) * seconds[stage]) for stage in chosen)


def check(unbroken: Recipe, broken: Recipe, count: int, seed: int) -> list[str]:
    """What is wrong after `count` kills."""
    for stage, delay in choose_moments(unbroken.run(), count, random.Random(seed)):
        finished = len(broken.run(stage, delay))
        where = f"killed in stage {finished}" if finished <= 8 else "it had finished"
        print(f"{delay:4.1f} s after the start of stage {stage}: {where}", flush=True)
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
    print("\n".join(faults) or f"After {args.count} kills, the model and its scores are the same, byte for byte.")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())

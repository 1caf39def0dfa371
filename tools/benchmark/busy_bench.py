"""Training on `--threads` beside as many busy processes as there are cores, against one thread beside the same."""

import subprocess
import sys
from contextlib import ExitStack
from functools import partial

from measure import Comparison, Options, compare, measure_call
from random_training import UTTERANCES, prepare_epoch
from recordings import frame_counts

from aaitk.lazy import usable_cores

# It ends with its parent, however that ends.
BUSY = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: sum(range(100_000))"


def run(options: Options) -> list[Comparison]:
    lengths, comparisons = {conf: frame_counts(options, count) for conf, count in UTTERANCES.items()}, []
    with ExitStack() as stack:
        for _ in range(usable_cores()):
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", BUSY])).kill)
        for conf, own in lengths.items():
            one, many = (partial(measure_call, prepare_epoch, conf, own, threads) for threads in (1, options.threads))
            work = f"`{conf}` beside {usable_cores()} busy processes, {len(own)} utterances"
            comparisons.append(compare(work, "one thread", one, many, options.repeats))
    return comparisons

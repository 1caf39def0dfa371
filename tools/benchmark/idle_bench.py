"""What giving way to other programs costs when there are none: training against all of `--threads`, always spinning."""

from functools import partial

from measure import Comparison, Options, compare, measure_call
from random_training import UTTERANCES, prepare_epoch
from recordings import frame_counts


def run(options: Options) -> list[Comparison]:
    comparisons = []
    for conf, count in UTTERANCES.items():
        arguments = prepare_epoch, conf, frame_counts(options, count), options.threads, ()
        fixed, ours = (partial(measure_call, *arguments, each) for each in (True, False))
        work = f"`{conf}` on an idle machine, {count} utterances"
        comparisons.append(compare(work, "every thread, always spinning", fixed, ours, options.repeats))
    return comparisons

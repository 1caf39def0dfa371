"""Time aaitk beside a baseline, on the same data and threads, and print a Markdown table.

Each NAME_bench.py in this folder is one benchmark, with a function `run(options) -> list[Comparison]`.
"""

import argparse
import importlib
import os
import sys
import tempfile
from pathlib import Path

from measure import Options, Unavailable, markdown_table

from aaitk.errors import AaitkError

NAMES = sorted(path.name.removesuffix("_bench.py") for path in Path(__file__).parent.glob("*_bench.py"))
THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python tools/benchmark", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)} (default: all)")
    parser.add_argument("--corpus-dir", type=Path, help="the STEM-E2VA sample (default: the bundled synthetic corpus)")
    parser.add_argument("--threads", type=int, default=2, help="for each side (default: %(default)s)")
    parser.add_argument("--repeats", type=int, default=3, help="the fastest run counts (default: %(default)s)")
    parser.add_argument("--conf", default=Options.conf, help="the system that `scale` runs (default: a tiny TCN)")
    parser.add_argument("--hours", type=float, default=Options.hours, help="of audio in `scale` (default: %(default)s)")
    args = parser.parse_args()
    if unknown := set(args.names) - set(NAMES):
        parser.error(f"there is no benchmark {min(unknown)!r}; choose from {', '.join(NAMES)}")
    if min(args.threads, args.repeats) < 1:
        parser.error("--threads and --repeats must be at least 1")
    return args


def main() -> int:
    args = parse_arguments()
    # Set before any benchmark imports numpy or torch; child processes inherit them.
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(args.threads)))
    corpus_dir = args.corpus_dir and args.corpus_dir.resolve()
    comparisons = []
    status = 0
    for name in args.names or NAMES:
        print(f"Running {name}", file=sys.stderr)
        with tempfile.TemporaryDirectory(prefix="aaitk-benchmark-") as scratch:
            options = Options(corpus_dir, args.threads, args.repeats, Path(scratch), args.conf, args.hours)
            try:
                comparisons += importlib.import_module(f"{name}_bench").run(options)
            except Unavailable as reason:
                print(f"Skipped {name}: {reason}", file=sys.stderr)
            except AaitkError as error:
                print(f"{name}: error: {error}", file=sys.stderr)
                status = 1
    if not comparisons:
        return 1
    print(f"Threads: {args.threads}. Figures read baseline → aaitk.\n\n{markdown_table(comparisons)}")
    return status


if __name__ == "__main__":
    sys.exit(main())

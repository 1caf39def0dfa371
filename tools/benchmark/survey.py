"""Time every stage, command and API call on one utterance, on a corpus, and on ten copies of it.

There is no baseline: this shows what each costs, and that the cost grows no faster than the data.
Everything runs on one thread. The part `use` needs no training. In the part `train`, networks train for one epoch,
without altered copies.
"""

import argparse
import os
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from measure import AAITK, Measurement, Options, measure_command
from recipe_runs import recipe_of, run_stages
from recordings import repeated

from aaitk.config import recipes_folder
from aaitk.data.directory import DataDir
from aaitk.scoring.results import table

# One system of each family, and the stages in which it does work that no earlier one has done.
FAMILIES = {
    "tcn256": (2, 5, 7, 8),
    "blstm": (5, 7),
    "dnn_mdn": (5, 7),
    "gvp_hier_rnn": (3, 4, 5, 6, 7),
    "light": (5, 7),
    "fast": (2, 5, 7),
}
SIZES = {"one utterance": 0, "the corpus": 1, "ten copies": 10}
API = """import sys, aaitk
model = aaitk.load(sys.argv[1])
for line in open(sys.argv[2]):
    model.invert(line.strip().split(maxsplit=1)[1])
"""
MANY_API = """import sys, aaitk, pathlib
list(aaitk.load("general").invert_many(sorted(pathlib.Path(sys.argv[1]).glob("*.flac"))))
"""
MEASURE_API = "import sys, aaitk; aaitk.measure(sys.argv[1], textgrids=sys.argv[2])"
SCORE_API = "import sys, aaitk; aaitk.score(sys.argv[1], sys.argv[2])"
Timings = Iterator[tuple[str, Measurement]]


def stages(options: Options, copies: int) -> Timings:
    data = options.scratch / "data"
    for name in ("train", "valid", "test"):
        repeated(DataDir.load(data / name), copies).save(data / f"{name}{copies}")
    sets = f"--train-set=train{copies}", f"--valid-set=valid{copies}", f"--test-sets=test{copies}"
    for conf, numbers in FAMILIES.items():
        arguments = f"--conf={conf}", "--set=train.max_epochs=1", "--set=augment=[]", f"--tag={copies}", *sets
        run_stages(options, recipe_of(options), 0, 0, *arguments)
        for number in numbers:
            yield f"stage {number}, {conf}", run_stages(options, recipe_of(options), number, number, *arguments)


def corpus(options: Options, copies: int) -> DataDir:
    whole = DataDir.load(options.scratch / "data" / "all")
    return repeated(whole, copies) if copies else whole.subset(whole.utterances[:1])


def timed(arguments: dict[str, list], calls: dict[str, list] | None = None) -> Timings:
    """Commands, then Python programs, by the names that the table shows."""
    for name, words in arguments.items():
        yield name, measure_command([*AAITK, *words])
    for name, words in (calls or {}).items():
        yield name, measure_command([sys.executable, "-c", *words])


def with_ema(options: Options, copies: int) -> Timings:
    out = options.scratch / f"ema{copies}"
    corpus(options, copies).save(data := out / "data")
    arguments: dict[str, list] = {
        "aaitk invert general": ["invert", "general", data, "--out", out / "general"],
        "aaitk invert mini": ["invert", "mini", data, "--out", out / "mini"],
        "aaitk score, of files": ["score", out / "general", data],
        "aaitk score mini": ["score", "mini", data],
        "aaitk clean": ["clean", data, out / "clean"],
        "aaitk convert, a folder": ["convert", out / "clean", out / "ssff", "--format", "ssff"],
    }
    yield from timed(arguments, {"aaitk.score": [SCORE_API, out / "general", data]})


def with_english(options: Options, copies: int, speech_dir: Path) -> Timings:
    out = options.scratch / f"english{copies}"
    speech, labels, tracks = out / "speech", out / "labels", out / "tracks"
    speech.mkdir(parents=True)
    lines = (recipes_folder() / "librispeech" / "local" / "transcripts.tsv").read_text().splitlines()
    said = dict(line.split("\t") for line in lines)
    paths = sorted(path for path in speech_dir.rglob("*.flac") if path.stem in said)
    for path in paths if copies else paths[:1]:
        for copy in range(copies or 1):
            shutil.copy(path, speech / f"{path.stem}-{copy}.flac")
            (speech / f"{path.stem}-{copy}.txt").write_text(said[path.stem])
    measure_command([*AAITK, "invert", "mini", speech, "--out", tracks])
    arguments: dict[str, list] = {
        "aaitk align": ["align", speech, "--out", labels, "--keep-doubtful"],
        "aaitk measure, of audio": ["measure", speech, "--textgrids", labels, "--out", out / "audio.csv"],
        "aaitk measure, of files": ["measure", tracks, "--textgrids", labels, "--out", out / "files.csv"],
    }
    yield from timed(arguments, {"aaitk.measure": [MEASURE_API, tracks, labels], "invert_many": [MANY_API, speech]})
    if not copies:
        view = ["view", next(speech.glob("*.flac")), "--out"]
        yield from timed({f"aaitk view, to {kind}": [*view, out / f"take.{kind}"] for kind in ("html", "png", "mp4")})


def commands(options: Options, copies: int) -> Timings:
    data, out = corpus(options, copies), options.scratch / f"commands{copies}"
    folder, features, stats = out / "data", f"ark:{out}/feats.ark", f"ark:{out}/cmvn.ark"
    data.save(folder)
    arguments: dict[str, list] = {
        "data validate": [folder],
        "data fix": [folder],
        "data subset": [folder, str(len(data.utterances)), out / "subset"],
        "data split": [folder, str(len(data.spk2utt))],
        "data combine": [out / "joined", folder],
        "check": [folder, "--out", out / "quality"],
        "mfcc": ["--deltas", f"scp:{folder}/wav.scp", features],
        "cmvn compute": [features, stats],
        "cmvn apply": [stats, features, f"ark:{out}/normalised.ark"],
        "copy-feats": [features, f"ark:{out}/copy.ark"],
    }
    if copies:
        arguments["labels"] = [options.scratch / "exp" / "align" / "phones.ctm", out / "textgrids"]
    yield from timed({f"aaitk {name}": [*name.split(), *rest] for name, rest in arguments.items()})
    for conf in FAMILIES:
        model = options.scratch / "exp" / f"{conf}_1" / "model.safetensors"
        said = ["--transcripts", folder / "text"] if conf.startswith("gvp") else []
        invert: list = [*AAITK, "invert", model, folder / "wav.scp", "--out", out / conf, *said]
        yield f"aaitk invert, {conf}", measure_command(invert)
    light = options.scratch / "exp" / "light_1" / "model.safetensors"
    yield "aaitk.load and invert, light", measure_command([sys.executable, "-c", API, light, folder / "wav.scp"])


def single_files(options: Options) -> Timings:
    """Commands that take one file, however large the corpus."""
    out, model = options.scratch / "commands0", options.scratch / "exp" / "tcn256_1" / "model.safetensors"
    (audio,), (trajectories,) = DataDir.load(out / "data").tables["wav.scp"].values(), (out / "tcn256").glob("*.csv")
    arguments: dict[str, list] = {
        "info": [model],
        "export": [model, out / "model.onnx"],
        "view": [audio, trajectories, "--out", out / "page.html"],
        "convert": [trajectories, out / "converted.csv"],
        "new-recipe": [out / "recipe"],
    }
    yield from timed({f"aaitk {name}": [name, *rest] for name, rest in arguments.items()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus-dir", type=Path, help="the STEM-E2VA sample (default: the bundled synthetic corpus)")
    parser.add_argument("--speech-dir", type=Path, help="LibriSpeech's files, for the commands that need English")
    parser.add_argument("part", choices=("use", "train"))
    args = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    cells: dict[str, dict[int, str]] = defaultdict(dict)

    def record(copies: int, timings: Timings) -> None:
        for work, measured in timings:
            cells[work][copies] = f"{measured.cpu_seconds:.1f} s, {measured.peak_mb:.0f} MB"
            print(f"{work} x {copies}: {cells[work][copies]}", file=sys.stderr)

    with tempfile.TemporaryDirectory(prefix="aaitk-survey-") as scratch:
        options = Options(args.corpus_dir and args.corpus_dir.resolve(), 1, 1, Path(scratch))
        record(1, iter([("stage 1", run_stages(options, recipe_of(options), 1, 1))]))
        for copies in (1, 0, 10):  # the first trains the models that all invert with
            if args.part == "use":
                record(copies, with_ema(options, copies))
                if args.speech_dir:
                    record(copies, with_english(options, copies, args.speech_dir))
            else:
                if copies:
                    record(copies, stages(options, copies))
                record(copies, commands(options, copies))
        if args.part == "train":
            record(0, single_files(options))
    rows = ([work, *(own.get(copies, "") for copies in SIZES.values())] for work, own in cells.items())
    print(f"CPU time and peak memory, start-up included.\n\n{table(['work', *SIZES], rows)}")


if __name__ == "__main__":
    main()

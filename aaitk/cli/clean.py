"""Clean EMA: remove head movement and faults, fill gaps, and smooth.

    aaitk clean sweeps/ clean/ --sensors TD=5,TB=6,TT=7,UL=8,LL=9 --rebuild
    aaitk clean data/all clean/ --format mat --palate tongue

It also adds lip aperture, lip protrusion and each sensor's speed. The original files are not changed.
In a folder of EMA files, each subfolder is one talker's visit. See docs/cleaning.md.
"""

import argparse
import logging
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from aaitk.audio.mview import with_audio
from aaitk.audio.reading import AUDIO_SUFFIXES, read_audio
from aaitk.cli import add_channel, add_device, add_overwrite, add_utt2spk
from aaitk.cli._ema_options import add_reading_options, reader_from
from aaitk.data.directory import DataDir
from aaitk.data.ema import stored_palate
from aaitk.data.name_table import TALKER, read_by_name
from aaitk.data.tables import table_files
from aaitk.data.validate import examples
from aaitk.ema.finding import ema_files_under
from aaitk.ema.palate import FROM_TONGUE, Palate, palate_from_tongue, read_palate
from aaitk.ema.quality.rebuilding import Take
from aaitk.ema.reader import files_read_for
from aaitk.ema.reading import AS_IN_FILE
from aaitk.errors import AaitkError, about, counted, naming
from aaitk.inference.lookup import find_model
from aaitk.io.atomic import NoRoom, write_text
from aaitk.io.folders import files_under
from aaitk.io.interval import Interval
from aaitk.io.overwrite import Source, guarded, was_written_by
from aaitk.io.streams import named_files
from aaitk.io.sweep import ARTICULATORS
from aaitk.io.text import composed
from aaitk.measures.cleaning import cleaned, sound_of, without_faults
from aaitk.measures.study import ENVELOPE
from aaitk.trajectories import Trajectories

logger = logging.getLogger(__name__)

SUFFIXES = {"csv": ".csv", "mat": ".mat", "praat": ".Sound"}
LISTING, PALATE = ".channels.txt", ".palate.dat"
READING_OPTIONS = ("sensors", "rate", "unit", "forward", "up", "columns", "reference", "bite_plate", "utt2spk", "audio")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ema", metavar="EMA", type=Path, help="a folder of EMA files, one file, or a data directory")
    parser.add_argument("out", metavar="OUT", type=Path, help="the folder for the cleaned files")
    parser.add_argument(
        "--format",
        type=str.lower,
        choices=SUFFIXES,
        default="csv",
        help="the format of the cleaned files (default: csv)",
    )
    add_utt2spk(parser)
    parser.add_argument(
        "--lowpass",
        type=float,
        default=20,
        metavar="HZ",
        help="the smoothing filter's cutoff; 0 for no filter (default: 20)",
    )
    parser.add_argument(
        "--max-gap",
        type=float,
        default=0.08,
        metavar="SECONDS",
        help="fill gaps up to this long with a straight line (default: 0.08)",
    )
    parser.add_argument(
        "--palate",
        metavar=f"FILE|{ENVELOPE}",
        help="add constriction degree and place, from a trace of the palate or from the tongue's highest reach",
    )
    parser.add_argument(
        "--palate-sensor", metavar="NAME", help="the sensor that was drawn along the palate (default: TT)"
    )
    add_overwrite(parser)
    add_reading_options(parser)
    lost = parser.add_argument_group("lost coils")
    lost.add_argument(
        "--rebuild",
        action="store_true",
        help="estimate a lost coil from the other coils and the audio, and mark the estimate",
    )
    lost.add_argument("--audio", type=Path, metavar="DIR", help="where the audio is (default: beside each file)")
    add_channel(lost)
    lost.add_argument(
        "--model", metavar="MODEL", help="the model whose features of the audio are used (default: general)"
    )
    add_device(parser)


def run(args: argparse.Namespace) -> int:
    _check_options(args)
    corpus = _Directory(args) if (args.ema / "utt2spk").is_file() else _Folder(args)
    if (trace := _trace(args)) and len(corpus.talkers) > 1:
        raise AaitkError(f"{trace} is one palate, and there are {len(corpus.talkers)} talkers; clean each alone")
    model_file = find_model(args.model or "general") if args.rebuild else None
    endings = [SUFFIXES[args.format], *[LISTING] * (args.format == "praat")]
    outputs = [(args.out / (name + end), own) for name, own in corpus.sources.items() for end in endings]
    for talker in corpus.talkers:
        outputs += [(_palate_file(args, talker), [args.ema])] if args.palate or corpus.palate(talker) else []
    written = 0
    with guarded("clean", outputs, reads=[*corpus.files(), trace, model_file], overwrite=args.overwrite):
        for talker in corpus.talkers:
            try:
                written += _clean_talker(args, corpus, talker, model_file)
            except AaitkError as error:
                if isinstance(error, NoRoom) or len(corpus.talkers) == 1:
                    raise
                logger.error("aaitk clean: error: %s", error)
    logger.info("Cleaned %d of %s into %s", written, counted(len(corpus.sources), "recording"), args.out)
    return int(written < len(corpus.sources))


def _check_options(args: argparse.Namespace) -> None:
    reader_from(args)
    if missing := [path for path in (args.ema, args.audio, _trace(args)) if path and not path.exists()]:
        raise AaitkError(f"there is no file or folder {missing[0]}; check the name")
    if args.out.suffix.lower() in map(str.lower, SUFFIXES.values()) and not args.out.is_dir():
        raise AaitkError(f"{args.out} looks like a file; give a folder to write in")
    if not (args.lowpass == 0 or 1 <= args.lowpass < math.inf):
        raise AaitkError("--lowpass is in Hz; give 1 or more, or 0 for no filter")
    if not 0 <= args.max_gap <= 1:
        raise AaitkError("--max-gap is in seconds; give 0 to 1, and --rebuild for longer gaps")
    if (args.audio or args.channel or args.model) and not args.rebuild:
        raise AaitkError("--audio, --channel and --model are for --rebuild; add it, or leave them out")


def _trace(args: argparse.Namespace) -> Path | None:
    return Path(args.palate) if args.palate and args.palate != ENVELOPE else None


def _palate_file(args: argparse.Namespace, talker: str) -> Path:
    return args.out / (_file_name(talker) + PALATE)


def _file_name(name: str) -> str:
    return name.replace("/", "-").replace("\\", "-")


class _Directory:
    def __init__(self, args: argparse.Namespace) -> None:
        if given := [name for name in READING_OPTIONS if getattr(args, name)]:
            raise AaitkError(f"{args.ema} is a data directory, which needs no --{given[0].replace('_', '-')}")
        self._args, self._data = args, DataDir.load(args.ema)
        self._data.require_utterances()
        if "ema.scp" not in self._data.tables:
            raise AaitkError(f"{args.ema} has no ema.scp, so no EMA to clean; give a directory that stage 1 made")
        self._keys = {_file_name(key): key for key in self._data.utterances}
        if len(self._keys) < len(self._data.utterances):
            raise AaitkError(f"{args.ema}: two utterances differ only in / and -; rename one")
        self.talkers = {talker: list(map(_file_name, own)) for talker, own in self._data.spk2utt.items()}
        self.sources: dict[str, Sequence[Source]] = {name: [args.ema] for name in self._keys}
        self.may_mix_talkers = False

    def files(self) -> list[Path]:
        locations = [each for name in ("ema.scp", "wav.scp") for each in self._data.tables.get(name, {}).values()]
        return table_files(self._args.ema) + [file for each in locations for file in named_files(each)]

    def track(self, name: str, talker: str) -> Trajectories:
        return self._data.ema(self._keys[name])

    def masks(self, name: str) -> list[Interval]:
        return self._data.masked(self._keys[name])

    def audio(self, name: str) -> np.ndarray | None:
        return self._data.audio(self._keys[name], self._args.channel) if "wav.scp" in self._data.tables else None

    def palate(self, talker: str) -> Palate | None:
        return stored_palate(self._data, talker)

    def read(self, path: Path, talker: str) -> Trajectories:
        return reader_from(self._args).track(path)


class _Folder:
    def __init__(self, args: argparse.Namespace) -> None:
        self._args, self._top = args, args.ema if args.ema.is_dir() else args.ema.parent
        self._paths = self._find()
        self._poses: dict[str, Path] = {}  # by talker: all sweeps of a visit must share one pose of the head
        self.sources: dict[str, Sequence[Source]] = {name: [path] for name, path in self._paths.items()}
        self.may_mix_talkers = not args.utt2spk
        self.talkers: dict[str, list[str]] = defaultdict(list)
        for name, talker in self._talker_of_each().items():
            self.talkers[talker].append(name)
        self._sounds = self._find_audio() if args.rebuild else {}

    def _find(self) -> dict[str, Path]:
        """By each output's name, without its ending."""
        args = self._args
        if not args.ema.is_dir():
            return {args.ema.stem: args.ema}
        apart = {file.resolve() for file in files_read_for([args.bite_plate, args.rest, args.utt2spk, _trace(args)])}
        found = ema_files_under(args.ema, lambda file: was_written_by("convert", file))
        files = [file for file in found if file.resolve() not in apart and not was_written_by("clean", file)]
        if not files:
            raise AaitkError(f"{args.ema} holds no recordings that are not cleaned already; give the original files")
        names = {file: file.relative_to(args.ema).with_suffix("").as_posix() for file in files}
        counts = Counter(map(str.casefold, names.values()))
        return {name + file.suffix * (counts[name.casefold()] > 1): file for file, name in names.items()}

    def _talker_of_each(self) -> dict[str, str]:
        if table := self._args.utt2spk:
            talkers = read_by_name(table, {name: [path.name, path.stem] for name, path in self._paths.items()}, TALKER)
            if unnamed := [name for name in self._paths if not talkers.get(name)]:
                raise AaitkError(f"{table} gives no talker for {examples(unnamed)}; add a line for each")
            return {name: talkers[name] for name in self._paths}
        return {name: name.rpartition("/")[0] or self._top.resolve().name for name in self._paths}

    def _find_audio(self) -> dict[str, Path]:
        """In the same subfolder of --audio, or else directly in it. Of a wav and a video, the wav is taken."""
        top = self._args.audio or self._top
        files = sorted(files_under(top, AUDIO_SUFFIXES), key=lambda file: -AUDIO_SUFFIXES.index(file.suffix.lower()))
        by_name = {composed(file.relative_to(top).with_suffix("").as_posix()): file for file in files}
        stems = Counter(path.stem for path in self._paths.values())
        found = {
            name: by_name.get(composed(name)) or (by_name.get(composed(path.stem)) if stems[path.stem] == 1 else None)
            for name, path in self._paths.items()
        }
        if not self._args.audio:
            own = set(with_audio(path for name, path in self._paths.items() if not found[name]))
            found |= {name: path for name, path in self._paths.items() if path in own}
        if self._args.audio and not any(found.values()):
            raise AaitkError(f"{top} has no audio that is named as an EMA file, such as {next(iter(found))}.wav")
        return {name: file for name, file in found.items() if file}

    def files(self) -> list[Path]:
        args = self._args
        return files_read_for([*self._paths.values(), args.rest, args.bite_plate, args.utt2spk, *self._sounds.values()])

    def track(self, name: str, talker: str) -> Trajectories:
        track = self.read(self._paths[name], talker)
        self._poses.setdefault(talker, self._paths[name])
        if not any(channel[:-2] in ARTICULATORS for channel in track.channels):
            raise AaitkError(f"{self._paths[name]} names no tongue, lip or jaw sensor; give --sensors, as in TT=7,UL=8")
        return track

    def masks(self, name: str) -> list[Interval]:
        return []

    def audio(self, name: str) -> np.ndarray | None:
        return read_audio(self._sounds[name], self._args.channel) if name in self._sounds else None

    def palate(self, talker: str) -> Palate | None:
        return None

    def read(self, path: Path, talker: str) -> Trajectories:
        return reader_from(self._args).track(path, self._poses.get(talker))


def _clean_talker(args: argparse.Namespace, corpus: _Directory | _Folder, talker: str, model_file: Path | None) -> int:
    """Returns how many recordings were written."""
    tracks, failures = {}, []
    for name in corpus.talkers[talker]:
        try:
            tracks[name] = corpus.track(name, talker)
            if len(tracks[name].values) < 2:
                del tracks[name]
                raise AaitkError("it has under two samples; remove it")
        except (AaitkError, OSError) as error:
            failures.append(naming(name, AaitkError(error)))
    if not tracks:
        raise failures[0]
    for failure in failures:
        logger.error("aaitk clean: error: %s", failure)
    masks = {name: corpus.masks(name) for name in tracks}
    tracks = without_faults(
        talker, tracks, masks, args.max_gap, corpus.may_mix_talkers, bool(args.rebuild or args.palate)
    )

    palate = corpus.palate(talker)
    if trace := _trace(args):
        layout = AS_IN_FILE if args.reference or args.bite_plate else reader_from(args).layout
        palate = read_palate(trace, tracks.values(), layout, args.palate_sensor, lambda path: corpus.read(path, talker))
    elif args.palate:
        with about(talker):
            palate = palate_from_tongue(tracks.values())
        logger.info("%s: with no trace, %s stands in for the palate", talker, FROM_TONGUE)

    has_gaps = any(np.isnan(track.values).any() for track in tracks.values())
    sounds = _heard(corpus, list(tracks), model_file, args.device) if model_file and has_gaps else {}
    takes = {name: Take(track, sounds.get(name)) for name, track in tracks.items()}
    for name, track in cleaned(talker, takes, args.rebuild, args.lowpass, palate):
        track.write(args.out / (name + SUFFIXES[args.format]))
        if args.format == "praat":
            write_text(args.out / (name + LISTING), "".join(f"{channel}\n" for channel in track.channels))
    if palate:
        title = f"# {FROM_TONGUE}\n" * (palate.source == FROM_TONGUE)
        rows = "".join(f"{x:.4f} {y:.4f}\n" for x, y in palate.points)
        write_text(_palate_file(args, talker), f"{title}x y\n{rows}")
    return len(takes)


def _heard(corpus: _Directory | _Folder, names: Sequence[str], file: Path, device: str) -> dict[str, Trajectories]:
    from aaitk.inference.model import Model

    model, sounds = Model.load(file, device), {}
    for name in names:
        if (waveform := corpus.audio(name)) is not None:
            with about(name):
                sounds[name] = sound_of(model, waveform)
    if unheard := [name for name in names if name not in sounds]:
        logger.warning("There is no audio for %s, so only the other coils are used there", examples(unheard))
    return sounds

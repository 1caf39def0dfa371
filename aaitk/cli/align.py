"""Make TextGrids of words and phones from English transcripts.

    aaitk align recordings/                   take.wav and take.txt give take.TextGrid
    aaitk align recordings/ --transcripts sentences.csv --out textgrids/
    aaitk align take.wav --transcript "The birch canoe slid."

If a transcript does not fit its recording, the command says so, and writes no TextGrid for it.
"""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

from aaitk.align.aligner import Aligner
from aaitk.align.lexicon import Lexicon
from aaitk.align.lexicon_file import parse_entries
from aaitk.align.phone_set import is_silence
from aaitk.align.words import align_words
from aaitk.cli import add_channel, add_overwrite
from aaitk.errors import AaitkError, about, counted, naming
from aaitk.inference.bulk.annotations import Transcripts
from aaitk.inference.bulk.inputs import Input, files_of, find_inputs
from aaitk.inference.lookup import READY_FOLDER
from aaitk.io.interval import Interval
from aaitk.io.overwrite import channel_sources, guarded
from aaitk.io.text import read_text
from aaitk.io.textgrid import write_textgrid

logger = logging.getLogger(__name__)

ALIGNERS = [READY_FOLDER / f"aligner{audio}.safetensors" for audio in ("", "_noise", "_telephone")]
TEXT_SUFFIXES = (".txt", ".lab", ".textgrid", ".csv", ".tsv")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("audio", nargs="+", type=Path, metavar="AUDIO", help="files, folders, or a data directory")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="the folder for the TextGrids (default: beside each recording)"
    )
    said = parser.add_mutually_exclusive_group()
    said.add_argument("--transcript", metavar="TEXT", help="the words of a single recording")
    said.add_argument(
        "--transcripts",
        type=Path,
        metavar="FILE",
        help="a table of each recording's name and words (default: a .txt or .lab beside each recording)",
    )
    parser.add_argument(
        "--lexicon",
        type=Path,
        metavar="FILE",
        help="your own pronunciations in ARPAbet, as lines like `tomato T AH M AA T OW`",
    )
    parser.add_argument(
        "--keep-doubtful", action="store_true", help="write a TextGrid even if the transcript does not seem to fit"
    )
    add_channel(parser)
    add_overwrite(parser)


def run(args: argparse.Namespace) -> int:
    if text := next((path for path in args.audio if path.suffix.lower() in TEXT_SUFFIXES), None):
        raise AaitkError(
            f"{text} is not audio; name only the recordings or their folder, and each transcript is found beside "
            "its recording. A table of transcripts goes after --transcripts"
        )
    inputs = find_inputs(args.audio, args.channel)
    if args.transcript is not None and len(inputs) > 1:
        raise AaitkError(f"--transcript is for one recording, and there are {len(inputs)}; give --transcripts FILE")
    if args.out and args.out.suffix.lower() == ".textgrid":
        raise AaitkError(f"{args.out}: TextGrids are named after their recordings; give a folder for them")
    aligners, transcripts = _aligners(args.lexicon), Transcripts(inputs, args.transcript, args.transcripts)
    paths = {each: _textgrid_path(each, args.out) for each in inputs}
    outputs = [(path, [each.source, *channel_sources(args.channel)]) for each, path in paths.items()]
    reads = [args.lexicon, *transcripts.files(), *(file for each in inputs for file in files_of(each.source))]
    written = 0
    with guarded("align", outputs, reads=reads, overwrite=args.overwrite):
        for each, path in paths.items():
            try:
                tiers = _tiers(aligners, each, transcripts, args.keep_doubtful)
            except AaitkError as error:
                if len(inputs) == 1:
                    raise naming(each, error) from error
                logger.error("%s", naming(each, error))
                continue
            write_textgrid(path, tiers)
            written += 1
    place = f"in {args.out}" if args.out else "beside the audio"
    where = f"; the TextGrids are {place}" if written else ""
    logger.info("Aligned %d of %s%s", written, counted(len(inputs), "recording"), where)
    return 0 if written == len(inputs) else 1


def _aligners(lexicon: Path | None) -> list[Aligner]:
    entries = read_text(lexicon) if lexicon else ""
    with about(lexicon):
        phones = dict.fromkeys(phone for own in parse_entries(entries).values() for phone in own)
    english = Lexicon("english", entries)
    aligners = [replace(Aligner.load(path, "install aaitk again"), lexicon=english) for path in ALIGNERS]
    for phone in phones:
        if not is_silence(phone) and is_silence(aligners[0].phone_set.stand_in(phone)):
            raise AaitkError(f"{lexicon} has the phone {phone}; write ARPAbet, as in `tomato T AH M AA T OW`")
    return aligners


def _textgrid_path(recording: Input, folder: Path | None) -> Path:
    if folder:
        return folder / f"{recording.name}.TextGrid"
    if not isinstance(recording.source, Path) or recording.stem != recording.source.stem:
        raise AaitkError(f"{recording.stem} has no file of that name to put its TextGrid beside; add --out DIR")
    return recording.source.with_suffix(".TextGrid")


def _tiers(
    aligners: list[Aligner], recording: Input, transcripts: Transcripts, keep_doubtful: bool
) -> dict[str, list[Interval]]:
    alignment = align_words(aligners, recording.open().whole(), transcripts.of(recording))
    if alignment.doubt and not keep_doubtful:
        raise AaitkError(f"{alignment.doubt}; correct the transcript, or add --keep-doubtful and check in Praat")
    if alignment.doubt:
        logger.warning("%s: %s", recording, alignment.doubt)
    for word, phones in alignment.guesses.items():
        logger.warning("%s: guessed `%s %s` from its spelling; if wrong, use --lexicon", recording, word, phones)
    return {"words": alignment.words, "phones": alignment.phones}

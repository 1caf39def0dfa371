"""LibriSpeech: English audiobooks with transcripts, and no EMA."""

from collections.abc import Iterator
from pathlib import Path

from aaitk.config import recipes_folder
from aaitk.corpora.catalogue import Download
from aaitk.corpora.files import find
from aaitk.corpora.splits import set_by_number
from aaitk.corpora.utterance import Utterance
from aaitk.data.entries import CorpusInfo
from aaitk.errors import AaitkError, logger
from aaitk.io.table import read_table

CORPUS = CorpusInfo("librispeech", "en", synthetic=False, origin_at_incisors=False)
RECORDINGS = r"(\d+)-(\d+-\d{4})\.flac"  # speaker, then chapter and number
INPUTS = RECORDINGS
CREDIT = "LibriSpeech (Panayotov, Chen, Povey and Khudanpur 2015) is under CC BY 4.0."
DOWNLOAD = Download(
    terms=CREDIT,
    page="https://www.openslr.org/12",
    url="https://www.openslr.org/resources/12/{}",
    archives=("train-clean-100.tar.gz", "test-other.tar.gz"),
    members=r"[\d-]+\.(?:flac|trans\.txt)",
)
TRANSCRIPTS = recipes_folder() / "librispeech" / "local" / "transcripts.tsv"  # also says which utterances are used


def read(folder: Path, transcripts: Path = TRANSCRIPTS) -> Iterator[Utterance]:
    texts = read_table(transcripts)
    listed = [(path, match) for path, match in find(folder, RECORDINGS, "103-1240-0000.flac") if path.stem in texts]
    if not listed:
        raise AaitkError(f"{transcripts} names no recording in {folder}; write lines like `103-1240-0000 some words`")
    if absent := sorted(texts.keys() - {path.stem for path, _ in listed}):
        logger.warning("%s lacks %d of the utterances in %s, such as %s", folder, len(absent), transcripts, absent[0])
    for path, match in listed:
        yield Utterance(
            corpus=CORPUS,
            speaker=match[1],
            name=match[2],
            prompt=f"librispeech_{path.stem}",
            audio=path,
            ema=None,
            text_set=set_by_number(int(path.stem[-4:])),
            text=texts[path.stem],
        )

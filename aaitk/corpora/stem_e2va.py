"""STEM-E2VA: emotional Mandarin speech, with coils on the lips and the tongue."""

import csv
from collections.abc import Iterator
from pathlib import Path

from aaitk.config import recipes_folder
from aaitk.config.ema_layout import EmaLayout
from aaitk.corpora.catalogue import Download
from aaitk.corpora.files import find
from aaitk.corpora.utterance import Utterance
from aaitk.data.entries import CorpusInfo
from aaitk.ema.reading import read_ema
from aaitk.errors import AaitkError
from aaitk.io.text import read_text

CORPUS = CorpusInfo("stem_e2va", "zh", synthetic=False, origin_at_incisors=False)
RECORDINGS = r"matfiles/(\w+)[A-Z]{2}(\d\d)\.mat"  # speaker, emotion, text
INPUTS = r"[^/]+\.(?:mat|wav)"
PAGE, COMMIT = "https://github.com/zziqian/STEM-E2VA", "a71b72090501ed2793a8d0ade77b1e97aa4dcf85"
SCORED = r"\w+(?!06|14)\d\d"  # the recordings of the 14 texts that the recipe's results are for
DOWNLOAD = Download(
    terms=f"The authors of STEM-E2VA released this sample for review, and have granted no licence yet: see {PAGE}. "
    "Ask them before you pass on the recordings or a model trained on them.",
    page=f"{PAGE}/tree/{COMMIT}",
    url=f"{PAGE}/archive/{COMMIT}.zip",
    archives=(f"STEM-E2VA-{COMMIT}.zip",),  # as a browser names it
    members=rf"matfiles/{SCORED}\.mat|(?:wavfiles|STEM-E2VA-{COMMIT})/{SCORED}\.wav",
    needs_agreement=True,
)
# The files state none of this. Coils 3 and 4 are on the corners of the mouth.
LAYOUT = EmaLayout(
    sensors={"UL": 1, "LL": 2, "TD": 5, "TB": 6, "TT": 7}, columns=6, rate=250, unit="mm", forward="x", up="z"
)
TRANSCRIPTS = recipes_folder() / "mandarin_ema" / "local" / "transcripts.tsv"  # the corpus has none
SET_OF_TEXT = {"04": "test", "12": "test", "08": "valid", "16": "valid", "06": "test2", "14": "test2"}


def read(folder: Path, transcripts: Path = TRANSCRIPTS) -> Iterator[Utterance]:
    pinyin = _read_pinyin(transcripts)
    for path, match in find(folder, RECORDINGS, "matfiles/DPMNE01.mat"):
        speaker, text = match.groups()
        # The publisher left some of CXYF's recordings beside wavfiles/.
        usual, stray = (path.parents[1] / place / f"{path.stem}.wav" for place in ("wavfiles", "."))
        yield Utterance(
            corpus=CORPUS,
            speaker=speaker,
            name=path.stem,
            prompt=f"stem_e2va_{text}",
            audio=stray if stray.exists() and not usual.exists() else usual,
            ema=read_ema(path, LAYOUT),
            text_set=SET_OF_TEXT.get(text, "train"),
            text=pinyin.get(text),
        )


def _read_pinyin(path: Path) -> dict[str, str]:
    rows = csv.DictReader(read_text(path).splitlines(), delimiter="\t", restval="")
    if not {"text", "pinyin"} <= set(rows.fieldnames or ()):
        raise AaitkError(f"{path} must start with a tab-separated header that names the columns text and pinyin")
    return {row["text"].strip().zfill(2): row["pinyin"] for row in rows}

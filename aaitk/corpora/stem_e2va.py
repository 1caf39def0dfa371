"""STEM-E2VA: emotional Mandarin speech, with coils on the lips and the tongue."""

import csv
from collections.abc import Iterator
from pathlib import Path

from aaitk.config.ema_layout import EmaLayout
from aaitk.config.installed import recipes_folder
from aaitk.corpora.files import find
from aaitk.corpora.utterance import Utterance
from aaitk.data.entries import CorpusInfo
from aaitk.ema.reading import read_ema
from aaitk.errors import AaitkError
from aaitk.io.text import read_text

CORPUS = CorpusInfo("stem_e2va", "zh", synthetic=False, origin_at_incisors=False)
RECORDINGS = r"matfiles/(\w+)[A-Z]{2}(\d\d)\.mat"  # speaker, emotion, text
INPUTS = r"[^/]+\.(?:mat|wav)"
DOWNLOAD = "It has no licence yet: read the terms at https://github.com/zziqian/STEM-E2VA, take matfiles and wavfiles"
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
        yield Utterance(
            corpus=CORPUS,
            speaker=speaker,
            name=path.stem,
            prompt=f"stem_e2va_{text}",
            audio=path.parents[1] / "wavfiles" / f"{path.stem}.wav",
            ema=read_ema(path, LAYOUT),
            text_set=SET_OF_TEXT.get(text, "train"),
            text=pinyin.get(text),
        )


def _read_pinyin(path: Path) -> dict[str, str]:
    rows = csv.DictReader(read_text(path).splitlines(), delimiter="\t", restval="")
    if not {"text", "pinyin"} <= set(rows.fieldnames or ()):
        raise AaitkError(f"{path} must start with a tab-separated header that names the columns text and pinyin")
    return {row["text"].strip().zfill(2): row["pinyin"] for row in rows}

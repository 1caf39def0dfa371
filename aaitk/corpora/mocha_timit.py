"""MOCHA-TIMIT: two speakers of British English read 460 sentences."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path

from aaitk.audio.reading import duration
from aaitk.config.ema_layout import EmaLayout
from aaitk.corpora.catalogue import Download
from aaitk.corpora.files import find, matching
from aaitk.corpora.splits import set_by_number
from aaitk.corpora.utterance import Utterance, cover
from aaitk.data.entries import CorpusInfo
from aaitk.ema.reading import read_ema
from aaitk.io.sweep import ARTICULATORS
from aaitk.io.text import read_text
from aaitk.io.textgrid import row_tier

CORPUS = CorpusInfo("mocha_timit", "en", synthetic=False, origin_at_incisors=True)
RECORDINGS = r"([fm][a-z]{3}\d)_(\d{3})\.ema"  # speaker, sentence
INPUTS = r"[^/]+\.(?:ema|wav|lab)|mocha-timit\.txt"
DOWNLOAD = Download(
    terms="MOCHA-TIMIT (Queen Margaret University College) is for non-commercial use only.",
    page="https://data.cstr.ed.ac.uk/mocha/",
    url="https://data.cstr.ed.ac.uk/mocha/{}",
    archives=("fsew0_v1.1.tar.gz", "msak0_v1.1.tar.gz"),
    members=r"\w+\.(?:ema|wav|lab)",
    licence="LICENCE.txt",
    documents=("mocha-timit.txt",),
)
LAYOUT = EmaLayout(sensors={name: name.lower() for name in (*ARTICULATORS, "V")})  # V is the velum
# The first sentence after each time that a coil was glued on again.
REATTACHED = {"fsew0": [125, 284], "msak0": [40, 251, 299, 426]}
CORRUPT = {"msak0_118"}


def read(folder: Path) -> Iterator[Utterance]:
    sentences = {
        int(number): text
        for path, _ in matching(folder, r"mocha-timit\.txt")
        for number, text in re.findall(r"^\s*(\d+)\W*\s(\S.*)", path.read_text(encoding="latin-1"), re.MULTILINE)
    }
    for path, match in find(folder, RECORDINGS, "fsew0_001.ema"):
        if path.stem in CORRUPT:
            continue
        person, number = match[1].lower(), int(match[2])
        audio, labels = path.with_suffix(".wav"), path.with_suffix(".lab")
        phones = row_tier(labels, read_text(labels)).labels if labels.exists() else []
        phones = [each._replace(label="sil") if each.label == "breath" else each for each in phones]
        yield Utterance(
            corpus=CORPUS,
            speaker=f"{person}_v{1 + bisect_right(REATTACHED.get(person, []), number)}",
            person=person,
            name=path.stem,
            prompt=f"timit_{number:03}",
            audio=audio,
            ema=read_ema(path, LAYOUT),
            text_set=set_by_number(number),
            text=sentences.get(number),
            phones=cover(phones, duration(audio)) if labels.exists() else None,
        )

"""SAIT-EMA: eighteen speakers of Mandarin, six of them learners, read 962 items into an AG501."""

from collections.abc import Iterator
from pathlib import Path

from aaitk.config.ema_layout import EmaLayout
from aaitk.corpora.catalogue import Download
from aaitk.corpora.files import find, matching
from aaitk.corpora.splits import set_by_number
from aaitk.corpora.utterance import Utterance
from aaitk.data.entries import CorpusInfo
from aaitk.data.recording import Recording
from aaitk.ema.reading import read_ema
from aaitk.errors import AaitkError, logger
from aaitk.io.interval import Interval

CORPUS = CorpusInfo("sait_ema", "zh", synthetic=False, origin_at_incisors=False)
SPEAKER = r"(?:[AL]_)?[FM]\d{3}"
ITEM = r"0(?:[0-8]\d\d|9[0-5]\d|96[0-2])"  # up to 0962; later files are palate traces
RECORDINGS = rf"({SPEAKER})/pos/({ITEM})\.pos"  # rawpos/ is not corrected for head movement
INPUTS = rf"{ITEM}\.(?:pos|wav|TextGrid)"
CREDIT = "SAIT-EMA is licensed CC BY 4.0, by the authors whom https://zenodo.org/records/17506802 names."
DOWNLOAD = Download(
    terms=CREDIT,
    page="https://zenodo.org/records/17506802",
    url="https://zenodo.org/api/records/17506802/files/{}/content",
    archives=(),
    members=rf"pos/{ITEM}\.pos|wav/{ITEM}\.wav|{ITEM}\.TextGrid",
)
USUAL_CHANNELS = {"TD": 4, "TB": 5, "TT": 6, "LI": 7, "LL": 8, "UL": 9}
OTHER_CHANNELS = {
    "L_M002": {"TD": 14},
    "L_M003": {"TD": 14},
    "A_F001": {"TD": 14, "TB": 10, "TT": 16},
    "L_F003": {"TD": 11, "TB": 10, "TT": 12},
}


def read(folder: Path) -> Iterator[Utterance]:
    grids = {
        (match[1].upper(), match[2]): path
        for path, match in matching(folder, rf"({SPEAKER})/(?:textgrids?/|wav/)?({ITEM})\.TextGrid")
    }
    problems: list[str] = []
    for path, match in find(folder, RECORDINGS, "F001/pos/0001.pos"):
        speaker, item = match[1].upper(), match[2]
        audio = path.parents[1] / "wav" / f"{item}.wav"
        grid = grids.get((speaker, item))
        yield Utterance(
            corpus=CORPUS,
            speaker=speaker,
            name=item,
            prompt=f"sait_ema_{item}",
            audio=audio,
            ema=read_ema(path, EmaLayout(sensors={**USUAL_CHANNELS, **OTHER_CHANNELS.get(speaker, {})})),
            text_set=set_by_number(int(item)),
            text=" ".join(word.label for word in _tier(audio, grid, "words", problems) if word.label),
            phones=_tier(audio, grid, "phones", problems),
        )
    if problems:
        logger.warning("Went on without %d tiers of labels. The first: %s", len(problems), problems[0])


def _tier(audio: Path, grid: Path | None, name: str, problems: list[str]) -> list[Interval]:
    try:
        return Recording(audio.stem, audio, beside=[grid], audio_source=audio).labels(name) if grid else []
    except AaitkError as error:  # a model of the audio alone needs no labels
        problems.append(str(error))
        return []

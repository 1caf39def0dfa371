"""IEEE-EMA (Haskins Production Rate Comparison): eight speakers read the 720 Harvard sentences."""

from collections.abc import Iterator
from pathlib import Path

from aaitk.corpora.files import find
from aaitk.corpora.splits import set_by_number
from aaitk.corpora.utterance import Utterance, arpabet, audio_and_ema, cover
from aaitk.data.entries import CorpusInfo
from aaitk.io.mview import read_mview

CORPUS = CorpusInfo("ieee_ema", "en", synthetic=False, origin_at_incisors=True)
# Speaker, block, sentence, repetition. N is the normal rate; this passes over fast speech and the palate traces.
RECORDINGS = r"([FM]\d\d)_B(\d\d)_S(\d\d)_R\d\d_N\.mat"
INPUTS = RECORDINGS
DOWNLOAD = "It has no public address: ask Haskins Laboratories for it (HPRC)"


def read(folder: Path) -> Iterator[Utterance]:
    for path, match in find(folder, RECORDINGS, "F01/data/F01_B01_S01_R01_N.mat"):
        speaker, block, sentence = match.groups()
        file = read_mview(path)
        audio, ema = audio_and_ema(path, file)
        phones = [phone._replace(label=arpabet(phone.label)) for phone in file.phones]
        yield Utterance(
            corpus=CORPUS,
            speaker=speaker.upper(),
            name=path.stem,
            prompt=f"ieee_ema_B{block}_S{sentence}",
            audio=audio,
            ema=ema,
            text_set=set_by_number(int(sentence)),
            text=file.sentence,
            phones=cover(phones, audio.duration),
        )

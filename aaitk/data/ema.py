"""What a data directory's EMA says of each speaker: the palate, and the quality of the recordings."""

import numpy as np

from aaitk.data.directory import DataDir
from aaitk.ema.palate import Palate
from aaitk.ema.quality.check import Recorded, check_speaker
from aaitk.ema.quality.findings import QualityReport


def stored_palate(data: DataDir, speaker: str) -> Palate | None:
    """The trace that a data directory has of the speaker."""
    if speaker not in data.tables.get("spk2palate", {}):
        return None
    return Palate(np.array(data.entry("spk2palate", speaker)), data.where("spk2palate"))


def check_corpus(data: DataDir) -> QualityReport:
    """Test texts have no say in what is usual, or their EMA would decide what is masked in training."""
    text_sets, reports = data.tables.get("utt2text_set", {}), []
    for speaker, utterances in data.spk2utt.items():
        tested = {each for each in utterances if text_sets.get(each, "").startswith("test")}
        recordings = (Recorded(each, data.audio(each), data.ema(each), data.phones(each)) for each in utterances)
        reports.append(check_speaker(speaker, recordings, tested if len(tested) < len(utterances) else ()))
    return QualityReport.joined(reports)

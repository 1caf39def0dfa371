"""What IEEE-EMA and USC-TIMIT have in common: MVIEW files, and ARPAbet labels."""

from pathlib import Path

from aaitk.align.phone_set import SILENCE, base_phone, is_silence
from aaitk.config.ema_layout import EmaLayout
from aaitk.corpora.utterance import Waveform
from aaitk.errors import AaitkError
from aaitk.io.mview import MviewFile
from aaitk.io.sweep import ARTICULATORS

SIX_SENSORS = EmaLayout(sensors={name: name for name in ARTICULATORS})


def waveform(path: Path, file: MviewFile) -> Waveform:
    if file.audio is None or not file.audio.size or not file.audio_rate:
        raise AaitkError(f"{path} has no AUDIO signal; copy it again, or remove it")
    return Waveform(file.audio, file.audio_rate)


def arpabet(label: str) -> str:
    """In capitals and without stress, with every pause as `sil`, so that both corpora share their phones."""
    return SILENCE if is_silence(label) else base_phone(label.upper())

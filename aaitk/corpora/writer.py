"""From a corpus's utterances to one data directory that holds them all."""

import io
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import soundfile
from tqdm import tqdm

from aaitk.corpora.utterance import Utterance
from aaitk.data.directory import DataDir
from aaitk.errors import AaitkError
from aaitk.io.ark import MatrixWriter
from aaitk.io.audio import read_native
from aaitk.io.ctm import write_ctm
from aaitk.io.interval import Interval
from aaitk.io.streams import create_file
from aaitk.io.table import read_table

Tables = dict[str, dict[str, str]]


def write_corpus(utterances: Iterable[Utterance], folder: Path) -> None:
    """Write `folder`/tables, and beside it the EMA and any audio that was not a WAV file."""
    tables: Tables = defaultdict(dict)
    phones: dict[str, list[Interval]] = {}
    with MatrixWriter.to_files(folder / "ema.ark", folder / "ema.scp") as ema:
        for utterance in tqdm(utterances, "Reading", unit=" utterances", leave=False, disable=None):
            key = f"{utterance.speaker}-{utterance.name}"
            if key in tables["utt2spk"]:
                raise AaitkError(f"two recordings would both be {key}; keep one copy of the corpus in its folder")
            ema.write(key, utterance.ema.values)
            _add_audio(tables, key, utterance, folder / "audio")
            _add_description(tables, key, utterance)
            if utterance.phones:
                phones[key] = utterance.phones
    tables["ema.scp"] = read_table(folder / "ema.scp")
    DataDir(dict(tables)).write(folder / "tables")
    if phones:
        write_ctm(folder / "tables" / "phones.ctm", phones)


def _add_audio(tables: Tables, key: str, utterance: Utterance, folder: Path) -> None:
    recording = key
    if segment := utterance.segment:
        recording = f"{utterance.speaker}-{segment.label}"
        tables["segments"][key] = f"{recording} {segment.start:.4f} {segment.end:.4f}"
    if recording in tables["wav.scp"]:
        return
    audio = utterance.audio
    if isinstance(audio, Path) and not audio.is_file():
        raise AaitkError(f"{audio} is missing; put it back, or remove the EMA file that goes with it")
    if isinstance(audio, Path) and _is_riff(audio):
        tables["wav.scp"][recording] = str(audio)
        if utterance.audio_channel:
            tables["reco2audio_channel"][recording] = str(utterance.audio_channel)
        return
    samples, rate = read_native(audio, utterance.audio_channel) if isinstance(audio, Path) else audio
    path = folder / f"{recording}.wav"
    content = io.BytesIO()  # libsndfile would not say that the disk is full
    soundfile.write(content, samples / np.abs(samples).max(initial=1), rate, subtype="PCM_16", format="WAV")
    with create_file(path) as file:
        file.write(content.getbuffer())
    tables["wav.scp"][recording] = str(path)


def _is_riff(path: Path) -> bool:
    """Kaldi's programs read no other kind of audio, and MOCHA-TIMIT's .wav files are of another."""
    with path.open("rb") as file:
        return file.read(4) == b"RIFF"


def _add_description(tables: Tables, key: str, utterance: Utterance) -> None:
    corpus = utterance.corpus
    tables["utt2spk"][key] = utterance.speaker
    if utterance.prompt:
        tables["utt2prompt"][key] = utterance.prompt
    tables["utt2text_set"][key] = utterance.text_set
    tables["utt2ema_rate"][key] = f"{utterance.ema.rate:.10g}"
    tables["utt2ema_channels"][key] = " ".join(utterance.ema.channels)
    tables["spk2person"][utterance.speaker] = utterance.person or utterance.speaker
    kind = "synthetic" if corpus.synthetic else "real"
    origin = "incisors" if corpus.origin_at_incisors else "unknown"
    tables["spk2corpus"][utterance.speaker] = f"{corpus.name} {corpus.language} {kind} {origin}"
    if words := (utterance.text or "").split():
        tables["text"][key] = " ".join(words)

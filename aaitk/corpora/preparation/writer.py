"""From a corpus's utterances to one data directory that holds them all."""

import io
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import soundfile
from tqdm import tqdm

from aaitk.audio.reading import Choice, Reader
from aaitk.corpora.utterance import Utterance
from aaitk.data.directory import DataDir
from aaitk.dsp.voice import Flaw, find_flaw
from aaitk.errors import AaitkError, counted, examples, logger
from aaitk.io.ark import MatrixWriter
from aaitk.io.derived import file_sha256
from aaitk.io.interval import Interval
from aaitk.io.kaldi_labels import write_ctm
from aaitk.io.streams import create_file
from aaitk.io.table import read_table

Tables = dict[str, dict[str, str]]


def write_corpus(utterances: Iterable[Utterance], folder: Path, shelf: Path) -> None:
    """The tables go in `folder`. The EMA, and any audio that was not a WAV file, go in `shelf`."""
    tables: Tables = defaultdict(dict)
    phones: dict[str, list[Interval]] = {}
    choices = Counter[tuple[str, Choice]]()
    with MatrixWriter.to_files(ark := shelf / "ema.ark", folder / "ema.scp") as ema:
        for utterance in tqdm(utterances, "Reading", unit=" utterances", leave=False, disable=None):
            key = f"{utterance.speaker}-{utterance.name}"
            if key in tables["utt2spk"]:
                raise AaitkError(f"two recordings would both be {key}; keep one copy of the corpus in its folder")
            if utterance.ema:
                ema.write(key, utterance.ema.values)
            if (choice := _add_audio(tables, key, utterance, shelf)) and choice.reason:
                choices[utterance.speaker, choice] += 1
            _add_description(tables, key, utterance)
            if utterance.phones:
                phones[key] = utterance.phones
    for (speaker, (channel, reason)), count in choices.items():
        logger.warning("%s: in %s, using audio channel %d, %s", speaker, counted(count, "recording"), channel, reason)
    place = _shelved(ark)
    if "utt2ema_rate" in tables:
        _name_unspoken(tables)
        written = read_table(folder / "ema.scp")
        tables["ema.scp"] = {key: location.replace(str(ark), str(place)) for key, location in written.items()}
    DataDir(dict(tables)).write(folder)
    if phones:
        write_ctm(folder / "phones.ctm", phones)


def _add_audio(tables: Tables, key: str, utterance: Utterance, shelf: Path) -> Choice | None:
    """Returns the channel that was taken, if the recording is new and has several."""
    recording = key
    if segment := utterance.segment:
        recording = f"{utterance.speaker}-{segment.label}"
        tables["segments"][key] = f"{recording} {segment.start:.4f} {segment.end:.4f}"
    if recording in tables["wav.scp"]:
        return None
    audio = utterance.audio
    if not isinstance(audio, Path):
        tables["wav.scp"][recording] = _saved(shelf / f"{recording}.wav", *audio)
        return None
    if not audio.is_file():
        raise AaitkError(f"{audio} is missing; put it back, or remove the EMA file that goes with it")
    choice = Reader(audio, utterance.audio_channel).choice()
    if _is_riff(audio):
        tables["wav.scp"][recording] = str(audio)
        if choice:
            tables["reco2audio_channel"][recording] = str(choice.channel)
    else:
        samples, rate = Reader(audio, choice.channel if choice else 1).native()
        tables["wav.scp"][recording] = _saved(shelf / f"{recording}.wav", samples, rate)
    return choice


def _saved(path: Path, samples: np.ndarray, rate: int) -> str:
    content = io.BytesIO()  # libsndfile would not say that the disk is full
    soundfile.write(content, samples / np.abs(samples).max(initial=1), rate, subtype="PCM_16", format="WAV")
    with create_file(path) as file:
        file.write(content.getbuffer())
    return str(_shelved(path))


def _shelved(file: Path) -> Path:
    """Renamed by its content. One that comes out as before keeps its time, so nothing made from it is made again."""
    place = file.with_stem(f"{file.stem}-{(digest := file_sha256(file))[:12]}")
    if place.is_file() and file_sha256(place) == digest:
        file.unlink()
        return place
    return file.replace(place)


def _name_unspoken(tables: Tables) -> None:
    channels = {recording: int(channel) for recording, channel in tables.get("reco2audio_channel", {}).items()}
    unspoken = [
        recording
        for recording, path in tables["wav.scp"].items()
        if find_flaw(Reader(path, channels.get(recording), quiet=True).samples()) == Flaw.NO_SPEECH
    ]
    if unspoken:
        logger.warning("No speech was found in %s; if there is none, move the files away", examples(unspoken))


def _is_riff(path: Path) -> bool:
    """Kaldi's programs read no other kind of audio, and MOCHA-TIMIT's .wav files are of another."""
    with path.open("rb") as file:
        head = file.read(12)
    return head[:4] + head[8:] == b"RIFFWAVE"


def _add_description(tables: Tables, key: str, utterance: Utterance) -> None:
    corpus = utterance.corpus
    tables["utt2spk"][key] = utterance.speaker
    if utterance.prompt:
        tables["utt2prompt"][key] = utterance.prompt
    tables["utt2text_set"][key] = utterance.text_set
    if utterance.ema:
        tables["utt2ema_rate"][key] = f"{utterance.ema.rate:.10g}"
        tables["utt2ema_channels"][key] = " ".join(utterance.ema.channels)
    if utterance.palate is not None:
        tables["spk2palate"][utterance.speaker] = " ".join(f"{value:.4f}" for value in utterance.palate.flat)
    tables["spk2person"][utterance.speaker] = utterance.person or utterance.speaker
    kind = "synthetic" if corpus.synthetic else "real"
    origin = "incisors" if corpus.origin_at_incisors else "unknown"
    tables["spk2corpus"][utterance.speaker] = f"{corpus.name} {corpus.language} {kind} {origin}"
    if words := (utterance.text or "").split():
        tables["text"][key] = " ".join(words)

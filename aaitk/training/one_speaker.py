"""A little audio and EMA of one speaker, in memory, without what the quality check finds unusable."""

import logging
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from aaitk.audio.reading import AUDIO_SUFFIXES, read_audio
from aaitk.data.directory import DataDir
from aaitk.data.entries import CorpusInfo
from aaitk.dsp.clock import FRAME_LENGTH, SAMPLE_RATE
from aaitk.dsp.voice import Flaw, find_flaw
from aaitk.ema.quality.check import Recorded, check_speaker
from aaitk.ema.reading import read_ema
from aaitk.ema.targets import without_stretches
from aaitk.errors import AaitkError
from aaitk.io.interval import Interval
from aaitk.io.overwrite import was_written_by
from aaitk.trajectories import Trajectories

logger = logging.getLogger(__name__)

MAX_MINUTES = 20
Pair = tuple[np.ndarray, Trajectories]  # 16 kHz samples and their EMA


def read_speaker(
    folder: Path, speaker: str | None, channel: int | None = None
) -> tuple[str, CorpusInfo, dict[str, Pair]]:
    """From a data directory, or from a folder of audio files with CSVs. Returns the speaker's name too."""
    if (folder / "utt2spk").is_file():
        data = DataDir.load(folder)
        data.require_utterances()
        if speaker is None and len(data.spk2utt) == 1:
            (speaker,) = data.spk2utt
        if speaker is None or speaker not in data.spk2utt:
            raise AaitkError(f"{folder} has the speakers {', '.join(data.spk2utt)}; choose one with --speaker")
        corpus, pairs = data.corpus(speaker), _from_tables(data, speaker, channel)
        masks = {utterance: data.masked(utterance) for utterance in data.spk2utt[speaker]}
    else:
        speaker = speaker or folder.resolve().name
        corpus, pairs = CorpusInfo(folder.resolve().name, "und", False, False), _from_files(folder, channel)
        masks = {}
    recordings, samples = {}, 0
    for name, pair in pairs:
        recordings[name], samples = pair, samples + len(pair[0])
        if len(pair[0]) < 2 * FRAME_LENGTH:
            raise AaitkError(f"the audio of {name} is shorter than 50 ms; remove it from {folder}")
        if find_flaw(pair[0]) == Flaw.NO_SPEECH:
            logger.warning("%s %s; if that is so, remove it from %s", name, Flaw.NO_SPEECH, folder)
        if samples > MAX_MINUTES * 60 * SAMPLE_RATE:
            raise AaitkError(
                f"{folder} holds over {MAX_MINUTES} minutes of {speaker}; use less, or train with a recipe"
            )
    return speaker, corpus, _usable(folder, speaker, recordings, masks)


def _usable(
    folder: Path, speaker: str, recordings: dict[str, Pair], masks: Mapping[str, list[Interval]]
) -> dict[str, Pair]:
    """With gaps for the directory's own `masks`, and for what the check finds now."""
    report = check_speaker(speaker, (Recorded(name, *pair) for name, pair in recordings.items()))
    if faults := report.ruinous():
        raise AaitkError(f"{folder}: {faults[0].detail}; then make the EMA again with aaitk prepare or aaitk convert")
    if report.findings:
        logger.warning("%s", report.summary())
    found = report.unusable()
    return {
        name: (waveform, without_stretches(track, [*masks.get(name, ()), *found.get(name, ())]))
        for name, (waveform, track) in recordings.items()
    }


def _from_tables(data: DataDir, speaker: str, channel: int | None) -> Iterator[tuple[str, Pair]]:
    for utterance in data.spk2utt[speaker]:
        yield utterance, (data.audio(utterance, channel), data.ema(utterance))


def _from_files(folder: Path, channel: int | None) -> Iterator[tuple[str, Pair]]:
    files = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    tables = {path.stem: path for path in files if path.suffix.lower() == ".csv"}
    # Of a wav and a video with one stem, the wav is taken.
    best = {path.stem: path for suffix in reversed(AUDIO_SUFFIXES) for path in files if path.suffix.lower() == suffix}
    sounds = sorted(best.values())
    if not sounds:
        raise AaitkError(f"{folder} is not a data directory and holds no audio; see aaitk adapt --help")
    for sound in sounds:
        if sound.stem not in tables:
            raise AaitkError(f"{sound} has no {sound.stem}.csv beside it; make one with aaitk convert")
        if was_written_by("invert", tables[sound.stem]):
            raise AaitkError(f"{tables[sound.stem]} is a model's prediction; give measured EMA, from aaitk convert")
        yield sound.name, (read_audio(sound, channel), read_ema(tables[sound.stem]))

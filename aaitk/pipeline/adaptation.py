"""`aaitk adapt` and `aaitk.adapt`: one new speaker's recordings, checked and read, and the model that fits them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from aaitk.audio.marks import MARKS_A_SPEAKER, mark_of
from aaitk.data.ema import palate_of, stored_palate, trace_files
from aaitk.data.entries import CorpusInfo
from aaitk.data.recording import Recording
from aaitk.data.recording_set import FilePath, Given, RecordingSet
from aaitk.data.sets import spread
from aaitk.dsp.clock import FRAME_LENGTH, SAMPLE_RATE
from aaitk.dsp.voice import Flaw, find_flaw
from aaitk.ema.quality.check import Recorded, check_speaker
from aaitk.ema.reader import EmaReader
from aaitk.ema.reading import start_at_zero
from aaitk.ema.targets import without_stretches
from aaitk.errors import AaitkError, examples, logger, option, require_extra
from aaitk.inference import interface
from aaitk.inference.card import Source
from aaitk.inference.lookup import find_model
from aaitk.inference.model import TrainedModel
from aaitk.inference.model_file import EXPORTED_SUFFIX
from aaitk.io.overwrite import channel_sources
from aaitk.scoring.agreement import text_of

MAX_MINUTES = 20


def adapt(
    model: FilePath | interface.Model,
    recordings: Given,
    out: FilePath,
    *,
    speaker: str | None = None,
    channel: int | None = None,
    ema: EmaReader | None = None,
    palate: FilePath | None = None,
    palate_sensor: str | None = None,
    device: str = "cpu",
    overwrite: bool = False,
) -> interface.Model:
    """Fit a model to a new speaker, from a minute of their audio and EMA, as `aaitk adapt` does.

    Args:
        model: a model, loaded or by its name.
        recordings: a folder of audio files, each with its EMA under the same name; or a data directory.
        out: the file to write, such as anna.safetensors.
        speaker: which speaker of a data directory to use; for a folder, the name to give the speaker.
        channel: the audio channel, from 1. By default the one with the speech.
        ema: an EmaReader, for EMA files that do not say how to read them.
        palate, palate_sensor: a trace of the palate, to learn constrictions from; and the sensor that drew it.
        device: where a model that is given by name is trained: `cpu`, `cuda` or `mps`.
        overwrite: whether to replace a file that was edited, or came from other input.

    Returns:
        The new Model. Its `card.scores` has the `rmse` and `pcc` on held-out recordings, `before` and `after`.
    """
    require_extra("train", "adapting")
    from aaitk.pipeline.tuning import Take, tuned

    if (out := model_file(Path(out))).suffix.lower() == EXPORTED_SUFFIX:
        raise AaitkError(f"{out} would not be an ONNX file; end it in .safetensors, then run aaitk export")
    start = model if isinstance(model, interface.Model) else find_model(model)
    trained = TrainedModel.load(start, device) if isinstance(start, Path) else TrainedModel.of(start)
    found = RecordingSet(recordings, channel=channel, ema=ema, leave_out=trace_files(palate))
    speaker, own = _one_speakers(found, speaker)
    sources: list[Any] = [*(each.place for each in own), *channel_sources(channel)]
    reads = [*trace_files(palate), start if isinstance(start, Path) else None]
    with found.writing("adapt", shared=[(out, sources)], reads=reads, overwrite=overwrite):
        takes = [Take(*each[:3], text_of(recording)) for recording, each in zip(own, _checked(own), strict=True)]
        data = own[0].data if own[0].data and speaker in own[0].data.spk2utt else None
        corpus = data.corpus(speaker) if data else CorpusInfo(_folder_name(own[0]), "und", False, False)
        source = Source(
            corpus=corpus.name,
            language=corpus.language,
            synthetic=corpus.synthetic,
            utterances=len(takes),
            speakers=(speaker,),
            sounds=tuple(spread([mark_of(each.waveform) for each in takes], MARKS_A_SPEAKER)),
        )
        source, trace = (source.with_ema_of(data, [speaker]), stored_palate(data, speaker)) if data else (source, None)
        if palate:
            trace = palate_of(palate, own, (each.track for each in takes), sensor=palate_sensor)
        tuned(trained, speaker, takes, source, corpus.origin_at_incisors, trace).save(out)
    return interface.Model(TrainedModel.load(out, trained.device))


def model_file(out: Path) -> Path:
    return out / "model.safetensors" if out.is_dir() or not out.suffix else out


def _folder_name(recording: Recording) -> str:
    return recording.place.resolve().parent.name


def _one_speakers(found: RecordingSet, speaker: str | None) -> tuple[str, list[Recording]]:
    """The speaker's name, and their recordings. Where no table names talkers, one folder is one speaker's."""
    if not (heard := [each for each in found if each.has_audio]):
        raise AaitkError(f"{found[0]} has no audio beside it; give a folder with both, or a data directory")
    if len(heard) < len(found):
        logger.warning("Passing over %s, which have no audio", examples({*map(str, {*found} - {*heard})}))
    if talkers := sorted({each.talker for each in heard if each.talker}):
        speaker = speaker or (talkers[0] if len(talkers) == 1 else "")
        if speaker not in talkers:
            raise AaitkError(f"there are the speakers {', '.join(talkers)}; choose one with {option('speaker')}")
        return speaker, [each for each in heard if each.talker == speaker]
    if len(folders := sorted(set(map(_folder_name, heard)))) > 1:
        raise AaitkError(f"the audio lies in {', '.join(folders)}, which may be several speakers; give one folder")
    return speaker or (heard[0].home or Path(folders[0])).resolve().name, heard


def _checked(recordings: Sequence[Recording]) -> list[Recorded]:
    """Beside the check that all EMA gets, it must keep time with its audio."""
    read, samples = [], 0
    for each in recordings:
        if not each.has_trajectories:
            raise AaitkError(f"{each} has no {each.stem}.csv or other EMA beside it; add that, or move it away")
        if each.origin.kind == "predicted":
            raise AaitkError(f"{each} is a model's prediction; give measured EMA")
        waveform = each.samples()
        if len(waveform) < 2 * FRAME_LENGTH:
            raise AaitkError(f"the audio of {each} is shorter than 50 ms; leave it out")
        if find_flaw(waveform) == Flaw.NO_SPEECH:
            logger.warning("%s %s; if that is so, leave it out", each.file or each, Flaw.NO_SPEECH)
        if (samples := samples + len(waveform)) > MAX_MINUTES * 60 * SAMPLE_RATE:
            raise AaitkError(f"the speaker has over {MAX_MINUTES} minutes of audio; use less, or train with a recipe")
        read.append(Recorded(each.name, waveform, start_at_zero(each.place, each.trajectories())))
    report = check_speaker(recordings[0].talker or _folder_name(recordings[0]), read)
    if faults := report.ruinous():
        raise AaitkError(f"{faults[0].subject}: {faults[0].detail}")
    if report.findings:
        logger.warning("%s", report.summary())
    masks = report.unusable()
    return [each._replace(track=without_stretches(each.track, masks.get(each[0], ()))) for each in read]

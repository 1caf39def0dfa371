"""What `aaitk invert` is asked to compute. Each of its jobs sets that up again from the same options."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from aaitk.audio.speech import Audio
from aaitk.data.recording import Labels, Recording, checked
from aaitk.data.recording_set import RecordingSet
from aaitk.dsp.prosody import PROSODY, prosody
from aaitk.errors import AaitkError, logger, option
from aaitk.inference.model import Request, TrainedModel
from aaitk.inference.predictor import Outcome, Predictor
from aaitk.io.interval import Interval
from aaitk.trajectories import Trajectories, column_names

FRAME_RATES = 20, 1000


@dataclass(frozen=True)
class Options:
    """The command's options of the same names, but for those that only say where results go."""

    model: Path
    audio: Sequence[Path]
    device: str = "cpu"
    int8: bool | None = None
    channel: int | None = None
    error_bars: bool = False
    prosody: bool = False
    frame_rate: float | None = None
    mouth: str | None = None
    speaker: str | None = None
    utt2spk: Path | None = None
    transcript: str | None = None
    transcripts: Path | None = None
    alignment: Path | None = None
    textgrids: Path | None = None
    tier: str | None = None  # of the alignment
    tier_hints: Sequence[str] = ()  # tiers to choose from where the alignment's TextGrid leaves doubt


class Inversion(Predictor):
    def __init__(self, options: Options, runs_here: bool = True) -> None:
        """A command that leaves the network to its jobs need not have their device."""
        self.options = options
        if options.frame_rate is not None and not FRAME_RATES[0] <= options.frame_rate <= FRAME_RATES[1]:
            raise AaitkError(f"{option('frame_rate')} is in frames a second; give {FRAME_RATES[0]} to {FRAME_RATES[1]}")
        on_cpu = options.device.strip().lower().startswith("cpu")
        int8 = options.int8 if on_cpu else bool(options.int8)  # the default follows the jobs' device
        model = TrainedModel.load(options.model, options.device if runs_here else "cpu", int8=int8)
        self._needs_words = model.card.system.needs_transcripts
        self.recordings = RecordingSet(
            options.audio,
            "audio",
            labels=options.textgrids,
            talkers=options.utt2spk,
            talker=options.speaker,
            transcripts=options.transcripts if self._needs_words else None,
            channel=options.channel,
        )
        super().__init__(model, self.recordings, options.speaker)
        self._alignment = self._find_phones()

    @property
    def channels(self) -> tuple[str, ...]:
        return *self.model.channels, *(PROSODY if self.options.prosody else ())

    @property
    def columns(self) -> Sequence[str]:
        return column_names(self.channels, self.options.error_bars)

    def files(self) -> list[Path]:
        """All that may be read."""
        return [self.options.model, *filter(None, [self.options.alignment]), *self.recordings.files()]

    def outcomes(self, recordings: Iterable[Recording]) -> Iterator[tuple[Recording, Outcome]]:
        for each, outcome in super().outcomes(recordings):
            try:
                yield each, self._finished(each, outcome) if isinstance(outcome, Trajectories) else outcome
            except AaitkError as error:
                yield each, error

    def _finished(self, recording: Recording, track: Trajectories) -> Trajectories:
        if self.options.prosody:
            added = prosody(recording.blocks())
            bars = None if track.deviations is None else np.hstack([track.deviations, added * np.nan])
            track = replace(track, values=np.hstack([track.values, added]), channels=self.channels, deviations=bars)
        rate = self.options.frame_rate
        return track.resampled(rate, recording.seconds or track.origin.audio_seconds) if rate else track

    def request(self, recording: Recording) -> Request:
        request = super().request(recording)
        if self.options.error_bars:
            self.model.card.check_error_bars(request.audio.flaw, recording)
        phones = self._phones(recording, request.audio) if self._needs_words else None
        return request._replace(mouth=self.options.mouth, phones=phones)

    def said(self, recording: Recording) -> str | Labels | None:
        """Its words or its timed phones, if the model must be told them."""
        if not self._needs_words or self.options.alignment:
            return self._alignment.get(recording)
        return recording.text if self.options.transcript is None else self.options.transcript

    def _find_phones(self) -> dict[Recording, Labels | None]:
        options, count = self.options, len(self.recordings)
        is_told = options.transcript is not None or options.transcripts or options.alignment
        if not self._needs_words:
            if is_told:
                logger.info("This model needs audio alone, so what was said is not used")
            return {}
        ways = f"{option('transcripts', 'FILE')} or {option('alignment', 'PATH')}"
        if not (is_told or any(each.text is not None for each in self.recordings)):
            raise AaitkError(f"this model must be told what was said; give {option('transcript', 'TEXT')}, {ways}")
        if options.transcript is not None and count > 1:
            raise AaitkError(f"there are {count} recordings; give {ways}")
        return self.recordings.labels_in(options.alignment) if options.alignment else {}

    def _phones(self, recording: Recording, audio: Audio) -> list[Interval]:
        said, options = self.said(recording), self.options
        if isinstance(said, str):
            return self.model.align(audio.whole(), said)
        if said:
            return checked(said.file, said.tier(options.tier, options.tier_hints), audio.frames)
        table = options.transcripts or options.alignment or (recording.data and recording.data.where("text"))
        raise AaitkError(f"{table or 'no table'} has nothing for {recording.key}; add it under that name")

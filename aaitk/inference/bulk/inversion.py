"""What `aaitk invert` is asked to compute. Each of its jobs sets that up again from the same options."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from aaitk.errors import AaitkError
from aaitk.inference.bulk.annotations import Phones, Talkers
from aaitk.inference.bulk.inputs import Input, files_of, find_inputs
from aaitk.inference.model import Model, Request
from aaitk.trajectories import Trajectories

logger = logging.getLogger(__name__)

Outcome = Trajectories | AaitkError
_TABLES = ("wav.scp", "segments", "reco2audio_channel", "utt2spk", "text")


@dataclass(frozen=True)
class Options:
    """The command's options of the same names, but for those that only say where results go."""

    model: Path
    audio: Sequence[Path]
    device: str
    channel: int | None
    error_bars: bool
    mouth: str | None
    speaker: str | None
    utt2spk: Path | None
    transcript: str | None
    transcripts: Path | None
    alignment: Path | None
    tier: str | None  # of the alignment
    tier_hints: Sequence[str]  # tiers to choose from where the alignment's TextGrid leaves doubt
    int8: bool | None = field(default=None, kw_only=True)


class Inversion:
    def __init__(self, options: Options, runs_here: bool = True) -> None:
        """A command that leaves the network to its jobs need not have their device."""
        self.options = options
        on_cpu = options.device.strip().lower().startswith("cpu")
        int8 = options.int8 if on_cpu else bool(options.int8)  # the default follows the jobs' device
        self.model = Model.load(options.model, options.device if runs_here else "cpu", int8=int8)
        self.inputs = find_inputs(options.audio, options.channel)
        self.talkers = Talkers(self.model, self.inputs, options.speaker, options.utt2spk)
        self.phones = self._phones()

    def outcomes(self, inputs: Sequence[Input]) -> Iterator[tuple[Input, Outcome]]:
        return self.model.invert_each(inputs, self._request)

    def files(self) -> list[Path]:
        """All that may be read."""
        options = self.options
        files = [options.model, *options.audio, options.utt2spk, options.transcripts, options.alignment]
        files += [path.parent / name for path in options.audio for name in ("segments", "reco2audio_channel")]
        files += [folder / name for folder in {each.directory for each in self.inputs} if folder for name in _TABLES]
        sources = dict.fromkeys(each.source for each in self.inputs)
        return [*filter(None, files), *(file for source in sources for file in files_of(source))]

    def _request(self, recording: Input) -> Request:
        audio = recording.open()
        if self.options.error_bars:
            self.model.card.check_error_bars(audio.flaw, recording)
        talker = self.talkers.of(recording)
        return Request(audio, talker, self.options.mouth, self.phones.of(recording, audio) if self.phones else None)

    def _phones(self) -> Phones | None:
        options, count = self.options, len(self.inputs)
        said = options.transcript, options.transcripts, options.alignment
        if not self.model.card.system.needs_transcripts:
            if any(said):
                logger.info("This model needs audio alone, so what was said is not used")
            return None
        phones = Phones(self.model, self.inputs, *said, options.tier, options.tier_hints)
        if phones.is_for_one_recording and count > 1:
            raise AaitkError(f"there are {count} recordings; give --transcripts FILE, a CTM or a folder of TextGrids")
        return phones

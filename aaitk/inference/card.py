"""What a model file says about itself."""

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, Any, Literal

from aaitk.config.base import Settings
from aaitk.config.design import Design
from aaitk.dsp.voice import Flaw
from aaitk.errors import AaitkError, counted, logger, option
from aaitk.io.derived import fingerprint

if TYPE_CHECKING:
    from aaitk.data.directory import DataDir

LARGEST_GRAPH = 450_000_000  # parameters; a protobuf holds 2 GiB


class Source(Settings):
    """One corpus's part of the training set."""

    corpus: str
    language: str
    synthetic: bool
    utterances: int
    targets: Literal["ema", "rules", "teacher"] = "ema"  # a teacher's own sources follow
    speakers: tuple[str, ...] = ()  # whose EMA it is
    texts: tuple[str, ...] = ()  # what they read, as from `text_marks`
    sounds: tuple[str, ...] = ()  # marks of some of their recordings, by which a copy under another name is known

    def with_ema_of(self, data: "DataDir", speakers: Collection[str]) -> "Source":
        """Naming what a later recipe must not score as unseen."""
        names = sorted({*speakers, *map(data.person, speakers)})
        marks = text_marks(data, (utterance for speaker in speakers for utterance in data.spk2utt[speaker]))
        return self.model_copy(update={"speakers": tuple(names), "texts": tuple(sorted(set(marks.values())))})

    def __str__(self) -> str:
        how = {"rules": ", moved by rule", "teacher": ", labelled by a teacher model"}.get(self.targets, "")
        kind = "synthetic" if self.synthetic else "real"
        return f"{counted(self.utterances, 'utterance')} of {self.corpus} ({self.language}, {kind}){how}"


def text_marks(data: "DataDir", utterances: Iterable[str]) -> dict[str, str]:
    """A hash of each one's text, since a model may be published. An utterance with no text has one of its own."""
    prompts = data.prompts()
    return {utterance: fingerprint(prompts.get(utterance, utterance)) for utterance in utterances}


def scored_against(targets: str) -> str:
    """To end a score's conditions."""
    return "" if targets == "ema" else f", AGAINST THE {targets.upper()} AND NOT EMA"


class Score(Settings):
    """Accuracy on one set, under the strict protocol."""

    rmse: float  # mm
    pcc: float
    conditions: str = ""  # such as "seen speakers, unseen texts"


class ModelCard(Settings):
    system: Design
    channels: tuple[str, ...]
    units: tuple[str, ...]
    speakers: tuple[str, ...]
    input_dim: int  # of the MFCCs, or of the encoder's output
    encoder: dict[str, Any] | None = None  # the architecture of the encoder that is run
    trained_on: tuple[Source, ...]
    guided_by: tuple[Source, ...] = ()  # what its guide was trained on
    never_measured: dict[str, tuple[str, ...]] = {}  # by speaker: channels that are placed as in the others' mouths
    phones: tuple[str, ...] = ()
    ctc_units: int = 0
    parameters: int = 0
    deviation_scales: dict[str, tuple[float, ...]] = {}  # by channel, for `seen` and for `unseen` talkers
    movement_factors: dict[str, dict[str, tuple[float, float]]] = {}  # likewise: for displacement and peak speed
    narrow_band: bool = False  # whether the speech that it was validated on was
    scores: dict[str, Score] = {}  # by the set's name
    plug_ins: dict[str, tuple[float, ...]] = {}  # what the user's own cores and front end gave for a fixed input
    seed: int | None = None  # of a recipe's training
    training: str = ""  # a key that models share if they differ only in their seed

    @property
    def synthetic(self) -> bool:
        """Whether its EMA, or else all its speech, was synthetic. Some made-up sounds among real ones do no harm."""
        measured = [source.synthetic for source in self.trained_on if source.targets == "ema"]
        return any(measured) or {source.synthetic for source in self.trained_on} == {True}

    @property
    def unmeasured(self) -> bool:
        """Whether all that it knows of articulation comes from rules."""
        return all(source.targets != "ema" for source in self.trained_on)

    @property
    def lineage(self) -> tuple[Source, ...]:
        """For a model that learns from this one. In an older file, only the model itself names its speakers."""
        named = {"speakers": self.speakers}
        return tuple(
            each.model_copy(update=named) if each.targets == "ema" and not each.speakers else each
            for each in self.trained_on
        )

    @property
    def borrowing(self) -> str:
        """A sentence for wherever the channels are shown; empty if none is borrowed."""
        if not (guide := self.system.guide) or not guide.borrowed:
            return ""
        return f"{', '.join(guide.borrowed)} were never measured for this model: they are the guess of {guide.name}."

    def why_no_graph(self) -> str | None:
        """What keeps the model from being exported, and from 8 bits."""
        if self.system.needs_transcripts:
            return "it needs more than audio alone"
        return f"it has over {LARGEST_GRAPH:,} parameters" if self.parameters > LARGEST_GRAPH else None

    def describe_sources(self) -> str:
        return "; ".join(map(str, self.trained_on))

    def warn_of(self, flaw: Flaw | None, name: object) -> bool:
        """Says what a recording's flaw does to this model's output, if anything; then its error bars do not hold."""
        if not self.minds(flaw):
            return False
        effect = "its trajectories mean nothing" if flaw == Flaw.NO_SPEECH else "its trajectories may be rougher"
        logger.warning("%s %s, so %s%s", name, flaw, effect, " and have no error bars" * bool(self.deviation_scales))
        return True

    def check_error_bars(self, flaw: Flaw | None, name: object) -> None:
        if self.minds(flaw):
            raise AaitkError(f"{name} {flaw}, so the error bars would be too narrow; leave out {option('error_bars')}")

    def minds(self, flaw: Flaw | None) -> bool:
        return flaw is not None and not (flaw == Flaw.NARROW_BAND and self.narrow_band)

    def warn_of_limits(self) -> None:
        """Says what a user must know before trusting its output."""
        if self.synthetic:
            logger.warning("This model was trained on synthetic speech; do not trust it with real voices")
        if self.borrowing:
            logger.warning("%s", self.borrowing)

    def check_use(self, name: object, seen: bool, error_bars: bool) -> None:
        """Refuses error bars that the model lacks for this kind of talker."""
        if not error_bars or ("seen" if seen else "unseen") in self.deviation_scales:
            return
        remedy, speaker = f"leave out {option('error_bars')}", option("speaker")
        if not self.system.output.error_bars:
            why = f"at all; {remedy}, or train one with loss.error_bars set to true"
        elif not self.deviation_scales:
            why = f"since it was adapted, which leaves no recordings to calibrate them on; {remedy}"
        elif seen:
            why = f"for its training speakers, since validation had none of them; {remedy} or {speaker}"
        else:
            why = f"for unknown talkers, since no speaker was left out to calibrate them; give {speaker}, or {remedy}"
        raise AaitkError(f"{name} has no error bars {why}")

"""The system as a model file describes it: what running and adapting it take, and nothing of how it was trained.

These keys are the model file's format, so changing one needs a migration in `aaitk.inference.model_file`. The training
config is free to change: only `design_of` knows both.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt

from aaitk.config.base import Settings
from aaitk.config.plug_ins import CORE, Choice, find
from aaitk.config.system import Commit, LossSettings, NetworkSettings, System
from aaitk.dsp import dynamics, filters

# In frames.
LONGEST = 6000
SETTLING = 300  # for an LSTM to forget where the window began
ENCODER_LONGEST = 500  # an encoder's output depends on where in its input a frame lies, so windows are a sentence long
ENCODER_MARGIN = 25
FADE = 50
OutputKind = Literal["trajectories", "mixture", "phones", "units"]


class FrontEndDesign(Choice):
    """A key that is added here needs a default, which older files then get."""

    deltas: bool
    vtln: bool
    causal: bool


class EncoderDesign(Settings):
    name: str  # on the hub, or the last part of a folder's path
    layers: tuple[PositiveInt, ...] = Field(min_length=1)
    lora_rank: NonNegativeInt
    tuned_layers: NonNegativeInt
    revision: Commit | None = None  # if set, the file leaves the weights out, and they are those of this commit

    @property
    def depth(self) -> int:
        return max(self.layers)


class NetworkDesign(Choice):
    """The `settings` of a core's `build`. docs/configs.md describes them; adapting needs the dropout."""

    stride: PositiveInt
    splice: tuple[int, ...] = Field(min_length=1)
    width: PositiveInt
    dense_layers: NonNegativeInt
    layers: NonNegativeInt
    convs_per_block: PositiveInt
    causal: bool
    cells: PositiveInt
    projection: PositiveInt
    dropout: float
    dense_dropout: float
    input_dropout: float
    speaker_input: bool
    offset_reach: NonNegativeInt
    bottleneck: NonNegativeInt
    phone_input: bool
    window_mean: bool = False
    core_reach: NonNegativeInt | None = None  # in its own frames, where the core states it

    @property
    def reach(self) -> int:
        """How many frames away the input can matter to a frame's output."""
        convolutions = self.convs_per_block * 2**self.layers * (1 + self.causal)
        stated = SETTLING if self.core_reach is None else self.core_reach
        core = {"tcn": convolutions, "dense": 0}.get(self.type, stated)
        return max(self.stride * (max(map(abs, self.splice)) + core), self.offset_reach) + self.stride - 1


class OutputDesign(Settings):
    kind: OutputKind
    components: PositiveInt = 1  # of a mixture
    error_bars: bool = False
    also_phones: bool = False  # a second output, which only training reads


class ClassifierDesign(Settings):
    """The phone classifier below a hierarchical network."""

    network: NetworkDesign
    output: OutputDesign
    gain: float  # of its bottleneck features


class GuideDesign(Settings):
    """A linear map of the encoder's output, which learnt another model's trajectories."""

    name: str  # of that model
    weight: float  # its share for an unknown talker
    borrowed: tuple[str, ...]  # channels that were never measured, and are the guide's alone


class WindowDesign(Settings):
    """In frames. See `aaitk.inference.windows.Windows`."""

    longest: PositiveInt
    margin: NonNegativeInt
    fade: NonNegativeInt


class AdaptationDesign(Settings):
    """How a new speaker's EMA becomes targets, and what is minimised."""

    cutoff_hz: float
    max_gap_s: float
    rmse_weight: float | None  # of the joint loss; None for squared error, or for a mixture's likelihood


class Design(Settings):
    features: FrontEndDesign
    encoder: EncoderDesign | None  # heard by the networks in place of the features
    classifier: ClassifierDesign | None
    networks: Annotated[tuple[NetworkDesign, ...], Field(min_length=1)]  # whose outputs are averaged
    output: OutputDesign
    smoothing_hz: float | None
    gvp: bool
    windows: WindowDesign
    adaptation: AdaptationDesign
    guide: GuideDesign | None = None

    @property
    def network(self) -> NetworkDesign:
        """The first. The others have its stride, bottleneck and phone input."""
        return self.networks[0]

    @property
    def needs_transcripts(self) -> bool:
        return self.network.phone_input or self.gvp

    @property
    def borrowed(self) -> tuple[str, ...]:
        return self.guide.borrowed if self.guide else ()

    @property
    def cores(self) -> set[str]:
        return {network.type for network in (*self.networks, *([self.classifier.network] if self.classifier else []))}

    def members(self) -> list[Self]:
        """Each network as a system of its own."""
        return [self.model_copy(update={"networks": (network,), "guide": None}) for network in self.networks]

    def classifier_alone(self) -> Self:
        assert self.classifier is not None
        own = {"networks": (self.classifier.network,), "output": self.classifier.output, "classifier": None}
        return self.model_copy(update=own)


def design_of(system: System, encoder_limit: int | None = None) -> Design:
    """What a model that is trained from `system` will be. `encoder_limit` is the most frames that its encoder takes."""
    networks, classifier, encoder = tuple(map(_network, system.networks)), None, None
    if below := system.classifier:
        classifier = ClassifierDesign(network=_network(below.network), output=_output(below.loss), gain=below.alpha)
    if heard := system.encoder:
        folder = Path(heard.name).expanduser()
        name = folder.resolve().name if folder.is_dir() and not heard.revision else heard.name
        as_set = heard.model_dump(include={"layers", "lora_rank", "tuned_layers"})
        encoder = EncoderDesign(name=name, revision=heard.revision if heard.by_reference else None, **as_set)
    else:  # only an encoder has short windows, and takes their mean out of its frames
        networks = tuple(each.model_copy(update={"window_mean": False}) for each in networks)
    smoothed = system.network.post_filter
    return Design(
        features=FrontEndDesign(**system.features.model_dump()),
        encoder=encoder,
        classifier=classifier,
        networks=networks,
        output=_output(system.loss),
        smoothing_hz=system.targets.cutoff_hz if smoothed else None,
        gvp=system.gvp is not None,
        windows=encoder_windows(encoder_limit) if encoder else feature_windows(networks, classifier, smoothed),
        adaptation=AdaptationDesign(
            cutoff_hz=system.targets.cutoff_hz,
            max_gap_s=system.targets.max_gap_s,
            rmse_weight=None if system.loss.type in ("mse", "mdn") else system.loss.rmse_weight,
        ),
    )


def encoder_windows(limit: int | None) -> WindowDesign:
    longest = min(limit or ENCODER_LONGEST, ENCODER_LONGEST)
    return WindowDesign(longest=longest, margin=min(ENCODER_MARGIN, longest // 8), fade=min(FADE, longest // 8))


def feature_windows(
    networks: Sequence[NetworkDesign], classifier: ClassifierDesign | None, smoothed: bool
) -> WindowDesign:
    """They overlap by all that the networks can reach."""
    margin = dynamics.ORDERS * dynamics.REACH + max(each.reach for each in networks) + filters.TAPS // 2 * smoothed
    margin += classifier.network.reach if classifier else 0
    return WindowDesign(longest=max(LONGEST, 8 * margin), margin=margin, fade=FADE)


def _network(settings: NetworkSettings) -> NetworkDesign:
    core = find(CORE, settings.type)
    reach = core.function("reach", settings.options)(settings.layers) if "reach" in core.defined else None
    return NetworkDesign(**settings.model_dump(include=set(NetworkDesign.model_fields)), core_reach=reach)


def _output(loss: LossSettings) -> OutputDesign:
    kinds: dict[str, OutputKind] = {"mdn": "mixture", "phones": "phones", "ctc": "units"}
    kind, components = kinds.get(loss.type, "trajectories"), loss.components if loss.type == "mdn" else 1
    return OutputDesign(kind=kind, components=components, error_bars=loss.error_bars, also_phones=loss.phone_weight > 0)

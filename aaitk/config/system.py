"""The schema of `conf/*.yaml`: one inversion system. docs/configs.md describes every key."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from aaitk.config.align import AlignSettings
from aaitk.config.base import Settings
from aaitk.config.features import MfccSettings
from aaitk.config.gvp import GvpSettings

Share = Annotated[float, Field(ge=0, le=1)]
DropRate = Annotated[float, Field(ge=0, lt=1)]
Width = Annotated[int, Field(ge=1, le=8192)]


class TargetSettings(Settings):
    sensors: tuple[str, ...] = ("TT", "TB", "TD", "UL", "LL", "LI")  # those that the training set has
    lateral: tuple[str, ...] = ()  # sensors whose z is predicted
    tract_variables: bool = True
    cutoff_hz: float = Field(10.0, gt=0, lt=50)
    max_gap_s: NonNegativeFloat = 0.1  # longer gaps are masked, not bridged
    trim_silence: bool = False


class NetworkSettings(Settings):
    """Spliced input, then dense layers, then `layers` of the named type, then a linear read-out."""

    type: Literal["tcn", "blstm", "lstm", "dense"] = "tcn"
    splice: tuple[int, ...] = Field((0,), min_length=1)  # frame offsets
    width: Width = 256
    dense_layers: int = Field(2, ge=1, le=32)
    layers: int = Field(6, ge=1, le=16)
    convs_per_block: int = Field(2, ge=1, le=8)  # tcn
    cells: Width = 512  # blstm, lstm
    projection: Width = 64  # lstm
    dropout: DropRate = 0.2  # inside the tcn's blocks
    dense_dropout: DropRate = 0.0
    bottleneck: int = Field(0, ge=0, le=8192)  # width of a linear layer before the last hidden one; 0 for none
    phone_input: bool = False
    post_filter: bool = True


class LossSettings(Settings):
    type: Literal["joint", "mse", "mdn", "phones", "ctc"] = "joint"
    rmse_weight: Share = 0.5  # joint: the paper's lambda
    components: int = Field(1, ge=1, le=64)  # mdn
    phone_weight: NonNegativeFloat = 0.0  # above 0, a second output classifies phones
    units: PositiveInt = 64  # ctc: at most so many sentencepiece units, or the number of characters if greater

    @property
    def classifies(self) -> bool:
        return self.type in ("phones", "ctc")


class ClassifierSettings(Settings):
    """The frozen phone classifier below a hierarchical network."""

    network: NetworkSettings
    loss: LossSettings = LossSettings(type="phones")
    warm_start: bool = True
    alpha: PositiveFloat = 2.0

    @model_validator(mode="after")
    def _gives_features(self) -> Self:
        if not self.loss.classifies or not self.network.bottleneck or self.network.phone_input:
            raise ValueError("a classifier needs loss.type phones or ctc, a network.bottleneck, and no phone_input")
        return self


class TrainSettings(Settings):
    max_epochs: PositiveInt = 60
    patience: PositiveInt = 8  # epochs without a better validation loss
    batch_size: PositiveInt = 16  # utterances, over all processes
    optimiser: Literal["adam", "adamw"] = "adam"
    learning_rate: PositiveFloat = 0.001
    weight_decay: NonNegativeFloat = 0.001
    schedule: Literal["constant", "one_cycle"] = "constant"
    clip_norm: PositiveFloat | None = None


class System(Settings):
    seed: NonNegativeInt = 0
    features: MfccSettings = MfccSettings()
    targets: TargetSettings = TargetSettings()
    align: AlignSettings = AlignSettings()
    network: NetworkSettings = NetworkSettings()
    loss: LossSettings = LossSettings()
    classifier: ClassifierSettings | None = None
    gvp: GvpSettings | None = None
    train: TrainSettings = TrainSettings()

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.gvp and not self.network.bottleneck:
            raise ValueError("a GVP-HMM is driven by bottleneck features: set network.bottleneck")
        return self

    @property
    def needs_transcripts(self) -> bool:
        """Whether the trained system must be told what was said."""
        return self.network.phone_input or self.gvp is not None

    @property
    def reads_phones(self) -> bool:
        """Whether this network's own training reads phone labels."""
        return self.network.phone_input or self.loss.type == "phones" or self.loss.phone_weight > 0

    @property
    def needs_alignment(self) -> bool:
        classifier = self.classifier_system()
        return self.reads_phones or self.gvp is not None or (classifier is not None and classifier.reads_phones)

    def network_system(self) -> "System":
        """This system without its GVP-HMM."""
        return self.model_copy(update={"gvp": None})

    def classifier_system(self) -> "System | None":
        if self.classifier is None:
            return None
        own = {"network": self.classifier.network, "loss": self.classifier.loss}
        return self.model_copy(update={**own, "classifier": None, "gvp": None})

    def parent_system(self) -> "System | None":
        """The acoustic-only system whose weights a hierarchical one starts from."""
        if self.classifier is None or not self.classifier.warm_start:
            return None
        return self.model_copy(update={"classifier": None, "gvp": None})

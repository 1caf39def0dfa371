"""The schema of `conf/*.yaml`: one inversion system. docs/configs.md describes every key."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from aaitk.config.base import Settings
from aaitk.config.features import FeatureSettings
from aaitk.config.plug_ins import Choice, Name

Share = Annotated[float, Field(ge=0, le=1)]
DropRate = Annotated[float, Field(ge=0, lt=1)]
Width = Annotated[int, Field(ge=1, le=8192)]
Commit = Annotated[str, Field(pattern="^[0-9a-f]{40}$")]
SHARED_BY_MEMBERS = ("stride", "bottleneck", "phone_input", "post_filter")
MEMBER_SEEDS = 1000  # lie so far apart in an ensemble
LOG_DEVIATION_LIMIT = 4.0  # what a network's log standard deviations saturate at, either way


class EncoderSettings(Settings):
    """Which pretrained speech encoder a system listens through, and how much of it is trained."""

    name: str = Field(min_length=1)  # a Hugging Face name, or a folder that holds such a model
    revision: Commit | None = None  # on the hub; by default, the newest when it is first downloaded
    by_reference: bool = False  # the model file names the commit, and leaves its weights out
    layers: tuple[PositiveInt, ...] = Field(min_length=1)  # outputs to join; 1 is the first transformer layer's
    lora_rank: int = Field(0, ge=0, le=256)  # of trained updates to attention, in layers that are not tuned in full
    tuned_layers: int = Field(0, ge=0)  # trained in full, counting down from the deepest of `layers`

    @model_validator(mode="after")
    def _check_layers(self) -> Self:
        if len(set(self.layers)) < len(self.layers):
            raise ValueError("layers names a layer twice; give each once")
        if self.tuned_layers > self.depth:
            raise ValueError(f"only {self.depth} layers are run, so tuned_layers can be at most {self.depth}")
        if self.by_reference and not (self.revision and self.frozen):
            raise ValueError("by_reference is for a frozen encoder from the hub, with its commit given as revision")
        return self

    @property
    def depth(self) -> int:
        """How many transformer layers have to run."""
        return max(self.layers)

    @property
    def frozen(self) -> bool:
        return not (self.lora_rank or self.tuned_layers)


def _name_or_path(choice: str) -> str:
    return choice.lower() if choice.lower() in ("auto", "mandarin", "english") else choice


class AlignSettings(Settings):
    method: Literal["hmm", "ready"] = "hmm"  # train an HMM on the data, or use the network of `aaitk align`
    # auto (the data's lexicon.txt, else by its language), mandarin, english, or a file's path
    lexicon: Annotated[str, AfterValidator(_name_or_path)] = Field(default="auto", min_length=1)
    prefer_corpus_labels: bool = True  # keep the corpus's own phone labels where it has them
    guess_words: bool = False  # pronounce unknown English words from their spelling
    passes: int = Field(default=30, ge=1, le=100)  # rounds of aligning and re-estimating


class GvpSettings(Settings):
    max_order: int = Field(default=2, ge=0, le=5)  # highest polynomial order that BIC may choose; 0 is a plain HMM
    ridge: PositiveFloat = 300.0  # pull of a state's polynomial toward the one that all states share, in frames
    variance_floor: float = Field(default=0.3, gt=0, le=1)  # least scale that a polynomial may give a variance
    passes: int = Field(default=3, ge=0, le=100)  # rounds of aligning states within phones and re-estimating


class TargetSettings(Settings):
    source: Literal["ema", "rules", "teacher"] = "ema"
    rules: str = ""  # a file to use in place of the built-in rules
    teacher: str = "general"  # any MODEL
    teacher_share: Share = 0.0  # with rules: how far their movements are drawn towards the teacher's
    sensors: tuple[str, ...] = ("TT", "TB", "TD", "UL", "LL", "LI")  # those that the training set has
    lateral: tuple[str, ...] = ()  # sensors whose z is predicted
    tract_variables: bool = True
    constrictions: bool = False  # their degree and place, for speakers with a palate
    cutoff_hz: float = Field(default=10.0, gt=0, lt=50)
    max_gap_s: float = Field(default=0.1, ge=0)  # longer gaps are masked, not bridged
    trim_silence: bool = False

    @property
    def measured(self) -> bool:
        """Otherwise all speakers share one typical mouth, and the model knows none of them."""
        return self.source == "ema"


class NetworkSettings(Choice):
    """Spliced input, then dense layers, then `layers` of the named type, then a linear read-out."""

    type: Name = "tcn"
    stride: int = Field(default=1, ge=1, le=4)  # only every so-manyth frame is heard; the outputs are interpolated
    splice: tuple[int, ...] = Field(default=(0,), min_length=1)  # frame offsets
    width: Width = 256
    dense_layers: int = Field(default=2, ge=0, le=32)  # with 0, the input is only projected
    layers: int = Field(default=6, ge=0, le=16)
    convs_per_block: int = Field(default=2, ge=1, le=8)  # tcn
    causal: bool = False  # tcn
    cells: Width = 512  # blstm, lstm
    projection: Width = 64  # lstm
    dropout: DropRate = 0.2  # inside the blocks of a tcn or a conformer
    dense_dropout: DropRate = 0.0
    input_dropout: DropRate = 0.0  # of input channels, 100 ms at a time
    speaker_input: bool = False  # an embedding and a read-out for each training speaker
    offset_reach: int = Field(default=0, ge=0, le=1000)  # frames on each side whose mean input shifts the output
    window_mean: bool = False  # with an encoder, every frame is told the first layer's mean over its window
    bottleneck: int = Field(default=0, ge=0, le=8192)  # width of a linear layer before the last hidden one; 0 for none
    phone_input: bool = False
    post_filter: bool = True

    @model_validator(mode="after")
    def _layers_fit(self) -> Self:
        if self.bottleneck and not self.layers:
            raise ValueError("a bottleneck needs at least one of `layers` after it")
        if self.bottleneck and self.stride > 1:
            raise ValueError("a bottleneck gives features for every frame, so it needs a stride of 1")
        if self.causal and (self.type != "tcn" or self.post_filter or self.offset_reach or self.stride > 1):
            raise ValueError("a causal network is a tcn with no post_filter, offset_reach or stride, which look ahead")
        return self


class LossSettings(Choice):
    type: Name = "joint"
    rmse_weight: Share = 0.5  # joint: the paper's lambda
    components: int = Field(default=1, ge=1, le=64)  # mdn
    phone_weight: float = Field(default=0.0, ge=0)  # above 0, a second output classifies phones
    error_bars: bool = False  # not mdn: also learn a standard deviation for each frame and channel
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
        has_other_input = self.network.phone_input or self.network.speaker_input
        if has_other_input or not (self.loss.classifies and self.network.bottleneck):
            raise ValueError("a classifier needs loss.type phones or ctc, a bottleneck, and audio as its only input")
        return self


class GuideSettings(Settings):
    """A model that knows many talkers, whose trajectories are mixed in for an unknown one."""

    model: str = Field(default="general", min_length=1)  # any MODEL
    weight: Share = 0.35
    borrow: tuple[str, ...] = ()  # sensors that come from the guide alone, for every talker, if the corpus lacks them


class Augmentation(Settings):
    """One altered copy of the training set."""

    speed: float = Field(default=1.0, ge=0.5, le=2.0)
    excerpts: bool = False  # held vowels, words and repeated syllables are cut from it, and each is heard alone
    noise: bool = False  # white noise at a random level, over the speech and a random margin around it
    room: bool = False  # reverberation
    microphone: bool = False  # another gain, and an uneven frequency response
    background: bool = False  # coloured noise or babble
    telephone: bool = False  # nothing above 4 kHz, and often little below 300 Hz
    rehearse: bool = False  # its targets are what the model in train.init gives for it, as for an unknown talker


class TrainSettings(Settings):
    max_epochs: PositiveInt = 60
    patience: PositiveInt = 8  # epochs without a better validation loss
    batch_size: PositiveInt = 16  # utterances, over all processes
    optimiser: Literal["adam", "adamw"] = "adam"
    learning_rate: PositiveFloat = 0.001
    weight_decay: float = Field(default=0.001, ge=0)
    schedule: Literal["constant", "one_cycle"] = "constant"
    clip_norm: PositiveFloat | None = None
    init: str | None = Field(default=None, min_length=1)  # a MODEL to start from, or auto for a shipped one that fits


class DistilSettings(Settings):
    """Before it learns the EMA, the network learns what a teacher gives for other speech."""

    speech: str = Field(min_length=1)  # a folder of recordings, or a data directory
    teacher: str = Field(default="fast", min_length=1)  # a config, which is trained on the same split, or a MODEL
    epochs: PositiveInt = 3
    augment: tuple[Augmentation, ...] = Field(
        default=(Augmentation(speed=0.87, microphone=True), Augmentation(speed=1.13, microphone=True, background=True)),
        max_length=16,
    )


class System(Settings):
    seed: NonNegativeInt = 0
    features: FeatureSettings = FeatureSettings()
    encoder: EncoderSettings | None = None  # heard by the network in place of the MFCCs
    augment: tuple[Augmentation, ...] = Field(default=(), max_length=32)
    targets: TargetSettings = TargetSettings()
    align: AlignSettings = AlignSettings()
    network: NetworkSettings = NetworkSettings()
    second_network: NetworkSettings | None = None  # of every second member of the ensemble
    loss: LossSettings = LossSettings()
    classifier: ClassifierSettings | None = None
    gvp: GvpSettings | None = None
    guide: GuideSettings | None = None
    train: TrainSettings = TrainSettings()
    distil: DistilSettings | None = None
    ensemble: int = Field(default=1, ge=1, le=32)  # networks trained apart, whose outputs are averaged

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.gvp and not self.network.bottleneck:
            raise ValueError("a GVP-HMM is driven by bottleneck features: set network.bottleneck")
        if (self.ensemble > 1 or self.loss.error_bars) and (self.gvp or self.loss.type == "mdn"):
            raise ValueError("ensemble and loss.error_bars need a loss.type other than mdn, and no gvp")
        if self.network.offset_reach and self.loss.type == "mdn":
            raise ValueError("network.offset_reach needs a loss.type other than mdn")
        if self.network.stride > 1 and (self.classifier or self.loss.type == "mdn"):
            raise ValueError("a stride needs a loss.type other than mdn, and no classifier; set network.stride=1")
        for key in SHARED_BY_MEMBERS:
            if len({getattr(each, key) for each in self.networks}) > 1:
                raise ValueError(f"second_network cannot have a {key} of its own; set network.{key} for both")
        if not self.targets.measured and any(each.speaker_input for each in self.networks):
            raise ValueError("network.speaker_input needs each speaker's own EMA; set it to false")
        if self.guide and (not self.encoder or self.gvp or self.loss.type == "mdn"):
            raise ValueError("a guide needs an encoder, a loss.type other than mdn, and no gvp; set guide=null")
        if any(each.rehearse for each in self.augment) and (self.tunes_encoder or self.loss.type == "mdn"):
            raise ValueError("no copy can rehearse with loss.type mdn or a tuned encoder; set augment without rehearse")
        if self.tunes_encoder and (self.ensemble > 1 or self.classifier):
            raise ValueError("only a frozen encoder can be shared; to tune one, set ensemble=1 and have no classifier")
        return self

    @property
    def networks(self) -> list[NetworkSettings]:
        """Of each member of the ensemble."""
        return [(self.network, self.second_network or self.network)[member % 2] for member in range(self.ensemble)]

    @property
    def tunes_encoder(self) -> bool:
        return self.encoder is not None and not self.encoder.frozen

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
        return self.models_phones or self.targets.source == "rules"

    @property
    def models_phones(self) -> bool:
        """Whether any part of the model takes or gives phones."""
        classifier = self.classifier_system()
        return self.reads_phones or self.gvp is not None or (classifier is not None and classifier.reads_phones)

    def network_system(self) -> "System":
        """This system without its GVP-HMM."""
        return self.model_copy(update={"gvp": None})

    def member_systems(self) -> list["System"]:
        """The ensemble's networks. Ensembles of different seeds share none."""
        encoder = self.encoder and self.encoder.model_copy(update={"by_reference": False})  # it matters at assembly
        # Of the guide, only the channels that it adds matter to training.
        guide = GuideSettings(borrow=self.guide.borrow) if self.guide and self.guide.borrow else None
        alone = {"ensemble": 1, "second_network": None, "gvp": None, "encoder": encoder, "guide": guide}
        return [
            self.model_copy(update={**alone, "seed": self.seed + MEMBER_SEEDS * member, "network": network})
            for member, network in enumerate(self.networks)
        ]

    def classifier_system(self) -> "System | None":
        if self.classifier is None:
            return None
        train = self.train.model_copy(update={"init": None})
        own = {"network": self.classifier.network, "loss": self.classifier.loss, "train": train}
        return self.member_systems()[0].model_copy(update={**own, "classifier": None, "distil": None})

    def parent_system(self) -> "System | None":
        """The acoustic-only system whose weights a hierarchical one starts from."""
        if self.classifier is None or not self.classifier.warm_start:
            return None
        return self.model_copy(update={"classifier": None, "gvp": None})

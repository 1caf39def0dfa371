"""What a model file says about itself."""

from aaitk.config.base import Settings
from aaitk.config.system import System


class Source(Settings):
    """One corpus's part of the training set."""

    corpus: str
    language: str
    synthetic: bool
    utterances: int


class ModelCard(Settings):
    system: System
    channels: tuple[str, ...]
    units: tuple[str, ...]
    speakers: tuple[str, ...]
    trained_on: tuple[Source, ...]
    phones: tuple[str, ...] = ()
    ctc_units: int = 0
    parameters: int = 0
    history: tuple[dict[str, float], ...] = ()  # the measures of each epoch
    classifier_measures: dict[str, float] = {}  # on validation data

    @property
    def synthetic(self) -> bool:
        return any(source.synthetic for source in self.trained_on)

    def describe_sources(self) -> str:
        return " and ".join(
            f"{each.utterances} utterances of {each.corpus} ({each.language}, {'synthetic' if each.synthetic else 'real'})"
            for each in self.trained_on
        )

    @property
    def best_epoch(self) -> dict[str, float]:
        return min(self.history, key=lambda epoch: epoch["valid_loss"])


def describe_epoch(measures: dict[str, float]) -> str:
    figures = "  ".join(f"{name} {value:.4f}" for name, value in sorted(measures.items()) if name != "epoch")
    return f"epoch {measures['epoch']:3.0f}  {figures}"

"""Which pretrained speech encoder a system listens through, and how much of it is trained."""

from typing import Annotated, Self

from pydantic import Field, PositiveInt, model_validator

from aaitk.config.base import Settings

Commit = Annotated[str, Field(pattern="^[0-9a-f]{40}$")]


class EncoderSettings(Settings):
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

"""Which pretrained speech encoder a system listens through, and how much of it is trained."""

from typing import Self

from pydantic import Field, PositiveInt, model_validator

from aaitk.config.base import Settings


class EncoderSettings(Settings):
    name: str = Field(min_length=1)  # a Hugging Face name, or a folder that holds such a model
    layers: tuple[PositiveInt, ...] = Field(min_length=1)  # outputs to join; 1 is the first transformer layer's
    lora_rank: int = Field(0, ge=0, le=256)  # of trained updates to attention, in layers that are not tuned in full
    tuned_layers: int = Field(0, ge=0)  # trained in full, counting down from the deepest of `layers`

    @model_validator(mode="after")
    def _check_layers(self) -> Self:
        if len(set(self.layers)) < len(self.layers):
            raise ValueError("layers names a layer twice; give each once")
        if self.tuned_layers > self.depth:
            raise ValueError(f"only {self.depth} layers are run, so tuned_layers can be at most {self.depth}")
        return self

    @property
    def depth(self) -> int:
        """How many transformer layers have to run."""
        return max(self.layers)

    @property
    def frozen(self) -> bool:
        return not (self.lora_rank or self.tuned_layers)

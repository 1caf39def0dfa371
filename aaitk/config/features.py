"""Settings of the acoustic front end."""

from typing import Self

from pydantic import model_validator

from aaitk.config.plug_ins import Choice, Name


class FeatureSettings(Choice):
    """Features of each frame, normalised per talker."""

    type: Name = "mfcc"
    deltas: bool = True  # append deltas and double deltas, for 39 values
    vtln: bool = True  # warp each talker's frequency axis toward the training speakers' average
    causal: bool = False  # level and CMVN from running statistics, so that no frame depends on later audio

    @model_validator(mode="after")
    def _hears_no_future(self) -> Self:
        if self.causal and (self.deltas or self.type != "mfcc"):
            raise ValueError("causal features are of type mfcc with deltas false, since deltas look ahead")
        return self

"""Settings of the acoustic front end."""

from typing import Self

from pydantic import model_validator

from aaitk.config.base import Settings


class MfccSettings(Settings):
    """13 MFCCs a frame, normalised per talker."""

    deltas: bool = True  # append deltas and double deltas, for 39 values
    vtln: bool = True  # warp each talker's frequency axis toward the training speakers' average
    causal: bool = False  # level and CMVN from running statistics, so that no frame depends on later audio

    @model_validator(mode="after")
    def _hears_no_future(self) -> Self:
        if self.causal and self.deltas:
            raise ValueError("causal features need deltas false, since deltas look ahead")
        return self

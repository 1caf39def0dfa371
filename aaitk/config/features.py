"""Settings of the acoustic front end."""

from aaitk.config.base import Settings


class MfccSettings(Settings):
    """13 MFCCs a frame, normalised per talker."""

    deltas: bool = True  # append deltas and double deltas, for 39 values
    vtln: bool = True  # warp each talker's frequency axis toward the training speakers' average

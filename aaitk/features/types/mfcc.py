"""13 MFCCs, as Kaldi computes them."""

import numpy as np

from aaitk.features.level import NOISE_POWER
from aaitk.features.mfcc import mfcc


def compute(levelled: np.ndarray, warp: float) -> np.ndarray:
    return mfcc(levelled, warp, NOISE_POWER)

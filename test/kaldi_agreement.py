"""Comparing an archive of ours with one of Kaldi's."""

import numpy as np

from aaitk.io.ark import read_matrices


def assert_same_features(ours, kaldis):
    """Same keys, order and shapes, and values within 1e-3 of each feature's standard deviation."""
    ours, kaldis = (dict(read_matrices(f"ark:{path}")) for path in (ours, kaldis))
    assert [(key, each.shape) for key, each in ours.items()] == [(key, each.shape) for key, each in kaldis.items()]
    for key, expected in kaldis.items():
        scale = expected.std(axis=0) if len(expected) > 20 else 1  # a few frames have no meaningful spread
        assert np.all(np.abs(ours[key] - expected) <= 1e-3 * scale), key

import runpy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from aaitk.nn.cores.blstm import Blstm
from aaitk.nn.cores.dense import DenseStack
from aaitk.nn.cores.tcn import TcnStack
from aaitk.nn.layout import Layout
from aaitk.nn.linear import Dense
from aaitk.nn.losses.joint import joint_loss
from aaitk.nn.outputs import PostFilter


@pytest.fixture
def plain(repository):
    torch.manual_seed(0)
    return SimpleNamespace(**runpy.run_path(str(repository / "tools" / "benchmark" / "plain_torch.py")))


def example(frames):
    features = np.random.default_rng(frames).standard_normal((frames, 5), np.float32)
    return features, features[:, :2].copy()


@pytest.mark.parametrize("name", ["tcn", "blstm"])
def test_the_baseline_is_our_network_and_loss_where_there_is_no_padding(plain, name):
    baseline = getattr(plain, name)(5, 2, 8)
    stack, read_out = (TcnStack(8), Dense(8, 2)) if name == "tcn" else (Blstm(8, 8, 2), Dense(16, 2))
    dense = DenseStack(5, [8, 8])
    ours = nn.ModuleList([dense, stack, read_out]).eval()
    for parameter, theirs in zip(ours.parameters(), baseline.parameters(), strict=True):
        parameter.data = theirs.data

    features, targets = map(torch.from_numpy, example(80))
    layout = Layout([80])
    predicted = PostFilter(10)(read_out(stack(dense(features), layout)), layout)
    total, count = joint_loss(predicted, targets, targets.isfinite(), layout, 0.5)
    assert plain.validate(baseline, [example(80)]) == pytest.approx((total / count).item(), abs=1e-4)


def test_the_baseline_learns_from_padded_batches(plain):
    network, examples = plain.tcn(5, 2, 8), [example(frames) for frames in range(40, 48)]
    optimizer = plain.adam(network)
    before = plain.validate(network, examples)
    for _ in range(3):
        plain.train_epoch(network, optimizer, examples, batch_size=4)
    assert plain.validate(network, examples) < before

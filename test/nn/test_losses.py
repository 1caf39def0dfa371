import numpy as np
import pytest
import torch

from aaitk.nn.layout import Layout
from aaitk.nn.losses.joint import joint_loss

LAYOUT = Layout([30, 50])
ALL = torch.ones(80, 3, dtype=torch.bool)


def noise(seed):
    return torch.randn(80, 3, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize("weight", [0, 0.3, 1])
def test_it_matches_numpy_on_the_valid_frames_of_each_utterance_and_channel(weight):
    predicted, mask = noise(0) + 2, noise(1) > -1
    mask[:30, 2] = False
    target = (predicted + noise(2)).masked_fill(~mask, torch.nan)
    expected = []
    for rows in (slice(0, 30), slice(30, 80)):
        for p, t, valid in zip(*(x[rows].T.numpy() for x in (predicted, target, mask)), strict=True):
            if valid.any():
                rmse, pcc = np.sqrt(np.mean((p - t)[valid] ** 2)), np.corrcoef(p[valid], t[valid])[0, 1]
                expected.append(weight * rmse - (1 - weight) * pcc)
    total, count = joint_loss(predicted, target, mask, LAYOUT, weight)
    assert count == len(expected) == 5
    assert total.item() == pytest.approx(sum(expected), abs=1e-4)


@pytest.mark.parametrize(
    ("predicted", "target", "mask"),
    [
        pytest.param(torch.ones(80, 3), noise(0), ALL, id="constant prediction"),
        pytest.param(noise(0), torch.ones(80, 3), ALL, id="constant target"),
        pytest.param(torch.ones(80, 3), torch.ones(80, 3), ALL, id="both constant"),
        pytest.param(noise(0) * 1e-20, noise(1) * 1e-20, ALL, id="tiny variance"),
        pytest.param(noise(0), noise(0), ALL, id="no error"),
        pytest.param(noise(0), noise(1), torch.eye(80, 3).bool(), id="one valid frame"),
        pytest.param(noise(0), torch.full((80, 3), torch.nan), ~ALL, id="all masked"),
    ],
)
def test_degenerate_channels_give_finite_values_and_gradients(predicted, target, mask):
    predicted = predicted.clone().requires_grad_()
    total, _ = joint_loss(predicted, target, mask, LAYOUT, 0.5)
    total.backward()
    assert total.isfinite()
    assert predicted.grad.isfinite().all()
    assert not predicted.grad[~mask].any()


def test_it_is_computed_in_float32_under_mixed_precision():
    predicted = noise(0).bfloat16()
    with torch.autocast("cpu", torch.bfloat16):
        mixed, _ = joint_loss(predicted, noise(1), ALL, LAYOUT, 0.5)
    torch.testing.assert_close(mixed, joint_loss(predicted.float(), noise(1), ALL, LAYOUT, 0.5)[0])

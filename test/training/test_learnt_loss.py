import sys

import pytest
import torch
from toy_training import toy

FUNCTION = """
import torch
log_scale = torch.nn.Parameter(torch.zeros(3))
def loss(settings, predicted, target, mask, layout):
    return (((predicted - target).abs() / log_scale.exp() + log_scale) * mask).sum(), mask.sum()
"""
MODULE = """
import torch
class Laplace(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.log_scale = torch.nn.Parameter(torch.zeros(3))
    def forward(self, settings, predicted, target, mask, layout):
        return (((predicted - target).abs() / self.log_scale.exp() + self.log_scale) * mask).sum(), mask.sum()
loss = Laplace()
log_scale = loss.log_scale
"""


@pytest.mark.parametrize("text", [FUNCTION, MODULE], ids=["function", "module"])
def test_a_losss_parameters_are_trained_start_anew_and_resume(own_files, tmp_path, text):
    own_files("laplace.py", text)

    def trained(epochs, checkpoint):
        settings = {"loss": {"type": "laplace"}, "train": {"max_epochs": epochs}}
        trainer, train, valid = toy(settings, tmp_path / checkpoint, checkpoint_seconds=0)
        trainer.fit(train, valid)
        return sys.modules["laplace"].log_scale.detach().clone()

    at_once, half = trained(2, "at once"), trained(1, "in halves")
    assert (at_once < half).all() and (half < 0).all()  # the mean absolute error is under 1
    assert torch.equal(trained(2, "in halves"), at_once)

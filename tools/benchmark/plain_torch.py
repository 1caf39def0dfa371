"""The baseline for training speed: the same networks and loss in everyday PyTorch, on padded random batches."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.parametrizations import weight_norm
from torch.nn.utils.rnn import pad_sequence

from aaitk.dsp.filters import TAPS, lowpass_kernel

Example = tuple[np.ndarray, np.ndarray]  # float32 (frames, features), and (frames, channels) targets with NaN gaps


class PlainTcn(nn.Module):
    """Six residual blocks: (batch, frames, width) to the same."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()

        def unit(dilation: int) -> nn.Module:
            conv = nn.Conv1d(width, width, 3, padding=dilation, dilation=dilation)
            return nn.Sequential(weight_norm(conv), nn.ReLU(), nn.Dropout(dropout))

        self.blocks = nn.ModuleList(nn.Sequential(unit(2**n), unit(2**n)) for n in range(6))

    def forward(self, x: Tensor) -> Tensor:
        x = x.mT.contiguous()
        for block in self.blocks:
            x = (x + block(x)).relu()
        return x.mT


class PlainBlstm(nn.Module):
    """Two layers: (batch, frames, width) to (batch, frames, 2 x width). Padding leaks into the backward direction."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(width, width, 2, batch_first=True, bidirectional=True)

    def forward(self, x: Tensor) -> Tensor:
        return self.lstm(x)[0]


class PlainNetwork(nn.Module):
    """Two dense layers, a stack, a read-out and the post-filter."""

    def __init__(self, in_dim: int, width: int, stack: nn.Module, read_out: nn.Linear) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(in_dim, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), stack, read_out
        )
        self.kernel = torch.tensor(lowpass_kernel(10), dtype=torch.float32).repeat(read_out.out_features, 1, 1)

    def forward(self, x: Tensor) -> Tensor:
        held = nn.functional.pad(self.layers(x).mT, (TAPS // 2, TAPS // 2), mode="replicate")
        return nn.functional.conv1d(held, self.kernel, groups=len(self.kernel)).mT


def tcn(in_dim: int, out_dim: int, width: int, dropout: float = 0.2) -> PlainNetwork:
    return PlainNetwork(in_dim, width, PlainTcn(width, dropout), nn.Linear(width, out_dim))


def blstm(in_dim: int, out_dim: int, width: int = 512) -> PlainNetwork:
    return PlainNetwork(in_dim, width, PlainBlstm(width), nn.Linear(2 * width, out_dim))


def adam(network: nn.Module) -> torch.optim.Optimizer:
    return torch.optim.Adam(network.parameters(), lr=1e-3, weight_decay=1e-3)


def batch_loss(network: nn.Module, batch: Sequence[Example]) -> Tensor:
    """Half of RMSE less half of PCC, averaged over utterances and channels."""
    predicted = network(pad_sequence([torch.as_tensor(features) for features, _ in batch], batch_first=True))
    target = pad_sequence([torch.as_tensor(targets) for _, targets in batch], batch_first=True, padding_value=np.nan)
    mask, target = target.isfinite(), target.nan_to_num()

    def mean(values: Tensor) -> Tensor:
        return (values * mask).sum(dim=1, keepdim=True) / mask.sum(dim=1, keepdim=True).clamp(min=1)

    rmse = (mean((predicted - target).square()) + 1e-10).sqrt()
    p, t = predicted - mean(predicted), target - mean(target)
    pcc = mean(p * t) / ((mean(p * p) + 1e-6) * (mean(t * t) + 1e-6)).sqrt()
    return (rmse - pcc).mean() / 2


def train_epoch(
    network: nn.Module, optimizer: torch.optim.Optimizer, examples: Sequence[Example], batch_size: int = 16
) -> float:
    """One pass in a random order, drawn from torch's global generator. Returns the mean loss."""
    network.train()
    total = 0.0
    for indices in torch.randperm(len(examples)).split(batch_size):
        loss = batch_loss(network, [examples[index] for index in indices.tolist()])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.item() * len(indices)
    return total / len(examples)


@torch.no_grad()
def validate(network: nn.Module, examples: Sequence[Example], batch_size: int = 16) -> float:
    """The mean loss, without dropout."""
    network.eval()
    batches = [examples[first : first + batch_size] for first in range(0, len(examples), batch_size)]
    return sum(batch_loss(network, batch).item() * len(batch) for batch in batches) / len(examples)

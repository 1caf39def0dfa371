"""Random numbers for a network, from a generator that is not the whole process's."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

# torch's functions that layers and their initialisers draw from, and that can be given a generator
DRAWING: set[object] = {torch.rand, torch.randn, torch.randint, torch.randperm, torch.normal, torch.bernoulli}
DRAWING |= {Tensor.random_, Tensor.uniform_, Tensor.normal_, Tensor.bernoulli_}
DRAWING |= {nn.init.uniform_, nn.init.normal_, nn.init.kaiming_uniform_}


class OwnRandomness(TorchFunctionMode):
    """Inside the block, this thread draws from a generator of its own, started as by `torch.manual_seed(seed)`.

    Saving and restoring torch's generator would not do: another thread may be drawing from it meanwhile.
    """

    def __init__(self, seed: int = 0, device: torch.device | str = "cpu") -> None:
        super().__init__()
        self.generator = torch.Generator(device).manual_seed(seed)

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if func is nn.functional.dropout and kwargs["training"] and 0 < kwargs["p"] < 1:
            (x,), kept = args, 1 - kwargs["p"]
            return x * torch.empty_like(x).bernoulli_(kept, generator=self.generator).div_(kept)
        if func in DRAWING and kwargs.get("generator") is None:
            kwargs = kwargs | {"generator": self.generator}
        return func(*args, **kwargs)

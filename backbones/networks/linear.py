"""A linear layer for dense or sparse rows."""

import torch
from torch import Tensor, nn

from propagation.graph import Features
from propagation.sparse import Csr


def compute_dtype(device: torch.device) -> torch.dtype:
    """The type in which matrix products run: autocast's, where that is on."""
    active = torch.is_autocast_enabled(device.type)
    return torch.get_autocast_dtype(device.type) if active else torch.float32


def uniform(fan_in: int, *shape: int) -> nn.Parameter:
    """torch's default start for weights and biases: uniform in ±1/√fan_in."""
    bound = max(fan_in, 1) ** -0.5
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


def affine(x: Features, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """x @ weight + bias, with `weight` as [in, out] so that sparse rows read whole rows of it."""
    if isinstance(x, Csr):
        return x @ weight if bias is None else x @ weight + bias
    return x @ weight if bias is None else torch.addmm(bias, x, weight)


class Linear(nn.Module):
    def __init__(self, width_in: int, width_out: int, bias: bool = True) -> None:
        super().__init__()
        self.weight = uniform(width_in, width_in, width_out)
        self.bias = uniform(width_in, width_out) if bias else None

    def forward(self, x: Features) -> Tensor:
        return affine(x, self.weight, self.bias)

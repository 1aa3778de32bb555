"""A linear layer for dense or sparse rows."""

import torch
from torch import Tensor, nn

from propagation.affine import affine
from propagation.graph import Features


def uniform(fan_in: int, *shape: int) -> nn.Parameter:
    """torch's default start for weights and biases: uniform in ±1/√fan_in."""
    bound = max(fan_in, 1) ** -0.5
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


class Linear(nn.Module):
    def __init__(self, width_in: int, width_out: int, bias: bool = True) -> None:
        super().__init__()
        self.weight = uniform(width_in, width_in, width_out)
        self.bias = uniform(width_in, width_out) if bias else None

    def forward(self, x: Features) -> Tensor:
        return affine(x, self.weight, self.bias)

"""The multi-layer perceptron of MLP, Correct & Smooth, GRAND+ and their rivals."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal, cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from backbones.networks.dropout import dropout, relu_dropout
from backbones.networks.linear import Linear
from propagation.graph import Features, dense
from propagation.lanes import empty

Norm = Literal["none", "layer", "batch"]

CPU_ROWS = 4096


@dataclass(frozen=True)
class Hidden:
    """Where a network's last hidden layer shows: in these modules' rows, side by side."""

    inputs_of: Sequence[nn.Module] = ()
    outputs_of: Sequence[nn.Module] = ()
    activation: Callable[[Tensor], Tensor] = torch.relu_
    """What follows the modules of `outputs_of`."""


def chunks(
    count: int, device: torch.device, only: Tensor | None = None, cpu_rows: int = CPU_ROWS
) -> Iterator[Any]:
    """Ranges of rows that fit a processor's cache, or keep a GPU busy. Or pieces of `only`."""
    size = cpu_rows if device.type == "cpu" else 262_144
    if only is not None:
        return iter(only.split(size))
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def by_chunks(
    rows: Callable[[Any], Tensor],
    count: int,
    device: torch.device,
    only: Tensor | None = None,
    cpu_rows: int = CPU_ROWS,
) -> Tensor:
    """The stacked results of `rows` over all chunks, with no second copy of the whole."""
    out = torch.empty(0)
    for chunk in chunks(count, device, only, cpu_rows):
        part = rows(chunk)
        if not len(out):
            shape = count, part.shape[1]
            # NumPy asks the system for huge pages, which are quicker to fill and to gather from.
            out = empty(*shape, part.dtype) if part.is_cpu else part.new_empty(shape)
        out[chunk] = part
    return out


class BatchNorm(nn.BatchNorm1d):
    """Uses the running statistics on a batch too small to have its own."""

    real_rows: Tensor | None = None
    """How many rows of a padded batch count. `counting` sets it."""

    def forward(self, x: Tensor) -> Tensor:
        if self.training and self.real_rows is not None:
            return self._padded(x.float(), self.real_rows)
        if len(x) > 1:
            return super().forward(x)
        return F.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias)

    def _padded(self, x: Tensor, count: Tensor) -> Tensor:
        running: Any = self.running_mean, self.running_var, self.num_batches_tracked
        real, enough = torch.arange(len(x), device=x.device)[:, None] < count, count > 1
        mean = x.where(real, 0).sum(0) / count.clamp(min=1)
        centred = x - mean.where(enough, running[0])
        squares = centred.where(real, 0).square().sum(0)
        variance = (squares / count.clamp(min=1)).where(enough, running[1])
        with torch.no_grad():
            rate = enough * cast(float, self.momentum)
            running[0].lerp_(mean, rate)
            running[1].lerp_(squares / (count - 1).clamp(min=1), rate)
            running[2].add_(enough)
        return torch.addcmul(self.bias, centred, self.weight * (variance + self.eps).rsqrt())


@contextmanager
def counting(module: nn.Module, real_rows: Tensor | None) -> Iterator[None]:
    """In this block, the module's batch norms take their statistics from so many first rows."""
    parts = () if real_rows is None else module.modules()
    batch_norms = [part for part in parts if isinstance(part, BatchNorm)]
    for norm in batch_norms:
        norm.real_rows = real_rows
    try:
        yield
    finally:
        for norm in batch_norms:
            norm.real_rows = None


class NodeNorm(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x / (x.norm(dim=1, keepdim=True) + 1e-12)


def norms(width: int, norm: Norm, node_norm: bool = False) -> nn.Sequential:
    layers: list[nn.Module] = [NodeNorm()] if node_norm else []
    if norm != "none":
        layers.append(nn.LayerNorm(width) if norm == "layer" else BatchNorm(width))
    return nn.Sequential(*layers)


class Perceptron(nn.Module):
    """Blocks of ReLU, node norm, norm, dropout and linear.

    The first block has no ReLU, and has the norms only with `input_norm`.
    """

    def __init__(
        self,
        widths: Sequence[int],
        dropout: float,
        *,
        input_dropout: float = 0,
        norm: Norm = "none",
        node_norm: bool = False,
        input_norm: bool = False,
        bias: bool = True,
    ) -> None:
        super().__init__()
        self.dropout, self.input_dropout = dropout, input_dropout
        self.input_norm = norms(widths[0], norm, node_norm) if input_norm else nn.Sequential()
        self.first = Linear(widths[0], widths[1], bias)
        self.norms = nn.ModuleList(norms(width, norm, node_norm) for width in widths[1:-1])
        self.linears = nn.ModuleList(Linear(*pair, bias) for pair in pairwise(widths[1:]))

    def forward(self, x: Features) -> Tensor:
        if self.input_norm:
            x = self.input_norm(dense(x))
        return self.after_first(self.first(dropout(x, self.input_dropout, self.training)))

    def after_first(self, x: Tensor) -> Tensor:
        """The rest of the network, from the first linear layer's output."""
        for norm, linear in zip(self.norms, self.linears, strict=True):
            if norm:
                x = linear(dropout(norm(x.relu_()), self.dropout, self.training))
            else:
                x = linear(relu_dropout(x, self.dropout, self.training, own_grad=True))
        return x

    def hidden_layer(self) -> Hidden:
        return Hidden(inputs_of=list(self.linears)[-1:])

    def infer(self, x: Features) -> Tensor:
        return by_chunks(lambda chunk: self(x[chunk]), len(x), x.device)

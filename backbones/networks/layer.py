"""What the stack asks of a graph layer. The layers themselves are in `backbones.layers`."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, cast

import torch
from torch import Tensor, nn

from backbones.networks.linear import Linear
from propagation.affine import affine
from propagation.errors import InputError
from propagation.graph import Features, Graph
from propagation.products import scale_rows
from propagation.sampling.blocks import Block, add_self_loops
from propagation.sparse import Csr


@dataclass(frozen=True)
class Place:
    """A layer's place in its network. A layer's class takes this, and then its own settings."""

    graph: Graph
    width_in: int
    width_out: int
    _: KW_ONLY
    hidden: int
    """The network's width, for a layer with a perceptron inside."""
    residual: bool = False
    self_loops: bool = False
    sparse: bool = False
    """Whether its input is a `Csr`."""
    gives_logits: bool = False


class Layer(nn.Module):
    """A subclass defines `edges` and `convolve`, and calls `add_skip` after its own parameters.

    The stack reports its layer's `name` and flags as its own; `Network` explains them.
    """

    name: str
    local = reads_means = takes_padding = takes_padded_blocks = True
    self_loops = False

    relational = False
    """Whether it tells the graph's relations apart."""

    shares_gradients = False
    """Whether its backward pass may hand one gradient tensor to several of its operands."""

    presums = False
    """Whether it begins with a sum of its input that has nothing learned, and defines `summed`."""

    def add_skip(self, place: Place) -> None:
        self.skip: Any = Linear(place.width_in, place.width_out) if place.residual else None

    def edges(self, graph: Graph, block: Block) -> Any:
        """The matrix that `convolve` takes, in the block's columns."""
        raise NotImplementedError

    def convolve(self, x: Features, edges: Csr) -> Tensor:
        """The outputs of the targets, which are the first rows of x."""
        raise NotImplementedError

    def forward(self, x: Features, edges: Any) -> Tensor:
        out = self.convolve(x, edges)
        if self.skip is None:
            return out
        if isinstance(x, Csr) and not out.is_cpu:  # Cutting sparse rows would wait for the GPU.
            return out + self.skip(x)[: len(edges)]
        return out + self.skip(x if len(x) == len(edges) else x[: len(edges)])

    def summed(self, x: Tensor, edges: Csr, own: Tensor | None) -> Tensor:
        """What `forward` takes, with no edges. The targets are x's rows `own`, or its first."""
        raise NotImplementedError

    def gathered(self, block: Block) -> tuple[Tensor, Any]:
        """The nodes that a block of its `edges` reads, and those edges over that list."""
        block = block.relabelled()
        return cast(Tensor, block.sources), block.edges

    def project(self, x: Features) -> Features:
        """What whole-graph inference stores of this layer's input."""
        return x

    def combine(self, stored: Features, block: Block) -> Tensor:
        """The outputs for a block of its `edges`, from the projected rows of the whole graph."""
        if self.presums and isinstance(stored, Tensor):
            return self(self.summed(stored, block.edges, block.targets), None)
        nodes, edges = self.gathered(block)
        return self(stored[nodes], edges)


class Projecting(Layer):
    """A layer that begins with the product x @ `weight`, and sums over the graph's edges and loops.

    Where that product is narrower than x, inference stores it and not x.
    """

    weight: nn.Parameter

    def __init__(self, place: Place, width: int) -> None:
        super().__init__()
        self.narrows = place.sparse or width < place.width_in

    def spread(self, sent: Tensor, edges: Csr) -> Tensor:
        """`convolve`, after that product."""
        raise NotImplementedError

    def edges(self, graph: Graph, block: Block) -> Csr:
        return add_self_loops(estimated_sums(graph, block), block.own)

    def project(self, x: Features) -> Features:
        if not self.narrows:
            return x
        sent = affine(x, self.weight)
        return sent if self.skip is None else torch.cat([sent, self.skip(x)], 1)

    def combine(self, stored: Features, block: Block) -> Tensor:
        if not self.narrows:
            return super().combine(stored, block)
        assert isinstance(stored, Tensor)
        nodes, edges = self.gathered(block)
        width = self.weight.shape[1]
        out = self.spread(stored[:, :width].index_select(0, nodes), edges)
        return out if self.skip is None else out + stored[block.targets, width:]


def head_width(place: Place, heads: int, key: str) -> int:
    """Attention heads share a hidden layer's width. Where they give logits, each gives all."""
    if place.gives_logits:
        return place.width_out
    if place.width_out % heads:
        raise InputError(f"backbone.hidden={place.width_out} must be a multiple of {key}={heads}.")
    return place.width_out // heads


def estimated_sums(graph: Graph, block: Block) -> Csr:
    """The block's means times the whole graph's degrees. On the whole graph, this is A.

    A sampled edge so stands in for those that were left out, and a sum over neighbours has the
    same size in a batch as at inference.
    """
    return scale_rows(
        block.edges, graph.adjacency.kept_totals[block.valid(block.targets, graph.num_nodes)]
    )

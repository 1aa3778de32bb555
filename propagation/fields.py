"""What a graph network reads in one step, and the part of Â that a few nodes depend on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, Self

import torch
from torch import Tensor

from propagation.graph import Features
from propagation.padding import Room, padded_rows, padded_tensor
from propagation.sampling.blocks import add_self_loops, relabel
from propagation.sampling.relations import Grouped
from propagation.sparse import Csr

SPARSE_BELOW = 0.15


@dataclass(frozen=True, eq=False)
class Field:
    """The input of every graph network: rows of features, and the edges of each layer.

    A layer's edges lead from its input rows to its output rows. They are a `Csr`, or `Grouped` for
    R-GCN. The first layer's are None if `features` holds the sums over them already.
    """

    features: Features
    edges: list[Any]
    learned: Tensor | None = None
    """Further input rows, after those of `features`, as rows of the network's own table."""
    order: Tensor | None = None
    """If set, the rows are taken in this order: a whole model's outputs, or padded inputs."""
    counts: Sequence[Tensor] | None = None
    """If it is padded, how many rows are real: of the input, and of each layer's output."""

    @property
    def sizes(self) -> list[int]:
        """The rows of the input, and of each layer's output."""
        first = len(self.features) + (0 if self.learned is None else len(self.learned))
        return [first, *(first if edges is None else len(edges) for edges in self.edges)]

    def padded(self, outputs: int, room: Room) -> Self:
        """With at least so many output rows. The caller adds `counts`."""
        wanted = [room(f"rows {depth}", size) for depth, size in enumerate(self.sizes)]
        # A layer's outputs are the first of its inputs, so it needs as many of those.
        rows = list(accumulate(wanted[::-1], max, initial=outputs))[:0:-1]
        layers: list[Any] = []
        for depth, edges in enumerate(self.edges):
            shape, name = (rows[depth + 1], rows[depth]), f"edges {depth}"
            if isinstance(edges, Grouped):
                edges = edges.padded(*shape, room, name)
            elif depth and edges is self.edges[depth - 1] and layers[-1].shape == shape:
                edges = layers[-1]
            elif edges is not None:
                edges = edges.padded(*shape, room(name, edges.nnz))
            layers.append(edges)
        if self.learned is None:
            return replace(self, features=padded_rows(self.features, rows[0], room), edges=layers)
        given, learned = len(self.features), len(self.learned)
        features = padded_rows(self.features, room("given", given), room)
        order = torch.arange(given + learned, device=self.learned.device)
        order[given:] += len(features) - given
        table_rows = padded_tensor(self.learned, room("learned", learned))
        return type(self)(features, layers, table_rows, padded_tensor(order, rows[0]))


def gcn_matrix(adjacency: Csr) -> Csr:
    """Â = D̃^-½ (A + I) D̃^-½."""
    looped = add_self_loops(adjacency, torch.arange(len(adjacency), device=adjacency.device))
    scale = looped.totals.float().rsqrt()
    values = looped.per_entry(scale).mul_(scale.index_select(0, looped.indices))
    return looped.with_values(values if looped.values is None else values.mul_(looped.values))


def receptive_field(matrix: Csr, features: Features, nodes: Tensor, depth: int) -> Field:
    """All that `depth` products with `matrix` read to give the rows `nodes`.

    Every layer's output nodes are the first of its input nodes, in the same order.
    """
    layers: list[Csr] = []
    while len(layers) < depth:
        nodes, edges = relabel(nodes, matrix[nodes])
        # Once the field stops growing, all earlier layers share one matrix.
        layers += [edges] * (depth - len(layers) if len(edges) == len(nodes) else 1)
    return Field(thinned(features[nodes]), layers[::-1])


def thinned(features: Features) -> Features:
    """Features that are mostly zeros, as a `Csr`: on every device, since masks depend on it."""
    if isinstance(features, Csr):
        return features
    if features.count_nonzero() >= SPARSE_BELOW * features.numel():
        return features
    import scipy.sparse

    return Csr.from_scipy(scipy.sparse.csr_array(features.cpu().numpy())).to(features.device)


def outputs_of(edges: Csr, x: Tensor) -> Tensor:
    """The rows of a layer's input `x` that belong to its output nodes."""
    # Even a slice of everything costs a copy in the backward pass.
    return x if len(x) == len(edges) else x[: len(edges)]

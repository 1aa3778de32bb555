"""The R-GCN layer: a node's own type's weight, plus one weight and one mean per relation.

With the two directions of an edge as the relations, it is Dir-GNN's SAGE (Rossi et al., 2023).
"""

from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any

import torch
from torch import Tensor

from backbones.networks.layer import Layer, Place
from backbones.networks.linear import uniform
from propagation.affine import affine
from propagation.graph import Features, Graph, dense
from propagation.products import mix_rows
from propagation.sampling.blocks import Block, compact
from propagation.sampling.relations import Grouped, grouped, weight_counts
from propagation.sparse import Padded


class RelationalLayer(Layer):
    name = "R-GCN"
    relational = True
    reads_means = takes_padded_blocks = False

    def __init__(self, place: Place) -> None:
        super().__init__()
        width_in, width_out = place.width_in, place.width_out
        types, relations = weight_counts(place.graph)
        self.weight = uniform(width_in, types + relations, width_in, width_out)
        self.bias = uniform(width_in, types, width_out)
        self.skip = uniform(width_in, width_in, width_out) if place.residual else None
        self.with_loops = place.self_loops

    def edges(self, graph: Graph, block: Block) -> Grouped:
        return grouped(block, graph, self.with_loops)

    def gathered(self, block: Block) -> tuple[Tensor, Grouped]:
        """The nodes ascend, so those with features come first."""
        edges: Any = block.edges
        nodes, means = compact(edges.means)
        return nodes, replace(edges, means=means)

    def forward(self, x: Features, edges: Grouped) -> Tensor:
        # The size of a sparse product depends on the values, so a padded batch cannot have one.
        means = mix_rows(edges.means, dense(x) if isinstance(x, Padded) else x)
        if isinstance(means, Tensor):
            groups: list[Features] = list(means.split(edges.sizes))
        else:
            groups = [means[a:b] for a, b in pairwise(accumulate(edges.sizes, initial=0))]
        weights, types = list(self.weight), len(self.bias)
        if self.skip is not None:  # A linear map of the input adds to a node's own weight.
            weights[:types] = [own + self.skip for own in weights[:types]]
        biases = [*self.bias, *[None] * (len(weights) - types)]
        parts = torch.cat([affine(*args) for args in zip(groups, weights, biases, strict=True)])
        return edges.sums @ parts

    def combine(self, stored: Features, block: Block) -> Tensor:
        return self(stored, block.edges)

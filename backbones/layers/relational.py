"""The R-GCN layer: a node's own type's weight, plus one weight and one mean per relation."""

from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any

import torch
from torch import Tensor

from backbones.networks.layer import Layer, Place
from backbones.networks.linear import affine, uniform
from propagation.errors import InputError
from propagation.graph import Features, Graph, dense
from propagation.products import mix_rows
from propagation.sampling.blocks import Block, compact
from propagation.sampling.relations import Grouped, by_relation
from propagation.sparse import Padded


class RelationalLayer(Layer):
    name = "R-GCN"
    reads_means = takes_padded_blocks = False

    def __init__(self, place: Place) -> None:
        super().__init__()
        types, width_in, width_out = place.graph.types, place.width_in, place.width_out
        assert types
        if place.residual or place.self_loops:
            raise InputError(
                "R-GCN has neither backbone.residual nor backbone.self_loops. Set both to false."
            )
        self.weight = uniform(width_in, len(types.names) + types.num_relations, width_in, width_out)
        self.bias = uniform(width_in, len(types.names), width_out)

    def edges(self, graph: Graph, block: Block) -> Grouped:
        assert graph.types
        return by_relation(block, graph.types)

    def gathered(self, block: Block) -> tuple[Tensor, Grouped]:
        """The nodes ascend, so those with features come first."""
        grouped: Any = block.edges
        nodes, means = compact(grouped.means)
        return nodes, replace(grouped, means=means)

    def forward(self, x: Features, edges: Grouped) -> Tensor:
        # The size of a sparse product depends on the values, so a padded batch cannot have one.
        means = mix_rows(edges.means, dense(x) if isinstance(x, Padded) else x)
        if isinstance(means, Tensor):
            groups: list[Features] = list(means.split(edges.sizes))
        else:
            groups = [means[a:b] for a, b in pairwise(accumulate(edges.sizes, initial=0))]
        biases = [*self.bias, *[None] * (len(self.weight) - len(self.bias))]
        parts = torch.cat([affine(*args) for args in zip(groups, self.weight, biases, strict=True)])
        return edges.sums @ parts

    def combine(self, stored: Features, block: Block) -> Tensor:
        return self(stored, block.edges)

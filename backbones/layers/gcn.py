"""The GCN layer (Kipf and Welling, 2017): H' = Â H W + b, with the whole graph's degrees in Â."""

from typing import Any

import torch
from torch import Tensor, nn

from backbones.networks.layer import Place, Projecting, estimated_sums
from backbones.networks.linear import uniform
from propagation.affine import affine
from propagation.graph import Features, Graph
from propagation.products import beside_neighbors, scale_rows
from propagation.sampling.blocks import Block, add_self_loops
from propagation.sparse import Csr, Spread


class GCNLayer(Projecting):
    name = "layer=gcn"
    presums = True

    def __init__(self, place: Place) -> None:
        super().__init__(place, place.width_out)
        self.weight = uniform(place.width_in, place.width_in, place.width_out)
        self.bias = uniform(place.width_in, place.width_out)
        nn.init.xavier_uniform_(self.weight)
        nn.init.zeros_(self.bias)
        self.add_skip(place)

    def edges(self, graph: Graph, block: Block) -> Csr:
        degrees, size = graph.adjacency.kept_totals, graph.num_nodes
        here = degrees[block.valid(block.targets, size)] + 1
        there = degrees if block.sources is None else degrees[block.valid(block.sources, size)]

        def rescaled(values: Tensor, by_row: Spread, by_column: Spread) -> Tensor:
            return (by_row(here) / (by_column(there) + 1)).sqrt_() * values

        # With degrees d that count the loop, 1 / √(dᵢ dⱼ) is √(dᵢ / dⱼ) / dᵢ. A loop has 1 / dᵢ.
        sums = estimated_sums(graph, block).revalued(rescaled)
        return scale_rows(add_self_loops(sums, block.own), 1 / here)

    def convolve(self, x: Features, edges: Csr) -> Tensor:
        if isinstance(x, Csr) or x.shape[1] > self.weight.shape[1]:
            return self.spread(affine(x, self.weight), edges)
        return affine(edges @ x, self.weight, self.bias)

    def spread(self, sent: Tensor, edges: Csr) -> Tensor:
        return edges @ sent + self.bias

    def combine(self, stored: Any, block: Block) -> Tensor:
        if self.narrows and self.skip is None:  # The sum reads the stored rows in place.
            return self.spread(stored, block.edges)
        return super().combine(stored, block)

    def summed(self, x: Tensor, edges: Csr, own: Tensor | None) -> Tensor:
        return edges @ x if self.skip is None else beside_neighbors(x, edges, own)

    def forward(self, x: Any, edges: Csr | None) -> Tensor:
        """With no edges, x holds what `summed` gave."""
        if edges is not None:
            return super().forward(x, edges)
        if self.skip is None:
            return affine(x, self.weight, self.bias)
        assert self.skip.bias is not None
        return affine(x, torch.cat([self.skip.weight, self.weight]), self.skip.bias + self.bias)

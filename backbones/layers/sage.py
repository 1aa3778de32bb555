"""The SAGE layer: h'ᵢ = W₂ hᵢ + W₁ · mean of the neighbours' h + b."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from backbones.networks.layer import Layer, Place
from backbones.networks.linear import uniform
from propagation.affine import affine, affine_beside, compute_dtype
from propagation.graph import Features, Graph
from propagation.products import beside_neighbors
from propagation.sampling.blocks import Block
from propagation.sparse import Csr


class SageLayer(Layer):
    """`weight[0]` acts on a node itself and `weight[1]` on its neighbours."""

    name = "layer=sage"
    presums = True

    def __init__(self, place: Place) -> None:
        super().__init__()
        width_in, width_out = place.width_in, place.width_out
        self.weight = uniform(width_in, 2, width_in, width_out)
        self.bias = uniform(width_in, width_out)
        self.skip = uniform(width_in, width_in, width_out) if place.residual else None
        self.narrows, self.self_loops = place.sparse or width_out < width_in, place.self_loops

    def edges(self, graph: Graph, block: Block) -> Csr:
        return (block.with_loops() if self.self_loops else block).edges

    def summed(self, x: Tensor, edges: Csr, own: Tensor | None) -> Tensor:
        return beside_neighbors(x, edges, own, compute_dtype(x.device))

    def weights(self) -> Tensor:
        if self.skip is None:
            return self.weight
        # A linear map of the input adds to the node's own weight, so it costs no product.
        return torch.stack([self.weight[0] + self.skip, self.weight[1]])

    def forward(self, x: Features, edges: Csr | None) -> Tensor:
        """The targets are x's first rows. With no edges, x comes from `summed`."""
        weight = self.weights().flatten(0, 1)
        if edges is None:
            return affine(x, weight, self.bias)
        if isinstance(x, Tensor):
            return affine_beside(x, edges, None, weight, self.bias)
        if x.device.type != "cpu":  # Cutting sparse rows, as below, would wait for the GPU.
            roots, sent = (x @ torch.cat(list(self.weights()), 1)).chunk(2, dim=1)
            return roots[: len(edges)] + edges @ sent + self.bias
        # Sparse rows are transformed first, in one product, since their mean is far denser.
        shifted = replace(x, indices=x.indices + x.num_cols, num_cols=2 * x.num_cols)
        roots, sent = (Csr.stack([x[: len(edges)], shifted]) @ weight).split([len(edges), len(x)])
        return roots + edges @ sent + self.bias

    def project(self, x: Features) -> Features:
        """What whole-graph inference stores of this layer's input: its narrower form."""
        return affine(x, torch.cat(list(self.weights()), 1)) if self.narrows else x

    def combine(self, stored: Any, block: Block) -> Tensor:
        edges = block.edges
        if not self.narrows:
            weight = self.weights().flatten(0, 1)
            return affine_beside(stored, edges, block.targets, weight, self.bias)
        # Row 2i is what node i keeps, and row 2i + 1 what it sends.
        halves = stored.view(-1, len(self.bias))
        sent = replace(edges, indices=2 * edges.indices, num_cols=len(halves) - 1)
        return (sent @ halves[1:]).add_(halves[2 * block.targets]).add_(self.bias)

"""SIGN (Frasca et al., 2020): a linear layer on each of X, SX, S²X, ..., then one on them all."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from backbones.base import Batch, Change
from backbones.networks.dropout import relu_dropout
from backbones.networks.linear import Linear
from backbones.networks.perceptron import by_chunks
from backbones.rowwise import Rowwise
from propagation.affine import affine
from propagation.bounds import Count, DropRate, Natural
from propagation.diffusion import Diffusion, feature_hops
from propagation.masked_labels import Masked
from propagation.padding import Room, padded_rows, padded_tensor
from propagation.sparse import Csr

Rows = list[Tensor] | tuple[Csr, Diffusion, Tensor]
"""Each hop's features, or the sparse X, S and the nodes wanted."""


class Inception(nn.Module):
    def __init__(self, widths: tuple[int, int, int], hops: int, dropout: float) -> None:
        super().__init__()
        features, hidden, classes = widths
        self.dropout = dropout
        self.branches: Any = nn.ModuleList(Linear(features, hidden) for _ in range(hops + 1))
        self.head = Linear(hidden * (hops + 1), classes)

    def hidden(self, rows: Rows) -> Iterator[Tensor]:
        """Each hop's layer, before its ReLU."""
        if isinstance(rows, list):
            return (branch(x) for branch, x in zip(self.branches, rows, strict=True))
        return (self._diffused(hop, *rows) for hop in range(len(self.branches)))

    def forward(self, rows: Rows) -> Tensor:
        # The head is applied piece by piece, which saves joining the widest tensors of the run.
        pieces = self.head.weight.chunk(len(self.branches))
        logits = [
            affine(relu_dropout(x, self.dropout, self.training, own_grad=True), piece)
            for x, piece in zip(self.hidden(rows), pieces, strict=True)
        ]
        assert self.head.bias is not None
        return torch.stack(logits).sum(0) + self.head.bias

    def _diffused(self, hop: int, features: Csr, diffuse: Diffusion, nodes: Tensor) -> Tensor:
        x = features @ self.branches[hop].weight
        for _ in range(hop):
            x = diffuse(x)
        return x.index_select(0, nodes) + self.branches[hop].bias


class SIGN(Rowwise):
    """Hops of wide sparse features would be dense, so there Sᵏ(XW) replaces the equal (SᵏX)W."""

    hops: Natural = 2
    hidden: Count = 128
    """The width of each hop's layer."""
    dropout: DropRate = 0.5

    capturable = True
    masks_labels = True
    takes_weights = True

    def build(self) -> None:
        self.graph = graph = self.graph.among_targets()
        features, branches = graph.features, self.hops + 1
        width = self.hidden if isinstance(features, Csr) else graph.num_features
        graph.require_memory(
            self.hops * graph.num_nodes * width
            + branches * (self.batch_rows * (width + self.hidden))
            + branches * 4 * graph.num_features * self.hidden,
            "its hops, its weights and one batch",
            "Lower backbone.hops or backbone.hidden, or set backbone.batch_size.",
        )
        self.diffuse = Diffusion(graph.adjacency, 0.5)
        self.inputs = [] if isinstance(features, Csr) else feature_hops(graph, features, self.hops)
        self._label_hops: tuple[Masked | None, list[Tensor]] = None, []
        widths = (graph.num_features, self.hidden, graph.num_classes)
        self.network = Inception(widths, self.hops, self.dropout)

    def rows(self, nodes: Tensor | slice) -> Any:
        if self.inputs:
            return [hop[nodes] for hop in self.inputs]
        return self.graph.features, self.diffuse, nodes

    def masked_rows(self, masked: Masked, nodes: Tensor) -> Any:
        count = self.graph.num_nodes
        if not self.inputs:
            return masked.features[:count], self.diffuse, nodes
        if self._label_hops[0] is not masked:
            self._label_hops = masked, self.diffuse.hops(masked.columns[:count], self.hops)
        rows = self.rows(nodes)
        for row, labels in zip(rows, self._label_hops[1], strict=True):
            row[:, -labels.shape[1] :] = labels[nodes]
        return rows

    def padded_inputs(self, inputs: Any, rows: int, room: Room) -> Any:
        if self.inputs:
            return super().padded_inputs(inputs, rows, room)
        features, diffuse, nodes = inputs
        return padded_rows(features, len(features), room), diffuse, padded_tensor(nodes, rows)

    def with_features(self, batch: Batch, change: Change) -> Batch:
        rows = batch.inputs
        changed = list(map(change, rows)) if self.inputs else (change(rows[0]), *rows[1:])
        return replace(batch, inputs=changed)

    def predict(self, nodes: Tensor) -> Tensor:
        return super().predict(nodes) if self.inputs else self.network(self.rows(nodes))

    def infer(self) -> Tensor:
        if self.inputs:
            return super().infer()
        return self.predict(torch.arange(self.graph.num_nodes, device=self.graph.device))

    def embeddings(self) -> Tensor:
        nodes = torch.arange(self.graph.num_nodes, device=self.graph.device)

        def hidden(rows: slice) -> Tensor:
            return torch.cat([*self.network.hidden(self.rows(nodes[rows]))], 1).relu_()

        # Sparse features are diffused over the whole graph for any rows, so they take one pass.
        return by_chunks(hidden, len(nodes), nodes.device) if self.inputs else hidden(slice(None))

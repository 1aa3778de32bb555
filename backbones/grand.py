"""GRAND (Feng et al., 2020): full-batch random propagation with a consistency loss."""

from functools import cached_property
from typing import Annotated, Any

import torch
from annotated_types import Interval
from torch import Tensor
from torch.nn import functional as F

from backbones.base import Backbone, Batch, Output
from backbones.consistency import consistency_loss
from backbones.networks.dropout import dropout
from backbones.networks.perceptron import Perceptron
from propagation.affine import affine
from propagation.bounds import Count, DropRate, Natural, NonNegative
from propagation.fields import gcn_matrix
from propagation.graph import Features, dense
from propagation.sparse import Csr

CACHED_FLOATS = 2**18


class Grand(Backbone):
    order: Natural = 4
    """N."""
    views: Count = 2
    """M."""
    drop_node: DropRate = 0.5
    """δ."""
    hidden: Count = 32
    input_dropout: DropRate = 0.0
    dropout: DropRate = 0.5
    batch_norm: bool = False
    consistency: NonNegative = 1.0
    """λ."""
    sharpening: Annotated[float, Interval(gt=0, le=1)] = 0.5
    """τ."""

    multi_label = False
    takes_weights = True

    def build(self) -> None:
        self.graph = graph = self.graph.among_targets()
        # With nothing between them, propagation commutes with the first layer.
        self.transforms_first = not (self.batch_norm or self.input_dropout)
        inputs = 0 if self.transforms_first else (2 + self.batch_norm) * self.views + 2
        per_node = inputs * graph.num_features + 5 * self.views * (self.hidden + graph.num_classes)
        graph.require_memory(
            graph.num_nodes * per_node
            + 4 * (graph.num_features * self.hidden + graph.adjacency.nnz),
            "all its views of the whole graph",
            "Lower backbone.views or backbone.hidden, or use backbone=grand_plus.",
        )
        self.matrix = gcn_matrix(graph.adjacency)
        self.network = Perceptron(
            [graph.num_features, self.hidden, graph.num_classes],
            self.dropout,
            norm="batch" if self.batch_norm else "none",
            input_norm=self.batch_norm,
        )
        self.columns: list[Any] = [graph.features]
        if not self.transforms_first:
            # A few columns at a time stay in the processor's cache through all the hops.
            # Each part has its own dropout mask, so a GPU splits them in the same way.
            width = max(CACHED_FLOATS // graph.num_nodes // 32, 1) * 32
            parts = dense(graph.features).split(width, dim=1)
            self.columns = [part.contiguous() for part in parts]

    def batch(self, epoch: int, index: int) -> Batch:
        return Batch(self.graph.train, (self.matrix, self.columns))

    def forward(self, batch: Batch, step: int) -> Output:
        matrix, columns = batch.inputs
        kept = torch.rand(self.views, len(matrix), 1).to(matrix.device) >= self.drop_node
        logits = self.logits(matrix, columns, kept.float())
        loss = consistency_loss(logits, self.sharpening, 0, "l2", "confident")
        return Output(logits.index_select(1, batch.nodes), {"consistency": self.consistency * loss})

    def logits(self, matrix: Csr, columns: list[Any], kept: Tensor) -> Tensor:
        """[views, nodes, classes], from the [views, nodes, 1] factors of the feature rows."""
        first, shares = self.network.first, kept / (self.order + 1)
        assert first.bias is not None
        if self.transforms_first:
            x = affine(columns[0], first.weight).float()[:, None] * shares.transpose(0, 1)
            views = self._hops(matrix, x.flatten(1)).view(x.shape).unbind(1)
        else:
            views = tuple(self._first_layer(matrix, columns, share) for share in shares)
        # Each view has batch statistics of its own.
        return torch.stack([self.network.after_first(x + first.bias) for x in views])

    def _hops(self, matrix: Csr, x: Tensor) -> Tensor:
        """x + Âx + ... + Âᴺx."""
        total = x
        for _ in range(self.order):
            total = (matrix @ total).add_(x)
        return total

    def _first_layer(self, matrix: Csr, columns: list[Tensor], share: Tensor) -> Tensor:
        total, start = share.new_zeros(len(share), self.hidden), 0
        weights = self.network.first.weight.split(columns[0].shape[1])
        for part, weight in zip(columns, weights, strict=True):
            x = self._hops(matrix, part * share)
            if self.batch_norm:
                norm, span = self.network.input_norm[0], slice(start, start + len(weight))
                state: Any = (norm.running_mean, norm.running_var, norm.weight, norm.bias)
                mean, variance, scale, shift = (vector[span] for vector in state)
                x = F.batch_norm(x, mean, variance, scale, shift, self.training)
            total = total.add_(affine(dropout(x, self.input_dropout, self.training), weight))
            start += len(weight)
        return total

    @cached_property
    def _expected(self) -> Features:
        """The mean of a view's propagated features, which is what evaluation reads."""
        x = self._hops(self.matrix, dense(self.graph.features))
        return x * ((1 - self.drop_node) / (self.order + 1))

    def predict(self, nodes: Tensor) -> Tensor:
        if self.transforms_first:
            return super().predict(nodes)
        return self.network.infer(self._expected[nodes])

    def infer(self) -> Tensor:
        if not self.transforms_first:
            return self.network.infer(self._expected)
        kept = torch.full((1, 1, 1), 1 - self.drop_node, device=self.graph.device)
        return self.logits(self.matrix, self.columns, kept)[0]

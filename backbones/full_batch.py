"""The base of methods that write their own products with Â, such as APPNP and GCNII."""

from functools import cached_property

import torch
from torch import Tensor

from backbones.base import Backbone, Batch, Output
from propagation.fields import Field, gcn_matrix, receptive_field

REMEDY = "Make the network smaller, or use a backbone that samples, such as graphsaint."


class FullBatch(Backbone):
    """One step per epoch, on all training nodes. Rows that lead to no loss are never computed.

    A subclass's `build` calls `prepare` before it creates parameters, and it defines `logits`.
    """

    _floats = 0, 0, 0
    """From `prepare`: the values held in any case, and in training for each row and each edge."""

    def logits(self, field: Field) -> Tensor:
        raise NotImplementedError

    def prepare(self, depth: int, width: int, kept: int, per_edge: int = 0) -> None:
        """Set up `depth` products with Â, or refuse if they cannot fit.

        `width` is that of the widest layer. Training keeps `kept` values for each row of each
        layer, and `per_edge` for each of its edges.
        """
        self.graph = graph = self.graph.among_targets()
        entries = graph.adjacency.nnz + graph.num_nodes
        whole = width * (4 * graph.num_features + 3 * graph.num_nodes) + (4 + per_edge) * entries
        graph.require_memory(whole, "its weights and exact inference", REMEDY)
        self.depth, self.matrix = depth, gcn_matrix(graph.adjacency)
        self._floats = whole, kept, per_edge
        if kept:
            self._require_memory(self._training.inputs, "one full batch")

    def _require_memory(self, field: Field, purpose: str) -> None:
        whole, kept, per_edge = self._floats
        if not kept:
            return
        layers = sum(kept * edges.num_cols + per_edge * edges.nnz for edges in field.edges)
        # The features are there twice, for dropout, and each matrix has its transpose.
        stored = sum(part.nbytes for part in {field.features, *field.edges}) / 2
        self.graph.require_memory(whole + layers + stored, purpose, REMEDY)

    def field(self, nodes: Tensor) -> Field:
        return receptive_field(self.matrix, self.graph.features, nodes, self.depth)

    @cached_property
    def _training(self) -> Batch:
        return Batch(self.graph.train, self.field(self.graph.train))

    def batch(self, epoch: int, index: int) -> Batch:
        return self._every_node if self.with_unlabelled else self._training

    @cached_property
    def _every_node(self) -> Batch:
        rows = torch.cat([self.graph.train, self.graph.unlabelled])
        field = self.field(rows)
        self._require_memory(field, "one full batch with the unlabelled nodes")
        return self.batch_for(rows, field)

    def forward(self, batch: Batch, step: int) -> Output:
        return Output(self.logits(batch.inputs)[None])

    def predict(self, nodes: Tensor) -> Tensor:
        return self.logits(self.remembered(nodes, self.field))

    def infer(self) -> Tensor:
        return self.logits(Field(self.graph.features, [self.matrix] * self.depth))

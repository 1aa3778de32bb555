"""FastGCN (Chen et al., 2018): Â ReLU(Â X W) W', with the outer product sampled by importance."""

import torch
from torch import Tensor

from backbones.base import Batch
from backbones.full_batch import FullBatch
from backbones.networks.perceptron import Perceptron
from propagation.bounds import Count, DropRate
from propagation.fields import Field
from propagation.products import mix_rows, row_sums
from propagation.random import below, key_of
from propagation.sampling.blocks import compact
from propagation.sampling.epochs import Shuffled
from propagation.sparse import Csr

RESOLUTION = 2**30


class FastGCN(FullBatch):
    """As in the authors' code the inner product is exact, and so is evaluation."""

    hidden: Count = 128
    dropout: DropRate = 0.0
    batch_size: Count = 256
    samples: Count = 2048
    """t, the nodes drawn for a batch."""

    capturable = True
    takes_weights = True

    def build(self) -> None:
        self.prepare(1, self.hidden, 0)
        graph, matrix = self.graph, self.matrix
        # Â is symmetric, so these are the norms of its columns.
        self.importance = row_sums(matrix.with_values(matrix.weights.square())).sqrt()
        self.shuffled = Shuffled(graph.train, self.batch_size, self.seed)
        widths = [graph.num_features, self.hidden, graph.num_classes]
        self.network = Perceptron(widths, self.dropout, bias=False)

    def batch(self, epoch: int, index: int) -> Batch:
        nodes, key = self.shuffled.batch(epoch, index), key_of(self.seed, "columns", epoch, index)
        rows = sample_columns(self.matrix[nodes], self.importance, self.samples, key)
        return Batch(nodes, self._field_of(rows))

    def field(self, nodes: Tensor) -> Field:
        return self._field_of(self.matrix[nodes])

    def _field_of(self, rows: Csr) -> Field:
        columns, edges = compact(rows)
        return Field(mix_rows(self.matrix[columns], self.graph.features), [edges])

    def logits(self, field: Field) -> Tensor:
        return field.edges[0] @ self.network(field.features)

    def infer(self) -> Tensor:
        first = self.matrix @ self.network.first(self.graph.features)
        return self.matrix @ self.network.after_first(first)


def sample_columns(rows: Csr, importance: Tensor, draws: int, key: int) -> Csr:
    """An unbiased estimate of `rows` that has at most `draws` columns in use.

    They are drawn with replacement among the columns in use, from q ∝ `importance`, and each
    draw of column u adds that column divided by draws · q(u).
    """
    columns, local = compact(rows)
    law = importance[columns].double()
    law /= law.sum()
    points = (below(key, torch.arange(draws, device=rows.device), RESOLUTION) + 0.5) / RESOLUTION
    drawn = torch.searchsorted(law.cumsum(0)[:-1], points.double())
    factors = (drawn.bincount(minlength=len(law)) / (draws * law)).float()[local.indices]
    return rows.with_values(rows.weights * factors).keep(factors > 0)

"""FastGCN (Chen et al., 2018): Â ReLU(Â X W) W', with the outer product sampled by importance."""

from torch import Tensor

from backbones.base import Batch
from backbones.full_batch import FullBatch
from backbones.networks.perceptron import Perceptron
from propagation.bounds import Count, DropRate
from propagation.fields import Field
from propagation.products import mix_rows, row_sums
from propagation.random import key_of
from propagation.sampling.blocks import compact
from propagation.sampling.epochs import Shuffled
from propagation.sampling.importance import sample_columns
from propagation.sparse import Csr


class FastGCN(FullBatch):
    """As in the authors' code the inner product is exact, and so is evaluation."""

    hidden: Count = 128
    dropout: DropRate = 0.0
    batch_size: Count = 256
    samples: Count = 2048
    """t, the nodes drawn for a batch."""

    def build(self) -> None:
        self.prepare(1, self.hidden, 0)
        graph, matrix = self.graph, self.matrix
        # Â is symmetric, so these are the norms of its columns.
        self.importance = row_sums(matrix.with_values(matrix.weights.square())).sqrt()
        self.seeds = Shuffled(graph.train, self.batch_size, self.seed)
        widths = [graph.num_features, self.hidden, graph.num_classes]
        self.network = Perceptron(widths, self.dropout, bias=False)

    @property
    def batches_per_epoch(self) -> int:
        return len(self.seeds)

    def batch(self, epoch: int, index: int) -> Batch:
        nodes, key = self.seeds.batch(epoch, index), key_of(self.seed, "columns", epoch, index)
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

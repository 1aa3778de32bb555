"""PPRGo (Bojchevski et al., 2020): a perceptron's logits, summed over top-k PageRank rows."""

from typing import Annotated

from annotated_types import Interval
from torch import Tensor

from backbones.base import Batch
from backbones.full_batch import FullBatch
from backbones.networks.perceptron import Perceptron
from propagation.bounds import Count, DropRate, Natural, Positive
from propagation.diffusion import Diffusion
from propagation.fields import Field
from propagation.pagerank import pagerank_rows
from propagation.sampling.blocks import compact
from propagation.sampling.epochs import Shuffled
from propagation.sparse import Csr


class PPRGo(FullBatch):
    teleport: Annotated[float, Interval(gt=0, le=1)] = 0.25
    """α."""
    epsilon: Positive = 1e-4
    top_k: Count = 32
    layers: Count = 2
    hidden: Count = 32
    dropout: DropRate = 0.1
    batch_size: Count = 512
    inference_steps: Natural = 2
    """The steps of Z ← (1 − α) S Z + α H that replace the rows in the final pass."""

    capturable = True
    takes_weights = True

    def build(self) -> None:
        self.graph = graph = self.graph.among_targets()
        widths = [graph.num_features, *[self.hidden] * (self.layers - 1), graph.num_classes]
        graph.require_memory(
            4 * widths[0] * widths[1]
            + 4 * graph.num_nodes * graph.num_classes
            + 4 * min(self.top_k, graph.num_nodes) * (len(graph.train) + len(graph.valid)),
            "its weights, its PageRank rows and exact inference",
            "Lower backbone.hidden or backbone.top_k.",
        )
        self.rows = self._rows_of(graph.train)
        self.shuffled = Shuffled(graph.train, self.batch_size, self.seed)
        self.network = Perceptron(widths, self.dropout, input_dropout=self.dropout, bias=False)

    def batch(self, epoch: int, index: int) -> Batch:
        if len(self.shuffled) == 1:
            return super().batch(epoch, index)
        nodes = self.shuffled.batch(epoch, index)
        return Batch(nodes, self._field_of(self.rows[self.graph.train_slot[nodes]]))

    def field(self, nodes: Tensor) -> Field:
        return self._field_of(self.rows if nodes is self.graph.train else self._rows_of(nodes))

    def _rows_of(self, nodes: Tensor) -> Csr:
        return pagerank_rows(self.graph, nodes, self.teleport, self.epsilon, self.top_k)

    def _field_of(self, rows: Csr) -> Field:
        columns, edges = compact(rows)
        return Field(self.graph.features[columns], [edges])

    def logits(self, field: Field) -> Tensor:
        return field.edges[0] @ self.network(field.features)

    def infer(self) -> Tensor:
        diffuse = Diffusion(self.graph.adjacency, 0.5)
        z = own = self.network.infer(self.graph.features).float()
        for _ in range(self.inference_steps):
            z = diffuse(z).lerp_(own, self.teleport)
        return z

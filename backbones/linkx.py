"""LINKX (Lim et al., 2021): a perceptron on a node's row of the adjacency and on its features.

It equals PyG's `LINKX` with one layer for each of the two. That class holds a message for each
edge and needs the whole graph, where this one takes any batch of rows.
"""

from dataclasses import replace

from torch import Tensor, nn

from backbones.base import Batch, Change
from backbones.networks.linear import Linear
from backbones.networks.perceptron import Hidden, Perceptron
from backbones.rowwise import Rowwise
from propagation.bounds import Count, DropRate
from propagation.graph import Features, Graph


class Joined(nn.Module):
    def __init__(self, graph: Graph, hidden: int, layers: int, dropout: float) -> None:
        super().__init__()
        self.edges, self.features = (
            Linear(graph.num_nodes, hidden),
            Linear(graph.num_features, hidden),
        )
        self.after_edges, self.after_features = Linear(hidden, hidden), Linear(hidden, hidden)
        self.final = Perceptron([*[hidden] * layers, graph.num_classes], dropout, norm="batch")

    def forward(self, rows: list[Features]) -> Tensor:
        linked, own = self.edges(rows[0]), self.features(rows[1])
        return self.final(
            (linked + self.after_edges(linked) + own + self.after_features(own)).relu_()
        )

    def hidden_layer(self) -> Hidden:
        return Hidden(inputs_of=[[self.final.first, *self.final.linears][-1]])


class LINKX(Rowwise):
    """It learns a vector for each node, so it scores only its own graph."""

    layers: Count = 2
    """Of the perceptron that follows the sum."""
    hidden: Count = 64
    dropout: DropRate = 0.5

    capturable = True
    takes_weights = True

    def build(self) -> None:
        self.graph = graph = self.graph.among_targets()
        rows = 4 * (graph.num_nodes + graph.num_features) + (8 + 3 * self.layers) * self.batch_rows
        remedy = "Lower backbone.hidden, or set backbone.batch_size."
        graph.require_memory(rows * self.hidden, "its weights and one batch", remedy)
        self.network = Joined(graph, self.hidden, self.layers, self.dropout)

    def rows(self, nodes: Tensor | slice) -> list[Features]:
        return [self.graph.adjacency[nodes], self.graph.features[nodes]]

    def with_features(self, batch: Batch, change: Change) -> Batch:
        return replace(batch, inputs=[batch.inputs[0], change(batch.inputs[1])])

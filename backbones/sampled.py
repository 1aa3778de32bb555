"""What GraphSAGE, Cluster-GCN and GraphSAINT share: all but the choice of blocks."""

from typing import Literal

from torch import Tensor

from backbones.base import Backbone, Batch, Output
from backbones.networks.stack import Head, RelationalStack, SageStack
from propagation.bounds import Count, DropRate
from propagation.errors import InputError
from propagation.sampling.blocks import Block
from propagation.sampling.subgraphs import subgraph_blocks


class Sampled(Backbone):
    layers: Count = 2
    hidden: Count = 128
    dropout: DropRate = 0.5
    norm: Literal["none", "layer"] = "layer"
    """Batch statistics are not offered: they would change when rows without a loss are cut."""
    head: Head = "linear"
    """What gives the logits: the last layer, a linear map of it, or one of all layers joined."""
    stem: bool = False
    """A linear layer, norm, ReLU and dropout before the first graph layer."""
    residual: bool = False
    """Add a linear map of each layer's input to its output."""
    self_loops: bool = False
    """Count a node among its own neighbours."""

    def build(self) -> None:
        graph = self.graph
        if graph.types and (self.residual or self.self_loops):
            raise InputError(
                "R-GCN has neither backbone.residual nor backbone.self_loops. Set both to false."
            )
        stored = max(min(self.layers - 1 - (self.head == "none"), 2), 0) * self.hidden
        rows = graph.num_nodes * stored + graph.num_targets * graph.num_classes
        # Adam keeps four values for each parameter.
        learned = 2 * self.hidden * (graph.num_features + (self.layers - 1) * self.hidden)
        learned += (graph.num_nodes - len(graph.features)) * graph.num_features
        graph.require_memory(
            rows + 4 * learned, "its weights and exact inference", "Lower backbone.hidden."
        )
        self.network = (RelationalStack if graph.types else SageStack)(graph, self)

    def batch_of(self, blocks: list[Block], weights: Tensor | None = None) -> Batch:
        return Batch(blocks[-1].targets, self.network.inputs(self.graph, blocks), weights)

    def blocks_within(self, inside: Tensor) -> list[Block]:
        """The blocks of the training nodes in the subgraph that a mask of nodes induces."""
        seeds = self.graph.train[inside[self.graph.train]]
        return subgraph_blocks(self.graph.adjacency, inside, seeds, self.layers)

    def require_batch_memory(self, rows: float, remedy: str) -> None:
        """`rows` is about how many nodes the first layer of a batch computes."""
        dense = isinstance(self.graph.features, Tensor)
        width = 3 * self.hidden + 2 * self.graph.num_features * dense
        self.graph.require_memory(min(rows, self.graph.num_nodes) * width, "one batch", remedy)

    def forward(self, batch: Batch, step: int) -> Output:
        return Output(self.network(*batch.inputs)[None])

    def infer(self) -> Tensor:
        return self.network.infer(self.graph)

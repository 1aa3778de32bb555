"""The default network: graph layers of one kind, with norm, activation and dropout between them."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from backbones.networks.base import Network, Shape
from backbones.networks.dropout import dropout, relu_dropout
from backbones.networks.layer import Layer, Place
from backbones.networks.linear import Linear
from backbones.networks.perceptron import CPU_ROWS, Hidden, by_chunks, chunks, counting, norms
from propagation.affine import affine
from propagation.errors import InputError
from propagation.fields import Field
from propagation.graph import Features, Graph, dense
from propagation.sampling.blocks import Block
from propagation.sparse import Csr

CHUNK_FLOATS = 2**24
"""About the size of a chunk's widest matrix at inference on a CPU."""
OF_THE_LAYER = (
    "name",
    "local",
    "reads_means",
    "takes_padding",
    "takes_padded_blocks",
    "self_loops",
)


class Stack(Network):
    """Nodes of a type without features get trainable rows of the features' width."""

    def __init__(self, graph: Graph, shape: Shape) -> None:
        super().__init__()
        self.shape, hidden, depth = shape, shape.hidden, shape.layers
        activated = depth - (shape.head == "none")
        _require_memory(graph, shape, activated)
        self.stem = Linear(graph.num_features, hidden) if shape.stem else None
        self.stem_norm = norms(hidden, shape.norm if shape.stem else "none")
        self.layers: Any = nn.ModuleList(_layer(graph, shape, place) for place in range(depth))
        self.norms = nn.ModuleList(norms(hidden, shape.norm) for _ in range(activated))
        joined = hidden * (depth if shape.head == "concat" else 1)
        self.head = None if shape.head == "none" else Linear(joined, graph.num_classes)
        self.embedding = _learned_rows(graph)
        for flag in OF_THE_LAYER:
            setattr(self, flag, getattr(self.layers[0], flag))

    def inputs(self, graph: Graph, blocks: list[Block], presum: bool = True) -> Field:
        layer, features, first = self.layers[0], graph.features, blocks[0]
        # Layers that share a block share its matrix, and so its transpose.
        edges = {block: layer.edges(graph, block) for block in dict.fromkeys(blocks)}
        later, valid = (
            [edges[block] for block in blocks[1:]],
            partial(first.valid, size=graph.num_nodes),
        )
        presum &= layer.presums and self.stem is None and not self.shape.input_dropout
        nodes, learned, first_edges = first.targets, None, None
        if presum and isinstance(features, Tensor):
            if first.sources is None:  # The sum then reads the features in place.
                x: Features = layer.summed(features, edges[first], valid(nodes))
            else:
                x = layer.summed(features[valid(first.sources)], edges[first], None)
        else:
            nodes, first_edges = layer.gathered(first.with_edges(edges[first]))
            if self.embedding is not None:
                given = nodes < len(features)
                nodes, learned = nodes[given], nodes[~given] - len(features)
            x = features[valid(nodes)]
        counts = None
        if first.padded and self.shape.norm == "batch":
            lists = nodes, *(block.targets for block in blocks)
            counts = [(listed < graph.num_nodes).sum() for listed in lists]
        return Field(x, [first_edges, *later], learned, counts=counts)

    def forward(self, field: Field) -> Tensor:
        x: Any = field.features
        if self.embedding is not None and field.learned is not None:
            x = torch.cat([dense(x), self.embedding.index_select(0, field.learned)])
            x = x if field.order is None else x.index_select(0, field.order)
        counts: Any = field.counts or [None] * (len(self.layers) + 1)
        with counting(self.stem_norm, counts[0]):
            x = self.enter(dropout(x, self.shape.input_dropout, self.training))
        outputs = []
        for depth, layer in enumerate(self.layers):
            x = layer(x, field.edges[depth])
            with counting(self.norms, counts[depth + 1]):
                x = self.activate(depth, x)
            outputs.append(x)
        if self.shape.head == "concat":
            x = torch.cat([output[: len(x)] for output in outputs], 1)
        return x if self.head is None else self.head(x)

    def enter(self, x: Any) -> Any:
        return x if self.stem is None else self._activated(self.stem_norm(self.stem(x)), False)

    def activate(self, depth: int, x: Tensor) -> Tensor:
        if depth == len(self.norms):  # This layer gives the logits.
            return x
        return self._activated(self.norms[depth](x), not self.layers[0].shares_gradients)

    def _activated(self, x: Tensor, own_grad: bool) -> Any:
        if self.shape.activation == "elu":
            return dropout(F.elu(x), self.shape.dropout, self.training)
        return relu_dropout(x, self.shape.dropout, self.training, own_grad=own_grad)

    def hidden_layer(self) -> Hidden:
        before = [] if self.stem is None else [self.stem_norm]
        shown = list(self.norms) if self.shape.head == "concat" else [*before, *self.norms][-1:]
        return Hidden(outputs_of=shown, activation=getattr(F, f"{self.shape.activation}_"))

    def infer(self, graph: Graph, needed: Sequence[Tensor | None] = ()) -> Tensor:
        """A layer and a chunk at a time. Two layers' outputs are held at most.

        `needed` may list the rows that each layer must compute. The others' logits mean nothing.
        """
        if not self.local:
            edges = self._block(graph, slice(0, graph.num_nodes)).edges
            return self(Field(graph.features, [edges] * len(self.layers)))
        device, features, first = graph.device, graph.features, self.layers[0]
        if self.embedding is not None:
            features = torch.cat([dense(features), self.embedding])
        if self.stem is None:
            stored = first.project(features)
        else:
            stored = by_chunks(
                lambda rows: first.project(self.enter(features[rows])), len(features), device
            )
        logits = torch.zeros(graph.num_targets, graph.num_classes, device=device)
        last, needed = len(self.layers) - 1, needed or [None] * len(self.layers)

        def output(depth: int, stored: Features, rows: Any) -> Tensor:
            x = self.activate(depth, self.layers[depth].combine(stored, self._block(graph, rows)))
            if self.head is not None and (self.shape.head == "concat" or depth == last):
                weights = self.head.weight.split(x.shape[1])
                if isinstance(rows, Tensor) and graph.types:  # Those to classify come first.
                    rows = rows[rows < graph.num_targets]
                logits[rows] += affine(
                    x[: len(logits[rows])], weights[min(depth, len(weights) - 1)]
                )
            return x if depth == last else self.layers[depth + 1].project(x)

        # Longer chunks keep the threads busier. They fit where a layer holds no row for each edge.
        degree = graph.adjacency.nnz // graph.num_nodes
        widest = max(graph.num_features, self.shape.hidden, graph.num_classes, degree)
        size = max(CHUNK_FLOATS // widest, CPU_ROWS) if first.presums else CPU_ROWS
        for depth in range(last):
            stored = by_chunks(
                partial(output, depth, stored), graph.num_nodes, device, needed[depth], size
            )
        for rows in chunks(graph.num_targets, device, needed[last], size):
            x = output(last, stored, rows)
            if self.head is None:
                logits[rows] = x.float()
            elif self.head.bias is not None:
                logits[rows] += self.head.bias
        return logits

    def _block(self, graph: Graph, rows: slice | Tensor) -> Block:
        block = Block.whole(graph.adjacency, rows)
        return block.with_edges(self.layers[0].edges(graph, block))


def _layer(graph: Graph, shape: Shape, depth: int) -> Layer:
    reads_features = depth == 0 and not shape.stem
    gives_logits = shape.head == "none" and depth == shape.layers - 1
    place = Place(
        graph,
        graph.num_features if reads_features else shape.hidden,
        graph.num_classes if gives_logits else shape.hidden,
        hidden=shape.hidden,
        residual=shape.residual,
        self_loops=shape.self_loops,
        sparse=reads_features and isinstance(graph.features, Csr),
        gives_logits=gives_logits,
    )
    layer = shape.layer(place)
    if not isinstance(layer, Layer):
        raise InputError("layer._target_ is no Layer. Use layer=pyg layer.conv=MODULE.CLASS.")
    return layer


def _learned_rows(graph: Graph) -> nn.Parameter | None:
    offsets, featured = graph.types.offsets if graph.types else (), len(graph.features)
    sizes = [end - start for start, end in pairwise(offsets) if start >= featured]
    if not sizes:
        return None
    table = torch.empty(sum(sizes), graph.num_features)
    for rows in table.split(sizes):
        nn.init.xavier_uniform_(rows)
    return nn.Parameter(table)


def _require_memory(graph: Graph, shape: Shape, activated: int) -> None:
    stored = max(min(activated - 1, 2), 0) * shape.hidden
    rows = graph.num_nodes * stored + graph.num_targets * graph.num_classes
    learned = 2 * shape.hidden * (graph.num_features + (shape.layers - 1) * shape.hidden)
    learned += (graph.num_nodes - len(graph.features)) * graph.num_features
    # Adam keeps four values for each parameter.
    graph.require_memory(
        rows + 4 * learned, "its weights and exact inference", "Lower backbone.hidden."
    )

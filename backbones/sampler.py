"""A sampler picks nodes or edges. This pipeline makes them a batch for any network."""

from collections.abc import Callable
from dataclasses import fields, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn.modules.batchnorm import _BatchNorm

from backbones.base import Backbone, Batch, Output, Uncapturable
from backbones.layers.relational import RelationalLayer
from backbones.layers.sage import SageLayer
from backbones.networks.base import Activation, Head, MakeLayer, Network, Shape
from backbones.networks.perceptron import Norm
from backbones.networks.stack import Stack
from propagation.bounds import Count, DropRate
from propagation.errors import InputError
from propagation.fields import Field
from propagation.graph import Graph
from propagation.padding import Room
from propagation.random import key_of
from propagation.sampling.blocks import Block
from propagation.sampling.subgraphs import rows_behind, subgraph_blocks
from propagation.sparse import Csr

Picked = Any
"""Numbers, which may repeat, or a boolean mask, as a tensor or an array. None is all."""
Sample = tuple[Tensor, list[Block], Tensor | None]
"""The nodes that get logits, a block for each layer, and any weights of those nodes' losses."""

KEPT_FLOATS = 2**27
"""Up to this size, with a row for each edge, an evaluation keeps its batch for the next."""
FLAGS = ("capturable", "masks_labels", "takes_weights")
PIPELINE = ("build", "batch", "forward", "infer")


class Sampler(Backbone):
    """A subclass defines `nodes` or `edges`, and `batches_per_epoch`. This one picks everything."""

    layers: Count = 2
    hidden: Count = 128
    dropout: DropRate = 0.5
    input_dropout: DropRate = 0.0
    activation: Activation = "relu"
    norm: Norm = "layer"
    """With batch statistics, a subgraph's rows are all computed, even if they lead to no loss."""
    head: Head = "linear"
    """What gives the logits: the last layer, a linear map of it, or one of all layers joined."""
    stem: bool = False
    """A linear layer, norm, activation and dropout before the first graph layer."""
    residual: bool = False
    """Add a linear map of each layer's input to its output."""
    self_loops: bool = False
    """Count a node among its own neighbours."""
    decay: Literal["first", "all"] = "all"
    """The graph layers that `train.weight_decay` acts on."""
    layer: MakeLayer | None = None
    """What the config group `layer` chooses. None is SAGE, or R-GCN on a graph with relations."""
    make_network: Callable[[Graph, Shape], Network] | None = None
    """What the config group `network` chooses. None is the stack of layers."""

    capturable = True
    masks_labels = True
    takes_weights = True

    def __init_subclass__(cls) -> None:
        """The flags describe the pipeline, so a class that leaves it alone keeps them."""
        super().__init_subclass__()
        base = next(base for base in cls.__mro__[1:] if issubclass(base, Sampler))
        if all(getattr(cls, name) is getattr(base, name) for name in PIPELINE):
            for flag in FLAGS:
                setattr(cls, flag, vars(cls).get(flag, vars(base).get(flag, False)))

    def prepare(self) -> None:
        """Preprocess `self.graph` for the choice of batches."""

    def nodes(self, epoch: int, index: int, rng: np.random.Generator) -> Picked:
        """The nodes of a batch, which has all edges among them. Draw from `rng` alone."""
        return None

    def edges(self, epoch: int, index: int, rng: np.random.Generator) -> Picked:
        """The edges of a batch, as entries of `graph.adjacency`. Each counts in both directions.

        Unless `nodes` picks some too, the batch's nodes are the ends of these edges.
        """
        return None

    def build(self) -> None:
        self.network: Network = (self.make_network or Stack)(self.graph, self.shape())
        has_statistics = any(isinstance(part, _BatchNorm) for part in self.modules())
        self.prunes = self.network.local and not has_statistics
        self.picks_everything = False
        self.prepare()

    def shape(self) -> Shape:
        if self.layer and self.graph.types:
            raise InputError("A graph with several node types has R-GCN's layer. Use layer=sage.")
        keys = {key.name: getattr(self, key.name) for key in fields(Shape)}
        related = self.graph.types or self.graph.relations is not None
        keys["layer"] = self.layer or (RelationalLayer if related else SageLayer)
        return Shape(**keys)

    def batch(self, epoch: int, index: int) -> Batch:
        self.enter_epoch(epoch)
        sample = self.sample(epoch, index)
        if sample is not None:
            return self._batch_of(*sample)
        self.picks_everything = True
        return self._everything() if self.epoch_labels else self._fixed_batch

    def sample(self, epoch: int, index: int) -> Sample | None:
        """None is the whole graph. A sampler whose layers have different edges overrides this."""
        adjacency = self.graph.adjacency
        rng = np.random.default_rng(key_of(self.seed, "sampler", epoch, index))
        nodes, edges = self.nodes(epoch, index, rng), self.edges(epoch, index, rng)
        if nodes is None and edges is None:
            return None
        inside = None if nodes is None else self._mask(nodes, len(adjacency), "nodes")
        if edges is None:
            return *self.blocks_within(inside), None
        kept = self._mask(edges, adjacency.nnz, "edges")
        kept = kept | kept[self._reverse_entries]
        among, places = adjacency.keep(kept), kept.nonzero()[:, 0]
        seeds, blocks = self.blocks_within(among.degrees > 0 if inside is None else inside, among)
        moved = {block: replace(block, positions=places[block.positions]) for block in set(blocks)}
        return seeds, [moved[block] for block in blocks], None

    def blocks_within(
        self, inside: Any, adjacency: Csr | None = None
    ) -> tuple[Tensor, list[Block]]:
        """The scored nodes in the subgraph that a mask of nodes induces, and their blocks.

        If a regularizer asked, all the subgraph's unlabelled nodes follow them.
        """
        graph = self.graph
        adjacency = graph.adjacency if adjacency is None else adjacency
        seeds = self.scored_nodes(graph.train[inside[graph.train]])
        if self.with_unlabelled:
            seeds = torch.cat([seeds, graph.unlabelled[inside[graph.unlabelled]]])
        others = seeds[:0] if self.prunes else inside.index_fill(0, seeds, False).nonzero()[:, 0]
        return seeds, subgraph_blocks(adjacency, inside, torch.cat([seeds, others]), self.layers)

    def _mask(self, picked: Picked, size: int, method: str) -> Tensor:
        picked = torch.as_tensor(picked, device=self.graph.device).flatten()
        if picked.dtype == torch.bool and len(picked) == size:
            return picked
        is_whole = not (picked.is_floating_point() or picked.dtype == torch.bool)
        if len(picked) and not (is_whole and ((picked >= 0) & (picked < size)).all()):
            raise InputError(
                f"{type(self).__name__}.{method} must return whole numbers from 0 to {size - 1:,}, "
                f"or a mask of {size:,} booleans."
            )
        return picked.new_zeros(size, dtype=torch.bool).index_fill_(0, picked.long(), True)

    @cached_property
    def _reverse_entries(self) -> Tensor:
        """For each entry (i, j) of the adjacency, the place of (j, i)."""
        return self.graph.adjacency.indices.argsort(stable=True)

    @cached_property
    def _all_nodes(self) -> Tensor:
        return torch.ones(self.graph.num_nodes, dtype=torch.bool, device=self.graph.device)

    def _everything(self) -> Batch:
        seeds, blocks = self.blocks_within(self._all_nodes)
        # Each layer keeps three tensors of its rows, and a matrix with its transpose.
        floats = sum(3 * self.shape().hidden * len(block.edges) for block in blocks)
        floats += (
            sum(6 * block.edges.nnz for block in set(blocks)) + self.graph.features.nbytes // 2
        )
        remedy = "Make the network smaller, or use a backbone that samples, such as graphsaint."
        self.graph.require_memory(floats, "one full batch", remedy)
        return self._batch_of(seeds, blocks, None)

    @cached_property
    def _fixed_batch(self) -> Batch:
        return self._everything()

    def _batch_of(self, seeds: Tensor, blocks: list[Block], weights: Tensor | None) -> Batch:
        graph, masked = self.graph, self.epoch_labels
        graph = replace(graph, features=masked.features) if masked else graph
        return self.batch_for(seeds, self.network.inputs(graph, blocks), weights)

    def require_batch_memory(self, rows: float, remedy: str) -> None:
        """`rows` is about how many nodes the first layer of a batch computes."""
        dense = isinstance(self.graph.features, Tensor)
        width = 3 * self.hidden + 2 * self.graph.num_features * dense
        self.graph.require_memory(min(rows, self.graph.num_nodes) * width, "one batch", remedy)

    def padded_inputs(self, inputs: Any, rows: int, room: Room) -> Any:
        if not self.network.takes_padding:
            raise Uncapturable(f"the batches vary, and spare rows could reach {self.network.name}")
        return super().padded_inputs(inputs, rows, room)

    def forward(self, batch: Batch, step: int) -> Output:
        logits, wanted = self.network(batch.inputs), batch.num_outputs
        return Output((logits if len(logits) == wanted else logits[:wanted])[None])

    def infer(self) -> Tensor:
        return self.network.infer(self.graph)

    def predict(self, nodes: Tensor) -> Tensor:
        """Computes only the rows that these nodes depend on: as one batch, or else in chunks."""
        if not (isinstance(self.network, Stack) and self.network.local):
            return super().predict(nodes)
        needed = self.remembered(nodes, self._needed_for)
        if isinstance(needed, Field):
            return self.network(needed)
        return self.network.infer(self.graph, needed)[nodes]

    def _needed_for(self, nodes: Tensor) -> Field | list[Tensor | None]:
        graph, degrees = self.graph, self.graph.adjacency.degrees
        rows = rows_behind(graph.adjacency, nodes, self.layers)
        degrees = degrees if rows[0] is None else degrees[rows[0]]
        floats = int(degrees.sum()) * self.hidden + 2 * len(degrees) * graph.num_features
        if floats > KEPT_FLOATS and not self.picks_everything:
            return rows
        blocks = subgraph_blocks(graph.adjacency, self._all_nodes, nodes, self.layers)
        return self.network.inputs(graph, blocks)

    def parameter_groups(self) -> list[dict[str, Any]]:
        if self.decay == "all" or not isinstance(self.network, Stack):
            return super().parameter_groups()
        first = dict.fromkeys(self.network.layers[0].parameters())
        later = [value for value in self.parameters() if value not in first]
        return [{"params": list(first)}, {"params": later, "weight_decay": 0.0}]

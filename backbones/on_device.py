"""The three shipped samplers' batches, drawn inside a CUDA graph with no wait for the host.

They equal the ordinary batches, with spare rows after the real ones, and go to the same network.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional as F

from backbones.base import Batch, Uncapturable
from backbones.sampler import Sampler
from propagation.fields import Field
from propagation.graph import dense
from propagation.sampling import padded
from propagation.sampling.blocks import Block
from propagation.sparse import MAX_ENTRIES, Csr, Padded, listed


class OnDevice:
    """Its batches have at most so many `rows` and `entries`, over all their layers."""

    def __init__(self, sampler: Sampler, rows: int, entries: int) -> None:
        graph, network = sampler.graph, sampler.network
        sparse = isinstance(graph.features, Csr)
        if not network.takes_padded_blocks or entries > MAX_ENTRIES:
            raise Uncapturable
        if sparse and sampler.input_dropout:  # Its masks follow the stored entries.
            raise Uncapturable
        # Sparse features become dense: the first layer's product is the same, at a fixed size.
        copied = graph.num_nodes * graph.num_features if sparse or graph.masking else 0
        per_entry = 24 if sampler.layer else 8
        floats = copied + rows * (6 * sampler.hidden + 3 * graph.num_features) + per_entry * entries
        graph.require_memory(floats, "a batch at its largest possible size", "")
        features = dense(graph.features)
        self.features = features.clone() if graph.masking and not sparse else features
        self.sampler, self.graph = sampler, replace(graph, features=self.features)
        # An ordinary batch of sparse features is not summed before a regularizer changes them.
        self.presum = not (sparse and sampler.changes_features)
        self.scored_slot, self.epoch = graph.train_slot.clone(), -1
        """Each node's place among the training nodes, or -1 if it gets no loss in this epoch."""

    def enter_epoch(self, epoch: int) -> None:
        """Show that epoch's labels. It writes in place, since a CUDA graph holds addresses."""
        self.sampler.enter_epoch(epoch)
        if (masked := self.sampler.epoch_labels) and epoch != self.epoch:
            self.epoch = epoch
            self.scored_slot.copy_(torch.where(masked.hidden, self.graph.train_slot, -1))
            self.features[:, -masked.columns.shape[1] :] = masked.columns

    def around(self, seeds: Tensor, fanouts: Sequence[int], keys: Tensor) -> Batch:
        """GraphSAGE's batch. Of the `seeds`, those whose label is an input are left out."""
        graph, loops = self.graph, self.sampler.network.self_loops
        if graph.masking:
            places = listed(self._seed_slot()[seeds] >= 0, len(seeds))
            seeds = F.pad(seeds, (0, 1), value=graph.num_nodes)[places]
        field = self._field(padded.neighbor_blocks(graph.adjacency, seeds, fanouts, keys, loops))
        all_scored = not (graph.masking or self.sampler.with_unlabelled)
        return Batch(seeds, field) if all_scored else self._batch(seeds, field, None)

    def within(
        self,
        inside: Tensor,
        room: tuple[int, int, int],
        edge_weights: padded.EdgeWeights | None = None,
        losses: Tensor | None = None,
    ) -> Batch:
        """The batch of a mask's subgraph. `losses` weighs the loss of each node of the graph.

        `room` is for nodes, entries and training nodes. Every layer but the last computes all
        rows, and those that lead to no loss get no gradient.
        """
        sampler, adjacency, (size, entries, seeds) = self.sampler, self.graph.adjacency, room
        hops, loops = sampler.layers * sampler.prunes, sampler.network.self_loops
        nodes = padded.subgraph_nodes(adjacency, inside, self._seed_slot(), hops, size, entries)
        edges = padded.induced(adjacency, nodes, entries, loops, edge_weights)
        field = self._field([Block(nodes, edges, sources=nodes, looped=loops)] * sampler.layers)
        seeds = size if sampler.with_unlabelled else seeds
        if sampler.prunes and isinstance(field.edges[-1], Padded):
            field.edges[-1] = padded.first_rows(field.edges[-1], seeds)
        return self._batch(nodes[:seeds], field, losses)

    def _field(self, blocks: list[Block]) -> Field:
        return self.sampler.network.inputs(self.graph, blocks, self.presum)

    def _seed_slot(self) -> Tensor:
        """Orders the nodes that get logits: scored ones, then any unlabelled. The rest have -1."""
        if not self.sampler.with_unlabelled:
            return self.scored_slot
        return self.scored_slot.maximum(self._unlabelled_slot)

    @cached_property
    def _unlabelled_slot(self) -> Tensor:
        unlabelled = self.graph.train_slot < 0
        return torch.where(unlabelled, unlabelled.cumsum(0) + (len(self.graph.train) - 1), -1)

    def _batch(self, rows: Tensor, field: Field, losses: Tensor | None) -> Batch:
        graph = self.graph
        ids, exists = rows.clamp(max=graph.num_nodes - 1), rows < graph.num_nodes
        real = exists & (self.scored_slot[ids] >= 0)
        batch = Batch.padded(graph, ids, field, real, None if losses is None else losses[ids])
        if not self.sampler.with_unlabelled:
            return batch
        return replace(batch, unlabelled=ids, real_unlabelled=exists & (graph.train_slot[ids] < 0))

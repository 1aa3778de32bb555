"""Cluster-GCN (Chiang et al., 2019): a batch is the subgraph that a few parts induce."""

from typing import Literal

import numpy as np
import torch
from torch import Tensor

from backbones.base import Batch, Feed, scaled
from backbones.on_device import OnDevice
from backbones.sampler import Sampler
from propagation.bounds import Count
from propagation.errors import InputError
from propagation.sampling.clusters import Balanced, members_of, metis
from propagation.sampling.epochs import Shuffled
from propagation.sampling.subgraphs import membership


class ClusterGCN(Sampler):
    parts: Count | None = None
    """None gives parts of about 160 nodes, and between 8 and 15,000 of them."""
    batch_size: Count | None = None
    """Parts in a batch. None is an eighth of them, but at most about 20,000 nodes."""
    partition: Literal["metis", "metis_recursive", "random"] = "metis"
    """METIS runs once. A random partition is drawn anew every epoch."""
    balanced: bool = False
    """Group the parts so that each batch's class mix nears that of the training set."""

    def prepare(self) -> None:
        graph, nodes = self.graph, self.graph.num_nodes
        parts = self.parts or min(scaled(nodes / 160, 8, 15_000), nodes)
        if parts > nodes:
            raise InputError(f"backbone.parts={parts} exceeds the {nodes} nodes. Lower it.")
        if self.balanced and self.partition == "random":
            raise InputError("backbone.balanced needs fixed parts. Set backbone.partition=metis.")
        size = self.batch_size or scaled(min(parts / 8, 20_000 * parts / nodes), 1, parts)
        self.require_batch_memory(nodes * size / parts, "Lower backbone.batch_size.")
        if self.partition == "random":
            # Every node is a part of its own, and a batch takes its share of them.
            parts, size = nodes, -(-nodes * size // parts)
            assignment = torch.arange(nodes, device=graph.device)
        else:
            recursive = self.partition == "metis_recursive"
            assignment = graph.cached(
                "partition",
                {"parts": parts, "recursive": recursive},
                lambda: metis(graph.adjacency, parts, recursive=recursive),
            )
        self.assignment, self.members = assignment, members_of(assignment, parts)
        self.shuffled = Shuffled(torch.arange(parts, device=graph.device), size, self.seed)
        if self.balanced:
            labels, homes = graph.train_labels, assignment[graph.train]
            if graph.multi_label:
                slots, labels = labels.nonzero(as_tuple=True)
                homes = homes[slots]
            cells = homes * graph.num_classes + labels
            counts = cells.bincount(minlength=parts * graph.num_classes).view(parts, -1)
            self.shuffled = Balanced(counts, size, self.seed)

    def nodes(self, epoch: int, index: int, rng: np.random.Generator) -> Tensor | None:
        if len(self.shuffled) == 1:
            return None
        members = self.members[self.shuffled.batch(epoch, index)]
        return membership(self.graph.adjacency, members.indices.long())

    def device_feed(self) -> Feed | None:
        graph, parts = self.graph, len(self.members)
        if len(self.shuffled) == 1 and not graph.masking:
            return None  # Its one batch never changes.
        degrees = graph.adjacency.degrees.long()
        entries_of = degrees.new_zeros(parts).index_add_(0, self.assignment, degrees)
        seeds_of = self.assignment[graph.train].bincount(minlength=parts)
        size = min(self.shuffled.batch_size, parts)
        nodes, entries, seeds = (
            int(counts.topk(size).values.sum())
            for counts in (self.members.degrees, entries_of, seeds_of)
        )
        device = OnDevice(self, nodes * self.layers, entries + nodes)

        def draw(epoch: int, index: int) -> tuple[list[int], Tensor]:
            device.enter_epoch(epoch)
            return [], self.shuffled.batch(epoch, index)

        def batch(numbers: Tensor, chosen: Tensor) -> Batch:
            inside = membership(self.members, chosen)[self.assignment]
            return device.within(inside, (nodes, entries + nodes, seeds))

        return Feed(draw, batch)

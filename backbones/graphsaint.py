"""GraphSAINT (Zeng et al., 2020): a batch is the subgraph that random walks visit."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from backbones.base import Batch, Feed, scaled
from backbones.networks.base import Shape
from backbones.on_device import OnDevice
from backbones.sampler import Sample, Sampler
from propagation.bounds import Count, Fraction
from propagation.errors import InputError
from propagation.graph import Arrays
from propagation.random import Key, below, key_of
from propagation.sampling.subgraphs import membership
from propagation.sampling.walks import random_walks, saint_weights


class GraphSAINT(Sampler):
    batch_size: Count | None = None
    """Roots in a batch. None is a twelfth of the nodes, between 16 and 20,000."""
    walk_length: Count = 2
    batches: Count | None = None
    """Batches in an epoch. None makes the walks twice as long, in all, as there are nodes."""
    labelled_roots: Fraction = 0.0
    """The share of roots drawn among training nodes, for graphs with few labels."""
    normalize: bool = False
    """Reweight losses and edges by how often the sampler sees them."""
    coverage: Count = 50
    """About how many times each node is sampled in advance, to estimate those weights."""

    def shape(self) -> Shape:
        if self.normalize:  # Its weights of the edges are those of one mean over all of them.
            self.graph = replace(self.graph, relations=None)
        return super().shape()

    def prepare(self) -> None:
        graph = self.graph
        if self.normalize and (graph.types or self.self_loops):
            raise InputError(
                "backbone.normalize needs a homogeneous graph and backbone.self_loops=false."
            )
        self.roots = self.batch_size or scaled(graph.num_nodes / 12, 16, 20_000)
        visits = self.roots * (self.walk_length + 1)
        self.per_pass = graph.num_nodes / visits
        self.require_batch_memory(visits, "Lower backbone.batch_size.")
        if self.normalize and not self.network.reads_means:
            raise InputError(
                f"{self.network.name} cannot take GraphSAINT's weights of the edges. "
                "Set backbone.normalize=false, or use layer=sage, gcn, gat or gin."
            )
        if self.normalize:
            key = {
                "adjacency": graph.adjacency,
                "train": graph.train,
                "walks": [self.roots, self.walk_length, self.labelled_roots, self.coverage],
            }
            stored = graph.cache("saint", key, self._estimate_weights)
            self.node_weights = torch.from_numpy(stored["nodes"]).to(graph.device)
            self.edge_weights = torch.from_numpy(stored["edges"]).to(graph.device)

    @property
    def batches_per_epoch(self) -> int:
        return self.batches or max(round(2 * self.per_pass), 1)

    def nodes(self, epoch: int, index: int, rng: np.random.Generator) -> Tensor:
        return self.visited(stream_keys(self.seed, "walks", epoch, index))

    def sample(self, epoch: int, index: int) -> Sample | None:
        sample = super().sample(epoch, index)
        if sample is None or not self.normalize:
            return sample
        seeds, blocks, _ = sample
        blocks = [b.with_edges(b.edges.with_values(self.edge_weights[b.positions])) for b in blocks]
        return seeds, blocks, self.node_weights[seeds] / len(self.scored_nodes(self.graph.train))

    def visited(self, keys: Sequence[Key]) -> Tensor:
        """The mask of one batch's nodes, from its `stream_keys`."""
        graph, (walk_key, root_key, train_key) = self.graph, keys
        counters = torch.arange(self.roots, device=graph.device)
        roots = below(root_key, counters, graph.num_nodes)
        if labelled := round(self.labelled_roots * self.roots):
            roots[:labelled] = graph.train[below(train_key, counters[:labelled], len(graph.train))]
        walks = random_walks(graph.adjacency, roots, self.walk_length, walk_key)
        return membership(graph.adjacency, walks.flatten())

    def device_feed(self) -> Feed:
        graph = self.graph
        nodes = min(self.roots * (self.walk_length + 1), graph.num_nodes)
        entries = int(graph.adjacency.degrees.topk(nodes).values.sum()) + nodes
        device = OnDevice(self, nodes * self.layers, entries)
        edge_weights = losses = None
        if self.normalize:
            edge_weights = (
                self.edge_weights,
                graph.adjacency.with_values(self.edge_weights).T.weights,
            )
            shown = graph.masking.num_shown if graph.masking else 0
            losses = self.node_weights / (len(graph.train) - shown)

        def draw(epoch: int, index: int) -> tuple[list[int], None]:
            device.enter_epoch(epoch)
            return stream_keys(self.seed, "walks", epoch, index), None

        def batch(keys: Tensor, _: None) -> Batch:
            room = nodes, entries, min(nodes, len(graph.train))
            return device.within(self.visited(keys.unbind()), room, edge_weights, losses)

        return Feed(draw, batch)

    def _estimate_weights(self) -> Arrays:
        count = max(math.ceil(self.coverage * self.per_pass), self.coverage)
        samples = (self.visited(stream_keys("coverage", sample)) for sample in range(count))
        nodes, edges = saint_weights(self.graph.adjacency, samples)
        return {"nodes": nodes.cpu().numpy(), "edges": edges.cpu().numpy()}


def stream_keys(*address: int | str) -> list[int]:
    """A batch's keys: for the walks, for their roots, and for the roots among training nodes."""
    key = key_of(*address)
    return [key, key_of(key, "roots"), key_of(key, "train")]

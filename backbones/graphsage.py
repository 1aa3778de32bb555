"""GraphSAGE (Hamilton et al., 2017): batches of training nodes with sampled neighbourhoods."""

import math
from typing import Annotated

from annotated_types import Ge

from backbones.base import Batch, scaled
from backbones.sampled import Sampled
from propagation.bounds import Count
from propagation.errors import InputError
from propagation.random import key_of
from propagation.sampling.epochs import Shuffled
from propagation.sampling.neighbors import neighbor_blocks

Fanout = Annotated[int, Ge(-1)]


class GraphSAGE(Sampled):
    batch_size: Count | None = None
    """Seeds in a batch. None is a tenth of the training nodes, between 32 and 1,024."""
    fanouts: list[Fanout] | None = None
    """Neighbours per hop, from the seeds outwards; -1 is all. None is 15, 10, 5, 5, ..."""

    def build(self) -> None:
        graph = self.graph
        self.hops = self.fanouts or [15, 10, *[5] * self.layers][: self.layers]
        if len(self.hops) != self.layers:
            raise InputError(
                f"backbone.fanouts has {len(self.hops)} values and backbone.layers is "
                f"{self.layers}. Give one fan-out per layer, or backbone.fanouts=null."
            )
        size = self.batch_size or scaled(math.ceil(len(graph.train) / 10), 32, 1024)
        self.seeds = Shuffled(graph.train, size, self.seed)
        degree = graph.adjacency.nnz / graph.num_nodes
        reach = math.prod(1 + (degree if k < 0 else min(k, degree)) for k in self.hops[:-1])
        self.require_batch_memory(
            min(size, len(graph.train)) * reach, "Lower backbone.batch_size or backbone.fanouts."
        )
        super().build()

    @property
    def batches_per_epoch(self) -> int:
        return len(self.seeds)

    def batch(self, epoch: int, index: int) -> Batch:
        key = key_of(self.seed, "neighbors", epoch, index)
        seeds = self.seeds.batch(epoch, index)
        return self.batch_of(neighbor_blocks(self.graph.adjacency, seeds, self.hops, key))

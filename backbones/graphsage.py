"""GraphSAGE (Hamilton et al., 2017): batches of training nodes with sampled neighbourhoods."""

import math
from typing import Annotated

from annotated_types import Ge
from torch import Tensor

from backbones.base import Feed, scaled
from backbones.on_device import OnDevice
from backbones.sampler import Sample, Sampler
from propagation.bounds import Count
from propagation.errors import InputError
from propagation.random import key_of
from propagation.sampling.epochs import Shuffled
from propagation.sampling.neighbors import hop_keys, neighbor_blocks
from propagation.sampling.padded import MAX_FANOUT

Fanout = Annotated[int, Ge(-1)]


class GraphSAGE(Sampler):
    batch_size: Count | None = None
    """Seeds in a batch. None is a tenth of the training nodes, between 32 and 1,024."""
    fanouts: list[Fanout] | None = None
    """Neighbours per hop, from the seeds outwards; -1 is all. None is 15, 10, 5, 5, ..."""

    def prepare(self) -> None:
        graph = self.graph
        self.hops = self.fanouts or [15, 10, *[5] * self.layers][: self.layers]
        if len(self.hops) != self.layers:
            raise InputError(
                f"backbone.fanouts has {len(self.hops)} values and backbone.layers is "
                f"{self.layers}. Give one fan-out per layer, or backbone.fanouts=null."
            )
        size = self.batch_size or scaled(math.ceil(len(graph.train) / 10), 32, 1024)
        self.shuffled = Shuffled(graph.train, size, self.seed)
        degree = graph.adjacency.nnz / graph.num_nodes
        reach = math.prod(1 + (degree if k < 0 else min(k, degree)) for k in self.hops[:-1])
        self.require_batch_memory(
            min(size, len(graph.train)) * reach, "Lower backbone.batch_size or backbone.fanouts."
        )
        if not self.network.local:
            raise InputError(
                f"{self.network.name} reads more than a node's own edges, such as degrees or "
                "further hops, which sampled neighbours would change. "
                "Use backbone=cluster_gcn, graphsaint or full_batch."
            )

    def sample(self, epoch: int, index: int) -> Sample:
        seeds, key = self.seeds_of(self.shuffled, epoch, index), self._key(epoch, index)
        return seeds, neighbor_blocks(self.graph.adjacency, seeds, self.hops, key), None

    def _key(self, epoch: int, index: int) -> int:
        return key_of(self.seed, "neighbors", epoch, index)

    def device_feed(self) -> Feed | None:
        graph = self.graph
        # From the largest degree on, every fan-out takes all neighbours.
        most = int(graph.adjacency.degrees.max())
        hops = [most if fanout < 0 else min(fanout, most) for fanout in self.hops]
        if max(hops) > MAX_FANOUT:
            return None
        rows = min(self.shuffled.batch_size, len(graph.train)) * (1 + self.with_unlabelled)
        all_rows = entries = 0
        for fanout in hops:
            all_rows, entries = all_rows + rows, entries + rows * (fanout + 1)
            rows = min(rows * (1 + fanout + self.self_loops), graph.num_nodes)
        device = OnDevice(self, all_rows + rows * bool(self.stem or self.layer), entries)

        def draw(epoch: int, index: int) -> tuple[list[int], Tensor]:
            device.enter_epoch(epoch)
            seeds = self.seeds_of(self.shuffled, epoch, index, scored=False)
            return hop_keys(self._key(epoch, index), self.layers), seeds

        return Feed(draw, lambda keys, seeds: device.around(seeds, hops, keys))

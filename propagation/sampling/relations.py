"""A block's edges, regrouped by the weight that R-GCN applies to them."""

from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Self, cast

import torch
from torch import Tensor

from propagation.graph import Types
from propagation.padding import Room
from propagation.sampling.blocks import Block
from propagation.sparse import Csr, offsets_of


@dataclass(frozen=True, eq=False)
class Grouped:
    """`means` has a row for each weight and target: the node types first, then the relations.

    `sizes[w]` of those rows use weight w. Row i of `sums` lists the ones that belong to target i.
    """

    means: Csr
    sums: Csr
    sizes: list[int]

    def __len__(self) -> int:
        return len(self.sums)

    def padded(self, rows: int, columns: int, room: Room, name: str) -> Self:
        """Each weight's rows get spare ones after them."""
        sizes = [room(f"{name}, weight {w}", size) for w, size in enumerate(self.sizes)]
        starts, device = accumulate(sizes, initial=0), self.means.device
        ranges = zip(starts, self.sizes, strict=False)
        places = torch.cat([torch.arange(at, at + size, device=device) for at, size in ranges])
        degrees = self.means.indptr.new_zeros(sum(sizes)).index_copy_(0, places, self.means.degrees)
        means = replace(self.means, indptr=offsets_of(degrees))
        sums = replace(self.sums, indices=places.int()[self.sums.indices])
        return replace(
            self,
            means=means.padded(sum(sizes), columns, room(name, means.nnz)),
            sums=sums.padded(rows, sum(sizes), sum(sizes)),
            sizes=sizes,
        )


def by_relation(block: Block, types: Types) -> Grouped:
    own, positions = block.own, cast(Tensor, block.positions)
    count, device, num_types = len(own), own.device, len(types.names)
    bounds = torch.tensor(types.offsets[1:], device=device)
    node_types = torch.bucketize(block.targets, bounds, right=True)
    relations = types.relations.index_select(0, positions).int() + num_types
    # The rows are in order already, so a stable sort by weight orders by weight, then row.
    kinds, order = torch.cat([node_types.int(), relations]).sort(stable=True)
    rows = torch.cat([torch.arange(count, dtype=torch.int32, device=device), block.edges.row_ids()])
    pairs, degrees = (kinds.long() * count + rows[order]).unique_consecutive(return_counts=True)
    columns = torch.cat([own.int(), block.edges.indices])[order]
    edges = Csr(offsets_of(degrees), columns, None, block.edges.num_cols)
    sizes = (pairs // max(count, 1)).bincount(minlength=num_types + types.num_relations).tolist()
    one_each = torch.arange(len(pairs) + 1, dtype=torch.int32, device=device)
    owners = Csr(one_each, (pairs % max(count, 1)).int(), None, count)
    return Grouped(edges.with_values(edges.per_entry(1 / degrees)), owners.T, sizes)

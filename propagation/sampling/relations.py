"""A block's edges, regrouped by the weight that R-GCN applies to them."""

from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Self, cast

import torch
from torch import Tensor
from torch.nn import functional as F

from propagation.graph import Graph
from propagation.padding import Room
from propagation.products import row_means
from propagation.sampling.blocks import Block, add_self_loops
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


def weight_counts(graph: Graph) -> tuple[int, int]:
    """How many weights serve the node types, and how many the relations."""
    if graph.types:
        return len(graph.types.names), graph.types.num_relations
    return 1, cast(Csr, graph.relations).num_cols


def grouped(block: Block, graph: Graph, self_loops: bool = False) -> Grouped:
    """With `self_loops`, a target joins each of its means, with weight 1."""
    own, positions = block.own, cast(Tensor | slice, block.positions)
    count, device, (num_types, num_relations) = len(own), own.device, weight_counts(graph)
    rows, columns, values = block.edges.row_ids(), block.edges.indices, None
    if graph.types:
        bounds = torch.tensor(graph.types.offsets[1:], device=device)
        node_types = torch.bucketize(block.targets, bounds, right=True).int()
        relations = graph.types.relations[positions].int()
    else:  # An edge may belong to several relations.
        listed = cast(Csr, graph.relations)[positions]
        node_types, relations = rows.new_zeros(count), listed.indices
        rows, columns, values = listed.per_entry(rows), listed.per_entry(columns), listed.values
    # The rows are in order already, so a stable sort by weight orders by weight, then row.
    kinds, order = torch.cat([node_types, relations + num_types]).sort(stable=True)
    rows = torch.cat([torch.arange(count, dtype=torch.int32, device=device), rows])
    pairs, degrees = (kinds.long() * count + rows[order]).unique_consecutive(return_counts=True)
    values = None if values is None else F.pad(values, (count, 0), value=1)[order]
    columns = torch.cat([own.int(), columns])[order]
    edges = Csr(offsets_of(degrees), columns, values, block.edges.num_cols)
    sizes = (pairs // max(count, 1)).bincount(minlength=num_types + num_relations).tolist()
    one_each = torch.arange(len(pairs) + 1, dtype=torch.int32, device=device)
    owners = Csr(one_each, (pairs % max(count, 1)).int(), None, count)
    if self_loops:
        edges = add_self_loops(edges, own[owners.indices])
    return Grouped(row_means(edges), owners.T, sizes)

"""Bipartite blocks, one per layer, and the relabelling that chains them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from propagation.forms import operation
from propagation.products import row_means
from propagation.sparse import Csr, Padded, listed, row_positions


@dataclass(frozen=True, eq=False)
class Block:
    """The edges that one layer aggregates over. Row i of `edges` serves node `targets[i]`.

    The values of `edges` are the weights of a mean. If it is `Padded`, so are the lists of nodes,
    with the number of nodes.
    """

    targets: Tensor
    edges: Csr
    positions: Tensor | slice | None = None
    """Where each entry lies in the graph's adjacency. A padded block does not say."""
    weights: Tensor | None = None
    """Each entry's weight in the graph, if the graph has weights and the block is not padded."""
    sources: Tensor | None = None
    """The node of each column, with the targets first. None if the columns are node ids."""
    looped: bool = False
    """Whether each target is among its own neighbours."""

    @classmethod
    def mean(cls, targets: Tensor, edges: Csr, positions: Tensor | slice) -> Block:
        """The block that averages over these entries of the adjacency, by their weights."""
        return cls(targets, row_means(edges), positions, edges.values)

    @classmethod
    def whole(cls, adjacency: Csr, nodes: slice | Tensor) -> Block:
        """Every edge of these nodes."""
        if isinstance(nodes, Tensor):
            indptr, positions = row_positions(adjacency, nodes)
            return cls.mean(nodes, adjacency.take(indptr, positions), positions)
        entries = slice(*adjacency.indptr[[nodes.start, nodes.stop]].tolist())
        targets = torch.arange(nodes.start, nodes.stop, device=adjacency.device)
        return cls.mean(targets, adjacency[nodes], entries)

    @property
    def padded(self) -> bool:
        return isinstance(self.edges, Padded)

    @property
    def own(self) -> Tensor:
        """Each target's own column."""
        if self.sources is None:
            return self.targets
        return torch.arange(len(self.targets), device=self.targets.device)

    def valid(self, nodes: Tensor, size: int) -> Tensor:
        """One of its lists of nodes, fit to index a table of `size` rows."""
        return nodes.clamp(max=size - 1) if self.padded else nodes

    def with_edges(self, edges: Csr) -> Block:
        return replace(self, edges=edges)

    def relabelled(self) -> Block:
        """With `sources`, so that it has no column that it does not read."""
        if self.sources is not None:
            return self
        sources, edges = (relabel_padded if self.padded else relabel)(self.targets, self.edges)
        return replace(self, edges=edges, sources=sources)

    def with_loops(self) -> Block:
        """The mean over each target's neighbours and itself."""
        if self.looped:
            return self
        sums = add_self_loops(self.edges.with_values(self.weights), self.own)
        return Block(self.targets, row_means(sums), None, sums.values, self.sources, looped=True)


@operation
def relabel(known: Tensor, edges: Csr) -> tuple[Tensor, Csr]:
    """The `known` nodes, then the other columns in ascending order; and `edges` over that list."""
    fresh = torch.zeros(edges.num_cols, dtype=torch.bool, device=known.device)
    fresh[edges.indices] = True
    fresh[known] = False
    nodes = torch.cat([known, fresh.nonzero()[:, 0]])
    slots = torch.empty(edges.num_cols, dtype=torch.int32, device=known.device)
    slots[nodes] = torch.arange(len(nodes), dtype=torch.int32, device=known.device)
    return nodes, Csr(edges.indptr, slots[edges.indices], edges.values, len(nodes))


def relabel_padded(known: Tensor, edges: Csr) -> tuple[Tensor, Csr]:
    """`relabel` at a fixed size. The list has room for a new node from every entry."""
    size, device = edges.num_cols, known.device
    room = min(len(known) + edges.nnz, size)
    # The table's last place absorbs the padding.
    fresh = torch.zeros(size + 1, dtype=torch.bool, device=device)
    fresh.index_fill_(0, edges.indices.long(), True).index_fill_(0, known, False)
    # Rolled to the right by the number of known nodes, the new ones start where those end.
    places = torch.arange(room, device=device) - (known < size).sum()
    new = listed(fresh[:size], room)[places.clamp(min=0)]
    nodes = torch.where(places < 0, F.pad(known, (0, room - len(known))), new)
    return nodes, Padded(edges.indptr, slots_of(nodes, size)[edges.indices], edges.values, room)


def slots_of(nodes: Tensor, size: int) -> Tensor:
    """[size + 1]: each node's place in the list. The others and the padding get `len(nodes)`."""
    places = torch.arange(len(nodes), dtype=torch.int32, device=nodes.device)
    slots = places.new_full((size + 1,), len(nodes))
    return slots.scatter_(0, nodes, torch.where(nodes < size, places, len(nodes)))


def compact(edges: Csr) -> tuple[Tensor, Csr]:
    """The columns in use, ascending, and `edges` over those alone."""
    return relabel(torch.empty(0, dtype=torch.int64, device=edges.device), edges)


@operation
def add_self_loops(edges: Csr, own: Tensor) -> Csr:
    """A + I: row i gains a last entry of weight 1, in column `own[i]`."""
    count = partial(torch.arange, dtype=torch.int32, device=edges.device)
    indptr, places = edges.indptr + count(len(edges) + 1), count(edges.nnz + len(edges))
    rows = torch.searchsorted(indptr[1:], places, right=True, out_int32=True)
    is_loop = places + 1 == F.pad(indptr[1:], (0, 1))[rows]
    # Each new entry's place among the old ones, with the loops after them.
    origins = torch.where(is_loop, edges.nnz + rows, places - rows)
    columns = torch.cat([edges.indices, own.int()])[origins]
    values = None if edges.values is None else F.pad(edges.values, (0, len(own)), value=1)[origins]
    if not isinstance(edges, Padded):
        return Csr(indptr, columns, values, edges.num_cols)
    back: Any = edges.transposed and add_self_loops(edges.transposed, own)
    return Padded(
        indptr, columns.where(rows < len(edges), edges.num_cols), values, edges.num_cols, back
    )

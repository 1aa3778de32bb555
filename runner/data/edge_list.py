"""The edges as their file lists them, and what they say beyond a two-way pattern."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from propagation.graph import Features, one_way, undirected
from propagation.sampling.subgraphs import membership
from propagation.sparse import Csr
from runner.data.raw import spread

# A list is in order if this share of its one-way edges is. A few may have been added by hand.
IN_ORDER, CHECKED_EDGES = 0.99, 2000


@dataclass(frozen=True, eq=False)
class EdgeList:
    """`ends` is [2, edges], without self loops. `adjacency` has the same edges, made two-way.

    `weights` are in the adjacency's unit. `columns` are those of `RawGraph.edge_columns`.
    """

    adjacency: Csr
    ends: np.ndarray
    weights: np.ndarray | None
    columns: Mapping[str, Features]

    def among(self, nodes: Tensor | None) -> Self:
        """Only the edges between two of these nodes, which keep their numbers. None is all."""
        if nodes is None:
            return self
        inside = membership(self.adjacency, nodes)
        kept = np.flatnonzero(inside.numpy()[self.ends].all(0))
        return type(self)(
            self.adjacency.keep(self.adjacency.per_entry(inside) & inside[self.adjacency.indices]),
            self.ends[:, kept],
            None if self.weights is None else self.weights[kept],
            {name: column[torch.from_numpy(kept)] for name, column in self.columns.items()},
        )

    def relations(self, directed: bool, kinds: str | None) -> list[Csr]:
        """A matrix for each value of the column `kinds`, or two: from sources and from targets."""
        if not (directed or kinds):
            return [self.adjacency]
        subsets: list[Any] = [slice(None)]
        if kinds:
            by_kind: Any = self.columns[kinds].T
            subsets = np.split(by_kind.indices.numpy(), by_kind.indptr[1:-1].numpy())
        count, matrices = len(self.adjacency), []
        for rows in subsets:
            sources, targets = self.ends[:, rows]
            weights = None if self.weights is None else self.weights[rows]
            if directed:
                forward = Csr.from_scipy(
                    one_way(sources, targets, count, weights), values=weights is not None
                )
                matrices += [replace(forward.T), replace(forward)]
            else:
                matrices.append(undirected(sources, targets, count, weights))
        return matrices

    def means(self, name: str, directed: bool) -> Tensor:
        """[nodes, width]: a column's mean over each node's edges, or NaN if it has none."""
        import scipy.sparse

        column, count, listed = self.columns[name], len(self.adjacency), self.ends.shape[1]
        values = column.to_scipy() if isinstance(column, Csr) else column.numpy()
        shape, starts = (count, listed), np.arange(listed + 1)
        sides = [scipy.sparse.csc_array((np.ones(listed), e, starts), shape) for e in self.ends]
        means = []
        for side in sides if directed else [sides[0] + sides[1]]:
            sums = side @ values
            sums = sums.toarray() if scipy.sparse.issparse(sums) else sums
            means.append(torch.from_numpy(sums) / torch.from_numpy(side.sum(1))[:, None])
        return torch.cat(means, 1).float()


def has_direction(edges: EdgeList, rows: np.ndarray, ids: Sequence[Any] | None) -> bool:
    """False if each edge is listed both ways, or always from its lower or its higher end.

    That order is the ids', and ids may be sorted by class. `rows` is `Dataset.rows`.
    """
    forward = one_way(edges.ends[0], edges.ends[1], len(rows), edges.weights)
    sources, targets = (forward > forward.T).nonzero()
    if not len(sources):
        return False
    # Sorted, so that the sample does not depend on how the nodes are stored.
    places = rows.argsort()
    pairs = np.sort(places[sources] * len(rows) + places[targets])
    pairs = np.transpose(np.divmod(spread(pairs, CHECKED_EDGES), len(rows))).tolist()
    names = [[_id_of(ids, node) for node in pair] for pair in pairs]
    for compared in (pairs, *([[*map(key, pair)] for pair in names] for key in ORDERS)):
        rising = np.mean([source < target for source, target in compared])
        if max(rising, 1 - rising) >= IN_ORDER:
            return False
    return True


def _id_of(ids: Sequence[Any] | None, node: int) -> str:
    name = node if ids is None else ids[node]
    return str(name[-1] if isinstance(name, tuple | list) else name)


def _by_number(name: str) -> list[Any]:
    """Sorts -2 before -1, and n2 before n10."""
    if re.fullmatch(r"-?\d+(\.\d+)?", name):
        return ["", Decimal(name)]
    parts = re.split(r"(\d+)", name)
    return [Decimal(part) if place % 2 else part for place, part in enumerate(parts)]


ORDERS: list[Any] = [_by_number, str, str.casefold]

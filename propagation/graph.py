"""The graph as a model may see it: with the training labels and no others."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from typing import Any

import numpy as np
import torch
from torch import Tensor

from propagation.errors import DROP_WEIGHTS, InputError
from propagation.memory import host_limit, require
from propagation.sparse import Csr, offsets_of, row_positions

Features = Tensor | Csr
Arrays = dict[str, np.ndarray]
Cache = Callable[[str, Mapping[str, Any], Callable[[], Arrays]], Arrays]
"""`cache(name, key, compute)`. The key's values are JSON values, arrays, tensors or `Csr`."""


def no_cache(name: str, key: Mapping[str, Any], compute: Callable[[], Arrays]) -> Arrays:
    return compute()


class NeedsNoWeights(InputError):
    """A method has met edge weights that it cannot use."""


@dataclass(frozen=True, eq=False)
class Types:
    """Node and edge types. Type t owns the ids from `offsets[t]` up to `offsets[t + 1]`.

    Type 0 is the one to classify. Types with features precede those without, so that the
    feature matrix holds the first rows only. `relations` (uint8) runs beside the adjacency's
    entries: row i, column j has the relation by which i hears from j.
    """

    names: tuple[str, ...]
    offsets: tuple[int, ...]
    relations: Tensor
    num_relations: int


@dataclass(frozen=True, eq=False)
class Graph:
    """`adjacency` is symmetric, with sorted rows and no self loops or duplicates.

    Its values, if it has any, are the edges' weights, which are positive. Where a method adds a
    self loop, that weighs 1, so the loader scales them to a mean of 1. With `types` there are none.

    Features are float32. Ids are int64, and `train_labels[i]` is the class of `train[i]`.
    With several labels a node, `train_labels` is a boolean [train, classes] matrix.
    """

    features: Features
    adjacency: Csr
    train: Tensor
    valid: Tensor
    test: Tensor
    train_labels: Tensor
    num_classes: int
    types: Types | None = None
    cache: Cache = no_cache
    masking: Masking | None = None
    """Set if the features hold the training labels, so that training must hide some of them."""
    relations: Csr | None = None
    """[entries of the adjacency, relations]: the direction and kinds of edges among nodes of one
    type. Entry (i, j) has the relations by which i hears from j, with their weights."""
    counted: bool = False
    """Whether the weights only count repeated edges, so that a method may do without them."""

    def __post_init__(self) -> None:
        # A copy that was given other edges cannot keep the relations of the old ones.
        if self.relations is not None and len(self.relations) != self.adjacency.nnz:
            object.__setattr__(self, "relations", None)

    @property
    def num_nodes(self) -> int:
        return len(self.adjacency)

    @property
    def num_targets(self) -> int:
        """How many nodes can have a class. They have the lowest ids."""
        return self.types.offsets[1] if self.types else self.num_nodes

    @property
    def num_features(self) -> int:
        return self.features.shape[1]

    @property
    def weighted(self) -> bool:
        return self.adjacency.values is not None

    @property
    def multi_label(self) -> bool:
        return self.train_labels.ndim == 2

    @property
    def positive_class(self) -> int | None:
        """Of two exclusive classes, the one with fewer training nodes. A tie gives the second."""
        if self.multi_label or self.num_classes != 2:
            return None
        return int(2 * self.train_labels.sum() <= len(self.train))

    @property
    def device(self) -> torch.device:
        return self.train.device

    @property
    def nbytes(self) -> int:
        return self.features.nbytes + self.adjacency.nbytes

    @cached_property
    def train_slot(self) -> Tensor:
        """[nodes]: each node's place in `train`, or -1."""
        slots = torch.full((self.num_nodes,), -1, device=self.device)
        slots[self.train] = torch.arange(len(self.train), device=self.device)
        return slots

    @cached_property
    def unlabelled(self) -> Tensor:
        """The nodes to classify that have no training label, validation and test ones included."""
        return (self.train_slot[: self.num_targets] < 0).nonzero()[:, 0]

    def require_memory(self, floats: float, purpose: str, remedy: str) -> None:
        """Raise `TooLarge` unless the graph and this many float32 values fit on its device."""
        on_host = self.train.is_cpu
        limit = (
            host_limit() if on_host else torch.cuda.get_device_properties(self.device).total_memory
        )
        require(self.nbytes + 4 * floats, limit, purpose, remedy)

    def require_one_label(self, method: str, remedy: str) -> None:
        if self.multi_label:
            raise InputError(
                f"{method} needs one label a node, and this graph has several. {remedy}"
            )

    def require_unweighted(self, method: str, remedy: str = "") -> None:
        if self.weighted:
            raise NeedsNoWeights(
                f"{method} cannot use this graph's edge weights. {DROP_WEIGHTS} {remedy}".strip()
            )

    def unweighted(self) -> Graph:
        relations = None if self.relations is None else self.relations.with_values(None)
        return replace(self, adjacency=self.adjacency.with_values(None), relations=relations)

    def by_relation(self) -> list[Csr]:
        """The adjacency's entries of each relation. Without `relations`, it is the only one."""
        if self.relations is None:
            return [self.adjacency]
        matrices = []
        for number in range(self.relations.num_cols):
            entries = self.relations.T[number : number + 1]
            indptr = torch.searchsorted(entries.indices, self.adjacency.indptr, out_int32=True)
            matrix = self.adjacency.take(indptr, entries.indices)
            matrices.append(matrix.with_values(entries.values))
        return matrices

    def one_hot(self) -> Tensor:
        """[train, classes]: 1 where a training node has the class, and 0 elsewhere."""
        if self.multi_label:
            return self.train_labels.float()
        rows = torch.zeros(len(self.train), self.num_classes, device=self.device)
        return rows.scatter_(1, self.train_labels[:, None], 1.0)

    def cached(self, name: str, key: Mapping[str, Any], compute: Callable[[], Tensor]) -> Tensor:
        """A tensor that depends on the edges and on `key`, on the graph's device."""

        @wraps(compute)  # The cache looks at the code of the function's module.
        def arrays() -> Arrays:
            return {"value": compute().cpu().numpy()}

        stored = self.cache(name, {"adjacency": self.adjacency, **key}, arrays)
        return torch.from_numpy(stored["value"]).to(self.device)

    def to(self, device: torch.device | str) -> Graph:
        tensors = ("features", "adjacency", "train", "valid", "test", "train_labels")
        types = self.types and replace(self.types, relations=self.types.relations.to(device))
        moved = {name: getattr(self, name).to(device) for name in tensors}
        relations = None if self.relations is None else self.relations.to(device)
        return replace(self, types=types, relations=relations, **moved)

    def subgraph(self, nodes: Tensor) -> Graph:
        """These nodes with the edges among them, where node `nodes[i]` gets the id i.

        With several node types, `nodes` must ascend. `valid` and `test` keep their order.
        """
        ids = torch.full((self.num_nodes,), -1, dtype=torch.int32, device=self.device)
        ids[nodes] = torch.arange(len(nodes), dtype=torch.int32, device=self.device)
        rows = self.adjacency[nodes]
        columns = ids[rows.indices]
        adjacency = replace(rows, indices=columns, num_cols=len(nodes)).keep(columns >= 0)
        types, relations = self.types, self.relations
        if types or relations is not None:
            entries = row_positions(self.adjacency, nodes)[1][columns >= 0]
        if types:
            offsets = offsets_of(ids >= 0)[list(types.offsets)].tolist()
            types = replace(types, offsets=tuple(offsets), relations=types.relations[entries])
        if relations is not None:
            relations = relations[entries[_cells(adjacency).argsort()]]
        slots = self.train_slot[nodes]
        valid, test = (ids[part].long() for part in (self.valid, self.test))
        return replace(
            self,
            features=self.features[nodes[nodes < len(self.features)]],
            # It is symmetric, so transposing only sorts the rows. The copy drops the unsorted one.
            adjacency=replace(adjacency.T),
            train=(slots >= 0).nonzero()[:, 0],
            train_labels=self.train_labels[slots[slots >= 0]],
            valid=valid[valid >= 0],
            test=test[test >= 0],
            types=types,
            relations=relations,
        )

    def among_targets(self, *, need_edges: bool = True) -> Graph:
        """The homogeneous graph among the nodes to classify. Their ids stay the same."""
        if self.types is None:
            return self
        rows = self.adjacency[: self.num_targets]
        adjacency = replace(rows.keep(rows.indices < self.num_targets), num_cols=self.num_targets)
        if need_edges and adjacency.nnz == 0:
            raise InputError(
                f"No edge joins two {self.types.names[0]} nodes, and this method sees no other "
                "node type. Use backbone=graphsage, cluster_gcn, graphsaint or mlp, with post=none."
            )
        features = self.features[: self.num_targets]
        return replace(self, features=features, adjacency=adjacency, types=None)


@dataclass(frozen=True, eq=False)
class Masking:
    """The settings of `propagation.masked_labels`. `source` is the graph before it had them."""

    source: Graph
    share: float
    steps: int

    @property
    def num_shown(self) -> int:
        return int(self.share * len(self.source.train))  # Rounding down leaves a node to score.


def undirected(sources: Any, targets: Any, num_nodes: int, weights: Any = None) -> Csr:
    """The adjacency of an edge list: both directions, without self loops or duplicates.

    The weights of one direction add up, and the edge gets the larger of its two directions' sums.
    An edge of weight 0 is left out.
    """
    half = one_way(sources, targets, num_nodes, weights)
    both = half.maximum(half.T)
    both.sort_indices()
    return Csr.from_scipy(both, values=weights is not None)


def one_way(sources: Any, targets: Any, num_nodes: int, weights: Any = None) -> Any:
    """An edge list as a SciPy matrix, without self loops. The weights of repeats add up."""
    import scipy.sparse

    sources, targets = np.asarray(sources), np.asarray(targets)
    entries = sources != targets
    if weights is not None:
        entries = entries * np.asarray(weights, np.float64)
    matrix = scipy.sparse.csr_array((entries, (sources, targets)), (num_nodes, num_nodes))
    matrix.eliminate_zeros()
    if weights is not None:
        matrix.data = matrix.data.clip(min=np.finfo(np.float32).tiny)
    return matrix


def relations_of(adjacency: Csr, matrices: Sequence[Csr]) -> Csr:
    """`Graph.relations`, from the matrices that `Graph.by_relation` is to give."""
    stacked, cells = Csr.stack(matrices), _cells(adjacency)
    entries = torch.cat([torch.searchsorted(cells, _cells(m), out_int32=True) for m in matrices])
    values = None if adjacency.values is None else stacked.values
    return Csr(stacked.indptr[:: len(adjacency)].contiguous(), entries, values, adjacency.nnz).T


def _cells(matrix: Csr) -> Tensor:
    """Each entry's place in the dense matrix."""
    return matrix.row_ids().long() * matrix.num_cols + matrix.indices


def dense(features: Features) -> Tensor:
    return features.to_dense() if isinstance(features, Csr) else features


def join_columns(features: Features, extra: Features) -> Features:
    """Append columns. Rows of `extra` past the end of `features` are left out."""
    extra = extra[: len(features)]
    if isinstance(features, Tensor) and isinstance(extra, Tensor):
        return torch.cat([features, extra], 1)
    import scipy.sparse

    blocks = [
        part.to_scipy() if isinstance(part, Csr) else scipy.sparse.csr_array(part.cpu().numpy())
        for part in (features, extra)
    ]
    return Csr.from_scipy(scipy.sparse.hstack(blocks, format="csr")).to(features.device)

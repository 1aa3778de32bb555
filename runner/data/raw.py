"""What a reader returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, eq=False)
class RawGraph:
    """A graph as its files hold it, in NumPy arrays. Nodes are numbered from 0.

    edges: (sources, targets). Direction, duplicates and self loops do not matter.
    labels: each node's class number, or -1 if it has none.
    features: [nodes, width], dense or SciPy sparse. With None, the edges supply features.
    class_names: by default, the numbers up to the largest label.
    splits: the published splits, each (train, valid, test) as node numbers or boolean masks.
    ids: what the user calls each node. By default, its number.
    node_counts: the size of each node type of a heterogeneous graph. The type to classify
        comes first and types without features last. `edges` then maps (source type, target
        type) to node numbers within those types, `labels` covers the first type, and
        `features` the types that have them.
    """

    edges: Any
    labels: Any
    features: Any = None
    class_names: Sequence[str] | None = None
    splits: Sequence[Sequence[Any]] = ()
    ids: Sequence[str] | None = None
    node_counts: Mapping[str, int] | None = None

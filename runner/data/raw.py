"""What a reader returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

MAX_CLASSES, MAX_CATEGORIES = 10_000, 1000
MAX_SPARSE_DENSITY = 0.05
# The groups of inputs. Each is named after the key of `dataset` that settles it.
COLUMNS, BINS, PROFILE, DIRECTED, STRUCTURE = "columns", "bins", "profile", "directed", "structure"
# These are followed by a column's name: whole numbers as categories, a column of the edges as
# each node's mean, and one as the kinds of edge.
CODES, MEANS, KINDS = "codes:", "means:", "kinds:"
# Each column that is tried in one of those forms costs the comparison a fit.
MOST_TRIED = 16


@dataclass(frozen=True)
class Training:
    """What a reader may learn from.

    nodes: the training nodes. No other node's label may be looked at.
    inductive: whether no other node's features or edges may be looked at either.
    standardize: False if `dataset.normalize` needs the numbers as they are written.
    """

    nodes: np.ndarray
    inductive: bool
    standardize: bool


@dataclass(frozen=True, eq=False)
class RawGraph:
    """A graph as its files hold it, in NumPy arrays. Nodes are numbered from 0.

    edges: (sources, targets). Self loops do not matter, nor do duplicates, unless there are
        weights. The direction matters only under `dataset.directed`.
    labels: each node's class number, or -1 if it has none. With several labels a node, a
        boolean [nodes, classes] matrix, in which a node without labels has a row of False.
        Such a row is a negative if a split includes it; see `splits.labelled_nodes`.
    features: [nodes, width], dense or SciPy sparse. With None, the edges supply features.
    class_names: by default, the numbers up to the largest label.
    splits: the published splits, each (train, valid, test) as node numbers or boolean masks.
        A part that is None is drawn; see `splits.completed`.
    ids: what the user calls each node. By default, its number. Where ids count within each of
        several graphs, a tuple of two texts: the graph and the id.
    node_counts: the size of each node type of a heterogeneous graph. The type to classify
        comes first and types without features last. `edges` then maps (source type, target
        type) to node numbers within those types, `labels` covers the first type, and
        `features` the types that have them.
    fit: as JSON values, what the reader learned in order to make the features. A reader that
        gives one must accept it as its second argument, and then apply it instead of learning.
    notes, warnings: lines about the files, which each run prints at its start.
    unknown: with several labels a node, a mask of the rows of False that are never negatives.
    by_time: whether `splits` puts the later nodes after the training nodes.
    other_splits: whether the files hold further splits, which the settings pass over.
    offer: for a table, the groups of inputs that it has, each True to use it, False not to, or
        None to let `comparison` decide. `numbers` has the places of its columns of numbers.
    edge_columns: by name, [edges, width] matrices. A sparse one has a 1 for each edge's category.
    counted: whether, without `weights`, an edge weighs as much as it is listed.
    sparse: whether to store the features as CSR. By default, their density decides.
    learn: for a reader whose features depend on the split. It is called once the split is chosen,
        and gives the graph with its features. Such a reader has the attribute `learns = True`.
    weights: a number for each edge, 0 for none; see `propagation.graph.undirected`. A function
        that gives them is called only if they are used. Several node types cannot have them.
    """

    edges: Any
    labels: Any
    features: Any = None
    class_names: Sequence[str] | None = None
    splits: Sequence[Sequence[Any]] = ()
    ids: Sequence[Any] | None = None
    node_counts: Mapping[str, int] | None = None
    fit: Mapping[str, Any] | None = None
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    unknown: Any = None
    by_time: bool = False
    sparse: bool | None = None
    learn: Callable[[Training], "RawGraph"] | None = None
    weights: Any = None
    other_splits: bool = False
    offer: Mapping[str, bool | None] | None = None
    numbers: Mapping[str, int] = field(default_factory=dict)
    edge_columns: Mapping[str, Any] = field(default_factory=dict)
    counted: bool = False


def has_label(labels: Any) -> Any:
    """A mask of the labelled nodes, for either form of labels, as an array or a tensor."""
    return labels >= 0 if labels.ndim == 1 else labels.any(1)


def spread(places: np.ndarray, size: int) -> np.ndarray:
    """Up to `size` of the places, in their order. A fixed stride could meet a period of theirs."""
    if len(places) <= size:
        return places
    return places[np.sort(np.random.default_rng(0).choice(len(places), size, replace=False))]

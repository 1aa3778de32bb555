"""A reader's record, checked and laid out as the arrays that the cache keeps."""

import json
from typing import Any

import numpy as np
import torch

from propagation.errors import DROP_WEIGHTS, InputError
from propagation.graph import Arrays, Features, undirected
from propagation.sparse import MAX_ENTRIES, Csr
from runner.data import edge_weights
from runner.data.edge_list import EdgeList
from runner.data.features import stored_form
from runner.data.fit import Fit
from runner.data.formats import numbered
from runner.data.raw import MAX_CLASSES, RawGraph
from runner.data.request import Options
from runner.data.splits import PARTS, node_numbers

REORDER_FROM_NODES = 100_000
MAX_EDGES = MAX_ENTRIES // 2


def to_arrays(
    raw: RawGraph, origin: str, options: Options, fit: Fit | None = None, edge_list: bool = False
) -> Arrays:
    """Edges and features follow the stored order; labels, splits and ids the original one.

    With a `fit`, the classes, the form of the features and the use of weights are those of the fit.
    """
    if not isinstance(raw, RawGraph):
        raise InputError(f"{origin}: the reader should return a runner.data.RawGraph.")
    about: dict[str, Any] = {"splits": len(raw.splits), "reader": reader_facts(raw)}
    labels, about["class_names"] = _classes(raw, origin, fewest=0 if fit else 2)
    if fit:
        labels, unseen = fit.renumbered(labels, about["class_names"])
        about["class_names"] = fit.class_names
        if unseen:
            about["reader"]["warnings"].append(
                f"Labels that the model does not know are ignored: {', '.join(unseen[:9])}"
            )
    arrays = {"labels": labels}
    if raw.unknown is not None and labels.ndim == 2:
        arrays["unknown"] = np.asarray(raw.unknown, bool)
    for number, split in enumerate(raw.splits):
        for name, part in zip(PARTS, split, strict=True):
            if part is not None:
                arrays[f"{name}{number}"] = node_numbers(part, len(labels), f"{origin}: {name}")
    if raw.ids is not None:
        if len(raw.ids) != len(labels):
            raise InputError(f"{origin} has {len(raw.ids):,} ids for {len(labels):,} labels.")
        arrays["ids"] = packed([name if type(name) is tuple else str(name) for name in raw.ids])

    reorder = options.reorder
    weighted = options.edge_weights and (fit is None or fit.weight_unit is not None)
    if raw.weights is not None and not weighted:
        cause = "the model was trained without any" if fit else "dataset.edge_weights=false"
        about["reader"]["notes"].append(f"The edge weights are not used, since {cause}.")
    if raw.node_counts is None:
        offsets = [0, len(labels)]
        keep = edge_list or raw.offer is not None
        adjacency, listed = _untyped(raw, weighted, len(labels), origin, keep)
        arrays, about["one_way"] = arrays | listed, adjacency.nnz > len(raw.edges[0])
        del listed
    elif options.directed is True or options.profile:
        raise InputError("dataset.directed and dataset.profile need a graph with one node type.")
    elif raw.weights is not None and weighted:
        raise InputError(f"{origin}: edge weights need a graph with one node type. {DROP_WEIGHTS}")
    elif reorder is True:
        raise InputError("dataset.reorder=true needs a graph with one node type. Leave it at auto.")
    else:
        offsets = [0, *np.cumsum(list(raw.node_counts.values())).tolist()]
        adjacency, arrays["relations"], count = _typed(raw, offsets, origin)
        about["types"] = {"names": [*raw.node_counts], "offsets": offsets, "num_relations": count}

    as_csr = fit.sparse if fit else raw.sparse
    features = None if raw.features is None else stored_form(raw.features, origin, as_csr)
    # The caller holds no other reference, so this frees the edge list before the next copies.
    del raw
    if len(labels) != offsets[1] or (features is not None and len(features) not in offsets[1:]):
        raise InputError(
            f"{origin}: its labels, features and node counts differ in number of rows."
        )

    rows = np.arange(len(labels))
    large = "types" not in about and len(labels) >= REORDER_FROM_NODES
    if reorder is True or (reorder == "auto" and large):
        from propagation.ordering import locality_order, permuted

        order = locality_order(adjacency).long()
        adjacency = permuted(adjacency, order)
        features = None if features is None else features[order]
        rows[order.numpy()] = np.arange(len(labels))
        if "ends" in arrays:
            arrays["ends"] = rows.astype(np.int32)[arrays["ends"]]
    features = torch.empty(len(adjacency), 0) if features is None else features
    arrays |= {"rows": rows, "about": packed(about)}
    return arrays | matrix_arrays("adjacency", adjacency) | matrix_arrays("features", features)


def reader_facts(raw: RawGraph) -> dict[str, Any]:
    """What a reader says beside the graph."""
    lines = {"notes": list(raw.notes), "warnings": list(raw.warnings)}
    inputs = {"offer": raw.offer, "numbers": raw.numbers, "edge_columns": [*raw.edge_columns]}
    splits = {"by_time": raw.by_time, "other_splits": raw.other_splits}
    return {"fit": raw.fit, "counted": raw.counted, **inputs, **splits, **lines}


def keeps_edge_list(options: Options, fit: Fit | None) -> bool:
    """A table keeps it in any case."""
    return bool(options.directed or options.profile or (fit and fit.inputs))


def edge_list_from(
    arrays: Arrays, names: list[str], adjacency: Csr, unit: float | None
) -> EdgeList:
    """`adjacency` is in units already. Without listed weights, each row counts once."""
    ends, weights = arrays["ends"], None
    if adjacency.values is not None:
        weights = arrays.get("weights", np.ones(ends.shape[1], np.float32)) / unit
    columns = {name: matrix_from(f"edge_column{n}", arrays) for n, name in enumerate(names)}
    return EdgeList(adjacency, ends, weights, columns)


def matrix_arrays(name: str, matrix: Features) -> Arrays:
    if not isinstance(matrix, Csr):
        return {name: matrix.numpy()}
    parts = {"indptr": matrix.indptr, "indices": matrix.indices, "values": matrix.values}
    arrays = {f"{name}_{key}": part.numpy() for key, part in parts.items() if part is not None}
    return arrays | {f"{name}_width": np.array([matrix.num_cols])}


def matrix_from(name: str, arrays: Arrays) -> Any:
    if name in arrays:
        return torch.from_numpy(arrays[name])
    indptr, indices = (torch.from_numpy(arrays[f"{name}_{key}"]) for key in ("indptr", "indices"))
    values = torch.from_numpy(arrays[key]) if (key := f"{name}_values") in arrays else None
    return Csr(indptr, indices, values, int(arrays[f"{name}_width"][0]))


def unpacked(array: np.ndarray) -> Any:
    return json.loads(array.tobytes())


def packed(value: Any) -> np.ndarray:
    # An array of strings would pad every id to the length of the longest.
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def _classes(raw: RawGraph, origin: str, fewest: int) -> tuple[np.ndarray, list[str]]:
    labels = np.asarray(raw.labels)
    several = labels.ndim == 2 and labels.dtype == bool
    single = labels.ndim == 1 and labels.dtype.kind in "biu" and labels.min(initial=0) >= -1
    if not (single or several):
        raise InputError(
            f"{origin}: labels should be one class number per node, or -1 for none. "
            "For several labels a node, give a boolean [nodes, classes] matrix."
        )
    labels = labels if several else labels.astype(np.int64)
    largest = labels.shape[1] - 1 if several else int(labels.max(initial=-1))
    count = largest + 1 if raw.class_names is None else len(raw.class_names)
    if not fewest <= count <= MAX_CLASSES:
        raise InputError(f"{origin} has {count:,} classes. It needs 2 to {MAX_CLASSES:,}.")
    if several and labels.shape[1] != count:
        raise InputError(f"{origin} has {labels.shape[1]} columns of labels for {count} classes.")
    if largest >= count:
        raise InputError(f"{origin} has the label {largest}, but only {count} classes.")
    return labels, numbered(count) if raw.class_names is None else [*map(str, raw.class_names)]


def _edges(edges: Any, num_sources: int, num_targets: int, origin: str) -> list[np.ndarray]:
    if len(edges) != 2 or np.ndim(edges[0]) != 1 or np.shape(edges[0]) != np.shape(edges[1]):
        raise InputError(f"{origin}: edges should be two equally long lists of node numbers.")
    if len(edges[0]) > MAX_EDGES:
        raise InputError(f"{origin} lists {len(edges[0]):,} edges. The limit is {MAX_EDGES:,}.")
    checked = []
    for ends, count in zip(map(np.asarray, edges), (num_sources, num_targets), strict=True):
        if ends.size and (ends.dtype.kind not in "iu" or ends.min() < 0 or ends.max() >= count):
            raise InputError(
                f"{origin}: edges should join nodes 0 to {count - 1}, "
                f"but reach from {ends.min()} to {ends.max()}."
            )
        checked.append(ends.astype(np.int32, copy=False))
    return checked


def _untyped(raw: RawGraph, weighted: bool, num_nodes: int, origin: str, keep: bool) -> Any:
    """The adjacency, and if they are to be kept, the arrays of an `EdgeList`."""
    sources, targets = _edges(raw.edges, num_nodes, num_nodes, origin)
    weights, kept = None, sources != targets
    if np.shape(raw.weights) == sources.shape:  # An edge of weight 0 is no edge, in any case.
        kept &= np.asarray(raw.weights) != 0
    if weighted and raw.weights is not None:
        weights = edge_weights.checked(raw.weights, len(sources), origin)[kept]
    if not kept.all():
        sources, targets = sources[kept], targets[kept]
    listed = {} if weights is None else {"weights": weights}
    if weighted and raw.counted and weights is None:
        weights = np.ones(len(sources))
    adjacency = undirected(sources, targets, num_nodes, weights)
    if not keep:
        return adjacency, {}
    listed["ends"] = np.stack([sources, targets])
    for number, matrix in enumerate(raw.edge_columns.values()):
        column = stored_form(matrix, origin, as_csr=not isinstance(matrix, np.ndarray))
        listed |= matrix_arrays(f"edge_column{number}", column[torch.tensor(kept).nonzero()[:, 0]])
    return adjacency, listed


def _typed(raw: RawGraph, offsets: list[int], origin: str) -> tuple[Csr, np.ndarray, int]:
    """One adjacency over all types. Each direction between two types is a relation."""
    names, sizes = list(raw.node_counts or ()), np.diff(offsets)
    relation_of: dict[tuple[int, int], int] = {}
    blocks = []
    for pair, edges in raw.edges.items():
        if len(pair) != 2 or not set(pair) <= set(names):
            raise InputError(f"{origin}: the edge type {pair} should be two of {names}.")
        source, target = map(names.index, pair)
        sources, targets = _edges(edges, sizes[source], sizes[target], origin)
        blocks.append(np.stack([sources + offsets[source], targets + offsets[target]]))
        for hearer_and_speaker in ((target, source), (source, target)):
            relation_of.setdefault(hearer_and_speaker, len(relation_of))
    if not 0 < len(relation_of) <= 256:
        raise InputError(f"{origin} has {len(relation_of)} relations. It needs 1 to 256.")
    table = np.zeros((len(names), len(names)), np.uint8)
    table[tuple(zip(*relation_of, strict=True))] = list(relation_of.values())
    sources, targets = np.concatenate(blocks, axis=1)
    adjacency = undirected(sources, targets, offsets[-1])
    type_of = np.repeat(np.arange(len(names), dtype=np.int16), sizes)
    hearers = np.repeat(type_of, adjacency.degrees.numpy())
    return adjacency, table[hearers, type_of[adjacency.indices.numpy()]], len(relation_of)
